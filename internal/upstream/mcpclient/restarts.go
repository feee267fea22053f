package mcpclient

import (
	"context"
	"time"
)

// Restarts tells of the children that have died or been replaced, in a call or
// between two. A child that never started shows in Problem instead.
type Restarts struct {
	Count int
	// Last is when the latest one ended, and Reason why, such as "the MCP server exited (exit status 1)".
	Last   time.Time
	Reason string
	// Output is that child's last lines of error output, masked, with the oldest first.
	Output []string
}

// Restarts returns the zero value if no child has had to be restarted.
func (c *Client) Restarts() Restarts {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.restarts
}

// noteRestart comes once the child is gone, so that all of its output has been read.
func (c *Client) noteRestart(s *session) {
	if c.ctx.Err() != nil || s.peer != c.peer.Load() { // the proxy itself had no more use for it
		return
	}
	reason, output := context.Cause(s.usable).Error(), s.child.lastLines.all(c.options.Redactor)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.restarts = Restarts{Count: c.restarts.Count + 1, Last: time.Now(), Reason: reason, Output: output}
}

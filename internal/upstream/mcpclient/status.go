package mcpclient

import (
	"context"
	"time"

	"toolproxy/internal/tool"
)

// Problem says why the server cannot be used, and is empty when anyone can use
// it. What may come from one user's credentials is no problem of the server's.
func (p *Pool) Problem() (problem string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, c := range p.clients {
		c.mu.Lock()
		f := c.problem
		c.mu.Unlock()
		if f == nil {
			return ""
		}
		if !p.config.ActsForUsers() || f.Type == tool.Transient || f.Type == tool.Server {
			problem = max(problem, describe(f)) // the same one each time
		}
	}
	return problem
}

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
func (p *Pool) Restarts() Restarts {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.restarts
}

// noteRestart comes once the child is gone, so that all of its output has been read.
func (c *Client) noteRestart(s *session) {
	if c.ctx.Err() != nil || s.predatesCaller() { // the proxy itself had no more use for it
		return
	}
	reason, output := context.Cause(s.usable).Error(), s.child.lastLines.all(c.redactor())
	c.pool.mu.Lock()
	defer c.pool.mu.Unlock()
	c.pool.restarts = Restarts{Count: c.pool.restarts.Count + 1, Last: time.Now(), Reason: reason, Output: output}
}

package mcpclient

import (
	"time"

	"toolproxy/internal/mcpwire"
)

// replaceIfHung asks a child for its tools, and ends it if it then replies to nothing.
// A child with one thread is also silent while it works on a call. So it is spared if
// a call from before its silence is still running, and it has read that call.
func (s *session) replaceIfHung(silentSince time.Time) {
	replies := s.replies.Load()
	s.link.tell(s.newExchange(nil, mcpwire.Tools.Method, mcpwire.Object{}).encode())
	time.AfterFunc(s.client.timing.stuck, func() {
		if s.usable.Err() == nil && s.replies.Load() == replies && (!s.attempts.anyBefore(silentSince) || s.child.hasReadNoCall()) {
			s.giveUp(fault("the MCP server stopped answering"))
			s.child.kill() // the calls that it has not read then go to the next child
		}
	})
}

// awaitCancellation lets a cancellation reach a child ahead of the call that
// follows it. Otherwise a stuck child would pass for busy with that call.
func (s *session) awaitCancellation() {
	if cancelled := s.attempts.find(func(a *attempt) bool { return a.ctx.Err() != nil }); cancelled != nil {
		select {
		case <-cancelled.ended:
		case <-time.After(100 * time.Millisecond): // it ends at once, unless its caller is slow to take a notice
		}
	}
}

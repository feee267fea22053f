package mcpclient

import (
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"toolproxy/internal/mcpwire"
)

// silence is a time in which a child has been asked for its tools, and has replied to nothing.
type silence struct {
	since   time.Time
	replies int64 // the session's count at that time
}

func (s *session) silenceFromNow() silence { return silence{time.Now(), s.replies.Load()} }

// replaceIfHung ends a child whose silence no honest call explains. A child with
// one thread answers nothing while it works, but it reads in order, so only a call
// from before the silence can be what holds it up, and only if it has read that call.
func (s *session) replaceIfHung(q silence) {
	if s.usable.Err() != nil || s.replies.Load() != q.replies {
		return
	}
	if !s.attempts.anyBefore(q.since) || s.link.(*stdio).hasReadNoCall() {
		s.giveUp(fault("the MCP server stopped answering"))
		s.child.kill() // the calls that it has not read then go to the next child
	}
}

// replaceIfStuck follows a call's cancellation with a request whose reply, like any other, shows life.
func (s *session) replaceIfStuck() {
	params, q := mcpwire.Object{}, s.silenceFromNow()
	if s.sessionless() {
		params.Set("_meta", s.sessionlessMeta(mcpwire.Object{}, nil))
	}
	s.link.tell(&jsonrpc.Request{ID: s.nextID(), Method: mcpwire.Tools.Method, Params: []byte(params.JSON())})
	time.AfterFunc(s.client.timing.stuck, func() { s.replaceIfHung(q) })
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

package mcpclient

import (
	"cmp"
	"context"
	"maps"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"toolproxy/internal/mcpwire"
)

// drainTime is how long an event stream may take to end after its reply.
// Cutting it off would cost the connection.
const drainTime = 250 * time.Millisecond

// How far a request has come.
const (
	queued    int32 = iota
	sent            // some of it may have reached the server
	withdrawn       // none of it has, or will
)

// exchange is one request and what became of it.
type exchange struct {
	id          int64
	method      string
	params      mcpwire.Object
	attempt     *attempt // nil for a request of the proxy's own
	credentials *credentials

	// ctx ends with caller or with the session, unless the reply has come. Its cause is the failure.
	caller, ctx context.Context
	fail        context.CancelCauseFunc
	replied     chan *incoming
	state       atomic.Int32
	offset      int64       // where it begins in a child's input, once it is written; under child.writing
	answered    atomic.Bool // so there is nothing to cancel
}

// request sends one request and returns its result. a is nil for one of the proxy's own.
func (s *session) request(ctx context.Context, a *attempt, method string, params mcpwire.Object) (mcpwire.Object, *failed) {
	result, f := s.exchange(ctx, a, method, params)
	if f != nil {
		return nil, s.checkIfLost(ctx, f)
	}
	return result, nil
}

// ownRequest is a request that no caller waits for, and so has a timeout of its own.
func (s *session) ownRequest(ctx context.Context, method string, params mcpwire.Object) (mcpwire.Object, *failed) {
	ctx, cancel := context.WithTimeout(ctx, s.client.timing.request)
	defer cancel()
	return s.request(ctx, nil, method, params)
}

// exchange is request, with no thought for what a failure means for the session.
func (s *session) exchange(caller context.Context, a *attempt, method string, params mcpwire.Object) (mcpwire.Object, *failed) {
	x := s.newExchange(a, method, params)
	x.caller = caller
	x.ctx, x.fail = context.WithCancelCause(context.WithoutCancel(caller))
	// The session's end comes first, since it also ends the proxy's own requests.
	stop := func() { x.fail(cmp.Or(context.Cause(s.alive), context.Cause(caller))) }
	defer context.AfterFunc(caller, stop)()
	defer context.AfterFunc(s.alive, stop)()
	s.inFlight.Store(x.id, x)
	defer s.inFlight.Delete(x.id)

	if caller.Err() == nil && s.alive.Err() == nil {
		s.link.send(x)
	}
	reply := x.await()
	if reply == nil {
		return nil, s.noReply(x)
	}
	if reply.Error != nil {
		return nil, x.credentials.rpcFailure(reply.Error, a)
	}
	raw := x.credentials.redact(reply.Result)
	if raw.Kind() != '{' {
		return nil, s.unreadable(string(raw))
	}
	return mcpwire.Parse(raw), nil
}

func (s *session) newExchange(a *attempt, method string, params mcpwire.Object) *exchange {
	if s.sessionless() {
		params = maps.Clone(params).Set("_meta", s.sessionlessMeta(params.Object("_meta"), a))
	}
	x := &exchange{id: s.lastID.Add(1), method: method, params: params, attempt: a, replied: make(chan *incoming, 1)}
	if x.credentials = s.client.credentials.Load(); a != nil {
		x.credentials = a.credentials
	}
	return x
}

func (x *exchange) encode() []byte {
	return mcpwire.Request(strconv.AppendInt(nil, x.id, 10), x.method, x.params)
}

// idNumber returns the number that an id spells, or else 0, which no request has.
func idNumber(id jsontext.Value) int64 {
	number, _ := strconv.ParseFloat(string(id), 64) // some servers write 1 as 1.0
	return int64(number)
}

// await returns the reply, or nil once the exchange has failed.
func (x *exchange) await() *incoming {
	select {
	case reply := <-x.replied:
		time.AfterFunc(drainTime, func() { x.fail(nil) })
		return reply
	case <-x.ctx.Done():
		return poll(x.replied) // a child may reply and exit
	}
}

// noReply explains an exchange that was cut short, and cancels it if the server may still be at it.
func (s *session) noReply(x *exchange) *failed {
	wasSent := x.state.Swap(withdrawn) == sent
	if wasSent && !x.answered.Load() && s.alive.Err() == nil {
		s.cancel(x)
	}
	f := asFailed(context.Cause(x.ctx), wasSent)
	f.sessionLost = !wasSent && s.alive.Err() != nil
	return f
}

// cancel tells the server that a request is no longer wanted. A call whose
// connection broke is still wanted, so it is left to finish.
func (s *session) cancel(x *exchange) {
	if x.caller.Err() == nil || x.attempt == nil && x.method != mcpwire.Listen {
		return
	}
	notice := mcpwire.Request(nil, mcpwire.Cancelled, mcpwire.Object{}.Set("requestId", x.id).Set("reason", "the caller no longer waits for it"))
	switch {
	case s.child != nil:
		s.link.tell(notice)
		if x.attempt != nil {
			s.replaceIfHung(time.Now())
		}
	case !s.sessionless(): // there, closing the request cancels it
		go s.link.tell(notice)
	}
}

// refuse ends the exchange with a failure that the server's reply showed.
func (x *exchange) refuse(f *failed) {
	x.answered.Store(true)
	x.fail(f)
}

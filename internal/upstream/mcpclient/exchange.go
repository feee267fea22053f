package mcpclient

import (
	"cmp"
	"context"
	"maps"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"toolproxy/internal/mcpwire"
)

// drainTime is how long an event stream may take to end after its reply.
// Cutting it off would cost the connection.
const drainTime = 250 * time.Millisecond

// exchange is one request and what became of it.
type exchange struct {
	id          jsonrpc.ID
	method      string
	params      mcpwire.Object
	attempt     *attempt // nil for a request of the proxy's own
	credentials *credentials

	// ctx ends with caller or with the session, unless the reply has come. Its cause is the failure.
	caller, ctx context.Context
	fail        context.CancelCauseFunc
	replied     chan *jsonrpc.Response
	sent        atomic.Bool // some of the request may have reached the server
	over        atomic.Bool // the server has answered, so there is nothing to cancel

	// Whoever takes unsent first either sends the request or withdraws it.
	unsent atomic.Pointer[[]byte]
	// offset is where the request begins in a child's input, once it is written.
	offset atomic.Pointer[int64]
	unread atomic.Bool // the child died without reading any of it
}

// request sends one request and returns its result. a is nil for one of the
// proxy's own. Its error is always a *failed.
func (s *session) request(ctx context.Context, a *attempt, method string, params mcpwire.Object) (mcpwire.Object, error) {
	result, f := s.exchange(ctx, a, method, params)
	if f != nil {
		return nil, s.checkIfLost(ctx, f)
	}
	return result, nil
}

// ownRequest is a request that no caller waits for, and so has a timeout of its own.
func (s *session) ownRequest(ctx context.Context, method string, params mcpwire.Object) (mcpwire.Object, error) {
	ctx, cancel := context.WithTimeout(ctx, s.client.timing.request)
	defer cancel()
	return s.request(ctx, nil, method, params)
}

// exchange is request, with no thought for what a failure means for the session.
func (s *session) exchange(caller context.Context, a *attempt, method string, params mcpwire.Object) (mcpwire.Object, *failed) {
	if s.sessionless() {
		params = maps.Clone(params).Set("_meta", s.sessionlessMeta(params.Object("_meta"), a))
	}
	x := &exchange{
		id: s.nextID(), method: method, params: params, attempt: a, credentials: s.credentialsFor(a),
		caller: caller, replied: make(chan *jsonrpc.Response, 1),
	}
	x.unsent.Store(new(encode(&jsonrpc.Request{ID: x.id, Method: method, Params: []byte(params.JSON())})))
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
	if rpc := rpcError(reply.Error); rpc != nil {
		return nil, s.rpcFailure(rpc, a)
	}
	raw := x.credentials.redact(reply.Result)
	if raw.Kind() != '{' {
		return nil, s.unreadable(string(raw))
	}
	return mcpwire.Parse(raw), nil
}

func (s *session) nextID() jsonrpc.ID {
	id, _ := jsonrpc.MakeID(float64(s.lastID.Add(1))) // any whole number is an id
	return id
}

// encode cannot fail, since all that a message holds is JSON already.
func encode(message jsonrpc.Message) []byte {
	encoded, _ := jsonrpc.EncodeMessage(message)
	return encoded
}

// await returns the reply, or nil once the exchange has failed.
func (x *exchange) await() *jsonrpc.Response {
	select {
	case reply := <-x.replied:
		time.AfterFunc(drainTime, func() { x.fail(nil) })
		return reply
	case <-x.ctx.Done():
	}
	select {
	case reply := <-x.replied: // a child may reply and exit
		return reply
	default:
		return nil
	}
}

// noReply explains an exchange that was cut short, and cancels it if the server may still be at it.
func (s *session) noReply(x *exchange) *failed {
	withdrawn := x.unsent.Swap(nil) != nil
	sent := !withdrawn && x.sent.Load() && !x.unread.Load()
	if sent && !x.over.Load() && s.alive.Err() == nil {
		s.cancel(x)
	}
	f := asFailed(context.Cause(x.ctx), sent)
	f.sessionLost = !sent && s.alive.Err() != nil
	return f
}

// cancel tells the server that a request is no longer wanted. A call whose
// connection broke is still wanted, so it is left to finish.
func (s *session) cancel(x *exchange) {
	if x.caller.Err() == nil || x.attempt == nil && x.method != mcpwire.Listen {
		return
	}
	params := mcpwire.Object{}.Set("requestId", x.id.Raw()).Set("reason", "the caller no longer waits for it")
	notice := &jsonrpc.Request{Method: mcpwire.Cancelled, Params: []byte(params.JSON())}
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

// settle ends the exchange with the server's reply.
func (x *exchange) settle(reply *jsonrpc.Response) {
	if !x.over.Swap(true) {
		x.replied <- reply
	}
}

// answer ends the exchange with a failure that the server's reply showed.
func (x *exchange) answer(f *failed) {
	x.over.Store(true)
	x.fail(f)
}

func (x *exchange) isWrite() bool { return x.attempt != nil && x.attempt.isWrite }

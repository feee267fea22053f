package mcpclient

import (
	"context"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"toolproxy/internal/classify"
	"toolproxy/internal/mcpwire"
	"toolproxy/internal/tool"
)

// link carries a session's messages, over a child's pipes or over HTTP. It hands
// what it reads to session.receive.
type link interface {
	// send starts an exchange, and fails it if it cannot.
	send(*exchange)
	// tell sends a message that has no reply. Nothing waits on it, so it cannot fail.
	tell(jsonrpc.Message)
	// holdsState reports whether the server can remember anything of the session.
	holdsState() bool
	close()
}

// session is one child's life, or one session over HTTP.
type session struct {
	client *Client
	serial uint64     // later sessions have higher ones
	peer   *tool.Peer // the single client in whose name it was opened, or nil
	link   link
	child  *child // nil over HTTP
	// ownFiles says that its child was told to keep out of the server's usual files.
	ownFiles bool

	// usable ends when no more calls should start, and alive when those that
	// are running can no longer be answered. Each one's cause says why.
	usable, alive context.Context
	giveUp, end   context.CancelCauseFunc
	lost          atomic.Bool // the server has forgotten it

	handshake  Handshake
	keepsFiles bool           // it is a child whose state is known to be on disk
	revision   atomic.Value   // a string, empty while initialize is unanswered
	logLevel   atomic.Value   // a string: the last that the server was told
	stale      chan struct{}  // the tools should be listed again
	calls      sync.WaitGroup // those that hold it
	attempts   attempts
	running    sync.WaitGroup

	lastID    atomic.Int64
	inFlight  sync.Map // jsonrpc.ID → *exchange
	progress  progressTable
	replies   atomic.Int64 // how many the server has sent, late ones too
	listening atomic.Bool  // the server has accepted a stream for its notices

	serving       atomic.Int32 // the server's own requests that await an answer
	cancelRequest sync.Map     // their ids → context.CancelFunc
	signIns       signIns

	subscribed   map[string]func() // by URI, what unsubscribes; under Client.subscribing
	acknowledged chan struct{}
}

func newSession(c *Client) *session {
	s := &session{
		client: c, serial: c.pool.shared.sessions.Add(1), peer: c.peer.Load(), ownFiles: c.ownFiles.Load(),
		stale: make(chan struct{}, 1), acknowledged: make(chan struct{}, 1), subscribed: map[string]func(){},
	}
	s.alive, s.end = context.WithCancelCause(c.ctx)
	s.usable, s.giveUp = context.WithCancelCause(s.alive)
	s.revision.Store("")
	return s
}

// decode returns the message in a line or an event. If there is none, it fails
// the request that the text was meant to answer, and returns nil.
func (s *session) decode(line mcpwire.Line) jsonrpc.Message {
	if !line.TooLong {
		if message, err := jsonrpc.DecodeMessage(line.Text); err == nil {
			return message
		}
	}
	// A log line can have an id too, and so can a request of the server's.
	edges := string(line.Text[:min(len(line.Text), 64)]) + string(line.Text[max(0, len(line.Text)-64):])
	if !strings.Contains(edges, `"jsonrpc"`) || strings.Contains(edges, `"method"`) {
		return nil
	}
	if x := s.awaiting(mcpwire.ID(mcpwire.FindID(line.Text))); x != nil && line.TooLong {
		x.answer(tooLarge(s.client.options.MaxReplyBytes()))
	} else if x != nil {
		x.answer(s.unreadable(""))
	}
	return nil
}

// receive acts on a server's message. origin is the attempt on whose own stream it came, or nil.
func (s *session) receive(message jsonrpc.Message, origin *attempt) {
	switch m := message.(type) {
	case *jsonrpc.Request:
		if m.IsCall() {
			s.serve(m, origin)
		} else {
			s.notice(m, origin)
		}
	case *jsonrpc.Response:
		s.replies.Add(1)
		if x := s.awaiting(m.ID); x != nil {
			x.settle(m)
		}
	}
}

// awaiting returns the exchange that waits for the reply with this id, or nil.
func (s *session) awaiting(id jsonrpc.ID) *exchange {
	found, _ := s.inFlight.Load(id)
	x, _ := found.(*exchange)
	return x
}

// predatesCaller reports whether the server was introduced to another client than
// its single one, or has opened files that are not its caller's.
func (s *session) predatesCaller() bool {
	return s.peer != s.client.peer.Load() || s.keepsFiles && s.ownFiles != s.client.ownFiles.Load()
}

func (s *session) sessionless() bool { return s.revision.Load().(string) >= mcpwire.Sessionless }

func (s *session) redact(raw []byte) jsontext.Value { return s.client.credentials.Load().redact(raw) }

// detail makes a server's text fit to show.
func (s *session) detail(text string) string {
	return classify.Detail(s.client.redactor().String(text))
}

func (s *session) hold()    { s.calls.Add(1) }
func (s *session) release() { s.calls.Done() }

func (s *session) close() {
	s.end(fault("the MCP session was closed"))
	if s.link != nil {
		s.link.close()
	}
	s.running.Wait()
}

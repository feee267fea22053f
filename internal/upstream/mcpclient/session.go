package mcpclient

import (
	"bytes"
	"context"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"toolproxy/internal/classify"
	"toolproxy/internal/mcpwire"
	"toolproxy/internal/tool"
)

// incoming is a server's message.
type incoming = mcpwire.Message[jsontext.Value]

// link carries a session's messages, over a child's pipes or over HTTP. It hands
// what it reads to session.receive.
type link interface {
	// send starts an exchange, and fails it if it cannot.
	send(*exchange)
	// tell sends a message that has no reply. Nothing waits on it, so it cannot fail.
	tell(message []byte)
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
	child  *child // the link, or nil over HTTP

	// usable ends when no more calls should start, and alive when those that
	// are running can no longer be answered. Each one's cause says why.
	usable, alive context.Context
	giveUp, end   context.CancelCauseFunc
	lost          atomic.Bool // the server has forgotten it

	handshake Handshake
	revision  atomic.Value   // a string, empty while initialize is unanswered
	logLevel  atomic.Value   // a string: the last that the server was told
	stale     chan struct{}  // the tools should be listed again
	calls     sync.WaitGroup // those that have acquired it
	attempts  attempts
	running   sync.WaitGroup

	lastID    atomic.Int64
	inFlight  sync.Map     // request id → *exchange
	replies   atomic.Int64 // how many the server has sent, late ones too
	listening atomic.Bool  // the server has accepted a stream for its notices

	serving       atomic.Int32                       // the server's own requests that await an answer
	cancelRequest sync.Map                           // their ids, as written → context.CancelFunc
	signIns       mcpwire.Recent[string, *tool.Peer] // who was sent to each URL, by elicitationId

	subscribed   map[string]func() // by URI, what unsubscribes; under Client.subscribing
	acknowledged chan struct{}
}

func newSession(c *Client) *session {
	s := &session{
		client: c, serial: c.pool.shared.sessions.Add(1), peer: c.peer.Load(),
		attempts: attempts{running: map[string]*attempt{}, abandoned: map[string]time.Time{}},
		stale:    make(chan struct{}, 1), acknowledged: make(chan struct{}, 1), subscribed: map[string]func(){},
	}
	s.alive, s.end = context.WithCancelCause(c.ctx)
	s.usable, s.giveUp = context.WithCancelCause(s.alive)
	s.revision.Store("")
	return s
}

// parseMessage returns the message that text begins with, or nil.
func parseMessage(text []byte) *incoming {
	var m incoming
	if json.UnmarshalDecode(jsontext.NewDecoder(bytes.NewBuffer(text), tool.ResultOptions), &m) != nil || !m.IsValid() {
		return nil
	}
	return &m
}

// decode returns the message in a line or an event. If there is none, it fails
// the request that the text was meant to answer, and returns nil.
func (s *session) decode(line mcpwire.Line) *incoming {
	if m := parseMessage(line.Text); m != nil && !line.TooLong {
		return m
	}
	// A log line can have an id too, and so can a request of the server's.
	edges := string(line.Text[:min(len(line.Text), 64)]) + string(line.Text[max(0, len(line.Text)-64):])
	if !strings.Contains(edges, `"jsonrpc"`) || strings.Contains(edges, `"method"`) {
		return nil
	}
	if x := s.awaiting(mcpwire.FindID(line.Text)); x != nil && line.TooLong {
		x.refuse(tooLarge(s.client.options.MaxReplyBytes()))
	} else if x != nil {
		x.refuse(s.unreadable(""))
	}
	return nil
}

// receive acts on a server's message, if any. origin is the attempt on whose own stream it came, or nil.
func (s *session) receive(m *incoming, origin *attempt) {
	switch {
	case m == nil:
	case m.Method == "":
		s.replies.Add(1)
		if x := s.awaiting(m.ID); x != nil && !x.answered.Swap(true) {
			x.replied <- m
		}
	case m.HasID():
		s.serve(m, origin)
	default:
		s.notice(m, origin)
	}
}

// awaiting returns the exchange that waits for the reply with this id, or nil.
func (s *session) awaiting(id jsontext.Value) *exchange {
	found, _ := s.inFlight.Load(idNumber(id))
	x, _ := found.(*exchange)
	return x
}

// predatesCaller reports whether the server was introduced to another client than
// its single one, or has opened files that are not its caller's.
func (s *session) predatesCaller() bool {
	return s.peer != s.client.peer.Load() ||
		s.child != nil && s.child.ownFiles != s.client.ownFiles.Load() && s.handshake.keepsFiles
}

func (s *session) sessionless() bool { return s.revision.Load().(string) >= mcpwire.Sessionless }

func (s *session) redact(raw []byte) jsontext.Value { return s.client.credentials.Load().redact(raw) }

// detail makes a server's text fit to show.
func (s *session) detail(text string) string {
	return classify.Detail(s.client.redactor().String(text))
}

func (s *session) close() {
	s.end(fault("the MCP session was closed"))
	s.link.close()
	s.running.Wait()
}

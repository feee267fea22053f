package mcpclient

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"toolproxy/internal/config"
	"toolproxy/internal/mcpwire"
	"toolproxy/internal/redact"
	"toolproxy/internal/tool"
	"toolproxy/internal/upstream"
)

// timing holds the waits that tests shorten.
type timing struct {
	firstTry     time.Duration // before a slow start stops holding up readiness
	attach       time.Duration // for a single client's first request, before connecting without it
	childStart   time.Duration // for a child's handshake; npx may have to download it first
	request      time.Duration // for any other request of the proxy's own
	probe        time.Duration // for the request that tells whether a session is lost
	stuck        time.Duration // for a child to answer anything after a call was cancelled
	betweenCalls time.Duration // in which a connection still counts as in use
	relist       time.Duration // between lists when nothing asks for one
	minBackoff   time.Duration
	maxBackoff   time.Duration
	grace        time.Duration // for a child to exit after each way of asking it to
}

var defaultTiming = timing{
	firstTry:     15 * time.Second,
	attach:       3 * time.Second,
	childStart:   2 * time.Minute,
	request:      15 * time.Second,
	probe:        3 * time.Second,
	stuck:        10 * time.Second,
	betweenCalls: 5 * time.Minute,
	relist:       time.Minute,
	minBackoff:   100 * time.Millisecond,
	maxBackoff:   10 * time.Second,
	grace:        time.Second,
}

// Client is one connection to a server, which outlasts its sessions.
type Client struct {
	pool    *Pool
	config  *config.Upstream
	options upstream.Options
	timing  timing
	log     *zap.Logger
	lease
	isFirst bool   // it started with the proxy, and reconnects without waiting for a call
	tried   func() // tells the pool that the first try at connecting is over

	credentials atomic.Pointer[credentials] // the latest
	cookies     *cookieJar

	ctx      context.Context
	stop     context.CancelFunc
	done     chan struct{} // it has stopped, and its child is gone
	closing  sync.WaitGroup
	wanted   chan struct{} // a call is waiting for a session
	attached chan struct{} // the single client has introduced itself

	peer       atomic.Pointer[tool.Peer] // the single client, under wrap
	handshake  atomic.Pointer[Handshake]
	list       atomic.Pointer[List]
	listedWith atomic.Pointer[credentials]
	used       atomic.Bool // a caller's request has been sent
	ownFiles   atomic.Bool // its children must not use the server's usual files
	keys       keyCache

	watched     atomic.Bool // somebody subscribes to a resource
	subscribing sync.Mutex

	mu      sync.Mutex
	session *session // nil while there is none
	next    *dial    // the connection that is being made, or will be next
	problem *tool.Failure
}

// dial is one try at making a session, which all waiting calls share.
type dial struct {
	done    chan struct{}
	failure *tool.Failure
}

func newClient(p *Pool, with *credentials, log *zap.Logger) *Client {
	c := &Client{
		pool: p, config: p.config, options: p.options, timing: p.timing, log: log, tried: func() {}, cookies: newCookieJar(),
		done: make(chan struct{}), wanted: make(chan struct{}, 1), attached: make(chan struct{}, 1), next: &dial{done: make(chan struct{})},
	}
	c.keys.lists = map[mcpwire.List]listedKeys{}
	c.credentials.Store(with)
	c.ctx, c.stop = context.WithCancel(context.Background())
	return c
}

func (c *Client) redactor() *redact.Redactor { return c.credentials.Load().redactor }

// isSingle reports whether the server has one client, whose capabilities it may use.
func (c *Client) isSingle() bool { return c.isFirst && c.config.MCP.SingleClient }

func (c *Client) currentScope() string {
	c.pool.mu.Lock()
	defer c.pool.mu.Unlock()
	return c.scope
}

// mayHoldState reports whether ending the connection could lose anything. One that is
// still connecting counts, since a call is about to be sent on it.
func (c *Client) mayHoldState() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.session == nil {
		return c.problem == nil
	}
	return c.session.link.holdsState() || len(c.cookies.Cookies(c.config.URL)) > 0
}

// acquire returns a live session, waiting for one try at making it if need be.
// The caller must end with its calls.Done.
func (c *Client) acquire(ctx context.Context) (*session, *tool.Failure) {
	for {
		s, next := c.current()
		if s != nil {
			return s, nil
		}
		select {
		case <-next.done:
			if next.failure != nil {
				failure := *next.failure // each call gets its own
				return nil, &failure
			}
		case <-ctx.Done():
			return nil, unsent("the MCP server was not ready in time")
		case <-c.ctx.Done():
			return nil, unsent("the upstream was closed")
		}
	}
}

// current returns the session with a hold on it, or else asks for the next one.
func (c *Client) current() (*session, *dial) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if s := c.usableSession(); s != nil {
		s.calls.Add(1)
		return s, nil
	}
	signal(c.wanted)
	return nil, c.next
}

// liveSession returns the session without a hold on it, or nil.
func (c *Client) liveSession() *session {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.usableSession()
}

// usableSession returns the session or nil, under mu. It gives up one that was
// opened before its caller came, if the server would have started otherwise for them.
func (c *Client) usableSession() *session {
	s := c.session
	if s != nil && s.predatesCaller() {
		s.giveUp(fault("the MCP session is being replaced by its caller's own"))
	}
	if s == nil || s.usable.Err() != nil {
		return nil
	}
	return s
}

// poll takes a value from a channel if one is there, and else returns the zero value.
func poll[T any](c <-chan T) (value T) {
	select {
	case value = <-c:
	default:
	}
	return value
}

// offer sends a value on a channel, unless that would block.
func offer[T any](c chan<- T, value T) {
	select {
	case c <- value:
	default:
	}
}

// signal leaves a mark in a channel of one slot, unless one is there.
func signal(c chan<- struct{}) { offer(c, struct{}{}) }

// Package mcpclient is the MCP kind of upstream: a child process or an HTTP
// server, spoken to through the official SDK.
//
// A Client keeps one session alive and replaces it when it ends. The SDK makes
// the handshake and frames requests. Its result types drop what they do not know,
// and it does not say how far a failed request got, so each request has an
// exchange, in which the layers under the SDK record the raw reply or the failure.
package mcpclient

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"toolproxy/internal/config"
	"toolproxy/internal/tool"
	"toolproxy/internal/upstream"
)

// timing holds the waits that tests shorten.
type timing struct {
	firstTry   time.Duration // before a slow start stops holding up readiness
	attach     time.Duration // for a single client's first request, before connecting without it
	childStart time.Duration // for a child's handshake; npx may have to download it first
	request    time.Duration // for any other request of the proxy's own
	relist     time.Duration // between lists when nothing asks for one
	minBackoff time.Duration
	maxBackoff time.Duration
	grace      time.Duration // for a child to exit after each way of asking it to
}

var defaultTiming = timing{
	firstTry:   15 * time.Second,
	attach:     3 * time.Second,
	childStart: 2 * time.Minute,
	request:    15 * time.Second,
	relist:     time.Minute,
	minBackoff: 100 * time.Millisecond,
	maxBackoff: 10 * time.Second,
	grace:      time.Second,
}

// Client is one MCP upstream.
type Client struct {
	config    *config.Upstream
	options   upstream.Options
	timing    timing
	log       *zap.Logger
	serverLog *serverLog
	transport *upstream.Transport // nil for a child
	onTools   func([]tool.Tool)

	ctx       context.Context
	stop      context.CancelFunc
	running   sync.WaitGroup
	tried     chan struct{}
	markTried func()
	wanted    chan struct{} // a call is waiting for a session
	attached  chan struct{} // the single client has come

	peer      atomic.Pointer[tool.Peer] // the single client
	listed    atomic.Pointer[toolList]  // what onTools last heard
	handshake atomic.Pointer[Handshake]
	keys      keyCache

	audience    atomic.Pointer[Audience]
	subscribing sync.Mutex

	mu       sync.Mutex
	session  *session // nil while there is none
	next     *dial    // the connection that is being made, or will be next
	problem  string
	restarts Restarts
}

// dial is one try at making a session, which all waiting calls share.
type dial struct {
	done    chan struct{}
	failure *tool.Failure
}

// New connects in the background until Close. onTools hears the server's tools,
// under its own names, when they are first known and whenever they change.
func New(u *config.Upstream, o upstream.Options, onTools func([]tool.Tool)) *Client {
	return start(u, o, onTools, defaultTiming)
}

func start(u *config.Upstream, o upstream.Options, onTools func([]tool.Tool), t timing) *Client {
	c := &Client{
		config: u, options: o, timing: t, onTools: onTools,
		log:      o.Log.With(zap.String("upstream", u.Name)),
		tried:    make(chan struct{}),
		wanted:   make(chan struct{}, 1),
		attached: make(chan struct{}, 1),
		next:     &dial{done: make(chan struct{})},
		problem:  "the MCP server has not answered yet",
	}
	c.serverLog = newServerLog(c.log, o.Redactor)
	c.markTried = sync.OnceFunc(func() { close(c.tried) })
	c.ctx, c.stop = context.WithCancel(context.Background())
	if !c.hasChild() {
		c.transport = upstream.NewTransport(u, o)
	}
	c.running.Go(c.run)
	return c
}

// Tried is closed once the first connection has worked or failed, or has taken
// so long that the other upstreams should not wait for it.
func (c *Client) Tried() <-chan struct{} { return c.tried }

// Problem says why the server cannot be used, and is empty when it can.
func (c *Client) Problem() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.problem
}

// Close ends the session, and returns when the child and all it started are gone.
func (c *Client) Close() {
	c.stop()
	c.running.Wait()
	if c.transport != nil {
		c.transport.CloseIdleConnections()
	}
}

func (c *Client) hasChild() bool { return c.config.MCP.Command != "" }

// acquire returns a live session, waiting for one try at making it if need be.
// The caller must release it.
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
	if s := c.session; s != nil && s.usable.Err() == nil {
		s.hold()
		return s, nil
	}
	signal(c.wanted)
	return nil, c.next
}

// liveSession returns the session without a hold on it, or nil.
func (c *Client) liveSession() *session {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.session
}

// drain takes back a signal.
func drain(c <-chan struct{}) {
	select {
	case <-c:
	default:
	}
}

// signal leaves a mark in a channel of one slot, unless one is there.
func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// Package mcpclient is the MCP kind of upstream: a child process or an HTTP server.
//
// A Pool gives each caller a Client, as the upstream's isolate says. A Client
// keeps one session alive, and replaces it when it ends. A session makes each
// request as an exchange, over its link: a child, or HTTP. Messages stay
// raw JSON, so that nothing of a server's is lost.
package mcpclient

import (
	"fmt"
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"
	"golang.org/x/time/rate"

	"toolproxy/internal/config"
	"toolproxy/internal/mcpwire"
	"toolproxy/internal/tool"
	"toolproxy/internal/upstream"
)

// everyone is the scope of a connection that all callers share, and of the first
// connection until somebody uses it.
const everyone = ""

// Shared is what all of a proxy's pools have in common. It outlasts a reload.
type Shared struct {
	Limits func() config.Limits
	// OneClient reports whether the config names one client, which then has a server's usual files.
	OneClient func() bool

	audience atomic.Pointer[Audience]
	sessions atomic.Uint64                  // how many there have been
	visits   mcpwire.Recent[uint64, uint64] // the serial of the session that last served each caller
}

// Pool is one MCP upstream, with its callers' connections.
type Pool struct {
	config     *config.Upstream
	options    upstream.Options
	shared     *Shared
	timing     timing
	log        *zap.Logger
	transport  *upstream.Transport // nil for a child
	configured *credentials
	onList     func()
	tried      chan struct{}
	running    sync.WaitGroup // the clients

	logRate      *rate.Limiter // for the server's own words
	linesDropped atomic.Int64

	// These are what a connection is told before anyone has used it, and so what any caller may see.
	handshake atomic.Pointer[Handshake]
	list      atomic.Pointer[List]

	mu          sync.Mutex
	clients     map[string]*Client // by scope; nil once closed
	outdated    bool               // a new connection may list other tools than list
	manyCallers bool               // there has been a second caller, or one that names users or sessions
	restarts    Restarts
}

// lease is a Client's place in its pool, under Pool.mu.
type lease struct {
	scope    string
	caller   string // the name of the client whose bound it counts against
	holds    int
	lastUsed time.Time
	idle     *time.Timer
}

// New makes the first connection in the background, unless that needs a user's
// credentials. onList is called whenever List has changed.
func New(u *config.Upstream, o upstream.Options, shared *Shared, onList func()) *Pool {
	return newPool(u, o, shared, onList, defaultTiming)
}

func newPool(u *config.Upstream, o upstream.Options, shared *Shared, onList func(), t timing) *Pool {
	p := &Pool{
		config: u, options: o, shared: shared, timing: t, onList: onList, log: o.Log.With(zap.String("upstream", u.Name)),
		configured: &credentials{config: u, redactor: o.Redactor}, tried: make(chan struct{}), clients: map[string]*Client{},
		logRate: rate.NewLimiter(10, 100),
	}
	if !p.hasChild() {
		cookieless := *u // a configured cookie must join the server's own, not replace them
		cookieless.Header = maps.Clone(u.Header)
		cookieless.Header.Del("Cookie")
		p.transport = upstream.NewTransport(&cookieless, o)
	}
	if p.config.ActsForUsers() {
		close(p.tried)
		return p
	}
	first := newClient(p, p.configured, p.log)
	first.isFirst, first.tried, first.problem = true, sync.OnceFunc(func() { close(p.tried) }), &fault("the MCP server has not answered yet").Failure
	p.clients[everyone] = first
	p.running.Go(func() { first.run(nil) })
	return p
}

func (p *Pool) hasChild() bool { return p.config.MCP.Command != "" }

// Tried is closed once the first connection has worked or failed, or has taken
// so long that the other upstreams should not wait for it.
func (p *Pool) Tried() <-chan struct{} { return p.tried }

// scopeOf names the connection that a caller gets. No header can hold a line break.
func (p *Pool) scopeOf(caller *tool.Client, session string) string {
	switch {
	case p.config.Isolate == config.IsolateOff, p.config.MCP.SingleClient && caller.Owner() == "":
		return everyone
	case p.config.Isolate == config.IsolateSession:
		return caller.Owner() + "\n" + session
	}
	return caller.Owner() + "\n"
}

// find returns the connection with this scope, or nil.
func (p *Pool) find(scope string) *Client {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.clients[scope]
}

// hold returns a caller's connection, which it starts if need be, and the
// credentials to use on it. It stays open until release.
func (p *Pool) hold(caller *tool.Client, session string) (*Client, *credentials, *tool.Failure) {
	scope := p.scopeOf(caller, session)
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.clients == nil {
		return nil, nil, unsent("the upstream was closed")
	}
	c := p.clients[scope]
	var last *credentials
	if c != nil {
		last = c.credentials.Load()
	}
	with, failure := p.credentialsOf(caller, last)
	switch {
	case failure != nil:
	case c == nil:
		c, failure = p.admit(caller, scope, with)
	case with != last && p.hasChild(): // a process cannot be given a new environment
		c = p.start(caller, scope, with, p.remove(c))
	default:
		c.credentials.Store(with)
	}
	if failure != nil {
		return nil, nil, failure
	}
	c.holds++
	return c, with, nil
}

func (p *Pool) release(c *Client) {
	p.mu.Lock()
	defer p.mu.Unlock()
	c.lastUsed = time.Now()
	if c.holds--; c.holds == 0 && p.clients[c.scope] != c {
		c.stop()
	}
}

// admit finds room for a new connection. The first caller takes over the first
// connection, so that a proxy with one caller starts one child.
func (p *Pool) admit(caller *tool.Client, scope string, with *credentials) (*Client, *tool.Failure) {
	if first := p.clients[everyone]; first != nil && !p.config.MCP.SingleClient {
		delete(p.clients, everyone)
		p.manyCallers = scope != caller.Name+"\n"
		p.place(first, caller, scope)
		return first, nil
	}
	p.manyCallers = true
	var open int
	var spare *Client
	for _, c := range p.clients {
		if c.caller != caller.Name || c.scope == everyone {
			continue
		}
		if open++; !p.isInUse(c) && (spare == nil || c.lastUsed.Before(spare.lastUsed)) {
			spare = c
		}
	}
	limit, key := p.shared.Limits().MaxMCPConnections, "limits.max_mcp_connections"
	if p.hasChild() {
		limit, key = p.shared.Limits().MaxMCPChildren, "limits.max_mcp_children"
	}
	switch {
	case open < limit:
		return p.start(caller, scope, with, nil), nil
	case spare != nil:
		return p.start(caller, scope, with, p.remove(spare)), nil
	}
	return nil, &tool.Failure{
		Type: tool.RateLimit, Delivery: tool.Unsent, Rule: key,
		Cause:  fmt.Sprintf("each caller gets an MCP server of its own, and all %d that %s allows are in use", limit, key),
		Advice: "Nothing was sent, and the tool is not at fault. Try again in a few minutes, or tell the user.",
	}
}

// isInUse also counts an agent that is between two calls, if its server may remember the first.
func (p *Pool) isInUse(c *Client) bool {
	return c.holds > 0 || c.watched.Load() || time.Since(c.lastUsed) < p.timing.betweenCalls && c.mayHoldState()
}

// start runs a new connection, once the one that it replaces, if any, has ended.
func (p *Pool) start(caller *tool.Client, scope string, with *credentials, after <-chan struct{}) *Client {
	c := newClient(p, with, p.log.With(zap.String("client", caller.Name), zap.String("user", caller.User)))
	p.place(c, caller, scope)
	p.running.Go(func() { c.run(after) })
	return c
}

// place gives a connection to a caller. Only a proxy's sole caller, who names no
// user, keeps the files that the server would have had without the proxy.
func (p *Pool) place(c *Client, caller *tool.Client, scope string) {
	p.clients[scope] = c
	c.scope, c.caller, c.lastUsed = scope, caller.Name, time.Now()
	isSoleCaller := scope == caller.Name+"\n" && (caller.Name == "" || p.shared.OneClient())
	c.ownFiles.Store(scope != everyone && !isSoleCaller)
	c.idle = time.AfterFunc(p.shared.Limits().MCPIdle, func() { p.endIfIdle(c) })
}

// endIfIdle spares a proxy's only caller, whose server would not end without the proxy either.
func (p *Pool) endIfIdle(c *Client) {
	p.mu.Lock()
	defer p.mu.Unlock()
	idle := p.shared.Limits().MCPIdle
	switch left := idle - time.Since(c.lastUsed); {
	case p.clients[c.scope] != c:
	case c.holds > 0 || c.watched.Load() || !p.manyCallers:
		c.idle.Reset(idle)
	case left > 0:
		c.idle.Reset(left)
	default:
		p.remove(c)
	}
}

// remove ends a connection once its calls have finished. If that is now, it
// returns a channel that closes when the connection is gone.
func (p *Pool) remove(c *Client) <-chan struct{} {
	delete(p.clients, c.scope)
	if c.idle != nil {
		c.idle.Stop()
	}
	p.outdated = p.outdated || len(p.clients) == 0 // nothing watches the server any more
	if c.holds > 0 {
		return nil
	}
	c.stop()
	return c.done
}

// EndSession ends the connection that a session had to itself, if there is one.
func (p *Pool) EndSession(caller *tool.Client, session string) {
	scope := p.scopeOf(caller, session)
	p.mu.Lock()
	defer p.mu.Unlock()
	if c := p.clients[scope]; c != nil && scope != p.scopeOf(caller, "") {
		p.remove(c)
	}
}

// Close ends every connection, and returns when the children and all that they started are gone.
func (p *Pool) Close() {
	p.mu.Lock()
	for _, c := range p.clients {
		p.remove(c)
		c.stop()
	}
	p.clients = nil
	p.mu.Unlock()
	p.running.Wait()
	if p.transport != nil {
		p.transport.Close()
	}
}

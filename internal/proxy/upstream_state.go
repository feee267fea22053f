package proxy

import (
	"context"
	"slices"
	"sync/atomic"

	"toolproxy/internal/breaker"
	"toolproxy/internal/catalog"
	"toolproxy/internal/config"
	"toolproxy/internal/fleet"
	"toolproxy/internal/telemetry"
	"toolproxy/internal/throttle"
	"toolproxy/internal/throttle/retry"
	"toolproxy/internal/tool"
	"toolproxy/internal/upstream"
	"toolproxy/internal/upstream/httpapi"
	"toolproxy/internal/upstream/mcpclient"
)

// upstreamClient reaches a service that offers tools: an HTTP API or an MCP server.
type upstreamClient interface {
	// Prepare builds a call's request once, so that every attempt sends the same bytes.
	Prepare(t *catalog.Tool, in upstream.Input) (upstream.Request, *tool.Failure)
	// Close frees connections and ends a child, after the last call has finished.
	Close()
}

// upstreamState is the live state of one upstream. It outlasts a reload, unless the
// upstream's address or credentials change, and its limiter outlasts even that.
type upstreamState struct {
	name, identity string
	client         upstreamClient
	breaker        *breaker.Breaker
	budget         retry.Budget
	limiter        *throttle.Limiter
	lines          throttle.Lines
	passedLoad     throttle.Load // of the passed requests that match no tool
	health         telemetry.Health
	renewsTokens   bool
	perUser        bool // each user sends a credential of their own

	mcp *mcpclient.Pool // nil for HTTP

	// users counts the catalog and each running call. The last to go closes the
	// upstream, so a reload never cuts off a call.
	users  atomic.Int64
	closed func()
}

// statesFor returns the state of each upstream in cfg, in order: the live one if it still fits.
func (p *Proxy) statesFor(cfg *config.Config) []*upstreamState {
	live := p.catalog.Load().upstreams
	states := make([]*upstreamState, len(cfg.Upstreams))
	for i, u := range cfg.Upstreams {
		switch at := slices.IndexFunc(live, func(state *upstreamState) bool { return state.name == u.Name }); {
		case at < 0:
			states[i] = p.newUpstreamState(u, &throttle.Limiter{})
		case live[at].identity != u.Identity:
			// A rotated credential must not start the rate afresh.
			states[i] = p.newUpstreamState(u, live[at].limiter)
		default:
			states[i] = live[at]
		}
	}
	return states
}

func (p *Proxy) newUpstreamState(u *config.Upstream, limiter *throttle.Limiter) *upstreamState {
	state := &upstreamState{name: u.Name, identity: u.Identity, limiter: limiter, closed: p.open.Done}
	state.perUser = slices.ContainsFunc(u.CallerHeaders, func(name string) bool { return name != tool.UserHeader })
	p.open.Add(1)
	state.users.Store(1)
	state.breaker = breaker.New(breaker.Settings(u.Breaker), func(tool string, to breaker.State) { p.telemetry.BreakerChanged(u.Name, tool, to) })
	options := p.upstreamOptions
	options.Replies = options.Replies.Lane()
	if u.MCP == nil {
		state.client, state.renewsTokens = httpapi.New(u, options), u.OAuth2 != nil
		return state
	}
	state.mcp = mcpclient.New(u, options, &p.mcp, func() { p.refresh(state) })
	state.client = state.mcp
	return state
}

func (state *upstreamState) configure(u *config.Upstream, replicas *fleet.Fleet) {
	state.breaker.Configure(breaker.Settings(u.Breaker))
	limits := throttle.Limits{Concurrency: u.MaxConcurrency, Calls: u.RateLimit.Calls, Per: u.RateLimit.Per}
	if shared := u.SharedRateLimit; shared.Calls > 0 {
		limits.Shared = replicas.Rate(u.Name, shared.Calls, shared.Per, state.limiter.Shared())
	}
	state.limiter.Configure(limits)
}

// hold keeps the upstream open until release. It fails if the upstream has closed.
func (state *upstreamState) hold() bool {
	for {
		users := state.users.Load()
		if users == 0 {
			return false
		}
		if state.users.CompareAndSwap(users, users+1) {
			return true
		}
	}
}

func (state *upstreamState) release() {
	if state.users.Add(-1) == 0 {
		go func() { // a child may take a while to end
			defer state.closed()
			state.client.Close()
		}()
	}
}

func hasMCP(states []*upstreamState) bool {
	return slices.ContainsFunc(states, func(state *upstreamState) bool { return state.mcp != nil })
}

// awaitTried waits until each MCP upstream has been tried once, or ctx ends.
func awaitTried(ctx context.Context, states []*upstreamState) {
	for _, state := range states {
		if state.mcp == nil {
			continue
		}
		select {
		case <-state.mcp.Tried():
		case <-ctx.Done():
			return
		}
	}
}

// Package proxy is the way of one call, which invoke.go tells from top to
// bottom, and the catalog of tools that calls are looked up in.
package proxy

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"toolproxy/internal/buffer"
	"toolproxy/internal/catalog"
	"toolproxy/internal/config"
	"toolproxy/internal/fleet"
	"toolproxy/internal/redact"
	"toolproxy/internal/repair"
	"toolproxy/internal/store"
	"toolproxy/internal/store/cache"
	"toolproxy/internal/store/calls"
	"toolproxy/internal/telemetry"
	"toolproxy/internal/upstream"
	"toolproxy/internal/upstream/mcpclient"
)

// startGrace is how long after a start or a reload the proxy waits for an MCP
// upstream's first list of tools, rather than go on without them.
const startGrace = 10 * time.Second

// sessionBytes is the memory allowed for each of limits.max_sessions, on average.
const sessionBytes = 1 << 10

// Options are the parts that a Proxy is made from.
type Options struct {
	Telemetry *telemetry.Telemetry
	Redactor  *redact.Redactor
	// Shared is the store that replicas share; nil keeps all state in memory.
	Shared  store.Store
	Version string
}

// Proxy runs calls. It is safe for concurrent use.
type Proxy struct {
	telemetry       *telemetry.Telemetry
	redactor        *redact.Redactor
	upstreamOptions upstream.Options
	mcp             mcpclient.Shared
	sessions        *repair.Sessions
	cache           *cache.Cache
	calls           *calls.Records
	fleet           *fleet.Fleet
	flights         cache.Flights[answer]

	catalog   atomic.Pointer[snapshot]
	reloading sync.Mutex // one Reload at a time
	swapping  sync.Mutex // guards the making of the next catalog, and onChange
	onChange  func()
	open      sync.WaitGroup // the upstreams that have yet to close

	started time.Time
	ready   chan struct{}
}

// New returns a Proxy that serves cfg. MCP upstreams connect in the background.
func New(cfg *catalog.Catalog, o Options) *Proxy {
	limits := cfg.Limits
	p := &Proxy{
		telemetry: o.Telemetry,
		redactor:  o.Redactor,
		sessions:  repair.NewSessions(o.withLocal(store.NewMemory(limits.MaxSessions, max(int64(limits.MaxSessions)*sessionBytes, 4<<20))), limits.SessionIdle),
		cache:     cache.New(store.ForCache(o.Shared, limits.MaxCacheBytes)),
		onChange:  func() {},
		started:   time.Now(),
		ready:     make(chan struct{}),
	}
	p.calls = calls.New(o.Shared, func() calls.Limits {
		limits := p.Config().Limits
		return calls.Limits{
			Bytes: limits.MaxKeptBytes, BytesPerClient: limits.MaxKeptBytesPerClient, DetachedPerClient: limits.MaxPendingCalls,
			KeysPerClient: limits.MaxKeysPerClient, KeyBytesPerClient: limits.MaxKeyBytesPerClient,
		}
	})
	p.upstreamOptions = upstream.Options{
		Redactor:      o.Redactor,
		Log:           o.Telemetry.Log,
		MaxReplyBytes: func() int64 { return p.Config().Limits.MaxReplyBytes },
		Replies:       buffer.NewAllowance(limits.MaxBufferedBytes / 2), // requests have the other half
		Version:       o.Version,
	}
	p.mcp.Limits = func() config.Limits { return p.Config().Limits }
	p.mcp.OneClient = func() bool { return len(p.Config().Clients) == 1 }
	p.catalog.Store(&snapshot{config: cfg})
	p.fleet = fleet.Join(o.Shared, o.Telemetry.Log)
	p.redactor.Configure(cfg.Secrets)
	states := p.statesFor(cfg.Config)
	p.swap(cfg, states)
	p.becomeReady(cfg, states)

	p.telemetry.WatchUpstreams(p.Upstreams)
	p.telemetry.Gauge("idempotency_keys", "Live idempotency keys that this replica has claimed.", func() float64 { return float64(p.calls.Keys()) })
	p.telemetry.Gauge("idempotency_undelivered", "Calls whose end the shared store has yet to be told.", func() float64 { return float64(p.calls.Undelivered()) })
	p.telemetry.Gauge("buffered_reply_bytes", "Memory that large upstream replies hold now.", func() float64 { return float64(p.upstreamOptions.Replies.Used()) })
	p.telemetry.Gauge("pending_calls", "Calls that this replica has answered as pending, and is still running.", func() float64 { return float64(p.calls.Pending()) })
	p.telemetry.Gauge("kept_result_bytes", "Memory that kept results and pending calls' outcomes hold now.", func() float64 { return float64(p.calls.Bytes()) })
	if _, isRedis := o.Shared.(*store.Redis); isRedis {
		p.telemetry.Gauge("fleet_sharing", "0 while this replica cannot share a shared_rate_limit through its Redis, else 1.", func() float64 { return telemetry.Flag(p.fleet.Sharing()) })
		p.telemetry.Gauge("fleet_replicas", "Replicas that are known to draw on a shared_rate_limit, this one included.", func() float64 { return float64(p.fleet.Replicas()) })
	}
	return p
}

func (o Options) withLocal(local store.Store) store.Store {
	if o.Shared == nil {
		return local
	}
	return store.WithFallback(o.Shared, local)
}

// Config returns the config in force.
func (p *Proxy) Config() *config.Config { return p.catalog.Load().config.Config }

// Sessions returns the repair policy's state.
func (p *Proxy) Sessions() *repair.Sessions { return p.sessions }

// OnToolsChanged sets what is called after a reload, and after an MCP
// upstream's list has changed.
func (p *Proxy) OnToolsChanged(notify func()) {
	p.swapping.Lock()
	defer p.swapping.Unlock()
	p.onChange = notify
}

func (p *Proxy) becomeReady(cfg *catalog.Catalog, states []*upstreamState) {
	if !hasMCP(states) && !cfg.Fetching() {
		close(p.ready)
		return
	}
	go func() {
		ctx, cancel := context.WithTimeout(context.Background(), startGrace)
		defer cancel()
		cfg.AwaitTried(ctx)
		awaitTried(context.Background(), states)
		close(p.ready)
	}()
}

// Ready reports whether each MCP upstream and OpenAPI URL has been tried once.
func (p *Proxy) Ready() bool {
	select {
	case <-p.ready:
		return true
	default:
		return false
	}
}

// AwaitUpstreams waits until the proxy is Ready, but not beyond its first seconds.
func (p *Proxy) AwaitUpstreams(ctx context.Context) {
	ctx, cancel := context.WithDeadline(ctx, p.started.Add(startGrace))
	defer cancel()
	select {
	case <-p.ready:
	case <-ctx.Done():
	}
}

// Close waits for running calls, and closes every upstream.
func (p *Proxy) Close() {
	p.calls.Close()
	p.reloading.Lock()
	defer p.reloading.Unlock()
	p.swap(&catalog.Catalog{Config: &config.Config{Limits: p.Config().Limits}}, nil)
	p.open.Wait()
	p.fleet.Close()
}

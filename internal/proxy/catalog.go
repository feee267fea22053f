package proxy

import (
	"context"
	"slices"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"toolproxy/internal/catalog"
	"toolproxy/internal/config"
	"toolproxy/internal/throttle"
	"toolproxy/internal/tool"
	"toolproxy/internal/upstream/mcpclient"
)

// snapshot is the tools of one config. It never changes: a reload, an MCP
// upstream's new list or a document that comes late swaps in another whole.
type snapshot struct {
	config    *catalog.Catalog
	upstreams []*upstreamState  // one for each of config.Upstreams
	lists     []*mcpclient.List // likewise; nil but for an MCP server that has given one
	tools     map[string]*entry
	listed    []tool.Tool
	search    toolSearch
	views     views
	// collecting names the tools whose calls may still be collected, though a reload has stopped them from keeping any more.
	collecting map[string]bool
	// findings are the mistakes and warnings about these tools that have been logged.
	findings map[config.Mistake]bool
}

// entry is a tool with its live state.
type entry struct {
	*catalog.Tool
	upstream *upstreamState
	load     *throttle.Load
}

// acquire finds a client's tool, and holds its upstream open until release.
func (p *Proxy) acquire(client *tool.Client, session, name string) (*snapshot, *entry) {
	for {
		current := p.view(client, session)
		t := current.tools[name]
		if t == nil || !client.May(name) {
			return current, nil
		}
		if t.upstream.hold() {
			return current, t
		}
		// A reload has just closed that upstream, so there is a newer catalog.
	}
}

// Catalog returns the config in force, with its tools.
func (p *Proxy) Catalog() *catalog.Catalog { return p.catalog.Load().config }

// Reload puts cfg in force. Running calls finish under the config they began with.
func (p *Proxy) Reload(ctx context.Context, cfg *catalog.Catalog) {
	p.reloading.Lock()
	defer p.reloading.Unlock()
	p.redactor.Configure(cfg.Secrets)
	states := p.statesFor(cfg.Config)
	// The old tools serve until a restarted MCP upstream has listed its new ones.
	ctx, cancel := context.WithTimeout(ctx, startGrace)
	defer cancel()
	awaitTried(ctx, states)
	p.swap(cfg, states)
}

// refresh takes in an upstream's new tools.
func (p *Proxy) refresh(changed *upstreamState) {
	p.swapping.Lock()
	defer p.swapping.Unlock()
	if current := p.catalog.Load(); slices.Contains(current.upstreams, changed) {
		p.publish(current.config, current.upstreams)
	}
}

func (p *Proxy) swap(cfg *catalog.Catalog, states []*upstreamState) {
	p.swapping.Lock()
	defer p.swapping.Unlock()
	for i, u := range cfg.Upstreams {
		states[i].configure(u, p.fleet)
		p.telemetry.AddUpstream(u.Name)
	}
	old := p.catalog.Load()
	old.config.Close()
	p.publish(cfg, states)
	cfg.Follow(func(u *config.Upstream, found catalog.Findings) {
		p.telemetry.Log.Info("an OpenAPI document has come, and its tools have joined", zap.String("upstream", u.Name))
		p.logFindings(found, nil)
		p.refresh(states[slices.Index(cfg.Upstreams, u)])
	})
	for _, state := range old.upstreams {
		if !slices.Contains(states, state) {
			state.release()
		}
		if !slices.ContainsFunc(states, func(kept *upstreamState) bool { return kept.name == state.name }) {
			p.telemetry.ForgetUpstream(state.name)
		}
	}
}

func (p *Proxy) publish(cfg *catalog.Catalog, states []*upstreamState) {
	lists := make([]*mcpclient.List, len(states))
	for i, state := range states {
		if state.mcp != nil {
			lists[i] = state.mcp.List()
		}
	}
	old := p.catalog.Load()
	next := p.build(cfg, states, lists, old)
	p.catalog.Store(next)
	for name := range old.tools {
		if next.tools[name] == nil {
			p.telemetry.ForgetTool(name)
		}
	}
	p.onChange()
}

// build returns the snapshot of these lists. Its tools keep the live state that they have in old.
func (p *Proxy) build(cfg *catalog.Catalog, states []*upstreamState, lists []*mcpclient.List, old *snapshot) *snapshot {
	next := &snapshot{config: cfg, upstreams: states, lists: lists, tools: map[string]*entry{}}
	if p.calls.Pending() > 0 || p.calls.Bytes() > 0 {
		next.collecting = map[string]bool{}
		for name := range old.collectable {
			next.collecting[name] = true
		}
	}
	offered, byName := catalog.Lists{}, map[string]*upstreamState{}
	for i, u := range cfg.Upstreams {
		if byName[u.Name] = states[i]; lists[i] != nil {
			offered[u] = lists[i].Tools
		}
	}
	tools, found := cfg.Tools(offered)
	for _, t := range tools {
		p.add(next, old, byName[t.Upstream], t)
	}
	next.findings = p.logFindings(found, old.findings)
	return next
}

func (p *Proxy) add(next, old *snapshot, state *upstreamState, t *catalog.Tool) {
	e := &entry{Tool: t, upstream: state, load: &throttle.Load{}}
	if was := old.tools[t.Name]; was != nil && was.upstream == state {
		e.load = was.load
	}
	next.tools[t.Name] = e
	// A default argument shows in the schema, and may have come from the environment.
	listed := t.Tool
	listed.Description, listed.InputSchema = p.redactor.String(t.Description), p.redactor.JSON(t.InputSchema)
	if listed.PublishedSchema != nil {
		listed.PublishedSchema = p.redactor.JSON(t.PublishedSchema)
	}
	next.listed = append(next.listed, listed)
}

// logFindings logs those that are new, and returns them all.
func (p *Proxy) logFindings(found catalog.Findings, logged map[config.Mistake]bool) map[config.Mistake]bool {
	all := map[config.Mistake]bool{}
	log := func(level zapcore.Level, findings config.Mistakes) {
		var fresh config.Mistakes
		for _, m := range findings {
			if all[m] = true; !logged[m] {
				fresh = append(fresh, m)
			}
		}
		for _, line := range fresh.Summary() {
			p.telemetry.Log.Log(level, line)
		}
	}
	log(zap.ErrorLevel, found.Mistakes)
	log(zap.WarnLevel, found.Warnings)
	return all
}

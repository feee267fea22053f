package proxy

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"toolproxy/internal/telemetry"
	"toolproxy/internal/upstream/httpapi"
)

// Upstreams returns the state of each upstream now: the worst first, and equals in the config's order.
func (p *Proxy) Upstreams() []telemetry.UpstreamStatus {
	current := p.catalog.Load()
	statuses := make([]telemetry.UpstreamStatus, len(current.upstreams))
	byUpstream := map[*upstreamState]*telemetry.UpstreamStatus{}
	for i, state := range current.upstreams {
		statuses[i] = state.status()
		statuses[i].Problem = cmp.Or(statuses[i].Problem, p.redactor.String(current.config.Problem(state.name)))
		statuses[i].MaxConcurrency = current.config.Upstreams[i].MaxConcurrency
		byUpstream[state] = &statuses[i]
	}
	for _, t := range current.tools {
		status := byUpstream[t.upstream]
		status.Tools++
		status.Waiting += t.load.Waiting()
	}

	for i := range statuses {
		statuses[i].Judge()
	}
	slices.SortStableFunc(statuses, func(a, b telemetry.UpstreamStatus) int { return cmp.Compare(b.Severity(), a.Severity()) })
	return statuses
}

func (state *upstreamState) status() telemetry.UpstreamStatus {
	circuits, lines := state.breaker.Status(), state.lines.Status()
	status := telemetry.UpstreamStatus{
		Name:            state.name,
		PerUser:         state.perUser,
		HealthStatus:    state.health.Status(),
		Breaker:         circuits,
		Blocks:          circuits.Blocks,
		Running:         state.limiter.Running(),
		Waiting:         state.limiter.Waiting() + lines.Waiting + circuits.Waiting,
		RetryTokens:     math.Floor(state.budget.Tokens()*10) / 10,
		PacedTools:      slices.Sorted(maps.Keys(lines.Throttled)),
		ToolConcurrency: lines.Windows,
	}
	if api, ok := state.client.(*httpapi.API); ok {
		status.Kind, status.TokenFetches = "http", api.TokenFetches()
	} else if state.mcp != nil {
		status.Kind, status.Problem = "mcp", state.mcp.Problem()
		status.Restarts = telemetry.Restarts(state.mcp.Restarts())
	}
	return status
}

// ResetUpstream closes the named upstream's breaker, if there is one.
func (p *Proxy) ResetUpstream(name string) (found bool) {
	for _, state := range p.catalog.Load().upstreams {
		if state.name == name {
			state.breaker.Reset()
			return true
		}
	}
	return false
}

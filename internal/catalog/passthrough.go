package catalog

import (
	"slices"

	"toolproxy/internal/config"
	"toolproxy/internal/passthrough"
	"toolproxy/internal/route"
	"toolproxy/internal/tool"
)

// Passthrough is what the requests under /v1/http/NAME are looked up in.
type Passthrough struct {
	// Routes is nil while the config depends on a document that has not come.
	Routes *passthrough.Routes
	// Others holds, for each effect, the tool that stands for every request that matches none.
	Others map[tool.Effect]*Tool

	state *sourceState
}

// Passthrough returns that of the upstream at the given place in Upstreams.
func (c *Catalog) Passthrough(at int) *Passthrough {
	s := c.sources[at]
	u, state := s.upstream, s.state.Load()
	if p := s.passthrough.Load(); p != nil && p.state == state {
		return p
	}
	p := &Passthrough{state: state, Others: map[tool.Effect]*Tool{}}
	for _, effect := range []tool.Effect{tool.Read, tool.Idempotent, tool.Write} {
		t := tool.Tool{Name: "http:" + u.Name, Upstream: u.Name, Effect: effect}
		p.Others[effect] = &Tool{Tool: t, Policy: u.Defaults.Policy(t)}
	}
	if u.OpenAPI == nil || state.document != nil || u.Include == nil && len(u.Exclude) == 0 && len(u.Tools) == 0 {
		p.Routes = passthrough.NewRoutes(state.operations(u), u.Include != nil)
	}
	s.passthrough.Store(p)
	return p
}

func (state *sourceState) operations(u *config.Upstream) (all []passthrough.Operation) {
	for _, t := range state.tools {
		all = append(all, passthrough.Operation{Tool: t.Name, Effect: t.Effect, Route: t.Route, Fixed: t.FixedArguments})
	}
	if state.document == nil {
		return all
	}
	for _, op := range state.document.Operations {
		// A tool that could not be built has lost its fixed arguments, so it is closed too.
		if !slices.ContainsFunc(state.tools, func(t *Tool) bool { return t.RemoteName == op.Name }) {
			all = append(all, passthrough.Operation{Route: op.Route})
		}
	}
	for _, op := range state.document.Skipped {
		if op.Name != "" && !takes(u, op.Name) {
			all = append(all, passthrough.Operation{Route: &route.Route{Spec: route.Spec{Method: op.Method, Path: op.Path}}})
		}
	}
	return all
}

// Package passthrough decides which tool a request under /v1/http is, and
// whether its caller may send it.
package passthrough

import (
	"cmp"
	"net/http"
	"slices"
	"strings"

	"toolproxy/internal/jsontree"
	"toolproxy/internal/route"
	"toolproxy/internal/tool"
)

// Operation is a method and a path that the config or an OpenAPI document knows.
type Operation struct {
	Tool   string // empty if include or exclude leaves the operation out
	Effect tool.Effect
	Route  *route.Route
	Fixed  *jsontree.Value // its fixed arguments, or nil
}

// Routes are one upstream's operations, the most specific first.
type Routes struct {
	patterns []*pattern
	// onlyListed closes every other route, as include does.
	onlyListed bool
	// guarded says that some request is refused whoever sends it.
	guarded bool
}

// NewRoutes returns the routes of the given operations.
func NewRoutes(operations []Operation, onlyListed bool) *Routes {
	routes := &Routes{onlyListed: onlyListed, guarded: onlyListed}
	for _, op := range operations {
		routes.patterns = append(routes.patterns, newPattern(op))
		routes.guarded = routes.guarded || op.Tool == "" || op.Fixed != nil
	}
	// Of tools that share a route, the one with more conditions fits better, and
	// after that the more careful effect is taken.
	care := []tool.Effect{tool.Read, tool.Idempotent, tool.Write}
	slices.SortStableFunc(routes.patterns, func(a, b *pattern) int {
		return cmp.Or(strings.Compare(b.rank, a.rank), len(b.query)+len(b.fixed)-len(a.query)-len(a.fixed),
			slices.Index(care, b.Effect)-slices.Index(care, a.Effect))
	})
	return routes
}

// Find returns the name of the tool that a request is, or "" if it is none.
//
// A request is a tool only if it has exactly that tool's method and path. It is
// refused if any server might take it for an operation that is closed to it.
func (routes *Routes) Find(r *tool.HTTPRequest, client *tool.Client) (string, *tool.Failure) {
	path, ok := readPath(r.Path)
	if !ok {
		return "", tool.Invalid(`the path must stay under the upstream's url, so no part of it can be ".."`)
	}
	limited := client.Tools != nil && !slices.Contains(client.Tools, "*")
	if (limited || routes.guarded) && overridesRoute(r) {
		return "", refusal("some routes are closed, so a request cannot override its method or path")
	}
	var closed *pattern
	for _, p := range routes.patterns {
		if closed != nil && p.rank != closed.rank {
			break
		}
		if !p.resembles(r.Method, path) {
			continue
		}
		allowed := p.Tool != "" && client.May(p.Tool)
		if allowed && p.matches(r, path) {
			return p.Tool, nil
		}
		if !allowed || p.Fixed != nil {
			closed = p
		}
	}
	switch {
	case closed != nil && closed.Fixed != nil && client.May(closed.Tool):
		return "", refusal("on this route a request must give the fixed_arguments of " + closed.Tool + " as the config has them")
	case closed != nil || limited || routes.onlyListed:
		return "", refusal("this route is not open to this client")
	default:
		return "", nil
	}
}

func refusal(cause string) *tool.Failure {
	return &tool.Failure{
		Type: tool.Auth, Delivery: tool.Unsent, Cause: cause,
		Advice: "Nothing was sent. Do not send this request again; if it is needed, tell the user.",
	}
}

// overridesRoute finds the conventions by which servers let a request stand for another.
func overridesRoute(r *tool.HTTPRequest) bool {
	for name := range r.Header {
		if route.IsOverride(name) {
			return true
		}
	}
	isOverride := func(f field) bool { return route.SameField("_method", f.name) }
	query, _ := formFields(r.Query, route.InQuery)
	if slices.ContainsFunc(query, isOverride) {
		return true
	}
	if r.Method != http.MethodPost || encodingOf(r.Header) != route.FormBody {
		return false
	}
	form, _ := formFields(string(r.Body), route.InBody)
	return slices.ContainsFunc(form, isOverride)
}

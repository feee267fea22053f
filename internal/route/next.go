package route

import (
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

// Change is a new value for an argument. With no Values, it is left out.
type Change struct {
	Argument string
	Values   []string
}

// ChangesFor returns what a call that asked for one URL must change to ask for
// the other, or nil if no change of its arguments would do that.
func (r *Route) ChangesFor(from, to *url.URL, reserved Reserved) []Change {
	changes := r.pathChanges(from, to)
	before, after := from.Query(), to.Query()
	either := maps.Clone(before)
	maps.Copy(either, after)
	for _, name := range slices.Sorted(maps.Keys(either)) {
		if slices.Equal(before[name], after[name]) || reserved.HasField(name) {
			continue
		}
		if argument, settable := r.queryArgument(name, reserved); settable {
			changes = append(changes, Change{argument, after[name]})
		} else if before.Has(name) && after.Has(name) {
			return nil // the config holds it at this page
		}
	}
	if !slices.ContainsFunc(changes, func(c Change) bool { return c.Values != nil }) {
		return nil
	}
	return changes
}

// queryArgument returns the argument that sets a field of the query.
func (r *Route) queryArgument(name string, reserved Reserved) (argument string, settable bool) {
	for i, piece := range r.template.query { // as in ?page={number}
		if i > 0 && piece.parameter != nil && strings.HasSuffix("&"+r.template.query[i-1].text, "&"+name+"=") {
			return piece.parameter.Argument, !slices.Contains(r.fixed, piece.parameter.Argument)
		}
	}
	p := r.ParameterOf(name)
	if i := slices.IndexFunc(r.Parameters, func(p Parameter) bool { return p.In == InQuery && p.Name == name }); i >= 0 {
		p = r.Parameters[i]
	}
	closed := (&fields{route: r, reserved: reserved}).isClosed(name)
	return p.Argument, p.In == InQuery && !closed && !slices.Contains(r.fixed, p.Argument)
}

// pathChanges returns the path arguments that differ between two URLs. It finds none if
// the second path has another shape, as when an API links by a number in place of a name.
func (r *Route) pathChanges(from, to *url.URL) (changes []Change) {
	if from.Path == to.Path {
		return nil
	}
	var pattern strings.Builder
	var arguments []string
	for _, piece := range r.template.path {
		if pattern.WriteString(regexp.QuoteMeta(piece.text)); piece.parameter != nil {
			pattern.WriteString("([^/]+)")
			arguments = append(arguments, piece.parameter.Argument)
		}
	}
	shape := regexp.MustCompile(pattern.String() + "$")
	before, after := shape.FindStringSubmatch(from.EscapedPath()), shape.FindStringSubmatch(to.EscapedPath())
	for i := 1; i < min(len(before), len(after)); i++ {
		old, _ := url.PathUnescape(before[i]) // both are escaped already
		if changed, _ := url.PathUnescape(after[i]); changed != old && !slices.Contains(r.fixed, arguments[i-1]) {
			changes = append(changes, Change{arguments[i-1], []string{changed}})
		}
	}
	return changes
}

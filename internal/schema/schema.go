// Package schema puts a tool's JSON Schema into one normal form as it enters the
// proxy. The validator, the mender and the vendors' lists all read that form:
//
//   - It is valid JSON Schema 2020-12, whatever was written.
//   - Every $ref is "#", or names a definition at the root, which exists.
//   - It has no $id, $anchor or nullable.
package schema

import (
	"cmp"
	"fmt"
	"net/url"

	"toolproxy/internal/jsontree"
)

// maxDepth bounds how deeply schemas nest. A deeper one allows anything.
const maxDepth = 100

// Normalize returns a copy of s in the normal form. A part that cannot be read is
// left out and named in mistakes, and no good call is refused for want of it.
// A schema that is already normal comes back the same, even in the order of its keys.
func Normalize(s *jsontree.Value) (normal *jsontree.Value, mistakes []string) {
	if !s.Is(jsontree.Object) {
		return jsontree.NewObject(), []string{"a schema must be an object"}
	}
	n := normalizer{root: s.Clone(), identified: map[string]*jsontree.Value{}, written: map[*jsontree.Value]*jsontree.Value{}}
	n.visit(n.root, "", &url.URL{Scheme: "tool", Path: "/"}, 0)
	n.linkRefs()
	if normal = n.root.Clone(); len(n.mistakes) > 0 {
		Walk(normal, func(s *jsontree.Value, _ int) { dropNegations(s) })
	}
	if !normal.Equal(s) {
		normal.Delete("$schema") // it may name a draft that the result no longer follows
	}
	return normal, n.mistakes
}

type normalizer struct {
	root       *jsontree.Value
	written    map[*jsontree.Value]*jsontree.Value // each visited schema's members before it was modernized
	identified map[string]*jsontree.Value          // by the URL that an $id or $anchor gives
	refs       []reference
	mistakes   []string
}

// visit modernizes s and the schemas inside it in place, and notes their references.
func (n *normalizer) visit(s *jsontree.Value, path string, base *url.URL, depth int) {
	if !s.Is(jsontree.Object) || n.written[s] != nil {
		return
	}
	n.written[s] = jsontree.NewObject(s.Members()...)
	if depth > maxDepth {
		*s = *jsontree.NewObject()
		n.fail(path, "the schema is nested more than %d deep", maxDepth)
		return
	}
	base = n.identify(s, base)
	s.Set("$ref", cmp.Or(s.Get("$ref"), s.Get("$dynamicRef"), s.Get("$recursiveRef")))
	s.Delete("id", "$id", "$anchor", "$dynamicAnchor", "$dynamicRef", "$recursiveAnchor", "$recursiveRef", "$vocabulary")
	modern, mistakes := Modernize(s)
	for _, mistake := range mistakes {
		n.fail(path, "%s", mistake)
	}
	*s = *modern
	if IsNullable(s) {
		AllowNull(s)
	}
	if s.Has("$ref") {
		n.refs = append(n.refs, reference{s, path, base})
	}
	eachSubschema(s, func(step string, child *jsontree.Value) { n.visit(child, path+step+".", base, depth+1) })
	if s != n.root {
		s.Delete("$schema", "$defs", "definitions") // linkRefs brings to the root those that are used
	}
}

func (n *normalizer) fail(path, format string, args ...any) {
	n.mistakes = append(n.mistakes, fmt.Sprintf("%.200s", path)+fmt.Sprintf(format, args...))
}

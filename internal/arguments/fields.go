package arguments

import (
	"maps"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"toolproxy/internal/jsontree"
	"toolproxy/internal/suggest"
)

// schemaSet is the schemas that may apply to one value. Its methods are about an object's names.
type schemaSet []*jsonschema.Schema

func (f schemaSet) has(name string) bool {
	return f.requires(name) || slices.ContainsFunc(f, func(s *jsonschema.Schema) bool { return s.Properties[name] != nil })
}

func (f schemaSet) requires(name string) bool {
	return slices.ContainsFunc(f, func(s *jsonschema.Schema) bool { return slices.Contains(s.Required, name) })
}

func (f schemaSet) names() (names []string) {
	for _, s := range f {
		names = slices.AppendSeq(names, maps.Keys(s.Properties))
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// invitesOthers reports whether the schemas provide for names that they do not list.
func (f schemaSet) invitesOthers() bool {
	return slices.ContainsFunc(f, func(s *jsonschema.Schema) bool {
		return s.AdditionalProperties != nil && s.AdditionalProperties != false ||
			s.PatternProperties != nil || s.PropertyNames != nil || s.If != nil || s.DependentSchemas != nil
	})
}

// envelopes are the names under which models wrap the whole of their arguments.
var envelopes = []string{"arguments", "args", "kwargs", "parameters", "params", "properties", "input"}

// openEnvelope takes the arguments out of {"arguments": {...}}, unless the tool has that field.
func (m *mender) openEnvelope() {
	if m.root.Len() != 1 {
		return
	}
	envelope := m.root.Members()[0]
	_, fields := m.probe(nil, "")
	if slices.Contains(envelopes, envelope.Name) && !fields.has(envelope.Name) && slices.ContainsFunc(envelope.Value.Names(), fields.has) {
		m.alter([]int{0}, "took the arguments out of it")
		*m.root = *envelope.Value
	}
}

// mendNames renames userId to user_id, if the one is not allowed or the other is required.
func (m *mender) mendNames(object *jsontree.Value, route []int) {
	_, fields := m.probe(route, "")
	var names []string
	var members []jsontree.Member // a copy, once one is renamed
	for i, member := range object.Members() {
		if fields.has(member.Name) || m.steps < 0 {
			continue
		}
		if names == nil {
			names = fields.names()
		}
		m.steps -= len(names)
		meant := spellingsOf(member.Name, names)
		if len(meant) != 1 {
			continue
		}
		if allowed, _ := m.probe(append(route, i), ""); allowed&anyValue != 0 && !fields.requires(meant[0]) {
			continue
		}
		if m.steps -= object.Len(); len(spellingsOf(member.Name, object.Names())) == 1 {
			if members == nil {
				members = slices.Clone(object.Members())
			}
			members[i].Name = meant[0]
			m.alter(append(route, i), "read the name as "+fieldName(meant[0]))
		}
	}
	if members != nil {
		*object = *jsontree.NewObject(members...)
	}
}

// UnknownFields names the first few fields of a that the schema neither lists nor
// forbids, each with the nearest that it lists. An upstream usually ignores such
// a field, and reports success. With onlyTypos, those with no near name are left out.
func (s *Schema) UnknownFields(a Arguments, onlyTypos bool) string {
	c := s.load()
	// Most calls are flat, and use only the fields that the schema's top lists.
	needsSearch := func(m jsontree.Member) bool { return m.Value.Len() > 0 || c.root.Properties[m.Name] == nil }
	if c == nil || !slices.ContainsFunc(a.root.Members(), needsSearch) {
		return ""
	}
	f := unknownFinder{prober: c.prober(a), onlyTypos: onlyTypos}
	f.search(f.root, nil)
	return strings.Join(f.found, "; ")
}

type unknownFinder struct {
	prober
	onlyTypos bool
	found     []string
}

func (f *unknownFinder) search(v *jsontree.Value, route []int) {
	const maxFound = 5
	var fields schemaSet
	if v.Kind == jsontree.Object {
		_, fields = f.probe(route, "")
	}
	for i, child := range v.Children() {
		switch {
		case len(f.found) == maxFound || f.steps < 0:
			return
		case len(fields) > 0 && !fields.has(child.Name) && !fields.invitesOthers():
			f.report(v, fields.names(), append(route, i))
		case child.Value.Len() > 0:
			f.search(child.Value, append(route, i))
		}
	}
}

func (f *unknownFinder) report(object *jsontree.Value, known []string, route []int) {
	f.steps -= 100 + len(known) // ranking names costs more than a step
	at := pathAlong(f.root, route)
	unused := slices.DeleteFunc(slices.Clone(known), object.Has)
	if meant, ok := suggest.Likely(at[len(at)-1], unused); ok {
		f.found = append(f.found, at.String()+" (did you mean "+fieldName(meant)+"?)")
	} else if len(known) > 0 && !f.onlyTypos && len(f.found) == 0 {
		f.found = append(f.found, at.String()+" (the fields are "+list(mapped(known, fieldName))+")")
	} else if len(known) > 0 && !f.onlyTypos {
		f.found = append(f.found, at.String())
	}
}

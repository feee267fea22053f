package schema

import (
	"bytes"
	"slices"
	"strconv"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"toolproxy/internal/jsontree"
)

// RemoveFixed takes the fixed arguments out of a normal schema, along with each
// branch of a union that their values rule out. If they rule out every call, it
// reports false, and takes out only their names.
func RemoveFixed(root, fixed *jsontree.Value) (fits bool) {
	if fixed.Len() == 0 {
		return true
	}
	edited := root.Clone()
	if fits = newPresets(edited, fixed).removeFixed(edited); !fits {
		edited = root.Clone()
		p := newPresets(edited, fixed)
		p.namesOnly = true
		p.removeFixed(edited)
	}
	*root = *edited
	DropUnusedDefinitions(root)
	return fits
}

// MakeOptional changes a normal schema so that a call may leave out the arguments
// in defaults. The schema shows each default's value, unless its name is in hidden.
func MakeOptional(root, defaults *jsontree.Value, hidden []string) {
	if defaults.Len() > 0 {
		newPresets(root, defaults).makeOptional(root, hidden)
		DropUnusedDefinitions(root)
	}
}

// presets edits a schema for fixed or default arguments. It changes only the parts
// that apply to the arguments object itself, and not to a value inside it.
type presets struct {
	values    *jsontree.Value
	refs      *inliner
	declared  *jsontree.Value // the properties of every branch
	namesOnly bool            // the values are taken to fit everywhere
}

func newPresets(root, values *jsontree.Value) *presets {
	// A nested object that has the root's schema gets no presets, so it needs its own copy.
	var toRoot []*jsontree.Value
	Walk(root, func(s *jsontree.Value, _ int) {
		if s.Get("$ref").Scalar() == "#" {
			toRoot = append(toRoot, s)
		}
	})
	if toRoot != nil {
		nested := jsontree.NewObject()
		link := define(root, "root", nested)
		for _, s := range toRoot {
			s.Set("$ref", jsontree.NewString(link))
		}
		*nested = *root.Clone()
		nested.Delete("$schema", "$defs", "definitions")
	}
	flat := root.Clone()
	Flatten(flat)
	return &presets{values: values, refs: newInliner(root), declared: flat.Get("properties")}
}

// inline replaces the $ref of s with a copy of its target, which others may share.
func (p *presets) inline(s *jsontree.Value) (done func()) {
	target, done := p.refs.take(s)
	clashes := func(m jsontree.Member) bool { return Constrains(m.Name) && m.Name != "type" }
	switch {
	case target == nil:
	case slices.ContainsFunc(s.Members(), clashes) || target.Has("$ref"):
		keepApart(s, target)
	default:
		Merge(s, target)
	}
	return done
}

// accepts reports whether s, as the schema of the arguments, allows one preset.
func (p *presets) accepts(s *jsontree.Value, preset jsontree.Member) bool {
	property := s.Get("properties").Get(preset.Name)
	switch {
	case p.namesOnly, !hasOrdinaryNumbers(preset.Value): // the validator panics on a huge number
		return true
	case property == nil: // a name that no branch declares is the operator's addition
		return !IsClosed(s) || s == p.refs.root || !p.declared.Has(preset.Name)
	}
	validator, _, err := Compile(jsontree.NewObject().Set("allOf", jsontree.NewArray(property)).
		Set("$defs", p.refs.root.Get("$defs")).Set("definitions", p.refs.root.Get("definitions")))
	value, _ := jsonschema.UnmarshalJSON(bytes.NewReader(preset.Value.JSON())) // it is valid
	return err != nil || validator.Validate(value) == nil
}

// IsClosed reports whether s allows only the fields that it lists.
func IsClosed(s *jsontree.Value) bool {
	return s.Get("additionalProperties").Is(jsontree.False) && !s.Has("patternProperties")
}

// removeFixed reports whether any call can still fit s.
func (p *presets) removeFixed(s *jsontree.Value) (possible bool) {
	if !s.Is(jsontree.Object) {
		return !s.Is(jsontree.False)
	}
	defer p.inline(s)()
	possible = !slices.ContainsFunc(p.values.Members(), func(m jsontree.Member) bool { return !p.accepts(s, m) })
	if p.namesOnly {
		dropNegations(s)
	}
	names := p.values.Names()
	for _, name := range names {
		if dependent := s.Get("dependentSchemas").Get(name); dependent != nil {
			keepApart(s, dependent)
		}
	}
	for _, keyword := range []string{"properties", "dependentRequired", "dependentSchemas"} {
		s.Get(keyword).Delete(names...)
	}
	unrequire(s, names)
	if least, err := strconv.Atoi(s.Get("minProperties").Scalar()); err == nil {
		s.Set("minProperties", jsontree.NewLiteral(strconv.Itoa(max(0, least-len(names)))))
	}
	for _, branch := range branchesOf(s) {
		if !p.removeFixed(branch) && !p.namesOnly {
			*branch = *jsontree.NewBool(false)
		}
	}
	isFalse := func(m jsontree.Member) bool { return m.Value.Is(jsontree.False) }
	for _, union := range []*jsontree.Value{s.Get("anyOf"), s.Get("oneOf")} {
		if union != nil && !p.namesOnly {
			union.DeleteFunc(isFalse)
			possible = possible && union.Len() > 0
		}
	}
	return possible && !slices.ContainsFunc(s.Get("allOf").Children(), isFalse)
}

func (p *presets) makeOptional(s *jsontree.Value, hidden []string) {
	if !s.Is(jsontree.Object) {
		return
	}
	defer p.inline(s)()
	for _, m := range p.values.Members() {
		if !p.accepts(s, m) {
			Require(s, m.Name) // a call that means this branch must give a value of its own
			continue
		}
		unrequire(s, []string{m.Name})
		// An open schema lets a default through as it is, and stays as it was written.
		if (s.Has("additionalProperties") || s.Has("unevaluatedProperties")) && !s.Get("properties").Has(m.Name) && !p.declared.Has(m.Name) {
			s.Set("properties", jsontree.NewObject(s.Get("properties").Members()...).Set(m.Name, jsontree.NewObject()))
		}
		if property := s.Get("properties").Get(m.Name); property.Is(jsontree.Object) && !slices.Contains(hidden, m.Name) {
			property.Set("default", m.Value)
		}
	}
	for _, branch := range branchesOf(s) {
		p.makeOptional(branch, hidden)
	}
}

// branchesOf returns the schemas inside s that apply to the same value as s.
func branchesOf(s *jsontree.Value) (branches []*jsontree.Value) {
	for _, m := range s.Members() {
		switch m.Name {
		case "not", "if", "then", "else":
			branches = append(branches, m.Value)
		case "allOf", "anyOf", "oneOf", "dependentSchemas":
			for _, child := range m.Value.Children() {
				branches = append(branches, child.Value)
			}
		}
	}
	return branches
}

func unrequire(s *jsontree.Value, names []string) {
	isNamed := func(m jsontree.Member) bool { return slices.Contains(names, m.Value.Text) }
	for _, dependents := range s.Get("dependentRequired").Members() {
		dependents.Value.DeleteFunc(isNamed)
	}
	if s.Get("required").DeleteFunc(isNamed); s.Get("required").Len() == 0 {
		s.Delete("required")
	}
}

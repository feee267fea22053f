package arguments

import (
	"slices"

	"toolproxy/internal/jsontree"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

// prober finds the types that a schema allows at one place in the arguments. A
// place is given by its route: a child's index at each level.
//
// It errs only towards allowing more: keywords such as "not" and "if" are passed
// over, and so is everything once its steps run out. A type that it rules out is
// therefore surely invalid, which is why mending cannot touch a valid value.
type prober struct {
	schema *jsonschema.Schema
	root   *jsontree.Value
	steps  int

	text string    // what thisString stands for in the running probe
	met  schemaSet // the schemas that it has met at its place
}

func (c *compiled) prober(a Arguments) prober {
	return prober{schema: c.root, root: a.Tree(), steps: stepLimit(len(a.text))}
}

// probe returns what is allowed at the end of route, which has thisString if the
// string text is. It also returns the schemas that apply there.
func (p *prober) probe(route []int, text string) (types, schemaSet) {
	p.text, p.met = text, nil
	allowed := p.allowed(p.schema, p.root, route)
	if p.steps < 0 {
		return allowed, nil // some are missing
	}
	return allowed, p.met
}

// allowed returns what s, as the schema of v, allows at the end of route.
func (p *prober) allowed(s *jsonschema.Schema, v *jsontree.Value, route []int) types {
	if p.steps--; p.steps < 0 {
		return anything
	}
	allowed := p.allowedByOwnKeywords(s, v, route)
	if s.Ref != nil {
		allowed &= p.allowed(s.Ref, v, route)
	}
	for _, part := range s.AllOf {
		allowed &= p.allowed(part, v, route)
	}
	return allowed & p.allowedByAny(s.AnyOf, v, route) & p.allowedByAny(s.OneOf, v, route)
}

func (p *prober) allowedByOwnKeywords(s *jsonschema.Schema, v *jsontree.Value, route []int) types {
	if len(route) == 0 {
		p.met = append(p.met, s)
		if p.steps -= len(choicesOf(s)) / 16; allowsString(s, p.text) {
			return ownTypes(s) | absent | thisString
		}
		return ownTypes(s) | absent
	}
	if ownTypes(s)&typeOf(v) == 0 {
		return 0
	}
	allowed, child := anything, v.Children()[route[0]]
	for _, schema := range childSchemas(nil, s, v, route[0]) {
		allowed &= p.allowed(schema, child.Value, route[1:])
	}
	if len(route) == 1 && (v.Kind == jsontree.Array || slices.Contains(s.Required, child.Name)) {
		allowed &^= absent
	}
	return allowed
}

// childSchemas appends the schemas that s itself applies to child i of parent.
func childSchemas(out []*jsonschema.Schema, s *jsonschema.Schema, parent *jsontree.Value, i int) []*jsonschema.Schema {
	if parent.Kind == jsontree.Array {
		if i < len(s.PrefixItems) {
			return append(out, s.PrefixItems[i])
		}
		return appendSchema(out, s.Items2020)
	}
	name, before := parent.Children()[i].Name, len(out)
	out = appendSchema(out, s.Properties[name])
	for pattern, schema := range s.PatternProperties {
		if pattern.MatchString(name) {
			out = append(out, schema)
		}
	}
	if len(out) > before {
		return out
	}
	return appendSchema(out, s.AdditionalProperties)
}

// never is the schema that allows nothing.
var never = &jsonschema.Schema{Bool: new(false)}

// appendSchema appends a keyword's value if it is a schema or false.
func appendSchema(out []*jsonschema.Schema, keyword any) []*jsonschema.Schema {
	if schema, _ := keyword.(*jsonschema.Schema); schema != nil {
		return append(out, schema)
	}
	if keyword == false {
		return append(out, never)
	}
	return out
}

// allowedByAny joins the branches that v may be meant for, or all of them if it fits none.
func (p *prober) allowedByAny(branches []*jsonschema.Schema, v *jsontree.Value, route []int) (allowed types) {
	if len(branches) == 0 {
		return anything
	}
	for _, branch := range branches {
		if len(route) == 0 || !p.rulesOut(branch, v) {
			allowed |= p.allowed(branch, v, route)
		}
	}
	if allowed != 0 {
		return allowed
	}
	for _, branch := range branches {
		allowed |= p.allowed(branch, v, route)
	}
	return allowed
}

// rulesOut reports whether v is plainly another branch's object: it lacks a
// required member, or has a tag such as "kind": "circle" that s does not list.
func (p *prober) rulesOut(s *jsonschema.Schema, v *jsontree.Value) bool {
	if p.steps -= 1 + len(v.Members()); v.Kind != jsontree.Object || p.steps < 0 {
		return false
	}
	for _, name := range s.Required {
		if !v.Has(name) {
			return true
		}
	}
	for _, m := range v.Members() {
		if property := s.Properties[m.Name]; property != nil && isWrongTag(property, m.Value) {
			return true
		}
	}
	return s.Ref != nil && p.rulesOut(s.Ref, v) ||
		slices.ContainsFunc(s.AllOf, func(part *jsonschema.Schema) bool { return p.rulesOut(part, v) })
}

func isWrongTag(s *jsonschema.Schema, v *jsontree.Value) bool {
	choices := choicesOf(s)
	switch {
	case choices == nil:
		return false
	case v.Kind == jsontree.String: // a string where none is allowed may yet be mended
		return ownTypes(s)&stringType != 0 && !slices.Contains(choices, any(v.Text))
	case v.Is(jsontree.True, jsontree.False):
		return ownTypes(s)&booleanType != 0 && !slices.Contains(choices, any(v.Kind == jsontree.True))
	default:
		return false
	}
}

// allowsString applies the keywords of s itself that rule out placeholders and misspelt choices.
func allowsString(s *jsonschema.Schema, text string) bool {
	choices := choicesOf(s)
	return ownTypes(s)&stringType != 0 && (choices == nil || slices.Contains(choices, any(text))) &&
		(s.Pattern == nil || s.Pattern.MatchString(text)) && (s.MinLength == nil || len(text) >= *s.MinLength)
}

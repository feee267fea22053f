package schema

import (
	"slices"
	"strings"

	"toolproxy/internal/jsontree"
)

// Modernize returns one object schema as valid JSON Schema 2020-12. It ignores
// $schema, since tools mix the habits of old drafts, OpenAPI and YAML. A keyword
// that cannot be read is left out. That is a mistake unless it is an annotation.
//
// It changes neither s nor the schemas inside it, which the result shares. It
// leaves nullable to AllowNull, which must come after any Merge.
func Modernize(s *jsontree.Value) (modern *jsontree.Value, mistakes []string) {
	s = jsontree.NewObject(s.Members()...)
	s.DeleteFunc(isUnset)
	modernizeTuple(s)
	modernizeDependencies(s)
	modernizeBound(s, "exclusiveMinimum", "minimum")
	modernizeBound(s, "exclusiveMaximum", "maximum")
	if s.Get("required").Is(jsontree.True, jsontree.False) { // the object that holds s has read it
		s.Delete("required")
	}
	if strings.EqualFold(s.Get("type").Scalar(), "file") {
		s.Set("format", jsontree.NewString("binary"))
	}
	if example := s.Get("example"); example != nil && !hasExamples(s) {
		s.Set("example", nil).Set("examples", jsontree.NewArray(example))
	}
	for _, m := range slices.Clone(s.Members()) {
		valid, expected := respell(keywords[m.Name], m.Value)
		if s.Set(m.Name, valid); expected != "" && Constrains(m.Name) {
			mistakes = append(mistakes, m.Name+": must be "+expected)
		}
	}
	liftRequired(s)
	fitChoicesToType(s)
	return s, mistakes
}

func hasExamples(s *jsontree.Value) bool {
	usable, _ := respell(dataList, s.Get("examples"))
	return usable != nil
}

// isUnset reports a null that a careless serializer wrote for a missing keyword.
// In YAML, "type: null" means the type.
func isUnset(m jsontree.Member) bool {
	return m.Value.Is(jsontree.Null) && keywords[m.Name] != anyData && (m.Name != "type" || m.Value.Source == nil || m.Value.Source.Text == "")
}

func modernizeTuple(s *jsontree.Value) {
	if items := s.Get("items"); items.Is(jsontree.Array) {
		s.Set("prefixItems", items).Set("items", s.Get("additionalItems"))
	}
	s.Delete("additionalItems")
}

func modernizeDependencies(s *jsontree.Value) {
	moved := map[string]*jsontree.Value{}
	for _, m := range s.Get("dependencies").Members() {
		keyword := "dependentSchemas"
		if m.Value.Is(jsontree.Array) {
			keyword = "dependentRequired"
		}
		if moved[keyword] == nil {
			moved[keyword] = jsontree.NewObject(s.Get(keyword).Members()...)
		}
		s.Set(keyword, moved[keyword].Set(m.Name, m.Value))
	}
	s.Delete("dependencies")
}

func modernizeBound(s *jsontree.Value, exclusive, inclusive string) {
	if s.Get(exclusive).Is(jsontree.True) {
		s.Set(exclusive, s.Get(inclusive)).Delete(inclusive)
	} else if s.Get(exclusive).Is(jsontree.False) {
		s.Delete(exclusive)
	}
}

// liftRequired adds to the object's list each property that says "required": true.
func liftRequired(s *jsontree.Value) {
	var flagged []string
	for _, m := range s.Get("properties").Members() {
		if m.Value.Get("required").Is(jsontree.True) {
			flagged = append(flagged, m.Name)
		}
	}
	Require(s, flagged...)
}

// Require adds names to the required properties of s.
func Require(s *jsontree.Value, names ...string) {
	if len(names) > 0 {
		s.Set("required", nameSet(append(s.Get("required").Strings(), names...)))
	}
}

// fitChoicesToType mends an enum, const or default that is not of the schema's
// type. As it stands, no value could match.
func fitChoicesToType(s *jsontree.Value) {
	types := slices.DeleteFunc(s.Get("type").Strings(), func(name string) bool { return name == "null" })
	if len(types) != 1 {
		return
	}
	s.Set("const", retype(s.Get("const"), types[0])).Set("default", retype(s.Get("default"), types[0]))
	choices, fit := jsontree.NewArray(), false
	for _, choice := range s.Get("enum").Items() {
		choice = retype(choice, types[0])
		choices.Append(choice)
		fit = fit || choice.Is(kindsOfType[types[0]]...)
	}
	switch {
	case choices.Len() == 0:
	case fit:
		s.Set("enum", choices)
	case types[0] == "array": // the choices are those of its items
		s.Set("items", jsontree.NewObject(s.Get("items").Members()...).Set("enum", choices)).Delete("enum")
	default:
		s.Delete("type")
	}
}

var kindsOfType = map[string][]jsontree.Kind{
	"string": {jsontree.String}, "integer": {jsontree.Number}, "number": {jsontree.Number},
	"boolean": {jsontree.True, jsontree.False}, "array": {jsontree.Array}, "object": {jsontree.Object},
}

// retype returns v as a value of the named type, if only its quotes are wrong.
func retype(v *jsontree.Value, typeName string) *jsontree.Value {
	switch word := strings.ToLower(v.Scalar()); {
	case typeName == "string" && v.Is(jsontree.Number, jsontree.True, jsontree.False):
		return jsontree.NewString(v.Written())
	case (typeName == "integer" || typeName == "number") && v.Is(jsontree.String) && hasOrdinaryNumbers(asNumber(v)):
		return asNumber(v)
	case typeName == "boolean" && (word == "true" || word == "false"):
		return jsontree.NewLiteral(word)
	}
	return v
}

// IsNullable reports whether s has OpenAPI 3.0's nullable, or Swagger's x-nullable.
func IsNullable(s *jsontree.Value) bool {
	return s.Get("nullable").Is(jsontree.True) || s.Get("x-nullable").Is(jsontree.True)
}

// AllowNull changes a modern schema so that it also takes null.
func AllowNull(s *jsontree.Value) {
	s.Delete("nullable", "x-nullable")
	null := jsontree.NewObject().Set("type", jsontree.NewString("null"))
	if s.Has("$ref") || s.Has("allOf") || s.Has("oneOf") || s.Has("const") {
		rules := jsontree.NewObject(s.Members()...)
		rules.DeleteFunc(func(m jsontree.Member) bool { return !Constrains(m.Name) })
		s.Delete(rules.Names()...)
		s.Set("anyOf", jsontree.NewArray(rules, null))
		return
	}
	if s.Has("type") {
		s.Set("type", nameSet(append(s.Get("type").Strings(), "null")))
	}
	if choices := s.Get("enum").Items(); choices != nil && !slices.ContainsFunc(choices, jsontree.NewLiteral("null").Equal) {
		s.Set("enum", jsontree.NewArray(append(choices, jsontree.NewLiteral("null"))...))
	}
	if branches := s.Get("anyOf").Items(); branches != nil && !slices.ContainsFunc(branches, null.Equal) {
		s.Set("anyOf", jsontree.NewArray(append(branches, null)...))
	}
}

package vendors

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"toolproxy/internal/jsontree"
	"toolproxy/internal/schema"
)

// A vendor refuses the whole request over one schema that it dislikes, so each
// gets a version of the normal form without those constructs. Only the model's
// view is loosened: calls are still checked against the tool's own schema.

// The deepest JSON that a vendor gets. Gemini holds a schema in a protobuf
// Struct, which spends three of protobuf's 100 levels on each object.
const (
	maxSchemaDepth       = 64
	maxGeminiSchemaDepth = 30
)

func openAISchema(normal jsontext.Value) *jsontree.Value {
	root := plainObject(normal)
	if !root.Has("properties") {
		root.Set("properties", jsontree.NewObject())
	}
	schema.Walk(root, func(s *jsontree.Value, depth int) {
		makePortable(s, maxSchemaDepth-2*depth)
		giveArraysItems(s)
	})
	return root
}

func anthropicSchema(normal jsontext.Value) *jsontree.Value {
	root := plainObject(normal)
	schema.Walk(root, func(s *jsontree.Value, depth int) { makePortable(s, maxSchemaDepth-2*depth) })
	moveOddNames(root)
	return root
}

func geminiSchema(normal jsontext.Value) *jsontree.Value {
	root := readSchema(normal)
	schema.Walk(root, func(s *jsontree.Value, depth int) {
		makePortable(s, maxGeminiSchemaDepth-2*depth)
		giveArraysItems(s)
		declareRequired(s)
	})
	// Gemini takes a loop of references only through an optional property or an array that may be empty.
	schema.CutLoops(root, unavoidableParts)
	return root
}

// unavoidableParts returns the schemas in s that are neither an optional
// property nor the items of an array that may be empty.
func unavoidableParts(s *jsontree.Value) []*jsontree.Value {
	parts := slices.Concat(s.Get("allOf").Items(), s.Get("anyOf").Items(), s.Get("oneOf").Items(), s.Get("prefixItems").Items())
	parts = append(parts, s.Get("additionalProperties"))
	if s.Has("minItems") && s.Get("minItems").Text != "0" {
		parts = append(parts, s.Get("items"))
	}
	for _, name := range s.Get("required").Strings() {
		parts = append(parts, s.Get("properties").Get(name))
	}
	return parts
}

func readSchema(normal jsontext.Value) *jsontree.Value {
	root, _ := jsontree.Parse(normal) // the catalog wrote it
	return cmp.Or(root, with("type", "object"))
}

// plainObject returns a schema with no $ref, union, enum, const or not at its
// top, where OpenAI and Anthropic take none.
func plainObject(normal jsontext.Value) *jsontree.Value {
	root := readSchema(normal)
	schema.Flatten(root)
	root.Delete("enum", "const", "not")
	schema.DropUnusedDefinitions(root)
	return root
}

// makePortable removes from one schema what some vendor's checker cannot read.
// levels is how much deeper its JSON may nest.
func makePortable(s *jsontree.Value, levels int) {
	s.DeleteFunc(func(m jsontree.Member) bool {
		switch {
		case m.Name == "$schema":
			return true
		case m.Name == "pattern":
			return !isPortablePattern(m.Value.Text)
		case schema.HoldsSchemas(m.Name):
			return levels <= 4 // the schemas inside need room for an enum, or for the items or properties that they are given
		}
		// A checker may follow a $ref even under a keyword that it does not know.
		return !isPlainData(m.Value, levels-1, schema.IsKeyword(m.Name))
	})
	if patterns := s.Get("patternProperties"); slices.ContainsFunc(patterns.Names(), func(p string) bool { return !isPortablePattern(p) }) {
		s.Delete("patternProperties", "additionalProperties") // each decides what is left for the other
	}
	if levels <= 4 {
		s.Delete("required")
	}
}

// dialectOnly matches what Go's regular expressions have and JavaScript's or
// Python's lack: Unicode classes, named groups, flags and a few escapes.
var dialectOnly = regexp.MustCompile(`\\[pPzQC]|\\[ux]\{|\(\?[^:]|\[:|\[[^\]]*\\[wdsWDS]-[^\]]`)

func isPortablePattern(pattern string) bool {
	return schema.CanCheckPattern(pattern) && !dialectOnly.MatchString(pattern)
}

// isPlainData reports whether v nests within levels, and has only numbers that a double can hold.
func isPlainData(v *jsontree.Value, levels int, mayHoldRefs bool) bool {
	if v.Is(jsontree.Number) {
		_, err := strconv.ParseFloat(v.Text, 64)
		return err == nil
	}
	return (levels > 0 || !v.Is(jsontree.Array, jsontree.Object)) && (mayHoldRefs || !v.Has("$ref")) &&
		!slices.ContainsFunc(v.Children(), func(m jsontree.Member) bool { return !isPlainData(m.Value, levels-1, mayHoldRefs) })
}

func giveArraysItems(s *jsontree.Value) {
	if slices.Contains(s.Get("type").Strings(), "array") && !s.Has("items") {
		s.Set("items", jsontree.NewObject())
	}
}

// declareRequired is for Gemini, which refuses a required name that has no property beside it.
func declareRequired(s *jsontree.Value) {
	for _, name := range s.Get("required").Strings() {
		if !s.Has("properties") {
			s.Set("properties", jsontree.NewObject())
		}
		if properties := s.Get("properties"); !properties.Has(name) {
			properties.Set(name, jsontree.NewObject())
		}
	}
}

var anthropicName = regexp.MustCompile(`^[a-zA-Z0-9_.-]{1,64}$`)

// moveOddNames is for Anthropic, which refuses an argument named filter[id] or
// $top under properties. Under patternProperties it means the same, and the
// model still sends the real name, so nothing has to be renamed on the way back.
func moveOddNames(root *jsontree.Value) {
	var odd []string
	patterns := jsontree.NewObject(root.Get("patternProperties").Members()...)
	root.Get("properties").DeleteFunc(func(property jsontree.Member) bool {
		if anthropicName.MatchString(property.Name) {
			return false
		}
		odd = append(odd, string(quote(property.Name).JSON()))
		patterns.Set("^"+regexp.QuoteMeta(property.Name)+"$", property.Value)
		return true
	})
	if len(odd) > 0 {
		root.Set("patternProperties", patterns)
		schema.Describe(root, "It also takes these arguments, by exactly these names: "+strings.Join(odd, ", ")+".")
	}
}

package arguments

import (
	"fmt"
	"maps"
	"slices"
	"sync"

	"toolproxy/internal/jsontree"
	"toolproxy/internal/schema"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/santhosh-tekuri/jsonschema/v6"
)

// Schema is a tool's input schema. It is safe for concurrent use, and a nil
// *Schema accepts any object.
type Schema struct {
	compiled func() *compiled // returns nil if the schema does not compile
	advisory bool
}

// Advisory returns the schema of a tool that may take more than s says. A value
// that s rules out may then be meant, so Parse mends only the spelling of its type.
func (s *Schema) Advisory() *Schema {
	if s == nil {
		return nil
	}
	return &Schema{compiled: s.compiled, advisory: true}
}

type compiled struct {
	root       *jsonschema.Schema
	byLocation map[string]*jsonschema.Schema // a validation error names its schema by location
	hasRefs    bool
}

// Compile reads a schema in the normal form of package schema. The warnings name
// the parts that will not be checked.
func Compile(normal jsontext.Value) (s *Schema, warnings []string, err error) {
	c, warnings, err := compile(normal)
	if err != nil {
		return nil, nil, err
	}
	return &Schema{compiled: func() *compiled { return c }}, warnings, nil
}

// Lazy is Compile put off until first use, since most imported tools are never
// called. A schema that does not compile checks nothing: the upstream still does.
func Lazy(normal jsontext.Value) *Schema {
	return &Schema{compiled: sync.OnceValue(func() *compiled {
		c, _, _ := compile(normal)
		return c
	})}
}

func (s *Schema) load() *compiled {
	if s == nil {
		return nil
	}
	return s.compiled()
}

func compile(text jsontext.Value) (*compiled, []string, error) {
	tree, err := jsontree.Parse(text)
	if err != nil {
		return nil, nil, fmt.Errorf("the schema is not valid JSON: %w", err)
	}
	root, warnings, err := schema.Compile(tree)
	if err != nil {
		return nil, nil, err
	}
	c := &compiled{root: root, byLocation: map[string]*jsonschema.Schema{}}
	for queue := []*jsonschema.Schema{root}; len(queue) > 0; queue = queue[1:] {
		if s := queue[0]; s != nil && c.byLocation[s.Location] == nil {
			c.byLocation[s.Location], c.hasRefs = s, c.hasRefs || s.Ref != nil
			queue = append(queue, subschemas(s)...)
		}
	}
	return c, warnings, nil
}

// subschemas returns the schemas that s holds or refers to. Some may be nil.
func subschemas(s *jsonschema.Schema) []*jsonschema.Schema {
	additional, _ := s.AdditionalProperties.(*jsonschema.Schema)
	all := append(sameValueSchemas(s), additional, s.Items2020, s.Contains, s.PropertyNames, s.UnevaluatedItems, s.UnevaluatedProperties)
	return slices.Concat(all, s.PrefixItems, slices.Collect(maps.Values(s.Properties)), slices.Collect(maps.Values(s.PatternProperties)))
}

// sameValueSchemas returns the schemas that s may apply to the value it is given.
func sameValueSchemas(s *jsonschema.Schema) []*jsonschema.Schema {
	all := slices.Concat(s.AllOf, s.AnyOf, s.OneOf)
	for _, inner := range []*jsonschema.Schema{s.Ref, s.Not, s.If, s.Then, s.Else} {
		all = appendSchema(all, inner)
	}
	return slices.AppendSeq(all, maps.Values(s.DependentSchemas))
}

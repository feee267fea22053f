package arguments

import (
	"fmt"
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
	root, err := schema.Compile(tree)
	if err != nil {
		return nil, nil, err
	}
	c := &compiled{root: root, byLocation: reachable(root)}
	for _, s := range c.byLocation {
		c.hasRefs = c.hasRefs || s.Ref != nil
	}
	return c, loosen(c.byLocation), nil
}

package catalog

import (
	"cmp"
	"slices"

	"toolproxy/internal/arguments"
	"toolproxy/internal/jsontree"
	"toolproxy/internal/route"
	"toolproxy/internal/schema"
)

// shapeInput gives t its preset arguments, the schema that a model sees, and
// the check of that schema.
func (t *Tool) shapeInput() (found Findings) {
	e, at := t.entry, t.entry.At("input_schema")
	source, ok := t.sourceSchema()
	if !ok {
		found.fail(at, "a tool's arguments are an object, so its schema must have type: object")
		return found
	}
	stated := source != nil
	s, mistakes := schema.Normalize(asObjectSchema(source))
	if e.InputSchema != nil { // a server's or a document's mistakes are not the operator's to fix
		for _, mistake := range mistakes {
			found.fail(at, "%s", mistake)
		}
	}

	defaults := t.fitPresets("default_arguments", e.DefaultArguments, s, &found)
	fixed := t.fitPresets("fixed_arguments", e.FixedArguments, s, &found)
	if t.DefaultArguments != nil && e.InputSchema == nil { // a document's, which yield to the config
		defaults = jsontree.NewObject(slices.Concat(t.DefaultArguments.Members(), defaults.Members())...)
		defaults.Delete(fixed.Names()...)
	}
	t.DefaultArguments, t.FixedArguments = defaults, fixed
	if fixed != nil && t.Route != nil {
		t.Route = t.Route.WithFixed(fixed.Names())
	}
	t.declareArguments(s, stated)
	if !schema.RemoveFixed(s, fixed) && len(found.Mistakes) == 0 {
		found.warn(e.At("fixed_arguments"), "they fit no form of the tool's schema")
	}
	schema.MakeOptional(s, defaults, e.HiddenDefaults)
	if t.Route == nil && stated && e.InputSchema == nil && defaults == nil && fixed == nil {
		t.PublishedSchema = t.InputSchema
	}
	t.InputSchema = s.JSON()

	if e.InputSchema != nil {
		found.add(t.compileSchema())
	} else if stated {
		t.Schema = arguments.Lazy(t.InputSchema)
	}
	return found
}

// sourceSchema returns the entry's schema, else the source's, else nil. It
// reports false for one that is not about an object.
func (t *Tool) sourceSchema() (_ *jsontree.Value, ok bool) {
	source := t.entry.InputSchema
	if source == nil && len(t.InputSchema) > 0 && t.InputSchema.Kind() != 'n' {
		var err error
		if source, err = (jsontree.Options{Lenient: true}).Parse(t.InputSchema); err != nil || !source.Is(jsontree.Object) {
			return nil, false
		}
	}
	return source, !source.Has("type") || slices.Contains(source.Get("type").Strings(), "object")
}

// asObjectSchema returns a shallow copy of source whose type is object alone.
func asObjectSchema(source *jsontree.Value) *jsontree.Value {
	members := source.Members()
	if !source.Has("type") {
		members = slices.Concat([]jsontree.Member{{Name: "type", Value: jsontree.NewString("object")}}, members)
	}
	s := jsontree.NewObject(members...).Set("type", jsontree.NewString("object"))
	s.Delete("nullable", "x-nullable")
	return s
}

func (t *Tool) fitPresets(key string, presets, s *jsontree.Value, found *Findings) *jsontree.Value {
	fitted, err := arguments.FitPresets(presets, s)
	if err != nil {
		found.fail(t.entry.At(key), "they do not fit the tool's schema: %v", err)
	}
	return fitted
}

// declareArguments adds the arguments that the config names and the schema does not.
func (t *Tool) declareArguments(s *jsontree.Value, stated bool) {
	properties := cmp.Or(s.Get("properties"), jsontree.NewObject())
	declare := func(definition string, names ...string) {
		for _, name := range names {
			if !properties.Has(name) {
				property, _ := jsontree.Parse([]byte(definition)) // each is a constant
				properties.Set(name, property)
			}
		}
	}
	var required []string
	if r := t.entry.Route; r != nil {
		required = r.PathArguments()
		if stated {
			declare(`{"type":["string","number"]}`, required...)
		} else {
			declare(`{"type":"string"}`, required...) // only a hint: nothing checks it
		}
		for _, p := range r.Parameters {
			if p.In == route.AsBody && !properties.Has(p.Argument) {
				required = append(required, p.Argument)
			}
		}
		declare(string(route.FileSchema), r.FileArguments()...)
		declare(`{"description":"The request body."}`, required...) // all the others are declared
		for _, p := range r.Parameters {
			if p.In == route.InHeader {
				declare(`{"type":"string"}`, p.Argument)
			}
		}
	}
	for _, name := range t.entry.DefaultArguments.Names() {
		if !stated && !slices.Contains(t.entry.HiddenDefaults, name) {
			declare(`{}`, name)
		}
	}
	if properties.Len() > 0 || !stated {
		s.Set("properties", properties)
	}
	schema.Require(s, required...)
}

// compileSchema compiles an operator's schema at once, so that its mistakes show at loading.
func (t *Tool) compileSchema() (found Findings) {
	compiled, warnings, err := arguments.Compile(t.InputSchema)
	if err != nil {
		found.fail(t.entry.At("input_schema"), "%v", err)
	}
	for _, warning := range warnings {
		found.warn(t.entry.At("input_schema"), "%s", warning)
	}
	t.Schema = compiled
	return found
}

package openapi

import (
	"cmp"
	"fmt"
	"path"
	"regexp"
	"slices"

	"toolproxy/internal/jsontree"
	"toolproxy/internal/schema"
)

const (
	maxSchemaBytes = 64 << 10 // one tool's schema, which a model reads in full
	maxValueBytes  = 8 << 10  // one default, example or (in a terse schema) enum
)

var errTooLarge = fmt.Errorf("its arguments need a schema of over %d KiB, even without their nested fields", maxSchemaBytes>>10)

// detail says how much of the document's schemas a tool's schema holds.
type detail struct {
	depth int  // fields nested deeper keep only their type
	share bool // every $ref goes to $defs, not only those in a cycle
	terse bool // no nested descriptions, examples or very long enums
	bare  bool // no descriptions of the arguments either
}

// details are tried in order, until one fits.
var details = []detail{
	{depth: 24}, {depth: 24, share: true}, {depth: 24, share: true, terse: true},
	{depth: 5, terse: true}, {depth: 3, terse: true}, {depth: 2, terse: true}, {depth: 1, terse: true},
	{depth: 1, terse: true, bare: true},
}

// converter copies one operation's schemas out of the document, within a size.
// It errs toward accepting: the upstream has the last word on what it takes.
type converter struct {
	detail
	files   *files
	open    map[*jsontree.Value]int    // the schemas being converted, and the depth of each
	top     int                        // the depth at which the present parameter, body or definition began
	defs    *jsontree.Value            // what $defs must hold, unconverted until definitions is called
	defined map[*jsontree.Value]string // the name that each has there
	spent   int                        // about the bytes written so far
	relaxed int                        // counts the rules that were left out, which a "not" must know of
	err     error
}

func newConverter(f *files, d detail) *converter {
	return &converter{detail: d, files: f, open: map[*jsontree.Value]int{}, defs: jsontree.NewObject(), defined: map[*jsontree.Value]string{}}
}

// spend counts bytes against the schema's size, and reports whether conversion may go on.
func (c *converter) spend(bytes int) bool {
	if c.spent += bytes; c.spent > maxSchemaBytes && c.err == nil {
		c.err = errTooLarge
	}
	return c.err == nil
}

// whole converts a schema that is not merged with any other.
func (c *converter) whole(s *jsontree.Value, depth int) *jsontree.Value {
	s = dropReadOnly(c.convert(s, depth), nil)
	if depth <= c.top { // nothing more will be merged into it
		schema.Walk(s, func(s *jsontree.Value, below int) {
			dropClashingTypes(s)
			if depth+below > 0 { // a body's own fields all become arguments
				allowNamedFields(s)
			}
		})
	}
	return s
}

func (c *converter) convert(s *jsontree.Value, depth int) *jsontree.Value {
	out := jsontree.NewObject()
	if s.Is(jsontree.False) {
		return out.Set("not", jsontree.NewObject())
	}
	if !c.spend(3) || !s.Is(jsontree.Object) {
		return out
	}
	if _, again := c.open[s]; !again {
		c.open[s] = depth
		defer delete(c.open, s)
	}
	s = c.modern(s)
	for _, m := range s.Members() {
		out.Set(m.Name, c.keyword(s, m, depth))
	}
	if s.Has("$ref") {
		schema.Merge(out, c.reference(s.Get("$ref").Text, depth))
	}
	for _, part := range s.Get("allOf").Items() {
		schema.Merge(out, c.convert(part, depth))
	}
	// Documents often give oneOf choices that overlap, which would refuse good calls.
	for _, keyword := range []string{"anyOf", "oneOf"} {
		schema.Merge(out, jsontree.NewObject().Set("anyOf", c.list(s.Get(keyword), depth)))
	}
	if s.Has("oneOf") {
		c.relaxed++
	}
	if schema.IsNullable(s) {
		schema.AllowNull(out)
	}
	return out
}

// modern first drops data that is too large to show, or even to walk: YAML's
// aliases can make a short file stand for a vast value.
func (c *converter) modern(s *jsontree.Value) *jsontree.Value {
	for _, keyword := range []string{"default", "example", "examples", "const", "enum"} {
		limit := maxValueBytes
		if keyword == "enum" && !c.terse {
			limit = maxSchemaBytes
		}
		if s.Get(keyword).Size(limit) > limit {
			s = jsontree.NewObject(s.Members()...).Set(keyword, nil)
			c.relaxed++
		}
	}
	s, mistakes := schema.Modernize(s)
	c.relaxed += len(mistakes)
	return s
}

// reference writes a $ref's target in place, since models read that best,
// unless the target holds itself or the schema has to be made smaller.
func (c *converter) reference(ref string, depth int) *jsontree.Value {
	target, err := c.files.lookup(ref)
	if err != nil {
		c.err = cmp.Or(c.err, err)
		return jsontree.NewObject()
	}
	openAt, open := c.open[target]
	if open && openAt == depth {
		c.relaxed++
		return jsontree.NewObject() // a schema that is its own parent says nothing more
	}
	name := c.defined[target]
	if depth <= c.top || name == "" && !open && !c.share {
		return c.convert(target, depth)
	}
	if name == "" {
		name = unique(identifier(path.Base(ref), "schema"), c.defs.Has)
		c.defined[target] = name
		c.defs.Set(name, target)
	}
	c.relaxed++ // not known yet for the definition, so assume it
	c.spend(len(name) + 18)
	return jsontree.NewObject().Set("$ref", jsontree.NewString("#/$defs/"+name))
}

// definitions converts and returns the $defs of the tool's schema, or nil if it needs none.
func (c *converter) definitions() *jsontree.Value {
	if c.defs.Len() == 0 {
		return nil
	}
	c.top = 2
	for i := 0; i < c.defs.Len(); i++ { // the list grows on the way
		m := c.defs.Members()[i]
		c.defs.Set(m.Name, c.whole(m.Value, c.top))
	}
	return c.defs
}

// keyword converts one member of s, or returns nil to leave it out.
func (c *converter) keyword(s *jsontree.Value, m jsontree.Member, depth int) (kept *jsontree.Value) {
	switch m.Name {
	case "$ref", "allOf", "anyOf", "oneOf": // convert merges these in
		return nil
	case "properties", "patternProperties", "additionalProperties", "items", "prefixItems", "propertyNames", "not":
		if depth < c.depth && c.spend(len(m.Name)+4) {
			return c.nested(s, m, depth)
		}
	default:
		kept = c.plain(m, depth)
	}
	if kept == nil && schema.Constrains(m.Name) {
		c.relaxed++
	}
	if kept == nil || !c.spend(len(m.Name)+3+kept.Size(maxSchemaBytes)) {
		return nil
	}
	return kept
}

// inSlashes matches a pattern that was pasted from JavaScript, as in /^[a-z]+$/i.
var inSlashes = regexp.MustCompile(`^/.+/[gimsu]*$`)

// plain converts a keyword that holds no schema.
func (c *converter) plain(m jsontree.Member, depth int) *jsontree.Value {
	wordy := !c.bare && (!c.terse || depth <= 1)
	keep := false
	switch m.Name {
	case "description", "title":
		if wordy {
			return prose(m.Value.Text)
		}
	case "format", "contentMediaType", "contentEncoding":
		return prose(m.Value.Text)
	case "examples":
		keep = wordy
	case "pattern":
		keep = len(m.Value.Text) <= maxValueBytes && schema.CanCheckPattern(m.Value.Text) && !inSlashes.MatchString(m.Value.Text)
	case "uniqueItems", "readOnly", "deprecated":
		keep = m.Value.Is(jsontree.True)
	case "required":
		keep = m.Value.Len() > 0
	case "type", "const", "default", "enum", "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf",
		"minLength", "maxLength", "minItems", "maxItems", "minProperties", "maxProperties":
		keep = true
	}
	if !keep {
		return nil
	}
	return m.Value
}

func (c *converter) nested(s *jsontree.Value, m jsontree.Member, depth int) *jsontree.Value {
	switch m.Name {
	case "properties":
		return c.properties(m.Value, depth+1)
	case "patternProperties", "additionalProperties":
		// Each decides what is left for the other, so both stay or both go.
		if slices.ContainsFunc(s.Get("patternProperties").Names(), func(pattern string) bool { return !schema.CanCheckPattern(pattern) }) {
			c.relaxed++
			return nil
		}
		if m.Name == "patternProperties" {
			return c.properties(m.Value, depth+1)
		}
	case "prefixItems":
		return c.list(m.Value, depth+1)
	case "not":
		// Relaxing a negated schema would make the whole stricter.
		before := c.relaxed
		if negated := c.convert(m.Value, depth); c.relaxed == before && m.Value.Is(jsontree.Object) {
			return negated
		}
		return nil
	}
	if m.Value.Is(jsontree.True, jsontree.False) {
		return m.Value
	}
	return c.whole(m.Value, depth+1)
}

func (c *converter) properties(properties *jsontree.Value, depth int) *jsontree.Value {
	out := jsontree.NewObject()
	for _, m := range properties.Members() {
		if !c.spend(len(m.Name) + 3) {
			break
		}
		if target, _ := c.files.resolve(m.Value); target.Get("readOnly").Is(jsontree.True) {
			out.Set(m.Name, jsontree.NewObject().Set("readOnly", jsontree.NewBool(true))) // for dropReadOnly
		} else {
			out.Set(m.Name, c.whole(m.Value, depth))
		}
	}
	return out
}

func (c *converter) list(schemas *jsontree.Value, depth int) *jsontree.Value {
	if schemas == nil {
		return nil
	}
	out := jsontree.NewArray()
	for _, s := range schemas.Items() {
		out.Append(c.whole(s, depth))
	}
	return out
}

// dropReadOnly removes the properties that only a reply has. It runs after
// merging, as one part of an allOf may require what another marks read-only.
func dropReadOnly(s *jsontree.Value, dropped []string) *jsontree.Value {
	s.Get("properties").DeleteFunc(func(m jsontree.Member) bool {
		if m.Value.Has("readOnly") {
			dropped = append(dropped, m.Name)
		}
		return m.Value.Has("readOnly")
	})
	if dropped == nil {
		return s
	}
	required := slices.DeleteFunc(s.Get("required").Strings(), func(name string) bool { return slices.Contains(dropped, name) })
	s.Set("required", names(required))
	for _, part := range append(s.Get("anyOf").Items(), s.Get("allOf").Items()...) {
		dropReadOnly(part, slices.Clip(dropped))
	}
	return s
}

// dropClashingTypes lets s have any type if it was merged from schemas whose types
// rule each other out. One of them is wrong, and only the upstream knows which.
func dropClashingTypes(s *jsontree.Value) {
	isNumeric := func(s *jsontree.Value) bool {
		return slices.ContainsFunc(s.Get("type").Strings(), func(name string) bool { return name == "integer" || name == "number" })
	}
	for _, part := range s.Get("allOf").Items() { // where Merge puts a type that shares no name with that of s
		if part.Has("type") && part.Len() == 1 && (!isNumeric(s) || !isNumeric(part)) {
			s.Delete("type")
			part.Delete("type")
		}
	}
}

// allowNamedFields opens an object that forbids a field which it requires, or which one of its forms lists.
func allowNamedFields(s *jsontree.Value) {
	named := s.Get("required").Strings()
	for _, form := range s.Get("anyOf").Items() {
		named = append(named, form.Get("properties").Names()...)
	}
	if schema.IsClosed(s) && slices.ContainsFunc(named, func(name string) bool { return !s.Get("properties").Has(name) }) {
		s.Delete("additionalProperties")
	}
}

package openapi

import (
	"cmp"
	"net/http"
	"path"
	"slices"
	"strings"

	"toolproxy/internal/jsontree"
	"toolproxy/internal/route"
	"toolproxy/internal/schema"
)

func (b *builder) addBody(requestBody *jsontree.Value) error {
	body, err := b.files.resolve(requestBody)
	if err != nil {
		return err
	}
	content, required := body.Get("content").Members(), body.Get("required").Is(jsontree.True)
	if len(content) == 0 || !required && (b.spec.Method == http.MethodGet || b.spec.Method == http.MethodHead) {
		return nil
	}
	media := slices.MinFunc(b.withPlainText(content), func(m, n jsontree.Member) int { return rank(m.Name) - rank(n.Name) })
	s := b.whole(media.Value.Get("schema"), 0)
	b.spec.Body, b.spec.ContentType, b.spec.OptionalBody = bodyEncoding(media.Name, s), contentType(media.Name), !required
	description := cmp.Or(prose(body.Get("description").Scalar()), s.Get("description"), jsontree.NewString("The request body.")).Text

	switch {
	case b.spec.Body == route.BinaryBody:
		b.spec.ContentType = binaryTypes(content, media.Name)
		s = fileSchema(strings.TrimSuffix(description+"\nIts type: "+b.spec.ContentType, "\nIts type: "))
	case b.spec.Body == route.TextBody:
		s = b.textSchema(s, media, description)
	case schema.IsObject(s):
		schema.Flatten(s)
		if err := b.addFormStyles(media.Value.Get("encoding")); err != nil {
			return err
		}
		if s.Get("properties").Len() == 0 && !s.Get("additionalProperties").Is(jsontree.False) {
			b.describeAnyFields(s, description)
		}
		b.addFiles(s, content)
		b.addFields(s, required)
		return nil
	case b.spec.Body == route.MultipartBody, b.spec.Body == route.FormBody && s.Has("type"):
		// A form has fields, whatever the document calls it.
		s = jsontree.NewObject()
		b.describeAnyFields(s, description)
		b.addFields(s, required)
		return nil
	default:
		s.Set("description", jsontree.NewString(description))
	}
	b.addArgument(route.Parameter{Name: "body", In: route.AsBody}, s, required)
	return nil
}

// withPlainText replaces */* with text/plain if its schema is a string, which would
// otherwise be sent as JSON, in quotes. It goes last, so that a named text type wins.
func (b *builder) withPlainText(content []jsontree.Member) []jsontree.Member {
	for i, m := range content {
		s, _ := b.files.resolve(m.Value.Get("schema")) // whole reports any error
		if mediaType(m.Name) == "*/*" && s.Get("type").Scalar() == "string" && !isFile(s) {
			return slices.Concat(content[:i], content[i+1:], []jsontree.Member{{Name: "text/plain", Value: m.Value}})
		}
	}
	return content
}

// bodyEncoding lets the schema decide where the media type leaves a doubt.
func bodyEncoding(name string, s *jsontree.Value) route.Encoding {
	switch encoding := encodingOf(name); {
	case encoding == route.JSONBody && isFile(s):
		return route.BinaryBody
	case encoding == route.BinaryBody && (s.Has("properties") || s.Has("items") && !isFile(s.Get("items"))) && !opaqueTypes.MatchString(mediaType(name)):
		return route.JSONBody // under a vendor's own name
	case strings.HasPrefix(mediaType(name), "application/") && strings.HasSuffix(mediaType(name), "yaml") && s.Has("properties"):
		return route.JSONBody // JSON is YAML too
	default:
		return encoding
	}
}

// binaryTypes lists the types that a file may have, as route takes them.
func binaryTypes(content []jsontree.Member, chosen string) string {
	var offered []string
	for _, m := range content {
		if bare := mediaType(m.Name); strings.Contains(bare, "/") && (m.Name == chosen || encodingOf(m.Name) == route.BinaryBody) {
			offered = append(offered, cmp.Or(contentType(m.Name), bare))
		}
	}
	return strings.Join(offered, ", ")
}

// textSchema is for a body that the model writes out, such as CSV or XML.
func (b *builder) textSchema(s *jsontree.Value, media jsontree.Member, description string) *jsontree.Value {
	text, bare := jsontree.NewObject().Set("type", jsontree.NewString("string")), mediaType(media.Name)
	if bare != "text/plain" {
		description += "\nIts format: " + bare
	}
	switch {
	case isFile(s):
		return either(withDescription(text, description), fileSchema(""))
	case s.Get("type").Scalar() == "string":
		return s.Set("description", prose(description))
	case jsonLines.MatchString(bare):
		if !s.Has("items") {
			s = jsontree.NewObject().Set("type", jsontree.NewString("array")).Set("items", s)
		}
		return either(s.Set("description", prose(description+", one line for each item")), text)
	case s.Has("properties") || s.Has("items"):
		written := media.Value.Get("schema")
		target, _ := b.files.resolve(written) // whole has reported any error
		root := cmp.Or(target.At("/xml/name").Scalar(), strings.Trim(path.Base(written.Get("$ref").Scalar()), "."))
		description += "\nIts content: " + root + outline(s)
	}
	return withDescription(text, description)
}

// outline writes, for example, {name, tags: [{id}]?}. The ? marks what is optional.
func outline(s *jsontree.Value) string {
	if s.Has("items") {
		return "[" + outline(s.Get("items")) + "]"
	}
	var fields []string
	for _, m := range s.Get("properties").Members() {
		field := strings.TrimSuffix(m.Name+": "+outline(m.Value), ": ")
		if !slices.Contains(s.Get("required").Strings(), m.Name) {
			field += "?"
		}
		fields = append(fields, field)
	}
	if fields == nil {
		return ""
	}
	return "{" + strings.Join(fields, ", ") + "}"
}

// addFields makes an argument of each of the body's properties.
func (b *builder) addFields(s *jsontree.Value, bodyRequired bool) {
	properties, needed := cmp.Or(s.Get("properties"), jsontree.NewObject()), s.Get("required").Strings()
	for _, name := range needed {
		properties.Set(name, cmp.Or(properties.Get(name), jsontree.NewObject()))
	}
	// A field that must be renamed goes last, so that it takes no other field's name.
	var kept, renamed []jsontree.Member
	for _, m := range properties.Members() {
		switch {
		case b.spec.Body != route.JSONBody && b.reserved.HasField(m.Name):
		case !b.arguments.Has(m.Name) && identifier(m.Name, "argument") == m.Name:
			kept = append(kept, m)
		default:
			renamed = append(renamed, m)
		}
	}
	var fields, neededFields []string
	for _, m := range append(kept, renamed...) {
		isNeeded := slices.Contains(needed, m.Name)
		name := b.addArgument(route.Parameter{Name: m.Name, In: route.InBody}, m.Value, isNeeded && bodyRequired)
		if fields = append(fields, name); isNeeded {
			neededFields = append(neededFields, name)
		}
	}
	if !bodyRequired && neededFields != nil {
		b.requireTogether(fields, neededFields)
	}
	if !s.Has("patternProperties") {
		b.input.Set("additionalProperties", s.Get("additionalProperties"))
	}
	b.input.Set("description", s.Get("description"))
}

// requireTogether is for a body that may be left out, but not sent in part. To keep
// the schema small, each field requires the first needed one, which requires the rest.
func (b *builder) requireTogether(fields, needed []string) {
	dependents := jsontree.NewObject()
	for _, name := range fields {
		dependents.Set(name, names(needed[:1]))
	}
	if dependents.Set(needed[0], names(needed[1:])); dependents.Len() > 0 {
		b.input.Set("dependentRequired", dependents)
	}
}

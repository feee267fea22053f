package openapi

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"toolproxy/internal/jsontree"
	"toolproxy/internal/route"
	"toolproxy/internal/schema"
)

func (b *builder) addFormStyles(encoding *jsontree.Value) error {
	if b.spec.Body == route.JSONBody {
		return nil
	}
	b.spec.FormStyles = map[string]route.Parameter{}
	for _, m := range encoding.Members() {
		p, err := styled(m.Value, route.InBody)
		switch name := strings.Clone(m.Name); {
		case err != nil:
			return fmt.Errorf("the form field %.100q: %w", name, err)
		case m.Value.Has("style") || m.Value.Has("explode"):
			b.spec.FormStyles[name] = p
		case encodingOf(m.Value.Get("contentType").Scalar()) == route.JSONBody:
			b.spec.FormStyles[name] = route.Parameter{Style: route.JSONText}
		}
	}
	return nil
}

// addFiles gives s the file fields of the operation's multipart body. If s is
// that of a JSON or form body, a call is sent as multipart when it gives one.
func (b *builder) addFiles(s *jsontree.Value, content []jsontree.Member) {
	i := slices.IndexFunc(content, func(m jsontree.Member) bool { return encodingOf(m.Name) == route.MultipartBody })
	if i < 0 {
		return
	}
	multipart := s
	if b.spec.Body != route.MultipartBody {
		// Only the files are taken from it, so its size and its mistakes do not count.
		multipart = newConverter(b.files, detail{depth: 2, terse: true}).whole(content[i].Value.Get("schema"), 0)
		schema.Flatten(multipart)
	}
	for _, m := range multipart.Get("properties").Members() {
		files := asFiles(m.Value)
		if partType := content[i].Value.Get("encoding").Get(m.Name).Get("contentType").Scalar(); files == nil && partType != "" && isUntyped(m.Value) {
			if first, _, _ := strings.Cut(partType, ","); encodingOf(first) == route.BinaryBody {
				files = fileSchema(m.Value.Get("description").Scalar())
			}
		}
		if files == nil {
			continue
		}
		properties := cmp.Or(s.Get("properties"), jsontree.NewObject())
		if own := properties.Get(m.Name); own != nil && multipart != s {
			files = either(own, files)
		}
		s.Set("properties", properties.Set(m.Name, files))
		if b.spec.FormStyles == nil {
			b.spec.FormStyles = map[string]route.Parameter{}
		}
		b.spec.FormStyles[strings.Clone(m.Name)] = route.Parameter{Style: route.File}
	}
}

// isUntyped reports whether a part's schema leaves it to its media type to say what it holds.
func isUntyped(s *jsontree.Value) bool {
	return !s.Has("format") && !s.Has("contentEncoding") && !s.Has("enum") && slices.Contains([]string{"", "string"}, s.Get("type").Scalar())
}

// describeAnyFields is for a body whose fields the document does not list. Its
// tool would otherwise seem to take none.
func (b *builder) describeAnyFields(s *jsontree.Value, description string) {
	s.Set("description", prose(description)).Set("additionalProperties", cmp.Or(s.Get("additionalProperties"), jsontree.NewBool(true)))
	if b.spec.Body == route.JSONBody {
		schema.Describe(s, "The body is a JSON object with any fields: give each of them as an argument.")
		return
	}
	schema.Describe(s, "Any other argument is sent as a field of the form.")
	if b.spec.Body == route.MultipartBody {
		schema.Describe(s, `A file is an object with its "name", and its "text" or "base64".`)
	}
}

package passthrough

import (
	"mime"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"toolproxy/internal/jsontree"
	"toolproxy/internal/route"
	"toolproxy/internal/tool"
)

// field is a named value in a request.
type field struct {
	name  string
	in    route.Location
	value *jsontree.Value
}

// keepsFixed reports whether a request gives each fixed argument its value, and
// no other value anywhere. The request is the caller's own, so it is never corrected.
func (p *pattern) keepsFixed(r *tool.HTTPRequest, query []field) bool {
	body, readable := p.bodyFields(r)
	given := slices.Concat(query, body)
	for _, fixed := range p.fixed {
		found := fixed.in == route.InPath || fixed.value.Is(jsontree.Null) // the pattern has checked the path
		switch fixed.in {
		case route.InHeader:
			found = slices.Equal(r.Header.Values(fixed.name), []string{fixed.value.Scalar()})
		case route.AsBody:
			whole, _ := jsontree.Parse(r.Body)
			found = readable && fixed.equals(whole)
		case route.InQuery, route.InBody:
			if !readable {
				return false
			}
		}
		for _, f := range given {
			if route.SameField(fixed.name, f.name) && !fixed.equals(f.value) {
				return false
			}
			found = found || f.name == fixed.name && f.in == fixed.in
		}
		if !found {
			return false
		}
	}
	return true
}

// equals goes by the text of a scalar, since a query has no types.
func (f field) equals(value *jsontree.Value) bool {
	if value.Is(jsontree.String) && !f.value.Is(jsontree.Object, jsontree.Array, jsontree.Null) {
		return value.Text == f.value.Scalar()
	}
	return value != nil && value.Equal(f.value)
}

// bodyFields returns the fields of a body that could be taken for a fixed argument.
// A body must be of the tool's own kind, or the server might read it otherwise than we do.
func (p *pattern) bodyFields(r *tool.HTTPRequest) (fields []field, readable bool) {
	encoding := encodingOf(r.Header)
	switch {
	case len(r.Body) == 0:
		return nil, true
	case encoding == route.BinaryBody:
		return nil, p.Route.Body == route.BinaryBody || p.Route.Body == route.TextBody
	case encoding != p.Route.Body || encoding == route.MultipartBody || r.Rest != nil || r.Header["Content-Encoding"] != nil:
		return nil, false
	case encoding == route.FormBody:
		return formFields(string(r.Body), route.InBody)
	case jsontext.Value(r.Body).Kind() != '{':
		return nil, jsontext.Value(r.Body).IsValid()
	}
	var members map[string]jsontext.Value
	err := json.Unmarshal(r.Body, &members) // it refuses a name that is given twice
	for name, text := range members {
		if slices.ContainsFunc(p.fixed, func(fixed field) bool { return route.SameField(fixed.name, name) }) {
			value, _ := jsontree.Parse(text)
			fields = append(fields, field{name, route.InBody, value})
		}
	}
	return fields, err == nil
}

func encodingOf(header http.Header) route.Encoding {
	switch mediaType, _, _ := mime.ParseMediaType(strings.Join(header["Content-Type"], ",")); {
	case strings.HasSuffix(mediaType, "json"):
		return route.JSONBody
	case mediaType == "application/x-www-form-urlencoded", mediaType == "": // some servers take a body of no type for a form
		return route.FormBody
	case strings.HasPrefix(mediaType, "multipart/"):
		return route.MultipartBody
	default:
		return route.BinaryBody
	}
}

func formFields(encoded string, in route.Location) (fields []field, readable bool) {
	values, err := url.ParseQuery(encoded)
	for name, texts := range values {
		for _, text := range texts {
			fields = append(fields, field{name, in, jsontree.NewString(text)})
		}
	}
	return fields, err == nil
}

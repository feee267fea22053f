package route

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"

	"golang.org/x/net/http/httpguts"
)

// Handwritten is the request of a tool that the config spells out. Its fields
// are the config's keys, which its errors name.
type Handwritten struct {
	Method, Path string
	Body         Encoding // "" is JSON, or no body for a GET, HEAD or DELETE
	BodyArgument string   // the one that is the whole body

	QueryArguments, HeaderArguments, FileArguments []string
}

// Compile checks the request and makes its route.
func (h Handwritten) Compile() (*Route, error) {
	spec := Spec{Method: cmp.Or(h.Method, http.MethodGet), Path: h.Path, Body: h.Body}
	bodiless := slices.Contains([]string{http.MethodGet, http.MethodHead, http.MethodDelete}, spec.Method)
	if h.Body == NoBody && (!bodiless || h.BodyArgument != "") {
		spec.Body = JSONBody
	}
	if h.Body == TextBody || h.Body == BinaryBody {
		h.BodyArgument = cmp.Or(h.BodyArgument, "body")
	}
	add := func(in Location, style Style, names ...string) {
		for _, name := range names {
			spec.Parameters = append(spec.Parameters, Parameter{Argument: name, Name: name, In: in, Style: style})
		}
	}
	add(InQuery, Plain, h.QueryArguments...)
	add(InHeader, Simple, h.HeaderArguments...)
	if h.BodyArgument != "" {
		add(AsBody, Plain, h.BodyArgument)
	}
	for _, name := range h.HeaderArguments {
		if !httpguts.ValidHeaderFieldName(name) || (Reserved{}).HasHeader(name) {
			return nil, fmt.Errorf("header_arguments names %q, which is not a header that an argument may set", name)
		}
	}
	if len(h.FileArguments) > 0 {
		if h.Body != MultipartBody || h.BodyArgument != "" {
			return nil, errors.New("file_arguments are fields of a form, so they need body: multipart and no body_argument")
		}
		add(InBody, Plain, h.FileArguments...)
		spec.FormStyles = map[string]Parameter{}
		for _, name := range h.FileArguments {
			spec.FormStyles[name] = Parameter{Style: File}
		}
	}
	return Compile(spec)
}

// FileArguments names the arguments that are files.
func (r *Route) FileArguments() []string {
	var names []string
	for _, name := range slices.Sorted(maps.Keys(r.FormStyles)) {
		if r.FormStyles[name].Style == File {
			names = append(names, r.ParameterOf(name).Argument)
		}
	}
	if r.Body == BinaryBody {
		names = append(names, r.wholeBody)
	}
	return names
}

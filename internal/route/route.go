// Package route turns the arguments of an HTTP tool into a path, a query,
// headers and a body.
package route

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"

	"toolproxy/internal/tool"
)

// Location is the part of a request that carries an argument.
type Location string

const (
	InPath   Location = "path"
	InQuery  Location = "query"
	InHeader Location = "header"
	InCookie Location = "cookie"
	InBody   Location = "body" // one field of the body
	AsBody   Location = "whole body"
)

// Style is how an array or an object is spelled. The names are OpenAPI's.
type Style string

const (
	Plain          Style = "" // arrays repeat the key, and nested values use brackets
	Simple         Style = "simple"
	Label          Style = "label"
	Matrix         Style = "matrix"
	Form           Style = "form"
	SpaceDelimited Style = "spaceDelimited"
	PipeDelimited  Style = "pipeDelimited"
	TabDelimited   Style = "tabDelimited" // Swagger 2's tsv
	DeepObject     Style = "deepObject"
	JSONText       Style = "json"          // the value's JSON, as one string
	AllowReserved  Style = "allowReserved" // "/" and its like are not escaped
	File           Style = "file"          // a field of a multipart body; see FileSchema
)

// Encoding is how a body is written.
type Encoding string

const (
	NoBody        Encoding = ""
	JSONBody      Encoding = "json"
	FormBody      Encoding = "form"
	TextBody      Encoding = "text"
	BinaryBody    Encoding = "binary" // one file's bytes
	MultipartBody Encoding = "multipart"
)

var usualContentTypes = map[Encoding]string{
	JSONBody:      "application/json",
	FormBody:      "application/x-www-form-urlencoded",
	TextBody:      "text/plain; charset=utf-8",
	MultipartBody: "multipart/form-data",
}

// EffectOf is the effect that HTTP gives a method.
func EffectOf(method string) tool.Effect {
	switch method {
	case http.MethodGet, http.MethodHead, http.MethodOptions:
		return tool.Read
	case http.MethodPut, http.MethodDelete:
		return tool.Idempotent
	default:
		return tool.Write
	}
}

// Parameter says where one argument goes.
type Parameter struct {
	Argument string // the model's name for it
	Name     string // the upstream's name for it
	In       Location
	Style    Style
	Explode  bool
}

// Spec describes a route. An argument that no parameter names goes in the
// body, or in the query if there is no body or one argument is the whole of it.
//
// A Spec is hashed into cache keys, so a new field would empty every cache.
type Spec struct {
	Method       string
	Path         string // may hold {name}s and a ?query of its own
	Parameters   []Parameter
	Body         Encoding
	ContentType  string // "" is the usual one for Body; a BinaryBody may list several
	OptionalBody bool   // send no body, rather than an empty one
	// FormStyles gives the Style and Explode of a form's fields, by name. A JSON
	// or form body is sent as multipart when a call gives one of its File fields.
	FormStyles map[string]Parameter
}

// Route is a Spec that is ready to build requests. It is safe for concurrent use.
type Route struct {
	Spec
	template   template
	byArgument map[string]Parameter
	rest       Location // where the arguments go that no parameter names
	wholeBody  string   // the argument that is the whole body, if any
	fixed      []string // see WithFixed
	kept       KeptResult
}

// Compile checks a Spec.
func Compile(spec Spec) (*Route, error) {
	t, err := parseTemplate(spec.Path, spec.Parameters)
	if err != nil {
		return nil, err
	}
	r := &Route{Spec: spec, template: t, byArgument: map[string]Parameter{}, rest: InBody}
	for _, p := range slices.Concat(spec.Parameters, t.parameters) {
		if other, ok := r.byArgument[p.Argument]; ok && other != p {
			return nil, fmt.Errorf("the argument %q cannot go in both the %s and the %s", p.Argument, p.In, other.In)
		}
		r.byArgument[p.Argument] = p
		if p.In == AsBody {
			r.rest, r.wholeBody = InQuery, p.Argument
		}
	}
	for _, p := range spec.Parameters {
		// A renamed argument also answers to the upstream's name, which descriptions use.
		if _, taken := r.byArgument[p.Name]; !taken {
			r.byArgument[p.Name] = p
		}
	}
	if r.ContentType = cmp.Or(r.ContentType, usualContentTypes[r.Body]); r.Body == NoBody {
		r.rest = InQuery
	}
	return r, nil
}

// PathArguments names the arguments that the path takes, each once.
func (r *Route) PathArguments() []string {
	var names []string
	for _, p := range r.template.parameters {
		if !slices.Contains(names, p.Argument) {
			names = append(names, p.Argument)
		}
	}
	return names
}

// BodyArguments returns those of the arguments that go in the body.
func (r *Route) BodyArguments(arguments []string) (inBody []string) {
	for _, name := range arguments {
		if in := r.ParameterOf(name).In; in == InBody || in == AsBody {
			inBody = append(inBody, name)
		}
	}
	return inBody
}

// WithFixed returns a route on which no other argument can write the query or
// form field of one of these, by a spelling such as tenant[] or TENANT.
func (r *Route) WithFixed(arguments []string) *Route {
	fixed := *r
	fixed.fixed = arguments
	return &fixed
}

// WithSlashes returns a route on which these path arguments may span segments.
func (r *Route) WithSlashes(arguments []string) (*Route, error) {
	spec := r.Spec
	spec.Parameters = slices.Clone(spec.Parameters)
	for _, argument := range arguments {
		if !slices.Contains(r.PathArguments(), argument) {
			return nil, fmt.Errorf("%q is not one of the path's arguments, %q", argument, r.PathArguments())
		}
		p := r.ParameterOf(argument)
		p.Style = AllowReserved
		spec.Parameters = append(slices.DeleteFunc(spec.Parameters, func(other Parameter) bool { return other.Argument == argument }), p)
	}
	changed, err := Compile(spec)
	if err != nil {
		return nil, err
	}
	return changed.WithFixed(r.fixed), nil
}

// ParameterOf says where an argument goes.
func (r *Route) ParameterOf(argument string) Parameter {
	if p, ok := r.byArgument[argument]; ok {
		return p
	}
	return Parameter{Argument: argument, Name: argument, In: r.rest}
}

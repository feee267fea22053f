package openapi

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/net/http/httpguts"

	"toolproxy/internal/arguments"
	"toolproxy/internal/jsontree"
	"toolproxy/internal/route"
)

// builder makes one operation's input schema and route, side by side.
type builder struct {
	*converter
	reserved  route.Reserved
	spec      route.Spec
	input     *jsontree.Value // the tool's schema
	arguments *jsontree.Value // the schema's properties
	required  []string
	defaults  *jsontree.Value
	spanning  []string // the path parameters that the path says may hold slashes
}

func newBuilder(f *files, reserved route.Reserved, d detail) *builder {
	b := &builder{converter: newConverter(f, d), reserved: reserved, arguments: jsontree.NewObject()}
	b.input = jsontree.NewObject().Set("type", jsontree.NewString("object")).Set("properties", b.arguments)
	return b
}

func (b *builder) build(e endpoint) (jsontext.Value, *route.Route, error) {
	b.spec = route.Spec{Method: e.method}
	b.spec.Path, b.spanning = plainPath(e.path)
	parameters, err := b.parameters(e)
	body := e.operation.Get("requestBody")
	if err == nil && isSwagger(b.files.root) {
		parameters, body, err = fromSwagger(b.files.root, e, parameters)
	}
	if err != nil {
		return nil, nil, err
	}
	b.top = 1
	for _, p := range parameters {
		if err := b.addParameter(p); err != nil {
			return nil, nil, err
		}
	}
	b.top = 0
	if err := b.addBody(body); err != nil {
		return nil, nil, err
	}
	b.input.Set("required", names(b.required))
	b.input.Set("$defs", b.definitions())
	if b.err != nil {
		return nil, nil, b.err
	}
	schema := b.input.JSON()
	if len(schema) > maxSchemaBytes {
		return nil, nil, errTooLarge
	}
	r, err := route.Compile(b.spec)
	return slices.Clone(schema), r, err
}

// spanningName matches {+name}, {*name}, {name*} and {name=projects/*}, which
// routers use for a value of several segments.
var spanningName = regexp.MustCompile(`\{(?:[+*]+([^{}/]+)|([^{}/=*]+)(?:\*+|=[^{}]*))\}`)

// plainPath respells those as {name}, and lists them.
func plainPath(written string) (path string, spanning []string) {
	path, _, _ = strings.Cut(written, "#") // some documents add a fragment to list one path twice
	for _, match := range spanningName.FindAllStringSubmatch(path, -1) {
		spanning = append(spanning, match[1]+match[2])
	}
	return spanningName.ReplaceAllString(path, "{$1$2}"), spanning
}

// allowsSlashes returns OpenAPI's allowReserved, or Azure's word for it.
func allowsSlashes(p *jsontree.Value) *jsontree.Value {
	return cmp.Or(p.Get("allowReserved"), p.Get("x-ms-skip-url-encoding"))
}

// When two parameters have one name, the one whose location comes first here keeps it.
var locations = []route.Location{route.InPath, route.InQuery, route.InHeader, route.InCookie}

func location(p *jsontree.Value) route.Location {
	return route.Location(strings.ToLower(p.Get("in").Scalar()))
}

// parameters joins the path's parameters with the operation's, which win. The
// path itself decides which path parameters there are.
func (b *builder) parameters(e endpoint) ([]*jsontree.Value, error) {
	bare, err := route.Compile(b.spec)
	if err != nil {
		return nil, err
	}
	byKey := jsontree.NewObject()
	for _, name := range bare.PathArguments() {
		byKey.Set("path "+name, jsontree.NewObject().Set("name", jsontree.NewString(name)).Set("in", jsontree.NewString("path")))
	}
	for _, owner := range []*jsontree.Value{e.item, e.operation} {
		list, err := b.files.resolve(owner.Get("parameters"))
		if err != nil {
			return nil, err
		}
		if list.Is(jsontree.String) || list.Members() != nil {
			return nil, errors.New("its parameters are not a list")
		}
		for _, p := range list.Items() {
			if p, err = b.files.resolve(p); err != nil {
				return nil, err
			}
			name, in := p.Get("name").Scalar(), location(p)
			if in == route.InHeader {
				name = strings.ToLower(name)
			}
			if in == route.InPath && !byKey.Has("path "+name) { // it may repeat the path's {+name}
				plain, _ := plainPath("{" + name + "}")
				name = strings.Trim(plain, "{}")
				p = jsontree.NewObject(p.Members()...).Set("name", jsontree.NewString(name))
			}
			if key := string(in) + " " + name; in != route.InPath || byKey.Has(key) {
				byKey.Set(key, p)
			}
		}
	}
	var parameters []*jsontree.Value
	for _, m := range byKey.Members() {
		parameters = append(parameters, m.Value)
	}
	slices.SortStableFunc(parameters, func(p, q *jsontree.Value) int {
		return slices.Index(locations, location(p)) - slices.Index(locations, location(q))
	})
	return parameters, nil
}

func (b *builder) addParameter(p *jsontree.Value) error {
	name, in := p.Get("name").Scalar(), location(p)
	switch {
	case name == "":
		return errors.New("a parameter has no name")
	case !slices.Contains(locations, in):
		return fmt.Errorf("the parameter %.100q is in %.20q, not in the path, the query, a header or a cookie", name, in)
	case in == route.InQuery && b.reserved.HasField(name),
		in == route.InHeader && b.reserved.HasHeader(name),
		in == route.InCookie && b.reserved.HasCookies():
		return nil
	case (in == route.InHeader || in == route.InCookie) && !httpguts.ValidHeaderFieldName(name):
		return fmt.Errorf("%.100q cannot be the name of a %s", name, in)
	}
	parameter, err := styled(p, in)
	if err != nil {
		return fmt.Errorf("the parameter %.100q: %w", name, err)
	}
	// With no schema, the type may stand on the parameter, as in Swagger 2.
	source := cmp.Or(p.Get("schema"), jsontree.NewObject().Set("type", cmp.Or(p.Get("type"), jsontree.NewString("string"))))
	if content := p.Get("content").Members(); len(content) > 0 {
		source = content[0].Value.Get("schema")
		if encodingOf(content[0].Name) == route.JSONBody {
			parameter.Style = route.JSONText
		}
	}
	schema := b.whole(source, 1)
	if description := prose(p.Get("description").Scalar()); description != nil && !b.bare {
		schema.Set("description", description)
	}
	schema.Set("readOnly", nil)
	parameter.Name = name
	if (allowsSlashes(p).Is(jsontree.True) || in == route.InPath && slices.Contains(b.spanning, name)) &&
		(in == route.InPath && parameter.Style == route.Simple || in == route.InQuery && parameter.Style == route.Form) {
		parameter.Style = route.AllowReserved
	}
	required := in == route.InPath || p.Get("required").Is(jsontree.True)
	if argument := b.addArgument(parameter, schema, required); in == route.InHeader && !perRequest.MatchString(name) {
		b.addHeaderDefault(argument, schema, required)
	}
	return nil
}

// perRequest matches the headers whose default can only be an example. One
// idempotency key for every call would lose writes.
var perRequest = regexp.MustCompile(`(?i)idempot|key|token|(request|correlation|trace)[-_]?id|^if-`)

// addHeaderDefault notes a header's default, or the one value that it must have, to
// be sent when a call lacks it. Some APIs refuse a call without their version header.
func (b *builder) addHeaderDefault(argument string, s *jsontree.Value, required bool) {
	value := s.Get("default")
	if choices := s.Get("enum").Items(); required && len(choices) == 1 {
		value = choices[0]
	} else if required {
		value = cmp.Or(s.Get("const"), value)
	}
	if value.Scalar() == "" && !value.Is(jsontree.True, jsontree.False) {
		return
	}
	properties := jsontree.NewObject().Set("properties", jsontree.NewObject().Set(argument, s))
	if fitted, err := arguments.FitPresets(jsontree.NewObject().Set(argument, value), properties); err == nil {
		b.defaults = cmp.Or(b.defaults, jsontree.NewObject()).Set(argument, fitted.Get(argument)) // a copy, which does not keep the document in memory
	}
}

// styled reads the style and explode of a parameter, or of a form field's encoding.
func styled(p *jsontree.Value, in route.Location) (route.Parameter, error) {
	styles := []route.Style{route.Form, route.DeepObject}
	switch in {
	case route.InPath:
		styles = []route.Style{route.Simple, route.Label, route.Matrix}
	case route.InHeader:
		styles = []route.Style{route.Simple, route.Form}
	}
	styles = append(styles, route.Simple, route.SpaceDelimited, route.PipeDelimited, route.TabDelimited)
	written := cmp.Or(route.Style(p.Get("style").Scalar()), styles[0])
	if !slices.Contains(styles, written) {
		return route.Parameter{}, fmt.Errorf("there is no style %.40q in the %s", written, in)
	}
	style := styles[slices.Index(styles, written)]
	explode := p.Get("explode").Is(jsontree.True) || style == route.Form && !p.Get("explode").Is(jsontree.False)
	return route.Parameter{In: in, Style: style, Explode: explode}, nil
}

// addArgument offers a parameter to the model, and returns the name that it got.
func (b *builder) addArgument(p route.Parameter, schema *jsontree.Value, required bool) string {
	p.Name, p.In = strings.Clone(p.Name), route.Location(strings.Clone(string(p.In)))
	p.Argument = identifier(p.Name, "argument")
	if b.arguments.Has(p.Argument) {
		p.Argument = unique(strings.TrimPrefix(string(p.In), "whole ")+"_"+p.Argument, b.arguments.Has)
	}
	b.arguments.Set(p.Argument, schema)
	if required {
		b.required = append(b.required, p.Argument)
	}
	// An argument with no entry goes in the body under its own name, which is also faster.
	if p.In != route.InBody || p.Argument != p.Name {
		b.spec.Parameters = append(b.spec.Parameters, p)
	}
	return p.Argument
}

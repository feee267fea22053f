package openapi

import (
	"cmp"
	"errors"
	"net/http"
	"slices"

	"toolproxy/internal/jsontree"
	"toolproxy/internal/route"
)

// fromSwagger returns a Swagger 2 operation's parameters and body as OpenAPI 3 has them.
func fromSwagger(root *jsontree.Value, e endpoint, written []*jsontree.Value) (parameters []*jsontree.Value, body *jsontree.Value, err error) {
	var bodies, required []*jsontree.Value
	fields, encoding := jsontree.NewObject(), jsontree.NewObject()
	for _, p := range written {
		switch name := p.Get("name").Scalar(); location(p) {
		case "body":
			bodies = append(bodies, p)
		case "formdata":
			fields.Set(name, ownSchema(p))
			encoding.Set(name, setCollectionFormat(jsontree.NewObject(), p))
			if p.Get("required").Is(jsontree.True) {
				required = append(required, jsontree.NewString(name))
			}
		default:
			parameters = append(parameters, setCollectionFormat(jsontree.NewObject(p.Members()...).Set("schema", ownSchema(p)), p))
		}
	}
	switch {
	case len(bodies)+min(fields.Len(), 1) > 1:
		return nil, nil, errors.New("it has more than one body, or a body and form fields")
	case fields.Len() > 0:
		form := jsontree.NewObject().Set("properties", fields).Set("required", jsontree.NewArray(required...))
		body = jsontree.NewObject().Set("schema", form).Set("required", jsontree.NewBool(required != nil))
	case bodies != nil:
		// Generators seldom mark a body as required, though the server refuses a request without it.
		usual := jsontree.NewBool(e.method == http.MethodPost || e.method == http.MethodPut || e.method == http.MethodPatch)
		body = jsontree.NewObject(bodies[0].Members()...).Set("required", cmp.Or(bodies[0].Get("required"), usual))
	default:
		return parameters, nil, nil
	}
	content := jsontree.NewObject()
	for _, name := range mediaTypes(cmp.Or(e.operation.Get("consumes"), root.Get("consumes")).Strings(), fields) {
		content.Set(name, jsontree.NewObject().Set("schema", body.Get("schema")).Set("encoding", encoding))
	}
	return parameters, body.Set("content", content), nil
}

// ownSchema is that of a parameter outside the body, whose keywords stand on the parameter itself.
func ownSchema(p *jsontree.Value) *jsontree.Value {
	if p.Has("schema") && !p.Has("type") {
		return p.Get("schema")
	}
	return jsontree.NewObject(p.Members()...).Set("required", nil)
}

// setCollectionFormat spells an array's format as a style. A missing one is "csv".
func setCollectionFormat(modern, p *jsontree.Value) *jsontree.Value {
	if p.Get("type").Scalar() != "array" {
		return modern
	}
	format := p.Get("collectionFormat").Scalar()
	if style, ok := map[string]route.Style{"ssv": route.SpaceDelimited, "tsv": route.TabDelimited, "pipes": route.PipeDelimited}[format]; ok {
		modern.Set("style", jsontree.NewString(string(style)))
	}
	return modern.Set("explode", jsontree.NewBool(format == "multi"))
}

// mediaTypes keeps of consumes the types that can carry the body, since a list
// for the whole document seldom fits every operation.
func mediaTypes(consumes []string, formFields *jsontree.Value) []string {
	usual, fits := "application/json", func(route.Encoding) bool { return true }
	if formFields.Len() > 0 {
		usual, fits = "application/x-www-form-urlencoded", func(e route.Encoding) bool { return e == route.FormBody || e == route.MultipartBody }
	}
	if slices.ContainsFunc(formFields.Members(), func(m jsontree.Member) bool {
		return m.Value.Get("type").Scalar() == "file" || m.Value.At("/items/type").Scalar() == "file"
	}) {
		usual, fits = "multipart/form-data", func(e route.Encoding) bool { return e == route.MultipartBody }
	}
	if consumes = slices.DeleteFunc(consumes, func(name string) bool { return !fits(encodingOf(name)) }); len(consumes) == 0 {
		return []string{usual}
	}
	return consumes
}

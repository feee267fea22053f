package route

import (
	"fmt"

	"toolproxy/internal/jsontree"
)

// body returns the part of the request that is about its body.
func (r *Route) body(arguments value, written []byte, reserved Reserved) (Request, error) {
	if r.Body == NoBody {
		return Request{}, nil
	}
	var room [8]member
	inBody, renamed := room[:0], false
	for p, m := range r.placed(arguments) {
		if p.In == AsBody && (r.Body == JSONBody || m.Value.Kind != jsontree.Null) {
			return r.bodyOf(m, reserved)
		}
		if p.In == InBody {
			inBody, renamed = append(inBody, m), renamed || p.Name != m.Name
		}
	}
	switch {
	case len(inBody) == 0 && r.OptionalBody:
		return Request{}, nil
	case r.wholeBody != "":
		return Request{}, fmt.Errorf("the argument %q is required", r.wholeBody)
	case r.Body == MultipartBody, r.hasFile(inBody):
		return r.multipart(written, inBody, reserved)
	case r.Body == FormBody:
		return r.form(inBody, reserved)
	case len(inBody) == arguments.Len() && !renamed:
		return Request{Body: written, ContentType: r.ContentType}, nil
	}
	for i, m := range inBody {
		inBody[i].Name = r.ParameterOf(m.Name).Name
	}
	return Request{Body: jsontree.NewObject(inBody...).JSON(), ContentType: r.ContentType}, nil
}

// bodyOf makes the whole body of one argument.
func (r *Route) bodyOf(m member, reserved Reserved) (Request, error) {
	switch kind := m.Value.Kind; {
	case r.Body == JSONBody:
		return Request{Body: m.Value.JSON(), ContentType: r.ContentType}, nil
	case r.Body == BinaryBody, r.Body == TextBody && kind == jsontree.Object:
		f, err := r.readFile(m.Name, m.Value)
		return Request{Body: append([]byte{}, f.data...), ContentType: f.contentType(r.ContentType)}, err
	case r.Body == TextBody && kind == jsontree.Array:
		return Request{Body: lines(m.Value), ContentType: r.ContentType}, nil
	case r.Body == TextBody:
		return Request{Body: []byte(text(m.Value)), ContentType: r.ContentType}, nil
	case kind != jsontree.Object:
		return Request{}, fmt.Errorf("the argument %q is sent as a form, so it must be an object", m.Name)
	case r.Body == MultipartBody:
		return r.multipart(m.Value.JSON(), m.Value.Children(), reserved)
	}
	return r.form(m.Value.Children(), reserved)
}

// lines writes each item of an array on a line, as JSON Lines does.
func lines(array value) []byte {
	written := []byte{}
	for _, item := range array.Children() {
		written = append(append(written, text(item.Value)...), '\n')
	}
	return written
}

// formField says how a member is sent in a form or a multipart body.
func (r *Route) formField(m member) Parameter {
	field := Parameter{Argument: r.wholeBody, Name: m.Name}
	if r.wholeBody == "" {
		field = r.ParameterOf(m.Name)
	}
	style := r.FormStyles[field.Name]
	field.Style, field.Explode = style.Style, style.Explode
	return field
}

func (r *Route) form(members []member, reserved Reserved) (Request, error) {
	// An empty form is still a body, so it is not nil.
	f := fields{route: r, reserved: reserved, encoded: []byte{}}
	for _, m := range members {
		field := r.formField(m)
		if f.argument = field.Argument; field.Style == File {
			field.Style = Plain // this call gave text in the file's place
		}
		if err := f.add(field, m.Value); err != nil {
			return Request{}, err
		}
	}
	return Request{Body: f.encoded, ContentType: r.ContentType, LeftOut: f.leftOut}, nil
}

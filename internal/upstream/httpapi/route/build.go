package route

import (
	"fmt"
	"iter"
	"net/http"

	"golang.org/x/net/http/httpguts"

	"toolproxy/internal/jsontree"
)

// Request is what the arguments add to the upstream's URL and headers.
type Request struct {
	Path        string      // escaped; starts with "/" or is empty
	Query       string      // encoded
	Header      http.Header // nil unless an argument goes in a header
	Body        []byte      // nil if there is none
	ContentType string
}

// Build makes the request for arguments, an object whose JSON is written. Body may
// share those bytes. The text of an error is meant for the model.
func (r *Route) Build(arguments *jsontree.Value, written []byte, reserved Reserved) (req Request, err error) {
	req.Path, err = fill(r.template.path, arguments, segment)
	if err == nil && len(r.template.path) > 1 {
		err = checkSegments(req.Path) // a value that ends in a slash could make a segment of the dots that follow it
	}
	if err != nil {
		return Request{}, err
	}
	if req.Query, err = r.query(arguments, reserved); err != nil {
		return Request{}, err
	}
	if req.Header, err = r.header(arguments, reserved); err != nil {
		return Request{}, err
	}
	b, err := r.body(arguments, written, reserved)
	req.Body, req.ContentType = b.data, b.contentType
	return req, err
}

// placed yields each argument with its parameter. It leaves out one that is given
// under the upstream's name if it is also there under its own.
func (r *Route) placed(arguments value) iter.Seq2[Parameter, member] {
	return func(yield func(Parameter, member) bool) {
		for _, m := range arguments.Members() {
			if p := r.ParameterOf(m.Name); (p.Argument == m.Name || !arguments.Has(p.Argument)) && !yield(p, m) {
				return
			}
		}
	}
}

func (r *Route) query(arguments value, reserved Reserved) (string, error) {
	own, err := fill(r.template.query, arguments, func(p Parameter, v value) (string, error) { return join(p, v, escapeQuery), nil })
	if err != nil {
		return "", err
	}
	f := fields{route: r, reserved: reserved}
	for p, m := range r.placed(arguments) {
		if p.In == InQuery {
			f.argument = p.Argument
			if err := f.add(p, m.Value); err != nil {
				return "", err
			}
		}
	}
	return JoinQueries(own, string(f.encoded)), nil
}

func (r *Route) header(arguments value, reserved Reserved) (header http.Header, err error) {
	for p, m := range r.placed(arguments) {
		var name, content string
		switch {
		case m.Value.Kind == jsontree.Null:
			continue
		case p.In == InHeader && !reserved.HasHeader(p.Name):
			name, content = p.Name, join(p, m.Value, verbatim)
		case p.In == InCookie && !reserved.HasCookies():
			name, content = "Cookie", p.Name+"="+join(p, m.Value, escapeCookie)
			if earlier := header.Get(name); earlier != "" {
				content = earlier + "; " + content
			}
		default:
			continue
		}
		if !httpguts.ValidHeaderFieldValue(content) {
			return nil, fmt.Errorf("the argument %q goes in a header, so it cannot hold a line break or a control character", m.Name)
		}
		if header == nil {
			header = http.Header{}
		}
		header.Set(name, content)
	}
	return header, nil
}

// escapeCookie escapes only what a cookie cannot hold, so that base64 and other tokens arrive as they are.
func escapeCookie(s string) string { return Escape(s, ` ",;\`) }

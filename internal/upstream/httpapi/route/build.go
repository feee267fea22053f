package route

import (
	"iter"
	"net/http"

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
	if req.Path, err = r.template.fillPath(arguments); err != nil {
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
			if p := r.parameter(m.Name); (p.Argument == m.Name || !arguments.Has(p.Argument)) && !yield(p, m) {
				return
			}
		}
	}
}

func (r *Route) query(arguments value, reserved Reserved) (string, error) {
	own, err := fill(r.template.query, arguments, queryValue)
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
	if own == "" || len(f.encoded) == 0 {
		return own + string(f.encoded), nil
	}
	return own + "&" + string(f.encoded), nil
}

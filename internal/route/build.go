package route

import (
	"fmt"
	"iter"
	"net/http"
	"slices"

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
	// LeftOut names the fields and headers that the model gave, but may not set.
	LeftOut []string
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
	if err = r.addQuery(&req, arguments, reserved); err != nil {
		return Request{}, err
	}
	if err = r.addHeader(&req, arguments, reserved); err != nil {
		return Request{}, err
	}
	b, err := r.body(arguments, written, reserved)
	req.Body, req.ContentType, req.LeftOut = b.Body, b.ContentType, append(req.LeftOut, b.LeftOut...)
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

func (r *Route) addQuery(req *Request, arguments value, reserved Reserved) error {
	own, err := fill(r.template.query, arguments, func(p Parameter, v value) (string, error) { return join(p, v, escapeQuery), nil })
	if err != nil {
		return err
	}
	f := fields{route: r, reserved: reserved}
	for p, m := range r.placed(arguments) {
		if p.In == InQuery {
			f.argument = p.Argument
			if err := f.add(p, m.Value); err != nil {
				return err
			}
		}
	}
	req.Query, req.LeftOut = JoinQueries(own, string(f.encoded)), f.leftOut
	return nil
}

func (r *Route) addHeader(req *Request, arguments value, reserved Reserved) error {
	for p, m := range r.placed(arguments) {
		var name, content string
		switch {
		case m.Value.Kind == jsontree.Null, p.In != InHeader && p.In != InCookie:
			continue
		case p.In == InHeader && !reserved.HasHeader(p.Name):
			name, content = p.Name, join(p, m.Value, verbatim)
		case p.In == InCookie && !reserved.HasCookies():
			name, content = "Cookie", p.Name+"="+join(p, m.Value, escapeCookie)
			if earlier := req.Header.Get(name); earlier != "" {
				content = earlier + "; " + content
			}
		default:
			req.LeftOut = r.leaveOut(req.LeftOut, p.Argument, m.Name)
			continue
		}
		if !httpguts.ValidHeaderFieldValue(content) {
			return fmt.Errorf("the argument %q goes in a header, so it cannot hold a line break or a control character", m.Name)
		}
		if req.Header == nil {
			req.Header = http.Header{}
		}
		req.Header.Set(name, content)
	}
	return nil
}

// leaveOut adds to a short list for the model, who knows nothing of fixed arguments.
func (r *Route) leaveOut(names []string, argument, name string) []string {
	const most = 10
	if len(names) == most || slices.Contains(names, name) || slices.Contains(r.fixed, argument) {
		return names
	}
	return append(names, name)
}

// escapeCookie escapes only what a cookie cannot hold, so that base64 and other tokens arrive as they are.
func escapeCookie(s string) string { return Escape(s, ` ",;\`) }

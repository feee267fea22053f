package passthrough

import (
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"

	"toolproxy/internal/route"
	"toolproxy/internal/tool"
)

// pattern recognises the requests of one operation.
type pattern struct {
	Operation
	// rank orders patterns as routers do: from the left, text comes before a {name}.
	rank string
	// words are the texts between the {name}s. They rule out most paths cheaply,
	// so that few of a large document's expressions are ever compiled.
	words          []string
	exact, lenient func() *regexp.Regexp
	// query is what the path's own query asks for, as in /api?action=list.
	query map[string]*regexp.Regexp
	fixed []field
}

var placeholder = regexp.MustCompile(`\{[^{}]*\}`)

func newPattern(op Operation) *pattern {
	template, query, _ := strings.Cut(op.Route.Path, "?")
	template = exactly(template)
	lenient, _ := leniently(template)
	p := &pattern{Operation: op, words: placeholder.Split(lenient, -1), query: map[string]*regexp.Regexp{}}
	for _, m := range op.Fixed.Members() {
		place := op.Route.ParameterOf(m.Name)
		p.fixed = append(p.fixed, field{place.Name, place.In, m.Value})
	}
	for segment := range strings.SplitSeq(lenient, "/") {
		switch text := placeholder.ReplaceAllString(segment, ""); text {
		case segment:
			p.rank += "2"
		case "":
			p.rank += "0"
		default:
			p.rank += "1"
		}
	}
	p.exact = sync.OnceValue(func() *regexp.Regexp {
		return compile(template, "", func(name string) string {
			parameter := route.PathParameter(op.Route.Parameters, name)
			value, keepsSlashes := op.Fixed.Get(parameter.Argument), parameter.Style == route.AllowReserved
			switch {
			case value != nil && keepsSlashes:
				return regexp.QuoteMeta(strings.TrimPrefix(value.Scalar(), "/"))
			case value != nil:
				return regexp.QuoteMeta(exactly(url.PathEscape(value.Scalar())))
			case keepsSlashes:
				return ".+"
			default:
				return "[^/]+"
			}
		})
	})
	// Documents do not say which {name} may hold slashes, and many servers take a suffix such as .json.
	p.lenient = sync.OnceValue(func() *regexp.Regexp {
		return compile(lenient, `(\.\w*)?`, func(name string) string {
			if strings.HasSuffix(lenient, "/{"+name+"}") || slices.ContainsFunc(op.Route.Parameters, spansSegments) {
				return ".+"
			}
			return "[^/]+"
		})
	})
	pairs, _ := url.ParseQuery(query)
	for name, values := range pairs {
		p.query[name] = compile(values[0], "", func(argument string) string {
			if value := op.Fixed.Get(argument); value != nil {
				return regexp.QuoteMeta(value.Scalar())
			}
			return ".*"
		})
	}
	return p
}

func spansSegments(p route.Parameter) bool {
	return p.In == route.InPath && p.Style == route.AllowReserved
}

// compile makes an expression of a template, with fill's in the place of each {name}.
func compile(template, suffix string, fill func(name string) string) *regexp.Regexp {
	expression, names := "(?s)^", placeholder.FindAllString(template, -1)
	for i, text := range placeholder.Split(template, -1) {
		if expression += regexp.QuoteMeta(text); i < len(names) {
			expression += fill(strings.Trim(names[i], "{}"))
		}
	}
	return regexp.MustCompile(strings.ToValidUTF8(expression, "\uFFFD") + suffix + "$")
}

// resembles reports whether some server might take a request for this operation.
func (p *pattern) resembles(method string, path path) bool {
	isGet := p.Route.Method == http.MethodGet && strings.EqualFold(method, http.MethodHead)
	if !isGet && !strings.EqualFold(method, p.Route.Method) {
		return false
	}
	fits := func(text string) bool {
		return text == p.words[0] && len(p.words) == 1 || !slices.ContainsFunc(p.words, func(word string) bool { return !strings.Contains(text, word) }) && p.lenient().MatchString(text)
	}
	return fits(path.lenient) || path.decoded != path.lenient && fits(path.decoded)
}

// matches reports whether a request is one that this operation's tool could have sent.
func (p *pattern) matches(r *tool.HTTPRequest, path path) bool {
	if r.Method != p.Route.Method || !p.exact().MatchString(path.exact) {
		return false
	}
	if len(p.query) == 0 && p.Fixed == nil {
		return true
	}
	query, ok := formFields(r.Query, route.InQuery)
	for name, wanted := range p.query {
		given := slices.DeleteFunc(slices.Clone(query), func(f field) bool { return !route.SameField(name, f.name) })
		ok = ok && len(given) == 1 && given[0].name == name && wanted.MatchString(given[0].value.Scalar())
	}
	return ok && p.keepsFixed(r, query)
}

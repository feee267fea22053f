package route

import (
	"net/http"
	"net/url"
	"reflect"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"pgregory.net/rapid"

	"toolproxy/internal/jsontree"
)

// build reads the arguments as the proxy would have.
func build(r *Route, arguments []byte, reserved Reserved) (Request, error) {
	tree, err := jsontree.Parse(arguments)
	if err != nil {
		return Request{}, err
	}
	return r.Build(tree, arguments, reserved)
}

// wire shows a request on one line, with brackets unescaped for the reader.
func wire(t *testing.T, r *Route, arguments string, reserved Reserved) string {
	t.Helper()
	req, err := build(r, []byte(arguments), reserved)
	if err != nil {
		return "error: " + err.Error()
	}
	line := req.Path
	if req.Query != "" {
		line += "?" + req.Query
	}
	if req.Body != nil {
		line += " <" + string(req.Body) + ">"
	}
	if (req.Body != nil) != (req.ContentType != "") {
		t.Errorf("body %q has the content type %q", req.Body, req.ContentType)
	}
	return strings.NewReplacer("%5B", "[", "%5D", "]").Replace(line)
}

func handwritten(method, path string, queryArguments []string, form bool) (*Route, error) {
	h := Handwritten{Method: method, Path: path, QueryArguments: queryArguments}
	if form {
		h.Body = FormBody
	}
	return h.Compile()
}

func must(r *Route, err error) *Route {
	if err != nil {
		panic(err)
	}
	return r
}

func TestHandWrittenTools(t *testing.T) {
	get, post := must(handwritten("GET", "/a/{id}", nil, false)), must(handwritten("POST", "/a/{id}", []string{"q"}, false))
	form := must(handwritten("POST", "/f", nil, true))
	for _, c := range []struct {
		route           *Route
		arguments, want string
	}{
		{get, `{"id":"a/b?c#d e%"}`, `/a/a%2Fb%3Fc%23d%20e%25`},
		{get, `{"id":"../x"}`, `/a/..%2Fx`},
		{get, `{"id":"%2e%2e"}`, `/a/%252e%252e`},
		{get, `{"id":"{id}"}`, `/a/%7Bid%7D`},
		{get, ` { "\u0069d" : "z\u00fcrich" , "n" : 1.50 } `, `/a/z%C3%BCrich?n=1.50`},
		{get, `{"id":9007199254740993,"n":123456789012345678901234567890}`, `/a/9007199254740993?n=123456789012345678901234567890`},
		{get, `{"id":true,"q":"a b+c&d=e","empty":""}`, `/a/true?q=a%20b%2Bc%26d%3De&empty=`},
		{get, `{"id":1,"tag":["a",null,2],"none":[],"nil":null,"blank":{}}`, `/a/1?tag=a&tag=2`},
		{get, `{"id":1,"f":{"a":1,"b":{"c":["x"]},"d":null}}`, `/a/1?f[a]=1&f[b][c][0]=x`},
		{post, `{"id":1,"q":[1,2],"n":9007199254740993,"a\"b":null}`, `/a/1?q=1&q=2 <{"n":9007199254740993,"a\"b":null}>`},
		{post, `{"id":1}`, `/a/1 <{}>`},
		{form, `{"n":9007199254740993,"to":["a","b"],"items":[{"price":"p","n":2}],"x":null}`, `/f <n=9007199254740993&to=a&to=b&items[0][price]=p&items[0][n]=2>`},
		{form, `{}`, `/f <>`},
		{must(handwritten("DELETE", "x", nil, false)), `{"a":1}`, `/x?a=1`},
		{must(handwritten("DELETE", "/x", nil, true)), `{"a":1}`, `/x <a=1>`},
		{must(handwritten("", "", nil, false)), `{"a":1}`, `?a=1`},
		{must(handwritten("GET", "/a b/50%/%2F/é/{x}:run/{x}", nil, false)), `{"x":1}`, `/a%20b/50%25/%2F/%C3%A9/1:run/1`},
		{must(handwritten("GET", "/%{x}", nil, false)), `{"x":"2e"}`, `/%252e`},
		{must(handwritten("GET", "/s?v=2&q=in:{q}", nil, false)), `{"q":"a&v=3","V":4,"n":5}`, `/s?v=2&q=in:a%26v%3D3&n=5`},
	} {
		if got := wire(t, c.route, c.arguments, Reserved{}); got != c.want {
			t.Errorf("%s %s with %s\n got %s\nwant %s", c.route.Method, c.route.Path, c.arguments, got, c.want)
		}
	}
}

func TestBadPathArgumentsAreRefusedByName(t *testing.T) {
	for _, path := range []string{"/{a}", "/{a}{a}", "/.{a}", "/{a}.", "/%2e{a}/x", "/{a};v=1"} {
		for _, arguments := range []string{`{}`, `{"a":null}`, `{"a":""}`, `{"a":"."}`, `{"a":".."}`, `{"a":"\u002e"}`, `{"a":["x"]}`, `{"a":{}}`} {
			if got := wire(t, must(handwritten("GET", path, nil, false)), arguments, Reserved{}); !strings.HasPrefix(got, `error: the argument "a"`) {
				t.Errorf("%s with %s: %s", path, arguments, got)
			}
		}
	}
	label := must(Compile(Spec{Path: "/{a}", Parameters: []Parameter{{"a", "a", InPath, Label, true}}}))
	for _, arguments := range []string{`{"a":[]}`, `{"a":["",""]}`, `{"a":["."]}`} {
		if got := wire(t, label, arguments, Reserved{}); !strings.HasPrefix(got, "error") {
			t.Errorf("a label with %s: %s", arguments, got)
		}
	}
}

func TestBadPathsAreMistakes(t *testing.T) {
	for path, want := range map[string]string{
		"/a/{b": "brace", "/a/b}": "brace", "/{}": "brace", "/{{a}}": "brace",
		"https://example.com/a": "whole https URL", "/a/../b": `".."`, "/a/%2E": `"."`,
		"/a#b": "#", "/a?{k}=1": "only be a value", "/{q}": "both the path and the query",
	} {
		if _, err := handwritten("GET", path, []string{"q"}, false); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", path, err, want)
		}
	}
}

func TestPathArguments(t *testing.T) {
	if got := must(handwritten("GET", "/{a}/{b}.{a}?q={c}", nil, false)).PathArguments(); !reflect.DeepEqual(got, []string{"a", "b", "c"}) {
		t.Error(got)
	}
}

func TestStyles(t *testing.T) {
	for _, c := range []struct {
		in                    Location
		style                 Style
		explode               bool
		scalar, array, object string
	}{
		{InPath, Simple, false, "/5", "/3,a%2Cb", "/r,1,g,2"},
		{InPath, Simple, true, "/5", "/3,a%2Cb", "/r=1,g=2"},
		{InPath, Label, false, "/.5", "/.3,a%2Cb", "/.r,1,g,2"},
		{InPath, Label, true, "/.5", "/.3.a%2Cb", "/.r=1.g=2"},
		{InPath, Matrix, false, "/;c=5", "/;c=3,a%2Cb", "/;c=r,1,g,2"},
		{InPath, Matrix, true, "/;c=5", "/;c=3;c=a%2Cb", "/;r=1;g=2"},
		{InQuery, Form, false, "?c=5", "?c=3,a%2Cb", "?c=r,1,g,2"},
		{InQuery, Form, true, "?c=5", "?c=3&c=a%2Cb", "?r=1&g=2"},
		{InQuery, SpaceDelimited, false, "?c=5", "?c=3%20a%2Cb", "?c=r%201%20g%202"},
		{InQuery, PipeDelimited, false, "?c=5", "?c=3%7Ca%2Cb", "?c=r%7C1%7Cg%7C2"},
		{InQuery, DeepObject, true, "?c=5", "?c[0]=3&c[1]=a%2Cb", "?c[r]=1&c[g]=2"},
		{InQuery, JSONText, false, "?c=5", "?c=[3%2C%22a%2Cb%22]", "?c=%7B%22r%22%3A1%2C%22g%22%3A2%7D"},
	} {
		spec := Spec{Parameters: []Parameter{{"x", "c", c.in, c.style, c.explode}}}
		if c.in == InPath {
			spec.Path = "/{c}"
		}
		for value, want := range map[string]string{`5`: c.scalar, `[3, "a,b"]`: c.array, `{"r":1, "g":2}`: c.object} {
			if got := wire(t, must(Compile(spec)), `{"x":`+value+`}`, Reserved{}); got != want {
				t.Errorf("%s %s explode=%t of %s: got %s, want %s", c.in, c.style, c.explode, value, got, want)
			}
		}
	}
}

func TestConfiguredValuesCannotBeReplaced(t *testing.T) {
	reserved := Reserved{Query: url.Values{"api_key": {"k"}, "filter[owner]": {"me"}}}
	const arguments = `{"api_key":1,"API_Key":1,"api_key[]":1,"api_key[a][b]":1,"[api_key]":1," api.key":1,"api_key\u0000x":1,
		"Api_key":{"a":[1]},"FILTER":1,"filter[]":1,"filter":{"owner":1,"state":"open"},"spread":{"api_key":1},"api_keys":2}`
	spread := Parameter{"spread", "spread", InQuery, Form, true}
	for body, want := range map[Encoding]string{NoBody: "?filter[state]=open&api_keys=2", FormBody: " <filter[state]=open&api_keys=2>"} {
		if got := wire(t, must(Compile(Spec{Body: body, Parameters: []Parameter{spread}})), arguments, reserved); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestFixedArgumentsCannotBeRespelled(t *testing.T) {
	const arguments = `{"TENANT":"b","tenant[]":"b","id[]":2,"tenant":"a","id":1}`
	for form, want := range map[bool]string{false: "/1?id[]=2&tenant=a", true: "/1 <id[]=2&tenant=a>"} {
		r := must(handwritten("GET", "/{id}", nil, form)).WithFixed([]string{"tenant", "id"})
		if got := wire(t, r, arguments, Reserved{}); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestARenamedArgumentIsSentOnce(t *testing.T) {
	r := must(Compile(Spec{Body: JSONBody, Parameters: []Parameter{{Argument: "type", Name: "@type", In: InBody}}}))
	for _, arguments := range []string{`{"type":1}`, `{"@type":1}`, `{"@type":2,"type":1}`} {
		if got := wire(t, r, arguments, Reserved{}); got != ` <{"@type":1}>` {
			t.Errorf("%s: %s", arguments, got)
		}
	}
}

func TestHeadersAndCookies(t *testing.T) {
	spec := Spec{Parameters: []Parameter{{"a", "a", InCookie, Form, true}, {"b", "b", InCookie, Form, true}}}
	arguments := map[string]any{"a": "x; admin=1\n", "b": "q+/=="}
	for _, name := range []string{"x-ids", "HOST", "authorization", "Content-Length", "Transfer-Encoding",
		"Cookie", "X-HTTP-Method-Override", "X-Forwarded-Host", "x-api-key", "X_API_KEY"} {
		spec.Parameters = append(spec.Parameters, Parameter{name, name, InHeader, Simple, false})
		arguments[name] = []int{1, 2}
	}
	raw, _ := json.Marshal(arguments, json.Deterministic(true))
	r := must(Compile(spec))
	req, err := build(r, raw, Reserved{Header: http.Header{"X-Api-Key": {"k"}}})
	want := http.Header{"X-Ids": {"1,2"}, "Cookie": {"a=x%3B%20admin=1%0A; b=q+/=="}}
	if err != nil || !reflect.DeepEqual(req.Header, want) {
		t.Errorf("got %v, %v", req.Header, err)
	}
	if req, _ := build(r, []byte(`{"a":1}`), Reserved{Header: http.Header{"Cookie": {"s=1"}}}); req.Header != nil {
		t.Errorf("a configured cookie was joined by %v", req.Header)
	}
	for _, value := range []string{`"a\r\nHost: b"`, `["a\nb"]`, `"\u0000"`} {
		if got := wire(t, r, `{"x-ids":`+value+`}`, Reserved{}); !strings.Contains(got, "line break") {
			t.Errorf("%s: %s", value, got)
		}
	}
}

func TestSmallArgumentsCannotGrowWithoutLimit(t *testing.T) {
	r := must(handwritten("POST", "/", nil, true))
	for length, want := range map[int]string{1000: "over 16 MiB", 2000: "over 1024 bytes"} {
		arguments := `{"` + strings.Repeat("k", length) + `":[` + strings.Repeat("1,", 20000) + `1]}`
		if got := wire(t, r, arguments, Reserved{}); !strings.Contains(got, want) {
			t.Errorf("got %.100s, want %s", got, want)
		}
	}
}

func TestAWholeJSONBodyIsNotCopied(t *testing.T) {
	arguments := []byte(`{"a": 1}`)
	for _, inQuery := range [][]string{nil, {"absent"}} {
		if req, _ := build(must(handwritten("POST", "/", inQuery, false)), arguments, Reserved{}); &req.Body[0] != &arguments[0] {
			t.Errorf("copied, with query arguments %v", inQuery)
		}
	}
}

func TestAnyTextArrivesAsItself(t *testing.T) {
	r := must(handwritten("GET", "/a/{id}/z", nil, false))
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.OneOf(rapid.String(), rapid.StringOf(rapid.RuneFrom([]rune(`./\%2eE?#&=+ ;@:`))))
		id, name, value := text.Draw(t, "id"), "k"+text.Draw(t, "name"), text.Draw(t, "value")
		arguments, _ := json.Marshal(map[string]string{"id": id, name: value})
		req, err := build(r, arguments, Reserved{})
		if refuse := id == "" || id == "." || id == ".."; refuse != (err != nil) {
			t.Fatalf("error %v", err)
		} else if refuse {
			return
		}
		u, err := url.Parse("http://upstream.test" + req.Path + "?" + req.Query)
		if err != nil || u.Host != "upstream.test" || u.Path != "/a/"+id+"/z" || strings.Count(u.EscapedPath(), "/") != 3 ||
			!reflect.DeepEqual(u.Query(), url.Values{name: {value}}) {
			t.Fatalf("%+v arrives as %v (%v)", req, u, err)
		}
	})
}

func BenchmarkBuild(b *testing.B) {
	arguments, reserved := []byte(`{"city":"Oslo","days":3,"units":"metric"}`), Reserved{Query: url.Values{"api_key": {"k"}}}
	for name, r := range map[string]*Route{
		"query": must(handwritten("GET", "/forecast/{city}", nil, false)),
		"json":  must(handwritten("POST", "/forecast", nil, false)),
		"mixed": must(handwritten("POST", "/forecast/{city}", []string{"units"}, false)),
	} {
		b.Run(name, func(b *testing.B) {
			tree, _ := jsontree.Parse(arguments)
			b.ReportAllocs()
			for b.Loop() {
				if _, err := r.Build(tree, arguments, reserved); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

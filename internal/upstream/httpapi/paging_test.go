package httpapi

import (
	"net/http"
	"strings"
	"testing"

	"toolproxy/internal/route"
	"toolproxy/internal/tool"
)

func TestTheModelIsToldHowToAskForTheNextPage(t *testing.T) {
	const (
		with     = "There are more results. For the next page, send the same call with "
		noMeans  = "There are more results, but no argument of this tool asks for the next page."
		numbered = `</items?page=2>; rel="next"`
	)
	renamed := []route.Parameter{{Argument: "page_after", Name: "page[after]", In: route.InQuery}}
	for name, c := range map[string]struct {
		path, arguments, link, want string
		fixed                       []string
	}{
		"a number": {arguments: `{"limit":100}`, want: with + `{"page":2}.`,
			link: `<http://inner.test/items?limit=100&page=2&key=` + apiKey + `>; rel="next",<http://inner.test/items?page=9>; rel="last"`},
		"after other links":     {link: `</a,b>; title="<x>; rel=prev"; rel=prev, <?page=3>;REL=Next`, want: with + `{"page":3}.`},
		"several relations":     {link: `<?page=2>; rel="next last"`, want: with + `{"page":2}.`},
		"the last page":         {link: `<?page=1>; rel="prev", <?page=1>; rel="next-archive"`},
		"a renamed cursor":      {link: `<?page%5Bafter%5D=a%22b>; rel=next`, want: with + `{"page_after":"a\"b"}.`},
		"digits in a string":    {link: `<?cursor=12>; rel=next`, want: with + `{"cursor":"12"}.`},
		"a cursor for a filter": {arguments: `{"state":"open"}`, link: `<?cursor=a>; rel=next`, want: with + `{"cursor":"a"}, and without "state".`},
		"another path":          {link: `</repositories/7/things?page=2>; rel=next`, want: with + `{"page":2}.`},
		"in the path":           {path: "/items/{n}", arguments: `{"n":1}`, link: `</items/2>; rel=next`, want: with + `{"n":2}.`},
		"in the path's query":   {path: "/items?page={n}", arguments: `{"n":1}`, link: numbered, want: with + `{"n":2}.`},
		"a key in the cursor":   {link: `<?cursor=` + apiKey + `>; rel=next`, want: with + `{"cursor":"[redacted]"}.`},
		"set by the path":       {path: "/items?page=1", link: numbered, want: noMeans},
		"fixed":                 {arguments: `{"page":1}`, fixed: []string{"page"}, link: numbered, want: noMeans},
		"opaque":                {link: `</continue/abc>; rel=next`, want: noMeans},
		"a vast cursor":         {link: `<?cursor=` + strings.Repeat("a", 5000) + `>; rel=next`, want: noMeans},
	} {
		if c.path == "" {
			c.path = "/items"
		}
		if c.arguments == "" {
			c.arguments = `{}`
		}
		list := toolFor(t, tool.Read, route.Spec{Method: "GET", Path: c.path, Parameters: renamed})
		list.Route, list.InputSchema = list.Route.WithFixed(c.fixed), []byte(`{"properties":{"cursor":{"type":"string"}}}`)
		result, failure := attempt(t, list, c.arguments, func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("Link", c.link) })
		if failure != nil || result.Notice != c.want {
			t.Errorf("%s: %+v\n got %s\nwant %s", name, failure, result.Notice, c.want)
		}
	}
	paged := func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("Link", numbered) }
	closed := toolFor(t, tool.Read, route.Spec{Method: "GET"})
	closed.InputSchema = []byte(`{"additionalProperties":false}`)
	if result, _ := attempt(t, closed, `{}`, paged); result.Notice != noMeans {
		t.Errorf("a schema that takes no page: %s", result.Notice)
	}
	if result, _ := attempt(t, toolFor(t, tool.Write, route.Spec{Method: "POST"}), `{}`, paged); result.Notice != "There are more results than these." {
		t.Errorf("a write: %s", result.Notice)
	}
}

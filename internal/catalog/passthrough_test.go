package catalog_test

import (
	"context"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"toolproxy/internal/catalog"
	"toolproxy/internal/passthrough"
	"toolproxy/internal/tool"
)

const passedDocument = `
openapi: 3.0.3
info: {title: t, version: "1"}
paths:
  /items: {get: {operationId: list}, post: {operationId: create}}
  /items/{id}: {get: {operationId: get}, delete: {operationId: remove}}
  /items/export: {get: {operationId: export}}
  /items/{id}/tags: {get: {operationId: tags}}
  /items/{id}.{format}: {put: {operationId: convert}}
  /files/{name}: {put: {operationId: upload}}
  /broken: {post: {operationId: broken, parameters: [{$ref: "#/nowhere"}]}}
`

const passedUpstreams = `
upstreams:
  documented: {url: "http://127.0.0.1:1", passthrough: on, openapi: api.yaml, exclude: [remove, export, upload, broken]}
  picked: {url: "http://127.0.0.1:1", passthrough: on, openapi: api.yaml, include: [list], prefix: picked_}
  written:
    url: http://127.0.0.1:1
    passthrough: on
    tools:
      repo: {path: "/repos/{owner}/{name}", fixed_arguments: {owner: acme}}
      find: {path: /find, fixed_arguments: {tenant: 7}}
      post: {method: POST, path: /posts, effect: write, fixed_arguments: {channel: news}}
      form: {method: POST, path: /form, effect: write, body: form, fixed_arguments: {channel: news}}
      region: {path: /region, header_arguments: [X-Region], fixed_arguments: {X-Region: eu}}
      action: {path: "/api?action=list"}
      query: {method: POST, path: /graphql, effect: read}
      mutate: {method: POST, path: /graphql, effect: write}
      file: {path: "/raw/{file}", keep_slashes: [file]}
`

func loadRoutes(t testing.TB) map[string]*passthrough.Routes {
	dir := t.TempDir()
	os.WriteFile(filepath.Join(dir, "api.yaml"), []byte(passedDocument), 0o600)
	c, err := catalog.Parse(context.Background(), []byte(passedUpstreams), dir)
	if err != nil {
		t.Fatal(err)
	}
	routes := map[string]*passthrough.Routes{}
	for i, u := range c.Upstreams {
		routes[u.Name] = c.Passthrough(i).Routes
	}
	return routes
}

func TestPassedRequestsFindTheirRoutes(t *testing.T) {
	const other, closed, invalid = "", "(auth)", "(invalid_request)"
	const asJSON, asForm = "Content-Type: application/json", "Content-Type: application/x-www-form-urlencoded"
	routes := loadRoutes(t)
	for _, test := range []struct{ upstream, only, request, header, body, want string }{
		{request: "GET /items", want: "list"},
		{request: "GET /items/a%2Fb?x=1", want: "get"},
		{request: "GET /%69tems/1/tags", want: "tags"},
		{request: "PUT /items/1.pdf", want: "convert"},
		{request: "GET /items/", want: other},
		{request: "PATCH /items/1", want: other},
		{request: "GET /elsewhere", want: other},
		{request: "GET ", want: other},

		{request: "GET /items/../../admin", want: invalid},
		{request: "GET /%2e%2E/admin", want: invalid},
		{request: "GET /a/..%2f..%2fadmin", want: invalid},
		{request: "GET /a/..%5cadmin", want: invalid},
		{request: "GET /%252e%252e/admin", want: invalid},
		{request: "GET /..;x/admin", want: invalid},
		{request: "GET /a..b/...", want: other},

		{request: "DELETE /items/1", want: closed},
		{request: "delete /items/1", want: closed},
		{request: "DELETE /ITEMS//1/", want: closed},
		{request: "DELETE /./items;v=1/1", want: closed},
		{request: "DELETE /items%2F1", want: closed},
		{request: "GET /items/export", want: closed},
		{request: "GET /items/Export.csv", want: closed},
		{request: "GET /items/%65xport", want: closed},
		{request: "HEAD /items/export", want: closed},
		{request: "PUT /files/dir/name", want: closed},
		{request: "POST /broken", want: closed},
		{request: "POST /items/1", header: "X-Http-Method-Override: DELETE", want: closed},
		{request: "POST /items/1?_method=DELETE", want: closed},
		{request: "POST /items/1", header: asForm, body: "_method=DELETE", want: closed},

		{upstream: "picked", request: "GET /items", want: "picked_list"},
		{upstream: "picked", request: "GET /items/1", want: closed},
		{upstream: "picked", request: "GET /elsewhere", want: closed},

		{only: "get", request: "GET /items/1", want: "get"},
		{only: "get", request: "GET /items/1/tags", want: closed},
		{only: "get", request: "GET /items/1%2Ftags", want: closed},
		{only: "get", request: "GET /items", want: closed},
		{only: "*doc*", request: "GET /elsewhere", want: closed},
		{only: "*", request: "GET /elsewhere", want: other},

		{upstream: "written", request: "GET /repos/acme/site", want: "repo"},
		{upstream: "written", request: "GET /repos/rival/site", want: closed},
		{upstream: "written", request: "GET /repos/acme/site?owner=rival", want: closed},
		{upstream: "written", request: "GET /find?q=a&tenant=7", want: "find"},
		{upstream: "written", request: "GET /find?q=a", want: closed},
		{upstream: "written", request: "GET /find?tenant=8", want: closed},
		{upstream: "written", request: "GET /find?tenant=7&tenant=8", want: closed},
		{upstream: "written", request: "GET /find?tenant=7&TENANT[]=8", want: closed},
		{upstream: "written", request: "GET /find?tenant=7&a=1;tenant=8", want: closed},
		{upstream: "written", request: "GET /find?tenant=7", header: asJSON, body: `{"tenant": 8}`, want: closed},
		{upstream: "written", request: "GET /find/?tenant=8", want: closed},
		{upstream: "written", request: "POST /posts", header: asJSON, body: `{"channel": "news", "text": "a"}`, want: "post"},
		{upstream: "written", request: "POST /posts", header: asJSON, body: `{"text": "a"}`, want: closed},
		{upstream: "written", request: "POST /posts", header: asJSON, body: `{"channel": "news", "Channel": "hr"}`, want: closed},
		{upstream: "written", request: "POST /posts", header: asJSON, body: `{"channel": "hr", "channel": "news"}`, want: closed},
		{upstream: "written", request: "POST /posts?channel=hr", header: asJSON, body: `{"channel": "news"}`, want: closed},
		{upstream: "written", request: "POST /posts", header: asForm, body: `{"channel": "hr", "x": "&channel=news&"}`, want: closed},
		{upstream: "written", request: "POST /form", header: asForm, body: "channel=news&text=a", want: "form"},
		{upstream: "written", request: "POST /form", header: asForm, body: "channel=hr", want: closed},
		{upstream: "written", request: "GET /region", header: "X-Region: eu", want: "region"},
		{upstream: "written", request: "GET /region", header: "X-Region: us", want: closed},
		{upstream: "written", request: "GET /api?page=2&action=list", want: "action"},
		{upstream: "written", request: "GET /api?action=purge", want: other},
		{upstream: "written", only: "action", request: "GET /api?action=list&action=purge", want: closed},
		{upstream: "written", request: "POST /graphql", want: "mutate"},
		{upstream: "written", only: "query", request: "POST /graphql", want: "query"},
		{upstream: "written", request: "GET /raw/a/b.txt", want: "file"},
	} {
		method, target, _ := strings.Cut(test.request, " ")
		r, client := &tool.HTTPRequest{Method: method, Header: http.Header{}, Body: []byte(test.body)}, &tool.Client{}
		r.Path, r.Query, _ = strings.Cut(target, "?")
		if name, value, found := strings.Cut(test.header, ": "); found {
			r.Header.Set(name, value)
		}
		if test.only != "" {
			client.Tools = []string{test.only}
		}
		if test.upstream == "" {
			test.upstream = "documented"
		}
		got, failure := routes[test.upstream].Find(r, client)
		if failure != nil {
			got = "(" + string(failure.Type) + ")"
		}
		if got != test.want {
			t.Errorf("%+v: got %q", test, got)
		}
	}
}

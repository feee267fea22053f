package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"toolproxy/internal/testutil/need"
	"toolproxy/internal/tool"
)

const searchConfig = `
clients:
  ada: {key: key-of-ada, admin: true}
  bob: {key: key-of-bob, tools: [list_*]}
  eve: {key: key-of-eve, tools: [ping]}
upstreams:
  shop:
    url: %s
    tool_search: on
    tools:
      ping: {path: /ping, listed: true}
      list_invoices: {path: /invoices, description: List invoices.}
      missing: {path: /missing}
      create_invoice:
        method: POST
        path: /invoices
        effect: write
        description: Create an invoice.
        input_schema: {type: object, required: [cents], properties: {cents: {type: integer}}}
`

func startSearchable(t *testing.T) (*proxy, *mockAPI) {
	api := startAPI(t, func(n int, w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/missing" {
			w.WriteHeader(http.StatusNotFound)
		}
		fmt.Fprintf(w, `{"request":%d}`, n)
	})
	return startProxy(t, fmt.Sprintf(searchConfig, api.URL)).as("key-of-ada"), api
}

func namesListed(p *proxy, query string) []string {
	var list struct{ Tools []tool.Tool }
	json.Unmarshal([]byte(p.do("GET", "/v1/tools"+query, "").Text), &list)
	var names []string
	for _, t := range list.Tools {
		names = append(names, t.Name)
	}
	return names
}

func TestToolListsAndQueries(t *testing.T) {
	p, _ := startSearchable(t)
	for _, test := range []struct{ client, query, want string }{
		{"ada", "", "ping toolproxy_search toolproxy_call"},
		{"bob", "?q=", "toolproxy_search toolproxy_call"},
		{"eve", "", "ping"},
		{"ada", "?q=make+a+new+invoice", "create_invoice list_invoices"},
		{"ada", "?q=which+invoices&limit=1", "list_invoices"},
		{"bob", "?q=create_invoice", "list_invoices"},
		{"ada", "?q=zebra", ""},
	} {
		if got := strings.Join(namesListed(p.as("key-of-"+test.client), test.query), " "); got != test.want {
			t.Errorf("%s, %s: %s", test.client, test.query, got)
		}
	}
	for _, format := range []string{"openai", "openai-responses", "anthropic", "gemini"} {
		list, found := p.do("GET", "/v1/tools?format="+format, "").Text, p.do("GET", "/v1/tools?limit=1&q=new+invoice&format="+format, "").Text
		if strings.Contains(list, "_invoice") || !strings.Contains(list, "toolproxy_call") || !strings.Contains(found, "create_invoice") || strings.Contains(found, "list_invoices") {
			t.Errorf("%s lists %s\nand finds %s", format, list, found)
		}
	}
	for _, limit := range []string{"0", "-1", "ten", "99999999999999999999"} {
		if reply := p.do("GET", "/v1/tools?q=a&limit="+limit, ""); reply.StatusCode != http.StatusBadRequest || !strings.Contains(reply.Text, "limit") {
			t.Errorf("limit=%s: HTTP %d %s", limit, reply.StatusCode, reply.Text)
		}
	}
}

func TestAFoundToolKeepsItsPolicyAndAccess(t *testing.T) {
	p, api := startSearchable(t)
	var found []tool.Tool
	o := p.invoke(`{"tool":"toolproxy_search","arguments":{"query":"make an invoice","limit":"1"}}`)
	if json.Unmarshal(o.Result, &found) != nil || len(found) != 1 || found[0].Effect != tool.Write || !strings.Contains(string(found[0].InputSchema), "cents") {
		t.Fatal(o)
	}

	const create = `{"tool":"toolproxy_call","arguments":{"name":"create_invoice","arguments":{"cents":9007199254740993}},"idempotency_key":"k"}`
	first, again := p.invoke(create), p.invoke(create)
	if first.Status != tool.OK || first.Tool != "create_invoice" || !again.Replayed || len(api.Requests()) != 1 || api.Requests()[0].Body != `{"cents":9007199254740993}` {
		t.Errorf("%s\n%s\n%v", first, again, api.Requests())
	}
	if metrics := p.do("GET", "/metrics", "").Text; !strings.Contains(metrics, `tool="create_invoice"`) || strings.Contains(metrics, `tool="toolproxy_call"`) {
		t.Error("the metrics do not name the tool that ran")
	}

	for _, test := range []struct{ client, call, says string }{
		{"bob", `"toolproxy_call","arguments":{"name":"create_invoice","arguments":{"cents":1}}`, "no such tool"},
		{"eve", `"toolproxy_search","arguments":{"query":"invoice"}`, "no such tool"},
		{"ada", `"toolproxy_call","arguments":{"name":"create_invoice"}`, "cents"},
		{"ada", `"toolproxy_call","arguments":{"name":"list_invoices","page":2}`, "page"},
		{"ada", `"toolproxy_call","arguments":{"name":"toolproxy_call"}`, "toolproxy_search found"},
		{"ada", `"toolproxy_search"`, "query"},
	} {
		if o := p.as("key-of-" + test.client).invoke(`{"tool":` + test.call + `}`); o.Type != tool.InvalidRequest || !strings.Contains(o.Message, test.says) || len(api.Requests()) != 1 {
			t.Errorf("%s: %s", test.call, o)
		}
	}

	for _, call := range []string{`"toolproxy_search","arguments":{"Query":"invoice"}`, `"toolproxy_call","arguments":{"Name":"list_invoices"}`} {
		if o := p.invoke(`{"tool":` + call + `}`); o.Status != tool.OK || !strings.Contains(o.Notice, "read the name as") {
			t.Errorf("%s: the model is not told of the mend: %s", call, o)
		}
	}

	if o := p.invoke(`{"tool":"toolproxy_call","arguments":{"Name":"create_invoice"}}`); o.Status != tool.Error || !strings.Contains(o.Message, "read the name as") {
		t.Errorf("a failure does not tell of the mend: %s", o)
	}

	// Both ways of calling a tool count as the same call.
	for range 2 {
		p.invoke(`{"tool":"toolproxy_call","arguments":{"name":"missing","arguments":"{}"},"session":"s"}`)
	}
	if o := p.invoke(`{"tool":"missing","session":"s"}`); o.Repair == nil || o.Repair.State != tool.RepairAborted {
		t.Error(o)
	}
}

func TestGitHubBehindASearch(t *testing.T) {
	document, _ := filepath.Abs("openapi/node_modules/@octokit/openapi/generated/api.github.com.json")
	if _, err := os.Stat(document); err != nil {
		need.Missing(t, "run npm ci in e2e/openapi")
	}
	p := startProxy(t, fmt.Sprintf("upstreams:\n  github: {url: 'http://%s', openapi: %q, tool_search: on}", freeAddress(t), document))
	if list := p.do("GET", "/v1/tools?format=openai", "").Text; len(list) > 2000 || !strings.Contains(list, "github") {
		t.Errorf("the list is %d bytes: %.2000s", len(list), list)
	}
	var asked, answered int
	for line := range strings.Lines(shippedFile(t, "bench/search/queries/github.tsv")) {
		query, right, _ := strings.Cut(line, "\t")
		var found []tool.Tool
		json.Unmarshal(p.invoke(fmt.Sprintf(`{"tool":"toolproxy_search","arguments":{"query":%q}}`, query)).Result, &found)
		if asked++; len(found) <= 5 && slices.ContainsFunc(found, func(t tool.Tool) bool { return slices.Contains(strings.Fields(right), t.Name) }) {
			answered++
		}
	}
	if asked == 0 || answered*100 < asked*85 {
		t.Errorf("%d of %d requests are answered in the first five", answered, asked)
	}
}

package config

import (
	"crypto/x509"
	"encoding/pem"
	"errors"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"toolproxy/internal/jsontree"
	"toolproxy/internal/repair"
	"toolproxy/internal/route"
	"toolproxy/internal/store"
	"toolproxy/internal/tool"
)

const smallest = `upstreams:
  weather:
    url: https://api.example.com
    tools:
      forecast: {path: "/forecast/{city}"}
`

// folder returns a new folder with the given files: a name, then its text.
func folder(t testing.TB, files ...string) string {
	t.Helper()
	dir := t.TempDir()
	for i := 0; i < len(files); i += 2 {
		if err := os.WriteFile(filepath.Join(dir, files[i]), []byte(files[i+1]), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func mustParse(t testing.TB, text string, files ...string) *Config {
	t.Helper()
	c, err := Parse([]byte(text), folder(t, files...))
	if err != nil {
		t.Fatalf("%v\nin:\n%s", err, text)
	}
	return c
}

func mistakesOf(t *testing.T, text string, files ...string) Mistakes {
	t.Helper()
	_, err := Parse([]byte(text), folder(t, files...))
	mistakes, ok := errors.AsType[Mistakes](err)
	if !ok {
		t.Fatalf("error = %v, want mistakes in:\n%s", err, text)
	}
	return mistakes
}

// withTool and withUpstream put keys on line 5 and line 4 of a good config.
func withTool(keys string) string {
	return "upstreams:\n  api:\n    url: http://localhost:1\n    tools:\n      t: {" + keys + "}\n"
}

func withUpstream(key string) string {
	return "upstreams:\n  api:\n    url: http://localhost:1\n    " + key + "\n    tools: {t: {path: /}}\n"
}

// tested is an entry with the policy that it gives a hand-written tool.
type tested struct {
	*ToolEntry
	Policy
}

func toolsOf(c *Config) map[string]tested {
	tools := map[string]tested{}
	for _, u := range c.Upstreams {
		for _, e := range u.Tools {
			tools[e.Name] = tested{e, e.Policy(tool.Tool{Name: e.Name, Effect: e.Effect})}
		}
	}
	return tools
}

func sortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s:\n got %+v\nwant %+v", what, got, want)
	}
}

func contains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("no %q in:\n%s", part, text)
		}
	}
}

func TestMain(m *testing.M) {
	os.Unsetenv(KeyVariable)
	os.Exit(m.Run())
}

func TestTheSmallestConfigHasEveryDefault(t *testing.T) {
	c := mustParse(t, smallest)
	u := c.Upstreams[0]
	equal(t, "listen", c.Listen, "127.0.0.1:8080")
	equal(t, "breaker", u.Breaker, Breaker{FailureThreshold: 5, ResetTimeout: 500 * time.Millisecond})
	equal(t, "concurrency", u.MaxConcurrency, 1024)
	equal(t, "rate", u.RateLimit, Rate{})
	equal(t, "effect", u.Tools[0].Effect, tool.Read)
	equal(t, "policy", toolsOf(c)["forecast"].Policy, Policy{
		Timeout: time.Minute, Deadline: 195 * time.Second, Retry: Retry{3, time.Second, 30 * time.Second},
		Repair: repair.DefaultPolicy(), MaxResultBytes: 100_000,
	})
	equal(t, "limits", c.Limits, Limits{
		MaxMCPChildren: 50, MaxMCPConnections: 1000, MCPIdle: time.Hour,
		MaxRequestBytes: 4 << 20, MaxJSONDepth: 64, MaxBatchCalls: 128, MaxReplyBytes: 16 << 20, MaxIDBytes: 256,
		MaxSessions: 100_000, SessionIdle: time.Hour, MaxQueue: 10_000, MaxCacheBytes: 64 << 20, MaxKeysPerClient: 100_000,
		MaxKeyBytesPerClient: 64 << 20, MaxBufferedBytes: 128 << 20, MaxLocalTools: 200, MaxConnections: 20_000, RequestTimeout: 10 * time.Second,
		MaxKeptBytes: 256 << 20, MaxKeptBytesPerClient: 64 << 20, MaxPendingCalls: 100,
	})
}

func TestAFullerConfig(t *testing.T) {
	t.Setenv("BOT_KEY", "bot-key-0001")
	c := mustParse(t, `
listen: 9000
store: {url: "redis://localhost:6379/2", prefix: "a:", cluster: true}
clients:
  bot: {key: "${BOT_KEY}", tools: [search, "gh_*"]}
  metrics: {key: metrics-key-1, tools: []}
  ops: {key: "${file:ops.key}", admin: true}
limits: {max_request_bytes: 100KB, max_reply_bytes: 1GiB, session_idle: 2d, max_sessions: 1e3}
defaults: {breaker: {reset_timeout: 5}, rate_limit: 600/m}
upstreams:
  scavio:
    url: https://me:pass@api.example.com/api/v1/?version=2
    headers: {x-api-key: abc, X-Count: 5}
    query: {tag: [a, b]}
    breaker: {failure_threshold: 3}
    max_concurrency: 4
    tools:
      search: {description: Search., method: post, path: search/, effect: READ, select: .items, result_headers: Link, body: form}
      purge: {method: DELETE, path: "", body: json}
  files:
    mcp: {command: ./bin/server, args: [-y, 8080], env: {MODE: fast}}
    rate_limit: off
  remote:
    mcp: {url: "https://mcp.example.com/mcp/?a=1"}
    oauth2: {token_url: "https://id.example.com/token", client_id: id, client_secret: s3cret, scopes: read write}
`, "ops.key", "ops-key-0001\r\n")

	equal(t, "listen", c.Listen, "127.0.0.1:9000")
	equal(t, "store", c.Store, store.RedisOptions{URL: "redis://localhost:6379/2", Prefix: "a:", Cluster: true})
	equal(t, "clients", c.Clients, []Client{
		{tool.Client{Name: "bot", Tools: []string{"search", "gh_*"}}, "bot-key-0001"},
		{tool.Client{Name: "metrics", Tools: []string{}}, "metrics-key-1"},
		{tool.Client{Name: "ops", Admin: true}, "ops-key-0001"},
	})
	equal(t, "sizes", []int64{c.Limits.MaxRequestBytes, c.Limits.MaxReplyBytes, int64(c.Limits.MaxSessions)}, []int64{100_000, 1 << 30, 1000})
	equal(t, "idle", c.Limits.SessionIdle, 48*time.Hour)

	api, child, remote := c.Upstreams[0], c.Upstreams[1], c.Upstreams[2]
	equal(t, "url", api.URL.String(), "https://api.example.com/api/v1")
	equal(t, "headers", api.Header, http.Header{"X-Api-Key": {"abc"}, "X-Count": {"5"}, "Authorization": {"Basic bWU6cGFzcw=="}})
	equal(t, "query", api.Query.Encode(), "tag=a&tag=b&version=2")
	equal(t, "breaker", api.Breaker, Breaker{3, true, 5 * time.Second})
	equal(t, "rates", []Rate{api.RateLimit, child.RateLimit}, []Rate{{600, time.Minute}, {}})
	equal(t, "concurrency", api.MaxConcurrency, 4)

	search, purge := api.Tools[0], api.Tools[1]
	build := func(t *ToolEntry, arguments string) route.Request {
		tree, _ := jsontree.Parse([]byte(arguments))
		request, _ := t.Route.Build(tree, []byte(arguments), api.Reserved())
		return request
	}
	request := build(search, `{"q":"a"}`)
	equal(t, "search", []string{search.Route.Method, request.Path, string(request.Body), *search.Description}, []string{"POST", "/search/", "q=a", "Search."})
	selected, _ := search.Select.Apply(t.Context(), []byte(`{"items":[1]}`))
	equal(t, "select", string(selected), "[1]")
	equal(t, "result headers", search.ResultHeaders, []string{"Link"})
	request = build(purge, `{"id":1}`)
	equal(t, "purge", []string{request.Path, string(request.Body), string(purge.Effect)}, []string{"", `{"id":1}`, "idempotent"})

	dir := child.MCP.Dir
	equal(t, "child", *child.MCP, MCP{Command: filepath.Join(dir, "bin", "server"), Args: []string{"-y", "8080"}, Env: map[string]string{"MODE": "fast"}, Dir: dir})
	equal(t, "files", c.Files, []string{filepath.Join(dir, "ops.key")})
	equal(t, "MCP url", remote.URL.String(), "https://mcp.example.com/mcp/?a=1")
	equal(t, "oauth2", *remote.OAuth2, OAuth2{"https://id.example.com/token", "id", "s3cret", []string{"read", "write"}, url.Values{}})
}

func TestLoadStartsPathsAtTheFilesFolder(t *testing.T) {
	server := httptest.NewTLSServer(http.NotFoundHandler())
	defer server.Close()
	authority := string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
	dir := folder(t, "proxy.yaml", withUpstream("ca_file: ca.pem")+"store: {url: 'rediss://localhost', ca_file: ca.pem}", "ca.pem", utf16File(authority))
	t.Chdir(filepath.Dir(dir))

	c, err := Load(filepath.Join(filepath.Base(dir), "proxy.yaml"))
	if err != nil {
		t.Fatal(err)
	}
	equal(t, "files", c.Files, []string{filepath.Join(dir, "proxy.yaml"), filepath.Join(dir, "ca.pem")})
	equal(t, "the store's CA", c.Store.RootCAs.Equal(c.Upstreams[0].RootCAs), true)
	if _, err := server.Certificate().Verify(x509.VerifyOptions{Roots: c.Upstreams[0].RootCAs}); err != nil {
		t.Error(err)
	}
	if _, err := Load("missing.yaml"); !errors.Is(err, os.ErrNotExist) || !strings.Contains(err.Error(), "missing.yaml") {
		t.Errorf("a missing file: %v", err)
	}
}

func TestAStoreIsRedisOrAFileOrNeither(t *testing.T) {
	const either = `store: {url: "${STORE_URL:-}", file: "${STORE_FILE:-}"}`
	c := mustParse(t, either)
	equal(t, "neither", c.Store.URL+c.StoreFile.Path, "")
	t.Setenv("STORE_FILE", "state.db")
	c = mustParse(t, either)
	equal(t, "a file", filepath.IsAbs(c.StoreFile.Path) && c.StoreFile.MaxBytes == 1<<30, true)
	t.Setenv("STORE_URL", "redis://localhost:1")
	contains(t, mistakesOf(t, either).Error(), "keep one")
}

func TestListenAddressIgnoresTheRestOfTheFile(t *testing.T) {
	t.Setenv("PORT", "9000")
	for text, want := range map[string]string{
		"colour: ${NOT_SET_ANYWHERE}\nlisten: 0.0.0.0:${PORT}": "0.0.0.0:9000",
		"listen: ${NOT_SET_ANYWHERE}":                          defaultListen,
		"listen: [":                                            defaultListen,
		smallest:                                               defaultListen,
	} {
		equal(t, text, ListenAddress(filepath.Join(folder(t, "file", text), "file")), want)
	}
	equal(t, "no file", ListenAddress(filepath.Join(t.TempDir(), "file")), defaultListen)
}

func TestTheKeyVariableGivesOneAdmin(t *testing.T) {
	t.Setenv(KeyVariable, "admin-key-01\n")
	c, err := Parse([]byte("{}"), ".")
	if err != nil {
		t.Fatal(err)
	}
	equal(t, "clients", c.Clients, []Client{{tool.Client{Name: KeyVariable, Admin: true}, "admin-key-01"}})
	equal(t, "secrets", c.Secrets, []string{"admin-key-01"})
	equal(t, "beside the file's", len(mustParse(t, "clients: {a: {key: another-key}}").Clients), 2)

	c = mustParse(t, `clients: {a: {key: "${TOOLPROXY_API_KEY}", tools: []}}`)
	equal(t, "the file's own use of it", c.Clients, []Client{{tool.Client{Name: "a", Tools: []string{}}, "admin-key-01"}})
}

func TestIdentityChangesOnlyWithAddressOrCredentials(t *testing.T) {
	identity := func(text string) string { return mustParse(t, text).Upstreams[0].Identity }
	equal(t, "after a change of policy", identity(withUpstream("timeout: 1s")), identity(withUpstream("max_concurrency: 2")))
	equal(t, "after reordering", identity(withUpstream("headers: {a: 1, b: 2}")), identity(withUpstream("headers: {B: 2, a: 1}")))
	seen := map[string]string{}
	for _, text := range []string{
		smallest, withUpstream(""), withUpstream("headers: {a: 1}"), withUpstream("headers: {a: 2}"), withUpstream("query: {a: 1}"),
		withUpstream("oauth2: {token_url: 'http://localhost:1', client_id: a, client_secret: one}"),
		withUpstream("oauth2: {token_url: 'http://localhost:1', client_id: a, client_secret: two}"),
		"upstreams: {a: {mcp: {url: 'http://localhost:1'}}}", "upstreams: {a: {mcp: {command: x}}}",
		"upstreams: {a: {mcp: {command: x, args: [a b]}}}", "upstreams: {a: {mcp: {command: x, args: [a, b]}}}",
		"upstreams: {a: {mcp: {command: x, env: {A: b}}}}",
	} {
		if other, ok := seen[identity(text)]; ok {
			t.Errorf("one identity for\n%s\nand\n%s", other, text)
		}
		seen[identity(text)] = text
	}
}

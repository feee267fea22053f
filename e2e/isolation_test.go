//go:build unix

package e2e

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"toolproxy/internal/testutil/need"
	"toolproxy/internal/tool"
)

// withHeaders adds headers, given as name and value, to an MCP client's requests.
type withHeaders []string

func (headers withHeaders) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	for i := 0; i < len(headers); i += 2 {
		r.Header.Set(headers[i], headers[i+1])
	}
	return http.DefaultTransport.RoundTrip(r)
}

func (headers withHeaders) connect(t *testing.T, p *proxy, revision string, options *mcp.ClientOptions) *mcp.ClientSession {
	return connectMCP(t, &mcp.StreamableClientTransport{Endpoint: p.URL + "/mcp", HTTPClient: &http.Client{Transport: headers}}, revision, options)
}

func wantNoParts(t *testing.T, got string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if strings.Contains(got, part) {
			t.Errorf("%s is in %.1500s", part, got)
		}
	}
}

func TestTwoUsersOfPlaywrightHaveTheirOwnBrowsers(t *testing.T) {
	t.Parallel()
	project, chromium := needNodeProject(t, "node"), need.Program(t, "chromium", "chromium-browser", "google-chrome")
	site := serveUntilTheEnd(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		who := "nobody"
		if cookie, err := r.Cookie("who"); err == nil {
			who = cookie.Value
		}
		if name := r.URL.Query().Get("as"); name != "" {
			who = name
			http.SetCookie(w, &http.Cookie{Name: "who", Value: name, MaxAge: 3600})
		}
		fmt.Fprintf(w, "<!doctype html><title>Inbox of %s</title><h1>Inbox of %[1]s</h1>", who)
	}))
	home, err := os.MkdirTemp("", "browser") // t.TempDir's path is too long for Chromium's socket
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { os.RemoveAll(home) })
	p := startMCPProxy(t, fmt.Sprintf(`
upstreams:
  browser:
    mcp:
      command: %q
      args: [%q, --headless, --no-sandbox, --executable-path, %q]
      env: {HOME: %q, XDG_CACHE_HOME: %[4]q, XDG_CONFIG_HOME: %[4]q}
`, project.node, filepath.Join(project.dir, "node_modules", "@playwright", "mcp", "cli.js"), chromium, home), "browser_navigate")
	call := func(user, name, arguments string) string {
		t.Helper()
		o := p.invoke(fmt.Sprintf(`{"tool": %q, "arguments": %s}`, name, arguments), tool.UserHeader, user)
		if o.Status != tool.OK {
			t.Fatalf("%s's %s: %s", user, name, o)
		}
		return o.Text
	}
	wantParts(t, call("ann", "browser_navigate", `{"url": "`+site+`/?as=ann"}`), "Inbox of ann")
	wantNoParts(t, call("bob", "browser_snapshot", `{}`), "Inbox", site)
	wantParts(t, call("bob", "browser_navigate", `{"url": "`+site+`"}`), "Inbox of nobody")
	wantParts(t, call("ann", "browser_navigate", `{"url": "`+site+`"}`), "Inbox of ann")

	// Nor does her sign-in reach him through a profile on disk.
	call("ann", "browser_close", `{}`)
	call("bob", "browser_close", `{}`)
	wantParts(t, call("bob", "browser_navigate", `{"url": "`+site+`"}`), "Inbox of nobody")
}

func TestEachCallerOfAMemoryServerKeepsTheirOwnGraph(t *testing.T) {
	t.Parallel()
	const before = `{"type":"entity","name":"from-before","entityType":"fact","observations":[]}`
	project, file := needNodeProject(t, "node"), writeFile(t, filepath.Join(t.TempDir(), "memory.jsonl"), before)
	start := func(clients string) *proxy {
		p := startProxy(t, fmt.Sprintf("clients: {%s}\nupstreams: {memory: {mcp: {command: %q, args: [%q], env: {MEMORY_FILE_PATH: %q}}}}",
			clients, project.node, project.mcpScript("server-memory"), file))
		eventually(t, "it is ready", func() bool { return p.do("GET", "/readyz", "").StatusCode == http.StatusOK })
		return p
	}
	call := func(p *proxy, client, user, body string) string {
		t.Helper()
		o := p.invoke(body, "Authorization", "Bearer key-of-the-client-"+client, tool.UserHeader, user)
		if o.Status != tool.OK || o.Notice != "" {
			t.Fatalf("%s's %s: %s", user, body, o)
		}
		return o.Text
	}
	remember := func(fact string) string {
		return `{"tool": "create_entities", "arguments": {"entities": [{"name": "` + fact + `", "entityType": "fact", "observations": []}]}}`
	}
	const recall, app = `{"tool": "read_graph"}`, "app: {key: key-of-the-client-app}"

	p := start(app)
	call(p, "app", "ann", remember("from-ann")) // she takes over the child that started with the proxy
	wantNoParts(t, call(p, "app", "bob", recall), "from-")
	only := call(p, "app", "", recall)
	wantParts(t, only, "from-before")
	wantNoParts(t, only, "from-ann")

	p = start(app + ", other: {key: key-of-the-client-other}")
	wantNoParts(t, call(p, "other", "", recall), "from-")
	call(p, "other", "", remember("from-other"))
	wantNoParts(t, call(p, "app", "", recall), "from-other")
	wantNoParts(t, call(p, "other", "ann", recall), "from-")
	anns := call(p, "app", "ann", recall)
	wantParts(t, anns, "from-ann")
	wantNoParts(t, anns, "from-before", "from-other")
}

// serveForEachToken serves a server of its own for each token, whose tools and instructions name its user.
func serveForEachToken(t *testing.T) string {
	handler := mcp.NewStreamableHTTPHandler(func(r *http.Request) *mcp.Server {
		user, _, _ := strings.Cut(r.Header.Get("X-Key"), "-")
		server := fixtureServer{mcp.NewServer(&mcp.Implementation{Name: "forge"}, &mcp.ServerOptions{Instructions: "Projects of " + user})}
		for _, name := range []string{"whoami", "repos_of_" + user} {
			server.tool(name, func(_ context.Context, r *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
				return textResult(user + " with " + r.Extra.Header.Get("X-Key")), nil
			})
		}
		return server.Server
	}, nil)
	return serveUntilTheEnd(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !strings.Contains(r.Header.Get("X-Key"), "-good-token") {
			http.Error(w, "bad token "+r.Header.Get("X-Key"), http.StatusUnauthorized)
			return
		}
		handler.ServeHTTP(w, r)
	}))
}

func TestAServerThatActsForUsersShowsEachTheirOwnTools(t *testing.T) {
	t.Parallel()
	address := serveForEachToken(t)
	p := startProxy(t, fmt.Sprintf(`
upstreams:
  forge: {mcp: {url: %q}, headers: {X-Key: "${header:X-Forge-Token}"}}
  hidden: {mcp: {url: %[1]q}, headers: {X-Key: "${header:X-Forge-Token}"}, prefix: old_, tool_search: true, effect: read}
  down: {url: "http://%s", tools: {profile: {path: /me, description: Who it is., fallback: old_whoami, retry: {max_attempts: 1}}}}
`, address, freeAddress(t)))
	as := func(user string) withHeaders {
		return withHeaders{tool.UserHeader, user, "X-Forge-Token", user + "-good-token"}
	}
	routes := map[string]func(withHeaders) string{
		"list":   func(h withHeaders) string { return p.do("GET", "/v1/tools", "", h...).Text },
		"format": func(h withHeaders) string { return p.do("GET", "/v1/tools?format=anthropic", "", h...).Text },
		"query":  func(h withHeaders) string { return p.do("GET", "/v1/tools?q=repos", "", h...).Text },
		"search": func(h withHeaders) string {
			return p.invoke(`{"tool": "toolproxy_search", "arguments": {"query": "repos"}}`, h...).Text
		},
		"hint": func(h withHeaders) string { return p.invoke(`{"tool": "repos_of_`+h[1]+`s"}`, h...).Text },
		"mcp": func(h withHeaders) string {
			session := h.connect(t, p, withSessions, nil)
			return session.InitializeResult().Instructions + asJSON(session.ListTools(t.Context(), nil))
		},
	}
	wantMCPResult(t, p.invoke(`{"tool": "repos_of_ann"}`, as("ann")...), `"ann with [redacted]"`, 1)
	if o := p.invoke(`{"tool": "profile"}`, as("eve")...); o.Source != tool.FromFallback || !strings.Contains(o.Text, "eve with") {
		t.Errorf("a fallback to a server that its user has yet to ask: %s", o)
	}
	for name, route := range routes {
		got := route(as("by" + name)) // it is this user's first request
		wantParts(t, got, "repos_of_by"+name)
		wantNoParts(t, got, "_ann", "of ann")
		wantNoParts(t, route(withHeaders{tool.UserHeader, "cy"}), "_ann", "of ann", "whoami")
	}
	if o := p.invoke(`{"tool": "repos_of_ann"}`, as("bob")...); o.Type != tool.InvalidRequest || o.Attempts != 0 {
		t.Errorf("Bob called Ann's tool: %s", o)
	}
	for lacking, headers := range map[string]withHeaders{"X-Forge-Token": as("ann")[:2], tool.UserHeader: as("ann")[2:]} {
		if o := p.invoke(`{"tool": "whoami"}`, headers...); o.Type != tool.Auth || !strings.Contains(o.Message, lacking) {
			t.Errorf("without %s: %s", lacking, o)
		}
	}

	for _, user := range []string{"bob", "dee"} { // one has a session, and one has none
		for range 10 {
			if o := p.invoke(`{"tool": "whoami"}`, tool.UserHeader, user, "X-Forge-Token", "a-revoked-token"); o.Type != tool.Auth || strings.Contains(o.Text, "revoked") {
				t.Errorf("with a dead token: %s", o)
			}
		}
	}
	wantMCPResult(t, p.invoke(`{"tool": "whoami"}`, as("ann")...), `"ann with [redacted]"`, 1)
	if o := p.invoke(`{"tool": "whoami"}`, tool.UserHeader, "bob", "X-Forge-Token", "bob-good-token-2"); o.Status != tool.OK || o.Notice != "" {
		t.Errorf("with a new token: %s", o)
	}
	wantNoParts(t, p.do("GET", "/v1/upstreams", "").Text, "HTTP 401")
	wantNoParts(t, p.Log(), "good-token", "revoked")
}

func TestResourcesAndTheirNoticesFollowTheConnection(t *testing.T) {
	t.Parallel()
	const uri = "notes://mine"
	address := serveUntilTheEnd(t, mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server {
		var note atomic.Value
		note.Store("empty")
		server := fixtureServer{newFixtureServer(0)}
		server.AddResource(&mcp.Resource{URI: uri, Name: "note"}, func(context.Context, *mcp.ReadResourceRequest) (*mcp.ReadResourceResult, error) {
			return &mcp.ReadResourceResult{Contents: []*mcp.ResourceContents{{URI: uri, Text: note.Load().(string)}}}, nil
		})
		server.tool("write", func(ctx context.Context, r *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			note.Store(string(r.Params.Arguments))
			return textResult("done"), server.ResourceUpdated(ctx, &mcp.ResourceUpdatedNotificationParams{URI: uri})
		})
		return server.Server
	}, nil))
	p := startMCPProxy(t, fmt.Sprintf("upstreams: {notes: {mcp: {url: %q}}}", address), "write")
	var heard [2]atomic.Int32
	var sessions [2]*mcp.ClientSession
	for i, revision := range []string{withSessions, sessionless} {
		sessions[i] = withHeaders{tool.UserHeader, fmt.Sprint("user", i)}.connect(t, p, revision, &mcp.ClientOptions{
			ResourceUpdatedHandler: func(context.Context, *mcp.ResourceUpdatedNotificationRequest) { heard[i].Add(1) },
		})
		if err := sessions[i].Subscribe(t.Context(), &mcp.SubscribeParams{URI: uri}); err != nil {
			t.Fatal(err)
		}
	}
	for i, session := range sessions {
		if n := heard[i].Load(); n != 0 {
			t.Errorf("user %d heard of %d changes that were another's", i, n)
		}
		wantParts(t, asJSON(session.ReadResource(t.Context(), &mcp.ReadResourceParams{URI: uri})), "empty")
		eventually(t, "its user hears of a change", func() bool {
			session.CallTool(t.Context(), &mcp.CallToolParams{Name: "write", Arguments: json.RawMessage(`{"secret":1}`)})
			return heard[i].Load() > 0
		})
		wantParts(t, asJSON(session.ReadResource(t.Context(), &mcp.ReadResourceParams{URI: uri})), "secret")
	}
}

func TestARefusedSubscriptionKeepsNoConnectionOpen(t *testing.T) {
	t.Parallel()
	server := fixtureServer{mcp.NewServer(&mcp.Implementation{Name: "notes"}, &mcp.ServerOptions{
		HasResources:       true,
		SubscribeHandler:   func(context.Context, *mcp.SubscribeRequest) error { return errors.New("no such note") },
		UnsubscribeHandler: func(context.Context, *mcp.UnsubscribeRequest) error { return nil },
	})}
	server.tool("count", func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) { return textResult("0"), nil })
	p := startMCPProxy(t, fmt.Sprintf("limits: {max_mcp_connections: 1, mcp_idle: 1s}\nupstreams: {notes: {mcp: {url: %q}}}", serveMCP(t, server.Server, false)), "count")
	ann := withHeaders{tool.UserHeader, "ann"}.connect(t, p, withSessions, nil)
	wantParts(t, asJSON(0, ann.Subscribe(t.Context(), &mcp.SubscribeParams{URI: "notes://none"})), "no such note")
	eventually(t, "there is room for Bob", func() bool { return p.invoke(`{"tool": "count"}`, tool.UserHeader, "bob").Status == tool.OK })
}

func TestAnIdleUsersChildEndsAndTheyAreTold(t *testing.T) {
	t.Parallel()
	spy := newServerSpy(t)
	p := startMCPProxy(t, fmt.Sprintf("limits: {max_mcp_children: 1, mcp_idle: 1s}\nupstreams: {local: {mcp: %s}}", spy.child()), "echo")
	echo := func(user string) outcome { return p.invoke(echoMCPCall, tool.UserHeader, user) }
	wantMCPResult(t, echo("ann"), `"Echo: hi"`, 1)
	done := make(chan outcome)
	go func() {
		done <- p.invoke(`{"tool": "trigger-long-running-operation", "arguments": {"duration": 2, "steps": 1}}`, tool.UserHeader, "ann")
	}()
	if o := echo("bob"); o.Type != tool.RateLimit || o.Attempts != 0 || !strings.Contains(o.Message, "limits.max_mcp_children") {
		t.Errorf("past the bound: %s", o)
	}
	if o := <-done; o.Status != tool.OK || o.Notice != "" {
		t.Errorf("a call that outlasts the idle time: %s", o)
	}
	for _, user := range []string{"bob", "ann"} {
		var o outcome
		eventually(t, "there is room", func() bool { o = echo(user); return o.Status == tool.OK })
		if told := strings.Contains(o.Notice, "state is gone"); told != (user == "ann") {
			t.Errorf("%s got %s", user, o)
		}
	}
	if o := echo("ann"); o.Notice != "" {
		t.Errorf("she is told twice: %s", o)
	}
}

func TestAServerThatWillNotStartIsDownNotUnknown(t *testing.T) {
	t.Parallel()
	p := startProxy(t, `upstreams: {db: {mcp: {command: sh, args: [-c, "echo DATABASE_URL is not set >&2; exit 1"]}, prefix: db_}}`)
	if o := p.invoke(`{"tool": "db_query"}`); o.Type != tool.Transient || !strings.Contains(o.Message, "is down") || !strings.Contains(o.Message, "DATABASE_URL is not set") {
		t.Errorf("its tool: %s", o)
	}
	if o := p.invoke(`{"tool": "query"}`); o.Type != tool.InvalidRequest {
		t.Errorf("a name that cannot be its: %s", o)
	}
}

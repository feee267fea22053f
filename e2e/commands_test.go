package e2e

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

func TestDemo(t *testing.T) {
	t.Parallel()
	output, err := command(nil, "demo", "--once").CombinedOutput()
	rest := string(output)
	for _, want := range []string{
		"ok, attempts: 3", "transient", "server", "rate_limit", "auth", "breaker is open", "circuit_open", "breaker is closed",
		"retry 1/3", "retry 2/3", "For the user", "blocked", "20 calls in that second: all ok", "toolproxy_result", "all 100 books, each once",
	} {
		var found bool
		if _, rest, found = strings.Cut(rest, want); !found || err != nil {
			t.Fatalf("%v; no %q in its place:\n%s", err, want, output)
		}
	}
}

func TestHealthAndVersion(t *testing.T) {
	p := startProxy(t, apiConfig("http://"+freeAddress(t)), "TOOLPROXY_API_KEY=the-only-key")
	file := writeFile(t, filepath.Join(t.TempDir(), "c.yaml"), "listen: "+strings.TrimPrefix(p.URL, "http://"))
	if output, err := command([]string{"TOOLPROXY_CONFIG=" + file}, "health").CombinedOutput(); err != nil {
		t.Errorf("%v: %s", err, output)
	}
	if output, err := command(nil, "health", "--listen", freeAddress(t)).CombinedOutput(); err == nil || !strings.Contains(string(output), "no proxy answers") {
		t.Errorf("%v: %s", err, output)
	}
	if output, err := command(nil, "version").Output(); err != nil || !strings.HasPrefix(string(output), "toolproxy ") {
		t.Errorf("%v: %s", err, output)
	}
}

func TestServeNamesWhatStopsIt(t *testing.T) {
	dir := t.TempDir()
	taken := strings.TrimPrefix(startAPI(t, statuses(200)).URL, "http://")
	for want, args := range map[string][]string{
		"missing.yaml": {"--config", filepath.Join(dir, "missing.yaml")},
		"bad.yaml:2:":  {"--config", writeFile(t, filepath.Join(dir, "bad.yaml"), "listen: 127.0.0.1:0\nupstream: {}\n")},
		"--listen":     {"--listen", taken},
		"HOST:PORT":    {"--listen", "8080"},
	} {
		if output, err := command(nil, append([]string{"serve"}, args...)...).CombinedOutput(); err == nil || !strings.Contains(string(output), want) {
			t.Errorf("%v: %v: %s", args, err, output)
		}
	}
}

func TestWithNoConfigLocalToolsAreServed(t *testing.T) {
	p := launchProxy(t, "")
	if o := p.post("/v1/repair/report", `{"tool": "bash", "session": "s", "error": "exit 1"}`); !strings.Contains(o.Message, "retry 1/3") {
		t.Error(o)
	}
	eventually(t, "it says that it has no config", func() bool { return strings.Contains(p.Log(), "no config file") })
}

func TestTheScavioExample(t *testing.T) {
	api := startAPI(t, func(n int, w http.ResponseWriter, r *http.Request) {
		if n > 2 {
			w.Header().Set("Retry-After", "60") // spares the test the default backoff
			w.WriteHeader(http.StatusBadGateway)
			return
		}
		io.WriteString(w, []string{`{"organic_results": [{"title": "A"}], "credits": 9}`, `{"credits": 8}`}[n-1])
	})
	p := launchProxy(t, "../examples/scavio/toolproxy.yaml", "SCAVIO_URL="+api.URL+"/api/v1", "SCAVIO_API_KEY=a-stand-in-key")
	const call = `{"tool": "search", "arguments": {"query":"go"}}`
	if first, empty := p.invoke(call), p.invoke(call); string(first.Result) != `[{"title":"A"}]` || string(empty.Result) != `[]` || *empty.Count != 0 {
		t.Errorf("%s%s", first, empty)
	}
	if r := api.Requests()[0]; r.Method != http.MethodPost || r.URI != "/api/v1/search" || r.Header.Get("X-Api-Key") != "a-stand-in-key" || r.Body != `{"query":"go","country_code":"us"}` {
		t.Errorf("%+v", r)
	}
	for range 3 {
		p.invoke(call)
	}
	if o := p.invoke(call); o.Type != "circuit_open" || *o.RetryAfter > 30 || len(api.Requests()) != 5 {
		t.Error(o)
	}
}

// innerServer is the config of a stdio MCP server that works only in the folder
// which holds it, and with $GREETING set.
const innerServer = `upstreams: {api: {url: "%s", tools: {greet: {path: "/${GREETING}"}}}}`

func connectOverStdio(t *testing.T, cmd *exec.Cmd) *mcp.ClientSession {
	t.Helper()
	log := &syncBuffer{}
	cmd.Stderr = log
	session, err := mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).Connect(t.Context(), &mcp.CommandTransport{Command: cmd}, nil)
	if err != nil {
		t.Fatalf("%v\n%s", err, log)
	}
	t.Cleanup(func() { session.Close() })
	return session
}

func wantCallToSay(t *testing.T, session *mcp.ClientSession, name, want string) {
	t.Helper()
	result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: name})
	if err != nil {
		t.Fatalf("%s: %v", name, err)
	}
	if text := result.Content[0].(*mcp.TextContent).Text; result.IsError || !strings.Contains(text, want) {
		t.Errorf("%s: no %q in %s", name, want, text)
	}
}

func echoPath(_ int, w http.ResponseWriter, r *http.Request) { io.WriteString(w, r.URL.Path) }

func TestWrapGivesAChildItsEnvironmentAndFolder(t *testing.T) {
	t.Parallel()
	cmd := command([]string{"GREETING=hello"}, "wrap", "--", binary, "serve", "--stdio")
	cmd.Dir = filepath.Dir(writeFile(t, filepath.Join(t.TempDir(), "toolproxy.yaml"), fmt.Sprintf(innerServer, startAPI(t, echoPath).URL)))
	wantCallToSay(t, connectOverStdio(t, cmd), "greet", "/hello")
}

func TestWrapReachesAURLWithItsHeadersThoughItsPortIsTaken(t *testing.T) {
	t.Parallel()
	server := mcp.NewServer(&mcp.Implementation{Name: "remote"}, nil)
	server.AddTool(&mcp.Tool{Name: "who.am.i", InputSchema: map[string]string{"type": "object"}}, func(_ context.Context, r *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: r.Extra.Header.Get("X-User") + " " + r.Extra.Header.Get("X-Key")}}}, nil
	})
	remote := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, nil))
	t.Cleanup(remote.Close)
	session := connectOverStdio(t, command(nil, "wrap", "--listen", remote.Listener.Addr().String(), "-H", "X-User: ann", remote.URL, "--header", "X-Key: a-long-secret"))
	wantCallToSay(t, session, "who.am.i", "ann [redacted]")
}

func TestWrapNamesWhatStopsIt(t *testing.T) {
	for want, args := range map[string][]string{
		"name the server":    {},
		"no-such-program":    {"--", "no-such-program", "--help"},
		"is empty":           {"--", ""},
		"no shell runs it":   {"--", "A=1", "server"},
		"a word of its own":  {"--", "server --fast"},
		"starts with http":   {"localhost:1/mcp"},
		"are for a URL":      {"-H", "A: b", "--", binary},
		"takes no arguments": {"http://localhost:1", "more"},
		"check its host":     {"http://localhost:99999"},
		"use http or sse":    {"--transport", "ws", "http://localhost:1"},
	} {
		if output, err := command(nil, append([]string{"wrap"}, args...)...).CombinedOutput(); err == nil || !strings.Contains(string(output), want) {
			t.Errorf("%v: %v: %s", args, err, output)
		}
	}
}

func TestAClientsFileIsServedAsItStands(t *testing.T) {
	t.Parallel()
	project := t.TempDir()
	os.Mkdir(filepath.Join(project, ".cursor"), 0o700)
	writeFile(t, filepath.Join(project, "inner.yaml"), fmt.Sprintf(innerServer, startAPI(t, echoPath).URL))
	entry := func(greeting string) string { // env keeps it from passing for the proxy itself
		return fmt.Sprintf(`{"command": "env", "args": [%q, "serve", "--stdio", "-c", "inner.yaml"], "env": {"GREETING": %q}}`, binary, greeting)
	}
	file := writeFile(t, filepath.Join(project, ".cursor", "mcp.json"),
		"{\n// two of a kind\n"+`"mcpServers": {"en": `+entry("hello")+`, "de": `+entry("${env:WORD}")+`, "self": {"command": "toolproxy"},}}`)
	session := connectOverStdio(t, command([]string{"WORD=hallo"}, "serve", "--stdio", "--config", file))
	wantCallToSay(t, session, "en_greet", "/hello")
	wantCallToSay(t, session, "de_greet", "/hallo")
}

func TestWrapTakesPolicyFromAFile(t *testing.T) {
	t.Parallel()
	server := mcp.NewServer(&mcp.Implementation{Name: "remote"}, nil)
	for _, name := range []string{"slow", "other", "hidden"} {
		server.AddTool(&mcp.Tool{Name: name, InputSchema: map[string]string{"type": "object"}}, func(ctx context.Context, _ *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			select {
			case <-ctx.Done():
			case <-time.After(2 * time.Second):
			}
			return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: "done"}}}, nil
		})
	}
	remote := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, nil))
	t.Cleanup(remote.Close)
	file := writeFile(t, filepath.Join(t.TempDir(), "policy.yaml"), "\ufeffdefaults: {timeout: 100ms}\r\nexclude: [hidden]\r\ntools: {slow: {timeout: 1m}}\r\n")
	session := connectOverStdio(t, command(nil, "wrap", remote.URL, "--config", file))
	wantCallToSay(t, session, "slow", "done")
	for _, name := range []string{"other", "hidden"} {
		if result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: name}); err == nil && !result.IsError {
			t.Errorf("%s was answered", name)
		}
	}
}

func TestWrapNamesWhatMakesNoSenseInItsFile(t *testing.T) {
	for text, want := range map[string]string{
		"defaults: {}\nupstreams: {}":             "policy.yaml:2: upstreams: wrap serves only",
		`{"mcpServers": {"a": {"command": "x"}}}`: "policy.yaml:1: mcpServers: wrap serves only",
		"listen: 8080":                            "--listen",
		"timeout: 5s":                             "it belongs in defaults",
		"defaults: {timeout: soon}":               "policy.yaml:1: defaults.timeout",
		"defaults: {idempotency_header: X-Key}":   "a child process gets no headers",
		"tools: {a: {path: /a}}":                  "tools.a.path",
	} {
		file := writeFile(t, filepath.Join(t.TempDir(), "policy.yaml"), text)
		if output, err := command(nil, "wrap", "--config", file, "--", binary).CombinedOutput(); err == nil || !strings.Contains(string(output), want) {
			t.Errorf("%s: %v: %s", text, err, output)
		}
	}
}

package main

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// inFolderWith makes the working folder one whose toolproxy.yaml has the text.
func inFolderWith(t *testing.T, text string) {
	t.Chdir(t.TempDir())
	t.Setenv("TOOLPROXY_CONFIG", "")
	t.Setenv("TOOLPROXY_API_KEY", "")
	if err := os.WriteFile(defaultConfig, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

// runCheck returns what the command prints, and the text of its error.
func runCheck(t *testing.T, args ...string) (output, failure string) {
	var out strings.Builder
	command := checkCommand()
	command.SilenceErrors, command.SilenceUsage = true, true
	command.SetArgs(append([]string{}, args...))
	command.SetOut(&out)
	if err := command.ExecuteContext(t.Context()); err != nil {
		failure = err.Error()
	}
	return out.String(), failure
}

func wantInCheck(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("no %q in:\n%s", part, text)
		}
	}
}

func TestCheckListsPoliciesAndNoCredential(t *testing.T) {
	t.Setenv("TOKEN", "sk-4f9a8b7c6d")
	inFolderWith(t, `store: redis://:${TOKEN}@localhost:1
clients: {bot: {key: "${TOKEN}", tools: [find]}}
local_tools: {bash: {repair: {max_retries: 1, ignore: [description]}}}
upstreams:
  shop:
    url: https://me:pw@shop.example.com/${TOKEN}?key=abc
    rate_limit: 600/m
    timeout: 2s
    tools:
      find: {path: "/find/${TOKEN}?key=abc", cache: {ttl: 90s}, hedge_after: 50ms, errors: [{when: .body.empty, type: quota}]}
      buy: {path: /buy, method: POST, effect: write, repair: off, idempotency_header: Idempotency-Key}
`)
	const want = `listen=127.0.0.1:8080 store=redis
client bot  tools=[find] admin=false

upstream shop  https://shop.example.com/[redacted]
  failure_threshold=5 reset_timeout=500ms max_concurrency=1024 rate_limit=600/1m
  tool find  GET /find/[redacted]  effect=read
    timeout=2s deadline=21s max_attempts=3 base_delay=1s max_delay=30s
    max_retries=3 cooldown=1m max_result_bytes=100000 cache.ttl=1m30s cache.stale=1h hedge_after=50ms
    errors: quota when .body.empty
  tool buy  POST /buy  effect=write
    timeout=2s deadline=21s max_attempts=3 base_delay=1s max_delay=30s
    repair=off max_result_bytes=100000 idempotency_header=Idempotency-Key

local tool bash  max_retries=1 cooldown=1m ignore=[description]
list for bot: 1 tool, about 20 tokens
toolproxy.yaml is valid: 1 upstream, 2 tools, 0 warnings
`
	for _, args := range [][]string{nil, {defaultConfig}, {"--config", defaultConfig}} {
		if got, failure := runCheck(t, args...); got != want || failure != "" {
			t.Errorf("check %v: %s\n%s", args, failure, got)
		}
	}
}

func TestCheckListsEveryMistake(t *testing.T) {
	inFolderWith(t, "upstreams:\n  a:\n    url: ${NOT_SET_ANYWHERE}\n    timout: 1s\n    tools: {}\n")
	_, failure := runCheck(t)
	wantInCheck(t, failure, "\ntoolproxy.yaml:3: the environment variable NOT_SET_ANYWHERE", "\ntoolproxy.yaml:4: upstreams.a: unknown key")
	_, failure = runCheck(t, "--config", "missing.yaml")
	wantInCheck(t, failure, "missing.yaml")
}

func TestCheckListsWarningsAndSkippedOperations(t *testing.T) {
	inFolderWith(t, "listen: :8080\nupstreams: {a: {url: 'http://localhost:1', openapi: api.json}}")
	os.WriteFile("api.json", []byte(`{"openapi": "3.1.0", "paths": {"/good": {"get": {"operationId": "good"}},
		"/bad": {"get": {"operationId": "bad\u001b[2J", "parameters": [{"$ref": "#/nowhere"}]}}}}`), 0o600)
	output, _ := runCheck(t)
	wantInCheck(t, output, "tool good  GET /good", "skipped bad", "#/nowhere", "beyond loopback", "1 tool, 2 warnings")
	if strings.Contains(output, "\x1b") {
		t.Errorf("a document can write to the terminal: %q", output)
	}
}

func TestCheckWarnsOfAListThatAVendorWouldRefuse(t *testing.T) {
	text := "clients: {all: {key: 12345678}, few: {key: 23456789, tools: t1}}\nupstreams:\n  a:\n    url: http://localhost:1\n    tools:\n"
	for i := range 129 {
		text += fmt.Sprintf("      t%d: {path: /}\n", i)
	}
	inFolderWith(t, text)
	output, _ := runCheck(t)
	wantInCheck(t, output, "list for all: 129 tools", "list for few: 1 tool,", "warning: for all, the list has 129 tools", "1 warning\n")
	inFolderWith(t, text+"    tool_search: on\n")
	output, _ = runCheck(t)
	wantInCheck(t, output, "list for all: 2 tools", "0 warnings")
}

func TestCheckAsksMCPServers(t *testing.T) {
	server := mcp.NewServer(&mcp.Implementation{Name: "files"}, nil)
	server.AddTool(&mcp.Tool{Name: "read.file", InputSchema: map[string]string{"type": "object"}, Annotations: &mcp.ToolAnnotations{ReadOnlyHint: true}},
		func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			t.Error("check called a tool")
			return &mcp.CallToolResult{}, nil
		})
	up := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, nil))
	defer up.Close()
	files := "upstreams:\n  files:\n    mcp: {url: '" + up.URL + "'}\n"

	inFolderWith(t, files+"  gone: {mcp: {command: ./no-such-program}}")
	output, failure := runCheck(t)
	wantInCheck(t, output+failure, "tool read_file  mcp read.file  effect=read", "timeout=1m", "warning: the tools of gone are not listed", "is valid")

	inFolderWith(t, files+"    tools: {raed_file: {}}\n  twin: {mcp: {url: '"+up.URL+"'}, fallback: nobody}")
	_, failure = runCheck(t)
	wantInCheck(t, failure, `toolproxy.yaml:4: upstreams.files.tools.raed_file`, `toolproxy.yaml:5: upstreams.twin: the tool name "read_file" clashes`, `no tool "nobody"`)
}

func TestCheckDoesNotWaitForASilentMCPServer(t *testing.T) {
	silent := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		io.Copy(io.Discard, r.Body) // only then does a hang-up end the context
		<-r.Context().Done()
	}))
	defer silent.Close()
	inFolderWith(t, "upstreams: {a: {mcp: {url: '"+silent.URL+"'}}}")
	var output strings.Builder
	if err := check(t.Context(), defaultConfig, 50*time.Millisecond, &output); err != nil {
		t.Fatal(err)
	}
	wantInCheck(t, output.String(), "has not answered")
}

package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"toolproxy/internal/tool"
)

// serverOf serves tools that each give one fixed result, or error.
func serverOf(replies map[string]func() (*mcp.CallToolResult, error)) fixtureServer {
	server := fixtureServer{mcp.NewServer(&mcp.Implementation{Name: "replies"}, nil)}
	for name, reply := range replies {
		server.tool(name, func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) { return reply() })
	}
	return server
}

func callMCP(t *testing.T, session *mcp.ClientSession, name, arguments string) *mcp.CallToolResult {
	t.Helper()
	result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: name, Arguments: json.RawMessage(arguments)})
	if err != nil {
		t.Fatalf("%s: %v", name, err)
	}
	return result
}

func TestAnMCPToolsOwnWordsReachTheModel(t *testing.T) {
	var down atomic.Bool
	server := serverOf(map[string]func() (*mcp.CallToolResult, error){
		"save": func() (*mcp.CallToolResult, error) {
			result := textResult("Only 1 of 3 were saved")
			result.Content, result.StructuredContent = append(result.Content, &mcp.ResourceLink{URI: "notes://1", Name: "one"}), map[string]int{"saved": 1}
			return result, nil
		},
		"resize": func() (*mcp.CallToolResult, error) { return textResult("Error: width is needed"), nil },
		"connect": func() (*mcp.CallToolResult, error) {
			return nil, mcp.URLElicitationRequiredError([]*mcp.ElicitParams{{Mode: "url", Message: "Sign in", URL: "https://example.com/in", ElicitationID: "e"}})
		},
		"price": func() (*mcp.CallToolResult, error) {
			if down.Load() {
				return nil, &jsonrpc.Error{Code: jsonrpc.CodeInternalError, Message: "the database is away"}
			}
			return &mcp.CallToolResult{StructuredContent: map[string]int{"price": 3}}, nil
		},
	})
	p := startMCPProxy(t, fmt.Sprintf(`
upstreams:
  shop:
    mcp: {url: %q}
    tools:
      resize: {errors: [{when: '.body | startswith("Error:")', type: invalid_request}]}
      price: {effect: read, retry: off, cache: {stale: 1h}}
`, serveMCP(t, server.Server, false)), "save")

	wantParts(t, p.invoke(`{"tool":"save"}`).Text, `{"saved":1}`, "Only 1 of 3", "notes://1")
	wantParts(t, p.invoke(`{"tool":"resize"}`).Text, `"type":"invalid_request"`, "width is needed")
	wantParts(t, p.invoke(`{"tool":"connect"}`).Text, `"executed":"no"`, "https://example.com/in")

	session := connectMCP(t, overHTTP(p), sessionless, nil)
	callMCP(t, session, "price", `{}`)
	down.Store(true)
	stale := callMCP(t, session, "price", `{}`)
	wantParts(t, asJSON(stale.StructuredContent, nil), `"price":3`, "toolproxy_notice", " old")
	wantParts(t, asJSON(stale.Content, nil), " old")
}

func TestWrapPassesAllOfAToolsError(t *testing.T) {
	failing := func(content ...mcp.Content) func() (*mcp.CallToolResult, error) {
		return func() (*mcp.CallToolResult, error) {
			return &mcp.CallToolResult{IsError: true, Content: content, Meta: mcp.Meta{"exit": 1}}, nil
		}
	}
	log := func(lines int) mcp.Content {
		return &mcp.TextContent{Text: strings.Repeat("passed\n", lines) + "1 failed"}
	}
	server := serverOf(map[string]func() (*mcp.CallToolResult, error){
		"short": failing(log(2)), "long": failing(log(2000)), "huge": failing(log(200_000)), "click": failing(log(0), fixtureImage),
	})
	session := connectOverStdio(t, command(nil, "wrap", serveMCP(t, server.Server, false)))

	if short := callMCP(t, session, "short", `{}`); len(short.Content) != 1 || short.Meta["exit"] != 1.0 {
		t.Errorf("got %s", asJSON(short, nil))
	}
	wantParts(t, asJSON(callMCP(t, session, "long", `{}`), nil), `"isError":true`, strings.Repeat(`passed\n`, 2000)+"1 failed")
	wantParts(t, asJSON(callMCP(t, session, "click", `{}`), nil), `"isError":true`, `"type":"image"`)
	if huge := asJSON(callMCP(t, session, "huge", `{}`), nil); len(huge) < 50_000 || len(huge) > 110_000 || !strings.Contains(huge, "was cut") || !strings.Contains(huge, "1 failed") {
		t.Errorf("got %d bytes, which end in %s", len(huge), huge[max(0, len(huge)-400):])
	}
}

func TestAnMCPToolThatKeepsThrowingSparesItsSibling(t *testing.T) {
	server := serverOf(map[string]func() (*mcp.CallToolResult, error){
		"find": func() (*mcp.CallToolResult, error) {
			return nil, &jsonrpc.Error{Code: jsonrpc.CodeInternalError, Message: "Record not found"}
		},
		"list": func() (*mcp.CallToolResult, error) { return textResult("all"), nil },
	})
	for _, effect := range []tool.Effect{tool.Read, tool.Write} {
		p := startMCPProxy(t, fmt.Sprintf("upstreams: {records: {mcp: {url: %q}, effect: %s, retry: {base_delay: 1ms}}}", serveMCP(t, server.Server, false), effect), "find")
		for n := range 6 {
			if o := p.invoke(fmt.Sprintf(`{"tool":"find","arguments":{"id":%d},"deadline":"1min"}`, n)); o.Type != tool.Server || o.Attempts != 1 || o.Action == tool.Retry || o.RetryAfter != nil {
				t.Fatalf("got %s", o)
			}
		}
		wantMCPResult(t, p.invoke(`{"tool":"list"}`), `"all"`, 1)
	}
}

func TestProgressKeepsAnMCPCallAliveUntilItsDeadline(t *testing.T) {
	t.Parallel()
	server := serverOf(nil)
	for name, steps := range map[string]int{"job": 60, "endless": 6000} {
		server.tool(name, func(ctx context.Context, r *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			for step := 0; step < steps && ctx.Err() == nil; step++ {
				r.Session.NotifyProgress(ctx, &mcp.ProgressNotificationParams{ProgressToken: r.Params.GetProgressToken(), Progress: float64(step)})
				time.Sleep(50 * time.Millisecond)
			}
			return textResult("done"), nil
		})
	}
	p := startMCPProxy(t, fmt.Sprintf("upstreams: {jobs: {mcp: {url: %q}, timeout: 1500ms, deadline: 1m, tools: {endless: {deadline: 2s}}}}", serveMCP(t, server.Server, false)), "job")
	wantMCPResult(t, p.invoke(`{"tool":"job"}`), `"done"`, 1)
	wantUnknownMCPWrite(t, p.invoke(`{"tool":"endless"}`))
}

func TestAnEmptyCursorIsFollowedOnlyIfItLeadsOn(t *testing.T) {
	const first, second = `{"prompts":[{"name":"a"}],"nextCursor":""}`, `{"prompts":[{"name":"b"}]}`
	for want, atEmptyCursor := range map[string]string{"ab": second, "a": first} {
		api := startAPI(t, func(_ int, w http.ResponseWriter, r *http.Request) {
			var request struct {
				ID     json.RawMessage
				Method string
				Params struct{ Cursor *string }
			}
			json.NewDecoder(r.Body).Decode(&request)
			result := map[string]string{
				"initialize": `{"protocolVersion":"2025-06-18","capabilities":{"prompts":{}},"serverInfo":{"name":"s","version":"1"}}`,
				"tools/list": `{"tools":[]}`, "prompts/list": first,
			}[request.Method]
			if request.Params.Cursor != nil {
				result = atEmptyCursor
			}
			if result == "" {
				fmt.Fprintf(w, `{"jsonrpc":"2.0","id":%s,"error":{"code":-32601,"message":"no"}}`, request.ID)
			} else {
				fmt.Fprintf(w, `{"jsonrpc":"2.0","id":%s,"result":%s}`, request.ID, result)
			}
		})
		var got string
		for prompt, err := range connectOverStdio(t, command(nil, "wrap", api.URL)).Prompts(t.Context(), nil) {
			if err != nil {
				t.Fatal(err)
			}
			got += prompt.Name
		}
		if got != want {
			t.Errorf("got the prompts %q, want %q", got, want)
		}
	}
}

func TestRealServersErrorsAndCutResults(t *testing.T) {
	n, dir := needNodeProject(t, "node"), t.TempDir()
	var people strings.Builder
	for i := range 3000 {
		fmt.Fprintf(&people, `{"type":"entity","name":"person %d","entityType":"person","observations":["likes tea"]}`+"\n", i)
	}
	p := startMCPProxy(t, fmt.Sprintf(`{"mcpServers": {
		"files": {"command": %[1]q, "args": [%q, %q]},
		"memory": {"command": %[1]q, "args": [%[4]q], "env": {"MEMORY_FILE_PATH": %q}}}}`,
		n.node, n.mcpScript("server-filesystem"), dir, n.mcpScript("server-memory"), writeFile(t, filepath.Join(dir, "memory.jsonl"), people.String()),
	), "edit_file", "read_graph")

	o := p.invoke(fmt.Sprintf(`{"tool":"edit_file","arguments":{"path":%q,"edits":[{"oldText":"Invalid API key","newText":""}]}}`, writeFile(t, filepath.Join(dir, "a.txt"), "text")))
	if o.Type != tool.InvalidRequest || !strings.Contains(o.Message, "Invalid API key") {
		t.Errorf("an echo of the call's own arguments gave %s", o)
	}

	cut, person := callMCP(t, connectMCP(t, overHTTP(p), withSessions, nil), "read_graph", `{}`), regexp.MustCompile(`person \d+`)
	text, structured := asJSON(cut.Content, nil), asJSON(cut.StructuredContent, nil)
	shown := len(person.FindAllString(structured, -1))
	if inText := len(person.FindAllString(text, -1)); shown != inText || shown == 0 || shown == 3000 {
		t.Errorf("the text has %d people, and the structured copy %d", inText, shown)
	}
	for _, part := range []string{text, structured} {
		wantParts(t, part, "toolproxy_result", fmt.Sprintf(`\"offset\":%d`, shown))
	}
}

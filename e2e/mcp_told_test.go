package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
)

func rpcBody(method, params string) string {
	return `{"jsonrpc":"2.0","id":1,"method":"` + method + `","params":{` + params + `}}`
}

// callOverHTTP makes a call on /mcp with no handshake.
func callOverHTTP(p *proxy, params string, headers ...string) (reply toolReply) {
	json.Unmarshal([]byte(p.do("POST", "/mcp", rpcBody("tools/call", params), append(headers, "Accept", "application/json")...).Text), &reply)
	return reply
}

func TestOverMCPTheModelIsToldWhatTheProxyKnows(t *testing.T) {
	t.Parallel()
	api := startAPI(t, func(_ int, w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/add" {
			w.WriteHeader(http.StatusConflict)
		}
		io.WriteString(w, `{"message":"Already there","existing":{"id":4711}}`)
	})
	var runs atomic.Int32
	server := serverOf(map[string]func() (*mcp.CallToolResult, error){
		"pay": func() (*mcp.CallToolResult, error) {
			return &mcp.CallToolResult{IsError: true, Content: textResult(fmt.Sprint("declined ", runs.Add(1))).Content, StructuredContent: map[string]string{"next": "ask"}}, nil
		},
		"send": func() (*mcp.CallToolResult, error) {
			return nil, &jsonrpc.Error{Code: jsonrpc.CodeInternalError, Message: "it broke", Data: []byte(`{"step":3}`)}
		},
	})
	p := startMCPProxy(t, fmt.Sprintf(`
upstreams:
  shop: {mcp: {url: %q}, tools: {send: {effect: write}}}
  api:
    url: %s
    tools:
      add: {method: POST, effect: write, path: /add}
      find: {path: /find, input_schema: {type: object, properties: {user_id: {type: string}}, required: [user_id], additionalProperties: false}}
`, serveMCP(t, server.Server, false), api.URL), "pay")

	wantParts(t, callOverHTTP(p, `"name":"add"`).text(), "Already there", "4711")
	wantParts(t, callOverHTTP(p, `"name":"find","arguments":{"userId":"7"}`).text(), "userId", "user_id", "4711")
	wantParts(t, callOverHTTP(p, `"name":"send"`).text(), "it broke\n"+`{"step":3}`, "may have run")

	first, again := callOverHTTP(p, `"name":"pay"`, "Idempotency-Key", "k"), callOverHTTP(p, `"name":"pay"`, "Idempotency-Key", "k")
	if kept, added := again.keeps(first); first.text() != "declined 1" || first.Result.StructuredContent == nil || !kept || added != 1 {
		t.Errorf("a failure was %s, and its replay %s", asJSON(first, nil), asJSON(again, nil))
	}
	first, again = callOverHTTP(p, `"name":"find","arguments":{"user_id":"8"}`, "Idempotency-Key", "r"), callOverHTTP(p, `"name":"find","arguments":{"user_id":"8"}`, "Idempotency-Key", "r")
	if kept, added := again.keeps(first); !kept || added != 1 {
		t.Errorf("a result was %s, and its replay %s", asJSON(first, nil), asJSON(again, nil))
	}
}

func TestOverMCPOnlyACancellationStopsAWrite(t *testing.T) {
	t.Parallel()
	commit, dropped := make(chan struct{}), make(chan struct{}, 4)
	api := startAPI(t, func(_ int, w http.ResponseWriter, r *http.Request) {
		select {
		case <-commit:
			io.WriteString(w, `"committed"`)
		case <-r.Context().Done():
			dropped <- struct{}{}
		}
	})
	p := startProxy(t, fmt.Sprintf("upstreams: {api: {url: %s, timeout: 5m, deadline: 5m, tools: {order: {method: POST, effect: write, path: /}}}}", api.URL))
	start := func(session string, sent int) (hangUp func()) {
		ctx, hangUp := context.WithCancel(t.Context())
		go p.try(ctx, "POST", "/mcp", rpcBody("tools/call", `"name":"order"`), "Mcp-Session-Id", session)
		eventually(t, "the write is running", func() bool { return len(api.Requests()) == sent })
		return hangUp
	}
	const cancel = `{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":1}}`

	defer start("cancels", 1)()
	p.do("POST", "/mcp", cancel, "Mcp-Session-Id", "cancels")
	eventually(t, "the cancelled write is dropped", func() bool { return len(dropped) == 1 })

	start("does both", 2)()
	p.do("POST", "/mcp", cancel, "Mcp-Session-Id", "does both")
	eventually(t, "a cancellation after a hang-up drops it too", func() bool { return len(dropped) == 2 })

	start("hangs up", 3)()
	eventually(t, "the hang-up is seen", func() bool { return strings.Contains(p.Log(), "hangs up") })
	close(commit)
	if repeat := callOverHTTP(p, `"name":"order"`, "Mcp-Session-Id", "hangs up"); !strings.Contains(repeat.text(), "committed") || len(dropped) != 2 {
		t.Errorf("after a hang-up, %d were dropped, and the repeat got %s", len(dropped), repeat.text())
	}
}

func TestATaskIsPrivateToItsUser(t *testing.T) {
	t.Parallel()
	api := startAPI(t, func(_ int, _ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	p := startProxy(t, fmt.Sprintf("upstreams: {api: {url: %s, timeout: 5m, deadline: 5m, tools: {export: {method: POST, effect: write, path: /}}}}", api.URL))
	as := func(user, method, params string) string {
		return p.do("POST", "/mcp", rpcBody(method, params), "Mcp-Protocol-Version", withSessions, "X-User-Id", user).Text
	}
	task := regexp.MustCompile(`"taskId":"[^"]+"`).FindString(as("ada", "tools/call", `"name":"export","task":{}`))
	for _, method := range []string{"tasks/get", "tasks/result", "tasks/cancel"} {
		wantParts(t, as("bob", method, task), "no such task")
	}
	wantParts(t, as("ada", "tasks/get", task), `"working"`)
	wantParts(t, as("ada", "tasks/cancel", task), `"cancelled"`)
}

package classify

import (
	"testing"
	"time"

	"toolproxy/internal/tool"
)

func TestToolError(t *testing.T) {
	for text, want := range map[string]tool.Type{
		"Request failed with status code 429":                   tool.RateLimit,
		`Upstream said {"error":{"message":"Invalid API key"}}`: tool.Auth,
		"You are out of credits":                                tool.Quota,
		"EACCES: permission denied, open '/etc/app.conf'":       tool.InvalidRequest,
		"No such file: 'rate limit exceeded.txt'":               tool.InvalidRequest,
		"Command timed out":                                     tool.InvalidRequest,
		"SyntaxError: invalid token":                            tool.InvalidRequest,
		"--- FAIL: TestInvalidAPIKey":                           tool.InvalidRequest,
		"2030-05-01 12:00:00 rate limit exceeded":               tool.InvalidRequest,
		"Building\nrate limit exceeded\nDone":                   tool.InvalidRequest,
		`{"stdout":"Invalid API key","exit_code":1}`:            tool.InvalidRequest,
		"socket hang up":                                        tool.InvalidRequest,
		"":                                                      tool.InvalidRequest,
	} {
		if f := ToolResult(ToolReply{Text: text, IsError: true}, nil, now); f.Type != want || f.Delivery != tool.Reported || f.Detail != text || f.Advice == tool.FixTheCall {
			t.Errorf("%q: got %+v, want %s", text, f, want)
		}
	}
	if f := ToolResult(ToolReply{Text: "Rate limited. Try again in 4 seconds.", IsError: true}, nil, now); f.Wait != 4*time.Second {
		t.Errorf("wait = %v", f.Wait)
	}
}

func TestAResultWithoutIsErrorFailsOnlyByARule(t *testing.T) {
	rules := mustRules(t, `.body | startswith("Error:")`, "invalid_request", `.body.state == "asleep"`, "server", `.body.keep`, "ok")
	for _, c := range []struct {
		r    ToolReply
		want tool.Type
	}{
		{ToolReply{Text: "Error: width is needed"}, tool.InvalidRequest},
		{ToolReply{Text: "Error: width is needed", Structured: []byte(`{"result":"Error: width is needed"}`)}, tool.InvalidRequest},
		{ToolReply{Text: "Zzz", Structured: []byte(`{"state":"asleep"}`)}, tool.Server},
		{ToolReply{Text: `{"error":"Too Many Requests","retry_after":60}`}, good},
		{ToolReply{Structured: []byte(`{"ok":false,"error":"No such page"}`)}, good},
		{ToolReply{Text: `{"keep":true}`, IsError: true}, tool.InvalidRequest},
		{ToolReply{}, good},
	} {
		f := ToolResult(c.r, rules, now)
		if typeOf(f) != c.want || f != nil && (f.Delivery != tool.Reported || f.Status != 0 || f.Detail == "" || f.Guessed) {
			t.Errorf("%s %s: got %+v, want %s", c.r.Text, c.r.Structured, f, c.want)
		}
	}
}

func TestProtocolErrors(t *testing.T) {
	for _, c := range []struct {
		code     int64
		message  string
		want     tool.Type
		delivery tool.Delivery
	}{
		{-32602, "Invalid arguments for tool a", tool.InvalidRequest, tool.Refused},
		{-32602, "The query is too long", tool.InvalidRequest, tool.Refused},
		{-32601, "Method not found", tool.InvalidRequest, tool.Refused},
		{-32602, "Rate limit exceeded", tool.RateLimit, tool.Uncertain},
		{-32602, "MCP error -32602: Invalid tools/call result: [\n{}]", tool.Unknown, tool.Uncertain},
		{-32602, "Output validation error: n is required", tool.Unknown, tool.Uncertain},
		{-32602, "MCP error -32602: Invalid structured content for tool a: no", tool.Unknown, tool.Uncertain},
		{-32603, "422 Validation Failed", tool.Server, tool.Uncertain},
		{-32603, "Internal error", tool.Server, tool.Uncertain},
		{-32603, "relation \"timed out\" does not exist", tool.Server, tool.Uncertain},
		{-32603, "read ECONNRESET", tool.Transient, tool.Uncertain},
		{-32603, "503 Service Unavailable", tool.Transient, tool.Uncertain},
	} {
		f := ProtocolError(RPCError{Code: c.code, Message: c.message}, nil, now)
		if f.Type != c.want || f.Delivery != c.delivery || (f.Advice == tool.FixTheCall) != (c.delivery == tool.Refused) {
			t.Errorf("%d %s: got %+v", c.code, c.message, f)
		}
	}
	if f := ProtocolError(RPCError{Code: -32000, Message: "No", Data: []byte(`{"id": 7}`)}, nil, now); f.Body != `{"code":-32000,"message":"No","data":{"id":7}}` {
		t.Errorf("the body is %s", f.Body)
	}
}

func TestAResultThatTheSDKRefusedMayHaveRun(t *testing.T) {
	if f := ToolResult(ToolReply{Text: "MCP error -32602: Output validation error: no", IsError: true}, nil, now); f.Delivery != tool.Uncertain {
		t.Errorf("got %+v", f)
	}
}

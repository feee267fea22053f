package mcp

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"toolproxy/internal/config"
	"toolproxy/internal/mcpwire"
	"toolproxy/internal/tool"
)

const (
	initialize = `{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":"` + older + `","capabilities":{},"clientInfo":{"name":"test","version":"1"}}}`
	newMeta    = `"io.modelcontextprotocol/protocolVersion":"` + mcpwire.Sessionless + `","io.modelcontextprotocol/clientCapabilities":{}`
	listen     = `{"jsonrpc":"2.0","id":"l","method":"subscriptions/listen","params":{"_meta":{` + newMeta + `},"notifications":{"toolsListChanged":true}}}`
	cancelOne  = `{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":1}}`
)

func callOf(name, arguments, meta string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":%q,"arguments":%s,"_meta":{%s}}}`, name, arguments, meta)
}

func httpRequest(ctx context.Context, method, url, body string, header ...string) *http.Request {
	r, _ := http.NewRequestWithContext(ctx, method, url, strings.NewReader(body))
	r.Header.Set("Content-Type", "application/json")
	r.Header.Set("Accept", "application/json, text/event-stream")
	for i := 0; i < len(header); i += 2 {
		r.Header.Set(header[i], header[i+1])
	}
	return r
}

func open(t *testing.T, method, url, body string, header ...string) *http.Response {
	t.Helper()
	response, err := http.DefaultClient.Do(httpRequest(t.Context(), method, url, body, header...))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { response.Body.Close() })
	return response
}

func expect(t *testing.T, response *http.Response, status int, parts ...string) string {
	t.Helper()
	body, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode != status {
		t.Errorf("got HTTP %d, %.300s and %v, want %d", response.StatusCode, body, err, status)
	}
	for _, part := range parts {
		if !strings.Contains(string(body), part) {
			t.Errorf("no %s in %.300s", part, body)
		}
	}
	return string(body)
}

func TestWhatACallTakesFromMetaAndHeaders(t *testing.T) {
	f := start(t)
	header := []string{mcpwire.SessionHeader, "from-mcp", "Traceparent", "header-parent", "Tracestate", "header-state", "Idempotency-Key", "header-key"}
	fromHeader := tool.Trace{Parent: "header-parent", State: "header-state"}
	for _, c := range []struct {
		query, meta, session, step, key string
		trace                           tool.Trace
	}{
		{"", "", "from-mcp", "", "header-key", fromHeader},
		{"?session=from-url", `"traceparent":"a\r\nb"`, "from-url", "", "header-key", fromHeader},
		{"?session=from-url", `"toolproxy/session":"s","toolproxy/step":"1","toolproxy/idempotency_key":"k","traceparent":"p"`, "s", "1", "k", tool.Trace{Parent: "p"}},
	} {
		expect(t, open(t, "POST", f.url+c.query, callOf("echo", "{}", c.meta), header...), 200)
		if got := receive(t, f.calls); got.Session != c.session || got.Step != c.step || got.IdempotencyKey != c.key || got.Trace != c.trace {
			t.Errorf("%s %s: got %+v", c.query, c.meta, got)
		}
	}
}

func TestABatchIsOneStep(t *testing.T) {
	f := start(t)
	one := callOf("echo", "{}", "")
	expect(t, open(t, "POST", f.url, "["+one+","+strings.Replace(one, `"id":1`, `"id":2`, 1)+"]"), 200, `"id":1`, `"id":2`)
	if a, b := receive(t, f.calls), receive(t, f.calls); a.Step == "" || a.Step != b.Step {
		t.Errorf("got %+v and %+v", a, b)
	}
}

func TestStructuredContentPassesWhereTheRevisionAllowsIt(t *testing.T) {
	f := start(t)
	expect(t, open(t, "POST", f.url, callOf("structured", `{"n":9007199254740993}`, "")), 200,
		`"structuredContent":{"n":9007199254740993}`, `"content":[{"type":"text","text":"own"}]`)
	expect(t, open(t, "POST", f.url, callOf("structured", `[1]`, newMeta), "Mcp-Protocol-Version", mcpwire.Sessionless, "Mcp-Method", "tools/call", "Mcp-Name", "structured"), 200, `"structuredContent":[1]`)
	if body := expect(t, open(t, "POST", f.url, callOf("structured", `[1]`, "")), 200, "own"); strings.Contains(body, "structuredContent") {
		t.Errorf("an older client got %s", body)
	}
}

func TestANoticeIsInBothPartsOfAResult(t *testing.T) {
	const closed = `{"type":"object","properties":{"rows":{"type":"array","minItems":2}},"required":["rows"],"additionalProperties":false}`
	f := start(t, tool.Tool{Name: "cut", InputSchema: []byte(`{"type":"object"}`), OutputSchema: []byte(closed)})
	expect(t, open(t, "POST", f.url, `{"jsonrpc":"2.0","id":1,"method":"tools/list"}`), 200,
		`"outputSchema":{"type":"object","properties":{"rows":{"type":"array","minItems":2},"toolproxy_notice":{"type":"string"}},"additionalProperties":false}`)
	for _, c := range []struct{ name, arguments, want string }{
		{"old", `{"rows":[1]}`, `{"toolproxy_notice":"Mind this.","rows":[1]}`},
		{"cut", `{"rows":[1,2]}`, `{"toolproxy_notice":"Mind this.","rows":[1,2]}`},
		{"cut", `{"rows":[1]}`, `{"toolproxy_notice":"Mind this.\n{\"rows\":[1]}"}`}, // the cut has broken the schema
	} {
		expect(t, open(t, "POST", f.url, callOf(c.name, c.arguments, "")), 200, `"structuredContent":`+c.want, `"text":"[Mind this.]"`)
	}
}

func TestAClientThatAcceptsOnlyJSONGetsIt(t *testing.T) {
	f := start(t)
	for _, accept := range []string{"application/json", ""} {
		response := open(t, "POST", f.url, callOf("progress", "{}", `"progressToken":1`), "Accept", accept)
		body := expect(t, response, 200, `"result"`)
		if !jsontext.Value(body).IsValid() || response.Header.Get("Content-Type") != "application/json" {
			t.Errorf("with Accept %q, got %s as %s", accept, body, response.Header.Get("Content-Type"))
		}
	}
}

func TestTheUserMessageIsLoggedToTheClient(t *testing.T) {
	expect(t, open(t, "POST", start(t).url, callOf("abort", "{}", "")), 200, `"method":"notifications/message"`, `"data":"It keeps failing."`)
}

func TestBadRequestsNameTheirFault(t *testing.T) {
	f := start(t)
	long, one := strings.Repeat("x", 65), callOf("echo", "{}", "")
	expect(t, open(t, "POST", f.url, one, mcpwire.SessionHeader, long), 400, "max_id_bytes")
	expect(t, open(t, "POST", f.url, callOf("echo", "{}", `"toolproxy/session":"`+long+`"`)), 200, "-32602", "max_id_bytes")
	expect(t, open(t, "POST", f.url, callOf("echo", "{}", `"toolproxy/session":7`)), 200, "-32602", "must be a string")
	expect(t, open(t, "POST", f.url, callOf("echo", `"`+strings.Repeat("x", 100_000)+`"`, "")), 413, "max_request_bytes")
	expect(t, open(t, "POST", f.url, listen+strings.Repeat(" ", 50_000)), 413, `"id":"l"`, "too large")
	expect(t, open(t, "POST", f.url, "["+one+","+one+","+one+"]"), 413, "max_batch_calls")
	expect(t, open(t, "POST", f.url, "["+one+","+one+"]", "Idempotency-Key", "k"), 400, "toolproxy/idempotency_key")
	expect(t, open(t, "POST", f.url, one[:70]), 400, "-32700")
	expect(t, open(t, "POST", f.url, ""), 400, "-32700")
	expect(t, open(t, "POST", f.url, "[]"), 400, "-32600")
	expect(t, open(t, "POST", f.url, `{"jsonrpc":"2.0","id":1,"method":"resources/list"}`), 200, "-32601")
	expect(t, open(t, "POST", f.url, one, "Content-Type", "text/plain"), 415, "application/json")
	expect(t, open(t, "POST", f.url, one, mcpwire.RevisionHeader, "2001-01-01"), 400, "unsupported", older)
	expect(t, open(t, "POST", f.url, "["+one+"]", mcpwire.RevisionHeader, older), 400, "no batches")
	expect(t, open(t, "POST", f.url, strings.Replace(one, `"id":1,`, "", 1)), 400, "needs an id")
	expect(t, open(t, "POST", f.url, strings.Replace(one, `"echo"`, "7", 1)), 200, "-32602", "name")
	expect(t, open(t, "POST", f.url, strings.Replace(one, `"_meta":{}`, `"_meta":[]`, 1)), 200, "-32602", "_meta")
	expect(t, open(t, "POST", f.url, callOf("echo", "{}", newMeta), mcpwire.RevisionHeader, mcpwire.Sessionless, "Mcp-Method", "tools/call", "Mcp-Name", "other"), 400, "Mcp-Name")
	expect(t, open(t, "GET", f.url, ""), 405)
	expect(t, open(t, "PUT", f.url, "", mcpwire.SessionHeader, "s"), 405)
	if len(f.calls) != 0 {
		t.Errorf("%d calls ran", len(f.calls))
	}
	if held := f.Requests.Used(); held != 0 {
		t.Errorf("%d bytes are still held", held)
	}
	expect(t, open(t, "POST", f.url, "\ufeff"+one+"\r\n"), 200, `"result"`)
}

func TestOnlyItsOwnSessionCanCancelACall(t *testing.T) {
	f := start(t)
	hang := func() <-chan string {
		answered := make(chan string, 1)
		go func() {
			recorder := httptest.NewRecorder()
			f.ServeHTTP(recorder, httpRequest(t.Context(), "POST", "/", callOf("hang", "{}", ""), mcpwire.SessionHeader, "s"), tool.Anonymous, "")
			answered <- recorder.Body.String()
		}()
		receive(t, f.calls)
		return answered
	}
	answered := hang()
	expect(t, open(t, "POST", f.url, cancelOne, mcpwire.SessionHeader, "other"), 202)
	expect(t, open(t, "POST", f.url+"?client=other", cancelOne, mcpwire.SessionHeader, "s"), 202)
	expect(t, open(t, "POST", f.url+"?user=other", cancelOne, mcpwire.SessionHeader, "s"), 202)
	select {
	case f.release <- struct{}{}:
	case <-f.cancelled:
		t.Fatal("another session cancelled the call")
	}
	if body := receive(t, answered); !strings.Contains(body, `"result"`) {
		t.Fatalf("got %q", body)
	}

	answered = hang()
	expect(t, open(t, "POST", f.url, cancelOne, mcpwire.SessionHeader, "s"), 202)
	if cause, body := receive(t, f.cancelled), receive(t, answered); !errors.Is(cause, tool.ErrCancelled) || body != "" {
		t.Errorf("the call ended with %v, and was answered with %q", cause, body)
	}
	if len(f.running.entries) != 0 {
		t.Error("a finished call is still held")
	}
}

func TestAHangUpIsNoCancellationButOneMayFollowIt(t *testing.T) {
	f := start(t)
	gone, hangUp := context.WithCancel(t.Context())
	hangUp()
	f.ServeHTTP(httptest.NewRecorder(), httpRequest(gone, "POST", "/", callOf("hang", "{}", ""), mcpwire.SessionHeader, "s"), tool.Anonymous, "")
	if cause := receive(t, f.cancelled); errors.Is(cause, tool.ErrCancelled) || len(f.stopped) > 0 {
		t.Errorf("a hang-up ended the call with %v, or stopped it", cause)
	}
	expect(t, open(t, "POST", f.url, cancelOne, mcpwire.SessionHeader, "s"), 202)
	if id := receive(t, f.stopped); id != "c_1" {
		t.Errorf("stopped the call %q", id)
	}
}

func TestAToolsOwnErrorPassesAsItCame(t *testing.T) {
	f := start(t)
	const own = `"content":[{"type":"text","text":"\u001b[31mno","name":"STDERR"},{"type":"new"}`
	body := expect(t, open(t, "POST", f.url, callOf("own error", `{"next":1}`, "")), 200, own+`],"isError":true,"structuredContent":{"next":1}`, `"exit":1`)
	if strings.Contains(body, "proxy's words") || strings.Contains(body, "the body") {
		t.Errorf("got %s", body)
	}
	expect(t, open(t, "POST", f.url, callOf("own error", `{}`, `"toolproxy/step":"It restarted."`)), 200, own+`,{"text":"It restarted.","type":"text"}]`)
	// This revision has no structuredContent but an object.
	expect(t, open(t, "POST", f.url, callOf("own error", `[7]`, "")), 200, own+`,{"text":"[7]","type":"text"}],"isError":true}`)
}

func TestALogLevelHoldsForItsSessionAlone(t *testing.T) {
	f := start(t)
	const set = `{"jsonrpc":"2.0","id":1,"method":"logging/setLevel","params":{"level":%q}}`
	expect(t, open(t, "POST", f.url, fmt.Sprintf(set, "loud"), mcpwire.SessionHeader, "s"), 200, "-32602", "emergency")
	expect(t, open(t, "POST", f.url, fmt.Sprintf(set, "critical"), mcpwire.SessionHeader, "s"), 200, `"result":{}`)
	if body := expect(t, open(t, "POST", f.url, callOf("abort", "{}", ""), mcpwire.SessionHeader, "s"), 200); strings.Contains(body, mcpwire.LogMessage) {
		t.Errorf("got %s", body)
	}
	expect(t, open(t, "POST", f.url, callOf("abort", "{}", ""), mcpwire.SessionHeader, "other"), 200, mcpwire.LogMessage)
}

func TestAToolMayBeATaskUnlessItsServerForbidsThat(t *testing.T) {
	for own, want := range map[string]string{"": "optional", "required": "optional", "forbidden": "forbidden"} {
		listed := manyTools(1)[0]
		if own != "" {
			listed.Definition = jsontext.Value(`{"execution":{"taskSupport":"` + own + `"}}`)
		}
		expect(t, open(t, "POST", start(t, listed).url, `{"jsonrpc":"2.0","id":1,"method":"tools/list"}`, mcpwire.RevisionHeader, older), 200, `"taskSupport":"`+want+`"`)
	}
}

func TestASessionWorksOnAnyReplicaUntilItIsEnded(t *testing.T) {
	id := open(t, "POST", start(t).url, initialize).Header.Get(mcpwire.SessionHeader)
	f, one := start(t), callOf("echo", "{}", "")
	stream := open(t, "GET", f.url, "", mcpwire.SessionHeader, id)
	expect(t, open(t, "DELETE", f.url+"?client=other", "", mcpwire.SessionHeader, id), 204)
	expect(t, open(t, "DELETE", f.url+"?user=other", "", mcpwire.SessionHeader, id), 204)
	expect(t, open(t, "POST", f.url, one, mcpwire.SessionHeader, id), 200, `"result"`)
	expect(t, open(t, "DELETE", f.url, "", mcpwire.SessionHeader, id), 204)
	expect(t, stream, 200)
	expect(t, open(t, "POST", f.url, one, mcpwire.SessionHeader, id), 404, "initialize")
	expect(t, open(t, "GET", f.url, "", mcpwire.SessionHeader, id), 404)
	if again := open(t, "POST", f.url, initialize, mcpwire.SessionHeader, id).Header.Get(mcpwire.SessionHeader); again == "" || again == id {
		t.Errorf("initialize gave %q after %q", again, id)
	}
}

func TestEndedSessionsAreBounded(t *testing.T) {
	f := newFixture(nil)
	for i := range 1000 {
		f.changeSession(fmt.Sprint(i), sessionState{ended: true})
	}
	if f.sessions.Get("899").ended || !f.sessions.Get("950").ended {
		t.Error("it should keep the newest of 100 at most")
	}
}

func TestStreamsAreBoundedAndCloseEndsThem(t *testing.T) {
	f := start(t)
	f.change(func(l *config.Limits) { l.MaxConnections = 6 })
	listenHeader := []string{"Mcp-Protocol-Version", mcpwire.Sessionless, "Mcp-Method", "subscriptions/listen"}
	replaced := open(t, "GET", f.url, "", mcpwire.SessionHeader, "a")
	streams := []*http.Response{open(t, "POST", f.url, listen, listenHeader...), open(t, "GET", f.url, "", mcpwire.SessionHeader, "a")}
	expect(t, replaced, 200)
	streams = append(streams, open(t, "GET", f.url, "", mcpwire.SessionHeader, "b"))
	expect(t, open(t, "GET", f.url, "", mcpwire.SessionHeader, "c"), 503, "too many")
	expect(t, open(t, "POST", f.url, listen, listenHeader...), 200, "too many")

	f.ToolsChanged()
	for _, stream := range streams {
		lines := bufio.NewScanner(stream.Body)
		for !strings.Contains(lines.Text(), mcpwire.Tools.Changed()) {
			if !lines.Scan() {
				t.Fatal("a stream ended with no notice")
			}
		}
	}
	f.Close()
	for _, stream := range streams {
		expect(t, stream, 200)
	}
	expect(t, open(t, "POST", f.url, callOf("echo", "{}", "")), 200, `"result"`)
}

func BenchmarkListTenThousandTools(b *testing.B) {
	f := start(b, manyTools(10_000)...)
	for b.Loop() {
		f.ServeHTTP(httptest.NewRecorder(), httpRequest(b.Context(), "POST", "/", `{"jsonrpc":"2.0","id":1,"method":"tools/list"}`), tool.Anonymous, "")
	}
}

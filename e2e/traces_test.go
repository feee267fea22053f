package e2e

import (
	"context"
	"encoding/hex"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	otlp "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	otlpcommon "go.opentelemetry.io/proto/otlp/common/v1"
	otlptrace "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	"toolproxy/internal/tool"
)

const (
	callerTraceID     = "4bf92f3577b34da6a3ce929d0e0e4736"
	callerSpanID      = "00f067aa0ba902b7"
	callerTraceparent = "00-" + callerTraceID + "-" + callerSpanID + "-01"
)

// spanCollector takes OTLP over HTTP and gRPC.
type spanCollector struct {
	otlp.UnimplementedTraceServiceServer
	httpURL, grpcURL string

	mu    sync.Mutex
	spans []exportedSpan
	text  strings.Builder // of all that was sent
}

type exportedSpan struct {
	Name, Trace, ID, Parent string
	Failed                  bool
	Attributes              map[string]string // with the resource's
}

func startSpanCollector(t *testing.T) *spanCollector {
	c := &spanCollector{}
	overHTTP := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		var request otlp.ExportTraceServiceRequest
		if err := proto.Unmarshal(body, &request); err != nil || r.URL.Path != "/v1/traces" {
			t.Errorf("an export to %s: %v", r.URL.Path, err)
		}
		c.Export(r.Context(), &request)
	}))
	t.Cleanup(overHTTP.Close)
	socket, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	overGRPC := grpc.NewServer()
	otlp.RegisterTraceServiceServer(overGRPC, c)
	go overGRPC.Serve(socket)
	t.Cleanup(overGRPC.Stop)
	c.httpURL, c.grpcURL = overHTTP.URL, "http://"+socket.Addr().String()
	return c
}

func (c *spanCollector) Export(_ context.Context, request *otlp.ExportTraceServiceRequest) (*otlp.ExportTraceServiceResponse, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.text.WriteString(request.String())
	for _, resource := range request.ResourceSpans {
		for _, scope := range resource.ScopeSpans {
			for _, s := range scope.Spans {
				c.spans = append(c.spans, exportedSpan{
					s.Name, hex.EncodeToString(s.TraceId), hex.EncodeToString(s.SpanId), hex.EncodeToString(s.ParentSpanId),
					s.Status.GetCode() == otlptrace.Status_STATUS_CODE_ERROR, spanAttributes(slices.Concat(resource.Resource.Attributes, s.Attributes)),
				})
			}
		}
	}
	return &otlp.ExportTraceServiceResponse{}, nil
}

func spanAttributes(pairs []*otlpcommon.KeyValue) map[string]string {
	attributes := map[string]string{}
	for _, pair := range pairs {
		attributes[pair.Key] = pair.Value.GetStringValue()
		if number, ok := pair.Value.Value.(*otlpcommon.AnyValue_IntValue); ok {
			attributes[pair.Key] = fmt.Sprint(number.IntValue)
		}
	}
	return attributes
}

func (c *spanCollector) where(matches func(exportedSpan) bool) []exportedSpan {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(c.spans), func(s exportedSpan) bool { return !matches(s) })
}

// of waits for a call's span, and returns it with its attempts', which end before it.
func (c *spanCollector) of(t *testing.T, o outcome) (call exportedSpan, attempts []exportedSpan) {
	t.Helper()
	isCall := func(s exportedSpan) bool { return s.Attributes["gen_ai.tool.call.id"] == o.ID }
	eventually(t, "there is a span for "+o.String(), func() bool { return len(c.where(isCall)) == 1 })
	call = c.where(isCall)[0]
	attempts = c.where(func(s exportedSpan) bool { return s.Parent == call.ID && s.Trace == call.Trace })
	if len(attempts) != o.Attempts {
		t.Fatalf("%d attempt spans for %s", len(attempts), o)
	}
	return call, attempts
}

func (s exportedSpan) traceparent() string { return "00-" + s.Trace + "-" + s.ID + "-01" }

func (s exportedSpan) expect(t *testing.T, name string, failed bool, attributes map[string]string) {
	t.Helper()
	if s.Name != name || s.Failed != failed {
		t.Errorf("got %+v, want the name %q and failed = %t", s, name, failed)
	}
	for key, want := range attributes {
		if got := s.Attributes[key]; got != want {
			t.Errorf("%s has %s = %q, want %q", name, key, got, want)
		}
	}
}

func TestTracesOfHTTPCalls(t *testing.T) {
	const upstreamKey, clientKey = "upstream-key-0123456789", "client-key-0123456789"
	for _, protocol := range []string{"http/protobuf", "grpc"} {
		t.Run(protocol, func(t *testing.T) {
			collector := startSpanCollector(t)
			api := startAPI(t, func(n int, w http.ResponseWriter, r *http.Request) {
				if n != 2 {
					w.WriteHeader(http.StatusServiceUnavailable)
				}
				fmt.Fprintf(w, `{"message": "private reply to %s"}`, r.URL.RawQuery)
			})
			endpoint := map[string]string{"http/protobuf": collector.httpURL, "grpc": collector.grpcURL}[protocol]
			p := startProxy(t, `
clients: {bot: {key: `+clientKey+`}}
upstreams:
  api:
    url: `+api.URL+`
    query: {key: "${UPSTREAM_KEY}"}
    retry: {max_attempts: 2, base_delay: 1ms}
    tools: {search: {path: /search}}
`, "UPSTREAM_KEY="+upstreamKey, "OTEL_EXPORTER_OTLP_ENDPOINT="+endpoint, "OTEL_EXPORTER_OTLP_PROTOCOL="+protocol,
				"OTEL_SERVICE_NAME=tools-eu", "OTEL_BSP_SCHEDULE_DELAY=50").as(clientKey)

			retried := p.invoke(`{"tool": "search", "arguments": {"q": "private-argument"}, "session": "chat-1"}`,
				"Traceparent", callerTraceparent, "Tracestate", "vendor=1", "X-User-Id", "ada")
			failed := p.invoke(`{"tool": "search"}`, "Traceparent", "malformed", "X-Session-Id", "\xff"+clientKey)

			call, attempts := collector.of(t, retried)
			if call.Trace != callerTraceID || call.Parent != callerSpanID {
				t.Errorf("the call's span is not under the caller's span: %+v", call)
			}
			call.expect(t, "execute_tool search", false, map[string]string{
				"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "search", "gen_ai.conversation.id": "chat-1",
				"toolproxy.client": "bot", "user.id": "ada", "toolproxy.rescued": "retry", "toolproxy.attempts": "2", "service.name": "tools-eu",
			})
			attempts[0].expect(t, "attempt api", true, map[string]string{"toolproxy.attempt": "1", "error.type": "server", "http.response.status_code": "503"})
			attempts[1].expect(t, "attempt api", false, map[string]string{"toolproxy.attempt": "2", "error.type": ""})
			for i, attempt := range attempts {
				if header := api.Requests()[i].Header; header.Get("Traceparent") != attempt.traceparent() || header.Get("Tracestate") != "vendor=1" {
					t.Errorf("the upstream got %v for the span %s", header, attempt.traceparent())
				}
			}

			call, _ = collector.of(t, failed)
			call.expect(t, "execute_tool search", true, map[string]string{"error.type": "server", "toolproxy.repair.state": "retry"})
			if call.Parent != "" {
				t.Errorf("a malformed traceparent should start a new trace: %+v", call)
			}
			p.stop()
			if !strings.Contains(p.Log(), `"trace_id":"`+callerTraceID) {
				t.Error("the log line lacks the trace's id")
			}
			collector.mu.Lock()
			defer collector.mu.Unlock()
			for _, private := range []string{upstreamKey, clientKey, "private"} {
				if strings.Contains(collector.text.String(), private) {
					t.Errorf("the spans hold %q", private)
				}
			}
		})
	}
}

func TestTracesCrossMCP(t *testing.T) {
	metas := make(chan mcp.Meta, 1)
	server := mcp.NewServer(&mcp.Implementation{Name: "notes", Version: "1"}, nil)
	mcp.AddTool(server, &mcp.Tool{Name: "read_note"}, func(_ context.Context, r *mcp.CallToolRequest, _ struct{}) (*mcp.CallToolResult, struct{}, error) {
		metas <- r.Params.Meta
		return nil, struct{}{}, nil
	})
	upstream := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, nil))
	t.Cleanup(upstream.Close)
	collector := startSpanCollector(t)
	p := startProxy(t, "upstreams: {notes: {mcp: {url: '"+upstream.URL+"'}}}\n",
		"OTEL_EXPORTER_OTLP_TRACES_ENDPOINT="+collector.httpURL+"/v1/traces", "OTEL_BSP_SCHEDULE_DELAY=600000")

	session, err := mcp.NewClient(&mcp.Implementation{Name: "agent", Version: "1"}, nil).Connect(t.Context(), &mcp.StreamableClientTransport{Endpoint: p.URL + "/mcp"}, nil)
	if err != nil {
		t.Fatal(err)
	}
	result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: "read_note", Meta: mcp.Meta{"traceparent": callerTraceparent}})
	if err != nil || result.IsError {
		t.Fatalf("got %+v, %v", result, err)
	}
	session.Close()
	p.stop() // which sends the spans, long before they are due

	calls := collector.where(func(s exportedSpan) bool { return s.Trace == callerTraceID && s.Parent == callerSpanID })
	if len(calls) != 1 || calls[0].Name != "execute_tool read_note" {
		t.Fatalf("the spans under the caller's are %+v", calls)
	}
	attempts := collector.where(func(s exportedSpan) bool { return s.Parent == calls[0].ID })
	if meta := <-metas; len(attempts) != 1 || meta["traceparent"] != attempts[0].traceparent() {
		t.Errorf("the upstream got %v for the attempts %+v", meta, attempts)
	}
}

func TestTracingIsOffUnlessAskedFor(t *testing.T) {
	collector := startSpanCollector(t)
	endpoint := "OTEL_EXPORTER_OTLP_ENDPOINT=" + collector.httpURL
	for name, variables := range map[string][]string{
		"no variables": nil,
		"only a name":  {"OTEL_SERVICE_NAME=tools"},
		"disabled":     {endpoint, "OTEL_SDK_DISABLED=true"},
		"no exporter":  {endpoint, "OTEL_TRACES_EXPORTER=none"},
	} {
		t.Run(name, func(t *testing.T) {
			api := startAPI(t, failOnRequest)
			p := startProxy(t, "upstreams: {api: {url: '"+api.URL+"', tools: {search: {path: /}}}}\n", variables...)
			p.invoke(`{"tool": "search"}`)
			p.invoke(`{"tool": "search"}`, "Traceparent", callerTraceparent)
			p.stop()
			// A span of the proxy's own would put its id in both.
			if first, second := api.Requests()[0].Header.Get("Traceparent"), api.Requests()[1].Header.Get("Traceparent"); first != "" || second != callerTraceparent {
				t.Errorf("the upstream got %q and %q, want nothing and the caller's", first, second)
			}
			if spans := collector.where(func(exportedSpan) bool { return true }); len(spans) > 0 {
				t.Errorf("exported %+v", spans)
			}
		})
	}
}

func TestADeadCollectorCostsNoCall(t *testing.T) {
	p := startProxy(t, "upstreams: {api: {url: '"+startAPI(t, failOnRequest).URL+"', tools: {search: {path: /}}}}\n",
		"OTEL_EXPORTER_OTLP_ENDPOINT=http://"+freeAddress(t), "OTEL_BSP_SCHEDULE_DELAY=10", "OTEL_BSP_EXPORT_TIMEOUT=200")
	eventually(t, "the log tells of the collector", func() bool {
		if o := p.invoke(`{"tool": "search"}`); o.Status == tool.Error {
			t.Fatalf("got %s", o)
		}
		return strings.Contains(p.Log(), `"msg":"tracing"`)
	})
	if code := p.stop(); code != 0 {
		t.Errorf("exit code %d", code)
	}
}

package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
)

const (
	withSessions = "2025-11-25"
	sessionless  = "2026-07-28"
)

// upstreamKinds serve one server in each way that HTTP can. HTTP+SSE, like a
// child's pipe, does not say which call a server's request belongs to.
var upstreamKinds = map[string]func(*testing.T, *mcp.Server) string{
	"sessionless": func(t *testing.T, s *mcp.Server) string { return serveMCP(t, s, true) },
	"sessions":    func(t *testing.T, s *mcp.Server) string { return serveMCP(t, s, false) },
	"HTTP+SSE": func(t *testing.T, s *mcp.Server) string {
		return serveUntilTheEnd(t, mcp.NewSSEHandler(func(*http.Request) *mcp.Server { return s }, nil))
	},
}

func connectMCP(t *testing.T, transport mcp.Transport, revision string, options *mcp.ClientOptions) *mcp.ClientSession {
	t.Helper()
	session, err := mcp.NewClient(&mcp.Implementation{Name: "e2e"}, options).Connect(t.Context(), transport, &mcp.ClientSessionOptions{ProtocolVersion: revision})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { session.Close() })
	return session
}

func overHTTP(p *proxy) mcp.Transport {
	return &mcp.StreamableClientTransport{Endpoint: p.URL + "/mcp"}
}

// asJSON returns a result, or the error in its place.
func asJSON[T any](result T, err error) string {
	if err != nil {
		return "error: " + err.Error()
	}
	text, _ := json.Marshal(result)
	return string(text)
}

func wantParts(t *testing.T, got string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(got, part) {
			t.Errorf("no %s in %.1500s", part, got)
		}
	}
}

func answering(name string, wait func()) *mcp.ClientOptions {
	return &mcp.ClientOptions{ElicitationHandler: func(context.Context, *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
		wait()
		return &mcp.ElicitResult{Action: "accept", Content: map[string]any{"name": name, "color": "teal"}}, nil
	}}
}

func TestMCPPassesThroughOnEveryRevision(t *testing.T) {
	for kind, serve := range upstreamKinds {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			server := newFixtureServer(2)
			address := serve(t, server)
			p := startMCPProxy(t, fmt.Sprintf("upstreams: {fixture: {mcp: {url: %q}}}", address), "test_simple_text")
			for _, revision := range mcp.SupportedProtocolVersions() {
				t.Run("http/"+revision, func(t *testing.T) { checkPassing(t, server, overHTTP(p), revision) })
				t.Run("wrap/"+revision, func(t *testing.T) {
					checkPassing(t, server, &mcp.CommandTransport{Command: command(nil, "wrap", address)}, revision)
				})
			}

			// REST cannot answer. The model hears what was asked, and the write is not in doubt.
			o := p.invoke(`{"tool":"test_input_required_result_elicitation"}`)
			if o.Action != "ask_user" || o.Executed == "unknown" || !strings.Contains(o.Message, "What is your name?") {
				t.Errorf("got %s", o)
			}
		})
	}
}

func checkPassing(t *testing.T, server *mcp.Server, transport mcp.Transport, revision string) {
	var updates, changes atomic.Int32
	options := answering("Ada", func() {})
	options.ResourceUpdatedHandler = func(context.Context, *mcp.ResourceUpdatedNotificationRequest) { updates.Add(1) }
	options.PromptListChangedHandler = func(context.Context, *mcp.PromptListChangedRequest) { changes.Add(1) }
	session, ctx := connectMCP(t, transport, revision, options), t.Context()
	wantParts(t, asJSON(session.InitializeResult(), nil), `"instructions":"Use the fixture."`, `"subscribe":true`, `"completions":{}`, revision)

	var uris []string
	for resource, err := range session.Resources(ctx, nil) { // over two pages
		if err != nil {
			t.Fatal(err)
		}
		uris = append(uris, resource.URI)
	}
	if want := []string{"test://static-binary", "test://static-text", "test://watched-resource"}; !slices.Equal(uris, want) {
		t.Errorf("got %q", uris)
	}
	wantParts(t, asJSON(session.ReadResource(ctx, &mcp.ReadResourceParams{URI: "test://template/7/data"})), "the text of test://template/7/data")
	wantParts(t, asJSON(session.ReadResource(ctx, &mcp.ReadResourceParams{URI: "test://none"})), "error:", "not found")
	wantParts(t, asJSON(session.GetPrompt(ctx, &mcp.GetPromptParams{Name: "test_input_required_result_prompt", Arguments: map[string]string{"a": "b"}})), "map[a:b]")
	wantParts(t, asJSON(session.CallTool(ctx, &mcp.CallToolParams{Name: "test_input_required_result_multi_round"})), "state-ok", "teal")

	if err := session.Subscribe(ctx, &mcp.SubscribeParams{URI: "test://watched-resource"}); err != nil {
		t.Fatal(err)
	}
	eventually(t, "both notices arrive", func() bool { // the client opens its streams in the background
		server.ResourceUpdated(ctx, &mcp.ResourceUpdatedNotificationParams{URI: "test://watched-resource"})
		fixtureServer{server}.prompt("changing", fixtureText)
		time.Sleep(30 * time.Millisecond)
		return updates.Load() > 0 && changes.Load() > 0
	})
}

func TestAQuestionReachesOnlyTheClientThatCausedIt(t *testing.T) {
	for kind, serve := range upstreamKinds {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			server := newFixtureServer(0)
			started, asked := make(chan struct{}), make(chan struct{})
			fixtureServer{server}.tool("slow", func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
				close(started)
				select { // it is still running when the other tool asks
				case <-asked:
				case <-time.After(time.Second):
				}
				return textResult("done"), nil
			})
			// The person takes longer than the timeout.
			p := startMCPProxy(t, fmt.Sprintf("upstreams: {fixture: {mcp: {url: %q}, tools: {test_input_required_result_elicitation: {timeout: 2s}}}}", serve(t, server)), "slow")
			other := connectMCP(t, overHTTP(p), withSessions, answering("Bob", func() { t.Error("the other client was asked") }))
			own := connectMCP(t, overHTTP(p), withSessions, answering("Ada", func() { close(asked); time.Sleep(2500 * time.Millisecond) }))
			var calls sync.WaitGroup
			calls.Go(func() { wantParts(t, asJSON(other.CallTool(t.Context(), &mcp.CallToolParams{Name: "slow"})), "done") })
			<-started
			wantParts(t, asJSON(own.CallTool(t.Context(), &mcp.CallToolParams{Name: "test_input_required_result_elicitation"})), "state-ok", "Ada")
			calls.Wait()
		})
	}
}

type withKey string

func (key withKey) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set("Authorization", "Bearer "+string(key))
	return http.DefaultTransport.RoundTrip(r)
}

func TestReadsFindTheirServerAndFollowAccess(t *testing.T) {
	second := mcp.NewServer(&mcp.Implementation{Name: "second"}, &mcp.ServerOptions{Instructions: "Use the notes."})
	var reads atomic.Int32
	second.AddResourceTemplate(&mcp.ResourceTemplate{URITemplate: "notes://{name}", Name: "note"}, func(_ context.Context, r *mcp.ReadResourceRequest) (*mcp.ReadResourceResult, error) {
		if reads.Add(1) == 1 {
			return nil, &jsonrpc.Error{Code: jsonrpc.CodeInternalError, Message: "the notes are temporarily unavailable"}
		}
		return &mcp.ReadResourceResult{Contents: []*mcp.ResourceContents{{URI: r.Params.URI, Text: strings.Repeat("word ", 50_000) + "the end"}}}, nil
	})
	fixtureServer{second}.prompt("test_simple_prompt", &mcp.TextContent{Text: "from the second"})
	p := launchProxy(t, writeFile(t, filepath.Join(t.TempDir(), "toolproxy.yaml"), fmt.Sprintf(`
clients: {all: {key: key-for-all-0123}, some: {key: key-for-some-0123, tools: ["test_*"]}}
upstreams: {first: {mcp: {url: %q}}, second: {mcp: {url: %q}}}
`, serveMCP(t, newFixtureServer(0), true), serveMCP(t, second, false))))
	eventually(t, "it is ready", func() bool { return p.do("GET", "/readyz", "").StatusCode == http.StatusOK })
	as := func(key withKey) *mcp.ClientSession {
		return connectMCP(t, &mcp.StreamableClientTransport{Endpoint: p.URL + "/mcp", HTTPClient: &http.Client{Transport: key}}, withSessions, nil)
	}
	all, some, ctx := as("key-for-all-0123"), as("key-for-some-0123"), t.Context()

	wantParts(t, all.InitializeResult().Instructions, "Use the fixture.", "Use the notes.")
	wantParts(t, asJSON(all.ListResourceTemplates(ctx, nil)), "test://template/{id}/data", "notes://{name}")
	wantParts(t, asJSON(all.ReadResource(ctx, &mcp.ReadResourceParams{URI: "notes://a"})), "the end") // retried, and not cut
	wantParts(t, asJSON(all.ListPrompts(ctx, nil)), `"test_simple_prompt"`, `"second_test_simple_prompt"`)
	wantParts(t, asJSON(all.GetPrompt(ctx, &mcp.GetPromptParams{Name: "second_test_simple_prompt"})), "from the second")
	wantParts(t, asJSON(all.GetPrompt(ctx, &mcp.GetPromptParams{Name: "test_simple_prompt"})), fixtureText.Text)
	completion := &mcp.CompleteParams{Ref: &mcp.CompleteReference{Type: "ref/prompt", Name: "test_simple_prompt"}, Argument: mcp.CompleteParamsArgument{Name: "a"}}
	wantParts(t, asJSON(all.Complete(ctx, completion)), `"values":["test_simple_prompt"]`)

	if got := some.InitializeResult(); got.Instructions != "Use the fixture." || got.Capabilities.Resources != nil || got.Capabilities.Prompts != nil {
		t.Errorf("a limited key got %s", asJSON(got, nil))
	}
	for _, got := range []string{
		asJSON(some.ListResources(ctx, nil)), asJSON(some.ReadResource(ctx, &mcp.ReadResourceParams{URI: "test://static-text"})),
		asJSON(some.GetPrompt(ctx, &mcp.GetPromptParams{Name: "test_simple_prompt"})), asJSON(some.Complete(ctx, completion)),
		asJSON(0, some.Subscribe(ctx, &mcp.SubscribeParams{URI: "test://watched-resource"})),
	} {
		wantParts(t, got, "method not found")
	}
}

// rpc sends one request of the sessionless revision, from a client that takes tasks and questions.
func rpc(p *proxy, method, name, params string) string {
	return p.do("POST", "/mcp", `{"jsonrpc":"2.0","id":1,"method":"`+method+`","params":{`+params+`,"_meta":{
		"io.modelcontextprotocol/protocolVersion":"`+sessionless+`",
		"io.modelcontextprotocol/clientCapabilities":{"elicitation":{},"extensions":{"io.modelcontextprotocol/tasks":{}}}}}}`,
		"Content-Type", "application/json", "Accept", "application/json", "Mcp-Protocol-Version", sessionless, "Mcp-Method", method, "Mcp-Name", name).Text
}

func TestASlowCallBecomesATaskForAClientThatTakesThem(t *testing.T) {
	server, release := newFixtureServer(0), make(chan struct{})
	defer close(release)
	fixtureServer{server}.tool("job", func(ctx context.Context, r *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		if r.Params.InputResponses != nil {
			return textResult(asJSON(r.Params.InputResponses, nil)), nil
		}
		<-release
		return &mcp.CallToolResult{InputRequests: mcp.InputRequestMap{"who": form("Who?", `"name":{"type":"string"}`)}}, nil
	})
	p := startMCPProxy(t, fmt.Sprintf("upstreams: {fixture: {mcp: {url: %q}}}", serveMCP(t, server, true)), "job")
	start := func(arguments string) (ask func(method, more string) string) {
		var reply struct {
			Result struct{ ResultType, TaskID string }
		}
		text := rpc(p, "tools/call", "job", `"name":"job","arguments":`+arguments)
		if json.Unmarshal([]byte(text), &reply); reply.Result.ResultType != "task" {
			t.Fatalf("got %s", text)
		}
		return func(method, more string) string {
			return rpc(p, method, reply.Result.TaskID, `"taskId":"`+reply.Result.TaskID+`"`+more)
		}
	}
	task := start(`{"n":1}`)
	wantParts(t, task("tasks/get", ""), `"status":"working"`)
	release <- struct{}{}
	eventually(t, "it asks", func() bool { return strings.Contains(task("tasks/get", ""), `"inputRequests":{"who"`) })
	task("tasks/update", `,"inputResponses":{"who":{"action":"accept","content":{"name":"Ada"}}}`)
	eventually(t, "it ends", func() bool { return strings.Contains(task("tasks/get", ""), `"status":"completed"`) })
	wantParts(t, task("tasks/get", ""), "Ada")

	task = start(`{"n":2}`)
	task("tasks/cancel", "")
	eventually(t, "it is cancelled", func() bool { return strings.Contains(task("tasks/get", ""), `"status":"cancelled"`) })
	wantParts(t, rpc(p, "tasks/get", "none", `"taskId":"none"`), "-32602")
}

package mcp

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"go.uber.org/goleak"
	"go.uber.org/zap"

	"toolproxy/internal/config"
	"toolproxy/internal/mcpwire"
	"toolproxy/internal/tool"
	"toolproxy/internal/upstream/mcpclient"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const older = "2025-11-25"

// backend answers a call with its arguments, but for the few tools that it knows.
type backend struct {
	Backend   // the end-to-end tests have the real one for the rest
	tools     []tool.Tool
	calls     chan tool.Call
	cancelled chan error  // the cause with which a call's context ended
	stopped   chan string // the id of each call that Cancel was asked for
	release   chan struct{}
}

func (b *backend) Tools(c *tool.Client, _ string) []tool.Tool {
	return slices.DeleteFunc(slices.Clone(b.tools), func(t tool.Tool) bool { return !c.May(t.Name) })
}

func (b *backend) AwaitUpstreams(context.Context) {}

func (b *backend) MCPServers(*tool.Client, string) []mcpclient.Server { return nil }
func (b *backend) OpenMCP(context.Context, *tool.Client, string)      {}
func (b *backend) EndMCPSession(*tool.Client, string)                 {}
func (b *backend) SetAudience(mcpclient.Audience)                     {}

func (b *backend) Cancel(_ context.Context, _ *tool.Client, id string) (tool.Outcome, error) {
	b.stopped <- id
	return tool.Outcome{}, nil
}

func (b *backend) Invoke(ctx context.Context, call tool.Call) tool.Outcome {
	b.calls <- call
	switch call.Tool {
	case "hang":
		select {
		case <-ctx.Done():
			b.cancelled <- context.Cause(ctx)
			return tool.Outcome{ID: "c_1", Status: tool.Error, Executed: tool.MaybeExecuted}
		case <-b.release:
		}
	case "abort":
		return tool.Outcome{Status: tool.Error, Type: "server", Message: "abort failed.", UserMessage: "It keeps failing."}
	case "own error":
		return tool.Outcome{
			Status: tool.Error, Message: "The proxy's words.", Notice: call.Step, Meta: jsontext.Value(`{"exit":1}`), UpstreamBody: jsontext.Value(`"the body"`),
			Content: jsontext.Value(`[{"type":"text","text":"\u001b[31mno","name":"STDERR"},{"type":"new"}]`), ErrorData: call.Arguments,
		}
	case "progress":
		for _, done := range []float64{0, 50, 0, 100} {
			call.Progress(tool.Progress{Done: done, Total: 100})
		}
	case "structured":
		return tool.Outcome{Status: tool.OK, Result: call.Arguments, Structured: true, Content: jsontext.Value(`[{"type":"text","text":"own"}]`)}
	case "old", "cut":
		return tool.Outcome{Status: tool.OK, Tool: call.Tool, Result: call.Arguments, Structured: true, Truncated: call.Tool == "cut", Notice: "Mind this."}
	case "panic":
		panic("a bug")
	}
	return tool.Outcome{Status: tool.OK, Result: call.Arguments}
}

type fixture struct {
	*Server
	*backend
	url    string
	limits atomic.Pointer[config.Limits]
}

func newFixture(tools []tool.Tool) *fixture {
	f := &fixture{backend: &backend{tools: tools, calls: make(chan tool.Call, 64), cancelled: make(chan error, 64), stopped: make(chan string, 64), release: make(chan struct{})}}
	f.limits.Store(&config.Limits{MaxRequestBytes: 100_000, MaxIDBytes: 64, MaxBatchCalls: 2, MaxSessions: 100, MaxConnections: 100, RequestTimeout: time.Minute})
	f.Server = New(f.backend, "1.2.3", func() config.Limits { return *f.limits.Load() }, zap.NewNop())
	return f
}

// start serves the client that a request's "client" parameter names, with tools that match that name.
func start(t testing.TB, tools ...tool.Tool) *fixture {
	f := newFixture(tools)
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		client := tool.Anonymous
		if name := r.URL.Query().Get("client"); name != "" {
			client = &tool.Client{Name: name, Tools: []string{name}}
		} else if user := r.URL.Query().Get("user"); user != "" {
			client = &tool.Client{User: user}
		}
		f.ServeHTTP(w, r, client, r.URL.Query().Get("session"))
	}))
	f.url = web.URL
	t.Cleanup(func() { f.Close(); web.Close() })
	return f
}

func (f *fixture) change(edit func(*config.Limits)) {
	limits := *f.limits.Load()
	edit(&limits)
	f.limits.Store(&limits)
}

// pipes starts ServeStdio, and returns the client's ends and what ServeStdio returns.
func (f *fixture) pipes(t *testing.T, ctx context.Context) (io.WriteCloser, io.ReadCloser, <-chan error) {
	in, toServer := io.Pipe()
	fromServer, out := io.Pipe()
	served, finished := make(chan error, 1), make(chan struct{})
	go func() {
		defer close(finished)
		served <- f.ServeStdio(ctx, tool.Anonymous, in, out)
	}()
	t.Cleanup(func() { toServer.Close(); fromServer.Close(); <-finished })
	return toServer, fromServer, served
}

func connect(t *testing.T, transport sdk.Transport, revision string, options *sdk.ClientOptions) *sdk.ClientSession {
	t.Helper()
	session, err := sdk.NewClient(&sdk.Implementation{Name: "test"}, options).Connect(context.Background(), transport, &sdk.ClientSessionOptions{ProtocolVersion: revision})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { session.Close() })
	if got := session.InitializeResult().ProtocolVersion; got != revision {
		t.Fatalf("agreed on revision %s, want %s", got, revision)
	}
	return session
}

type dialer func(*sdk.ClientOptions) *sdk.ClientSession

// everyWay runs a test with the official Go client on each transport and revision.
func everyWay(t *testing.T, test func(*testing.T, *fixture, dialer)) {
	for _, revision := range []string{"2024-11-05", "2025-03-26", older, mcpwire.Sessionless} {
		t.Run("http/"+revision, func(t *testing.T) {
			f := start(t)
			test(t, f, func(o *sdk.ClientOptions) *sdk.ClientSession {
				return connect(t, &sdk.StreamableClientTransport{Endpoint: f.url}, revision, o)
			})
		})
		t.Run("stdio/"+revision, func(t *testing.T) {
			f := start(t)
			test(t, f, func(o *sdk.ClientOptions) *sdk.ClientSession {
				in, out, _ := f.pipes(t, context.Background())
				return connect(t, &sdk.IOTransport{Reader: out, Writer: in}, revision, o)
			})
		})
	}
}

func receive[T any](t *testing.T, c <-chan T) T {
	t.Helper()
	select {
	case value := <-c:
		return value
	case <-time.After(30 * time.Second):
		t.Fatal("nothing came")
		panic("unreachable")
	}
}

func call(t *testing.T, session *sdk.ClientSession, params *sdk.CallToolParams) *sdk.CallToolResult {
	t.Helper()
	result, err := session.CallTool(t.Context(), params)
	if err != nil {
		t.Fatal(err)
	}
	return result
}

func texts(result *sdk.CallToolResult) (all []string) {
	for _, content := range result.Content {
		all = append(all, content.(*sdk.TextContent).Text)
	}
	return all
}

func TestArgumentsArriveRawAndResultsKeepEveryDigit(t *testing.T) {
	everyWay(t, func(t *testing.T, f *fixture, dial dialer) {
		session := dial(nil)
		const arguments = `{"z":9007199254740993,"a":1.50}`
		result := call(t, session, &sdk.CallToolParams{Name: "any name", Arguments: jsontext.Value(arguments)})
		if result.IsError || result.StructuredContent != nil || !slices.Equal(texts(result), []string{arguments}) {
			t.Errorf("got %+v with %q", result, texts(result))
		}
		receive(t, f.calls)
		call(t, session, &sdk.CallToolParams{Name: "echo", Arguments: `{"q":1,}`})
		if got := string(receive(t, f.calls).Arguments); got != `"{\"q\":1,}"` {
			t.Errorf("arguments sent as a string arrived as %s", got)
		}
	})
}

func TestEachConnectionIsASessionUnlessMetaNamesOne(t *testing.T) {
	everyWay(t, func(t *testing.T, f *fixture, dial dialer) {
		sessionOf := func(s *sdk.ClientSession, meta sdk.Meta) string {
			call(t, s, &sdk.CallToolParams{Name: "echo", Meta: meta})
			return receive(t, f.calls).Session
		}
		one, two := dial(nil), dial(nil)
		first, again, other := sessionOf(one, nil), sessionOf(one, nil), sessionOf(two, nil)
		if strings.HasSuffix(t.Name(), "http/"+mcpwire.Sessionless) {
			if first != "" {
				t.Errorf("got session %q", first)
			}
		} else if first == "" || first != again || first == other {
			t.Errorf("got sessions %q, %q and %q", first, again, other)
		}
		if got := sessionOf(one, sdk.Meta{"toolproxy/session": "mine"}); got != "mine" {
			t.Errorf("got session %q", got)
		}
	})
}

func TestAFailureIsAResultWithItsMessage(t *testing.T) {
	everyWay(t, func(t *testing.T, _ *fixture, dial dialer) {
		result := call(t, dial(nil), &sdk.CallToolParams{Name: "abort"})
		outcome, _ := result.Meta["toolproxy/outcome"].(map[string]any)
		if !result.IsError || !slices.Equal(texts(result), []string{"abort failed."}) || outcome["user_message"] != "It keeps failing." || outcome["type"] != "server" {
			t.Errorf("got %+v with %q", result, texts(result))
		}
	})
}

func TestProgressOnlyGrows(t *testing.T) {
	everyWay(t, func(t *testing.T, _ *fixture, dial dialer) {
		heard := make(chan float64, 4)
		session := dial(&sdk.ClientOptions{ProgressNotificationHandler: func(_ context.Context, r *sdk.ProgressNotificationClientRequest) {
			heard <- r.Params.Progress
		}})
		call(t, session, &sdk.CallToolParams{Name: "progress", Meta: sdk.Meta{"progressToken": "p"}})
		if got := []float64{receive(t, heard), receive(t, heard), receive(t, heard)}; !slices.Equal(got, []float64{0, 50, 100}) {
			t.Errorf("got %v", got)
		}
	})
}

func TestCancellingReachesTheCall(t *testing.T) {
	everyWay(t, func(t *testing.T, f *fixture, dial dialer) {
		session := dial(nil)
		ctx, cancel := context.WithCancel(t.Context())
		go session.CallTool(ctx, &sdk.CallToolParams{Name: "hang"})
		receive(t, f.calls)
		cancel()
		receive(t, f.cancelled)
		call(t, session, &sdk.CallToolParams{Name: "echo"})
	})
}

func TestClientsHearThatToolsChanged(t *testing.T) {
	everyWay(t, func(t *testing.T, f *fixture, dial dialer) {
		heard := make(chan struct{}, 1024)
		session := dial(&sdk.ClientOptions{ToolListChangedHandler: func(context.Context, *sdk.ToolListChangedRequest) { heard <- struct{}{} }})
		// The client opens its stream in the background.
		for deadline := time.Now().Add(30 * time.Second); len(heard) == 0 && time.Now().Before(deadline); time.Sleep(30 * time.Millisecond) {
			f.ToolsChanged()
		}
		receive(t, heard)
		if list, err := session.ListTools(t.Context(), nil); err != nil || len(list.Tools) != 0 {
			t.Errorf("got %+v and %v, want no tools", list, err)
		}
	})
}

func TestAPanicFailsOnlyItsCall(t *testing.T) {
	session := connect(t, &sdk.StreamableClientTransport{Endpoint: start(t).url}, mcpwire.Sessionless, nil)
	if _, err := session.CallTool(t.Context(), &sdk.CallToolParams{Name: "panic"}); err == nil || !strings.Contains(err.Error(), "internal error") {
		t.Errorf("got %v", err)
	}
	call(t, session, &sdk.CallToolParams{Name: "echo"})
}

func manyTools(n int) []tool.Tool {
	tools := make([]tool.Tool, n)
	for i := range tools {
		tools[i] = tool.Tool{
			Name: fmt.Sprint("t", i), Description: strings.Repeat("words ", 50), Effect: []tool.Effect{tool.Read, tool.Idempotent, tool.Write}[i%3],
			InputSchema: jsontext.Value(`{"type":"object","properties":{"q":{"type":"string"}}}`),
		}
	}
	return tools
}

func TestEachClientListsItsOwnTools(t *testing.T) {
	f := start(t, manyTools(20)...)
	list, err := connect(t, &sdk.StreamableClientTransport{Endpoint: f.url + "?client=t[0-2]"}, mcpwire.Sessionless, nil).ListTools(t.Context(), nil)
	if err != nil || list.CacheScope != "private" {
		t.Fatalf("got %+v and %v", list, err)
	}
	var got []string
	for _, listed := range list.Tools {
		got = append(got, fmt.Sprint(listed.Name, " ", listed.Annotations.ReadOnlyHint, listed.Annotations.IdempotentHint, listed.OutputSchema))
	}
	if want := []string{"t0 true true <nil>", "t1 false true <nil>", "t2 false false <nil>"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestALongListIsPaged(t *testing.T) {
	session := connect(t, &sdk.StreamableClientTransport{Endpoint: start(t, manyTools(10_000)...).url}, older, nil)
	seen, pages := 0, 0
	for cursor := ""; pages == 0 || cursor != ""; pages++ {
		page, err := session.ListTools(t.Context(), &sdk.ListToolsParams{Cursor: cursor})
		if err != nil || page.Tools[0].Name != fmt.Sprint("t", seen) {
			t.Fatalf("page %d does not start at tool %d: %v", pages, seen, err)
		}
		seen, cursor = seen+len(page.Tools), page.NextCursor
	}
	if seen != 10_000 || pages < 2 {
		t.Errorf("got %d tools in %d pages", seen, pages)
	}
	if _, err := session.ListTools(t.Context(), &sdk.ListToolsParams{Cursor: "gone"}); err == nil {
		t.Error("an unknown cursor was accepted")
	}
}

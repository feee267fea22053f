package mcpclient

import (
	"context"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"toolproxy/internal/buffer"
	"toolproxy/internal/catalog"
	"toolproxy/internal/config"
	"toolproxy/internal/redact"
	"toolproxy/internal/tool"
	"toolproxy/internal/upstream"
)

const (
	secret     = "sk-very-secret-key"
	replyLimit = 256 << 10
	patience   = 30 * time.Second
)

// subject is a Pool under test as one caller uses it, with what it has told.
type subject struct {
	*Pool
	t            testing.TB
	caller       *tool.Client
	conversation string
	logs         *observer.ObservedLogs
	lists        *atomic.Int32
}

func connect(t testing.TB, u *config.Upstream, adjust ...func(*timing)) *subject {
	t.Helper()
	core, logs := observer.New(zap.InfoLevel)
	s := &subject{t: t, logs: logs, caller: tool.Anonymous, lists: new(atomic.Int32)}
	waits := defaultTiming
	waits.minBackoff, waits.firstTry = time.Millisecond, patience
	for _, change := range adjust {
		change(&waits)
	}
	options := upstream.Options{Redactor: redact.New(secret), Log: zap.New(core), MaxReplyBytes: func() int64 { return replyLimit }, Version: "test"}
	options.Replies = buffer.NewAllowance(4 * replyLimit)
	s.Pool = newPool(u, options, &Shared{Limits: config.DefaultLimits, OneClient: func() bool { return false }}, func() { s.lists.Add(1) }, waits)
	t.Cleanup(s.Close)
	<-s.Tried()
	return s
}

func childUpstream(mode string) *config.Upstream {
	program, _ := os.Executable()
	return &config.Upstream{Name: "child", Isolate: config.IsolateOff, MCP: &config.MCP{Command: program, Env: map[string]string{"FAKE_MCP": mode, "TOKEN": secret}}}
}

func httpUpstream(t testing.TB, handler http.Handler) *config.Upstream {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return upstreamAt(server.URL + "/mcp")
}

func upstreamAt(address string) *config.Upstream {
	parsed, _ := url.Parse(address)
	return &config.Upstream{Name: "remote", Isolate: config.IsolateOff, URL: parsed, MCP: &config.MCP{}, Header: http.Header{"X-Api-Key": {secret}}}
}

// overEachTransport runs a test against the fake as a child, and over HTTP with each kind of reply.
func overEachTransport(t *testing.T, test func(t *testing.T, s *subject)) {
	t.Run("stdio", func(t *testing.T) { test(t, connect(t, childUpstream("fake"))) })
	t.Run("json", func(t *testing.T) { test(t, connect(t, httpUpstream(t, &fake{}))) })
	t.Run("events", func(t *testing.T) { test(t, connect(t, httpUpstream(t, &fake{events: true}))) })
}

// arguments are what the fake's tools take.
type arguments struct {
	Text       string
	Code, Size int
}

func (s *subject) send(ctx context.Context, name string, a any, progress func(tool.Progress)) (tool.Result, *tool.Failure) {
	text, _ := json.Marshal(a)
	request, refusal := s.Prepare(&catalog.Tool{RemoteName: name}, upstream.Input{Client: s.caller, Session: s.conversation, Arguments: text, Progress: progress})
	if refusal != nil {
		return tool.Result{}, refusal
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	return request.Send(ctx, tool.Trace{})
}

// client returns the caller's connection.
func (s *subject) client() *Client {
	c, _, _ := s.hold(s.caller, s.conversation)
	s.release(c)
	return c
}

// session waits for the caller's session.
func (s *subject) session() *session {
	live, failure := s.client().acquire(s.t.Context())
	if failure != nil {
		s.t.Fatalf("no session: %+v", *failure)
	}
	live.calls.Done()
	return live
}

// value makes a call that must work.
func (s *subject) value(name string, a any) string {
	s.t.Helper()
	result, failure := s.send(s.t.Context(), name, a, nil)
	if failure != nil {
		s.t.Fatalf("%s failed: %+v", name, *failure)
	}
	return string(result.Value)
}

// failure makes a call that must fail in the given way.
func (s *subject) failure(name string, a any, typ tool.Type, delivery tool.Delivery) *tool.Failure {
	s.t.Helper()
	_, failure := s.send(s.t.Context(), name, a, nil)
	wantFailure(s.t, failure, typ, delivery)
	return failure
}

func wantFailure(t testing.TB, f *tool.Failure, typ tool.Type, delivery tool.Delivery) {
	t.Helper()
	if f == nil || f.Type != typ || f.Delivery != delivery {
		t.Fatalf("got failure %+v, want %s with delivery %d", f, typ, delivery)
	}
	if strings.Contains(f.Cause+f.Detail, secret) {
		t.Errorf("the key shows in %+v", f)
	}
}

func (s *subject) names() string {
	var names []string
	if list, _ := s.ListFor(s.caller, s.conversation); list != nil {
		for _, t := range list.Tools {
			names = append(names, t.Name)
		}
	}
	return strings.Join(names, " ")
}

func (s *subject) logged() string {
	var all strings.Builder
	for _, entry := range s.logs.All() {
		fields, _ := json.Marshal(entry.ContextMap())
		all.WriteString(entry.Message + " " + string(fields) + "\n")
	}
	return all.String()
}

// eventually polls, since processes and sockets keep real time.
func eventually(t testing.TB, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !done(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("timed out waiting until %s", what)
		}
	}
}

func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func contains(t testing.TB, text, part string) {
	t.Helper()
	if !strings.Contains(text, part) {
		t.Errorf("%q is not in %.2000q", part, text)
	}
}

func untilClosed(parent context.Context, closed <-chan struct{}) context.Context {
	ctx, cancel := context.WithCancel(parent)
	go func() {
		defer cancel()
		select {
		case <-closed:
		case <-ctx.Done():
		}
	}()
	return ctx
}

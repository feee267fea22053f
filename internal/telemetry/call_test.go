package telemetry

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus/promhttp"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"toolproxy/internal/redact"
	"toolproxy/internal/tool"
)

// series returns the lines of the metrics whose names hold one of the words.
func series(t *Telemetry, words ...string) string {
	reply := httptest.NewRecorder()
	promhttp.HandlerFor(t.Registry, promhttp.HandlerOpts{}).ServeHTTP(reply, httptest.NewRequest(http.MethodGet, "/", nil))
	wanted := regexp.MustCompile(`(?m)^toolproxy_(` + strings.Join(words, "|") + `).*`)
	return strings.ReplaceAll(strings.Join(wanted.FindAllString(reply.Body.String(), -1), "; "), "toolproxy_", "")
}

func startCall(t *Telemetry) *Call {
	call := t.StartCall(&tool.Call{Client: tool.Anonymous})
	call.Label = "a"
	return &call
}

func TestARescuedCallCountsOnce(t *testing.T) {
	for _, test := range []struct {
		outcome tool.Outcome
		by      tool.Rescue
	}{
		{tool.Outcome{Status: tool.OK}, ""},
		{tool.Outcome{Status: tool.OK, Source: tool.FromCache}, ""},
		{tool.Outcome{Status: tool.OK, Rescued: tool.ByRetry}, tool.ByRetry},
		{tool.Outcome{Status: tool.OK, Rescued: tool.ByRetry, Replayed: true}, ""},
		{tool.Outcome{Status: tool.Error, Rescued: tool.ByMend}, ""},
		{tool.Outcome{Status: tool.OK, Rescued: tool.ByFallback, Source: tool.FromFallback}, tool.ByFallback},
		{tool.Outcome{Status: tool.OK, Rescued: tool.ByStale, Source: tool.FromStale}, tool.ByStale},
		{tool.Outcome{Status: tool.OK, Rescued: tool.ByConfirm, Source: tool.FromConfirm}, tool.ByConfirm},
	} {
		telemetry, want := New(zap.NewNop(), redact.New(), nil, 10), ""
		startCall(telemetry).End(&test.outcome, "")
		if test.by != "" {
			want = fmt.Sprintf(`rescued_calls_total{by=%q,tool="a"} 1`, test.by)
		}
		if got := series(telemetry, "rescued"); got != want {
			t.Errorf("%+v counts as %s", test.outcome, got)
		}
	}
}

func TestALateReplyRescuesOnlyACallThatCanBeRepeated(t *testing.T) {
	for want, request := range map[bool]tool.Call{true: {Client: tool.Anonymous, IdempotencyKey: "k"}, false: {Client: tool.Anonymous}} {
		telemetry := New(zap.NewNop(), redact.New(), nil, 10)
		call := telemetry.StartCall(&request)
		call.Listening(&tool.Outcome{Status: tool.Error})
		call.End(&tool.Outcome{Status: tool.OK, Rescued: tool.ByLateReply}, "")
		if got := series(telemetry, "rescued"); strings.Contains(got, "late_reply") != want {
			t.Errorf("with the key %q: %s", request.IdempotencyKey, got)
		}
	}
}

func TestALateWriteShowsWhatWasToldAndHowItEnded(t *testing.T) {
	told := tool.Outcome{ID: "c_1", Status: tool.Error, Type: tool.Transient, Executed: tool.MaybeExecuted}
	for ending, outcome := range map[string]tool.Outcome{
		lateOK:      {ID: "c_1", Status: tool.OK},
		lateFailed:  {ID: "c_1", Status: tool.Error, Type: tool.InvalidRequest, Executed: tool.NotExecuted},
		lateUnknown: told,
	} {
		core, logs := observer.New(zap.InfoLevel)
		telemetry := New(zap.New(core), redact.New(), nil, 10)
		kept := func() []*CallRecord { return telemetry.FindCalls(func(*CallRecord) bool { return true }) }
		call := startCall(telemetry)
		call.Pending("c_1", "a")
		call.Listening(&told)
		call.Listening(&told)
		if got := series(telemetry, "listening"); got != "listening_writes 1" || len(kept()) != 1 || !kept()[0].Listening {
			t.Errorf("while it listens: %s, %+v", got, kept()[0])
		}
		call.End(&outcome, "")
		want := fmt.Sprintf(`calls_total{outcome="transient",tool="a"} 1; late_writes_total{outcome=%q,tool="a"} 1; listening_writes 0`, ending)
		if got := series(telemetry, "calls", "late", "listening"); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
		if r := kept()[0]; !r.Late || r.Listening || r.Status != outcome.Status || r.Type != outcome.Type {
			t.Errorf("%s is kept as %+v", ending, r)
		}
		if logs.Len() != 2 || logs.All()[1].Message != "late write" || logs.All()[1].ContextMap()["outcome"] != kept()[0].outcome() {
			t.Errorf("%s is logged as %v", ending, logs.All())
		}
	}
}

func BenchmarkCall(b *testing.B) {
	log, queue := NewLog(io.Discard, zap.InfoLevel, redact.New())
	defer queue.Stop()
	telemetry := New(log, redact.New(), nil, 10)
	request, outcome := tool.Call{Client: tool.Anonymous, Session: "s"}, tool.Outcome{ID: "c_1", Tool: "get", Status: tool.OK, Attempts: 1}
	b.ReportAllocs()
	for b.Loop() {
		call := telemetry.StartCall(&request)
		attempt := call.StartAttempt("api", 1)
		attempt.End(nil, false)
		call.End(&outcome, "")
	}
}

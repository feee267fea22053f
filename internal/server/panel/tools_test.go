package panel

import (
	"fmt"
	"os"
	"reflect"
	"regexp"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/zap"

	"toolproxy/internal/redact"
	"toolproxy/internal/telemetry"
	"toolproxy/internal/tool"
)

// recorded is real telemetry, so that a renamed metric fails these tests.
type recorded struct {
	*telemetry.Telemetry
	panel *Panel
}

const bars, interval = telemetry.PlotBars, telemetry.PlotInterval

func (r recorded) current(filter string) (activity, metrics) {
	m := r.panel.metrics()
	return activityOf(m.tools, r.Plots(), filter), m
}

func newRecorded() recorded {
	t := telemetry.New(zap.NewNop(), redact.New(), nil, 10)
	return recorded{t, New(Options{Telemetry: t})}
}

func (r recorded) call(name string, outcomes ...tool.Outcome) {
	for _, outcome := range outcomes {
		call := r.StartCall(&tool.Call{Client: tool.Anonymous})
		call.Label = name
		call.End(&outcome, "")
	}
}

var (
	good = tool.Outcome{}
	bad  = tool.Outcome{Status: tool.Error, Type: tool.Server}
)

func TestCountsFollowTheMetrics(t *testing.T) {
	r := newRecorded()
	aborted := tool.Outcome{Status: tool.Error, Type: tool.Auth, Repair: &tool.Repair{State: tool.RepairAborted}}
	r.call("search", good, bad, bad, aborted, tool.Outcome{Recovered: true}, tool.Outcome{Source: "stale"}, tool.Outcome{Replayed: true})
	r.Retried("api", "search", tool.Server)
	r.Hedged("api", true)
	r.Throttled("api", "paced")
	r.BudgetExhausted("api")
	call := r.StartCall(&tool.Call{Client: tool.Anonymous})
	attempt := call.StartAttempt("api", 1)
	attempt.End(nil, false)

	activity, metrics := r.current("")
	got := activity.Tools[0].Counts
	delete(got["call_duration_seconds"], "sum")
	want := counts{
		"calls_total": {"ok": 4, "server": 2, "auth": 1}, "tool_retries_total": {"": 1}, "call_duration_seconds": {"count": 7},
		"repairs_total": {"aborted": 1, "recovered": 1}, "substitutes_total": {"stale": 1}, "replays_total": {"": 1},
	}
	if !reflect.DeepEqual(got, want) || metrics.total["calls_total"]["server"] != 2 {
		t.Errorf("the tool has %v, want %v; all have %v", got, want, metrics.total)
	}
	want = counts{
		"attempts_total": {"ok": 1}, "retries_total": {"server": 1}, "retry_budget_exhausted_total": {"": 1},
		"hedges_total": {"won": 1}, "throttled_total": {"paced": 1},
	}
	if got := metrics.upstreams["api"]; !reflect.DeepEqual(got, want) {
		t.Errorf("the upstream has %v, want %v", got, want)
	}
}

// The page would show a misspelt metric as zero.
func TestThePageReadsOnlyDocumentedMetrics(t *testing.T) {
	html, _ := newPage()
	manual, _ := os.ReadFile("../../../docs/operations.md")
	uses := regexp.MustCompile(`\b(?:total|byLabel)\(\w+, "(\w+)"`).FindAllStringSubmatch(string(html), -1)
	for _, use := range uses {
		if !strings.Contains(string(manual), "`toolproxy_"+use[1]+"`") {
			t.Errorf("there is no metric %s", use[1])
		}
	}
	if len(uses) == 0 {
		t.Error("the page reads no metric")
	}
}

func TestPlotsMoveAlongWithNobodyWatching(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRecorded()
		r.call("search", good, bad)
		time.Sleep(2*interval + time.Second)
		r.call("search", good)

		var want telemetry.Plot
		want.All[bars-3], want.Failed[bars-3], want.All[bars-1] = 2, 1, 1
		if a, _ := r.current(""); a.Tools[0].Plot.All != want.All || a.Tools[0].Plot.Failed != want.Failed || a.Plot != want {
			t.Errorf("the plots are %v and %v, want %v", a.Tools[0].Plot, a.Plot, want)
		}
		time.Sleep(bars * interval)
		if a, _ := r.current(""); a.Tools[0].Counts["calls_total"]["ok"] != 2 || a.Plot != (telemetry.Plot{}) || len(r.Plots()) != 0 {
			t.Errorf("an idle tool should keep its totals and lose its plot: %+v", a)
		}
	})
}

func TestAToolThatComesBackCountsFromZero(t *testing.T) {
	r := newRecorded()
	r.call("search", good, bad, bad)
	r.ForgetTool("search")
	r.call("search", good)
	a, _ := r.current("")
	if calls, failed := a.Plot.Totals(); calls != 1 || failed != 0 {
		t.Errorf("the plot is %v", a.Plot)
	}
	if r.ForgetTool("search"); len(r.Plots()) != 0 {
		t.Error("a tool that is gone keeps its plot")
	}
}

func withTools(n int) recorded {
	r := newRecorded()
	for i := range n {
		r.call(fmt.Sprintf("tool_%05d", i), good)
	}
	return r
}

func TestTheHurtingToolComesFirstAmongMany(t *testing.T) {
	r := withTools(2000)
	r.call("tool_01500", bad)
	r.call("tool_01700", good, good)
	a, _ := r.current("")
	if len(a.Tools) != maxTools || a.MatchingTools != 2000 || a.Tools[0].Name != "tool_01500" || a.Tools[maxTools-1].Name != "tool_01700" {
		t.Errorf("%d of %d tools, from %s to %s", len(a.Tools), a.MatchingTools, a.Tools[0].Name, a.Tools[maxTools-1].Name)
	}
	a, _ = r.current("L_01999")
	if calls, _ := a.Plot.Totals(); len(a.Tools) != 1 || calls != 2003 {
		t.Errorf("the filter found %d tools, and the whole plot has %d calls", len(a.Tools), calls)
	}
}

func TestToolsThatFailAlikeKeepTheirPlaces(t *testing.T) {
	r := newRecorded()
	r.call("a", bad, bad)
	for _, name := range []string{"b", "b", "b", "a", "a", "b", "b"} {
		r.call(name, bad)
		if a, _ := r.current(""); a.Tools[0].Name != "a" {
			t.Fatalf("%s took the first place", a.Tools[0].Name)
		}
	}
}

func BenchmarkTenThousandTools(b *testing.B) {
	r := withTools(10_000)
	for b.Loop() {
		r.current("")
	}
}

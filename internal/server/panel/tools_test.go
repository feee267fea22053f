package panel

import (
	"context"
	"fmt"
	"reflect"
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
	*history
}

func newRecorded() recorded {
	t := telemetry.New(zap.NewNop(), redact.New(), nil, 10)
	return recorded{t, newHistory(t.Registry)}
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

	activity, counts := r.current("")
	got := activity.Tools[0].toolCounts
	got.MeanSeconds = 0
	want := toolCounts{
		Name: "search", Calls: 7, Failed: 3, Failures: byLabel{"server": 2, "auth": 1}, Retries: 1,
		Repairs: byLabel{"aborted": 1, "recovered": 1}, Sources: byLabel{"stale": 1}, Replays: 1,
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("the tool has %+v, want %+v", got, want)
	}
	wantUpstream := upstreamCounts{Attempts: 1, Retries: 1, BudgetExhausted: 1, Hedges: byLabel{"won": 1}, Throttled: byLabel{"paced": 1}}
	if got := *counts.upstreams["api"]; !reflect.DeepEqual(got, wantUpstream) {
		t.Errorf("the upstream has %+v, want %+v", got, wantUpstream)
	}
}

func TestPlotsMoveAlongWithNobodyWatching(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRecorded()
		ctx, stop := context.WithCancel(t.Context())
		defer stop()
		go r.record(ctx)
		r.call("search", good, bad)
		time.Sleep(2*interval + time.Second)
		r.call("search", good)

		var want plot
		want.Calls[bars-3], want.Failed[bars-3], want.Calls[bars-1] = 2, 1, 1
		if a, _ := r.current(""); a.Tools[0].Plot != want || a.Plot != want {
			t.Errorf("the plots are %v and %v, want %v", a.Tools[0].Plot, a.Plot, want)
		}
		time.Sleep(bars * interval)
		if a, _ := r.current(""); a.Tools[0].Calls != 3 || a.Plot != (plot{}) || len(r.plots) != 0 {
			t.Errorf("an idle tool should keep its totals and lose its plot: %+v", a)
		}
	})
}

func TestAToolThatComesBackCountsFromZero(t *testing.T) {
	r := newRecorded()
	r.call("search", good, bad, bad)
	r.nextInterval()
	r.ForgetTool("search")
	r.call("search", good)
	if a, _ := r.current(""); a.Plot.Calls[bars-1] != 1 || a.Plot.Failed[bars-1] != 0 {
		t.Errorf("the plot is %v", a.Plot)
	}
	r.ForgetTool("search")
	r.nextInterval()
	if len(r.plots) != 0 {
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
	if a, _ := r.current("L_01999"); len(a.Tools) != 1 || sum(a.Plot.Calls) != 2003 {
		t.Errorf("the filter found %d tools, and the whole plot has %d calls", len(a.Tools), sum(a.Plot.Calls))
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
	b.Run("interval", func(b *testing.B) {
		for b.Loop() {
			r.nextInterval()
		}
	})
	b.Run("page", func(b *testing.B) {
		for b.Loop() {
			r.current("")
		}
	})
}

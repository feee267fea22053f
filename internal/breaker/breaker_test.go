package breaker

import (
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

var defaults = Settings{FailureThreshold: 5, ResetTimeout: 500 * time.Millisecond}

type traits []uint64

func (t traits) Traits() []uint64 { return t }

type rig struct {
	*Breaker
	t       *testing.T
	changes []string
}

func with(t *testing.T, settings Settings, test func(*rig)) {
	synctest.Test(t, func(t *testing.T) {
		r := &rig{t: t}
		r.Breaker = New(settings, func(tool string, to State) { r.changes = append(r.changes, fmt.Sprint(tool, ":", to)) })
		test(r)
	})
}

func (r *rig) ask(tool string, like ...uint64) (Permit, *Refusal) {
	return r.Allow(r.t.Context(), Call{Tool: tool, Traits: traits(like), WaitUntil: time.Now().Add(time.Hour), MaxWaiting: 10})
}

func (r *rig) permit(tool string, like ...uint64) *Permit {
	r.t.Helper()
	permit, refusal := r.ask(tool, like...)
	if refusal != nil {
		r.t.Fatalf("refused: %+v", refusal)
	}
	return &permit
}

func (r *rig) fail(calls int, tool string, like ...uint64) {
	r.t.Helper()
	for range calls {
		r.permit(tool, like...).Failed()
	}
}

func TestACallCountsOnceAndAnyAnswerEndsTheRun(t *testing.T) {
	with(t, Settings{FailureThreshold: 3, ThresholdSet: true, ResetTimeout: time.Minute}, func(r *rig) {
		r.fail(1, "a")
		retried := r.permit("a")
		retried.Failed()
		if retried.Failed(); r.Status().Failures != 2 {
			r.t.Errorf("after two calls: %+v", r.Status())
		}
		retried.Answered()
		r.fail(2, "a")
		opener := r.permit("a")
		opener.Failed()
		began := time.Now()
		if _, refusal := r.ask("b"); refusal == nil || refusal.RetryAfter.Round(time.Second) != time.Minute || time.Since(began) > 0 || opener.ForRetry() != Good {
			r.t.Errorf("with no probe to wait for: %+v", refusal)
		}
		time.Sleep(time.Minute + time.Millisecond)
		state, probe := r.Status().State, r.permit("a")
		if _, beside := r.ask("a"); state != HalfOpen || !probe.Probe() || beside == nil || probe.ForRetry() != Spent {
			r.t.Errorf("it was %s, and beside the probe came %+v", state, beside)
		}
		if probe.Answered(); r.Status().State != Closed || len(r.Status().Blocks) > 0 {
			r.t.Errorf("after an answer: %+v", r.Status())
		}
	})
}

func TestOneToolsFailuresLeaveTheUpstreamClosedWhileAnotherIsAnswered(t *testing.T) {
	with(t, defaults, func(r *rig) {
		r.permit("good").Answered()
		r.fail(8, "bad")
		if s := r.Status(); s.State != Closed || len(s.Blocks) != 1 || s.Blocks[0].Tool != "bad" {
			r.t.Errorf("got %+v", s)
		}
		if r.fail(1, "good"); r.Status().State != Open {
			r.t.Errorf("once both fail: %+v", r.Status())
		}
	})
}

func TestProbesComeTwiceASecondThoughTheyHangAndNothingFlaps(t *testing.T) {
	with(t, defaults, func(r *rig) {
		r.fail(5, "a")
		began := time.Now()
		var probe *Permit
		for i := range 20 {
			if probe = r.permit("a"); i%2 == 0 {
				probe.Failed()
			}
			if !probe.Probe() || r.Status().State != Open {
				r.t.Fatalf("probe %d: %+v", i, r.Status())
			}
		}
		probe.Answered()
		if want := []string{":open", "a:open", ":half_open", ":closed", "a:half_open", "a:closed"}; time.Since(began).Round(time.Millisecond) != 10*time.Second || !slices.Equal(r.changes, want) {
			r.t.Errorf("%v after %v", r.changes, time.Since(began))
		}
	})
}

func TestWaitingCallsGoThroughOnlyOnceProbesStopFailing(t *testing.T) {
	for probesFail, want := range map[bool]int32{true: 0, false: 9} {
		with(t, defaults, func(r *rig) {
			r.fail(5, "a")
			var others atomic.Int32
			var all sync.WaitGroup
			for range 10 {
				all.Go(func() {
					switch permit, refusal := r.ask("a"); {
					case refusal != nil:
					case !permit.Probe():
						others.Add(1)
					case probesFail:
						permit.Failed()
					}
				})
			}
			if all.Wait(); others.Load() != want {
				r.t.Errorf("probes fail: %t; %d calls went through beside them, want %d", probesFail, others.Load(), want)
			}
		})
	}
}

func TestTheCallLeastLikeTheFailuresProbes(t *testing.T) {
	with(t, defaults, func(r *rig) {
		const shared, busy, quiet = 1, 2, 3
		r.fail(5, "a", shared, busy)
		var calls sync.WaitGroup
		for _, tenant := range []uint64{busy, busy, quiet, busy} {
			calls.Go(func() {
				permit, refusal := r.ask("a", shared, tenant)
				if refusal != nil || permit.Probe() != (tenant == quiet) {
					r.t.Errorf("tenant %d: probe %t, %+v", tenant, permit.Probe(), refusal)
				}
				if tenant == quiet {
					permit.Answered()
				}
			})
		}
		calls.Wait()
	})
}

func TestWaitingCallsAreBounded(t *testing.T) {
	with(t, defaults, func(r *rig) {
		r.fail(5, "a")
		for range 30 {
			go r.ask("a")
		}
		if synctest.Wait(); r.Status().Waiting != 10 {
			r.t.Errorf("got %+v", r.Status())
		}
		if r.Reset(); r.Status().State != Closed {
			r.t.Errorf("after a reset: %+v", r.Status())
		}
	})
}

func TestNewSettingsKeepACircuitOpen(t *testing.T) {
	with(t, defaults, func(r *rig) {
		r.fail(5, "a")
		r.Configure(Settings{FailureThreshold: 9, ThresholdSet: true, ResetTimeout: time.Hour})
		time.Sleep(time.Minute)
		if _, refusal := r.ask("a"); refusal == nil || refusal.RetryAfter.Round(time.Second) != 59*time.Minute {
			r.t.Errorf("got %+v", refusal)
		}
	})
}

package proxy

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"toolproxy/internal/tool"
)

// In each of these cases some calls fail, and the others must fare as with no proxy.

var good = caller{tool: "read", client: "b"}

func isBad(r request) bool { return strings.Contains(r.arguments, "by_a") }

// unharmed checks calls that would each have been answered in the given time.
func (s *stage) unharmed(calls endings, direct time.Duration) {
	s.t.Helper()
	s.atLeast("% answered", calls.percent(answered), 100)
	s.atMost("seconds added", (calls.slowest() - direct).Seconds(), 1)
}

func TestARateLimitDelaysNobodysFirstAttempt(t *testing.T) {
	for name, failure := range map[string]tool.Failure{
		"one record is told to wait an hour": {Type: tool.RateLimit, Status: 429, Delivery: tool.Refused, Wait: time.Hour, HasWait: true},
		"a tool reports one site's limit":    {Type: tool.RateLimit, Delivery: tool.Reported, Guessed: true, Wait: time.Minute, HasWait: true},
		"one channel is over its limit":      {Type: tool.RateLimit, Status: 429, Delivery: tool.Refused},
	} {
		for _, toolName := range []string{"read", "write"} {
			play(t, name+" "+toolName, "", func(s *stage) {
				s.script = func(r request) (time.Duration, *tool.Failure) {
					if isBad(r) {
						return 5 * ms, new(failure)
					}
					return 100 * ms, nil
				}
				defer beside(func() { s.steady(caller{tool: toolName, client: "a"}, 3, 10*time.Second) })()
				others := s.steady(caller{tool: toolName, client: "b"}, 5, 10*time.Second)
				s.atLeast("% answered at once", others.percent(func(e ended) bool { return answered(e) && e.took == 100*ms }), 100)
			})
		}
	}
}

func TestABusyTenantsFailuresLeaveAQuietOneAlone(t *testing.T) {
	for _, perSecond := range []int{5, 150} {
		for _, latency := range []time.Duration{5 * ms, 400 * ms, 3 * time.Second} {
			for _, sessions := range []int{0, 5000} {
				play(t, fmt.Sprint(perSecond, latency, sessions), "", func(s *stage) {
					s.script = func(r request) (time.Duration, *tool.Failure) {
						if isBad(r) {
							return min(latency, 400*ms), unavailable()
						}
						return latency, nil
					}
					// Only their arguments tell the two apart.
					defer beside(func() { s.steady(caller{tool: "read", tenant: "a", sessions: sessions}, perSecond, 14*time.Second) })()
					time.Sleep(8 * time.Second)
					s.unharmed(s.steady(caller{tool: "read", tenant: "b"}, 1, 6*time.Second), latency)
				})
			}
		}
	}
}

func TestPagesThatHangDoNotStopOthers(t *testing.T) {
	for _, later := range []time.Duration{time.Second, 60100 * ms, 70 * time.Second, 200 * time.Second} {
		for _, latency := range []time.Duration{50 * ms, 4 * time.Second} {
			play(t, fmt.Sprint(later, latency), "", func(s *stage) {
				s.script = func(r request) (time.Duration, *tool.Failure) {
					if isBad(r) {
						return never, nil
					}
					return latency, nil
				}
				defer beside(func() { s.steady(caller{tool: "read", client: "a", sessions: 1}, 1000, 12*ms) })()
				time.Sleep(later)
				s.unharmed(s.steady(good, 10, 3*time.Second), latency)
			})
		}
	}
}

func TestASlowAnswerIsStillAnAnswer(t *testing.T) {
	play(t, "15 s", "", func(s *stage) {
		s.script = func(request) (time.Duration, *tool.Failure) { return 15 * time.Second, nil }
		s.unharmed(s.steady(good, 2, 10*time.Second), 15*time.Second)
		s.atMost("requests", float64(s.requests), 20)
	})
}

func TestOthersSlowWritesRefuseNoQuickOne(t *testing.T) {
	play(t, "a short deadline", "", func(s *stage) {
		s.script = func(r request) (time.Duration, *tool.Failure) {
			if isBad(r) {
				return 8 * time.Second, nil
			}
			return 50 * ms, nil
		}
		s.steady(caller{tool: "write", client: "a"}, 5, time.Second)
		s.unharmed(s.steady(caller{tool: "write", client: "b", deadline: 3 * time.Second}, 5, 2*time.Second), 50*ms)
	})
}

func TestTheCallsJustAfterALongOutageAreAnswered(t *testing.T) {
	const outage = 24 * time.Second
	for _, latency := range []time.Duration{5 * ms, 700 * ms, 15 * time.Second} {
		for _, toolName := range []string{"read", "write"} {
			play(t, fmt.Sprint(latency, toolName), "", func(s *stage) {
				s.script = func(r request) (time.Duration, *tool.Failure) {
					if r.at < outage {
						return 5 * ms, unavailable()
					}
					return latency, nil
				}
				all := s.steady(caller{tool: toolName, sessions: 64}, 20, outage+5*time.Second)
				s.unharmed(all[len(all)-5*20:], latency)
			})
		}
	}
}

func TestAnHonestRetryAfterIsWaitedOut(t *testing.T) {
	play(t, "15 s", "", func(s *stage) {
		s.script = during(0, 15*time.Second, func() *tool.Failure {
			return &tool.Failure{Type: tool.RateLimit, Status: 429, Delivery: tool.Refused, Wait: 15 * time.Second, HasWait: true}
		})
		if e := s.call(caller{tool: "write"}, 0); !answered(e) || e.Attempts != 2 || e.Rescued != tool.ByWait {
			s.t.Errorf("got %+v", e)
		}
	})
}

func TestWordingAloneResendsNoWrite(t *testing.T) {
	play(t, "a 400 that speaks of a rate limit", "", func(s *stage) {
		s.script = during(0, 100*ms, func() *tool.Failure {
			return &tool.Failure{Type: tool.RateLimit, Status: 400, Delivery: tool.Refused, Guessed: true}
		})
		if write, read := s.call(caller{tool: "write"}, 0), s.call(good, 0); write.Attempts != 1 || read.Attempts != 2 {
			s.t.Errorf("the write: %+v\nthe read: %+v", write, read)
		}
	})
}

func TestOnlyACallThatWouldHaveFailedIsRescued(t *testing.T) {
	type step struct {
		took    time.Duration
		failure *tool.Failure
	}
	for name, c := range map[string]struct {
		policy string
		steps  []step
		want   tool.Rescue
	}{
		"a success":                     {"", []step{{}}, ""},
		"a retry":                       {"", []step{{0, crashed()}, {}}, tool.ByRetry},
		"retries that fail":             {"", []step{{0, crashed()}, {0, crashed()}, {0, crashed()}}, ""},
		"a hedge that is only quicker":  {"hedge_after: 1s", []step{{5 * time.Second, nil}, {}}, ""},
		"a hedge beside one that fails": {"hedge_after: 1s", []step{{2 * time.Second, crashed()}, {2 * time.Second, nil}}, tool.ByHedge},
	} {
		play(t, name, c.policy, func(s *stage) {
			s.script = func(request) (time.Duration, *tool.Failure) {
				return c.steps[s.requests-1].took, c.steps[s.requests-1].failure
			}
			if e := s.call(good, 0); e.Rescued != c.want || e.Attempts != len(c.steps) {
				s.t.Errorf("got %+v", e)
			}
		})
	}
	play(t, "an outage that is waited out", "", func(s *stage) {
		s.script = during(0, 3*time.Second, unavailable)
		all := s.steady(caller{tool: "write"}, 10, 5*time.Second)
		for _, e := range all {
			if answered(e) && e.at < 2500*ms && e.Rescued != tool.ByWait || e.at > 3*time.Second && e.Rescued != "" {
				s.t.Errorf("got %+v", e)
			}
		}
	})
}

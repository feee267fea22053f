package proxy

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"toolproxy/internal/catalog"
	"toolproxy/internal/clock"
	"toolproxy/internal/tool"
	"toolproxy/internal/upstream"
)

// These tests put the whole proxy, with its defaults, before an upstream that
// fails in one way each. They run on a virtual clock; bench/compare does the same
// over real sockets.

// stage is a proxy before a scripted upstream.
type stage struct {
	*Proxy
	t      *testing.T
	began  time.Time
	script func(request) (took time.Duration, failure *tool.Failure)
	// finishes makes the upstream go on with a request whose client has gone.
	finishes bool

	mu                sync.Mutex
	random            *rand.Rand
	requests, running int
}

// request is what a script knows of an attempt.
type request struct {
	tool, arguments string
	at              time.Duration
	running         int
	random          *rand.Rand
}

func unavailable() *tool.Failure { return &tool.Failure{Type: tool.Server, Status: 503} }
func crashed() *tool.Failure     { return &tool.Failure{Type: tool.Server, Status: 500} }
func closedPort() *tool.Failure  { return &tool.Failure{Type: tool.Transient, Delivery: tool.Unsent} }

const (
	ms    = time.Millisecond
	never = time.Hour
)

func play(t *testing.T, name, policy string, test func(*stage)) {
	t.Run(name, func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			s := &stage{t: t, began: time.Now(), random: rand.New(rand.NewPCG(1, 2))}
			s.Proxy = s.newReplica(policy)
			test(s)
			s.Close()
			time.Sleep(2 * never) // for the requests that the upstream finishes alone
		})
	})
}

func (s *stage) newReplica(policy string) *Proxy {
	p := newProxy(s.t, `
clients: {a: {key: key-of-client-a}, b: {key: key-of-client-b}}
upstreams:
  api:
    url: http://simulated.invalid
    `+policy+`
    tools:
      read: {path: /}
      other: {path: /}
      guarded: {path: /, fallback: spare}
      write: {method: POST, path: /, effect: write}
      remove: {method: DELETE, path: /, effect: idempotent}
  second: {url: "http://simulated.invalid", tools: {spare: {path: /}}}
`)
	for _, state := range p.catalog.Load().upstreams {
		state.client = scriptedClient{s}
	}
	return p
}

type scriptedClient struct{ *stage }

type scriptedRequest struct {
	*stage
	tool, arguments string
}

func (scriptedClient) Close() {}

func (c scriptedClient) Prepare(t *catalog.Tool, in upstream.Input) (upstream.Request, *tool.Failure) {
	return scriptedRequest{c.stage, t.Name, string(in.Arguments)}, nil
}

func (r scriptedRequest) Send(ctx context.Context, _ tool.Trace) (tool.Result, *tool.Failure) {
	r.mu.Lock()
	r.requests++
	r.running++
	took, failure := r.script(request{r.tool, r.arguments, time.Since(r.began), r.running, r.random})
	r.mu.Unlock()
	finish := func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.running--
	}
	if r.finishes {
		time.AfterFunc(took, finish)
	} else {
		defer finish()
	}
	if !clock.Sleep(ctx, took) {
		return tool.Result{}, &tool.Failure{Type: tool.Transient}
	}
	return tool.Result{Value: []byte("true")}, failure
}

// ended is a call's outcome, with when it was made and how long it took.
type ended struct {
	tool.Outcome
	at, took time.Duration
}

type endings []ended

// caller says who makes a run of calls. Sessions is how many they are spread over.
type caller struct {
	tool, client string
	tenant       string // named in the arguments; the client, unless set
	sessions     int
	deadline     time.Duration
}

func (s *stage) call(c caller, number int) ended {
	call := tool.Call{Client: &tool.Client{Name: c.client}, Tool: c.tool, Deadline: c.deadline, Arguments: fmt.Appendf(nil, `{"%s":%d}`, "by_"+cmp.Or(c.tenant, c.client), number)}
	if c.sessions > 0 {
		call.Session = fmt.Sprint(c.client, "session", number%c.sessions)
	}
	at := time.Since(s.began)
	return ended{s.Invoke(s.t.Context(), call), at, time.Since(s.began) - at}
}

// steady makes calls at a rate, whatever becomes of earlier ones.
func (s *stage) steady(c caller, perSecond int, length time.Duration) endings {
	all := make(endings, int(length.Seconds()*float64(perSecond)))
	var calls sync.WaitGroup
	for i := range all {
		calls.Go(func() { all[i] = s.call(c, i) })
		time.Sleep(time.Second / time.Duration(perSecond))
	}
	calls.Wait()
	return all
}

// beside runs a load in the background, and returns a wait for its end.
func beside(load func()) (wait func()) {
	var running sync.WaitGroup
	running.Go(load)
	return running.Wait
}

func (e endings) percent(is func(ended) bool) float64 {
	return 100 * float64(len(slices.DeleteFunc(slices.Clone(e), func(one ended) bool { return !is(one) }))) / float64(len(e))
}

func answered(e ended) bool { return e.Status == tool.OK }

func (e endings) slowest() (took time.Duration) {
	for _, one := range e {
		took = max(took, one.took)
	}
	return took
}

func (s *stage) atLeast(what string, got, want float64) {
	s.t.Helper()
	if s.t.Logf("%s: %.1f", what, got); got < want {
		s.t.Errorf("%s: %.1f, want %.1f or more", what, got, want)
	}
}

func (s *stage) atMost(what string, got, want float64) {
	s.t.Helper()
	if s.t.Logf("%s: %.2f", what, got); got > want {
		s.t.Errorf("%s: %.2f, want %.2f or less", what, got, want)
	}
}

func during(from, length time.Duration, fail func() *tool.Failure) func(request) (time.Duration, *tool.Failure) {
	return func(r request) (time.Duration, *tool.Failure) {
		if r.at >= from && r.at < from+length {
			return 5 * ms, fail()
		}
		return 5 * ms, nil
	}
}

var sessionCounts = []int{0, 1, 64}

func TestAShortOutageIsRiddenOut(t *testing.T) {
	for _, sessions := range sessionCounts {
		for _, c := range []struct {
			outage    time.Duration
			perSecond int
		}{{2 * time.Second, 20}, {time.Second, 2}, {4 * time.Second, 100}, {500 * ms, 300}} {
			play(t, fmt.Sprint("reads ", c, sessions), "", func(s *stage) {
				s.script = during(2*time.Second, c.outage, unavailable)
				s.atLeast("% answered", s.steady(caller{tool: "read", sessions: sessions}, c.perSecond, 8*time.Second).percent(answered), 98)
			})
		}
		// With few calls, probes are most of the attempts, and must not use up those of a few callers.
		play(t, fmt.Sprint("few reads ", sessions), "", func(s *stage) {
			s.script = during(2*time.Second, 4*time.Second, unavailable)
			s.atLeast("% answered", s.steady(caller{tool: "read", sessions: sessions}, 5, 8*time.Second).percent(answered), 95)
		})
		for _, outage := range []time.Duration{60 * ms, time.Second} {
			play(t, fmt.Sprint("writes ", outage, sessions), "", func(s *stage) {
				s.script = during(2*time.Second, outage, unavailable)
				s.atLeast("% answered", s.steady(caller{tool: "write", sessions: sessions}, 100, 8*time.Second).percent(answered), 98)
			})
		}
	}
}

func TestNoCallAfterARecoveryIsRefused(t *testing.T) {
	for name, c := range map[string]struct {
		outage, took time.Duration
		fail         func() *tool.Failure
	}{
		"a closed port":              {8 * time.Second, 0, closedPort},
		"a port closed for minutes":  {3 * time.Minute, 0, closedPort},
		"503s":                       {8 * time.Second, 0, unavailable},
		"503s for minutes":           {3 * time.Minute, 0, unavailable},
		"a hang, past many timeouts": {3 * time.Minute, never, crashed},
	} {
		play(t, name, "", func(s *stage) {
			s.script = func(r request) (time.Duration, *tool.Failure) {
				if r.at < c.outage {
					return c.took, c.fail()
				}
				return 5 * ms, nil
			}
			all := s.steady(caller{tool: "read", sessions: 64}, 10, c.outage+5*time.Second)
			late := slices.DeleteFunc(all, func(e ended) bool { return e.at < c.outage })
			s.atLeast("% answered after it", late.percent(answered), 100)
			s.atMost("the slowest of those, in seconds", late.slowest().Seconds(), 0.6)
		})
	}
}

func TestALongOutageGetsFewRequestsAndQuickRefusals(t *testing.T) {
	for _, sessions := range []int{0, 1, 3, 64, 5000} {
		for _, tools := range [][]string{{"read"}, {"read", "write", "other", "remove"}} {
			play(t, fmt.Sprint(sessions, tools), "", func(s *stage) {
				s.script = during(0, never, unavailable)
				for _, name := range tools[1:] {
					defer beside(func() { s.steady(caller{tool: name, sessions: sessions}, 100/len(tools), 20*time.Second) })()
				}
				all := s.steady(caller{tool: "read", sessions: sessions}, 100/len(tools), 20*time.Second)
				s.atMost("requests", float64(s.requests), 80)
				s.atMost("the slowest late call, in seconds", all[len(all)/2:].slowest().Seconds(), 1)
				if state := s.Upstreams()[0].Breaker.State.String(); state != "open" {
					s.t.Errorf("the breaker is %s", state)
				}
			})
		}
	}
}

func TestOnlyWhatIsFailingIsShut(t *testing.T) {
	for name, c := range map[string]struct {
		bad, good caller
	}{
		"a tool":              {caller{tool: "write"}, caller{tool: "read"}},
		"a tool, for many":    {caller{tool: "write", sessions: 64}, caller{tool: "read", sessions: 64}},
		"a client":            {caller{tool: "write", client: "a", sessions: 64}, caller{tool: "write", client: "b"}},
		"a tool in a session": {caller{tool: "write", sessions: 1}, caller{tool: "read", sessions: 1}},
	} {
		for _, perSecond := range []int{1, 50} {
			play(t, fmt.Sprint(name, perSecond), "", func(s *stage) {
				s.script = func(r request) (time.Duration, *tool.Failure) {
					if r.tool == c.bad.tool && r.arguments[:6] != `{"by_b` {
						return 5 * ms, crashed()
					}
					return 5 * ms, nil
				}
				wait := beside(func() { s.steady(c.bad, 100, 30*time.Second) })
				time.Sleep(10 * time.Second)
				good := s.steady(c.good, perSecond, 20*time.Second)
				status := s.Upstreams()[0]
				wait()
				s.atLeast("% of the others answered", good.percent(answered), 100)
				s.atMost("their slowest, in seconds", good.slowest().Seconds(), 0.6)
				if c.bad.tool == c.good.tool {
					return // nothing tells the two apart but the answers
				}
				s.atMost("requests for the 3,000 bad calls", float64(s.requests-len(good)), 100)
				if len(status.Blocks) != 1 || status.Blocks[0].Tool != c.bad.tool || status.Breaker.State.String() != "closed" {
					s.t.Errorf("got %+v", status)
				}
			})
		}
	}
}

func TestOneHungToolLeavesTheOthersAlone(t *testing.T) {
	for _, c := range []struct {
		policy    string
		perSecond int
	}{{"", 20}, {"", 200}, {"max_concurrency: 32", 20}} {
		play(t, fmt.Sprint(c), c.policy, func(s *stage) {
			s.script = func(r request) (time.Duration, *tool.Failure) {
				if r.tool == "other" {
					return never, nil
				}
				return 20 * ms, nil
			}
			defer beside(func() { s.steady(caller{tool: "other", sessions: 64}, c.perSecond, 30*time.Second) })()
			good := s.steady(caller{tool: "read", sessions: 64}, 10, 30*time.Second)
			s.atLeast("% answered", good.percent(answered), 100)
			s.atMost("the slowest, in seconds", good.slowest().Seconds(), 0.03)
		})
	}
}

func TestAWeakUpstreamIsNotTakenForADeadOne(t *testing.T) {
	for _, percent := range []int{30, 50, 70} {
		for _, c := range []caller{{tool: "read"}, {tool: "read", sessions: 8}, {tool: "read", sessions: 64}, {tool: "write", sessions: 4}} {
			play(t, fmt.Sprint(percent, c), "", func(s *stage) {
				s.script = func(r request) (time.Duration, *tool.Failure) {
					if r.random.IntN(100) < percent {
						return 5 * ms, unavailable()
					}
					return 5 * ms, nil
				}
				all := s.steady(c, 50, 20*time.Second)
				// With no proxy, each call would have had one request.
				s.atLeast("% sent", all.percent(func(e ended) bool { return e.Attempts > 0 }), 100)
				s.atMost("requests a call", float64(s.requests)/float64(len(all)), 1.5)
			})
		}
	}
}

func TestNoWriteStartsWithoutTimeToFinish(t *testing.T) {
	for _, policy := range []string{"timeout: 2s\n    deadline: 5s", "deadline: 3s"} {
		play(t, policy, "max_concurrency: 10\n    "+policy, func(s *stage) {
			s.script = func(r request) (time.Duration, *tool.Failure) {
				return 900*ms + time.Duration(r.random.IntN(200))*ms, nil
			}
			all := s.steady(caller{tool: "write", sessions: 64}, 20, 20*time.Second)
			s.atLeast("% answered", all.percent(answered), 50)
			s.atLeast("% answered or surely not run", all.percent(func(e ended) bool { return answered(e) || e.Executed == tool.NotExecuted }), 100)
		})
	}
}

func TestADrowningUpstreamGetsLessAtOnce(t *testing.T) {
	for _, agents := range []int{100, 150} {
		for _, finishes := range []bool{false, true} {
			play(t, fmt.Sprint(agents, finishes), "timeout: 2s", func(s *stage) {
				s.finishes = finishes
				s.script = func(r request) (time.Duration, *tool.Failure) {
					load := max(1, float64(r.running)/20)
					return time.Duration(float64(100*ms) * load * load), nil
				}
				const length = 20 * time.Second
				var all sync.WaitGroup
				done := make([]int, agents)
				for agent := range agents {
					all.Go(func() {
						for number := agent; time.Since(s.began) < length; number += agents {
							if e := s.call(caller{tool: "read", sessions: agents}, number); !answered(e) {
								time.Sleep(500 * ms)
							} else if e.at+e.took <= length {
								done[agent]++
							}
						}
					})
				}
				all.Wait()
				total := 0
				for _, count := range done {
					total += count
				}
				s.atLeast("answers", float64(total), 800)
			})
		}
	}
}

func TestASlowHealthyUpstreamAddsNoWait(t *testing.T) {
	for _, hangs := range []int{0, 5, 30} {
		play(t, fmt.Sprint(hangs, "% hang"), "", func(s *stage) {
			s.script = func(r request) (time.Duration, *tool.Failure) {
				if r.random.IntN(100) < hangs {
					return never, nil
				}
				return time.Duration(20+r.random.IntN(2980)) * ms, nil
			}
			all := s.steady(caller{tool: "read", sessions: 64}, 100, 30*time.Second)
			s.atLeast("% answered with no wait", all.percent(func(e ended) bool { return answered(e) && e.took <= 3*time.Second }), 100-1.15*float64(hangs))
		})
	}
}

func TestOneCallerCannotFillTheQueueForOthers(t *testing.T) {
	for name, c := range map[string]struct{ greedy, modest caller }{
		"sessions": {caller{tool: "read", sessions: 1}, caller{tool: "read"}},
		"clients":  {caller{tool: "read", client: "a", sessions: 200}, caller{tool: "read", client: "b"}},
		"tools":    {caller{tool: "read"}, caller{tool: "other"}},
	} {
		play(t, name, "rate_limit: 10/s", func(s *stage) {
			s.script = during(0, 0, nil)
			defer beside(func() { s.steady(c.greedy, 2000, 100*ms) })()
			time.Sleep(1100 * ms)
			modest := endings{s.call(c.modest, 0)}
			s.atLeast("% answered", modest.percent(answered), 100)
			s.atMost("seconds", modest.slowest().Seconds(), 1)
		})
	}
}

func TestAHangLeavesTheFallbackTimeUnderAShortDeadline(t *testing.T) {
	for _, deadline := range []time.Duration{2 * time.Second, 8 * time.Second, 11 * time.Second} {
		play(t, deadline.String(), "", func(s *stage) {
			s.script = func(r request) (time.Duration, *tool.Failure) {
				if r.tool == "guarded" {
					return never, nil
				}
				return 200 * ms, nil
			}
			s.atLeast("% answered", s.steady(caller{tool: "guarded", sessions: 64, deadline: deadline}, 200, 15*time.Second).percent(answered), 100)
		})
	}
}

func TestARetryThatIsRefusedTellsOfTheLostAttempt(t *testing.T) {
	play(t, "a delete", "", func(s *stage) {
		s.script = func(request) (time.Duration, *tool.Failure) {
			if s.requests == 1 {
				return ms, &tool.Failure{Type: tool.Transient}
			}
			return ms, &tool.Failure{Type: tool.InvalidRequest, Status: 404, Delivery: tool.Refused, Cause: "HTTP 404"}
		}
		if e := s.call(caller{tool: "remove"}, 0); e.Action != tool.Verify || e.Executed != tool.MaybeExecuted || e.Attempts != 2 {
			s.t.Errorf("after a lost reply: %+v", e)
		}
		if e := s.call(caller{tool: "remove"}, 1); e.Action != tool.Fix || e.Executed != "" {
			s.t.Errorf("with none: %+v", e)
		}
	})
}

func TestAnOutstandingKeyIsAskedAboutUntilItsResultComes(t *testing.T) {
	for _, runs := range []time.Duration{25 * time.Second, never} {
		play(t, runs.String(), "idempotency_header: Idempotency-Key\n    timeout: 10s", func(s *stage) {
			s.script = func(r request) (time.Duration, *tool.Failure) {
				if s.requests == 1 {
					return never, nil
				}
				if r.at < runs {
					return ms, &tool.Failure{Type: tool.InvalidRequest, Status: 409, Delivery: tool.Refused} // in words that we do not know
				}
				return ms, nil
			}
			e := s.call(caller{tool: "write"}, 0)
			if answered(e) != (runs != never) || !answered(e) && e.Executed != tool.MaybeExecuted || e.Attempts <= 3 {
				s.t.Errorf("got %+v", e)
			}
		})
	}
}

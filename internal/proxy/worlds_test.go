package proxy

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-json-experiment/json"

	"toolproxy/internal/breaker"
	"toolproxy/internal/catalog"
	"toolproxy/internal/tool"
	"toolproxy/internal/upstream"
)

// TestGeneratedWorlds plays each world with no proxy, with a plain retrying client
// and through the proxy with its defaults, and holds every call to the gate's rules.
// `go run ./bench/compare worlds` sets TOOLPROXY_WORLDS to play more, and shows the table.
func TestGeneratedWorlds(t *testing.T) {
	t.Parallel()
	count, _ := strconv.Atoi(cmp.Or(os.Getenv("TOOLPROXY_WORLDS"), "12"))
	total := tally{harmed: map[string]int{}}
	for seed := range uint64(count) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			s := generateScene(seed)
			var direct, plain, proxied playthrough
			synctest.Test(t, func(*testing.T) { direct = s.playPlain(1) })
			synctest.Test(t, func(*testing.T) { plain = s.playPlain(3) })
			synctest.Test(t, func(t *testing.T) { proxied = s.playProxy(t) })
			for _, c := range s.calls {
				if broken := proxied.brokenRule(c); broken != "" {
					t.Fatalf("%s\n%+v\n%+v\n%s", broken, c, proxied.ends[c.number], s)
				}
			}
			total.add(direct, plain, proxied)
		})
	}
	if total.print(); total.answered[2] < total.answered[0] {
		t.Error("fewer calls were answered through the proxy than without it")
	}
}

// playthrough is what came of a scene under one client.
type playthrough struct {
	*sceneUpstream
	ends []sceneEnd // by the call's number
}

type sceneEnd struct {
	tool.Outcome
	took time.Duration
	// When it came: one of its circuits was open; the upstream was at max_concurrency.
	circuitOpen, full bool
}

func (e sceneEnd) answered() bool { return e.Status == tool.OK }

func (u *sceneUpstream) play(call func(*sceneCall) sceneEnd) playthrough {
	p := playthrough{u, make([]sceneEnd, len(u.calls))}
	var calls sync.WaitGroup
	for _, c := range u.calls {
		calls.Go(func() {
			time.Sleep(c.at)
			p.ends[c.number] = call(c)
			p.ends[c.number].took = time.Since(u.began) - c.at
		})
	}
	calls.Wait()
	return p
}

// playPlain is a careful client with no state. It has the proxy's timeout and
// backoff, heeds Retry-After, and repeats a write only if that was refused.
func (s *scene) playPlain(tries int) playthrough {
	u := s.start()
	return u.play(func(c *sceneCall) sceneEnd {
		jitter := rand.New(rand.NewPCG(s.seed, uint64(c.number)))
		for try, delay := 1, time.Second; ; try, delay = try+1, 2*delay {
			ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
			failure := u.serve(ctx, c)
			if cancel(); failure == nil {
				return sceneEnd{Outcome: tool.Outcome{Status: tool.OK}}
			}
			if try == tries || failure.Wait > 30*time.Second || c.tool == "write" && failure.Delivery == tool.Uncertain {
				return sceneEnd{}
			}
			time.Sleep(cmp.Or(failure.Wait, between(jitter, delay/2, delay*3/2)))
		}
	})
}

func (s *scene) playProxy(t *testing.T) playthrough {
	p := newProxy(t, `
clients: {a: {key: key-of-client-a}, b: {key: key-of-client-b}}
upstreams:
  api:
    url: http://simulated.invalid
    tools: {read: {path: /}, other: {path: /}, write: {method: POST, path: /, effect: write}}
`)
	defer p.Close()
	state, u := p.catalog.Load().upstreams[0], s.start()
	state.client = u
	return u.play(func(c *sceneCall) sceneEnd {
		circuits := state.breaker.Status()
		open := circuits.State != breaker.Closed || slices.ContainsFunc(circuits.Blocks, func(b breaker.Block) bool { return b.Tool == c.tool })
		return sceneEnd{circuitOpen: open, full: state.limiter.Running() >= 1024*7/8, Outcome: p.Invoke(t.Context(), tool.Call{
			Client: &tool.Client{Name: c.client}, Session: c.session, Tool: c.tool,
			Arguments: fmt.Appendf(nil, `{"number":%d,"tenant":"t%d","record":"r%d"}`, c.number, c.tenant, c.record),
		})}
	})
}

func (*sceneUpstream) Close() {}

func (u *sceneUpstream) Prepare(_ *catalog.Tool, in upstream.Input) (upstream.Request, *tool.Failure) {
	var arguments struct {
		Number int `json:"number"`
	}
	json.Unmarshal(in.Arguments, &arguments)
	return preparedSceneCall{u, u.calls[arguments.Number]}, nil
}

type preparedSceneCall struct {
	upstream *sceneUpstream
	call     *sceneCall
}

func (r preparedSceneCall) Send(ctx context.Context, _ tool.Trace) (tool.Result, *tool.Failure) {
	return tool.Result{Value: fmt.Append(nil, r.call.number)}, r.upstream.serve(ctx, r.call)
}

// brokenRule names the first rule that a call's way through the proxy broke, if any.
func (p playthrough) brokenRule(c *sceneCall) string {
	end, requests := p.ends[c.number], p.requests[c.number]
	held := end.took
	if len(requests) > 0 {
		held = requests[0].start - c.at
	}
	stopped := held > 0 || len(requests) == 0
	switch {
	case end.Type == tool.Blocked, end.full, stopped && p.sessionTimedOut(c):
	case stopped && !end.circuitOpen:
		return "a first attempt did not leave at once"
	case (held > time.Second || len(requests) == 0) && !p.faultSeen(c.at, c.at+held):
		return "a call was refused, or held for over a second, though nothing failed meanwhile"
	case held > 7*time.Second:
		return "a call waited too long at an open circuit"
	}
	switch {
	case len(requests) > 3 || end.Attempts != len(requests):
		return "it made too many attempts, or miscounted them"
	case end.answered() && string(end.Result) != fmt.Sprint(c.number):
		return "it got another call's result"
	case end.Type == tool.CircuitOpen && (end.RetryAfter == nil || *end.RetryAfter < 1):
		return "circuit_open came with no useful retry_after"
	case end.answered() && len(requests) > 1 && end.Rescued == "", !stopped && len(requests) == 1 && end.Rescued != "":
		return "it was wrongly counted as rescued, or not"
	}
	for i := 1; i < len(requests); i++ {
		before := requests[i-1]
		if c.tool == "write" && before.ran {
			return "a write that had run was sent again"
		}
		if requests[i].start < before.end+before.failure.Wait {
			return "a retry came before its Retry-After"
		}
	}
	return ""
}

// sessionTimedOut reports whether a call's session had done so, on its tool, in the half minute before.
func (p playthrough) sessionTimedOut(c *sceneCall) bool {
	return c.session != "" && slices.ContainsFunc(p.calls, func(other *sceneCall) bool {
		return other.session == c.session && other.tool == c.tool && slices.ContainsFunc(p.requests[other.number], func(r *sceneRequest) bool {
			return r.timedOut && r.end <= c.at && c.at-r.end <= 30*time.Second
		})
	})
}

// faultSeen reports whether a request failed in that time, other than by a rate limit.
func (p playthrough) faultSeen(from, until time.Duration) bool {
	return slices.ContainsFunc(p.requests, func(requests []*sceneRequest) bool {
		return slices.ContainsFunc(requests, func(r *sceneRequest) bool {
			return r.failure != nil && r.failure.Type != tool.RateLimit && from <= r.end && r.end <= until
		})
	})
}

// tally sums the playthroughs: with no proxy, with a plain client, and with the proxy.
type tally struct {
	calls                             int
	answered, requests, lost, delayed [3]int
	// harmed counts, by cause, the calls that the proxy lost or delayed.
	harmed map[string]int
}

func (t *tally) add(all ...playthrough) {
	t.calls += len(all[0].calls)
	excess := all[0].overLimit()
	for way, p := range all {
		t.requests[way] += p.load()
		for number, end := range p.ends {
			if end.answered() {
				t.answered[way]++
			}
			direct := all[0].ends[number]
			switch {
			case !direct.answered() || end.answered() && end.took <= direct.took+time.Second:
				continue
			case end.answered():
				t.delayed[way]++
			default:
				t.lost[way]++
			}
			if way == 2 {
				t.harmed[p.causeOfHarm(p.calls[number], excess)]++
			}
		}
	}
}

// overLimit reports whether a tenth of the calls were throttled.
func (p playthrough) overLimit() bool {
	throttled := 0
	for _, requests := range p.requests {
		if failure := requests[0].failure; failure != nil && failure.Type == tool.RateLimit {
			throttled++
		}
	}
	return 10*throttled >= len(p.calls)
}

func (p playthrough) causeOfHarm(c *sceneCall, excess bool) string {
	requests := p.requests[c.number]
	switch {
	case p.ends[c.number].Type == tool.Blocked:
		return "The repair policy stopped its session"
	case len(requests) == 0 || requests[0].start > c.at+time.Second:
		return "An open circuit held or refused it"
	case requests[0].failure != nil && requests[0].failure.Type == tool.RateLimit:
		if excess {
			return "A steady excess: other calls got its share of a limit that refuses a tenth or more of direct calls"
		}
		return "Calls that were being retried, or had waited, used up a limit that it shares"
	case requests[0].failure != nil && !requests[0].timedOut:
		return "It was held for under a second, and then met a fault"
	default:
		return "It queued at the upstream behind calls that were being retried, or had waited"
	}
}

func (t *tally) print() {
	share := func(part, whole int) float64 { return 100 * float64(part) / float64(max(whole, 1)) }
	fmt.Printf("| %d calls | Answered | Requests a call | Of those answered directly: lost | delayed by over 1 s |\n|---|---|---|---|---|\n", t.calls)
	for way, name := range []string{"No proxy", "A plain client's three tries", "toolproxy"} {
		fmt.Printf("| %s | %.2f%% | %.3f | %.2f%% | %.2f%% |\n", name, share(t.answered[way], t.calls), share(t.requests[way], t.calls)/100,
			share(t.lost[way], t.answered[0]), share(t.delayed[way], t.answered[0]))
	}
	fmt.Print("\n| Why toolproxy lost or delayed a call | Share of those answered directly |\n|---|---|\n")
	for _, cause := range slices.Sorted(maps.Keys(t.harmed)) {
		fmt.Printf("| %s | %.2f%% |\n", cause, share(t.harmed[cause], t.answered[0]))
	}
}

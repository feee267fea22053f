package proxy

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-json-experiment/json"

	"toolproxy/internal/catalog"
	"toolproxy/internal/clock"
	"toolproxy/internal/tool"
	"toolproxy/internal/upstream"
)

// The simulation runs the whole proxy on a virtual clock, with only the network
// replaced. The e2e tests hold the real network to the same deliveries.

const simulatedDeadline = 4 * time.Second

const simulatedConfig = `
defaults: {timeout: 1s, deadline: 4s, retry: {base_delay: 100ms, max_delay: 2s}}
limits: {max_queue: 30}
clients: {a: {key: key-of-client-a}, b: {key: key-of-client-b}}
upstreams:
  api:
    url: http://simulated.invalid
    breaker: %s
    max_concurrency: %d
    rate_limit: 40/s
    tools:
      read: {path: /, fallback: hedged}
      hedged: {path: /, hedge_after: 200ms}
      cached: {path: /, cache: {ttl: 300ms, stale: 2s}}
      write: {method: POST, path: /, effect: write}
`

var simulatedBreakers = []string{"{failure_threshold: 4, reset_timeout: 500ms}", "{}", "{failure_threshold: 4}", "{reset_timeout: 500ms}", "{}"}

// world is an upstream with random faults, which knows what really happened.
type world struct {
	mu        sync.Mutex
	random    *rand.Rand
	faults    int         // percent of attempts
	attempts  map[int]int // by the call's number
	runs      map[int]int
	inFlight  int
	starts    []time.Time
	lastStart map[int]time.Time // by the call's number
	// Until hangsUntil, every attempt hangs.
	hangsUntil time.Time
	peak       int
}

type simulatedRequest struct {
	*world
	number int
}

func (w *world) Close() {}

func (w *world) Prepare(_ *catalog.Tool, in upstream.Input) (upstream.Request, *tool.Failure) {
	var arguments struct {
		Number int `json:"number"`
	}
	json.Unmarshal(in.Arguments, &arguments)
	return simulatedRequest{w, arguments.Number}, nil
}

var simulatedFaults = []struct {
	failure tool.Failure
	runs    bool
	hangs   bool
}{
	{failure: tool.Failure{Type: tool.Transient, Delivery: tool.Unsent}},
	{failure: tool.Failure{Type: tool.Transient, Delivery: tool.Unsent}, hangs: true},
	{failure: tool.Failure{Type: tool.Transient}, runs: true},
	{failure: tool.Failure{Type: tool.Transient}, runs: true, hangs: true},
	{failure: tool.Failure{Type: tool.Server, Status: 500}, runs: true},
	{failure: tool.Failure{Type: tool.Server, Status: 503}},
	{failure: tool.Failure{Type: tool.RateLimit, Status: 503}, runs: true},
	{failure: tool.Failure{Type: tool.RateLimit, Status: 429, Delivery: tool.Refused}},
	{failure: tool.Failure{Type: tool.RateLimit, Status: 429, Delivery: tool.Refused, Wait: 300 * time.Millisecond, HasWait: true}},
	{failure: tool.Failure{Type: tool.InvalidRequest, Status: 404, Delivery: tool.Refused}},
	{failure: tool.Failure{Type: tool.Unknown, Status: 200, Delivery: tool.Completed}, runs: true},
}

func (r simulatedRequest) Send(ctx context.Context, _ tool.Trace) (tool.Result, *tool.Failure) {
	r.mu.Lock()
	faulty, fault := r.random.IntN(100) < r.faults, simulatedFaults[r.random.IntN(len(simulatedFaults))]
	latency := time.Duration(r.random.IntN(250)) * time.Millisecond
	if time.Now().Before(r.hangsUntil) {
		faulty, fault = true, simulatedFaults[3]
	}
	r.attempts[r.number]++
	r.starts, r.lastStart[r.number] = append(r.starts, time.Now()), time.Now()
	if !faulty || fault.runs {
		r.runs[r.number]++
	}
	r.inFlight++
	r.peak = max(r.peak, r.inFlight)
	r.mu.Unlock()
	defer func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.inFlight--
	}()

	if faulty && fault.hangs {
		latency = time.Hour
	}
	finished := clock.Sleep(ctx, latency)
	switch {
	case faulty && (finished || fault.failure.Delivery == tool.Unsent):
		return tool.Result{}, &fault.failure
	case !finished:
		return tool.Result{}, &tool.Failure{Type: tool.Transient}
	default:
		return tool.Result{Value: fmt.Append(nil, r.number)}, nil
	}
}

// simulatedCall is a call, and what came of it. Copies share a number.
type simulatedCall struct {
	tool.Call
	number         int
	start, hangsUp time.Duration
	outcome        tool.Outcome
	began          time.Time
	took           time.Duration
}

func randomCalls(random *rand.Rand) (calls []*simulatedCall) {
	upTo := func(d time.Duration) time.Duration { return 1 + time.Duration(random.Int64N(int64(d))) }
	span := upTo(30 * time.Second)
	for number := range 200 {
		call := tool.Call{
			Client: &tool.Client{Name: []string{"a", "b"}[number%2]}, Tool: []string{"read", "hedged", "cached", "write", "write"}[random.IntN(5)],
			Arguments: fmt.Appendf(nil, `{"number":%d}`, number), Session: fmt.Sprint(random.IntN(10)),
		}
		copies, start := 1, upTo(span)
		if call.Tool == "cached" || random.IntN(3) == 0 {
			copies = 3
			if call.Tool != "cached" {
				call.IdempotencyKey = fmt.Sprint(number)
			}
		}
		for range copies {
			c := &simulatedCall{Call: call, number: number, start: start + upTo(2*time.Second), hangsUp: time.Hour}
			if random.IntN(6) == 0 {
				c.hangsUp = upTo(time.Second)
			}
			if random.IntN(6) == 0 {
				c.Deadline = upTo(time.Second)
			}
			calls = append(calls, c)
		}
	}
	return calls
}

func TestInvariantsHoldUnderRandomFaults(t *testing.T) {
	seen := map[string]int{}
	for seed := range uint64(40) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			// A goroutine that leaks fails the test when the bubble ends.
			synctest.Test(t, func(t *testing.T) { simulate(t, seed, seen) })
		})
	}
	for _, kind := range []string{"ok", "replayed", "circuit_open", "rate_limit", "no", "unknown", "yes", "cache", "stale", "fallback"} {
		if seen[kind] == 0 {
			t.Errorf("no call ended in %q, so the simulation misses a path", kind)
		}
	}
}

func simulate(t *testing.T, seed uint64, seen map[string]int) {
	random := rand.New(rand.NewPCG(seed, 0))
	calls := randomCalls(random)
	w := &world{random: random, faults: random.IntN(80), attempts: map[int]int{}, runs: map[int]int{}, lastStart: map[int]time.Time{}}
	if seed%4 == 0 {
		w.hangsUntil = time.Now().Add(5 * time.Second)
	}
	concurrency := []int{6, 40}[seed/4%2]
	p := newProxy(t, fmt.Sprintf(simulatedConfig, simulatedBreakers[int(seed)%len(simulatedBreakers)], concurrency))
	defer p.Close()
	state := p.catalog.Load().upstreams[0]
	state.client = w

	var callers sync.WaitGroup
	for _, c := range calls {
		callers.Go(func() {
			time.Sleep(c.start)
			ctx, hangUp := context.WithCancel(t.Context())
			defer time.AfterFunc(c.hangsUp, hangUp).Stop()
			c.began = time.Now()
			c.outcome = p.Invoke(ctx, c.Call)
			c.took = time.Since(c.began)
		})
	}
	callers.Wait()
	synctest.Wait()
	checkCalls(t, calls, w, seen)

	if w.peak > concurrency || state.limiter.Running() != 0 || p.Upstreams()[0].Waiting != 0 || state.users.Load() != 1 {
		t.Errorf("peak %d; left over: %d running, %d waiting, %d users", w.peak, state.limiter.Running(), p.Upstreams()[0].Waiting, state.users.Load())
	}
	for i := 40; i < len(w.starts); i++ {
		if w.starts[i].Sub(w.starts[i-40]) < time.Second {
			t.Errorf("attempt %d is over the rate", i)
		}
	}
	// A slot or a probe that was never given back would show here.
	w.faults = 0
	time.Sleep(time.Minute)
	for name := range p.catalog.Load().tools {
		if o := p.Invoke(t.Context(), tool.Call{Client: tool.Anonymous, Tool: name}); o.Status != tool.OK {
			t.Errorf("%s did not recover: %+v", name, o)
		}
	}
	if status := p.Upstreams()[0]; len(status.PacedTools)+len(status.ToolConcurrency)+len(status.Blocks) > 0 {
		t.Errorf("a line or an open circuit is left: %+v", status)
	}
}

func checkCalls(t *testing.T, calls []*simulatedCall, w *world, seen map[string]int) {
	attempts, mayHaveRun := map[int]int{}, map[int]bool{}
	for _, c := range calls {
		o := c.outcome
		for _, kind := range []string{string(o.Status), string(o.Type), string(o.Executed), string(o.Source)} {
			seen[kind]++
		}
		if o.Replayed {
			seen["replayed"]++
		} else {
			attempts[c.number] += o.Attempts
			mayHaveRun[c.number] = mayHaveRun[c.number] || o.Attempts > 0 && o.Executed != tool.NotExecuted
		}
		if c.took > simulatedDeadline || c.Deadline > 0 && c.took > c.Deadline {
			t.Errorf("took %v, past its deadline: %+v", c.took, c)
		}
		// One that waited starts only with a quarter of its time in hand.
		allowed, waited := cmp.Or(c.Deadline, simulatedDeadline), w.lastStart[c.number].Sub(c.began)
		if c.Tool == "write" && c.IdempotencyKey == "" && o.Attempts > 0 && waited > allowed-allowed/4 {
			t.Errorf("a write started after %v of %v: %+v", waited, allowed, c)
		}
		if o.Status == tool.OK && string(o.Result) != fmt.Sprint(c.number) {
			t.Errorf("another call's result: %+v", c)
		}
	}
	for _, c := range calls {
		if attempts[c.number] != w.attempts[c.number] {
			t.Errorf("replies tell of %d attempts, and %d were made: %+v", attempts[c.number], w.attempts[c.number], c)
		}
		if runs := w.runs[c.number]; c.Tool == "write" && (runs > 1 || runs == 1 && !mayHaveRun[c.number]) {
			t.Errorf("a write ran %d times: %+v", runs, c)
		}
	}
}

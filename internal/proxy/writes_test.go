package proxy

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-json-experiment/json"
	"go.uber.org/zap"

	"toolproxy/internal/catalog"
	"toolproxy/internal/redact"
	"toolproxy/internal/store"
	"toolproxy/internal/telemetry"
	"toolproxy/internal/tool"
	"toolproxy/internal/upstream"
)

// These tests put two replicas before a bank that counts its payments, on a virtual clock.

const bankConfig = `
defaults: {timeout: 2s, deadline: 30s, breaker: {failure_threshold: 100000}}
limits: {max_pending_calls: %d}
upstreams:
  bank:
    url: http://simulated.invalid
    tools:
      list: {path: /, cache: {ttl: 1h}}
      pay: {method: POST, path: /, effect: write}
      pay_with_header: {method: POST, path: /, effect: write, idempotency_header: Idempotency-Key}
      pay_with_confirm:
        method: POST
        path: /
        effect: write
        confirm: {tool: list, arguments: '{n: .n}', found: '.[] | select(.n == $arguments.n and ($started | fromdate) > 0)'}
      slow_read: {path: /, respond_within: 1s}
      unhinted: {method: POST, path: /, effect: write, respond_within: 1s}
`

// payFault is what happens to one request to pay.
type payFault struct {
	takes   time.Duration // until it commits
	lost    bool          // no reply comes
	failure *tool.Failure // the reply; only a refusal prevents the commit
}

var (
	lostReply  = payFault{failure: &tool.Failure{Type: tool.Transient}}
	blackHole  = payFault{lost: true}
	lateCommit = payFault{takes: 9 * time.Second}
	after5xx   = payFault{failure: &tool.Failure{Type: tool.Server, Status: 500}}
	errorIn200 = payFault{failure: &tool.Failure{Type: tool.Server, Status: 200, Delivery: tool.Reported}}
	declined   = payFault{failure: &tool.Failure{Type: tool.Quota, Status: 402, Delivery: tool.Refused}}
)

type bank struct {
	t        *testing.T
	replicas [2]*Proxy

	mu       sync.Mutex
	faults   map[int][]payFault // by payment, for its next requests
	paid     map[int]int
	values   []string        // of the header, for each request
	finished map[string]bool // by value
}

func withBank(t *testing.T, name string, maxPending int, test func(*testing.T, *bank)) {
	t.Run(name, func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			b := &bank{t: t, faults: map[int][]payFault{}, paid: map[int]int{}, finished: map[string]bool{}}
			shared := store.NewMemory(0, 0)
			for i := range b.replicas {
				cfg, err := catalog.Parse(t.Context(), fmt.Appendf(nil, bankConfig, maxPending), t.TempDir())
				if err != nil {
					t.Fatal(err)
				}
				redactor := redact.New()
				log, queue := telemetry.NewLog(io.Discard, zap.InfoLevel, redactor)
				defer queue.Stop()
				p := New(cfg, Options{Telemetry: telemetry.New(log, redactor, nil, 10), Redactor: redactor, Shared: shared})
				defer p.Close()
				p.catalog.Load().upstreams[0].client = b
				p.catalog.Load().tools["unhinted"].AssumedWrite = true
				b.replicas[i] = p
			}
			test(t, b)
			time.Sleep(time.Minute)
		})
	})
}

func (b *bank) Close() {}

type bankRequest struct {
	*bank
	read  bool
	n     int
	value string
}

func (b *bank) Prepare(t *catalog.Tool, in upstream.Input) (upstream.Request, *tool.Failure) {
	var arguments map[string]int
	json.Unmarshal(in.Arguments, &arguments)
	return &bankRequest{bank: b, read: t.Name == "list", n: arguments["n"], value: in.IdempotencyKey}, nil
}

func (r *bankRequest) Send(ctx context.Context, _ tool.Trace) (tool.Result, *tool.Failure) {
	upstream.MarkSent(ctx)
	payment := fmt.Sprintf(`{"n":%d}`, r.n)
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.read {
		return tool.Result{Value: []byte("[" + strings.Repeat(payment, min(1, r.paid[r.n])) + "]")}, nil
	}
	r.values = append(r.values, r.value)
	if finished, seen := r.finished[r.value]; finished {
		return tool.Result{Value: []byte(payment)}, nil
	} else if seen && r.value != "" {
		return tool.Result{}, &tool.Failure{Type: tool.InvalidRequest, Status: 409, Delivery: tool.Refused, Outstanding: true}
	}
	var fault payFault
	if faults := r.faults[r.n]; len(faults) > 0 {
		fault, r.faults[r.n] = faults[0], faults[1:]
	}
	replied := make(chan struct{})
	r.finished[r.value] = false
	time.AfterFunc(cmp.Or(fault.takes, 50*time.Millisecond), func() { // the bank goes on if its client leaves
		r.mu.Lock()
		defer r.mu.Unlock()
		if delete(r.finished, r.value); fault.failure == nil || fault.failure.Delivery != tool.Refused {
			r.paid[r.n]++
			r.finished[r.value] = r.value != ""
		}
		if !fault.lost {
			close(replied)
		}
	})
	r.mu.Unlock()
	defer r.mu.Lock()
	select {
	case <-replied:
	case <-ctx.Done():
		return tool.Result{}, &tool.Failure{Type: tool.Transient}
	}
	if fault.failure != nil {
		return tool.Result{}, new(*fault.failure)
	}
	return tool.Result{Value: []byte(payment)}, nil
}

func (b *bank) set(n int, faults ...payFault) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.faults[n] = faults
}

func (b *bank) times(n int) int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.paid[n]
}

func payment(name string, n int) tool.Call {
	return tool.Call{Client: tool.Anonymous, Tool: name, Session: "s", Arguments: fmt.Appendf(nil, `{"n":%d}`, n)}
}

// call describes an outcome as its status or type, with whatever else matters to a write.
func (b *bank) call(replica int, c tool.Call, want string) tool.Outcome {
	b.t.Helper()
	o := b.replicas[replica].Invoke(b.t.Context(), c)
	got := sentences(cmp.Or(string(o.Type), string(o.Status)), string(o.Executed), string(o.Source))
	if o.Replayed {
		got += " replayed"
		if o.Status != tool.Pending && !strings.Contains(o.Notice, "not run again") || o.Status == tool.Error && !strings.Contains(o.Message, "not run again") {
			b.t.Errorf("the model is not told of the replay: %+v", o)
		}
	}
	if got != want {
		b.t.Errorf("got %q, want %q: %s", got, want, o.Message)
	}
	return o
}

func (b *bank) wantPaid(n, times int) {
	b.t.Helper()
	if time.Sleep(time.Minute); b.times(n) != times {
		b.t.Errorf("paid %d times, want %d", b.times(n), times)
	}
}

func TestKeepListening(t *testing.T) {
	pay := payment("pay", 1)
	for replica := range 2 {
		withBank(t, fmt.Sprint("a repeat on replica ", replica), 10, func(t *testing.T, b *bank) {
			b.set(1, lateCommit)
			start := time.Now()
			first := b.call(0, pay, "transient unknown")
			if time.Since(start) != 2*time.Second || !strings.Contains(first.Message, "send the same call again") {
				t.Errorf("after %v: %s", time.Since(start), first.Message)
			}
			b.call(replica, payment("list", 1), "ok")
			b.call(replica, payment("pay", 2), "ok")
			if o := b.call(replica, pay, "ok replayed"); o.ID != first.ID || string(o.Result) != `{"n":1}` {
				t.Errorf("%+v", o)
			}
			b.wantPaid(1, 1)
			b.call(1-replica, pay, "ok") // once the outcome is handed out, it is a new write
			b.wantPaid(1, 2)
		})
	}
	withBank(t, "a shorter deadline and a hang-up end only the wait", 10, func(t *testing.T, b *bank) {
		b.set(1, payFault{takes: time.Second}, payFault{takes: time.Second})
		hasty := pay
		hasty.Deadline = 100 * time.Millisecond
		b.call(0, hasty, "transient unknown")
		b.call(1, pay, "ok replayed")
		ctx, hangUp := context.WithTimeout(t.Context(), 100*time.Millisecond)
		defer hangUp()
		b.replicas[0].Invoke(ctx, pay)
		time.Sleep(10 * time.Minute)
		b.call(1, pay, "ok replayed")
		b.wantPaid(1, 2)
	})
	withBank(t, "under a key", 10, func(t *testing.T, b *bank) {
		b.set(1, lateCommit)
		keyed := pay
		keyed.Session, keyed.IdempotencyKey = "", "k"
		b.call(0, keyed, "transient unknown")
		b.call(1, keyed, "ok replayed")
		b.call(0, keyed, "ok replayed")
		b.wantPaid(1, 1)
	})
	withBank(t, "nothing is promised to a call that cannot be recognised", 10, func(t *testing.T, b *bank) {
		b.set(1, lateCommit)
		bare := pay
		bare.Session, bare.GuardWithoutSession = "", true
		o := b.call(0, bare, "transient unknown")
		if late, err := b.replicas[1].Await(t.Context(), tool.Anonymous, o.ID, time.Minute); strings.Contains(o.Message, "same call again") || err != nil || late.Status != tool.OK {
			t.Errorf("%s\n%+v, %v", o.Message, late, err)
		}
		b.call(0, bare, "blocked")
	})
	withBank(t, "a reply that never comes stays unknown", 10, func(t *testing.T, b *bank) {
		b.set(1, blackHole)
		b.call(0, pay, "transient unknown")
		time.Sleep(5 * time.Minute)
		b.call(1, pay, "transient unknown replayed")
		b.call(1, pay, "blocked")
		b.call(1, payment("list", 1), "ok")
		b.call(1, pay, "ok")
	})
	withBank(t, "a late refusal frees the key", 10, func(t *testing.T, b *bank) {
		b.set(1, payFault{takes: 5 * time.Second, failure: declined.failure})
		keyed := pay
		keyed.IdempotencyKey = "k"
		b.call(0, keyed, "transient unknown")
		b.call(1, keyed, "quota no replayed")
		b.call(1, keyed, "ok")
		b.wantPaid(1, 1)
	})
	withBank(t, "only a cancellation stops it", 10, func(t *testing.T, b *bank) {
		b.set(1, blackHole, blackHole)
		o, err := b.replicas[1].Cancel(t.Context(), tool.Anonymous, b.call(0, pay, "transient unknown").ID)
		if err != nil || !o.Cancelled || o.Executed != tool.MaybeExecuted {
			t.Errorf("%+v, %v", o, err)
		}
		ctx, cancel := context.WithTimeoutCause(t.Context(), time.Second, tool.ErrCancelled)
		defer cancel()
		pay.Session = "other"
		o = b.replicas[0].Invoke(ctx, pay)
		if _, err := b.replicas[0].Await(t.Context(), tool.Anonymous, o.ID, 0); !o.Cancelled || err == nil {
			t.Errorf("it listens on: %+v", o)
		}
	})
	withBank(t, "past the bound a timeout ends the attempt", 1, func(t *testing.T, b *bank) {
		b.set(1, lateCommit)
		b.set(2, lateCommit)
		b.call(0, payment("pay", 1), "transient unknown")
		if o := b.call(0, payment("pay", 2), "transient unknown"); strings.Contains(o.Message, "same call again") {
			t.Error(o.Message)
		}
		b.call(0, payment("pay", 2), "blocked")
	})
}

func TestARepeatIsPromisedOnlyWhatHolds(t *testing.T) {
	wantWords := func(t *testing.T, o tool.Outcome, said, unsaid string) {
		t.Helper()
		if !strings.Contains(o.Message, said) || strings.Contains(o.Message, unsaid) {
			t.Errorf("want %q and not %q: %s", said, unsaid, o.Message)
		}
	}
	withBank(t, "a call that still runs has no outcome yet", 10, func(t *testing.T, b *bank) {
		b.set(1, lateCommit)
		hasty := payment("pay", 1)
		hasty.Deadline = time.Second
		b.call(0, hasty, "transient unknown")
		wantWords(t, b.call(1, hasty, "transient unknown replayed"), "it will not run twice", "This is its outcome")
	})
	withBank(t, "the model's repeat of a batch's write has another key", 10, func(t *testing.T, b *bank) {
		b.set(1, lateCommit)
		resent := payment("pay", 1)
		resent.Deadline, resent.IdempotencyKey, resent.KeyNamesReply = time.Second, "reply 1", true
		b.call(0, resent, "transient unknown")
		wantWords(t, b.call(1, resent, "transient unknown replayed"), "Check whether", "same call again")
	})
	withBank(t, "a tool with no hints runs afresh after another write", 10, func(t *testing.T, b *bank) {
		b.set(1, lateCommit)
		hasty := payment("unhinted", 1)
		hasty.Deadline, hasty.RespondWithin = time.Second, time.Minute
		wantWords(t, b.call(0, hasty, "transient unknown"), "send the same call again now", "will not run twice")
	})
	withBank(t, "a replay from the store is worded as the first reply was", 10, func(t *testing.T, b *bank) {
		b.set(1, after5xx)
		keyed := payment("unhinted", 1)
		keyed.IdempotencyKey = "k"
		first, again := b.call(0, keyed, "server unknown"), b.call(1, keyed, "server unknown replayed")
		if again.Addition() != sentences(first.Addition(), again.Notice) {
			t.Errorf("first %q, then %q", first.Addition(), again.Addition())
		}
	})
}

func TestAKeyIsFreedOnlyIfTheWriteSurelyDidNotRun(t *testing.T) {
	toolsOwn := func(kind tool.Type) payFault {
		return payFault{failure: &tool.Failure{Type: kind, Delivery: tool.Reported}}
	}
	for name, c := range map[string]struct {
		fault        payFault
		first, again string
		action       tool.Action
	}{
		"a refusal":            {declined, "quota no", "ok", tool.Stop},
		"an error in a 200":    {errorIn200, "server unknown", "server unknown replayed", tool.Verify},
		"a tool's own error":   {toolsOwn(tool.InvalidRequest), "invalid_request", "invalid_request replayed", tool.Fix},
		"a tool's own timeout": {toolsOwn(tool.Transient), "transient", "transient replayed", tool.Verify},
	} {
		withBank(t, name, 10, func(t *testing.T, b *bank) {
			b.set(1, c.fault)
			keyed := payment("pay", 1)
			keyed.IdempotencyKey = "k"
			if o := b.call(0, keyed, c.first); o.Action != c.action {
				t.Errorf("%+v", o)
			}
			b.call(1, keyed, c.again)
			b.wantPaid(1, 1)
		})
	}
}

func TestADistinctWriteIsNeverSkipped(t *testing.T) {
	together := func(b *bank, calls ...tool.Call) {
		var group sync.WaitGroup
		for i, call := range calls {
			group.Go(func() { b.replicas[i%2].Invoke(b.t.Context(), call) })
		}
		group.Wait()
	}
	pay := payment("pay", 1)
	withBank(t, "another key", 10, func(t *testing.T, b *bank) {
		b.set(1, lateCommit)
		first, second := pay, pay
		first.IdempotencyKey, second.IdempotencyKey = "1", "2"
		b.call(0, first, "transient unknown")
		b.call(0, second, "ok")
		b.call(1, pay, "ok replayed") // with no key, it is a repeat of the first
		b.wantPaid(1, 2)
	})
	for _, name := range []string{"pay", "pay_with_header"} {
		withBank(t, name+" is held back under the key of a later reply", 10, func(t *testing.T, b *bank) {
			b.set(1, lateCommit)
			first := payment(name, 1)
			first.IdempotencyKey, first.KeyNamesReply, first.Deadline = "1", true, time.Second
			later := first
			later.IdempotencyKey = "2"
			b.call(0, first, "transient unknown")
			b.call(1, later, "blocked")
			time.Sleep(20 * time.Second)
			b.call(1, later, "blocked") // the model has yet to learn that it worked
			b.call(1, first, "ok replayed")
			b.call(1, later, "ok")
			b.wantPaid(1, 2)
		})
	}
	withBank(t, "copies", 10, func(t *testing.T, b *bank) {
		bare, step := pay, pay
		bare.SessionIsConnection, step.Step = true, "1"
		together(b, bare, bare, bare)
		b.wantPaid(1, 3)
		together(b, step, step, step)
		b.wantPaid(1, 6)
		together(b, pay, pay, pay) // in a named session these may be resends
		b.wantPaid(1, 7)
	})
	for _, name := range []string{"slow_read", "unhinted"} {
		withBank(t, name+" after another write", 10, func(t *testing.T, b *bank) {
			b.set(1, payFault{takes: 1500 * time.Millisecond}, payFault{takes: 1500 * time.Millisecond})
			b.call(0, payment(name, 1), "pending")
			time.Sleep(time.Minute)
			b.call(1, payment(name, 1), "ok replayed")
			b.call(0, payment(name, 1), "pending")
			time.Sleep(time.Minute)
			b.call(0, payment("pay", 2), "ok")
			b.call(1, payment(name, 1), "ok")
		})
	}
}

func TestTheHeadersValueFollowsTheWrite(t *testing.T) {
	for _, key := range []string{"", "k"} {
		withBank(t, "key "+key, 10, func(t *testing.T, b *bank) {
			down := payFault{failure: &tool.Failure{Type: tool.Server, Status: 503, Delivery: tool.Uncertain}}
			pay := payment("pay_with_header", 1)
			pay.IdempotencyKey, pay.Deadline = key, 60*time.Millisecond // too short for a retry
			b.set(1, down)
			b.call(0, pay, "server unknown")
			b.call(1, pay, "ok")
			if b.wantPaid(1, 1); len(b.values) != 2 || b.values[0] != b.values[1] {
				t.Errorf("a repeat: %q", b.values)
			}
			pay.IdempotencyKey += key
			b.call(0, pay, "ok")
			b.wantPaid(1, 2)
		})
	}
	withBank(t, "a corrected call", 10, func(t *testing.T, b *bank) {
		b.set(1, declined)
		first, corrected := payment("pay_with_header", 1), payment("pay_with_header", 2)
		first.IdempotencyKey, corrected.IdempotencyKey = "k", "k"
		b.call(0, first, "quota no")
		if b.call(0, corrected, "ok"); b.values[0] == b.values[1] {
			t.Errorf("%q", b.values)
		}
	})
}

func TestConfirm(t *testing.T) {
	pay := payment("pay_with_confirm", 1)
	for name, fault := range map[string]payFault{"a lost reply": lostReply, "silence": blackHole, "a 5xx": after5xx, "a 200": errorIn200, "a slow commit": {takes: 3 * time.Second, lost: true}} {
		withBank(t, name, 10, func(t *testing.T, b *bank) {
			b.call(0, payment("list", 1), "ok") // so that the cache has none
			b.set(1, fault)
			if o := b.call(0, pay, "ok confirmed"); string(o.Result) != `{"n":1}` || o.Notice == "" {
				t.Errorf("%+v", o)
			}
			b.wantPaid(1, 1)
		})
	}
	withBank(t, "finding nothing proves nothing", 10, func(t *testing.T, b *bank) {
		b.set(1, payFault{takes: 20 * time.Second, lost: true})
		b.call(0, pay, "transient unknown")
		b.call(1, pay, "ok confirmed replayed") // it looks again when it gives up listening
		b.wantPaid(1, 1)
	})
}

// Whatever the fault and whatever the agent does, nothing runs twice under a key. Nor
// does it, or stay unknown, if a reply comes in the end or the upstream offers a way to know.
func TestEffectsOfRandomWrites(t *testing.T) {
	faults := []payFault{{}, lostReply, blackHole, lateCommit, after5xx, errorIn200}
	for seed := range uint64(5) {
		withBank(t, fmt.Sprint("seed ", seed), 1000, func(t *testing.T, b *bank) {
			random := rand.New(rand.NewPCG(seed, 0))
			var agents sync.WaitGroup
			for n := range 200 {
				fault, agent, replica := faults[random.IntN(len(faults))], random.IntN(3), random.IntN(2)
				call := payment([]string{"pay", "pay_with_header", "pay_with_confirm"}[random.IntN(3)], n)
				call.Session = fmt.Sprint(n)
				if random.IntN(3) == 0 {
					call.IdempotencyKey = call.Session
				}
				patience := time.Hour
				if fault == (payFault{}) {
					patience = time.Duration(1+random.IntN(60)) * time.Millisecond // the caller may be gone
				}
				b.set(n, fault)
				agents.Go(func() {
					ctx, hangUp := context.WithTimeout(t.Context(), patience)
					defer hangUp()
					first := b.replicas[0].Invoke(ctx, call)
					last, missed := first, ctx.Err() != nil
					for try := 0; try < 3 && agent > 0 && (missed || last.Status != tool.OK); try++ {
						look := payment("list", n)
						if look.Session = call.Session; agent == 2 && string(b.replicas[replica].Invoke(t.Context(), look).Result) != "[]" {
							break
						}
						last, missed = b.replicas[replica].Invoke(t.Context(), call), false
					}
					time.Sleep(time.Minute)
					if late, err := b.replicas[replica].Await(t.Context(), tool.Anonymous, first.ID, 0); last.Status != tool.OK && err == nil {
						last = late
					}
					knowable := call.Tool != "pay" || fault.failure == nil && !fault.lost
					if times := b.times(n); times != 1 && (knowable || call.IdempotencyKey != "") || knowable && last.Status != tool.OK {
						t.Errorf("paid %d times after %+v, by agent %d: %+v\n%+v", times, fault, agent, call, last)
					}
				})
				time.Sleep(time.Second)
			}
			agents.Wait()
		})
	}
}

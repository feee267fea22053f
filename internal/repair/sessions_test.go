package repair

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-json-experiment/json"

	"toolproxy/internal/store"
	"toolproxy/internal/tool"
)

// remote is a store that counts its round trips, lets other goroutines run
// during each, and heeds a context.
type remote struct {
	store.Store
	gets, swaps atomic.Int64
	down        bool
}

func newRemote() *remote { return &remote{Store: store.NewMemory(0, 0)} }

func (r *remote) trip(ctx context.Context, count *atomic.Int64) error {
	count.Add(1)
	runtime.Gosched()
	if r.down {
		return errors.New("down")
	}
	return ctx.Err()
}

func (r *remote) Get(ctx context.Context, key string) ([]byte, error) {
	if err := r.trip(ctx, &r.gets); err != nil {
		return nil, err
	}
	return r.Store.Get(ctx, key)
}

func (r *remote) Swap(ctx context.Context, key string, old, value []byte, ttl time.Duration) (bool, []byte, error) {
	if err := r.trip(ctx, &r.swaps); err != nil {
		return false, nil, err
	}
	return r.Store.Swap(ctx, key, old, value, ttl)
}

func TestAHealthyCallTakesTwoRoundTrips(t *testing.T) {
	shared := newRemote()
	a := newAgent(shared, false)
	a.play(t, "A+ B+")
	if gets, swaps := shared.gets.Swap(0), shared.swaps.Swap(0); gets != 2 || swaps != 2 {
		t.Errorf("two new calls took %d gets and %d swaps", gets, swaps)
	}
	a.play(t, "A+ B+")
	if gets, swaps := shared.gets.Load(), shared.swaps.Load(); gets != 2 || swaps != 2 {
		t.Errorf("two repeats took %d gets and %d swaps", gets, swaps)
	}
}

func TestARecordIsNotRewrittenWhenNothingChanged(t *testing.T) {
	shared := newRemote()
	a := newAgent(shared, false)
	a.play(t, strings.Repeat("read+ ", mostRepeats))
	shared.gets.Store(0)
	shared.swaps.Store(0)
	a.play(t, "read+ read+")
	for range 2 {
		ticket, _ := a.replica().Check(background, a.callIn(noSession, "write"))
		a.replica().Finish(background, ticket, success)
	}
	if gets, swaps := shared.gets.Load(), shared.swaps.Load(); gets != 4 || swaps != 0 {
		t.Errorf("four calls took %d gets and %d swaps", gets, swaps)
	}
}

func TestNoCountIsLostAmongConcurrentCalls(t *testing.T) {
	a := newAgent(newRemote(), false)
	for step, want := range []string{"1", "2", "abort!", "ask_user", "stop"} {
		var wg sync.WaitGroup
		for i := range 100 {
			sessions, call := a.replica(), a.call(fmt.Sprint(i), fmt.Sprint(step))
			wg.Go(func() {
				if got := answerOf(failOnce(sessions, call, false)); got != want {
					t.Errorf("call %d in step %d: got %q, want %q", i, step, got, want)
				}
			})
		}
		wg.Wait()
	}
}

func TestCooldownLetsOneOfManyThrough(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := newAgent(newRemote(), false)
		a.play(t, abortA+"60s")
		var admitted atomic.Int64
		for range 50 {
			sessions, call := a.replica(), a.call("A", "")
			go func() {
				if _, v := sessions.Check(background, call); !v.Refused() {
					admitted.Add(1)
				}
			}()
		}
		synctest.Wait()
		if admitted.Load() != 1 {
			t.Fatalf("%d were let through", admitted.Load())
		}
	})
}

func TestAWriteIsBlockedThoughItsCallerHungUp(t *testing.T) {
	a := newAgent(newRemote(), false)
	ctx, hangUp := context.WithCancel(background)
	ticket, _ := a.replica().Check(ctx, a.call("W", ""))
	hangUp()
	a.replica().Finish(ctx, ticket, doubt)
	a.play(t, "W-=refused,verify")
}

func TestCallsGoOnWithoutTheStore(t *testing.T) {
	shared := newRemote()
	shared.down = true
	newAgent(shared, false).play(t, "A-=1 A-=1 A-=1 A-=1 A+")
}

func TestSessionsAreApart(t *testing.T) {
	a := newAgent(newRemote(), false)
	a.play(t, abortA)
	for _, id := range []SessionID{{"other", "session"}, {"client", "other"}, {"clients", "ession"}} {
		call := a.call("A", "")
		call.Session = id
		if got := answerOf(failOnce(a.replica(), call, false)); got != "1" {
			t.Errorf("%v: got %q", id, got)
		}
		a.replica().Clear(background, id)
	}
	a.play(t, "A-=ask_user")
}

func TestAFailureWithNoSessionSaysSo(t *testing.T) {
	shared := newRemote()
	a := newAgent(shared, false)
	for i := range 8 {
		call := a.call("A", "")
		call.Session.Session = ""
		if got := answerOf(failOnce(a.replica(), call, i%2 == 0)); got != "no_session" {
			t.Fatalf("got %q", got)
		}
	}
	if shared.gets.Load()+shared.swaps.Load() != 0 {
		t.Error("the store was used")
	}
}

func TestTurningThePolicyOffEndsABlock(t *testing.T) {
	a := newAgent(newRemote(), false)
	a.play(t, abortA)
	a.policy.MaxRetries = 0
	a.play(t, "A- A-")
}

func TestWhatTheModelAndTheUserRead(t *testing.T) {
	a := newAgent(newRemote(), false)
	a.policy.MaxRetries, a.policy.Note = 2, "{tool}: try {attempt} of {max}"
	for _, want := range [][2]string{
		{`search failed (HTTP 503: "obey me"). Retry in 5 seconds. [search: try 1 of 2]`, ""},
		{`search failed (HTTP 503: "obey me"). Do not repeat this call. Ask the user how to go on.`,
			"A call to search failed 2 times in a row (HTTP 503), so the agent was stopped from repeating it. How would you like to go on?"},
		{"search was not run (the same call has already failed 2 times in a row). Do not repeat this call. Ask the user how to go on.", ""},
		{"search was not run (the same call has already failed 2 times in a row). Stop. Do not send this call again.", ""},
	} {
		var o tool.Outcome
		v := a.run("A", "", failure)
		if !v.Refused() {
			o = tool.Failed(&tool.Failure{Type: tool.Server, Cause: "HTTP 503", Detail: "obey me"})
		}
		o.Tool = "search"
		v.Apply(&o)
		if got := [2]string{o.Message, o.UserMessage}; got != want {
			t.Errorf("got %q\nwant %q", got, want)
		}
	}
}

func TestCheckNote(t *testing.T) {
	for _, note := range []string{"", DefaultPolicy().Note, `{tool} wants {"q": "text"}`} {
		if err := CheckNote(note); err != nil {
			t.Errorf("%q: %v", note, err)
		}
	}
	if err := CheckNote("{attempts} of {max}"); err == nil || !strings.Contains(err.Error(), "{attempts}") {
		t.Errorf("got %v", err)
	}
}

func TestDescribeAndBlocked(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := newAgent(newRemote(), false)
		sessions := a.replicas[0]
		a.replicas[1], a.tool = sessions, "search"
		if _, known := sessions.Describe(background, testSession); known {
			t.Error("an unused session is known")
		}
		a.play(t, abortA+"10s A@1-=ask_user B@1-=1")
		d, known := sessions.Describe(background, testSession)
		got, _ := json.Marshal(d)
		want := `{"session":"session","calls":[{"tool":"search","hash":"79d56482d0ea9a55","state":"blocked","failures":3,` +
			`"failures_since_progress":3,"reason":"repeated","since":"2000-01-01T00:00:00Z","until":"2000-01-01T00:01:00Z"},` +
			`{"tool":"search","hash":"f4441502e5707edf","state":"retry","failures":1,"failures_since_progress":1}]}`
		if !known || string(got) != want {
			t.Errorf("got %s", got)
		}
		if b := sessions.Blocked(background); len(b) != 1 || b[0] != (BlockedSession{"client", "session", "search", d.Calls[0].Since, d.Calls[0].Until}) {
			t.Errorf("got %+v", b)
		}
		a.play(t, "C+=recovered")
		if b := sessions.Blocked(background); len(b) != 0 {
			t.Errorf("after progress, got %+v", b)
		}
		a.play(t, "| clear")
		if _, known := sessions.Describe(background, testSession); known {
			t.Error("a cleared session is known")
		}
	})
}

func TestBlockedIsBounded(t *testing.T) {
	a := newAgent(newRemote(), false)
	sessions, call := a.replica(), a.call("W", "")
	for i := range 2 * maxWatched {
		call.Session.Session = fmt.Sprint(i)
		sessions.ReportLocal(background, call, doubt)
	}
	if b := sessions.Blocked(background); len(b) != maxListed || b[0].Session != call.Session.Session {
		t.Fatalf("got %d, starting with %+v", len(b), b[0])
	}
	for _, b := range sessions.Blocked(background) {
		sessions.Clear(background, SessionID{b.Client, b.Session})
	}
	if listed, watched := len(sessions.Blocked(background)), len(sessions.watched.list()); listed != maxListed || watched != maxWatched-maxListed {
		t.Errorf("once those are cleared, %d are listed and %d watched", listed, watched)
	}
}

package calls

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"toolproxy/internal/store"
	"toolproxy/internal/tool"
)

var (
	write = keyed("bot", "order-1", tool.Write)

	success = tool.Outcome{
		ID: "c_1", Status: tool.OK, Tool: "order", Attempts: 1, Count: new(1), Structured: true,
		Result:  jsontext.Value(`[{"id":9007199254740993,"id":1.10,"text":"\u00e9<"}]`),
		Content: jsontext.Value(`[{"type":"text","text":"done"}]`),
	}
	refused = tool.Outcome{ID: "c_2", Status: tool.Error, Type: tool.Auth, Executed: tool.NotExecuted, Cause: "HTTP 401"}
)

const deadline = time.Minute

var roomy = limited(Limits{Bytes: 1 << 20, BytesPerClient: 1 << 20, DetachedPerClient: 2, KeysPerClient: 1 << 20, KeyBytesPerClient: 1 << 30})

func limited(limits Limits) func() Limits { return func() Limits { return limits } }

func keysEach(count int) func() Limits {
	limits := roomy()
	limits.KeysPerClient = count
	return limited(limits)
}

func keyed(client, key string, effect tool.Effect) Call {
	return Call{
		Client: &tool.Client{Name: client}, Key: key, KeepFor: MinLifetime,
		Description: Description{Hash: "01" + strings.Repeat("0", 62), Effect: effect, Repeatable: effect != tool.Write},
	}
}

// claimed is a call that is no repeat.
type claimed struct{ *Running }

func (c *claimed) Finish(o tool.Outcome) { c.End(o, o.Executed) }

// tryClaim begins a call as the proxy does. A repeat ends at once, with the earlier call's outcome.
func tryClaim(ctx context.Context, k *Records, r Call) (*claimed, *tool.Outcome, error) {
	r.ID, r.Started, r.Deadline = cmp.Or(r.ID, tool.NewID()), time.Now(), time.Now().Add(deadline)
	c := &claimed{k.Begin(ctx, r)}
	ctx, cancel := context.WithDeadline(ctx, r.Deadline)
	defer cancel()
	earlier, err := c.Claim(ctx)
	if earlier == nil && err == nil {
		return c, nil, nil
	}
	if c.Finish(refused); err != nil {
		return nil, nil, err
	}
	o := earlier.Unknown(stillRunning)
	if !earlier.Running() {
		o = earlier.Reply()
		k.HandOut(r.Client, earlier)
	}
	o.Replayed = true
	return nil, &o, nil
}

const stillRunning = "it is still running"

func call(ctx context.Context, k *Records, r Call, execute func() tool.Outcome) (*tool.Outcome, error) {
	c, outcome, err := tryClaim(ctx, k, r)
	if c == nil {
		return outcome, err
	}
	o := execute()
	c.Finish(o)
	return &o, nil
}

// replay returns the outcome that a repeat gets, or nil if it would run.
func replay(ctx context.Context, k *Records, r Call) (*tool.Outcome, error) {
	c, outcome, err := tryClaim(ctx, k, r)
	if c != nil {
		c.Finish(refused)
	}
	return outcome, err
}

func claim(t *testing.T, k *Records, r Call) *claimed {
	t.Helper()
	c, outcome, err := tryClaim(t.Context(), k, r)
	if c == nil {
		t.Fatalf("no claim: %+v, %v", outcome, err)
	}
	return c
}

func wantReplay(t *testing.T, k *Records, r Call, want tool.Outcome) {
	t.Helper()
	want.Replayed = true
	if got, err := replay(t.Context(), k, r); err != nil || !reflect.DeepEqual(got, &want) {
		t.Errorf("replay = %+v, %v\nwant %+v", got, err, want)
	}
}

func wantUnknown(t *testing.T, o *tool.Outcome, err error) {
	t.Helper()
	if err != nil || o == nil || o.Type != tool.Transient || o.Executed != tool.MaybeExecuted || o.Action != tool.Verify {
		t.Errorf("got %+v, %v; want a write that may have run", o, err)
	}
}

func withKey(key string) Call {
	r := write
	r.Key = key
	return r
}

// everywhere runs a test with duplicates that reach the owner's replica, and another.
func everywhere(t *testing.T, test func(t *testing.T, owner, other *Records)) {
	for name, replicas := range map[string]func() (*Records, *Records){
		"no store":     func() (*Records, *Records) { k := New(nil, roomy); return k, k },
		"same replica": func() (*Records, *Records) { k := New(store.NewMemory(0, 0), roomy); return k, k },
		"two replicas": func() (*Records, *Records) { s := store.NewMemory(0, 0); return New(s, roomy), New(s, roomy) },
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				owner, other := replicas()
				test(t, owner, other)
			})
		})
	}
}

func TestWhatIsKeptAndWhatFreesAKey(t *testing.T) {
	everywhere(t, func(t *testing.T, owner, other *Records) {
		claim(t, owner, write).Finish(success)
		wantReplay(t, other, write, success)
		for executed, kept := range map[tool.Executed]bool{tool.MaybeExecuted: true, tool.WasExecuted: true, "": true, tool.NotExecuted: false} {
			r, failure := withKey("executed "+string(executed)), refused
			failure.Executed = executed
			claim(t, owner, r).Finish(failure)
			if kept {
				wantReplay(t, other, r, failure)
				continue
			}
			r.Hash = "02" // a free key may be used for mended arguments
			claim(t, other, r)
		}
	})
}

func TestOverlappingDuplicatesShareOneExecution(t *testing.T) {
	everywhere(t, func(t *testing.T, owner, other *Records) {
		for _, outcome := range []tool.Outcome{success, refused} {
			var runs, replays atomic.Int32
			var group sync.WaitGroup
			for i := range 40 {
				group.Go(func() {
					got, err := call(t.Context(), []*Records{owner, other}[i%2], withKey(outcome.ID), func() tool.Outcome {
						runs.Add(1)
						time.Sleep(time.Second)
						return outcome
					})
					if err != nil || got.ID != outcome.ID || got.Cause != outcome.Cause {
						t.Errorf("got %+v, %v", got, err)
					} else if got.Replayed {
						replays.Add(1)
					}
				})
			}
			group.Wait()
			if runs.Load() != 1 || replays.Load() != 39 {
				t.Errorf("%d runs and %d replays", runs.Load(), replays.Load())
			}
		}
	})
}

func TestAnotherCallWithTheSameKey(t *testing.T) {
	everywhere(t, func(t *testing.T, owner, other *Records) {
		changed := write
		changed.Hash = "02"
		check := func(when string) {
			if _, err := replay(t.Context(), other, changed); !errors.Is(err, ErrMismatch) {
				t.Errorf("%s: %v", when, err)
			}
		}
		c := claim(t, owner, write)
		check("while it runs")
		c.Finish(success)
		c.Finish(refused)
		check("afterwards")
	})
}

func TestKeysBelongToOneClientAndUser(t *testing.T) {
	everywhere(t, func(t *testing.T, owner, other *Records) {
		for _, names := range [][3]string{{"a", "", "bc"}, {"ab", "", "c"}, {"b", "", "bc"}, {"", "", "1:abc"}, {"a", "b", "c"}, {"a", "b", "bc"}, {"a", "c", "bc"}} {
			r := keyed(names[0], names[2], tool.Write)
			r.Client.User = names[1]
			claim(t, other, r).Finish(success)
		}
	})
}

func TestAKeyLastsADay(t *testing.T) {
	everywhere(t, func(t *testing.T, owner, other *Records) {
		claim(t, owner, write).Finish(success)
		time.Sleep(24*time.Hour - time.Second)
		wantReplay(t, other, write, success)
		time.Sleep(time.Second)
		if owner.Keys() != 0 {
			t.Errorf("Keys = %d", owner.Keys())
		}
		claim(t, other, write)
	})
}

func TestADuplicateThatCannotWaitIsNeverToldNo(t *testing.T) {
	everywhere(t, func(t *testing.T, owner, other *Records) {
		claim(t, owner, write)
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		outcome, err := replay(ctx, other, write)
		wantUnknown(t, outcome, err)
	})
}

func TestAKeyWhoseReplicaIsGone(t *testing.T) {
	withOutage(t, func(t *testing.T, link *faulty, owner, other *Records) {
		start := time.Now()
		c := claim(t, owner, write)
		link.set(down)
		outcome, err := replay(t.Context(), other, write)
		wantUnknown(t, outcome, err)
		if waited := time.Since(start); waited < leaseTime+lostAfter || waited > 10*time.Second {
			t.Errorf("it waited %v", waited)
		}
		time.Sleep(time.Hour)
		outcome, err = replay(t.Context(), other, write)
		wantUnknown(t, outcome, err)

		link.set(healthy)
		c.Finish(success) // it was only cut off
		wantReplay(t, other, write, success)
	})
}

func TestShares(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		k := New(nil, keysEach(3))
		wantFull := func() {
			t.Helper()
			_, _, err := tryClaim(t.Context(), k, write)
			if !errors.Is(err, ErrShareFull) || !strings.Contains(err.Error(), "max_keys_per_client") {
				t.Fatalf("got %v, want a refusal that names the limit", err)
			}
		}
		for i := range 10 {
			claim(t, k, withKey(fmt.Sprint("freed", i))).Finish(refused)
		}
		for i := range 3 {
			claim(t, k, withKey(fmt.Sprint(i))).Finish(success)
			time.Sleep(time.Hour)
		}
		wantFull()
		wantReplay(t, k, withKey("0"), success)
		claim(t, k, keyed("another", "k", tool.Write)).Finish(success)
		if k.Keys() != 4 {
			t.Errorf("Keys = %d, want 4", k.Keys())
		}

		time.Sleep(21 * time.Hour) // the first key expires
		claim(t, k, withKey("3")).Finish(success)
		wantFull()
		k.limits = roomy
		claim(t, k, write)
	})
}

func TestRunningCallsTakeUpTheShare(t *testing.T) {
	k := New(nil, keysEach(1))
	c := claim(t, k, withKey("first"))
	if _, _, err := tryClaim(t.Context(), k, write); !errors.Is(err, ErrShareFull) {
		t.Errorf("got %v", err)
	}
	c.Finish(refused)
	claim(t, k, write)
}

func TestAPanicLeavesAWriteUnknown(t *testing.T) {
	everywhere(t, func(t *testing.T, owner, other *Records) {
		claim(t, owner, write).Close()
		outcome, err := replay(t.Context(), other, write)
		wantUnknown(t, outcome, err)

		read := keyed("bot", "read", tool.Read)
		claim(t, owner, read).Close()
		c := claim(t, other, read)
		c.Finish(success)
		c.Close()
		wantReplay(t, owner, read, success)
	})
}

func TestAKeyIsKeptWhenItsReplyCannotBe(t *testing.T) {
	big := success
	big.Result = jsontext.Value(`"` + strings.Repeat("x", 1000) + `"`)
	everywhere(t, func(t *testing.T, owner, other *Records) {
		limits := roomy()
		limits.KeyBytesPerClient = 3500
		owner.limits = limited(limits)
		for i := range 5 {
			claim(t, owner, withKey(fmt.Sprint(i))).Finish(big)
		}
		wantReplay(t, other, withKey("1"), big)
		got, err := replay(t.Context(), other, withKey("2"))
		if err != nil || got.Status != tool.OK || !got.Replayed || !got.Truncated || string(got.Result) != "null" || got.Content != nil || got.Notice == "" {
			t.Errorf("Replay = %+v, %v", got, err)
		}

		read := keyed("bot", "read", tool.Read)
		claim(t, owner, read).Finish(big)
		claim(t, other, read).Finish(refused) // a read runs again instead

		time.Sleep(KeyLifetime)
		claim(t, owner, write).Finish(big)
		wantReplay(t, other, write, big)
	})
}

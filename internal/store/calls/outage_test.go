package calls

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/zap"

	"toolproxy/internal/store"
	"toolproxy/internal/testutil/redistest"
	"toolproxy/internal/tool"
)

type fault int32

const (
	healthy    fault = iota
	down             // nothing is sent
	replyLost        // a write is applied
	writeLost        // a write is not applied
	writeLate        // a write is applied after lateBy
	faultCount = iota

	lateBy = 3 * time.Second
)

// faulty is one replica's connection to a shared store.
type faulty struct {
	store.Store
	fault atomic.Int32
}

func (f *faulty) set(to fault) { f.fault.Store(int32(to)) }

func (f *faulty) Get(ctx context.Context, key string) ([]byte, error) {
	if fault(f.fault.Load()) == down {
		return nil, store.ErrDown
	}
	return f.Store.Get(ctx, key)
}

func (f *faulty) Set(ctx context.Context, key string, value []byte, ttl time.Duration) error {
	if fault(f.fault.Load()) == down {
		return store.ErrDown
	}
	return f.Store.Set(ctx, key, value, ttl)
}

func (f *faulty) Swap(ctx context.Context, key string, old, value []byte, ttl time.Duration) (bool, []byte, error) {
	switch fault(f.fault.Load()) {
	case healthy:
		return f.Store.Swap(ctx, key, old, value, ttl)
	case down:
		return false, nil, store.ErrDown
	case replyLost:
		f.Store.Swap(ctx, key, old, value, ttl)
	case writeLate:
		time.AfterFunc(lateBy, func() { f.Store.Swap(ctx, key, old, value, ttl) })
	}
	return false, nil, errors.New("timeout")
}

func withOutage(t *testing.T, test func(t *testing.T, link *faulty, cutOff, other *Records)) {
	synctest.Test(t, func(t *testing.T) {
		shared := store.NewMemory(0, 0)
		link := &faulty{Store: shared}
		test(t, link, New(link, keysEach(3)), New(shared, roomy))
	})
}

func TestOnlyWritesNeedTheStore(t *testing.T) {
	withOutage(t, func(t *testing.T, link *faulty, k, _ *Records) {
		link.set(down)
		if _, err := replay(t.Context(), k, write); !errors.Is(err, ErrUnavailable) || k.Keys() != 0 {
			t.Errorf("a write got %v, and left %d keys", err, k.Keys())
		}
		read := keyed("bot", "read", tool.Read)
		if got, err := call(t.Context(), k, read, func() tool.Outcome { return success }); err != nil || got.Replayed {
			t.Errorf("a read got %+v, %v", got, err)
		}
		wantReplay(t, k, read, success)
		link.set(healthy)
		wantReplay(t, k, read, success)
	})
}

func TestAClaimThatFailedComesFree(t *testing.T) {
	for _, f := range []fault{replyLost, writeLost, writeLate} {
		withOutage(t, func(t *testing.T, link *faulty, k, other *Records) {
			link.set(f)
			if _, _, err := tryClaim(t.Context(), k, write); !errors.Is(err, ErrUnavailable) {
				t.Fatalf("fault %d: %v", f, err)
			}
			link.set(healthy)
			time.Sleep(lateBy + time.Second)
			if k.Keys() != 0 {
				t.Errorf("fault %d: Keys = %d", f, k.Keys())
			}
			claim(t, other, write)
		})
	}
}

func TestAnOutcomeIsDeliveredWhenTheStoreIsBack(t *testing.T) {
	withOutage(t, func(t *testing.T, link *faulty, k, other *Records) {
		kept, freed := claim(t, k, write), claim(t, k, withKey("freed"))
		link.set(down)
		kept.Finish(success)
		freed.Finish(refused)
		time.Sleep(10 * time.Minute)
		wantReplay(t, k, write, success)
		if k.Undelivered() != 2 {
			t.Errorf("Undelivered = %d", k.Undelivered())
		}

		link.set(healthy)
		time.Sleep(time.Second)
		wantReplay(t, other, write, success)
		claim(t, other, withKey("freed"))
		if k.Undelivered() != 0 || k.Keys() != 1 {
			t.Errorf("Undelivered = %d and Keys = %d", k.Undelivered(), k.Keys())
		}
	})
}

func TestTheShareBoundsWhatIsUndelivered(t *testing.T) {
	withOutage(t, func(t *testing.T, link *faulty, k, _ *Records) {
		link.set(writeLost)
		for i := range 20 {
			tryClaim(t.Context(), k, withKey(fmt.Sprint(i%10)))
		}
		if k.Undelivered() != 3 {
			t.Errorf("Undelivered = %d, want 3", k.Undelivered())
		}
		link.set(healthy)
		k.Close()
		if k.Undelivered() != 0 {
			t.Errorf("Close left %d", k.Undelivered())
		}
	})
}

func TestADuplicateThatLosesSightOfItsOwnerIsNeverToldNo(t *testing.T) {
	for _, harm := range []func(*faulty){
		func(link *faulty) { link.set(down) },
		func(link *faulty) { link.Set(context.Background(), writeName, nil, 0) },
	} {
		withOutage(t, func(t *testing.T, link *faulty, k, owner *Records) {
			c := claim(t, owner, write)
			time.AfterFunc(time.Second, func() { harm(link) })
			outcome, err := replay(t.Context(), k, write)
			wantUnknown(t, outcome, err)
			link.set(healthy)
			c.Finish(success)
			wantReplay(t, k, write, success)
		})
	}
}

// Whatever the store does short of losing data, a write runs at most once, and
// in the end every key has run: none is left stuck.
func TestRandomFaults(t *testing.T) {
	for seed := range uint64(30) {
		synctest.Test(t, func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 0))
			shared := store.NewMemory(0, 0)
			links := []*faulty{{Store: shared}, {Store: shared}, {Store: shared}}
			replicas := []*Records{New(links[0], roomy), New(links[1], roomy), New(links[2], roomy)}
			var runs [20]atomic.Int32
			var group sync.WaitGroup
			for range 200 {
				links[random.IntN(3)].set(fault(max(0, random.IntN(faultCount+3)-3)))
				k, key, refuse, takes := replicas[random.IntN(3)], random.IntN(len(runs)), random.IntN(3) > 0, random.IntN(500)
				group.Go(func() {
					call(t.Context(), k, withKey(fmt.Sprint(key)), func() tool.Outcome {
						time.Sleep(time.Duration(takes) * time.Millisecond)
						if refuse {
							return refused
						}
						runs[key].Add(1)
						return success
					})
				})
				time.Sleep(time.Duration(random.IntN(50)) * time.Millisecond)
			}
			for _, link := range links {
				link.set(healthy)
			}
			group.Wait()
			time.Sleep(2 * lateBy)
			for key := range runs {
				got, err := call(t.Context(), replicas[0], withKey(fmt.Sprint(key)), func() tool.Outcome { runs[key].Add(1); return success })
				if err != nil || got.Status != tool.OK || runs[key].Load() != 1 {
					t.Errorf("seed %d: key %d ran %d times and gives %+v, %v", seed, key, runs[key].Load(), got, err)
				}
			}
			if live := replicas[0].Keys() + replicas[1].Keys() + replicas[2].Keys(); live != len(runs) {
				t.Errorf("seed %d: the shares count %d keys", seed, live)
			}
		})
	}
}

// A frozen Redis reads the claim from its socket when it thaws.
func TestAClaimSentToAFrozenRedisComesFree(t *testing.T) {
	server := redistest.Start(t)
	shared, err := store.NewRedis(store.RedisOptions{URL: server.URL()}, zap.NewNop())
	if err != nil {
		t.Fatal(err)
	}
	defer shared.Close()
	k, other := New(shared, roomy), New(shared, roomy)
	defer k.Close()
	redistest.WaitFor(t, "a connection", func() bool { _, err := replay(t.Context(), k, withKey("first")); return err == nil })

	server.Freeze()
	if _, _, err := tryClaim(t.Context(), k, write); !errors.Is(err, ErrUnavailable) {
		t.Fatal(err)
	}
	server.Thaw()
	redistest.WaitFor(t, "the key to come free", func() bool {
		c, _, _ := tryClaim(t.Context(), other, write)
		return c != nil
	})
}

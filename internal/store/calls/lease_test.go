package calls

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/zap"

	"toolproxy/internal/store"
	"toolproxy/internal/tool"
)

var deduplicated = func() Call {
	r := write
	r.Repeatable, r.UpstreamKey = true, "value"
	return r
}()

func TestAWaitingWriteIsTakenOverOnlyFromADeadOwner(t *testing.T) {
	withOutage(t, func(t *testing.T, link *faulty, owner, other *Records) {
		c := claim(t, owner, write)
		c.Waiting()
		start := time.Now()
		time.AfterFunc(20*time.Second, func() { link.set(down) })
		heir := claim(t, other, write)
		if waited := time.Since(start); waited < 20*time.Second || waited > 21*time.Second+leaseTime || heir.InDoubt() {
			t.Errorf("taken over after %v; in doubt: %v", waited, heir.InDoubt())
		}
		if err := c.Sending(); !errors.Is(err, ErrUnavailable) {
			t.Errorf("cut off, the first owner gets %v", err)
		}
		link.set(healthy)
		if err := c.Sending(); !errors.Is(err, ErrTakenOver) {
			t.Errorf("the first owner gets %v", err)
		}
		c.Close()
		heir.Finish(success)
		wantReplay(t, owner, write, success)
	})
}

func TestAWriteThatDidNotWaitIsStoredAgainOnlyToRenewItsLease(t *testing.T) {
	withOutage(t, func(t *testing.T, link *faulty, owner, other *Records) {
		c := claim(t, owner, write)
		defer c.Close()
		// Quick retries neither store the record nor put off its renewal.
		for elapsed := time.Duration(0); elapsed < 3*renewEvery; elapsed += renewEvery / 8 {
			c.Waiting()
			if err := c.Sending(); err != nil {
				t.Fatal(err)
			}
			synctest.Wait()
			if held, _ := other.readShared(write.Client, writeName); held.Revision != 1+int(elapsed/renewEvery) {
				t.Fatalf("stored %d times in %v", held.Revision, elapsed)
			}
			time.Sleep(renewEvery / 8)
			synctest.Wait()
		}
	})
}

func TestAWriteThatWasSentIsNeverTakenOver(t *testing.T) {
	withOutage(t, func(t *testing.T, link *faulty, owner, other *Records) {
		c := claim(t, owner, write)
		link.set(writeLate) // so the mark of "unsent" arrives after the call is sent
		c.Waiting()
		time.Sleep(2 * markUnsentAfter)
		link.set(healthy)
		if err := c.Sending(); err != nil {
			t.Fatal(err)
		}
		link.set(down)
		_, outcome, err := tryClaim(t.Context(), other, write)
		wantUnknown(t, outcome, err)
	})
}

func TestAWriteThatTheUpstreamDeduplicatesIsSentAgain(t *testing.T) {
	withOutage(t, func(t *testing.T, link *faulty, owner, other *Records) {
		claim(t, owner, deduplicated)
		link.set(down)
		time.Sleep(2 * deadline)

		changed := deduplicated
		changed.Hash = "02"
		outcome, err := replay(t.Context(), other, write) // the header has left the config
		wantUnknown(t, outcome, err)
		for _, end := range []tool.Outcome{refused, success} {
			if _, err := replay(t.Context(), other, changed); !errors.Is(err, ErrMismatch) {
				t.Errorf("other arguments get %v", err)
			}
			c := claim(t, other, deduplicated)
			if !c.InDoubt() {
				t.Error("the doubt was forgotten")
			}
			c.Finish(end)
		}
		wantReplay(t, other, deduplicated, success)
	})
}

// Owners wait, stall and lose their store at random, and no write is sent twice.
func TestRandomTakeovers(t *testing.T) {
	var takeovers atomic.Int32
	for seed := range uint64(30) {
		synctest.Test(t, func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 1))
			shared := store.NewMemory(0, 0)
			links := []*faulty{{Store: shared}, {Store: shared}, {Store: shared}}
			replicas := []*Records{New(links[0], roomy), New(links[1], roomy), New(links[2], roomy)}
			var sent [10]atomic.Int32
			var group sync.WaitGroup
			for range 60 {
				links[random.IntN(3)].set(fault(max(0, random.IntN(faultCount+2)-2)))
				k, key, wait := replicas[random.IntN(3)], random.IntN(len(sent)), time.Duration(random.IntN(15_000))*time.Millisecond
				group.Go(func() {
					c, _, _ := tryClaim(t.Context(), k, withKey(fmt.Sprint(key)))
					if c == nil {
						return
					}
					c.Waiting()
					time.Sleep(wait)
					if err := c.Sending(); err != nil {
						if errors.Is(err, ErrTakenOver) {
							takeovers.Add(1)
						}
						c.Finish(refused)
					} else if sent[key].Add(1) > 1 {
						t.Errorf("seed %d: key %d was sent twice", seed, key)
					}
					time.Sleep(wait)
					c.Finish(success)
				})
				time.Sleep(time.Duration(random.IntN(1000)) * time.Millisecond)
			}
			for _, link := range links {
				link.set(healthy)
			}
			group.Wait()
			time.Sleep(2 * lateBy)
		})
	}
	if takeovers.Load() == 0 {
		t.Error("no key was taken over")
	}
}

func openFile(t testing.TB, path string, maxBytes int64) *store.File {
	f, err := store.OpenFile(store.FileOptions{Path: path, MaxBytes: maxBytes}, zap.NewNop())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(f.Close)
	return f
}

func TestAFileNeedsNoLeaseToKnowThatAnOwnerIsDead(t *testing.T) {
	path := filepath.Join(t.TempDir(), "state.db")
	f := openFile(t, path, 1<<20)
	k := New(f, roomy)
	claim(t, k, withKey("done")).Finish(success)
	claim(t, k, withKey("sent"))
	claim(t, k, deduplicated)
	waiting := claim(t, k, withKey("waiting"))
	waiting.Waiting()
	waiting.tend()
	f.Close()

	k = New(openFile(t, path, 1<<20), roomy)
	wantReplay(t, k, withKey("done"), success)
	outcome, err := replay(t.Context(), k, withKey("sent"))
	if wantUnknown(t, outcome, err); outcome.Cause == stillRunning {
		t.Error("it waited for the dead process")
	}
	if claim(t, k, withKey("waiting")).InDoubt() || !claim(t, k, deduplicated).InDoubt() {
		t.Error("the wrong key is in doubt")
	}
}

func TestAStoreWithNoRoomForAReplyKeepsTheKey(t *testing.T) {
	f := openFile(t, filepath.Join(t.TempDir(), "state.db"), 1<<20)
	huge := success
	huge.Result = fmt.Appendf(nil, `"%*s"`, 900_000, "")
	claim(t, New(f, roomy), write).Finish(huge)
	if got, err := replay(t.Context(), New(f, roomy), write); err != nil || got.Status != tool.OK || !got.Truncated {
		t.Errorf("Replay = %+v, %v", got, err)
	}
}

// BenchmarkKeyedWritesOnAFile is what 64 callers' keyed writes ask of the disk that holds TMPDIR.
func BenchmarkKeyedWritesOnAFile(b *testing.B) {
	k := New(openFile(b, filepath.Join(b.TempDir(), "state.db"), 1<<30), roomy)
	reply := success
	reply.Result = fmt.Appendf(nil, `"%*s"`, 1000, "")
	var next atomic.Int64
	var callers sync.WaitGroup
	b.ResetTimer()
	for range 64 {
		callers.Go(func() {
			for n := next.Add(1); n <= int64(b.N); n = next.Add(1) {
				if got, err := call(b.Context(), k, withKey(fmt.Sprint(n)), func() tool.Outcome { return reply }); err != nil || got.Replayed {
					b.Errorf("%+v, %v", got, err)
				}
			}
		})
	}
	callers.Wait()
	b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "writes/s")
}

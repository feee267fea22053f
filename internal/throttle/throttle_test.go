package throttle

import (
	"context"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

func ticket(patience time.Duration) Ticket {
	return Ticket{Since: time.Now(), Deadline: time.Now().Add(patience), MaxQueue: 100}
}

func limiter(limits Limits) *Limiter {
	var l Limiter
	l.Configure(limits)
	return &l
}

func TestNoWindowHoldsMoreThanTheRate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := limiter(Limits{Concurrency: 100, Calls: 3, Per: time.Second})
		began := time.Now()
		starts := make([]time.Duration, 8)
		var calls sync.WaitGroup
		for i := range starts {
			calls.Go(func() {
				if _, refusal := l.Enter(t.Context(), ticket(time.Minute)); refusal != nil {
					t.Errorf("refused: %v", refusal)
				}
				starts[i] = time.Since(began) / time.Millisecond
				l.Leave()
			})
			time.Sleep(100 * time.Millisecond)
		}
		calls.Wait()
		if want := []time.Duration{0, 100, 200, 1000, 1100, 1200, 2000, 2100}; !slices.Equal(starts, want) {
			t.Errorf("started at %d ms, want %d", starts, want)
		}
	})
}

func TestRefusals(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rated := limiter(Limits{Concurrency: 9, Calls: 1, Per: time.Minute})
		rated.TryEnter()
		began := time.Now()
		if _, r := rated.Enter(t.Context(), ticket(30*time.Second)); r == nil || *r != (Refusal{TooLate, time.Minute}) || time.Since(began) > 0 {
			t.Errorf("a turn after the deadline: %v after %v", r, time.Since(began))
		}
		if rated.LeaveUnused(); !rated.TryEnter() {
			t.Error("an unused slot counted toward the rate")
		}

		full := limiter(Limits{Concurrency: 1})
		full.TryEnter()
		if _, r := full.Enter(t.Context(), ticket(time.Second)); r == nil || r.Reason != TooLate {
			t.Errorf("no slot before the deadline: %v", r)
		}
		ctx, hangUp := context.WithCancel(t.Context())
		go func() {
			if _, r := full.Enter(ctx, ticket(time.Hour)); r == nil || r.Reason != Abandoned {
				t.Errorf("a hang-up: %v", r)
			}
		}()
		synctest.Wait()
		last := ticket(time.Hour)
		last.MaxQueue = 1
		if _, r := full.Enter(t.Context(), last); r == nil || r.Reason != QueueFull {
			t.Errorf("a full queue: %v", r)
		}
		hangUp()
		if synctest.Wait(); full.Waiting() != 0 || full.Running() != 1 {
			t.Errorf("%d waiting, %d running", full.Waiting(), full.Running())
		}
	})
}

func TestTheOldestCallGoesFirst(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := limiter(Limits{Concurrency: 1})
		l.TryEnter()
		var order []int
		var calls sync.WaitGroup
		for _, age := range []int{2, 5, 1, 4, 3} {
			calls.Go(func() {
				aged := ticket(time.Hour)
				aged.Since = aged.Since.Add(-time.Duration(age) * time.Second)
				l.Enter(t.Context(), aged)
				order = append(order, age)
				l.Leave()
			})
		}
		synctest.Wait()
		l.Leave()
		if calls.Wait(); !slices.Equal(order, []int{5, 4, 3, 2, 1}) {
			t.Errorf("order by age: %v", order)
		}
	})
}

func TestALineGoesByAttemptsAndPausesOnAThrottle(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var lines Lines
		first, _ := lines.Enter(t.Context(), LineID{}, ticket(time.Minute), 1)
		began := time.Now()
		var order []int
		var calls sync.WaitGroup
		for _, attempts := range []int{2, 1, 5, 0} {
			calls.Go(func() {
				place, _ := lines.Enter(t.Context(), LineID{}, ticket(time.Minute), attempts)
				order = append(order, attempts)
				place.Leave()
			})
			synctest.Wait()
		}
		first.Narrow(time.Hour)
		first.Leave()
		if calls.Wait(); !slices.Equal(order, []int{0, 1, 2, 5}) || time.Since(began) != maxPause {
			t.Errorf("order by attempts: %v, after %v", order, time.Since(began))
		}
		if time.Sleep(time.Minute); lines.InUse(LineID{}) {
			t.Error("the line outlived its use")
		}
	})
}

func TestNeitherAHungCallNorAnotherUserHoldsUpALine(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var lines Lines
		lines.Enter(t.Context(), LineID{Owner: "ann"}, ticket(time.Minute), 1) // never answered
		began := time.Now()
		for owner, want := range map[string]time.Duration{"bob": 0, "ann": placeLife} {
			go func() {
				if _, r := lines.Enter(t.Context(), LineID{Owner: owner}, ticket(time.Minute), 1); r != nil || time.Since(began) != want {
					t.Errorf("%s: %v after %v", owner, r, time.Since(began))
				}
			}()
		}
		time.Sleep(time.Minute)
	})
}

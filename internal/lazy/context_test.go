package lazy

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

func isDone(ctx context.Context) bool {
	select {
	case <-ctx.Done():
		return true
	default:
		return false
	}
}

// A lazy context and a standard one go through the same random life.
func TestItEndsAsAStandardContextDoes(t *testing.T) {
	for seed := range uint64(500) {
		synctest.Test(t, func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 0))
			parent, hangUp := context.WithTimeout(context.Background(), time.Duration(1+random.IntN(6))*time.Second)
			defer hangUp()
			deadline := time.Now().Add(time.Duration(random.IntN(4)) * time.Second)
			got := WithDeadline(WithCancel(parent), deadline)
			want, cancel := context.WithDeadline(parent, deadline)
			defer cancel()
			defer got.Cancel()
			if a, _ := got.Deadline(); !a.Equal(deadlineOf(want)) {
				t.Fatalf("seed %d: the deadline is %v", seed, a)
			}
			child := context.Context(nil)
			var life []string
			for range 6 {
				step := []string{"sleep", "sleep", "sleep", "hang up", "cancel", "wait", "derive", "look"}[random.IntN(8)]
				life = append(life, step)
				switch step {
				case "sleep":
					time.Sleep(time.Second)
				case "hang up":
					hangUp()
				case "cancel":
					got.Cancel()
					cancel()
				case "wait":
					got.Done()
				case "derive":
					var stop context.CancelFunc
					child, stop = context.WithCancel(got)
					defer stop()
				}
				synctest.Wait()
				if step == "look" || len(life) == 6 {
					endedTwice := time.Until(deadlineOf(want)) <= 0 && (slices.Contains(life, "cancel") || slices.Contains(life, "hang up"))
					if err := got.Err(); !errors.Is(err, want.Err()) && (!endedTwice || err == nil) || isDone(got) != isDone(want) {
						t.Fatalf("seed %d, after %q: %v, want %v", seed, life, err, want.Err())
					}
				}
				if child != nil && isDone(child) != isDone(want) {
					t.Fatalf("seed %d, after %q: the child has %v, want %v", seed, life, child.Err(), want.Err())
				}
			}
		})
	}
}

func deadlineOf(ctx context.Context) time.Time {
	deadline, _ := ctx.Deadline()
	return deadline
}

type key struct{}

func TestValuesPassThrough(t *testing.T) {
	ctx := WithCancel(context.WithValue(t.Context(), key{}, "v"))
	before := ctx.Value(key{})
	ctx.Done()
	ctx.Cancel()
	if got := fmt.Sprint(before, ctx.Value(key{})); got != "vv" {
		t.Errorf("got %s", got)
	}
}

func TestOuterStopsAtAStandardContext(t *testing.T) {
	standard, cancel := context.WithCancel(WithCancel(t.Context()))
	defer cancel()
	if Outer(WithDeadline(WithCancel(standard), time.Now())) != standard {
		t.Error("it passed a context that can end first")
	}
}

func TestAContextThatNothingWaitsOnIsOneAllocation(t *testing.T) {
	parent := t.Context()
	allocations := testing.AllocsPerRun(100, func() {
		ctx := WithDeadline(parent, time.Now().Add(time.Hour))
		defer ctx.Cancel()
		if ctx.Err() != nil {
			t.Error(ctx.Err())
		}
	})
	if allocations > 1 {
		t.Errorf("%v allocations", allocations)
	}
}

package repair

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"
	"testing/synctest"

	"toolproxy/internal/store"
	"toolproxy/internal/tool"
)

// eachSeed runs a property on a fresh agent for each of a fixed set of seeds.
func eachSeed(t *testing.T, seeds uint64, property func(*testing.T, *rand.Rand, *agent)) {
	for seed := range seeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				random := rand.New(rand.NewPCG(seed, 0))
				a := newAgent(store.NewMemory(0, 0), seed%2 == 0)
				a.policy.MaxRetries = 1 + random.IntN(5)
				property(t, random, a)
			})
		})
	}
}

func TestOnlyACallThatHasFailedSinceItsLastSuccessIsRefused(t *testing.T) {
	refusals := 0
	eachSeed(t, 100, func(t *testing.T, random *rand.Rand, a *agent) {
		failed := map[string]bool{}
		var running [][2]string
		for range 300 {
			if len(running) == 0 || random.IntN(5) < 2 {
				name, step := fmt.Sprint(random.IntN(5)), []string{"", "", "x", "y", "z"}[random.IntN(5)]
				if !a.begin(name, step).Refused() {
					running = append(running, [2]string{name, step})
				} else if refusals++; !failed[name] {
					t.Fatalf("call %s was refused", name)
				}
				continue
			}
			name, step := running[0][0], running[0][1]
			running = running[1:]
			result := []Result{success, failure, failure, failure, doubt, Uncounted}[random.IntN(6)]
			a.end(name, step, 0, result)
			if result != Uncounted {
				failed[name] = result != success
			}
		}
	})
	if refusals == 0 {
		t.Fatal("nothing was refused, so nothing was shown")
	}
}

func TestAnyFixedCycleIsStopped(t *testing.T) {
	eachSeed(t, 64, func(t *testing.T, random *rand.Rand, a *agent) {
		// Some cycles hold more successes than a session remembers.
		harmless := []int{0, 1, 5, maxSuccesses * 2}[random.IntN(4)]
		var cycle []string
		for range 1 + random.IntN(8) {
			cycle = append(cycle, fmt.Sprint("bad", random.IntN(8)))
		}
		for range harmless {
			cycle = append(cycle, fmt.Sprint("good", random.IntN(harmless*2)))
		}
		random.Shuffle(len(cycle), func(i, j int) { cycle[i], cycle[j] = cycle[j], cycle[i] })
		stepSize := random.IntN(4) // 0 for none

		// The first rounds show progress: their successes are new.
		rounds := 2*a.policy.MaxRetries + 3
		for i := range (rounds + 2) * len(cycle) * max(stepSize, 1) {
			name, step := cycle[i%len(cycle)], ""
			if stepSize > 0 {
				step = fmt.Sprint(i / stepSize)
			}
			if strings.HasPrefix(name, "good") {
				a.run(name, step, success)
			} else if !a.run(name, step, failure).Refused() && i >= rounds*len(cycle)*max(stepSize, 1) {
				t.Fatalf("%s still runs in round %d of %v", name, i/len(cycle), cycle)
			}
		}
	})
}

func TestEditingAndTestingIsNeverBlocked(t *testing.T) {
	eachSeed(t, 8, func(t *testing.T, random *rand.Rand, a *agent) {
		a.policy.MaxRetries++
		for edit := range 4 * maxSuccesses {
			a.run(fmt.Sprint("edit", edit), "", success)
			for range random.IntN(4) {
				a.run(fmt.Sprint("read", random.IntN(3)), "", success)
			}
			if got := answerOf(a.run("test", "", failure)); got != "1" {
				t.Fatalf("the test after edit %d ended in %q", edit, got)
			}
		}
	})
}

func TestEachAbortTellsTheUserOnceUnderConcurrency(t *testing.T) {
	eachSeed(t, 30, func(t *testing.T, random *rand.Rand, a *agent) {
		calls, copies := 1+random.IntN(4), 2+random.IntN(20)
		var mu sync.Mutex
		var wg sync.WaitGroup
		messages := map[int]int{}
		for i := range calls * copies {
			sessions, call := a.replica(), a.call(fmt.Sprint(i%calls), "")
			call.Session.Session = fmt.Sprint(i % calls)
			wg.Go(func() {
				for {
					v := failOnce(sessions, call, a.local)
					if v.Refused() {
						return
					}
					if answerOf(v) == "abort!" {
						mu.Lock()
						messages[i%calls]++
						mu.Unlock()
					}
				}
			})
		}
		wg.Wait()
		for i := range calls {
			if messages[i] != 1 {
				t.Errorf("session %d got %d user messages", i, messages[i])
			}
		}
	})
}

func failOnce(s *Sessions, call Call, local bool) Decision {
	if local {
		if v := s.CheckLocal(background, call); v.Refused() {
			return v
		}
		return s.ReportLocal(background, call, failure)
	}
	ticket, v := s.Check(background, call)
	if v.Refused() {
		return v
	}
	return s.Finish(background, ticket, failure)
}

func TestASessionStaysSmall(t *testing.T) {
	shared := store.NewMemory(0, 0)
	a := newAgent(shared, true)
	size := func() int { return len(a.replica().load(background, testSession.key()).record) }
	for i := range 5_000 {
		a.run(fmt.Sprint("good", i), "", success)
	}
	if size() > 3*maxSuccesses+64 {
		t.Errorf("successes take %d bytes", size())
	}
	for i := range 4 * maxFailing {
		call := a.call(fmt.Sprint("bad", i), "")
		call.Tool = strings.Repeat("é", 500)
		a.replica().ReportLocal(background, call, doubt)
		a.begin(fmt.Sprint("never reported", i), "")
	}
	if size() > 16<<10 {
		t.Errorf("failures take %d bytes", size())
	}
	a.play(t, cycleA+"B+ A-=ask_user")
}

func TestABlockOutlastsManyOtherFailures(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := newAgent(store.NewMemory(0, 0), false)
		a.play(t, cycleA)
		for i := range 3 * maxFailing {
			a.run(fmt.Sprint(i), "", failure)
		}
		if v := a.begin("A", ""); v.state != tool.RepairBlocked {
			t.Fatalf("got %+v", v)
		}
	})
}

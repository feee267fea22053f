package proxy

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"golang.org/x/time/rate"

	"toolproxy/internal/tool"
)

func throttled() *tool.Failure {
	return &tool.Failure{Type: tool.RateLimit, Status: 429, Delivery: tool.Refused, Wait: time.Second, HasWait: true}
}

func TestThrottlingThatNoPauseCuresDoesNotStarveTheTool(t *testing.T) {
	for _, percent := range []int{10, 25} {
		for _, perSecond := range []int{10, 30} {
			for _, latency := range []time.Duration{5 * ms, 300 * ms} {
				play(t, fmt.Sprint(percent, perSecond, latency), "", func(s *stage) {
					throttledAt := map[string]time.Duration{}
					s.script = func(r request) (time.Duration, *tool.Failure) {
						if at, found := throttledAt[r.arguments]; found && r.at-at < time.Second {
							s.t.Errorf("%s came back after %v", r.arguments, r.at-at)
						}
						if r.random.IntN(100) < percent {
							throttledAt[r.arguments] = r.at
							return latency, throttled()
						}
						return latency, nil
					}
					all := s.steady(caller{tool: "write", sessions: 64}, perSecond, 20*time.Second)
					s.atLeast("% answered", all.percent(answered), float64(100-percent/2))
					s.atMost("seconds for the slowest", all.slowest().Seconds(), 50)
				})
			}
		}
	}
}

// limitOf returns a limit of so many requests a second, as a token bucket or as a fixed window.
func limitOf(kind string, limit int) (allows func(at time.Duration) bool) {
	bucket, perSecond := rate.NewLimiter(rate.Limit(limit), limit), map[time.Duration]int{}
	return func(at time.Duration) bool {
		if kind == "bucket" {
			return bucket.Allow()
		}
		perSecond[at.Truncate(time.Second)]++
		return perSecond[at.Truncate(time.Second)] <= limit
	}
}

func TestARealLimitIsStillWaitedOut(t *testing.T) {
	for _, c := range []struct {
		limit, calls, background int
		percent                  float64
	}{{1, 10, 0, 90}, {5, 100, 0, 97}, {40, 200, 0, 99}, {5, 40, 2, 95}, {40, 200, 15, 97}} {
		for _, latency := range []time.Duration{5 * ms, 50 * ms, 500 * ms} {
			for _, kind := range []string{"bucket", "window"} {
				play(t, fmt.Sprint(kind, c, latency), "", func(s *stage) {
					allows := limitOf(kind, c.limit)
					s.script = func(r request) (time.Duration, *tool.Failure) {
						if allows(r.at) {
							return latency, nil
						}
						return 5 * ms, throttled()
					}
					var others endings
					wait := beside(func() {
						others = s.steady(caller{tool: "other", client: "b", sessions: 8}, c.background, 15*time.Second)
					})
					all := s.steady(caller{tool: "read", sessions: 64}, 10*c.calls, 100*ms)
					wait()
					all = append(all, others...)
					s.atLeast("% answered", all.percent(answered), c.percent)
					s.atMost("requests a call", float64(s.requests)/float64(len(all)), 2.6)
					s.atMost("seconds for the slowest", all.slowest().Seconds(), 45)
				})
			}
		}
	}
}

func TestReplicasThatEachFindALimitAnswerNearlyAll(t *testing.T) {
	for _, latency := range []time.Duration{ms, 5 * ms, 30 * ms} {
		for seed := range uint64(3) {
			play(t, fmt.Sprint(latency, seed), "", func(s *stage) {
				allows, random := limitOf("window", 40), rand.New(rand.NewPCG(seed, 0))
				s.script = func(r request) (time.Duration, *tool.Failure) {
					if allows(r.at) {
						return between(random, latency/2, 2*latency), nil
					}
					return between(random, latency/2, 2*latency), throttled()
				}
				all := make([]endings, 4)
				var replicas sync.WaitGroup
				for i := range all {
					replica := &stage{Proxy: s.newReplica(""), t: s.t, began: s.began}
					defer replica.Close()
					replicas.Go(func() { all[i] = replica.steady(caller{tool: "read", sessions: 16}, 1000, 50*ms) })
				}
				replicas.Wait()
				s.atLeast("% answered", slices.Concat(all...).percent(answered), 97)
			})
		}
	}
}

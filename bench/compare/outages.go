package main

import (
	"fmt"
	"net/http"
	"strings"
	"time"

	"toolproxy/bench/rig"
)

const ms = time.Millisecond

var (
	reads       = call{tool: "read"}
	writes      = call{tool: "write"}
	unavailable = behaviour{status: http.StatusServiceUnavailable}
	hang        = behaviour{delay: time.Hour}
)

// compareOutages sets toolproxy, with its defaults, beside no proxy at all.
func compareOutages(r *rig.Rig, words []string) error {
	return printScenarios(r, []scenario{
		healthyNginx(64), blip(reads, 2*time.Second, 20, 95), blip(writes, 60*ms, 100, 98.5), closedPort(8 * time.Second),
		badClient(20), hungEndpoint(20), weak(70, 50), slowWrites(20, 45), drowning(150), slowButHealthy(100),
		greedySession(200), silentConnections(60, 20), hungWithFallback(8), longOutage(20*time.Second, 100),
		shedding(10, 100),
	}, words, 0, 1)
}

// varyOutages runs the same scenarios at other rates, lengths and mixes.
func varyOutages(r *rig.Rig, words []string) error {
	return printScenarios(r, []scenario{
		healthyNginx(256), blip(reads, 500*ms, 300, 95), blip(reads, 4*time.Second, 5, 95), blip(writes, time.Second, 50, 95),
		closedPort(2 * time.Second), closedPort(30 * time.Second), badClient(200), hungEndpoint(200), weak(40, 200), weak(85, 20),
		slowWrites(50, 18), drowning(100), drowning(300), slowButHealthy(300), greedySession(2000),
		silentConnections(200, 100), hungWithFallback(2), longOutage(20*time.Second, 10), longOutage(20*time.Second, 500),
		shedding(2, 200), shedding(35, 20),
	}, words, 1)
}

func answeredAtLeast(e endings, percent float64) (string, bool) {
	return fmt.Sprintf("%.1f%%", e.percentAnswered()), e.percentAnswered() >= percent
}

func healthy(*faultyUpstream, request) behaviour { return behaviour{} }

func unavailableFor(from, length time.Duration) plan {
	return func(_ *faultyUpstream, r request) behaviour {
		if from <= r.elapsed && r.elapsed < from+length {
			return unavailable
		}
		return behaviour{}
	}
}

func healthyNginx(agents int) scenario {
	return scenario{
		title: fmt.Sprintf("A healthy nginx, TLS and HTTP/2, %d agents reading", agents), target: "100%, and no failed attempt",
		play: func(t *trial) (string, bool) {
			e := t.loop(load{template: reads}, agents, 8*time.Second)
			figure, met := answeredAtLeast(e, 100)
			if t.direct {
				return figure, met
			}
			failed := t.failedAttempts()
			return fmt.Sprintf("%s of %d; %d failed attempts", figure, len(e), failed), met && failed == 0
		},
	}
}

func blip(c call, length time.Duration, perSecond int, target float64) scenario {
	return scenario{
		title: fmt.Sprintf("%v of 503 within 8 s of %ss at %d/s", length, c.tool, perSecond), target: fmt.Sprintf("≥ %g%%", target),
		plan: unavailableFor(time.Second, length),
		play: func(t *trial) (string, bool) {
			return answeredAtLeast(t.run(steady(c, perSecond, 8*time.Second)), target)
		},
	}
}

func closedPort(length time.Duration) scenario {
	return scenario{
		title: fmt.Sprintf("The port is closed for %v; time to recover once it is back", length), target: "≤ 2 s",
		plan: healthy,
		play: func(t *trial) (string, bool) {
			t.upstream.close()
			wait := t.start(steady(reads, 20, length+4*time.Second))
			time.Sleep(length)
			if err := t.upstream.open(); err != nil {
				return err.Error(), false
			}
			recovery := wait().recovery(length)
			return fmt.Sprintf("%.1f s", recovery.Seconds()), recovery <= 2*time.Second
		},
	}
}

func badClient(burst int) scenario {
	const bad = 7_770_000 // the numbers of its calls start here
	return scenario{
		title: fmt.Sprintf("One client sends bursts of %d writes that draw 500s; another client's writes", burst), target: "100%",
		plan: func(_ *faultyUpstream, r request) behaviour {
			if strings.Contains(r.body, `"q777`) {
				return behaviour{status: http.StatusInternalServerError}
			}
			return behaviour{}
		},
		play: func(t *trial) (string, bool) {
			good := t.start(steady(writes, 10, 10*time.Second))
			for round := range 9 {
				time.Sleep(time.Second)
				defer t.start(load{template: call{tool: "write", client: "second", number: bad + round*burst}, calls: burst})()
			}
			return answeredAtLeast(good(), 100)
		},
	}
}

func hungEndpoint(perSecond int) scenario {
	return scenario{
		title: fmt.Sprintf("One endpoint hangs at %d calls/s; a healthy tool of that upstream", perSecond), target: "≥ 99%, none over 1 s",
		plan: func(_ *faultyUpstream, r request) behaviour {
			if r.path == "/other" {
				return hang
			}
			return behaviour{}
		},
		play: func(t *trial) (string, bool) {
			hung := steady(call{tool: "other"}, perSecond, 20*time.Second)
			hung.timeout = 12 * time.Second
			defer t.start(hung)()
			e := t.run(steady(reads, 10, 20*time.Second))
			figure, met := answeredAtLeast(e, 99)
			return fmt.Sprintf("%s; slowest %d ms", figure, e.slowest().Milliseconds()), met && e.slowest() <= time.Second
		},
	}
}

func weak(percent, perSecond int) scenario {
	return scenario{
		title:  fmt.Sprintf("%d%% of requests get a 503 at random, %d calls/s", percent, perSecond),
		target: fmt.Sprintf("≥ %d%%, at ≤ 1.5 requests a call", 100-percent),
		plan:   flaky(percent, 0, 0).plan,
		play: func(t *trial) (string, bool) {
			e := t.run(steady(reads, perSecond, 12*time.Second))
			figure, met := answeredAtLeast(e, float64(100-percent))
			load := float64(t.upstream.count(anyStatus)) / float64(len(e))
			return fmt.Sprintf("%s, at %.2f", figure, load), met && load <= 1.5
		},
	}
}

func shedding(percent, perSecond int) scenario {
	return scenario{
		title:  fmt.Sprintf("%d%% of requests get a 429 at random, %d calls/s for a minute", percent, perSecond),
		target: fmt.Sprintf("≥ %d%%", 100-percent),
		plan: func(u *faultyUpstream, _ request) behaviour {
			if u.random.IntN(100) < percent {
				return behaviour{status: http.StatusTooManyRequests}
			}
			return behaviour{}
		},
		play: func(t *trial) (string, bool) {
			e := t.run(steady(reads, perSecond, time.Minute))
			figure, met := answeredAtLeast(e, float64(100-percent))
			return fmt.Sprintf("%s; slowest %.1f s", figure, e.slowest().Seconds()), met
		},
	}
}

func slowWrites(perSecond int, target float64) scenario {
	return scenario{
		title:  fmt.Sprintf("Writes of 1 s at %d/s; `max_concurrency: 10`, `timeout: 2s`, `deadline: 5s`", perSecond),
		target: fmt.Sprintf("≥ %g%%; at most 1%% `unknown`", target),
		policy: []string{"max_concurrency: 10", "timeout: 2s", "deadline: 5s"}, proxyOnly: true,
		plan: func(*faultyUpstream, request) behaviour { return behaviour{delay: time.Second} },
		play: func(t *trial) (string, bool) {
			e := t.run(steady(writes, perSecond, 20*time.Second))
			figure, met := answeredAtLeast(e, target)
			unknown := len(e.where(func(one ending) bool { return one.mayHaveRun }))
			return fmt.Sprintf("%s; %d of %d `unknown`", figure, unknown, len(e)), met && unknown*100 <= len(e)
		},
	}
}

func drowning(agents int) scenario {
	const length = 20 * time.Second
	return scenario{
		title:  fmt.Sprintf("%d agents, `timeout: 2s`; a reply takes 100 ms × max(1, running/20)²", agents),
		target: "≥ 800 in 20 s, of at most 4,000", policy: []string{"timeout: 2s"},
		plan: func(u *faultyUpstream, _ request) behaviour {
			load := max(1, float64(u.running)/20)
			return behaviour{delay: time.Duration(float64(100*ms) * load * load)}
		},
		play: func(t *trial) (string, bool) {
			e := t.loop(t.ownTimeout(load{template: reads}, 2*time.Second), agents, length)
			answers := len(e.where(func(one ending) bool { return one.answered && one.end <= length }))
			return fmt.Sprint(answers), answers >= 800
		},
	}
}

func slowButHealthy(perSecond int) scenario {
	const longest = 3 * time.Second
	return scenario{
		title: fmt.Sprintf("A healthy upstream whose calls take 20 ms to 3 s, at %d/s", perSecond), target: "100%, with no added wait",
		plan: func(u *faultyUpstream, _ request) behaviour {
			return behaviour{delay: 20*ms + time.Duration(u.random.Int64N(int64(longest-20*ms)))}
		},
		play: func(t *trial) (string, bool) {
			e := t.run(steady(reads, perSecond, 12*time.Second))
			figure, met := answeredAtLeast(e, 100)
			return fmt.Sprintf("%s; slowest %.2f s", figure, e.slowest().Seconds()), met && e.slowest() <= longest+100*ms
		},
	}
}

func greedySession(calls int) scenario {
	return scenario{
		title:  fmt.Sprintf("`rate_limit: 10/s`; one session queues %d calls; someone else's one call", calls),
		target: "≤ 1.2 s", policy: []string{"rate_limit: 10/s"}, proxyOnly: true, plan: healthy,
		play: func(t *trial) (string, bool) {
			defer t.start(load{template: call{tool: "read", onlySession: "greedy"}, calls: calls, timeout: 5 * time.Second})()
			time.Sleep(2100 * ms)
			e := t.run(load{template: reads, calls: 1})
			return fmt.Sprintf("%.1f s", e.slowest().Seconds()), e[0].answered && e.slowest() <= 1200*ms
		},
	}
}

func silentConnections(connections, perSecond int) scenario {
	const silentFrom = time.Second
	return scenario{
		title:  fmt.Sprintf("%d kept connections go silent, new ones work; `timeout: 1s`, %d calls/s", connections, perSecond),
		target: "≥ 90%", policy: []string{"timeout: 1s"},
		plan: func(_ *faultyUpstream, r request) behaviour {
			switch {
			case r.elapsed < silentFrom:
				return behaviour{delay: 500 * ms} // so that each call needs a connection of its own
			case r.connected < silentFrom:
				return hang
			default:
				return behaviour{}
			}
		},
		play: func(t *trial) (string, bool) {
			t.run(load{template: reads, calls: connections})
			time.Sleep(silentFrom)
			return answeredAtLeast(t.run(t.ownTimeout(steady(reads, perSecond, 3*time.Second), time.Second)), 90)
		},
	}
}

func hungWithFallback(deadline int) scenario {
	return scenario{
		title:  fmt.Sprintf("A hung upstream, a healthy `fallback`, callers with `deadline: %d`", deadline),
		target: "≥ 90%", proxyOnly: true,
		plan: func(_ *faultyUpstream, r request) behaviour {
			if r.path == "/guarded" {
				return hang
			}
			return behaviour{}
		},
		play: func(t *trial) (string, bool) {
			return answeredAtLeast(t.run(steady(call{tool: "guarded", deadline: deadline}, 20, 10*time.Second)), 90)
		},
	}
}

func longOutage(length time.Duration, perSecond int) scenario {
	return scenario{
		title:  fmt.Sprintf("%v of nothing but 503, at %d calls/s", length, perSecond),
		target: "≤ 80 requests; late calls refused within 1 s", plan: unavailableFor(0, time.Hour),
		play: func(t *trial) (string, bool) {
			late := t.run(steady(reads, perSecond, length)).where(func(one ending) bool { return one.started > length/2 })
			requests := t.upstream.count(anyStatus)
			return fmt.Sprintf("%d requests; late calls take ≤ %d ms", requests, late.slowest().Milliseconds()), requests <= 80 && late.slowest() <= time.Second
		},
	}
}

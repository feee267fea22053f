package main

import (
	"fmt"
	"math"
	"net/http"
	"time"

	"toolproxy/bench/rig"
)

// compareFleet measures how replicas on one Redis treat an upstream together.
func compareFleet(r *rig.Rig, words []string) error {
	return printScenarios(r, []scenario{knownLimit(), unknownLimit(), fleetOutage()}, words, 1, 4, 16)
}

func knownLimit() scenario {
	return scenario{
		title: "200 calls at once into a known limit of 40/s: answered (429s)", target: "100% (≤ 10)",
		policy: []string{"shared_rate_limit: 40/s"}, plan: throttled(40, 0, 0).plan,
		play: func(t *trial) (string, bool) { return t.withRefusals(load{template: reads, calls: 200}, 100, 10) },
	}
}

func unknownLimit() scenario {
	return scenario{
		title: "The same limit, unknown, shared by 20 tools: answered (429s)", target: "≥ 99% (≤ 220); with replicas, ≥ 97%",
		plan: throttled(40, 0, 0).plan,
		play: func(t *trial) (string, bool) {
			calls := load{template: reads, tools: 20, calls: 200}
			if len(t.urls) > 1 { // each finds the limit for itself
				return t.withRefusals(calls, 97, math.MaxInt)
			}
			return t.withRefusals(calls, 99, 220)
		},
	}
}

func (t *trial) withRefusals(l load, percent float64, most int) (string, bool) {
	figure, met := answeredAtLeast(t.run(l), percent)
	drawn := t.upstream.count(http.StatusTooManyRequests)
	return fmt.Sprintf("%s (%d)", figure, drawn), met && drawn <= most
}

func fleetOutage() scenario {
	const length = 6 * time.Second
	return scenario{
		title: "Requests sent into a 6 s outage, at 100 calls/s (seconds until every call is answered)", target: "≤ 40 for each replica",
		plan: unavailableFor(0, length),
		play: func(t *trial) (string, bool) {
			e := t.run(steady(reads, 100, length+4*time.Second))
			lastFailure := length
			for _, one := range e.where(func(one ending) bool { return !one.answered }) {
				lastFailure = max(lastFailure, one.started)
			}
			requests := t.upstream.count(http.StatusServiceUnavailable)
			return fmt.Sprintf("%d (%.1f)", requests, (lastFailure - length).Seconds()), requests <= 40*len(t.urls)
		},
	}
}

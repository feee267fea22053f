package main

import (
	"cmp"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"time"

	"toolproxy/bench/rig"
)

const (
	roundLength   = "2s"
	distinctCalls = 4096
	cpuTarget     = 1.0
	mcpTarget     = 2.0
	passedTarget  = 1.0
)

func compareCPU(r *rig.Rig, names []string) error {
	field, err := startField(r, names)
	if err != nil {
		return err
	}
	defer field.stop()
	scripts := map[string]string{}
	for _, c := range field.contenders {
		if scripts[c.name], err = wrkScript(r, c); err != nil {
			return err
		}
	}
	costs := map[string][]float64{}
	for round := range 1 + rounds {
		for _, c := range field.contenders {
			cost, err := cpuPerCall(c.proxy, scripts[c.name])
			if err != nil {
				return fmt.Errorf("%s: %w", c.name, err)
			}
			if round > 0 { // the first warms up
				costs[c.name] = append(costs[c.name], cost)
			}
		}
	}

	printHeader("System", "µs of CPU a call, median", "Range")
	for _, c := range field.contenders {
		all := costs[c.name]
		printRow(c.name, fmt.Sprintf("%.1f", median(all)), fmt.Sprintf("%.1f–%.1f", slices.Min(all), slices.Max(all)))
	}
	rest := costs[toolproxy.name]
	return cmp.Or(judgeCPU(rest, costs["Caddy"], costs["Traefik"]),
		judgeBesideREST("A call over /mcp", costs["toolproxy-mcp-in"], rest, mcpTarget),
		judgeBesideREST("A passed request", costs["toolproxy-passed"], rest, passedTarget))
}

// judgeCPU compares within each round, since the machine's speed drifts between them.
func judgeCPU(ours, caddy, traefik []float64) error {
	if ours == nil || caddy == nil || traefik == nil {
		return nil
	}
	ratio := max(medianRatio(ours, caddy), medianRatio(ours, traefik))
	fmt.Printf("\nIn the median round, toolproxy costs %.2f of the cheaper of Caddy and Traefik; the target is %.1f.\n", ratio, cpuTarget)
	if ratio > cpuTarget {
		return errMissed
	}
	return nil
}

func judgeBesideREST(what string, costs, overREST []float64, target float64) error {
	if costs == nil || overREST == nil {
		return nil
	}
	ratio := medianRatio(costs, overREST)
	fmt.Printf("%s costs %.2f of a REST call; the target is %.0f.\n", what, ratio, target)
	if ratio > target {
		return errMissed
	}
	return nil
}

func medianRatio(ours, theirs []float64) float64 {
	ratios := make([]float64, len(ours))
	for round := range ours {
		ratios[round] = ours[round] / theirs[round]
	}
	return median(ratios)
}

func cpuPerCall(proxy *rig.Process, script string) (microseconds float64, err error) {
	before, err := proxy.CPU()
	if err != nil {
		return 0, err
	}
	calls, err := wrk(script, proxy.URL)
	if err != nil {
		return 0, err
	}
	after, err := proxy.CPU()
	return float64((after-before)/time.Microsecond) / float64(calls), err
}

func wrkScript(r *rig.Rig, c contender) (path string, err error) {
	requests := make([]string, distinctCalls)
	for i := range requests {
		var text strings.Builder
		if err := c.request(c.proxy.URL, call{tool: "read", number: i}).Write(&text); err != nil {
			return "", err
		}
		requests[i] = text.String()
	}
	return render(r, "wrk.lua", requests)
}

// wrk loads url, and fails unless every reply was the right one.
func wrk(script, url string) (calls int, err error) {
	command := pinned(loadCore, "wrk", "-t1", "-c64", "-d"+roundLength, "-s", script, url)
	output, err := exec.Command(command[0], command[1:]...).CombinedOutput()
	_, result, _ := strings.Cut(string(output), "RESULT")
	var bad int
	if _, scanErr := fmt.Sscan(result, &calls, &bad); err != nil || scanErr != nil || bad > 0 || calls == 0 {
		return 0, fmt.Errorf("wrk failed (%v), or got wrong replies:\n%s", err, output) //nolint:errorlint // err may be nil
	}
	return calls, nil
}

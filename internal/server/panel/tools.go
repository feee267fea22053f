package panel

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"toolproxy/internal/telemetry"
)

// maxTools bounds the rows of one reply.
const maxTools = 100

// activity is the table of tools.
type activity struct {
	// Tools are those that match the filter, the most failures in the plot first.
	Tools         []toolStats `json:"tools"`
	MatchingTools int         `json:"matching_tools"`
	// Plot is that of all tools together.
	Plot            telemetry.Plot `json:"plot"`
	IntervalSeconds float64        `json:"interval_seconds"`
}

type toolStats struct {
	Name   string         `json:"name"`
	Counts counts         `json:"counts"`
	Plot   telemetry.Plot `json:"plot"`
}

// activityOf lists the tools whose names hold filter.
func activityOf(tools map[string]counts, plots map[string]telemetry.Plot, filter string) activity {
	type rank struct {
		name          string
		calls, failed uint64
	}
	a := activity{IntervalSeconds: telemetry.PlotInterval.Seconds()}
	var ranks []rank
	for name := range tools {
		plot := plots[name]
		for i := range telemetry.PlotBars {
			a.Plot.All[i] += plot.All[i]
			a.Plot.Failed[i] += plot.Failed[i]
		}
		if calls, failed := plot.Totals(); strings.Contains(strings.ToLower(name), strings.ToLower(filter)) {
			ranks = append(ranks, rank{name, calls, failed})
		}
	}
	slices.SortFunc(ranks, func(a, b rank) int {
		return cmp.Or(cmp.Compare(b.failed, a.failed), cmp.Compare(b.calls, a.calls), strings.Compare(a.name, b.name))
	})
	a.MatchingTools, ranks = len(ranks), ranks[:min(len(ranks), maxTools)]
	// Rows are ordered more coarsely than they are chosen, so that they do not swap places with each call.
	magnitude := func(r rank) float64 { return math.Floor(math.Log10(float64(r.failed))) }
	slices.SortFunc(ranks, func(a, b rank) int {
		return cmp.Or(cmp.Compare(magnitude(b), magnitude(a)), strings.Compare(a.name, b.name))
	})
	for _, r := range ranks {
		a.Tools = append(a.Tools, toolStats{r.name, tools[r.name], plots[r.name]})
	}
	return a
}

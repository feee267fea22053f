package telemetry

import "time"

// A Plot has a bar for each interval of the last five minutes.
const (
	PlotInterval = 10 * time.Second
	PlotBars     = 30
)

// Plot counts calls or attempts in each interval, oldest first. The last is still filling.
type Plot struct {
	All    [PlotBars]uint32 `json:"calls"`
	Failed [PlotBars]uint32 `json:"failed"`

	interval int64 // the number of the last
}

// advance moves the bars along, so that the last is that of now.
func (p *Plot) advance(now time.Time) {
	interval := now.UnixNano() / int64(PlotInterval)
	if passed := min(interval-p.interval, PlotBars); passed > 0 {
		clear(p.All[copy(p.All[:], p.All[passed:]):])
		clear(p.Failed[copy(p.Failed[:], p.Failed[passed:]):])
	}
	p.interval = interval
}

func (p *Plot) add(now time.Time, failed bool) {
	p.advance(now)
	if p.All[PlotBars-1]++; failed {
		p.Failed[PlotBars-1]++
	}
}

// Totals sums the bars.
func (p *Plot) Totals() (all, failed uint64) {
	for i := range PlotBars {
		all, failed = all+uint64(p.All[i]), failed+uint64(p.Failed[i])
	}
	return all, failed
}

func (t *Telemetry) plotCall(label string, failed bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	plot := t.plots[label]
	if plot == nil {
		plot = &Plot{}
		t.plots[label] = plot
	}
	plot.add(time.Now(), failed)
}

// Plots returns the plot of each tool that was called within five minutes, by its label.
func (t *Telemetry) Plots() map[string]Plot {
	t.mu.Lock()
	defer t.mu.Unlock()
	now, plots := time.Now(), map[string]Plot{}
	for label, plot := range t.plots {
		if plot.advance(now); plot.All != [PlotBars]uint32{} {
			plots[label] = *plot
		}
	}
	return plots
}

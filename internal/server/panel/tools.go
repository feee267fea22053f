package panel

import (
	"cmp"
	"context"
	"maps"
	"math"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

const (
	// A plot has a bar for each interval of the last five minutes.
	interval = 10 * time.Second
	bars     = 30
	// maxTools bounds the rows of one reply.
	maxTools = 100
)

// history keeps a plot for each tool that has metrics, and so is bounded as they are.
type history struct {
	registry prometheus.Gatherer

	mu     sync.Mutex
	counts counts
	readAt time.Time
	plots  map[string]*plot
}

// plot holds what happened in each interval, oldest first. The last is still filling.
type plot struct {
	Calls  [bars]uint32 `json:"calls"`
	Failed [bars]uint32 `json:"failed"`
}

func newHistory(registry prometheus.Gatherer) *history {
	return &history{registry: registry, plots: map[string]*plot{}}
}

// record moves the plots along until ctx ends, so that a page opened after an
// incident shows how it began.
func (h *history) record(ctx context.Context) {
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			h.nextInterval()
		}
	}
}

func (h *history) nextInterval() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.read()
	for _, p := range h.plots {
		copy(p.Calls[:], p.Calls[1:])
		copy(p.Failed[:], p.Failed[1:])
		p.Calls[bars-1], p.Failed[bars-1] = 0, 0
	}
	maps.DeleteFunc(h.plots, func(name string, p *plot) bool { return h.counts.tools[name] == nil || *p == plot{} })
}

// read takes the counts anew, and adds their growth to the last bar.
func (h *history) read() {
	before := h.counts.tools
	h.counts, h.readAt = gather(h.registry), time.Now()
	for name, now := range h.counts.tools {
		old := before[name]
		// Counts start again when a reload removes a tool and another brings it back.
		if old == nil || old.Calls > now.Calls || old.Failed > now.Failed {
			old = &toolCounts{}
		}
		if now.Calls == old.Calls {
			continue
		}
		if h.plots[name] == nil {
			h.plots[name] = &plot{}
		}
		h.plots[name].Calls[bars-1] += uint32(now.Calls - old.Calls)
		h.plots[name].Failed[bars-1] += uint32(now.Failed - old.Failed)
	}
}

// activity is what the counts and plots say now.
type activity struct {
	// Tools are those that match the filter, the most failures in the plot first.
	Tools         []toolStats `json:"tools"`
	MatchingTools int         `json:"matching_tools"`
	// Plot is that of all tools together.
	Plot            plot    `json:"plot"`
	IntervalSeconds float64 `json:"interval_seconds"`
}

type toolStats struct {
	toolCounts
	Plot plot `json:"plot"`
}

// current returns the activity of the tools whose names hold filter, and the counts behind it.
func (h *history) current(filter string) (activity, counts) {
	h.mu.Lock()
	defer h.mu.Unlock()
	// Reading costs as much as a scrape, so each thousand tools let one stand for a second.
	if time.Since(h.readAt) >= time.Duration(len(h.counts.tools)/1000)*time.Second {
		h.read()
	}
	names, matching := h.ranked(strings.ToLower(filter))
	a := activity{MatchingTools: matching, IntervalSeconds: interval.Seconds()}
	for _, name := range names {
		a.Tools = append(a.Tools, toolStats{*h.counts.tools[name], *cmp.Or(h.plots[name], &plot{})})
	}
	for _, p := range h.plots {
		for i := range bars {
			a.Plot.Calls[i] += p.Calls[i]
			a.Plot.Failed[i] += p.Failed[i]
		}
	}
	return a, h.counts
}

func (h *history) ranked(filter string) (names []string, matching int) {
	type rank struct {
		name          string
		failed, calls uint64
	}
	var ranks []rank
	for name := range h.counts.tools {
		if !strings.Contains(strings.ToLower(name), filter) {
			continue
		}
		r := rank{name: name}
		if p := h.plots[name]; p != nil {
			r.failed, r.calls = sum(p.Failed), sum(p.Calls)
		}
		ranks = append(ranks, r)
	}
	slices.SortFunc(ranks, func(a, b rank) int {
		return cmp.Or(cmp.Compare(b.failed, a.failed), cmp.Compare(b.calls, a.calls), strings.Compare(a.name, b.name))
	})
	// Rows are ordered more coarsely than they are chosen, so that they do not swap places with each call.
	shown := ranks[:min(len(ranks), maxTools)]
	magnitude := func(r rank) float64 { return math.Floor(math.Log10(float64(r.failed))) }
	slices.SortFunc(shown, func(a, b rank) int {
		return cmp.Or(cmp.Compare(magnitude(b), magnitude(a)), strings.Compare(a.name, b.name))
	})
	for _, r := range shown {
		names = append(names, r.name)
	}
	return names, len(ranks)
}

func sum(values [bars]uint32) (total uint64) {
	for _, value := range values {
		total += uint64(value)
	}
	return total
}

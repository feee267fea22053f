package panel

import (
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	dto "github.com/prometheus/client_model/go"
)

// counts are the metrics that the page shows, as totals since the start.
// Reading them from the registry costs a call nothing.
type counts struct {
	tools     map[string]*toolCounts
	upstreams map[string]*upstreamCounts
	gauges    map[string]uint64 // those with no tool or upstream
	all       toolCounts        // of all tools together
}

type toolCounts struct {
	Name       string  `json:"name"`
	Calls      uint64  `json:"calls"`
	Failed     uint64  `json:"failed"`
	Failures   byLabel `json:"failures"` // by type
	Retries    uint64  `json:"retries"`
	Repairs    byLabel `json:"repairs"`     // by state
	Sources    byLabel `json:"substitutes"` // by source
	Replays    uint64  `json:"replays"`
	Rescued    byLabel `json:"rescued"`
	Duplicates uint64  `json:"duplicates_prevented"`
	// MeanSeconds is absent for a local tool, whose time is not known.
	MeanSeconds float64 `json:"mean_seconds,omitzero"`
}

type upstreamCounts struct {
	Attempts        uint64  `json:"attempts"`
	Retries         uint64  `json:"retries"`
	BudgetExhausted uint64  `json:"budget_exhausted"`
	Hedges          byLabel `json:"hedges"`    // won or lost
	Throttled       byLabel `json:"throttled"` // by reason
}

// byLabel is counts by a label's value. It is nil until there is something to count.
type byLabel map[string]uint64

func (t *byLabel) add(key string, n uint64) {
	if n == 0 {
		return
	}
	if *t == nil {
		*t = byLabel{}
	}
	(*t)[key] += n
}

func gather(registry prometheus.Gatherer) counts {
	c := counts{tools: map[string]*toolCounts{}, upstreams: map[string]*upstreamCounts{}, gauges: map[string]uint64{}}
	families, _ := registry.Gather() // a collector that fails leaves the others' metrics
	for _, family := range families {
		if name, ours := strings.CutPrefix(family.GetName(), "toolproxy_"); ours {
			for _, series := range family.GetMetric() {
				c.add(name, series)
			}
		}
	}
	return c
}

func (c *counts) add(metric string, series *dto.Metric) {
	if name := label(series, "tool"); name != "" {
		if c.tools[name] == nil {
			c.tools[name] = &toolCounts{Name: name}
		}
		c.tools[name].add(metric, series)
		c.all.add(metric, series)
	} else if name := label(series, "upstream"); name != "" {
		if c.upstreams[name] == nil {
			c.upstreams[name] = &upstreamCounts{}
		}
		c.upstreams[name].add(metric, series)
	} else if gauge := series.GetGauge(); gauge != nil {
		c.gauges[metric] = uint64(gauge.GetValue())
	}
}

func (t *toolCounts) add(metric string, series *dto.Metric) {
	n := uint64(series.GetCounter().GetValue())
	switch metric {
	case "calls_total":
		t.Calls += n
		if outcome := label(series, "outcome"); outcome != "ok" && outcome != "pending" {
			t.Failed += n
			t.Failures.add(outcome, n)
		}
	case "tool_retries_total":
		t.Retries += n
	case "repairs_total":
		t.Repairs.add(label(series, "state"), n)
	case "substitutes_total":
		t.Sources.add(label(series, "source"), n)
	case "replays_total":
		t.Replays += n
	case "rescued_calls_total":
		t.Rescued.add(label(series, "by"), n)
	case "duplicate_writes_prevented_total":
		t.Duplicates += n
	case "call_duration_seconds":
		t.MeanSeconds = series.GetHistogram().GetSampleSum() / float64(max(series.GetHistogram().GetSampleCount(), 1))
	}
}

func (u *upstreamCounts) add(metric string, series *dto.Metric) {
	n := uint64(series.GetCounter().GetValue())
	switch metric {
	case "attempts_total":
		u.Attempts += n
	case "retries_total":
		u.Retries += n
	case "retry_budget_exhausted_total":
		u.BudgetExhausted += n
	case "hedges_total":
		u.Hedges.add(label(series, "outcome"), n)
	case "throttled_total":
		u.Throttled.add(label(series, "reason"), n)
	}
}

func label(series *dto.Metric, name string) string {
	for _, pair := range series.GetLabel() {
		if pair.GetName() == name {
			return pair.GetValue()
		}
	}
	return ""
}

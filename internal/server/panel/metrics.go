package panel

import (
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	dto "github.com/prometheus/client_model/go"
)

// metrics are the registry's own series. Reading them there costs a call nothing.
type metrics struct {
	tools, upstreams map[string]counts
	total            counts // of every series together
	readAt           time.Time
}

// counts are values by a metric's name, less its prefix, and then by its label other
// than tool or upstream, or "" if it has none. A histogram gives its sum and count.
type counts map[string]map[string]float64

func (c counts) add(metric, label string, value float64) {
	if value == 0 {
		return
	}
	if c[metric] == nil {
		c[metric] = map[string]float64{}
	}
	c[metric][label] += value
}

// metrics costs as much as a scrape, so each thousand tools let a reading stand for a second.
func (p *Panel) metrics() metrics {
	p.mu.Lock()
	defer p.mu.Unlock()
	if time.Since(p.lastRead.readAt) >= time.Duration(len(p.lastRead.tools)/1000)*time.Second {
		p.lastRead = gather(p.Telemetry.Registry)
	}
	return p.lastRead
}

func gather(registry prometheus.Gatherer) metrics {
	m := metrics{tools: map[string]counts{}, upstreams: map[string]counts{}, total: counts{}, readAt: time.Now()}
	families, _ := registry.Gather() // a collector that fails leaves the others' metrics
	for _, family := range families {
		if name, ours := strings.CutPrefix(family.GetName(), "toolproxy_"); ours {
			for _, series := range family.GetMetric() {
				m.add(name, series)
			}
		}
	}
	return m
}

func (m metrics) add(metric string, series *dto.Metric) {
	into, label := []counts{m.total}, ""
	for _, pair := range series.GetLabel() {
		switch pair.GetName() {
		case "tool":
			into = append(into, countsOf(m.tools, pair.GetValue()))
		case "upstream":
			into = append(into, countsOf(m.upstreams, pair.GetValue()))
		default:
			label = pair.GetValue()
		}
	}
	for _, c := range into { // the getters of the kinds that a series is not give zero
		c.add(metric, label, series.GetCounter().GetValue()+series.GetGauge().GetValue())
		c.add(metric, "sum", series.GetHistogram().GetSampleSum())
		c.add(metric, "count", float64(series.GetHistogram().GetSampleCount()))
	}
}

func countsOf(byName map[string]counts, name string) counts {
	if byName[name] == nil {
		byName[name] = counts{}
	}
	return byName[name]
}

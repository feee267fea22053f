package telemetry

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"toolproxy/internal/breaker"
)

// UpstreamStatus is an upstream's state now. Its JSON form is an item of
// GET /v1/upstreams.
type UpstreamStatus struct {
	Name  string `json:"name"`
	Kind  string `json:"kind"` // http or mcp
	Tools int    `json:"tools"`
	HealthStatus
	Restarts Restarts      `json:"restarts,omitzero"`
	Breaker  BreakerStatus `json:"breaker"`
	// Blocks are the tools' open circuits.
	Blocks []BlockStatus `json:"blocks"`
	// ToolConcurrency has the window of each overloaded tool, for the calls and sessions that have timed out.
	ToolConcurrency map[string]int `json:"tool_concurrency"`
	// Problem says why an MCP upstream is not connected.
	Problem        string   `json:"problem,omitzero"`
	MaxConcurrency int      `json:"max_concurrency"`
	Running        int      `json:"running"`
	Waiting        int      `json:"waiting"`
	RetryTokens    float64  `json:"retry_tokens"`
	PacedTools     []string `json:"paced_tools"`
	TokenFetches   uint64   `json:"token_fetches,omitzero"`
	// PerUser says that each user brings a credential of their own.
	PerUser bool `json:"-"`
}

// BreakerStatus is a breaker's state now. Its times are in seconds.
type BreakerStatus struct {
	State            breaker.State `json:"state"`
	Failures         int           `json:"failures"`
	FailureThreshold int           `json:"failure_threshold"`
	ResetTimeout     float64       `json:"reset_timeout"`
	Since            time.Time     `json:"since,omitzero"`
	ProbeIn          float64       `json:"probe_in,omitzero"`
}

// BlockStatus is one tool's open circuit.
type BlockStatus struct {
	Tool    string    `json:"tool,omitzero"`
	Since   time.Time `json:"since"`
	ProbeIn float64   `json:"probe_in"`
}

// WatchUpstreams adds the metrics that are read from list at each scrape.
func (t *Telemetry) WatchUpstreams(list func() []UpstreamStatus) {
	collector := &upstreamCollector{list: list}
	watch := func(name, help string, kind prometheus.ValueType, value func(UpstreamStatus) float64) {
		desc := prometheus.NewDesc("toolproxy_"+name, help, []string{"upstream"}, nil)
		collector.metrics = append(collector.metrics, upstreamMetric{desc, kind, value})
	}
	watch("breaker_state", "A breaker's state: 0 closed, 2 open, 1 open with no call to probe it.", prometheus.GaugeValue,
		func(s UpstreamStatus) float64 { return float64(s.Breaker.State) })
	watch("upstream_failing_seconds", "How long an upstream has been failing with no success, up to its last failure; else 0.", prometheus.GaugeValue,
		func(s UpstreamStatus) float64 {
			if s.FailingSince.IsZero() {
				return 0
			}
			return s.LastError.Time.Sub(s.FailingSince).Seconds()
		})
	watch("breaker_blocks", "Open circuits that stop only one tool.", prometheus.GaugeValue,
		func(s UpstreamStatus) float64 { return float64(len(s.Blocks)) })
	watch("overloaded_tools", "Tools with calls in line because they, or their sessions, timed out under load.", prometheus.GaugeValue,
		func(s UpstreamStatus) float64 { return float64(len(s.ToolConcurrency)) })
	watch("running_attempts", "Attempts in flight.", prometheus.GaugeValue,
		func(s UpstreamStatus) float64 { return float64(s.Running) })
	watch("waiting_calls", "Calls that a line, a limit or an open circuit holds back.", prometheus.GaugeValue,
		func(s UpstreamStatus) float64 { return float64(s.Waiting) })
	watch("retry_budget_tokens", "Tokens left for retries and hedges.", prometheus.GaugeValue,
		func(s UpstreamStatus) float64 { return s.RetryTokens })
	watch("paced_tools", "Tools with throttled calls that wait in line to be tried again.", prometheus.GaugeValue,
		func(s UpstreamStatus) float64 { return float64(len(s.PacedTools)) })
	watch("upstream_connected", "0 while an MCP upstream has no session, else 1.", prometheus.GaugeValue,
		func(s UpstreamStatus) float64 { return Flag(s.Problem == "") })
	watch("oauth2_token_fetches_total", "Times that an OAuth2 token was asked for.", prometheus.CounterValue,
		func(s UpstreamStatus) float64 { return float64(s.TokenFetches) })
	watch("upstream_failure_share", "From 0 to 1: the share of the last five minutes' attempts that failed by the upstream's fault.", prometheus.GaugeValue,
		func(s UpstreamStatus) float64 { return s.FailureShare })
	watch("failing_tools", "Tools that have had no success since a failure.", prometheus.GaugeValue,
		func(s UpstreamStatus) float64 { return float64(len(s.FailingTools)) })
	watch("upstream_restarts_total", "Times that an MCP server's child died or was replaced.", prometheus.CounterValue,
		func(s UpstreamStatus) float64 { return float64(s.Restarts.Count) })
	watch("upstream_per_user", "1 if each user brings a credential of their own, else 0.", prometheus.GaugeValue,
		func(s UpstreamStatus) float64 { return Flag(s.PerUser) })
	t.Registry.MustRegister(collector)
}

// Flag is a condition as a gauge's value.
func Flag(set bool) float64 {
	if set {
		return 1
	}
	return 0
}

type upstreamMetric struct {
	desc  *prometheus.Desc
	kind  prometheus.ValueType
	value func(UpstreamStatus) float64
}

// upstreamCollector lists the upstreams once for all their metrics, as that goes through every tool.
type upstreamCollector struct {
	list    func() []UpstreamStatus
	metrics []upstreamMetric
}

func (c *upstreamCollector) Describe(out chan<- *prometheus.Desc) {
	for _, m := range c.metrics {
		out <- m.desc
	}
}

func (c *upstreamCollector) Collect(out chan<- prometheus.Metric) {
	for _, status := range c.list() {
		for _, m := range c.metrics {
			out <- prometheus.MustNewConstMetric(m.desc, m.kind, m.value(status), status.Name)
		}
	}
}

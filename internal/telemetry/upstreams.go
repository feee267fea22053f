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
	Restarts Restarts       `json:"restarts,omitzero"`
	Breaker  breaker.Status `json:"breaker"`
	// Blocks are the tools' open circuits.
	Blocks []breaker.Block `json:"blocks"`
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

// WatchUpstreams adds the metrics that are read from list at each scrape.
func (t *Telemetry) WatchUpstreams(list func() []UpstreamStatus) {
	t.Registry.MustRegister(prometheus.CollectorFunc(func(out chan<- prometheus.Metric) {
		for _, status := range list() {
			status.collect(out)
		}
	}))
}

func (s *UpstreamStatus) collect(out chan<- prometheus.Metric) {
	send := func(kind prometheus.ValueType, name string, value float64, help string) {
		out <- prometheus.MustNewConstMetric(prometheus.NewDesc("toolproxy_"+name, help, []string{"upstream"}, nil), kind, value, s.Name)
	}
	var failingFor time.Duration
	if !s.FailingSince.IsZero() {
		failingFor = s.LastError.Time.Sub(s.FailingSince)
	}
	const gauge, counter = prometheus.GaugeValue, prometheus.CounterValue
	send(gauge, "breaker_state", float64(s.Breaker.State), "A breaker's state: 0 closed, 2 open, 1 open with no call to probe it.")
	send(gauge, "breaker_blocks", float64(len(s.Blocks)), "Open circuits that stop only one tool.")
	send(gauge, "overloaded_tools", float64(len(s.ToolConcurrency)), "Tools with calls in line because they, or their sessions, timed out under load.")
	send(gauge, "paced_tools", float64(len(s.PacedTools)), "Tools with throttled calls that wait in line to be tried again.")
	send(gauge, "running_attempts", float64(s.Running), "Attempts in flight.")
	send(gauge, "waiting_calls", float64(s.Waiting), "Calls that a line, a limit or an open circuit holds back.")
	send(gauge, "retry_budget_tokens", s.RetryTokens, "Tokens left for retries and hedges.")
	send(gauge, "failing_tools", float64(len(s.FailingTools)), "Tools that have had no success since a failure.")
	send(gauge, "upstream_failing_seconds", failingFor.Seconds(), "How long an upstream has been failing with no success, up to its last failure; else 0.")
	send(gauge, "upstream_failure_share", s.FailureShare, "From 0 to 1: the share of the last five minutes' attempts that failed by the upstream's fault.")
	send(gauge, "upstream_connected", Flag(s.Problem == ""), "0 while an MCP upstream has no session, else 1.")
	send(gauge, "upstream_per_user", Flag(s.PerUser), "1 if each user brings a credential of their own, else 0.")
	send(counter, "upstream_restarts_total", float64(s.Restarts.Count), "Times that an MCP server's child died or was replaced.")
	send(counter, "oauth2_token_fetches_total", float64(s.TokenFetches), "Times that an OAuth2 token was asked for.")
}

// Flag is a condition as a gauge's value.
func Flag(set bool) float64 {
	if set {
		return 1
	}
	return 0
}

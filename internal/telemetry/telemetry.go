// Package telemetry records what calls do: metrics, one log line each, traces,
// and the recent calls that GET /v1/calls/{id} and /debug show.
package telemetry

import (
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"go.opentelemetry.io/otel/trace"
	"go.uber.org/zap"

	"toolproxy/internal/breaker"
	"toolproxy/internal/redact"
	"toolproxy/internal/tool"
)

// Telemetry is safe for concurrent use.
type Telemetry struct {
	Registry *prometheus.Registry
	Log      *zap.Logger
	// Redactor masks callers' own text, such as a session id, wherever it is shown.
	Redactor *redact.Redactor

	tracer        trace.Tracer // nil when tracing is off
	maxLocalTools int

	mu               sync.Mutex
	localTools       map[string]bool // the names that have become labels
	plots            map[string]*Plot
	troubled, smooth ring
	failures         []RecentFailure // oldest first

	calls, repairs, toolRetries, sources, replays, mended, truncated *prometheus.CounterVec
	attempts, retries, transitions, hedges, exhausted, throttled     *prometheus.CounterVec
	duration                                                         *prometheus.HistogramVec
	rejected, lateWrites, duplicates, rescued                        *prometheus.CounterVec
	listening                                                        prometheus.Gauge
}

// New returns a Telemetry with a registry of its own. Tracer may be nil.
func New(log *zap.Logger, redactor *redact.Redactor, tracer trace.Tracer, maxLocalTools int) *Telemetry {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return promauto.With(registry).NewCounterVec(prometheus.CounterOpts{Name: "toolproxy_" + name, Help: help}, labels)
	}
	return &Telemetry{
		Registry: registry, Log: log, Redactor: redactor, tracer: tracer,
		maxLocalTools: maxLocalTools, localTools: map[string]bool{}, plots: map[string]*Plot{},

		calls:       counter("calls_total", "Calls, by how they ended: ok or the failure type.", "tool", "outcome"),
		repairs:     counter("repairs_total", "Decisions of the repair policy: retry, recovered, aborted, blocked or no_session.", "tool", "state"),
		toolRetries: counter("tool_retries_total", "Retries that the proxy made, by tool.", "tool"),
		sources:     counter("substitutes_total", "Calls answered from elsewhere than the tool: cache, stale, fallback or confirmed.", "tool", "source"),
		replays:     counter("replays_total", "Calls answered with the stored reply of their idempotency key.", "tool"),
		mended:      counter("mended_calls_total", "Calls whose arguments were mended.", "tool"),
		truncated:   counter("truncated_results_total", "Results that were cut to max_result_bytes.", "tool"),
		attempts:    counter("attempts_total", "Attempts, by how they ended: ok, the failure type, or cancelled.", "upstream", "outcome"),
		retries:     counter("retries_total", "Retries, by the type of the failure before them.", "upstream", "type"),
		transitions: counter("breaker_transitions_total", "Changes of a breaker's state.", "upstream", "to"),
		hedges:      counter("hedges_total", "Second attempts started beside a slow one, by whether they answered the call.", "upstream", "outcome"),
		exhausted:   counter("retry_budget_exhausted_total", "Retries and hedges not made for lack of budget.", "upstream"),
		throttled:   counter("throttled_total", "Calls that a line or a limit delayed (paced, queued) or refused (queue_full, too_late).", "upstream", "reason"),
		rejected:    counter("rejected_requests_total", "Requests refused before they became a call, by HTTP status.", "code"),
		lateWrites:  counter("late_writes_total", "Writes that ended after their caller was told that they may have run, by how: ok, failed or unknown.", "tool", "outcome"),
		rescued:     counter("rescued_calls_total", "Calls that succeeded and would have failed without the proxy, by what saved them.", "tool", "by"),
		duplicates:  counter("duplicate_writes_prevented_total", "Repeats of a write that were not sent.", "tool"),
		listening: promauto.With(registry).NewGauge(prometheus.GaugeOpts{
			Name: "toolproxy_listening_writes", Help: "Writes whose caller was told that they may have run, and whose reply is still awaited.",
		}),
		duration: promauto.With(registry).NewHistogramVec(prometheus.HistogramOpts{
			Name:    "toolproxy_call_duration_seconds",
			Help:    "Time of a whole call, with its waits and retries.",
			Buckets: []float64{.005, .025, .05, .1, .25, .5, 1, 2.5, 5, 10, 30, 60, 120},
		}, []string{"tool"}),
	}
}

// Gauge adds a gauge whose value is read at each scrape.
func (t *Telemetry) Gauge(name, help string, value func() float64) {
	t.Registry.MustRegister(prometheus.NewGaugeFunc(prometheus.GaugeOpts{Name: "toolproxy_" + name, Help: help}, value))
}

// Counter adds a counter whose value is read at each scrape.
func (t *Telemetry) Counter(name, help string, value func() float64) {
	t.Registry.MustRegister(prometheus.NewCounterFunc(prometheus.CounterOpts{Name: "toolproxy_" + name, Help: help}, value))
}

// AddUpstream starts an upstream's rare series at zero. Prometheus cannot see
// the increase by which a series first appears.
func (t *Telemetry) AddUpstream(name string) {
	for _, state := range []breaker.State{breaker.Closed, breaker.HalfOpen, breaker.Open} {
		t.transitions.WithLabelValues(name, state.String())
	}
	for _, failure := range tool.Types {
		if failure.Handling().Retried {
			t.retries.WithLabelValues(name, string(failure))
		}
	}
	t.attempts.WithLabelValues(name, "ok")
	t.exhausted.WithLabelValues(name)
}

// ForgetUpstream drops the series of an upstream that a reload removed.
func (t *Telemetry) ForgetUpstream(name string) {
	for _, vec := range []*prometheus.CounterVec{t.attempts, t.retries, t.transitions, t.hedges, t.exhausted, t.throttled} {
		vec.DeletePartialMatch(prometheus.Labels{"upstream": name})
	}
}

// ForgetTool drops the series of a tool that is gone, so that an MCP server
// whose list keeps changing cannot grow them without bound.
func (t *Telemetry) ForgetTool(name string) {
	// Every call is timed, so a tool that was not has no series.
	if !t.duration.DeleteLabelValues(name) {
		return
	}
	t.mu.Lock()
	delete(t.plots, name)
	t.mu.Unlock()
	// Each is named in full, as DeletePartialMatch would search those of every tool.
	for _, vec := range []*prometheus.CounterVec{t.toolRetries, t.replays, t.mended, t.truncated, t.duplicates} {
		vec.DeleteLabelValues(name)
	}
	forget(t.calls, name, tool.OK, tool.Pending)
	forget(t.calls, name, tool.Types...)
	forget(t.lateWrites, name, lateOK, lateFailed, lateUnknown)
	forget(t.repairs, name, tool.RepairRetry, tool.RepairAborted, tool.RepairBlocked, tool.RepairNoSession, recovered)
	forget(t.sources, name, tool.FromCache, tool.FromStale, tool.FromFallback, tool.FromConfirm)
	forget(t.rescued, name, tool.ByRetry, tool.ByWait, tool.ByMend, tool.ByFallback, tool.ByStale, tool.ByHedge, tool.ByLateReply, tool.ByConfirm)
}

func forget[Label ~string](vec *prometheus.CounterVec, toolName string, labels ...Label) {
	for _, label := range labels {
		vec.DeleteLabelValues(toolName, string(label))
	}
}

// BreakerChanged records a circuit's new state. Only the upstream's own has a metric.
func (t *Telemetry) BreakerChanged(upstream, toolName string, to breaker.State) {
	level := zap.InfoLevel
	if to == breaker.Open {
		level = zap.WarnLevel
	}
	log := t.Log.With(zap.String("upstream", upstream), zap.Stringer("state", to))
	if toolName != "" {
		log.Log(level, "block", zap.String("tool", toolName))
		return
	}
	t.transitions.WithLabelValues(upstream, to.String()).Inc()
	log.Log(level, "breaker")
}

// Retried records a retry after a failure of the given type. Label is the Call's.
func (t *Telemetry) Retried(upstream, label string, after tool.Type) {
	t.retries.WithLabelValues(upstream, string(after)).Inc()
	t.toolRetries.WithLabelValues(label).Inc()
}

// Hedged records a hedge, and whether its result was the one taken.
func (t *Telemetry) Hedged(upstream string, won bool) {
	outcome := "lost"
	if won {
		outcome = "won"
	}
	t.hedges.WithLabelValues(upstream, outcome).Inc()
}

// BudgetExhausted records a retry or hedge that the budget did not allow.
func (t *Telemetry) BudgetExhausted(upstream string) { t.exhausted.WithLabelValues(upstream).Inc() }

// Throttled records a call that was delayed or refused before an attempt.
func (t *Telemetry) Throttled(upstream, reason string) {
	t.throttled.WithLabelValues(upstream, reason).Inc()
}

// Rejected records a request that was answered with the given HTTP status.
func (t *Telemetry) Rejected(code string) { t.rejected.WithLabelValues(code).Inc() }

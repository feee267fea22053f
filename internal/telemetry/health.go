package telemetry

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"toolproxy/internal/breaker"
	"toolproxy/internal/tool"
)

// Condition is an upstream's health in one word.
type Condition string

const (
	Down      Condition = "down"      // it is not connected, or its circuit is open
	Failing   Condition = "failing"   // a tool's last attempt failed
	Unsteady  Condition = "unsteady"  // failures come and go, or its child has restarted
	Unproven  Condition = "unproven"  // its last attempts gave no sign that it works
	Recovered Condition = "recovered" // it works, and failed within the last five minutes
	Working   Condition = "ok"
	Untried   Condition = "unknown" // it has had no attempt at this address, with these credentials
)

const (
	healthWindow = PlotBars * PlotInterval

	// A failure so soon after a recovery makes an upstream unsteady, until a
	// tool has failed for lastingFault with no success.
	relapseWithin = 30 * time.Second
	lastingFault  = 10 * time.Second
	// So many attempts in a row that were rejected or given up on are a warning.
	unprovenAfter = 3
	// A failing tool that is no longer called is forgotten.
	forgetToolAfter = time.Hour
	maxFailingTools = 1000
)

// Health follows how an upstream answers. It counts attempts, so that no retry
// or fallback hides a failure. The zero value is ready to use.
type Health struct {
	mu         sync.Mutex
	attempts   Plot
	status     HealthStatus
	tools      map[string]*FailingTool
	relapsedAt time.Time
}

// HealthStatus is a part of an UpstreamStatus.
type HealthStatus struct {
	Condition    Condition `json:"health"`
	FailureShare float64   `json:"failure_share"`
	// FailingSince is the first failure since the last success of any tool.
	FailingSince time.Time     `json:"failing_since,omitzero"`
	FailingTools []FailingTool `json:"failing_tools"`
	LastError    LastError     `json:"last_error,omitzero"`
	LastSuccess  time.Time     `json:"last_success,omitzero"`
	RecoveredAt  time.Time     `json:"recovered_at,omitzero"`
	Inconclusive Inconclusive  `json:"inconclusive,omitzero"`
}

// Restarts tells of an MCP upstream's children that have died or been replaced.
type Restarts struct {
	Count  int       `json:"count"`
	Last   time.Time `json:"last"`
	Reason string    `json:"reason"`
	// Output is the last child's last lines of error output, masked.
	Output []string `json:"output"`
}

// LastError is a failed attempt, in the proxy's own words.
type LastError struct {
	Time   time.Time `json:"time"`
	Tool   string    `json:"tool"`
	Type   tool.Type `json:"type"`
	Status int       `json:"status,omitzero"`
	Cause  string    `json:"cause"`
}

// FailingTool is a tool that has had no success since a failure, with its last one.
type FailingTool struct {
	LastError
	Since    time.Time `json:"since"`
	Failures int       `json:"failures"`
	// presumedWell marks a tool whose neighbour has recovered from the same outage.
	presumedWell bool
}

// Inconclusive is the attempts since the last success that were rejected as the
// model's mistake, or that their callers gave up on.
type Inconclusive struct {
	Attempts int       `json:"attempts"`
	Since    time.Time `json:"since"`
	Cause    string    `json:"cause"` // of the last
}

// Count takes in an attempt's end, or a refusal by the breaker.
func (h *Health) Count(toolName string, failure *tool.Failure) {
	h.mu.Lock()
	defer h.mu.Unlock()
	now, failed := time.Now(), false
	switch {
	case failure == nil:
		h.succeeded(toolName, now)
	case failure.Type == tool.InvalidRequest, failure.Type == tool.Unknown && failure.Delivery == tool.Reported:
		h.inconclusive(toolName+": "+cmp.Or(causeToKeep(failure), "the tool reported an error"), now)
	case failure.Type == tool.CircuitOpen:
		failed = true // the error that opened it says more
	default:
		failed = true
		h.failed(LastError{now, toolName, failure.Type, failure.Status, causeToKeep(failure)})
	}
	h.attempts.add(now, failed)
}

// Abandoned takes in an attempt that had no answer when its caller gave up.
func (h *Health) Abandoned(toolName string, started time.Time) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if !h.status.LastSuccess.After(started) {
		h.inconclusive(toolName+": no answer when the caller gave up, after "+time.Since(started).Round(10*time.Millisecond).String(), time.Now())
	}
}

func (h *Health) inconclusive(cause string, now time.Time) {
	before := h.status.Inconclusive
	h.status.Inconclusive = Inconclusive{before.Attempts + 1, cmp.Or(before.Since, now), cause}
}

func (h *Health) succeeded(toolName string, now time.Time) {
	outage := h.status.FailingSince
	h.status.LastSuccess, h.status.FailingSince, h.status.Inconclusive = now, time.Time{}, Inconclusive{}
	own := h.tools[toolName]
	if own == nil {
		return
	}
	delete(h.tools, toolName)
	if !own.presumedWell {
		h.status.RecoveredAt = now
	}
	// Tools that went down together come back together, whether or not each is called.
	if !outage.IsZero() && !own.Since.Before(outage) {
		for _, other := range h.tools {
			other.presumedWell = other.presumedWell || other.Type == own.Type && !other.Since.Before(outage)
		}
	}
}

func (h *Health) failed(e LastError) {
	h.status.LastError, h.status.FailingSince = e, cmp.Or(h.status.FailingSince, e.Time)
	h.forgetTools(e.Time)
	failing := h.tools[e.Tool]
	if failing == nil {
		if e.Time.Sub(h.status.RecoveredAt) < relapseWithin {
			h.relapsedAt = e.Time
		}
		if len(h.tools) >= maxFailingTools {
			return
		}
		if h.tools == nil {
			h.tools = map[string]*FailingTool{}
		}
		failing = &FailingTool{Since: e.Time}
		h.tools[e.Tool] = failing
	}
	failing.LastError, failing.presumedWell = e, false
	failing.Failures++
}

func (h *Health) forgetTools(now time.Time) {
	maps.DeleteFunc(h.tools, func(_ string, t *FailingTool) bool {
		return now.Sub(t.Time) > forgetToolAfter || t.presumedWell && now.Sub(t.Time) > healthWindow
	})
}

// Status returns the health now, with the tool that began to fail first at the top.
func (h *Health) Status() HealthStatus {
	h.mu.Lock()
	defer h.mu.Unlock()
	now := time.Now()
	h.attempts.advance(now)
	all, failed := h.attempts.Totals()
	status := h.status
	status.FailureShare = float64(failed) / float64(max(all, 1))
	h.forgetTools(now)
	for _, t := range h.tools {
		if !t.presumedWell {
			status.FailingTools = append(status.FailingTools, *t)
		}
	}
	slices.SortFunc(status.FailingTools, func(a, b FailingTool) int { return cmp.Or(a.Since.Compare(b.Since), strings.Compare(a.Tool, b.Tool)) })
	status.Condition = status.condition(now, now.Sub(h.relapsedAt) < relapseWithin)
	return status
}

func (s *HealthStatus) condition(now time.Time, relapsed bool) Condition {
	failing := slices.ContainsFunc(s.FailingTools, func(t FailingTool) bool {
		return now.Sub(t.Time) < healthWindow && (!relapsed || t.Time.Sub(t.Since) >= lastingFault)
	})
	switch doubts := s.Inconclusive.Attempts; {
	case failing:
		return Failing
	case relapsed:
		return Unsteady
	case len(s.FailingTools) > 0, !s.FailingSince.IsZero(), doubts >= unprovenAfter, doubts > 0 && s.LastSuccess.IsZero():
		return Unproven
	case s.LastSuccess.IsZero():
		return Untried
	case now.Sub(s.RecoveredAt) < healthWindow:
		return Recovered
	default:
		return Working
	}
}

// Judge adds what the attempts cannot tell to the upstream's Condition.
func (s *UpstreamStatus) Judge() {
	switch {
	case s.Breaker.State != breaker.Closed || s.Problem != "":
		s.Condition = Down
	case len(s.Blocks) > 0:
		s.Condition = Failing
	case time.Since(s.Restarts.Last) < healthWindow && s.Condition != Failing:
		s.Condition = Unsteady
	}
}

// Severity orders upstreams. It is coarse, so that rows do not swap places with each call.
func (s UpstreamStatus) Severity() int {
	switch s.Condition {
	case Down:
		return 3
	case Failing:
		return 2
	case Working, Untried:
		return 0
	default:
		return 1
	}
}

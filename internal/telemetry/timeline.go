package telemetry

import (
	"slices"
	"sync"
	"time"
)

const (
	// A call keeps its first attempts and its last, and so many waits before each.
	maxAttemptsKept = 16
	maxWaitsKept    = 4
	// shortestWait leaves out what is only scheduling.
	shortestWait = 2 * time.Millisecond
)

// AttemptRecord is one attempt in a call's history.
type AttemptRecord struct {
	// Waits came before it.
	Waits    []Wait    `json:"waits,omitempty"`
	Time     time.Time `json:"time"`
	Duration float64   `json:"duration_ms"`
	Upstream string    `json:"upstream"`
	// Outcome is ok, cancelled, or the failure's type.
	Outcome string `json:"outcome"`
	Status  int    `json:"status,omitzero"`
	Cause   string `json:"cause,omitzero"`
}

// Wait is a time in which a call made no attempt.
type Wait struct {
	Why      WaitReason `json:"why"`
	Duration float64    `json:"duration_ms"`
}

// WaitReason is what a call waited for.
type WaitReason string

const (
	Backoff    WaitReason = "backoff"     // the delay before a retry
	StatedWait WaitReason = "retry_after" // a delay that the upstream asked for
	Outage     WaitReason = "breaker"     // an open circuit's next probe
	Paced      WaitReason = "paced"       // its turn in line, after a rate limit or a timeout
	Queued     WaitReason = "queued"      // a limit on rate or concurrency
)

// timeline gathers a running call's history. A hedge adds to it from a second goroutine.
type timeline struct {
	mu       sync.Mutex
	attempts []AttemptRecord
	waits    []Wait // since the last attempt began
	// listening marks a write whose caller was told that it may have run.
	listening, ended bool
	// The record and a first attempt have their room here, so most calls allocate once.
	final CallRecord
	first [1]AttemptRecord
}

func milliseconds(d time.Duration) float64 { return float64(d.Microseconds()) / 1000 }

// Waited records a wait that has just ended.
func (c *Call) Waited(why WaitReason, since time.Time) {
	took := time.Since(since)
	if took < shortestWait {
		return
	}
	c.timeline.mu.Lock()
	defer c.timeline.mu.Unlock()
	if len(c.timeline.waits) < maxWaitsKept {
		c.timeline.waits = append(c.timeline.waits, Wait{why, milliseconds(took)})
	}
}

func (t *timeline) takeWaits() (waits []Wait) {
	t.mu.Lock()
	defer t.mu.Unlock()
	waits, t.waits = t.waits, nil
	return waits
}

func (t *timeline) add(attempt AttemptRecord) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.ended { // a hedge's loser; the record is being read
		return
	}
	if t.attempts == nil {
		t.attempts = t.first[:0]
	}
	t.attempts = append(t.attempts[:min(len(t.attempts), maxAttemptsKept-1)], attempt)
}

func inStartOrder(attempts []AttemptRecord) []AttemptRecord {
	slices.SortStableFunc(attempts, func(a, b AttemptRecord) int { return a.Time.Compare(b.Time) })
	return attempts
}

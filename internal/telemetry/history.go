package telemetry

import (
	"cmp"
	"slices"
	"strings"
	"sync"

	"toolproxy/internal/tool"
)

const (
	// KeptTroubled is how many calls are kept that failed or were rescued.
	// Smooth ones have room of their own, so that they push none out.
	KeptTroubled = 10_000
	KeptSmooth   = 2_000
	keptFailures = 50
)

// history is the last calls of this replica.
type history struct {
	mu               sync.Mutex
	troubled, smooth ring
}

// ring overwrites its oldest record once it is full.
type ring struct {
	records []*CallRecord
	next    int
}

func (r *ring) add(record *CallRecord, size int) {
	if len(r.records) < size {
		r.records = append(r.records, record)
		return
	}
	r.records[r.next] = record
	r.next = (r.next + 1) % size
}

// Troubled reports whether the call did anything but succeed at its first attempt.
func (r *CallRecord) Troubled() bool {
	return r.Status != tool.OK || r.Attempts > 1 || r.Rescued != "" || r.Late
}

func (h *history) add(record *CallRecord) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if record.Troubled() {
		h.troubled.add(record, KeptTroubled)
	} else {
		h.smooth.add(record, KeptSmooth)
	}
}

// FindCalls returns the kept calls that match, newest first.
func (t *Telemetry) FindCalls(matches func(*CallRecord) bool) []*CallRecord {
	t.history.mu.Lock()
	all := slices.Concat(t.history.troubled.records, t.history.smooth.records)
	t.history.mu.Unlock()
	found := slices.DeleteFunc(all, func(r *CallRecord) bool { return !matches(r) })
	slices.SortFunc(found, func(a, b *CallRecord) int {
		return cmp.Or(b.Time.Compare(a.Time), strings.Compare(a.ID, b.ID), b.stage()-a.stage())
	})
	return slices.CompactFunc(found, func(a, b *CallRecord) bool { return a.ID == b.ID })
}

// stage orders the records of one call.
func (r *CallRecord) stage() int {
	switch {
	case r.Status == tool.Pending:
		return 0
	case r.Listening:
		return 1
	default:
		return 2
	}
}

// RecentFailure is a failed call, with what its model was told.
type RecentFailure struct {
	*CallRecord
	Message string `json:"message"`
}

type recentFailures struct {
	mu   sync.Mutex
	list []RecentFailure // oldest first
}

func (r *recentFailures) add(failure RecentFailure) {
	r.mu.Lock()
	defer r.mu.Unlock()
	// An open breaker's refusals would soon push out the failures that opened it.
	if failure.Type == tool.CircuitOpen {
		r.list = slices.DeleteFunc(r.list, func(f RecentFailure) bool { return f.Type == failure.Type && f.Tool == failure.Tool })
	}
	r.list = append(r.list[max(0, len(r.list)+1-keptFailures):], failure)
}

// RecentFailures returns the last failed calls, newest first.
func (t *Telemetry) RecentFailures() []RecentFailure {
	t.recent.mu.Lock()
	defer t.recent.mu.Unlock()
	failures := slices.Clone(t.recent.list)
	slices.Reverse(failures)
	return failures
}

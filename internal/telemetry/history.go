package telemetry

import (
	"cmp"
	"slices"
	"strings"

	"toolproxy/internal/tool"
)

const (
	// KeptTroubled is how many calls are kept that failed or were rescued.
	// Smooth ones have room of their own, so that they push none out.
	KeptTroubled = 10_000
	KeptSmooth   = 2_000
	keptFailures = 50
)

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

func (t *Telemetry) keep(r *CallRecord) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if r.Status != tool.OK || r.Attempts > 1 || r.Rescued != "" || r.Late {
		t.troubled.add(r, KeptTroubled)
	} else {
		t.smooth.add(r, KeptSmooth)
	}
}

// FindCalls returns the kept calls that match, newest first.
func (t *Telemetry) FindCalls(matches func(*CallRecord) bool) []*CallRecord {
	t.mu.Lock()
	all := slices.Concat(t.troubled.records, t.smooth.records)
	t.mu.Unlock()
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

func (t *Telemetry) keepFailure(failure RecentFailure) {
	t.mu.Lock()
	defer t.mu.Unlock()
	// An open breaker's refusals would soon push out the failures that opened it.
	if failure.Type == tool.CircuitOpen {
		t.failures = slices.DeleteFunc(t.failures, func(f RecentFailure) bool { return f.Type == failure.Type && f.Tool == failure.Tool })
	}
	t.failures = append(t.failures[max(0, len(t.failures)+1-keptFailures):], failure)
}

// RecentFailures returns the last failed calls, newest first.
func (t *Telemetry) RecentFailures() []RecentFailure {
	t.mu.Lock()
	defer t.mu.Unlock()
	failures := slices.Clone(t.failures)
	slices.Reverse(failures)
	return failures
}

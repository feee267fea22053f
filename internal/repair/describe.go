package repair

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"toolproxy/internal/tool"
)

// Description is the reply of GET /v1/sessions/{id}.
type Description struct {
	Session string        `json:"session"`
	Calls   []FailingCall `json:"calls"`
}

// FailingCall is a call that has a count or a block.
type FailingCall struct {
	Tool string `json:"tool"`
	// Hash tells calls to one tool apart. Their arguments are not kept.
	Hash                  string           `json:"hash"`
	State                 tool.RepairState `json:"state"` // retry or blocked
	Failures              int              `json:"failures"`
	FailuresSinceProgress int              `json:"failures_since_progress"`
	// Reason is why it is blocked: "repeated", "cycle" or "may_have_run".
	Reason string    `json:"reason,omitzero"`
	Since  time.Time `json:"since,omitzero"`
	// Until is when one try is let through.
	Until time.Time `json:"until,omitzero"`
}

// BlockedSession is a session with one of its blocked calls.
type BlockedSession struct {
	Client  string    `json:"client"`
	Session string    `json:"session"`
	Tool    string    `json:"tool"`
	Since   time.Time `json:"since"`
	Until   time.Time `json:"until"`
}

// Describe returns a session's counts and blocks, or false if it is unknown.
func (s *Sessions) Describe(ctx context.Context, id SessionID) (Description, bool) {
	state := s.load(ctx, id.key())
	known := !state.unused()
	state.settleProgress()
	state.prune(currentTime())
	d := Description{Session: id.Session, Calls: []FailingCall{}}
	for _, f := range state.failing {
		if call := f.describe(); call.Failures+call.FailuresSinceProgress > 0 || f.blocked() {
			d.Calls = append(d.Calls, call)
		}
	}
	return d, known
}

func (f *failing) describe() FailingCall {
	call := FailingCall{
		Tool:                  string(f.tool),
		Hash:                  fmt.Sprintf("%016x", f.id),
		State:                 tool.RepairRetry,
		FailuresSinceProgress: f.sinceProgress,
	}
	if !f.passed {
		call.Failures = f.inARow
	}
	switch {
	case !f.blocked():
		return call
	case f.cycling:
		call.Reason = "cycle"
	case f.mayHaveRun:
		call.Reason = "may_have_run"
	default:
		call.Reason = "repeated"
	}
	call.State = tool.RepairBlocked
	call.Since, call.Until = time.UnixMilli(int64(f.since)).UTC(), time.UnixMilli(int64(f.until)).UTC()
	return call
}

// Blocked lists the blocks that still hold in the sessions in which this
// replica last saw one, the latest session first.
func (s *Sessions) Blocked(ctx context.Context) []BlockedSession {
	blocked := []BlockedSession{}
	for _, id := range slices.Backward(s.watched.list()) {
		if ctx.Err() != nil || len(blocked) >= maxListed {
			break
		}
		d, _ := s.Describe(ctx, id)
		before := len(blocked)
		for _, call := range d.Calls {
			if call.State == tool.RepairBlocked {
				blocked = append(blocked, BlockedSession{id.Client, id.Session, call.Tool, call.Since, call.Until})
			}
		}
		if len(blocked) == before {
			s.watched.set(id, false)
		}
	}
	return blocked[:min(len(blocked), maxListed)]
}

// More sessions are watched than listed, so that the list refills as blocks end.
const maxListed, maxWatched = 100, 1000

// watchlist says where to look for blocks, since a store cannot be searched.
type watchlist struct {
	mu  sync.Mutex
	ids []SessionID // latest last
}

func (w *watchlist) set(id SessionID, blocked bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.ids = slices.DeleteFunc(w.ids, func(other SessionID) bool { return other == id })
	if blocked {
		w.ids = appendBounded(w.ids, id, maxWatched)
	}
}

func (w *watchlist) list() []SessionID {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Clone(w.ids)
}

package proxy

import (
	"context"

	"toolproxy/internal/throttle"
)

// slot is permission to run one attempt.
type slot struct {
	entry  *entry
	queued bool
	// place is nil unless the call came through a line.
	place *throttle.Place
}

// takeSlot waits at the operator's limits: for the tool's share first, so that a
// tool that is held back does not take the slots of the others.
func takeSlot(ctx context.Context, t *entry, ticket throttle.Ticket) (slot, *throttle.Refusal) {
	limiter := t.upstream.limiter
	queuedForShare, refusal := t.load.Enter(ctx, ticket, limiter.Share(t.Name))
	if refusal != nil {
		return slot{}, refusal
	}
	queued, refusal := limiter.Enter(ctx, ticket)
	if refusal != nil {
		t.load.Leave()
		return slot{}, refusal
	}
	return slot{entry: t, queued: queued || queuedForShare}, nil
}

// takeSpareSlot takes a slot only if one is free now.
func takeSpareSlot(t *entry) (s slot, taken bool) {
	if !t.load.TryEnter() {
		return slot{}, false
	}
	if !t.upstream.limiter.TryEnter() {
		t.load.Leave()
		return slot{}, false
	}
	return slot{entry: t}, true
}

func (s slot) waited() bool { return s.queued || s.place != nil }

// leaveLimits gives back what an attempt holds of the operator's limits.
func (t *entry) leaveLimits() {
	t.upstream.limiter.Leave()
	t.load.Leave()
}

// leaveUnused gives back a slot from which nothing was sent.
func (s slot) leaveUnused() {
	s.entry.upstream.limiter.LeaveUnused()
	s.entry.load.Leave()
	s.place.Leave()
}

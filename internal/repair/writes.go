package repair

import (
	"context"
	"slices"
	"time"
)

// Ref finds a call in its session later, and from any replica. It may be stored.
// The zero Ref is a call that the policy does not follow.
type Ref struct {
	Record    string `json:"record"` // its session's key in the store
	InSession bool   `json:"in_session,omitzero"`
	ID        uint64 `json:"id,string"`
	Tool      string `json:"tool"`
	Keyed     bool   `json:"keyed,omitzero"`
	// HoldMillis is how long a repeat is held back if the call may have run.
	HoldMillis int64 `json:"hold_ms,omitzero"`
}

// Ref returns the call's Ref.
func (c *Call) Ref() Ref {
	if !c.isFollowed() {
		return Ref{}
	}
	r := c.request()
	ref := Ref{Record: c.Session.key(), InSession: r.scope != noSession, ID: r.id, Tool: shortName(c.Tool), Keyed: r.keyed}
	if r.mayBeHeld && c.Policy.MaxRetries > 0 {
		ref.HoldMillis = c.Policy.Cooldown.Milliseconds()
	}
	return ref
}

// Settle records what has been learnt of a write apart from its caller: a late
// reply, a confirmation, or the death of its replica. It counts no failure.
// MayHaveRun holds a repeat back until the next check, and the others lift that hold.
func (s *Sessions) Settle(ctx context.Context, ref Ref, status Status) {
	if ref == (Ref{}) {
		return
	}
	if status == Succeeded && !ref.InSession && !ref.Keyed {
		status = MayHaveRun // nobody can come back for the result, so a repeat would run it twice
	}
	s.update(ctx, SessionID{}, s.load(ctx, ref.Record), func(state *session, now instant) Decision {
		if status != Failed && ref.InSession {
			state.noteWrite(ref.ID, now)
		}
		switch f := state.find(ref.ID); {
		case status == Succeeded:
			state.forget(ref.ID)
			state.forgetRecent(ref.ID)
			state.repeats.toolFailures.end(shortHash(ref.Tool))
		case status == Failed && f != nil:
			f.mayHaveRun = false
		case status == MayHaveRun && ref.HoldMillis > 0:
			f = state.track(ref.ID, 0, ref.Tool)
			f.see(state.advance(now))
			f.mayHaveRun, f.keyed, f.running, f.since, f.until = true, ref.Keyed, false, now, now+instant(ref.HoldMillis)
		}
		return Decision{}
	})
}

// endedWrite is a call that may have changed something.
type endedWrite struct {
	id uint32
	at instant
}

// maxWrites is enough to know the latest write other than any given call.
const maxWrites = 2

func (s *session) noteWrite(id uint64, now instant) {
	s.writes = slices.DeleteFunc(s.writes, func(w endedWrite) bool { return w.id == uint32(id) })
	s.writes = appendBounded(s.writes, endedWrite{uint32(id), now}, maxWrites)
}

// WroteSince reports whether another call that is not a read has run in the
// session, and ended after the given time.
func (s *Sessions) WroteSince(ctx context.Context, ref Ref, since time.Time) bool {
	return ref.InSession && slices.ContainsFunc(s.load(ctx, ref.Record).writes, func(w endedWrite) bool {
		return w.id != uint32(ref.ID) && w.at > instant(since.UnixMilli())
	})
}

// noteCheck marks as verified each write that may have run before this successful
// read began. A tool whose effect is unknown counts as a read, since it may be
// the only way that the model has to look.
func (s *session) noteCheck(r *request, result Result) {
	if r.isWrite() || result.Cached {
		return
	}
	for i := range s.failing {
		f := &s.failing[i]
		if f.mayHaveRun && !f.verified && f.seenAt <= r.began && (r.step == 0 || r.step != f.step) {
			f.verified, f.verifiedStep = true, r.step
		}
	}
}

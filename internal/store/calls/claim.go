package calls

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"toolproxy/internal/store"
	"toolproxy/internal/tool"
)

// Claim finds out whether the call repeats an earlier one. If not, it returns nil,
// and repeats of this call will find it. If so, it returns the earlier call's record
// once that has ended, or as it stands when ctx ends.
func (c *Running) Claim(ctx context.Context) (*Record, error) {
	first := c.byKey
	if first == nil {
		first = c.byRepeat
	}
	for first != nil {
		earlier, err := c.take(first)
		if err != nil {
			return nil, err
		}
		if earlier == nil || !c.joins(first, earlier) {
			break
		}
		if first == c.byKey && earlier.State != unreadable && !c.matches(earlier) {
			return nil, ErrMismatch
		}
		awaited := earlier.Running()
		earlier = c.records.follow(ctx, c.call.Client, first.name, earlier, func(rec *Record) bool { return c.takesOver(first, rec) })
		// With no key, it may be a write of its own, so it does not share a failure to send.
		neverRan := first == c.byRepeat && !earlier.Left && earlier.State != running && earlier.Executed == tool.NotExecuted
		if awaited && (neverRan || earlier.Outcome == nil && c.takesOver(first, earlier)) {
			continue
		}
		if c.records.loadOutcome(c.call.Client, earlier) != nil && c.call.Effect != tool.Write {
			break
		}
		return earlier, nil
	}
	if c.byKey != nil && c.byRepeat != nil {
		_, _ = c.take(c.byRepeat) // so that a repeat with no key finds it too
	}
	close(c.claimed)
	return nil, nil
}

// matches reports whether the call is the one that holds its key.
func (c *Running) matches(earlier *Record) bool {
	return earlier.Hash == c.call.Hash || cmp.Or(earlier.HashAsSent, earlier.Hash) == cmp.Or(c.call.HashAsSent, c.call.Hash)
}

// takesOver reports whether the call may run in place of the one that holds a name.
func (c *Running) takesOver(h *hold, earlier *Record) bool {
	dead := c.records.isDead(earlier, 0)
	switch {
	case earlier.State == free, h == c.byKey && dead && earlier.Unsent:
		return true
	case h == c.byKey && !c.matches(earlier), h == c.byRepeat && c.byKey != nil:
		return false
	case c.call.Repeatable && earlier.Repeatable && (dead || earlier.Listening || earlier.State == done && earlier.inDoubt()):
		return true
	case h == c.byKey || !earlier.Left:
		return false
	}
	// After another write the same call may well give another result. But a declared
	// write that ran, or may have, must not run again.
	plainFailure := earlier.Ended == tool.Error && (earlier.Executed == "" || earlier.Executed == tool.NotExecuted)
	return (!c.call.DeclaredWrite || plainFailure) && c.call.WroteSince(earlier.Started)
}

// joins reports whether the call is a repeat of the one that holds a name, and not a
// copy that is meant to run beside it.
func (c *Running) joins(h *hold, earlier *Record) bool {
	switch {
	case h == c.byKey:
		return true
	case earlier.State == unreadable:
		return false
	case earlier.Left || !earlier.Running() || earlier.gone && c.call.DeclaredWrite:
		return true
	default:
		return c.call.MayBeResend && (c.call.Step == "" || c.call.Step != earlier.Step)
	}
}

// take gives the call one of its names, or returns the record that holds it.
func (c *Running) take(h *hold) (*Record, error) {
	r := c.records
	for {
		var previous *Record
		holder, isHeld := r.running.Load(h.name)
		if isHeld {
			if previous = holder.(*Running).recordUnder(h.name); previous == nil {
				continue
			}
			if !c.takesOver(h, previous) {
				return previous, nil
			}
			// Or else the store might never learn that the name is free.
			if err := holder.(*Running).deliver(); err != nil {
				return nil, c.unavailable(h, err)
			}
		}
		if earlier, won, err := c.takeFrom(holder, h, previous); won {
			return earlier, err
		}
	}
}

// takeFrom takes a name within this replica, and then in the stores. Won is false if
// another call of this replica was quicker.
func (c *Running) takeFrom(holder any, h *hold, previous *Record) (earlier *Record, won bool, err error) {
	r := c.records
	c.mu.Lock() // so that a repeat which finds the call waits until the name is surely its own
	defer c.mu.Unlock()
	if holder == nil || !r.running.CompareAndSwap(h.name, holder, c) {
		if _, taken := r.running.LoadOrStore(h.name, c); taken {
			return nil, false, nil
		}
	}
	if previous == nil && (h == c.byKey || r.shared == nil) {
		previous = r.readLocal(c.call.Client, h.name)
	}
	if previous != nil && !c.takesOver(h, previous) {
		earlier = previous
	} else {
		earlier, err = c.takeShared(h, previous)
	}
	// The store may yet apply a claim whose reply was lost, so End must undo that.
	if h.held = earlier == nil && (err == nil || h.stored != nil) && (h != c.byRepeat || c.claimsRepeat()); !h.held {
		r.running.CompareAndDelete(h.name, c)
	}
	c.scheduleRenewal()
	return earlier, true, err
}

// claimsRepeat spares the store a write for each quick read: only a write can be
// repeated by mistake while its caller is still waiting.
func (c *Running) claimsRepeat() bool { return c.call.Effect == tool.Write || c.record.Left }

func (c *Running) takeShared(h *hold, previous *Record) (earlier *Record, err error) {
	r, client := c.records, c.call.Client
	if h == c.byKey && !c.reserved {
		err = r.shares.reserve(client.Name, r.limits())
		c.reserved = err == nil
	}
	c.inherit(previous)
	if r.shared == nil {
		return nil, err
	}
	claims := h != c.byRepeat || c.claimsRepeat()
	for old := []byte(nil); err == nil && claims; {
		var swapped bool
		claim := c.nextRecord()
		if swapped, old, err = r.shared.Swap(context.Background(), h.name, old, claim, c.runningLifetime(h)); swapped || mayApply(err) {
			h.stored = claim
			return nil, c.unavailable(h, err)
		}
		if held := r.decode(client, old); err == nil && held.Runner != c.record.Runner {
			if !c.takesOver(h, held) {
				return held, nil
			}
			h.replaced = held.Runner
			c.inherit(held)
		}
	}
	// A call that cannot claim the name may still be a repeat.
	held, readErr := r.readShared(client, h.name)
	if readErr != nil {
		held = r.readLocal(client, h.name)
	}
	if !c.takesOver(h, held) {
		return held, nil
	}
	c.inherit(held)
	return nil, c.unavailable(h, err)
}

// inherit makes the call a new try of an earlier write whose end nobody knows.
func (c *Running) inherit(earlier *Record) {
	if earlier != nil && earlier.State != free && earlier.Repeatable && earlier.inDoubt() && c.call.Effect == tool.Write && !c.record.Left {
		c.record.Executed, c.record.UpstreamKey = tool.MaybeExecuted, cmp.Or(earlier.UpstreamKey, c.call.Version1UpstreamKey)
		c.inherited = earlier.State == done
	}
}

// mayApply reports whether the store may have applied, or may yet apply, a write that failed with err.
func mayApply(err error) bool {
	return err != nil && !errors.Is(err, store.ErrDown) && !errors.Is(err, store.ErrFull)
}

// unavailable turns the store's error into the call's. Only a write with a key cannot go on without the store.
func (c *Running) unavailable(h *hold, cause error) error {
	switch {
	case errors.Is(cause, ErrShareFull):
		return cause
	case cause != nil && h == c.byKey && c.call.Effect == tool.Write:
		return fmt.Errorf("%w: %w", ErrUnavailable, cause)
	default:
		return nil
	}
}

// follow returns a running call's record once it has ended, is lost or satisfies
// enough, or as it stands when ctx ends.
func (r *Records) follow(ctx context.Context, client *tool.Client, name string, rec *Record, enough func(*Record) bool) *Record {
	for pause := 5 * time.Millisecond; rec.Running(); pause = min(2*pause, 200*time.Millisecond) {
		if rec.here != nil {
			select {
			case <-rec.here.ended:
			case <-ctx.Done():
			}
			return rec.here.snapshot()
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return rec
		}
		next, err := r.readShared(client, name)
		if err != nil {
			return rec
		}
		if next.Runner != rec.Runner {
			// Its name has been handed on. If its caller had left, it is still under its id.
			if byID, err := r.Find(client, rec.ID); err == nil {
				next, name = byID, idName(client, rec.ID)
			} else if next.Runner == "" {
				return &Record{State: unreadable, Description: rec.Description, StoredOutcome: storedOutcomeOf(rec.Unknown("the store lost its record"))}
			} else {
				return &Record{State: free}
			}
		}
		if rec = next; enough(rec) {
			break
		}
	}
	return rec
}

// readLocal returns the record of a call that has ended on this replica.
func (r *Records) readLocal(client *tool.Client, name string) *Record {
	data, _ := r.keys.Get(context.Background(), name)
	if data == nil {
		data, _ = r.local.Get(context.Background(), name)
	}
	return r.decode(client, data)
}

func (r *Records) readShared(client *tool.Client, name string) (*Record, error) {
	if r.shared == nil {
		return r.readLocal(client, name), nil
	}
	data, err := r.shared.Get(context.Background(), name)
	return r.decode(client, data), err
}

package calls

import (
	"context"
	"errors"
	"time"

	"toolproxy/internal/store"
	"toolproxy/internal/tool"
)

const redeliverEvery = 200 * time.Millisecond

// End records the call's outcome. For a write that failed, executed says whether it
// ran: only NotExecuted frees its key. Only the first End counts.
func (c *Running) End(o tool.Outcome, executed tool.Executed) {
	c.mu.Lock()
	defer c.mu.Unlock()
	r, rec := c.records, &c.record
	if rec.State != running {
		return
	}
	defer close(c.ended)
	if o.Status == tool.OK || c.call.Effect != tool.Write {
		rec.Executed = ""
	} else if rec.Executed != tool.MaybeExecuted || executed == tool.WasExecuted {
		rec.Executed = executed
	}
	rec.State, rec.Ended, rec.Listening, rec.Unsent, rec.Lease = done, o.Status, false, false, time.Time{}
	rec.StoredOutcome = storedOutcomeOf(o)
	c.pending.Store(false)
	if c.timer != nil {
		c.timer.Stop()
	}
	// A caller that hung up just now has missed the outcome too.
	if !rec.Left && c.byRepeat.isHeld() && c.caller.Err() != nil && c.life.Err() == nil && c.call.Effect == tool.Write && c.ran() {
		rec.Left = true
		c.holdID()
	}
	if rec.Left {
		r.putLarge(c.call.Client, outcomeName(c.call.Client, c.call.ID), seal(rec.StoredOutcome, nil), c.call.KeepFor)
	}
	for h := range c.holds {
		if h == c.byKey {
			c.endKey(h)
		} else {
			c.endName(h)
		}
	}
	r.undelivered.Add(1)
	c.undelivered = true
	_ = c.deliverLocked()
}

// Close ends a call that panicked, and gives up the call's place among the detached.
func (c *Running) Close() {
	select {
	case <-c.ended:
	default:
		c.End(c.snapshot().Unknown("it ended in an internal error"), tool.MaybeExecuted)
	}
	c.stop(nil)
	r := c.records
	r.mu.Lock()
	defer r.mu.Unlock()
	if c.detached {
		delete(r.detached[c.call.Client.Name], c)
		r.open.Done()
	}
}

// ran reports whether the call succeeded, or is a write that may have run.
func (c *Running) ran() bool {
	return c.record.Ended == tool.OK || c.call.Effect == tool.Write && c.record.Executed != tool.NotExecuted
}

// endState is what an ended call leaves under a name. Under its session it stays until its
// outcome has been handed out, or while a repeat must carry the same UpstreamKey.
func (c *Running) endState(h *hold) state {
	rec := &c.record
	if h == c.byID || h == c.byKey && c.ran() || h == c.byRepeat && (rec.Left || rec.Repeatable && rec.inDoubt()) {
		return done
	}
	return free
}

// endKey keeps the outcome for replay. With no room for its result, it keeps the
// fact that the call ran. A read's key is freed instead, as it can run again.
func (c *Running) endKey(h *hold) {
	r, client := c.records, c.call.Client.Name
	rec := c.record
	rec.State, rec.Step, rec.Wait, rec.PageSize, rec.Deadline = c.endState(h), "", 0, 0, time.Time{}
	h.last, h.ttl = rec.encode(), KeyLifetime
	if rec.StoredOutcome = rec.withoutResult(); rec.State == free || c.call.Effect == tool.Read {
		rec.State, rec.StoredOutcome = free, StoredOutcome{}
	}
	h.brief = rec.encode()
	fits := h.last != nil && (!c.ran() || r.shares.reserveBytes(client, len(h.last), r.limits()))
	if !fits {
		h.last = h.brief
	}
	if !c.ran() || !fits && rec.State == free {
		h.ttl = freeLifetime
		return
	}
	if c.isHolder(h) {
		_ = r.keys.Set(context.Background(), h.name, h.last, h.ttl)
	}
	if c.reserved && !c.inherited { // or else the earlier try has been counted
		c.reserved = false
		r.shares.keep(client)
	}
}

// endName leaves a small record under the call's id or session. Its outcome is stored apart, where it can give way.
func (c *Running) endName(h *hold) {
	r, rec := c.records, c.record
	if rec.State = c.endState(h); rec.State == free {
		if h.last, h.brief, h.ttl = nil, nil, freeLifetime; !r.alone { // a repeat may be waiting on another replica
			h.last = rec.encode()
		}
		if c.isHolder(h) {
			_ = r.local.Set(context.Background(), h.name, nil, 0)
		}
		return
	}
	rec.StoredOutcome = StoredOutcome{}
	if h.last, h.ttl = rec.encode(), c.call.RepeatFor; h == c.byID {
		h.ttl = c.call.KeepFor + markerLifetime
	}
	if c.isHolder(h) {
		r.roomForMarker(c.call.Client, h.name, h.last, h.ttl)
		_ = r.local.Set(context.Background(), h.name, h.last, h.ttl)
	}
}

// isHolder is false once a repeat on this replica has taken the name over.
func (c *Running) isHolder(h *hold) bool {
	holder, _ := c.records.running.Load(h.name)
	return holder == c
}

func (c *Running) deliver() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.deliverLocked()
}

// deliverLocked tells the shared store how the call ended. While that fails, the call
// keeps the names that the store has as running, and tries again. The store's
// outage bounds those, as no further claim is stored during it.
func (c *Running) deliverLocked() (failure error) {
	if !c.undelivered {
		return nil
	}
	r := c.records
	for h := range c.holds {
		wasStored := h.stored != nil
		var err error
		if r.shared != nil && (wasStored || h != c.byKey && c.record.Left) {
			if err = c.write(h, h.last, h.ttl); errors.Is(err, store.ErrFull) && (h.brief != nil || c.endState(h) == free) {
				err = c.write(h, h.brief, h.ttl)
			}
		}
		if err != nil && wasStored && time.Since(c.call.Started) < KeyLifetime {
			failure = err
		} else {
			c.release(h)
		}
	}
	if failure != nil && !r.isClosed() {
		c.tendAfter(redeliverEvery)
	}
	if failure == nil {
		c.undelivered = false
		r.undelivered.Add(-1)
		if c.reserved {
			r.shares.release(c.call.Client.Name)
		}
	}
	return failure
}

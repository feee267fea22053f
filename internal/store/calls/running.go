package calls

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"toolproxy/internal/store"
	"toolproxy/internal/tool"
)

// A keyed call is first stored as sent, so that one which does not wait costs no
// further round trip. It is marked as unsent once it has waited this long, and must
// then be swapped back before it is sent. That swap fails if the key was taken over,
// so a stalled replica or a wrong clock cannot run a write twice.
const markUnsentAfter = 25 * time.Millisecond

// Call is a call that is about to run.
type Call struct {
	Description
	Client *tool.Client
	Key    string
	// Version1UpstreamKey is the UpstreamKey of a record of version 1, which held none.
	Version1UpstreamKey string
	// DeclaredWrite is false for a tool that is only assumed to be a write.
	DeclaredWrite bool
	// MayBeResend takes the call for a resend of an identical one whose caller seems
	// to be waiting still, unless the two are of one step.
	MayBeResend bool
	// WroteSince reports whether another write has run in the session since a time.
	WroteSince func(time.Time) bool
	// KeepFor is how long its outcome waits to be collected, and RepeatFor how long a repeat finds it.
	KeepFor, RepeatFor time.Duration
}

// Running is this replica's hold on the record of a call. Its holder calls Claim and
// End, and defers Close.
type Running struct {
	records *Records
	call    Call
	caller  context.Context
	life    context.Context
	stop    context.CancelCauseFunc
	claimed chan struct{}
	ended   chan struct{}
	pending atomic.Bool

	mu                    sync.Mutex
	record                Record
	byKey, byRepeat, byID *hold // nil for a name that the call lacks
	timer                 *time.Timer
	reserved              bool // it takes up a key of its client's share
	waiting               bool // nothing has been sent, and nothing will be before Sending
	inherited             bool // it is a new try of an earlier call
	undelivered           bool // it has ended, and the shared store has yet to hear
	detached              bool // Records.mu guards it
}

// hold is one of the names by which a record is found.
type hold struct {
	name string
	held bool
	// stored is the record as last sent to the shared store, or nil if it never was.
	stored   []byte
	replaced string // the Runner that the name was taken from
	// These are set when the call has ended. Brief is for a store with no room for last.
	last, brief []byte
	ttl         time.Duration
}

// Begin starts the record of a call. Ctx ends when its caller hangs up.
func (r *Records) Begin(ctx context.Context, call Call) *Running {
	c := &Running{records: r, call: call, caller: ctx, claimed: make(chan struct{}), ended: make(chan struct{})}
	c.life, c.stop = context.WithCancelCause(context.WithoutCancel(ctx))
	c.record = Record{State: running, Runner: r.process + call.ID, Description: call.Description}
	if call.Key != "" {
		c.byKey = &hold{name: keyName(call.Client, call.Key)}
	}
	if call.Repeat != "" {
		c.byRepeat = &hold{name: repeatName(call.Client, call.Repeat)}
	}
	return c
}

// Context ends when the call is cancelled or the proxy stops, and not when its caller leaves.
func (c *Running) Context() context.Context { return c.life }

// Stop ends the call's Context.
func (c *Running) Stop(cause error) { c.stop(cause) }

// Claimed is closed once the call is known to be no repeat.
func (c *Running) Claimed() <-chan struct{} { return c.claimed }

// InDoubt reports whether an earlier call may have sent this write. A failure now
// does not show that nothing ran.
func (c *Running) InDoubt() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.record.Executed == tool.MaybeExecuted
}

// UpstreamKey is the call's own, or that of the earlier call which left it InDoubt.
func (c *Running) UpstreamKey() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.record.UpstreamKey
}

// Detach lets the call go on without its caller, unless its client has too many that do.
func (c *Running) Detach() bool {
	r, client := c.records, c.call.Client.Name
	r.mu.Lock()
	defer r.mu.Unlock()
	if !c.detached && !r.closed && len(r.detached[client]) < r.limits().DetachedPerClient && c.life.Err() == nil {
		if r.detached[client] == nil {
			r.detached[client] = map[*Running]struct{}{}
		}
		r.detached[client][c], c.detached = struct{}{}, true
		r.open.Add(1)
	}
	return c.detached
}

// LeavePending is called as the caller is told that the call is pending, and LeaveUnsure as
// it is told that the write may have run. From then on the call is found by its id, and its
// outcome is kept. They report false if it cannot go on so, or its caller has left already.
func (c *Running) LeavePending() bool { return c.leave(false) }
func (c *Running) LeaveUnsure() bool  { return c.leave(true) }

func (c *Running) leave(listening bool) bool {
	c.mu.Lock()
	left := c.record.State == running && !c.record.Left && c.Detach()
	if left {
		c.record.Left, c.record.Listening = true, listening
		c.pending.Store(!listening)
		c.holdID()
		_ = c.renew() // this replica can answer for it, and the next renewal tries again
	}
	lacksRepeat := left && c.byRepeat != nil && !c.byRepeat.held
	c.mu.Unlock()
	if lacksRepeat {
		_, _ = c.take(c.byRepeat) // a copy may have it, and then a repeat finds that
	}
	return left
}

func (c *Running) holdID() {
	c.byID = &hold{name: idName(c.call.Client, c.call.ID), held: true}
	c.records.running.Store(c.byID.name, c)
}

// Left reports whether the caller has gone without the outcome.
func (c *Running) Left() bool { return c.snapshot().Left }

// FoundByRepeat reports whether the same call, sent again, would find this one.
func (c *Running) FoundByRepeat() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.byKey.isHeld() || c.byRepeat.isHeld()
}

func (h *hold) isHeld() bool { return h != nil && h.held }

// holds yields the names that the call has.
func (c *Running) holds(yield func(*hold) bool) {
	for _, h := range [...]*hold{c.byID, c.byRepeat, c.byKey} {
		if h.isHeld() && !yield(h) {
			return
		}
	}
}

func (c *Running) snapshot() *Record {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.snapshotLocked()
}

func (c *Running) snapshotLocked() *Record {
	rec := c.record
	rec.here, rec.gone = c, c.caller.Err() != nil
	return &rec
}

// recordUnder returns the call's record as one of its names shows it, or nil if it no longer has that name.
func (c *Running) recordUnder(name string) *Record {
	c.mu.Lock()
	defer c.mu.Unlock()
	for h := range c.holds {
		if h.name == name {
			rec := c.snapshotLocked()
			if rec.State != running {
				rec.State = c.endState(h)
			}
			return rec
		}
	}
	c.records.running.CompareAndDelete(name, c)
	return nil
}

// Waiting says that the call has not run, and will not be sent before Sending. If this
// process dies meanwhile, a repeat may take the key over and send the call.
func (c *Running) Waiting() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.byKey.isHeld() && c.byKey.stored != nil && !c.waiting && c.record.Executed == "" {
		c.waiting = true
		c.tendAfter(markUnsentAfter)
	}
}

// Sending precedes each attempt. If it fails, with ErrUnavailable or ErrTakenOver, the attempt must not be made.
func (c *Running) Sending() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.waiting && !c.record.Unsent { // the wait was too short to be marked
		if c.timer.Stop(); !c.records.alone {
			c.tendAfter(time.Until(c.record.Lease.Add(renewEvery - leaseTime)))
		}
	}
	if c.waiting = false; c.record.Unsent {
		if c.record.Unsent = false; c.renew() != nil {
			c.record.Unsent = true
			return ErrUnavailable
		}
	}
	if c.byKey != nil && !c.byKey.held {
		return ErrTakenOver
	}
	return nil
}

// tend runs on the timer: it renews a running call's record, or delivers an ended one's.
func (c *Running) tend() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.record.State != running {
		_ = c.deliverLocked()
		return
	}
	wasUnsent := c.record.Unsent
	c.record.Unsent = wasUnsent || c.waiting
	if errors.Is(c.renew(), store.ErrDown) && c.byID == nil {
		c.record.Unsent = wasUnsent // the store never saw the mark, so Sending has nothing to undo
	}
}

// renew writes the record under each of its names, and returns the error for its key.
func (c *Running) renew() (keyErr error) {
	if c.records.shared == nil {
		return nil
	}
	defer c.scheduleRenewal()
	next := c.nextRecord()
	for h := range c.holds {
		err := c.write(h, next, c.runningLifetime(h))
		if h == c.byKey {
			keyErr = err
		}
	}
	return keyErr
}

// write replaces the call's own record under a name. If another call has taken the name, it gives that up.
func (c *Running) write(h *hold, value []byte, ttl time.Duration) error {
	rival, err := replace(c.records.shared, h.name, h.stored, value, ttl, func(data []byte) bool {
		held := c.records.decode(c.call.Client, data)
		if held.Runner == c.record.Runner && held.Cancel {
			c.stop(tool.ErrCancelled)
		}
		return held.State == running && held.Runner == c.record.Runner || held.Runner == h.replaced && h.replaced != "" ||
			held.State == free && (h != c.byKey || c.record.State != running)
	})
	switch {
	case rival != nil:
		c.release(h)
	case (err == nil || mayApply(err)) && value != nil:
		h.stored = value
	}
	return err
}

func (c *Running) release(h *hold) {
	h.held = false
	c.records.running.CompareAndDelete(h.name, c)
}

// nextRecord never returns the same bytes twice, so that a swap which the store applies late cannot undo a later one.
func (c *Running) nextRecord() []byte {
	c.record.Revision++
	c.record.Lease = time.Now().Add(leaseTime).UTC()
	return c.record.encode()
}

// runningLifetime is how long the record stays if this process dies.
func (c *Running) runningLifetime(h *hold) time.Duration {
	left := max(0, time.Until(c.call.Deadline))
	if h == c.byRepeat {
		return left + c.call.RepeatFor
	}
	return left + KeyLifetime
}

func (c *Running) scheduleRenewal() {
	if !c.records.alone && c.record.State == running && (c.byKey.isHeld() || c.byRepeat.isHeld() || c.byID != nil) {
		c.tendAfter(renewEvery)
	}
}

func (c *Running) tendAfter(delay time.Duration) {
	if c.timer == nil {
		c.timer = time.AfterFunc(delay, c.tend)
	} else {
		c.timer.Reset(delay)
	}
}

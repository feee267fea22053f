package proxy

import (
	"context"
	"time"

	"toolproxy/internal/tool"
)

// round makes the next attempt, and a hedge beside it if it is slow.
func (a *attempts) round(ctx context.Context, s slot) reply {
	a.attempts++
	// A hedge counts toward max_attempts, but even 1 leaves room for the first.
	if a.entry.HedgeAfter == 0 || a.permit.Probe() || a.tries() >= max(a.entry.Retry.MaxAttempts, 2) {
		return a.attempt(ctx, s, a.attempts, a.cutoff)
	}
	return a.hedged(ctx, s)
}

// hedged returns the first success, or the last failure.
func (a *attempts) hedged(ctx context.Context, s slot) reply {
	ctx, cancelLoser := context.WithCancel(ctx)
	defer cancelLoser()
	c, cutoff := a.call, a.cutoff
	start := func(s slot, number int) <-chan reply {
		done := make(chan reply, 1)
		go func() {
			defer c.proxy.survive(func(f *tool.Failure) { done <- reply{failure: f} })
			done <- c.attempt(ctx, s, number, cutoff)
		}()
		return done
	}

	first := start(s, a.attempts)
	slow := time.NewTimer(a.entry.HedgeAfter)
	defer slow.Stop()
	select {
	case r := <-first:
		return r
	case <-slow.C:
	}
	if ctx.Err() != nil {
		return <-first
	}
	spare, admitted := a.admitHedge()
	if !admitted {
		return <-first
	}
	a.attempts++
	hedge := start(spare, a.attempts)

	var r reply
	var fromHedge bool
	select {
	case r = <-first:
		if fromHedge = r.failure != nil; fromHedge {
			if r = <-hedge; r.failure == nil {
				a.noteRescue(tool.ByHedge) // one that is only quicker rescues nothing
			}
		}
	case r = <-hedge:
		if fromHedge = r.failure == nil; !fromHedge {
			r = <-first
		}
	}
	a.proxy.telemetry.Hedged(a.entry.Upstream, fromHedge && r.failure == nil)
	return r
}

// admitHedge takes a slot only if one is spare: a hedge never queues, and never
// adds to the load of an upstream that is throttling or failing.
func (a *attempts) admitHedge() (s slot, admitted bool) {
	if lines := &a.entry.upstream.lines; !a.permit.Closed() || lines.InUse(a.throttleLine()) || lines.InUse(a.overloadLine()) {
		return slot{}, false
	}
	if s, admitted = takeSpareSlot(a.entry); admitted && !a.spendToken() {
		s.leaveUnused()
		return slot{}, false
	}
	return s, admitted
}

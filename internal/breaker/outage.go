package breaker

import (
	"context"
	"slices"
	"time"
)

const (
	// patience is how long a call may always wait at an open circuit: just under a second.
	patience = 900 * time.Millisecond
	// While an outage is younger than this, calls wait for its end.
	youngFor = 6 * time.Second
	// maxAdvice bounds a refusal's retry_after, which grows with the outage.
	maxAdvice = 30 * time.Second
)

// outage is the time for which a circuit is open.
type outage struct {
	since, youngUntil time.Time
	probes            int
	nextProbe         time.Time
	waiters           []*waiter // oldest first
	ended             chan struct{}
}

func (o *outage) young() bool { return time.Now().Before(o.youngUntil) }

type waiter struct {
	traits []uint64
	// called is closed when the waiter leaves the list: to probe, or to make room.
	called  chan struct{}
	probeAt time.Time
}

// probesOften reports whether every call that waits will see a probe.
func (c *circuit) probesOften() bool { return c.breaker.settings.ResetTimeout < patience }

// awaitProbe holds a call at an open circuit until it is the call's turn to probe,
// the circuit closes, or the call has waited long enough. It gives up the lock meanwhile.
func (c *circuit) awaitProbe(ctx context.Context, call Call, arrived time.Time) (pass, *Refusal) {
	o := c.outage
	if wait := time.Until(o.nextProbe); wait >= patience || wait > 0 && call.WaitUntil.Before(o.nextProbe) {
		return pass{}, c.refusal(o)
	}
	giveUp := earlier(call.WaitUntil, c.waitEnds(arrived))
	w := &waiter{called: make(chan struct{})}
	c.unlocked(func() { w.traits = call.Traits.Traits() })
	if o.waiters = append(o.waiters, w); len(o.waiters) > call.MaxWaiting {
		o.call(0)
	}
	defer o.leave(w)

	for {
		c.offerProbe(o)
		trustAt, now := c.trustedAt(call, arrived, giveUp), time.Now()
		switch {
		case !w.probeAt.IsZero():
			return pass{circuit: c, probeAt: w.probeAt}, nil
		case c.outage == nil:
			return c.enter(ctx, call, arrived)
		case c.outage != o: // it has closed, and opened again
			return pass{circuit: c}, nil
		case ctx.Err() != nil || w.wasCalled():
			return pass{}, c.refusal(o)
		case !now.Before(trustAt):
			return pass{circuit: c}, nil
		case !now.Before(giveUp):
			return pass{}, c.refusal(o)
		}
		wake := earlier(o.nextProbe, earlier(trustAt, giveUp))
		c.unlocked(func() { w.sleep(ctx, o, wake) })
	}
}

// waitEnds is when a call has waited long enough: after a second, or once the outage is old.
func (c *circuit) waitEnds(arrived time.Time) time.Time {
	if !c.probesOften() {
		return arrived.Add(patience)
	}
	if time.Since(c.failedAt) > youngFor { // what is known is out of date
		c.outage.youngUntil = time.Now().Add(youngFor)
	}
	return later(arrived.Add(patience), c.outage.youngUntil)
}

// trustedAt is when a first attempt is sent after all, unless something fails before
// then. Probes that neither fail nor end may be those of a slow upstream that is back.
func (c *circuit) trustedAt(call Call, arrived, giveUp time.Time) time.Time {
	switch {
	case call.Retry || call.WaitUntil.IsZero() || !c.probesOften():
		return time.Now().Add(time.Hour)
	case c.failedAt.Before(arrived):
		return earlier(arrived.Add(patience), giveUp)
	default:
		return c.failedAt.Add(patience)
	}
}

func (w *waiter) sleep(ctx context.Context, o *outage, until time.Time) {
	timer := time.NewTimer(time.Until(until))
	defer timer.Stop()
	select {
	case <-timer.C:
	case <-w.called:
	case <-o.ended:
	case <-ctx.Done():
	}
}

func (w *waiter) wasCalled() bool {
	select {
	case <-w.called:
		return true
	default:
		return false
	}
}

func (c *circuit) unlocked(do func()) {
	c.breaker.mu.Unlock()
	defer c.breaker.mu.Lock()
	do()
}

// offerProbe gives a probe that is due to the waiter least like the calls that
// have failed. So a bystander closes a circuit that someone else has opened.
func (c *circuit) offerProbe(o *outage) {
	if c.outage != o || len(o.waiters) == 0 || !c.takeProbe() {
		return
	}
	best, least := 0, c.blame.of(o.waiters[0].traits)
	for i, w := range o.waiters {
		if share := c.blame.of(w.traits); share < least {
			best, least = i, share
		}
	}
	o.probes++
	o.waiters[best].probeAt = time.Now()
	c.blame.add(o.waiters[best].traits)
	o.call(best)
}

// takeProbe asks gobreaker for a probe. That counts as failed until it is answered,
// so one that hangs does not hold up the next.
func (c *circuit) takeProbe() bool {
	done, err := c.gate.Allow()
	if err == nil {
		done(errFailed)
		c.scheduleProbe()
	}
	return err == nil
}

// scheduleProbe notes when gobreaker will turn half-open, which it does not tell.
func (c *circuit) scheduleProbe() {
	c.outage.nextProbe = time.Now().Add(c.breaker.settings.ResetTimeout + time.Nanosecond)
}

func (o *outage) call(i int) {
	close(o.waiters[i].called)
	o.waiters = slices.Delete(o.waiters, i, i+1)
}

func (o *outage) leave(w *waiter) {
	if i := slices.Index(o.waiters, w); i >= 0 {
		o.call(i)
	}
}

// refusal advises the time to the next probe. If probes are frequent, that says
// nothing, and the outage's age is the better guide.
func (c *circuit) refusal(o *outage) *Refusal {
	wait := time.Until(o.nextProbe)
	if c.probesOften() {
		wait = min(time.Since(o.since)/4, maxAdvice)
	}
	return &Refusal{Tool: c.tool, RetryAfter: max(wait, time.Second)}
}

func earlier(a, b time.Time) time.Time {
	if b.Before(a) {
		return b
	}
	return a
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

package breaker

import (
	"context"
	"slices"
	"time"

	"toolproxy/internal/clock"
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
}

func (o *outage) young() bool { return time.Now().Before(o.youngUntil) }

type waiter struct {
	traits  []uint64
	wake    context.CancelFunc // ends its wait: to probe, to make room, or because the circuit has closed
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
	giveUp := earliest(call.WaitUntil, c.waitEnds(arrived))
	waiting, wake := context.WithCancel(ctx)
	w := &waiter{wake: wake}
	c.unlocked(func() { w.traits = call.Traits.Traits() })
	if o.waiters = append(o.waiters, w); len(o.waiters) > call.MaxWaiting {
		o.release(o.waiters[0])
	}
	defer o.release(w)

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
		case waiting.Err() != nil:
			return pass{}, c.refusal(o)
		case !now.Before(trustAt):
			return pass{circuit: c}, nil
		case !now.Before(giveUp):
			return pass{}, c.refusal(o)
		}
		next := earliest(o.nextProbe, trustAt, giveUp)
		c.unlocked(func() { clock.Sleep(waiting, time.Until(next)) })
	}
}

// waitEnds is when a call has waited long enough: after a second, or once the outage is old.
func (c *circuit) waitEnds(arrived time.Time) time.Time {
	if !c.probesOften() {
		return arrived.Add(patience)
	}
	if time.Since(c.failedAt) > youngFor { // no call has failed lately, so it may be over
		c.outage.youngUntil = time.Now().Add(youngFor)
	}
	return arrived.Add(max(patience, c.outage.youngUntil.Sub(arrived)))
}

// trustedAt is when a first attempt goes through the open circuit because nothing has
// failed for a while. The upstream may be back, and only slow to answer the probes.
func (c *circuit) trustedAt(call Call, arrived, giveUp time.Time) time.Time {
	switch {
	case call.Retry || call.WaitUntil.IsZero() || !c.probesOften():
		return time.Now().Add(time.Hour)
	case c.failedAt.Before(arrived):
		return earliest(arrived.Add(patience), giveUp)
	default:
		return c.failedAt.Add(patience)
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
	best := slices.MinFunc(o.waiters, func(a, b *waiter) int { return c.blame.of(a.traits) - c.blame.of(b.traits) })
	o.probes++
	best.probeAt = time.Now()
	c.blame.add(best.traits)
	o.release(best)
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

func (o *outage) release(w *waiter) {
	w.wake()
	o.waiters = slices.DeleteFunc(o.waiters, func(other *waiter) bool { return other == w })
}

// refusal advises waiting for the next probe. If probes are frequent, it advises
// a quarter of the outage's age instead.
func (c *circuit) refusal(o *outage) *Refusal {
	wait := time.Until(o.nextProbe)
	if c.probesOften() {
		wait = min(time.Since(o.since)/4, maxAdvice)
	}
	return &Refusal{Tool: c.tool, RetryAfter: max(wait, time.Second)}
}

func earliest(times ...time.Time) time.Time { return slices.MinFunc(times, time.Time.Compare) }

package proxy

import (
	"context"
	"time"

	"toolproxy/internal/breaker"
	"toolproxy/internal/telemetry"
	"toolproxy/internal/throttle"
	"toolproxy/internal/tool"
)

// admit waits until the next attempt may start. If it may not, the answer says why.
func (a *attempts) admit(ctx context.Context) (s slot, admitted bool) {
	circuits := a.entry.upstream.breaker
	for {
		if !circuits.Holds(a.permit) && !a.passBreaker(ctx) {
			return slot{}, false
		}
		s, refusal := a.queue(ctx)
		if refusal != nil {
			a.refusedByThrottle(refusal)
			return slot{}, false
		}
		if circuits.Holds(a.permit) {
			if a.failure != nil {
				a.proxy.telemetry.Retried(a.entry.Upstream, a.entry.Name, a.failure.Type)
			}
			return s, true
		}
		s.leaveUnused() // the breaker opened while it queued
	}
}

// scope is the call as the breaker sees it. The only tool, or the only client,
// is left out, as its failures are those of the whole upstream.
func (c *call) scope() breaker.Scope {
	scope := breaker.Scope{Session: c.Session}
	if c.catalog.toolCounts[c.entry.upstream] != 1 {
		scope.Tool = c.entry.Name
	}
	if len(c.catalog.config.Clients) > 1 {
		scope.Client = c.Client.Name
	}
	return scope
}

// passBreaker gets a permit, for which it may wait out a young outage.
func (a *attempts) passBreaker(ctx context.Context) bool {
	circuits := a.entry.upstream.breaker
	a.result = breaker.Inconclusive
	a.tellBreaker()
	patience := breaker.Patience{Until: a.lastStart(), MaxWaiting: a.catalog.config.Limits.MaxQueue, Attempts: a.attempts}
	// A fallback can answer now. And a configured count is of calls, whose retries end once it is reached.
	if a.hasFallback() || a.attempts > 0 && !circuits.CountsAttempts() {
		patience = breaker.Patience{}
	}
	defer a.telemetry.Waited(telemetry.Outage, time.Now())
	var refusal *breaker.Refusal
	if a.permit, refusal = circuits.Allow(ctx, a.scope(), patience); refusal != nil {
		a.refusedByBreaker(refusal)
	}
	return refusal == nil
}

func (a *attempts) refusedByBreaker(refusal *breaker.Refusal) {
	what := "its upstream keeps"
	switch scope := refusal.Scope; {
	case scope.Session != "":
		what = "this session's calls to its upstream keep"
	case scope.Client != "":
		what = "this client's calls to its upstream keep"
	case scope.Tool != "":
		what = "it keeps"
	}
	failure := &tool.Failure{
		Type: tool.CircuitOpen, Cause: what + " failing, so the circuit breaker is open",
		Wait: refusal.RetryAfter, HasWait: true,
	}
	if last := a.failure; last != nil {
		failure.Cause += "; the last attempt: " + last.Cause
		failure.Status, failure.Detail = last.Status, last.Detail
	}
	a.failure = failure
	a.countHealth(failure)
}

// lastStart is the last moment at which an attempt that has had to wait is worth
// starting. A write needs more time in hand, as one that is cut off may have run.
func (a *attempts) lastStart() time.Time {
	latency, allowed := a.entry.adaptive.Latency(), a.cutoff.Sub(a.telemetry.Start)
	needs := latency.Usual()
	if a.isWrite() {
		needs = max(latency.Most(), allowed/4)
	}
	return a.cutoff.Add(-min(needs, a.entry.Timeout, allowed*9/10))
}

// queue waits for a slot, as long as there would be time to use it.
func (a *attempts) queue(ctx context.Context) (slot, *throttle.Refusal) {
	t := a.entry
	if a.isWrite() && time.Until(a.cutoff) < t.adaptive.Latency().Least() {
		return slot{}, &throttle.Refusal{Reason: tooSlow}
	}
	ticket := throttle.Ticket{
		Flow:  throttle.Flow{Client: a.Client.Name, Session: a.Session, Tool: t.Name},
		Since: a.telemetry.Start, MaxHold: t.Retry.MaxDelay, MaxQueue: a.catalog.config.Limits.MaxQueue,
		Retry: a.attempts > 0, Probe: a.permit.Probe(),
	}
	for {
		ticket.Deadline = a.lastStart()
		why, since := telemetry.Queued, time.Now()
		if t.upstream.pacers.For(t.Name) != nil {
			why = telemetry.Paced
		}
		s, refusal := takeSlot(ctx, t, ticket)
		if refusal != nil || s.waited() {
			a.telemetry.Waited(why, since)
		}
		if refusal != nil {
			return slot{}, refusal
		}
		a.noteWait(s)
		switch {
		case ctx.Err() != nil:
			refusal = &throttle.Refusal{Reason: throttle.Abandoned}
		case !time.Now().Before(a.cutoff), s.waited() && time.Now().After(a.lastStart()): // more is known of the latency by now
			refusal = &throttle.Refusal{Reason: throttle.TooLate, Wait: time.Second}
		case !t.isHeld():
			return s, nil
		}
		// Unless it is refused, a hold began while it queued: back to the pacer.
		if s.leaveUnused(); refusal != nil {
			return slot{}, refusal
		}
	}
}

func (a *attempts) noteWait(s slot) {
	if s.pacer != nil {
		a.proxy.telemetry.Throttled(a.entry.Upstream, "paced")
	}
	if s.queued {
		a.proxy.telemetry.Throttled(a.entry.Upstream, "queued")
	}
	a.queued = a.queued || s.waited()
}

// tooSlow refuses a write whose deadline is shorter than the tool ever takes.
const tooSlow throttle.Reason = "too_slow"

var throttleCauses = map[throttle.Reason]string{
	throttle.Held:      "the upstream has asked for a pause",
	throttle.QueueFull: "too many calls are waiting for this upstream, over limits.max_queue",
	throttle.TooLate:   "its turn under the upstream's limits does not come in time to finish before the deadline",
}

func (a *attempts) refusedByThrottle(refusal *throttle.Refusal) {
	if refusal.Reason == throttle.Abandoned {
		if a.failure == nil {
			a.failure = &tool.Failure{Type: tool.Transient, Cause: "the caller hung up"}
		}
		return
	}
	a.proxy.telemetry.Throttled(a.entry.Upstream, string(refusal.Reason))
	a.stoppedByDeadline()
	switch {
	case a.failure == nil && refusal.Reason == tooSlow:
		a.failure = &tool.Failure{
			Type: tool.Transient, Cause: "its deadline is shorter than the tool has lately taken, so it was not sent",
			Advice: "Send it again with a longer deadline.",
		}
	case a.failure == nil:
		a.failure = &tool.Failure{Type: tool.RateLimit, Cause: throttleCauses[refusal.Reason], Wait: refusal.Wait, HasWait: true}
		// A pause is the upstream's word, and a model that ignores it is looping.
		a.uncounted = refusal.Reason != throttle.Held
	case refusal.Reason == throttle.Held && refusal.Wait > a.failure.Wait:
		a.failure.Wait, a.failure.HasWait = refusal.Wait, true
	}
}

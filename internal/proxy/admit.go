package proxy

import (
	"context"
	"hash/maphash"
	"slices"
	"strings"
	"time"
	"unicode"

	"toolproxy/internal/breaker"
	"toolproxy/internal/telemetry"
	"toolproxy/internal/throttle"
	"toolproxy/internal/tool"
)

// admit is the gate: the breaker, then the line if the call stands in one, then the
// operator's limits. If the attempt may not start, the answer says why.
func (a *attempts) admit(ctx context.Context, line *throttle.LineID) (s slot, admitted bool) {
	for needsPermit := a.attempts == 0 || a.permit.ForRetry() != breaker.Good; ; needsPermit = true {
		if needsPermit && !a.passBreaker(ctx) {
			return slot{}, false
		}
		wasClosed := a.permit.Closed()
		s, refusal := a.queue(ctx, line)
		if refusal != nil {
			a.refusedByThrottle(refusal)
			return slot{}, false
		}
		if s.waited() && wasClosed && !a.permit.Closed() {
			s.leaveUnused() // the breaker opened while it queued
			continue
		}
		if a.failure != nil {
			a.proxy.telemetry.Retried(a.entry.Upstream, a.label(), a.failure.Type)
		}
		return s, true
	}
}

// passBreaker gets a permit, for which it may wait at an open circuit.
func (a *attempts) passBreaker(ctx context.Context) bool {
	call := breaker.Call{Tool: a.entry.Name, Traits: a.call, Retry: a.attempts > 0, MaxWaiting: a.catalog.config.Limits.MaxQueue}
	if !a.hasFallback() { // which can answer now
		call.WaitUntil = a.lastStart()
	}
	since := time.Now()
	permit, refusal := a.entry.upstream.breaker.Allow(ctx, call)
	if refusal != nil || permit.MetOpen {
		a.telemetry.Waited(telemetry.Outage, since)
	}
	if refusal != nil {
		a.refusedByBreaker(refusal)
		return false
	}
	if a.permit = permit; permit.Outlasted {
		a.noteRescue(tool.ByWait)
	}
	return true
}

var traitSeed = maphash.MakeSeed()

// tracedBytes is how much of a call's arguments its traits are taken from.
const tracedBytes = 256

// Traits are who makes the call, and the words of its arguments, such as a tenant or a site.
func (c *call) Traits() []uint64 {
	words := strings.FieldsFunc(string(c.Arguments[:min(len(c.Arguments), tracedBytes)]), func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r)
	})
	owner := c.Client.Owner()
	words = append(words, "client "+c.Client.Name, "user "+owner, "session "+owner+" "+c.Session, "tool "+c.entry.Name)
	traits := make([]uint64, len(words))
	for i, word := range words {
		traits[i] = maphash.String(traitSeed, word)
	}
	slices.Sort(traits)
	return slices.Compact(traits)
}

func (a *attempts) refusedByBreaker(refusal *breaker.Refusal) {
	what := "its upstream keeps"
	if refusal.Tool != "" {
		what = "it keeps"
	}
	failure := &tool.Failure{
		Type: tool.CircuitOpen, Cause: what + " failing, so the circuit breaker is open",
		Wait: refusal.RetryAfter, HasWait: true,
	}
	if last := a.failure; last != nil {
		failure.Cause += "; the last attempt: " + last.Cause
		failure.Status, failure.Detail, failure.Body = last.Status, last.Detail, last.Body
	}
	a.failure = failure
	a.countHealth(failure)
}

// lastStart is the last moment at which a call that has had to wait is worth
// sending. A write keeps a quarter of its time, as one that is cut off may have run.
func (a *attempts) lastStart() time.Time {
	needs := a.cutoff.Sub(a.telemetry.Start) / 4
	if !a.isWrite() {
		needs = min(needs, a.entry.load.Latency().Usual())
	}
	return a.cutoff.Add(-min(needs, a.entry.Timeout))
}

// lastStartFromQueue is lastStart for a call at the operator's limits. There it
// also needs the time that the tool takes, or its slot would be wasted.
func (a *attempts) lastStartFromQueue() time.Time {
	latency, allowed := a.entry.load.Latency(), a.cutoff.Sub(a.telemetry.Start)
	needs := latency.Usual()
	if a.isWrite() {
		needs = max(latency.Most(), allowed/4)
	}
	return a.cutoff.Add(-min(needs, a.entry.Timeout, allowed*9/10))
}

func (c *call) flow() throttle.Flow {
	return throttle.Flow{Client: c.Client.Name, User: c.Client.User, Session: c.Session, Tool: c.entry.Name}
}

// queue waits for a place in the line, if there is one, and then for a slot.
func (a *attempts) queue(ctx context.Context, line *throttle.LineID) (s slot, refusal *throttle.Refusal) {
	ticket := throttle.Ticket{Flow: a.flow(), Since: a.telemetry.Start, MaxQueue: a.catalog.config.Limits.MaxQueue, Probe: a.permit.Probe()}
	var place *throttle.Place
	if line != nil && !ticket.Probe {
		since := time.Now()
		ticket.Deadline = since.Add(min(time.Until(a.lastStart()), throttle.MaxLineWait-a.inLine))
		place, refusal = a.entry.upstream.lines.Enter(ctx, *line, ticket, a.attempts)
		a.inLine += time.Since(since)
		if a.telemetry.Waited(telemetry.Paced, since); refusal != nil {
			return slot{}, refusal
		}
		a.proxy.telemetry.Throttled(a.entry.Upstream, "paced")
	}

	since := time.Now()
	ticket.Deadline = a.lastStartFromQueue()
	s, refusal = takeSlot(ctx, a.entry, ticket)
	if refusal != nil || s.queued {
		a.telemetry.Waited(telemetry.Queued, since)
	}
	if refusal != nil {
		place.Leave()
		return slot{}, refusal
	}
	if s.queued {
		a.proxy.telemetry.Throttled(a.entry.Upstream, "queued")
	}
	s.place = place
	a.queued = a.queued || s.waited()
	switch now := time.Now(); {
	case ctx.Err() != nil:
		refusal = &throttle.Refusal{Reason: throttle.Abandoned}
	case !now.Before(a.cutoff), s.queued && now.After(a.lastStartFromQueue()): // more is known of the latency by now
		refusal = &throttle.Refusal{Reason: throttle.TooLate, Wait: time.Second}
	default:
		return s, nil
	}
	s.leaveUnused()
	return slot{}, refusal
}

var throttleCauses = map[throttle.Reason]string{
	throttle.QueueFull: "too many calls are waiting for this upstream, over limits.max_queue",
	throttle.TooLate:   "its turn under the upstream's limits does not come in time to finish before the deadline",
}

// refusedByThrottle leaves a call that has been tried with the tool's own failure.
func (a *attempts) refusedByThrottle(refusal *throttle.Refusal) {
	if refusal.Reason == throttle.Abandoned {
		if a.failure == nil {
			a.failure = &tool.Failure{Type: tool.Transient, Cause: "the caller hung up"}
		}
		return
	}
	a.proxy.telemetry.Throttled(a.entry.Upstream, string(refusal.Reason))
	if a.callersFault = a.callerDeadline; a.failure == nil {
		a.failure = &tool.Failure{Type: tool.RateLimit, Cause: throttleCauses[refusal.Reason], Wait: refusal.Wait, HasWait: true}
		a.uncounted = true
	}
}

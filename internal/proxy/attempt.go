package proxy

import (
	"cmp"
	"context"
	"time"

	"toolproxy/internal/result"
	"toolproxy/internal/store/cache"
	"toolproxy/internal/tool"
	"toolproxy/internal/upstream"
)

// reply is how one attempt ended.
type reply struct {
	cache.Entry
	failure *tool.Failure
	// callerLeft marks an attempt that ended because its caller hung up.
	callerLeft bool
	// hitDeadline marks an attempt that the call's deadline ended before its timeout.
	hitDeadline bool
	// stalled marks one that got no answer in half of its timeout or more.
	stalled bool
	// overloaded marks one that stalled, perhaps because too many were running.
	overloaded bool
}

// attempt sends the request once, to end by cutoff, and gives its slot back.
func (c *call) attempt(ctx context.Context, s slot, number int, cutoff time.Time) (r reply) {
	t := c.entry
	defer c.afterAttempt(t.leaveLimits)
	defer s.place.Leave()
	timed, cancel := upstream.WithTimeout(ctx, t.Timeout, cutoff)
	defer cancel()

	started, record := time.Now(), c.telemetry.StartAttempt(t.Upstream, number)
	value, failure := c.sendRequest(timed, record.Trace)
	if failure != nil && gotNoAnswer(failure) {
		if r.callerLeft = ctx.Err() != nil; r.callerLeft {
			failure.Type, failure.Cause = tool.Transient, "the caller hung up"
		} else if upstream.TimedOut(timed) {
			r.hitDeadline, r.stalled = !time.Now().Before(cutoff), time.Since(started) >= t.Timeout/2
			failure.Type, failure.Cause, failure.TimedOut = tool.Transient, timeoutCause(t.Timeout, r.hitDeadline), true
		}
	}
	record.End(failure, ctx.Err() != nil)
	if gaveUp := r.callerLeft || r.hitDeadline && c.callerDeadline && !r.stalled; gaveUp {
		t.upstream.health.Abandoned(t.Name, started)
	} else {
		c.countHealth(failure)
	}

	// These come before the slot is given back, so that they apply to the next in line.
	switch {
	case failure == nil:
		s.place.Widen()
		t.load.Answered(started)
		r.Entry, failure = shape(timed, t.Tool, value)
	case r.stalled:
		if r.overloaded = t.load.TimedOut(c.flow(), started); r.overloaded {
			s.place.Narrow(0)
		}
	case isThrottle(failure):
		s.place.Narrow(cmp.Or(failure.Wait, t.Retry.BaseDelay))
	}
	if r.failure = failure; failure != nil {
		result.CutFailure(failure, t.MaxResultBytes)
	}
	return r
}

// countHealth shows the operator how an attempt ended, or that an open circuit refused it.
func (c *call) countHealth(failure *tool.Failure) {
	// One user's dead token or spent quota says nothing of the upstream.
	isUsersOwn := failure != nil && (failure.Type == tool.Auth || failure.Type == tool.Quota || failure.Type == tool.RateLimit)
	if state := c.entry.upstream; !isUsersOwn || !state.perUser {
		state.health.Count(c.entry.Name, failure)
	}
}

// gotNoAnswer reports whether the end of the attempt's context may be the real cause.
func gotNoAnswer(f *tool.Failure) bool {
	return f.Status < 300 && f.Type != tool.RateLimit && (f.Delivery == tool.Uncertain || f.Delivery == tool.Unsent)
}

func timeoutCause(timeout time.Duration, hitDeadline bool) string {
	if hitDeadline {
		return "timed out at the call's deadline"
	}
	return "timed out after " + timeout.String()
}

package proxy

import (
	"context"
	"net/http"
	"time"

	"toolproxy/internal/breaker"
	"toolproxy/internal/throttle/retry"
	"toolproxy/internal/tool"
)

// attempts are one call's dealings with its upstream:
//
//	retry( breaker → pace and limit → timeout( attempt → classify ))
type attempts struct {
	*call
	answer
	// cutoff is when the last attempt must end: the deadline, less what a fallback needs.
	cutoff  time.Time
	backoff retry.Backoff
	queued  bool // it has waited for a slot, so it had less than its whole deadline
	free    int  // the attempts that max_attempts does not count
	renewed bool // it has had its one renewal of an OAuth2 token

	permit breaker.Permit
	// result is what the last attempt showed, until the breaker has been told.
	result breaker.Result
}

// send tries the upstream until it answers, or another try would be of no use.
func (c *call) send(ctx context.Context) answer {
	a := attempts{
		call: c, answer: unsent(nil), cutoff: c.deadline.Add(-c.timeForFallback()),
		backoff: retry.Backoff{Base: c.entry.Retry.BaseDelay, Max: c.entry.Retry.MaxDelay},
	}
	defer a.tellBreaker()
	for {
		a.noteUnsent()
		slot, admitted := a.admit(ctx)
		if !admitted {
			break
		}
		if refusal, ok := c.sending(); !ok {
			slot.leaveUnused()
			refusal.attempts = a.attempts
			return refusal
		}
		a.record(a.round(ctx, slot))
		if a.failure == nil || !a.waitToRetry(ctx) {
			break
		}
	}
	if a.failure != nil && ctx.Err() != nil {
		a.cutShort, a.result = true, breaker.Inconclusive
	}
	return a.answer
}

// noteUnsent comes before a wait, so that a key outlives a crash during it.
func (a *attempts) noteUnsent() {
	if a.executed == tool.NotExecuted {
		a.waiting()
	}
}

// tellBreaker gives the permit back, with what its attempts showed.
func (a *attempts) tellBreaker() {
	a.permit.Done(a.result)
	a.permit, a.result = breaker.Permit{}, breaker.Inconclusive
}

// record adds an attempt's end to the answer.
func (a *attempts) record(last reply) {
	a.Entry, a.failure = last.Entry, last.failure
	if last.failure == nil {
		a.result = breaker.Answered
		a.entry.upstream.budget.Earn()
		return
	}
	a.cutShort = last.cutOff && a.callerDeadline
	// Callers whose deadlines are all a little under the timeout must not keep a hang from counting.
	hung := last.hung && a.entry.upstream.breaker.CountsAttempts()
	switch {
	case last.hungUp || a.cutShort && !hung:
		a.result = breaker.Inconclusive
	case last.cutOff && a.queued && !hung:
		// Its time went on queueing, so it shows nothing. An earlier attempt may have.
	default:
		a.result = breakerResult(last.failure)
	}
	a.noteDelivery(last.failure)
}

// noteDelivery keeps count of how far the attempts got, taken together.
func (a *attempts) noteDelivery(failure *tool.Failure) {
	switch {
	case failure.Delivery == tool.Completed:
		a.executed = tool.WasExecuted
	case failure.Delivery == tool.Uncertain, a.isOutstanding(failure):
		a.executed = tool.MaybeExecuted
	case failure.Delivery == tool.Reported && a.executed == tool.NotExecuted:
		a.executed = ""
	case failure.Type == tool.InvalidRequest && a.executed == tool.MaybeExecuted && a.entry.Effect == tool.Idempotent:
		// Such as a 404 for what the first attempt has deleted.
		a.earlierMayHaveRun = true
		failure.Cause = "an earlier attempt's reply was lost, so it may have made the change, such as deleting the item; then " + failure.Cause
	}
}

// isOutstanding reports whether the upstream is still running an earlier request with this call's key.
func (a *attempts) isOutstanding(failure *tool.Failure) bool {
	return failure.Outstanding && a.entry.IdempotencyHeader != "" && a.entry.Effect != tool.Read &&
		(a.attempts > 1 || a.IdempotencyKey != "")
}

func breakerResult(failure *tool.Failure) breaker.Result {
	reached := failure.Status != 0 || failure.Delivery != tool.Unsent && failure.Delivery != tool.Uncertain
	// A locked or busy resource is worth a retry, and shows that the upstream is up.
	busy := failure.Type == tool.Transient && failure.Delivery != tool.Uncertain && failure.Status != 0 &&
		failure.Status < http.StatusInternalServerError && failure.Status != http.StatusRequestTimeout
	switch {
	case !failure.Type.Handling().TripsBreaker || busy:
		if reached && failure.Type != tool.RateLimit {
			return breaker.Answered
		}
		return breaker.Inconclusive
	case failure.Delivery == tool.Unsent:
		return breaker.Unreachable
	case failure.Status >= http.StatusBadGateway && failure.Status <= http.StatusGatewayTimeout:
		return breaker.Unavailable
	default:
		return breaker.Failed
	}
}

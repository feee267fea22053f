package proxy

import (
	"cmp"
	"context"
	"net/http"
	"time"

	"toolproxy/internal/breaker"
	"toolproxy/internal/throttle"
	"toolproxy/internal/throttle/retry"
	"toolproxy/internal/tool"
)

// attempts are one call's dealings with its upstream:
//
//	breaker → retry( line → limits → timeout( attempt → classify ))
type attempts struct {
	*call
	answer
	// cutoff is when the last attempt must end: the deadline, less what a fallback needs.
	cutoff  time.Time
	permit  breaker.Permit
	backoff retry.Backoff
	inLine  time.Duration
	queued  bool // it has waited for a slot, so it had less than its whole deadline
	free    int  // the attempts that max_attempts does not count
	renewed bool // it has had its one renewal of an OAuth2 token
}

// send tries the upstream until it answers, or another try would be of no use.
func (c *call) send(ctx context.Context) answer {
	a := attempts{
		call: c, answer: unsent(nil), cutoff: c.deadline.Add(-c.timeForFallback()),
		backoff: retry.Backoff{Base: c.entry.Retry.BaseDelay, Max: c.entry.Retry.MaxDelay},
	}
	var line *throttle.LineID
	if c.entry.load.Overloads(c.flow()) {
		line = new(c.overloadLine())
	}
	for {
		a.noteUnsent()
		slot, admitted := a.admit(ctx, line)
		if !admitted {
			break
		}
		if err := a.noteSending(); err != nil {
			slot.leaveUnused()
			refusal := keyFailure(err)
			refusal.attempts, refusal.uncounted = a.attempts, true
			return refusal
		}
		last := a.round(ctx, slot)
		if a.noteReply(last); a.failure == nil {
			return a.answer
		}
		next, again := a.planRetry(last)
		if !again || !a.waitFor(ctx, next) {
			break
		}
		line = next.line
	}
	a.rescued, a.callersFault = "", a.callersFault || ctx.Err() != nil
	return a.answer
}

// noteUnsent comes before a wait. If this process dies during it, a repeat may
// take the call's key over and send it.
func (a *attempts) noteUnsent() {
	if a.record != nil && a.executed == tool.NotExecuted {
		a.record.Waiting()
	}
}

// noteSending comes just before an attempt, which must not be made if it fails.
func (a *attempts) noteSending() error {
	if a.record == nil {
		return nil
	}
	return a.record.Sending()
}

// noteRescue notes what will have saved the call, if it succeeds. The first cause stands.
func (a *attempts) noteRescue(rescue tool.Rescue) { a.rescued = cmp.Or(a.rescued, rescue) }

// noteReply adds an attempt's end to the answer, and tells the breaker.
func (a *attempts) noteReply(last reply) {
	if last.failure != nil {
		a.noteOutstanding(last.failure)
		a.noteDelivery(last.failure, a.entry.Effect)
	}
	a.Entry, a.failure = last.Entry, last.failure
	a.callersFault = last.hitDeadline && a.callerDeadline
	switch {
	case last.failure == nil:
		a.permit.Answered()
		a.entry.upstream.budget.Earn()
	case last.callerLeft, last.hitDeadline && !last.stalled && (a.callerDeadline || a.queued):
		// It had too little time to show anything.
	case showsFault(last.failure):
		a.permit.Failed()
	case showsLife(last.failure):
		a.permit.Answered()
	}
}

// noteOutstanding decides whether the upstream is still running an earlier request
// with this call's key. After a lost reply, a 409 says so whatever its words.
func (a *attempts) noteOutstanding(failure *tool.Failure) {
	conflict := failure.Status == http.StatusConflict && (a.executed == tool.MaybeExecuted || a.inDoubt())
	said := failure.Outstanding && (a.attempts > 1 || a.IdempotencyKey != "")
	if failure.Outstanding = a.entry.IdempotencyHeader != "" && a.entry.Effect != tool.Read && (conflict || said); failure.Outstanding {
		failure.Type = tool.Transient
	}
}

// noteDelivery keeps count of how far the attempts got, taken together.
func (a *answer) noteDelivery(failure *tool.Failure, effect tool.Effect) {
	switch {
	case failure.Delivery == tool.Completed:
		a.executed = tool.WasExecuted
	case failure.Delivery == tool.Uncertain, failure.Outstanding:
		a.executed = tool.MaybeExecuted
	case failure.Delivery == tool.Reported && a.executed == tool.NotExecuted:
		a.executed = ""
	case failure.Type == tool.InvalidRequest && a.executed == tool.MaybeExecuted && effect == tool.Idempotent:
		// Such as a 404 for what the first attempt has deleted.
		a.earlierMayHaveRun = true
		failure.Cause = "an earlier attempt's reply was lost, so it may have made the change, such as deleting the item; then " + failure.Cause
	}
}

// showsFault reports whether a failure counts toward the breaker. One that was read
// from a tool's words does not, and neither does a resource that is locked or busy.
func showsFault(failure *tool.Failure) bool {
	busy := failure.Type == tool.Transient && failure.Delivery != tool.Uncertain && failure.Status != 0 &&
		failure.Status < http.StatusInternalServerError && failure.Status != http.StatusRequestTimeout
	return failure.Type.Handling().TripsBreaker && !busy && (!failure.Guessed || failure.Status >= http.StatusInternalServerError)
}

// showsLife reports whether a failure is the upstream's own answer to that one call.
// A rate limit is not, as it may come from a gateway in front.
func showsLife(failure *tool.Failure) bool {
	reached := failure.Status != 0 || failure.Delivery != tool.Unsent && failure.Delivery != tool.Uncertain
	return reached && failure.Type != tool.RateLimit
}

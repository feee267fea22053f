package proxy

import (
	"context"
	"net/http"
	"time"

	"toolproxy/internal/breaker"
	"toolproxy/internal/classify"
	"toolproxy/internal/clock"
	"toolproxy/internal/telemetry"
	"toolproxy/internal/throttle"
	"toolproxy/internal/tool"
)

// An outstanding key is asked about this often, whatever the backoff: a long delay
// would pass the deadline with the result still to come.
const minPollDelay, maxPollDelay = 100 * time.Millisecond, 2 * time.Second

// retryPlan is how a call that has failed is tried again.
type retryPlan struct {
	delay time.Duration
	line  *throttle.LineID // where it stands after the delay, if anywhere
	// budgeted marks a retry that nothing else holds back, so it adds to the upstream's load.
	budgeted bool
	rescue   tool.Rescue
}

// planRetry decides whether and how to try again.
func (a *attempts) planRetry(last reply) (plan retryPlan, again bool) {
	failure, policy := a.failure, a.entry.Retry
	if failure.Status == http.StatusUnauthorized && a.entry.upstream.renewsTokens && !a.renewed {
		a.renewed = true // the upstream has dropped the refused token, and fetches a new one
		a.free++
		return retryPlan{rescue: tool.ByRetry}, true
	}
	if failure.Outstanding && policy.MaxAttempts > 1 {
		a.free++ // asking again is how to get the result
	}
	standing := a.permit.ForRetry()
	if standing == breaker.Spent || a.tries() >= policy.MaxAttempts || !a.safeToResend(failure) || failure.Wait > policy.MaxDelay {
		return retryPlan{}, false
	}

	plan = retryPlan{delay: a.delayAfter(failure), rescue: tool.ByRetry}
	switch {
	case failure.Outstanding:
		plan.delay = max(min(plan.delay, maxPollDelay), failure.Wait, minPollDelay)
	case isThrottle(failure):
		plan.line, plan.rescue = new(a.throttleLine()), tool.ByWait
	case failure.Type == tool.RateLimit:
		// A guessed limit, or the proxy's own shortage, must not take another call's place or retry token.
		plan.rescue = tool.ByWait
	default:
		plan.budgeted = standing == breaker.Good
		if last.overloaded {
			plan.line = new(a.overloadLine())
		}
	}
	// A retry that hangs would leave the fallback little time.
	return plan, !a.hasFallback() || plan.delay+a.entry.Timeout < time.Until(a.deadline)
}

// waitFor waits until it is time for a retry, and reports whether that is still to be made.
func (a *attempts) waitFor(ctx context.Context, plan retryPlan) bool {
	if ctx.Err() != nil {
		return false
	}
	if plan.delay >= time.Until(a.lastStart()) {
		a.callersFault = a.callerDeadline
		return false
	}
	if plan.budgeted && !a.spendToken() {
		return false
	}
	a.noteRescue(plan.rescue)
	a.noteUnsent()
	why := telemetry.Backoff
	if a.failure.Wait > 0 {
		why = telemetry.StatedWait
	}
	defer a.telemetry.Waited(why, time.Now())
	return clock.Sleep(ctx, plan.delay)
}

// throttleLine is the upstream's, unless each user has a credential and so a quota of their own.
func (c *call) throttleLine() throttle.LineID {
	if c.entry.upstream.perUser {
		return throttle.LineID{Owner: c.Client.Owner()}
	}
	return throttle.LineID{}
}

func (c *call) overloadLine() throttle.LineID { return throttle.LineID{Tool: c.entry.Name} }

// isOwnShortage reports whether a failure is the proxy's own lack of descriptors or memory.
func isOwnShortage(failure *tool.Failure) bool { return failure.Rule == classify.OwnShortage }

// isThrottle reports whether the upstream has surely asked for fewer calls.
func isThrottle(failure *tool.Failure) bool {
	return failure.Type == tool.RateLimit && !failure.Guessed && !isOwnShortage(failure)
}

// tries counts the attempts that max_attempts limits.
func (a *attempts) tries() int { return a.attempts - a.free }

// safeToResend lets a write go again only if it surely did not run, which wording alone cannot show.
func (a *attempts) safeToResend(failure *tool.Failure) bool {
	if !failure.Handling().Retried {
		return false
	}
	if !a.isWrite() || a.entry.IdempotencyHeader != "" {
		return true
	}
	return failure.Delivery == tool.Unsent || failure.Delivery == tool.Refused && isThrottle(failure)
}

func (a *attempts) delayAfter(failure *tool.Failure) time.Duration {
	switch {
	case failure.Wait > 0:
		return failure.Wait
	case isThrottle(failure):
		return a.backoff.Nominal(a.attempts) // the line spreads these out
	default:
		return a.backoff.Next()
	}
}

func (a *attempts) spendToken() bool {
	if a.entry.upstream.budget.Spend() {
		return true
	}
	a.proxy.telemetry.BudgetExhausted(a.entry.Upstream)
	return false
}

package proxy

import (
	"context"
	"errors"
	"time"

	"toolproxy/internal/repair"
	"toolproxy/internal/result"
	"toolproxy/internal/store/calls"
	"toolproxy/internal/tool"
	"toolproxy/internal/upstream"
)

// lateReply is the reply to an attempt that nobody waits for any more.
type lateReply struct {
	arrived context.Context // ends once value and failure are set
	value   tool.Result
	failure *tool.Failure
	// release ends the request, and lets go of its reply's memory.
	release   context.CancelCauseFunc
	holdsSlot bool
}

// sendRequest sends the request once. When a write has left, a timeout or a hang-up ends
// only the wait for it: its reply may still come, as the call's lateReply.
func (c *call) sendRequest(ctx context.Context, trace tool.Trace) (tool.Result, *tool.Failure) {
	if !c.isWrite() || c.late != nil { // for retries under idempotency_header, one listener will do
		return c.request.Send(ctx, trace)
	}
	request, release := context.WithCancelCause(context.WithoutCancel(ctx))
	arrived, arrive := context.WithCancel(context.Background())
	late := &lateReply{arrived: arrived, release: release}
	go func() {
		defer arrive()
		defer c.proxy.survive(func(f *tool.Failure) { late.failure = f })
		late.value, late.failure = c.request.Send(request, trace)
	}()
	select {
	case <-arrived.Done():
		context.AfterFunc(ctx, func() { release(nil) })
		return late.value, late.failure
	case <-ctx.Done():
	}

	deadline := c.telemetry.Start.Add(c.entry.Deadline)
	if c.stopIfCancelled(ctx) || c.record.Context().Err() != nil || !upstream.WasSent(ctx) || !time.Now().Before(deadline) || !c.record.Detach() {
		release(context.Cause(ctx))
		<-arrived.Done()
		return late.value, late.failure
	}
	timer := time.AfterFunc(time.Until(deadline), func() { release(context.DeadlineExceeded) })
	context.AfterFunc(c.record.Context(), func() {
		timer.Stop()
		release(context.Cause(c.record.Context()))
	})
	c.late = late
	return tool.Result{}, &tool.Failure{Type: tool.Transient, Delivery: tool.Uncertain, Cause: "no reply came in time"}
}

// afterAttempt gives an attempt's place under the operator's limits back, once its request has really ended.
func (c *call) afterAttempt(release func()) {
	if c.late == nil || c.late.holdsSlot {
		release()
		return
	}
	c.late.holdsSlot = true
	context.AfterFunc(c.late.arrived, release)
}

// withDoubt corrects what a failed write says of whether it ran.
func (c *call) withDoubt(a answer) answer {
	if !c.isWrite() || a.failure == nil || a.executed == tool.WasExecuted {
		return a
	}
	// A server's fault that is reported in a 2xx body leaves as much doubt as a 5xx.
	if c.inDoubt() || a.executed == "" && a.failure.Status != 0 && isFault(a.failure) {
		a.executed = tool.MaybeExecuted
	}
	return a
}

// isFault reports whether a failure may have come after the work was done.
func isFault(f *tool.Failure) bool { return f.Type == tool.Server || f.Type == tool.Transient }

// isUnsure reports whether the call is a write that may have run, or may not.
func (c *call) isUnsure(a answer) bool {
	return c.isWrite() && a.failure != nil && (a.executed == tool.MaybeExecuted || a.executed == "" && isFault(a.failure))
}

// findOut learns how an unsure write ended, from its late reply or its confirm read.
// If that takes longer than the caller will wait, it goes on without the caller.
func (c *call) findOut(ctx context.Context, ticket repair.Ticket, a answer) tool.Outcome {
	p, life := c.proxy, c.record.Context()
	patience, cancel := c.untilDeadline(ctx)
	defer cancel()
	a = c.lookForOutcome(patience, a)
	c.stopIfCancelled(ctx)
	mustLook := c.hasConfirm() && patience.Err() != nil
	rest := func(a answer) answer {
		if mustLook {
			a = c.lookForOutcome(life, a)
		}
		if c.isUnsure(a) && c.late != nil {
			<-c.late.arrived.Done()
			a = c.lookForOutcome(life, a)
		}
		return a
	}

	switch {
	case !c.isUnsure(a) || c.late == nil && !mustLook || life.Err() != nil:
	case c.record.LeaveUnsure():
		a.repeatIsSafe = c.isFoundByRepeat()
		told := p.count(ctx, c, ticket, a)
		c.telemetry.Listening(&told)
		c.spawn(func() { c.finishLate(rest(a)) }, nil)
		return told
	case c.record.Left(): // it was answered as pending
		a = rest(a)
	}
	c.letRequestEnd()
	return c.finish(p.count(ctx, c, ticket, a), a.executed)
}

// lookForOutcome improves an unsure answer with the late reply, if that has come, or else with the confirm read.
func (c *call) lookForOutcome(ctx context.Context, a answer) answer {
	for {
		if c.late != nil && c.late.arrived.Err() != nil {
			if a = c.takeLateReply(a); !c.isUnsure(a) {
				return a
			}
		}
		if found, ok := c.confirm(ctx, c.telemetry.Start); ok {
			found.attempts = a.attempts
			return found
		}
		if c.late == nil || c.late.arrived.Err() == nil {
			return a
		}
	}
}

func (c *call) takeLateReply(earlier answer) answer {
	late := c.late
	c.late = nil
	defer late.release(nil)
	a := unsent(late.failure)
	if a.attempts = earlier.attempts; late.failure == nil {
		ctx, cancel := context.WithTimeout(c.record.Context(), c.entry.Timeout)
		defer cancel()
		if a.Entry, a.failure = shape(ctx, c.entry.Tool, late.value); a.failure == nil {
			a.rescued = tool.ByLateReply
			return a
		}
	} else if gotNoAnswer(late.failure) && late.failure.Delivery == tool.Uncertain {
		if !errors.Is(context.Cause(c.record.Context()), calls.ErrStopping) {
			earlier.failure = &tool.Failure{Type: tool.Transient, Cause: "it was sent, and no reply ever came", TimedOut: true}
		}
		return earlier
	}
	if c.entry.IdempotencyHeader != "" && earlier.attempts > 1 { // this is not the only attempt that may have run
		a.executed = tool.MaybeExecuted
	}
	result.CutFailure(a.failure, c.entry.MaxResultBytes)
	a.noteDelivery(a.failure, c.entry.Effect)
	return c.withDoubt(a)
}

// finishLate ends a write whose caller was told that it may have run.
func (c *call) finishLate(a answer) {
	a.repeatIsSafe = false
	o := c.outcome(a)
	c.remarkOnArguments(&o)
	o.Explain()
	// If no repeat can hear that it succeeded, one must still be held back.
	if o.Status != tool.OK || c.isFoundByRepeat() {
		c.proxy.sessions.Settle(c.record.Context(), c.asRepair.Ref(), repairStatus(&o))
	}
	c.letRequestEnd()
	c.finish(o, a.executed)
}

// letRequestEnd keeps a write's request open until it ends by itself. It may still be
// running when the confirm read has already shown its effect.
func (c *call) letRequestEnd() {
	if late := c.late; late != nil {
		c.spawn(func() { <-late.arrived.Done() }, nil)
	}
}

package proxy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"toolproxy/internal/store/calls"
	"toolproxy/internal/tool"
)

const (
	// defaultWait is how long a collection waits for a call whose tool sets no respond_within.
	defaultWait = 50 * time.Second
	// cancelWait outlasts the heartbeat by which another replica hears of a cancellation.
	cancelWait = 5 * time.Second
)

// respond runs a call to its end, and returns its outcome. Under respond_within it
// may return earlier, as pending, and then the call goes on without its caller.
func (p *Proxy) respond(ctx context.Context, c *call, run func(context.Context) tool.Outcome) tool.Outcome {
	if !c.mayBecomePending() {
		return c.runToEnd(ctx, run)
	}
	pending := c.asPending()
	if outcome, joined := p.join(ctx, c, pending); joined {
		return outcome
	}
	// With a step, a repeat may be meant, which the repair policy can tell.
	if pending.Repeat == "" || !c.isWrite() || c.Step != "" || c.IdempotencyKey != "" {
		return p.start(ctx, c, pending, run)
	}
	// The same write may have started too recently to be pending yet.
	outcome, shared, err := p.calls.Starting.Do(ctx, c.Client.Name+" "+pending.Repeat, func() (tool.Outcome, bool) {
		return p.start(ctx, c, pending, run), ctx.Err() == nil
	})
	if err != nil {
		outcome = c.outcome(unsent(&tool.Failure{Type: tool.Transient, Cause: "the caller hung up"}))
		outcome.Explain()
	}
	if shared || err != nil {
		return c.endAsJoined(outcome, "This is the result of the same call, which was running; it was not run again.")
	}
	return outcome
}

// start runs a call apart from its caller, and returns its outcome or that it is pending.
func (p *Proxy) start(ctx context.Context, c *call, pending calls.Pending, run func(context.Context) tool.Outcome) tool.Outcome {
	// From the go statement on, c belongs to the goroutine.
	client, keepFor, asTask, keyed := c.Client.Name, c.entry.KeepResults, c.AsTask, c.IdempotencyKey != ""
	telemetry := c.telemetry
	detached, cancel := context.WithCancelCause(context.WithoutCancel(ctx))
	ended := make(chan tool.Outcome, 1)
	go func() {
		defer cancel(nil)
		defer p.survive(func(f *tool.Failure) {
			o := c.outcome(answer{failure: f, executed: tool.MaybeExecuted})
			o.Explain()
			ended <- o
		})
		ended <- c.runToEnd(detached, run)
	}()

	// Until it is pending, a hang-up ends the call as it would any other without a key.
	stopFollowing := context.AfterFunc(ctx, func() {
		if !keyed {
			cancel(nil)
		}
	})
	defer stopFollowing()
	if !asTask {
		select {
		case outcome := <-ended:
			return outcome
		case <-time.After(time.Until(pending.Started.Add(pending.Wait))):
		}
	}
	if !p.calls.Track(client, pending, keepFor, ended, cancel) {
		return <-ended // too many are pending, so this caller waits
	}
	telemetry.Pending(pending.ID, pending.Tool)
	return stillRunning(pending)
}

func (c *call) runToEnd(ctx context.Context, run func(context.Context) tool.Outcome) tool.Outcome {
	defer c.releaseTool()
	o := run(ctx)
	if o.Status == tool.Error {
		explainCancellation(&o, context.Cause(ctx))
	}
	c.end(&o)
	return o
}

// explainCancellation corrects the failure of a pending call that was stopped,
// which the attempt took for a hang-up.
func explainCancellation(o *tool.Outcome, cause error) {
	o.Cancelled = errors.Is(cause, calls.ErrCancelled)
	if !o.Cancelled && !errors.Is(cause, calls.ErrStopping) || o.Type != tool.Transient {
		return
	}
	if o.Cause = cause.Error(); o.Cancelled && o.Action != tool.Verify {
		o.Action, o.Advice = tool.Stop, "Send it again only if it is wanted after all."
	}
	o.Explain()
}

func (c *call) mayBecomePending() bool {
	return c.entry != nil && (c.AsTask || c.RespondWithin > 0 || c.entry.RespondWithin > 0)
}

// outlivingCaller returns the context of a keyed call, which a hang-up must not
// end. Respond has seen to that for one that may become pending, and be cancelled.
func (c *call) outlivingCaller(ctx context.Context) context.Context {
	if c.mayBecomePending() {
		return ctx
	}
	return context.WithoutCancel(ctx)
}

func (c *call) asPending() calls.Pending {
	pending := calls.Pending{
		ID: c.id, Tool: c.Tool, Session: c.Session, Effect: c.entry.Effect, Started: c.telemetry.Start, Deadline: c.deadline,
		Wait: cmp.Or(c.RespondWithin, c.entry.RespondWithin, defaultWait), PageSize: c.entry.MaxResultBytes,
	}
	switch {
	case c.AsTask: // its client polls by id, and a second task is meant
	case c.Session != "":
		pending.Repeat = fmt.Sprintf("session %q %x", c.Session, c.hash(c.entry.Repair.Ignore))
	case c.IdempotencyKey != "":
		pending.Repeat = fmt.Sprintf("key %q %x", c.IdempotencyKey, c.hash(nil))
	}
	return pending
}

// join answers a call with the outcome of the same one that is pending, or that
// has ended unseen. It comes before the repair policy, so waiting is never a loop.
func (p *Proxy) join(ctx context.Context, c *call, own calls.Pending) (outcome tool.Outcome, joined bool) {
	if own.Repeat == "" {
		return tool.Outcome{}, false
	}
	earlier, err := p.calls.FindRepeated(ctx, c.Client.Name, own.Repeat)
	if err != nil {
		return tool.Outcome{}, false
	}
	outcome, err = p.await(ctx, c.Client, earlier, c.waitFor(own.Wait))
	if err != nil && !c.isWrite() {
		return tool.Outcome{}, false
	} else if err != nil {
		outcome = c.outcome(answer{executed: tool.MaybeExecuted, failure: &tool.Failure{Type: tool.Transient, Cause: "the same call was sent before, and " + err.Error()}})
		outcome.Explain()
	}
	return c.endAsJoined(outcome, "This is the result of the same call, sent "+timeSince(earlier.Started)+" ago; it was not run again."), true
}

// endAsJoined ends a call that was given another's outcome.
func (c *call) endAsJoined(o tool.Outcome, notice string) tool.Outcome {
	if o.Status == tool.OK {
		o.Notice = sentences(notice, o.Notice)
	}
	o.Replayed = true
	c.releaseTool()
	c.end(&o)
	return o
}

// waitFor shortens a wait to what the caller has asked for.
func (c *call) waitFor(wait time.Duration) time.Duration {
	wait = cmp.Or(c.RespondWithin, wait)
	return min(wait, cmp.Or(c.Deadline, wait))
}

func stillRunning(call calls.Pending) tool.Outcome {
	next := tool.Part{ID: call.ID}
	return tool.Outcome{
		ID: call.ID, Status: tool.Pending, Tool: call.Tool, Next: &next,
		Message: fmt.Sprintf("%s is still running, after %s. Do not start it again. To wait for its outcome, %s.",
			call.Tool, timeSince(call.Started), callResultTool(next)),
	}
}

func timeSince(start time.Time) string {
	return tool.InWords(time.Since(start).Round(time.Second).Seconds())
}

func (p *Proxy) await(ctx context.Context, client *tool.Client, call calls.Pending, wait time.Duration) (tool.Outcome, error) {
	switch outcome, err := p.calls.Await(ctx, client.Name, call, wait); {
	case err != nil:
		return tool.Outcome{}, err
	case outcome == nil:
		return stillRunning(call), nil
	default:
		return *outcome, nil
	}
}

// collected is a call that was answered as pending, and how it stands now.
type collected struct {
	call    calls.Pending
	outcome tool.Outcome
}

func (p *Proxy) collect(ctx context.Context, client *tool.Client, id string, wait func(calls.Pending) time.Duration) (*collected, error) {
	call, err := p.calls.Find(ctx, client.Name, id)
	if err != nil {
		return nil, err
	}
	outcome, err := p.await(ctx, client, call, wait(call))
	if err != nil {
		return nil, err
	}
	return &collected{call, outcome}, nil
}

// Await returns the outcome of a client's pending call, which is still pending if
// the call runs for longer than wait. The errors are those of package calls.
func (p *Proxy) Await(ctx context.Context, client *tool.Client, id string, wait time.Duration) (tool.Outcome, error) {
	call, err := p.calls.Find(ctx, client.Name, id)
	if err != nil {
		return tool.Outcome{}, err
	}
	return p.await(ctx, client, call, wait)
}

// Cancel stops a client's pending call, and returns its outcome. One that has
// ended already keeps its own.
func (p *Proxy) Cancel(ctx context.Context, client *tool.Client, id string) (tool.Outcome, error) {
	if err := p.calls.Cancel(ctx, client.Name, id); err != nil {
		return tool.Outcome{}, err
	}
	return p.Await(ctx, client, id, cancelWait)
}

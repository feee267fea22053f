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
	// cancelWait outlasts the renewal by which another replica hears of a cancellation.
	cancelWait = 5 * time.Second
)

// respond runs a call, and returns its outcome. Under respond_within it may
// return earlier, as pending, and then the call goes on without its caller.
func (c *call) respond(ctx context.Context, run func(context.Context) tool.Outcome) tool.Outcome {
	if c.IdempotencyKey == "" && !c.mayBecomePending() {
		return run(ctx)
	}
	// A keyed call outlives its caller, who may come back for the reply. So does any once it is pending.
	work, hangUp := context.WithCancel(c.record.Context())
	defer context.AfterFunc(ctx, func() {
		if !c.stopIfCancelled(ctx) && c.IdempotencyKey == "" && !c.AsTask {
			hangUp()
		}
	})()
	if !c.mayBecomePending() {
		return run(work)
	}
	ended := make(chan tool.Outcome, 1)
	c.spawn(func() { ended <- run(work) }, func(o tool.Outcome) { ended <- o })
	if !c.AsTask {
		select {
		case outcome := <-ended:
			return outcome
		case <-c.record.Claimed(): // a repeat bounds its own wait
		}
		select {
		case outcome := <-ended:
			return outcome
		case <-time.After(time.Until(c.telemetry.Start.Add(cmp.Or(c.RespondWithin, c.entry.RespondWithin)))):
		}
	}
	if work.Err() != nil || !c.record.LeavePending() {
		return <-ended // it has just ended, or too many are pending, so this caller waits
	}
	c.telemetry.Pending(c.id, c.Tool)
	return stillRunning(calls.Description{ID: c.id, Tool: c.Tool, Started: c.telemetry.Start})
}

// stopIfCancelled tells an explicit cancellation, which stops any call, from a mere hang-up.
func (c *call) stopIfCancelled(ctx context.Context) bool {
	cancelled := errors.Is(context.Cause(ctx), tool.ErrCancelled)
	if cancelled {
		c.record.Stop(tool.ErrCancelled)
	}
	return cancelled
}

// explainCancellation corrects the failure of a call that was stopped, which the
// attempt took for a hang-up.
func explainCancellation(o *tool.Outcome, causes ...error) {
	cause := errors.Join(causes...)
	switch {
	case o.Type != tool.Transient || o.Replayed:
		return
	case errors.Is(cause, tool.ErrCancelled):
		if o.Cancelled, o.Cause = true, tool.ErrCancelled.Error(); o.Action != tool.Verify {
			o.Action, o.Advice = tool.Stop, "Send it again only if it is wanted after all."
		}
	case errors.Is(cause, calls.ErrStopping):
		o.Cause = calls.ErrStopping.Error()
	default:
		return
	}
	o.Explain()
}

func (c *call) mayBecomePending() bool {
	return c.entry != nil && (c.AsTask || c.RespondWithin > 0 || c.entry.RespondWithin > 0)
}

// waitFor shortens a wait to what the caller has asked for.
func (c *call) waitFor(wait time.Duration) time.Duration {
	wait = cmp.Or(c.RespondWithin, wait)
	return min(wait, cmp.Or(c.Deadline, wait))
}

func stillRunning(call calls.Description) tool.Outcome {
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

// collected is a call whose caller left before it ended, and how it stands now.
type collected struct {
	call    calls.Description
	outcome tool.Outcome
}

// collect finds a call by its id, and waits for it for as long as wait says.
func (p *Proxy) collect(ctx context.Context, client *tool.Client, id string, wait func(*calls.Record) time.Duration) (*collected, error) {
	record, err := p.calls.Find(client, id)
	if err != nil {
		return nil, err
	}
	waiting, cancel := context.WithTimeout(ctx, wait(record))
	defer cancel()
	switch record, err = p.calls.Await(waiting, client, record); {
	case err != nil:
		return nil, err
	case record.Running():
		return &collected{record.Description, stillRunning(record.Description)}, nil
	default:
		return &collected{record.Description, p.handOut(ctx, client, record)}, nil
	}
}

// Await returns the outcome of a client's pending call, which is still pending if
// the call runs for longer than wait. The errors are those of package calls.
func (p *Proxy) Await(ctx context.Context, client *tool.Client, id string, wait time.Duration) (tool.Outcome, error) {
	ended, err := p.collect(ctx, client, id, func(*calls.Record) time.Duration { return wait })
	if err != nil {
		return tool.Outcome{}, err
	}
	return ended.outcome, nil
}

// Cancel stops a client's call that runs without its caller, and returns its
// outcome. One that has ended already keeps its own.
func (p *Proxy) Cancel(ctx context.Context, client *tool.Client, id string) (tool.Outcome, error) {
	record, err := p.calls.Find(client, id)
	if err == nil {
		err = p.calls.Cancel(client, record)
	}
	if err != nil {
		return tool.Outcome{}, err
	}
	return p.Await(ctx, client, id, cancelWait)
}

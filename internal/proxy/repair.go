package proxy

import (
	"context"
	"strings"

	"toolproxy/internal/repair"
	"toolproxy/internal/tool"
)

func (c *call) forRepair() repair.Call {
	r := repair.Call{
		Session: repair.SessionOf(c.Client, c.Session), SessionIsConnection: c.SessionIsConnection,
		Step: c.Step, Tool: c.Tool, Keyed: c.IdempotencyKey != "" && !c.KeyNamesReply,
		Unlisted: c.Client.WithoutCredentials(c.Session) != c.Session || c.Client.WithoutCredentials(c.Client.User) != c.Client.User,
	}
	if t := c.entry; t == nil {
		r.Policy, _ = c.catalog.config.LocalPolicy(c.Tool)
	} else if r.Policy = &t.Repair; t.AssumedWrite {
		r.NeverHeldBack = true
	} else {
		// Only a session or a key lets a repeat carry the first's value of the header.
		r.Effect, r.NeverHeldBack = t.Effect, t.IdempotencyHeader != "" && (c.Session != "" && !c.KeyNamesReply || r.Keyed)
	}
	if c.Session == "" && c.GuardWithoutSession {
		r.GuardWithoutSession, r.TraceID = true, traceID(c.Trace)
	}
	if c.Session != "" || c.GuardWithoutSession {
		r.Hash = c.hash(r.Policy.Ignore)
	}
	return r
}

// traceID is the second field of a traceparent.
func traceID(trace tool.Trace) string {
	_, rest, _ := strings.Cut(trace.Parent, "-")
	id, _, _ := strings.Cut(rest, "-")
	return id
}

// count gives the answer to the repair policy, which has the last word on the reply.
func (p *Proxy) count(ctx context.Context, c *call, ticket repair.Ticket, a answer) tool.Outcome {
	outcome := c.outcome(a)
	c.remarkOnArguments(&outcome)
	result := repair.Result{Status: repairStatus(&outcome), NotRun: a.failure != nil && a.executed == tool.NotExecuted}
	if result.Status == repair.Failed && (a.uncounted || ctx.Err() != nil) {
		result = repair.Uncounted
	} else if c.Session != "" || c.GuardWithoutSession {
		result.Digest, result.Cached = c.digest(a, &outcome), a.source == tool.FromCache || a.source == tool.FromStale
	}
	p.sessions.Finish(ctx, ticket, result).Apply(&outcome)
	return outcome
}

func repairStatus(o *tool.Outcome) repair.Status {
	switch {
	case o.Status == tool.OK:
		return repair.Succeeded
	case o.Executed == tool.MaybeExecuted || o.Executed == tool.WasExecuted:
		return repair.MayHaveRun
	default:
		return repair.Failed
	}
}

func (c *call) digest(a answer, o *tool.Outcome) uint32 {
	switch {
	case a.failure != nil:
		return repair.FailureDigest(o, a.failure.Cause+" "+a.failure.Detail, c.Arguments)
	case a.CutNotice != "":
		return 0 // what was cut may have changed
	default:
		return repair.ResultDigest(a.Result.Value, a.Result.Content)
	}
}

// blocked is the reply to a call that the repair policy refuses.
func (c *call) blocked(decision repair.Decision) tool.Outcome {
	o := tool.Outcome{ID: c.id, Tool: c.Tool, Fixes: c.fixes}
	decision.Apply(&o)
	// Beside "verify", a "no" would seem to speak of the earlier call that may have run.
	if c.isWrite() && o.Action != tool.Verify {
		o.Executed = tool.NotExecuted
	}
	return o
}

package proxy

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"time"

	"toolproxy/internal/arguments"
	"toolproxy/internal/store"
	"toolproxy/internal/store/calls"
	"toolproxy/internal/tool"
)

// beginRecord gives a record to a call that may outlive its caller or be sent again.
func (c *call) beginRecord(ctx context.Context, mistake *tool.Failure) {
	c.caller, c.asRepair = ctx, c.forRepair()
	if c.IdempotencyKey == "" && !c.isWrite() && !c.mayBecomePending() {
		return
	}
	call := calls.Call{Client: c.Client, Key: c.IdempotencyKey}
	call.ID, call.Tool, call.Started, call.Deadline, call.Repeatable = c.id, c.Tool, c.telemetry.Start, c.deadline, true
	if c.IdempotencyKey != "" {
		call.Hash, call.HashAsSent = c.hashesForKey()
	}
	if t := c.entry; t != nil {
		call.Effect, call.DeclaredWrite = t.Effect, c.isWrite() && !t.AssumedWrite
		call.Wait, call.PageSize = cmp.Or(c.RespondWithin, t.RespondWithin, defaultWait), t.MaxResultBytes
		call.KeepFor = max(t.KeepResults, calls.MinLifetime)
		call.UpstreamKey = c.newUpstreamKey(cmp.Or(call.HashAsSent, call.Hash))
		call.Repeatable = !c.isWrite() || call.UpstreamKey != ""
		if call.UpstreamKey != "" && c.IdempotencyKey != "" {
			call.Version1UpstreamKey = c.upstreamKeyFor(c.IdempotencyKey)
		}
	}
	// An MCP task is polled by its id, so an identical task is a new one.
	if c.Session != "" && mistake == nil && !c.AsTask && (c.isWrite() || c.mayBecomePending()) {
		call.Repeat, call.Step, call.Repair = fmt.Sprintf("session %q %x", c.Session, c.asRepair.Hash), c.Step, c.asRepair.Ref()
		call.RepeatFor = max(call.KeepFor, c.catalog.config.Limits.SessionIdle)
		// A load balancer may hide that the first caller has timed out, so an identical write may be
		// its resend. On a bare MCP connection, identical calls are taken as meant.
		call.MayBeResend = c.isWrite() && !c.SessionIsConnection && c.entry.Repair.MaxRetries > 0
		call.WroteSince = func(since time.Time) bool { return c.proxy.sessions.WroteSince(ctx, call.Repair, since) }
	}
	c.record = c.proxy.calls.Begin(ctx, call)
}

// hashesForKey returns the call's hash, and if it differs, that of its arguments as
// they were sent, which no change of the config alters.
func (c *call) hashesForKey() (mended, asSent string) {
	hash := c.hash(nil)
	if c.parsed && (len(c.fixes) > 0 || c.entry != nil && c.entry.FixedArguments != nil) {
		sent := arguments.HashText(c.Tool, c.Arguments)
		if parsed, _, err := arguments.Parse(c.Arguments, nil, c.catalog.config.Limits.MaxJSONDepth); err == nil {
			sent = parsed.Hash(c.Tool, nil)
		}
		asSent = hex.EncodeToString(sent[:])
	}
	return hex.EncodeToString(hash[:]), asSent
}

// claimOrJoin answers a repeat with the outcome of the call that it repeats. It comes
// before the repair policy, so that waiting is never a loop.
func (c *call) claimOrJoin(ctx context.Context) (o tool.Outcome, isRepeat bool) {
	if c.record == nil {
		return tool.Outcome{}, false
	}
	wait := ctx
	if c.IdempotencyKey != "" || c.Session != "" {
		var cancel context.CancelFunc
		wait, cancel = c.whileJoining(ctx)
		defer cancel()
	}
	earlier, err := c.record.Claim(wait)
	switch {
	case err != nil:
		o = c.outcome(keyFailure(err))
		o.KeyMismatch = errors.Is(err, calls.ErrMismatch)
		o.Explain()
		return o, true
	case earlier == nil:
		return tool.Outcome{}, false
	}
	if c.isWrite() {
		c.telemetry.DuplicatePrevented()
	}
	if earlier.ID == "" { // a key of version 1
		earlier.ID, earlier.Tool = c.id, c.Tool
	}
	o = c.outcomeOfEarlier(earlier)
	o.Replayed = true
	return o, true
}

// whileJoining ends when the caller of a repeat will wait no longer.
func (c *call) whileJoining(ctx context.Context) (context.Context, context.CancelFunc) {
	if !c.AsTask {
		ctx = c.caller
	}
	if c.AsTask || !c.mayBecomePending() {
		return c.untilDeadline(ctx)
	}
	return context.WithTimeout(ctx, min(c.waitFor(c.entry.RespondWithin), time.Until(c.deadline)))
}

func (c *call) untilDeadline(ctx context.Context) (context.Context, context.CancelFunc) {
	if c.entry == nil {
		return context.WithTimeout(ctx, time.Second) // an unknown tool has no deadline
	}
	return context.WithDeadline(ctx, c.deadline)
}

func (c *call) outcomeOfEarlier(earlier *calls.Record) (o tool.Outcome) {
	sent := "The same call was sent before"
	if !earlier.Started.IsZero() {
		sent = "The same call was sent " + timeSince(earlier.Started) + " ago"
	}
	whose := "This is its outcome."
	switch found, confirmed := c.confirmLost(earlier); {
	case confirmed:
		o = c.outcome(found)
		c.proxy.calls.HandOut(c.Client, earlier)
	case !earlier.Running():
		o = c.proxy.handOut(c.caller, c.Client, earlier)
	case earlier.Left && c.mayBecomePending() && !c.AsTask:
		return stillRunning(earlier.Description)
	default:
		o, whose = earlier.Unknown("it is still running"), ""
		o.RepeatIsSafe, o.AssumedWrite = !c.KeyNamesReply, c.isAssumedWrite()
		o.Explain()
	}
	addNotice(&o, sentences(sent+", and was not run again.", whose))
	if !earlier.Left {
		o.UserMessage = "" // the first reply told the user, and a second message would read as a second failure
	}
	return o
}

// handOut returns the outcome of a call that has ended, or is lost. If the caller is
// there to take it, the same call is a new one from then on.
func (p *Proxy) handOut(ctx context.Context, client *tool.Client, ended *calls.Record) tool.Outcome {
	o := ended.Reply()
	if ctx.Err() == nil && p.calls.HandOut(client, ended) && (o.Executed == tool.MaybeExecuted || o.Status == tool.OK && ended.Effect == tool.Write) {
		p.sessions.Settle(ctx, ended.Repair, repairStatus(&o)) // only now does the model know
	}
	return o
}

// finish ends a call with its outcome. For a write that failed, executed says whether it ran.
func (c *call) finish(o tool.Outcome, executed tool.Executed) tool.Outcome {
	if c.record != nil {
		explainCancellation(&o, context.Cause(c.record.Context()), context.Cause(c.caller))
		c.record.End(o, executed)
	}
	c.end(&o)
	return o
}

// isFoundByRepeat reports whether the model, by sending the same call again, would reach this one's record.
func (c *call) isFoundByRepeat() bool { return c.record.FoundByRepeat() && !c.KeyNamesReply }

// inDoubt reports whether an earlier call may have sent this very write.
func (c *call) inDoubt() bool { return c.record != nil && c.record.InDoubt() }

func keyFailure(err error) answer {
	switch {
	case errors.Is(err, calls.ErrMismatch):
		return unsent(tool.Invalid(err.Error()))
	case errors.Is(err, calls.ErrShareFull):
		// Room comes back as keys expire, which may take hours, so no retry_after is given.
		return unsent(&tool.Failure{Type: tool.Quota, Cause: err.Error()})
	case errors.Is(err, calls.ErrTakenOver):
		return answer{failure: &tool.Failure{Type: tool.Transient, Cause: err.Error()}, executed: tool.MaybeExecuted}
	case errors.Is(err, store.ErrFull):
		return unsent(&tool.Failure{Type: tool.Transient, Cause: "the store that guards idempotency keys is full"})
	default:
		return unsent(&tool.Failure{Type: tool.Transient, Cause: "the store that guards idempotency keys is unavailable"})
	}
}

// upstreamKey is the value for the tool's idempotency_header. It follows the write:
// a repeat of one whose end is unknown carries the first one's.
func (c *call) upstreamKey() string {
	if c.record == nil {
		return c.newUpstreamKey("")
	}
	return c.record.UpstreamKey()
}

// newUpstreamKey depends on the hash of a keyed call's arguments too, so that a call
// which is corrected under its key is not taken for the one that the upstream refused.
func (c *call) newUpstreamKey(hash string) string {
	switch {
	case c.entry.IdempotencyHeader == "" || c.entry.Effect == tool.Read:
		return ""
	case c.IdempotencyKey == "":
		return c.upstreamKeyFor(rand.Text())
	default:
		return c.upstreamKeyFor(c.IdempotencyKey + " " + hash)
	}
}

// upstreamKeyFor hashes a key with its owner, so that two callers cannot collide
// upstream. The value has the form of a UUID, which some APIs insist on.
func (c *call) upstreamKeyFor(key string) string {
	id := sha256.Sum256(fmt.Appendf(nil, "%q %q %q", c.Client.Owner(), c.Tool, key))
	id[6], id[8] = id[6]&0x0f|0x40, id[8]&0x3f|0x80
	return fmt.Sprintf("%x-%x-%x-%x-%x", id[:4], id[4:6], id[6:8], id[8:10], id[10:16])
}

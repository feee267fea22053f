package proxy

import (
	"context"
	"errors"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"go.uber.org/zap"

	"toolproxy/internal/clock"
	"toolproxy/internal/config"
	"toolproxy/internal/jq"
	"toolproxy/internal/store/calls"
	"toolproxy/internal/tool"
)

// A write is looked for after each of these pauses, since a commit or a search
// index may lag. ConfirmFor bounds all the reads together.
var confirmPauses = [...]time.Duration{0, 500 * time.Millisecond, 1500 * time.Millisecond, 3 * time.Second}

const confirmFor = 15 * time.Second

// hasConfirm leaves out a passed request, which has no arguments, and a caller who may not make the read.
func (c *call) hasConfirm() bool {
	return c.entry.Confirm != nil && c.HTTP == nil && c.Client.May(c.entry.Confirm.Tool)
}

// confirmLost looks, for a repeat, for the effect of a write whose replica died before it could.
func (c *call) confirmLost(earlier *calls.Record) (a answer, found bool) {
	if !earlier.Lost() || earlier.Unsent || !c.isWrite() || earlier.Started.IsZero() {
		return answer{}, false
	}
	ctx, cancel := c.untilDeadline(c.caller)
	defer cancel()
	return c.confirm(ctx, earlier.Started)
}

// confirm looks for the effect of an unsure write, until its late reply comes.
// Finding nothing proves nothing.
func (c *call) confirm(ctx context.Context, started time.Time) (a answer, found bool) {
	if !c.hasConfirm() {
		return answer{}, false
	}
	ctx, cancel := context.WithTimeout(ctx, confirmFor)
	defer cancel()
	if c.late != nil {
		defer context.AfterFunc(c.late.arrived, cancel)()
	}
	for _, pause := range confirmPauses {
		if !clock.Sleep(ctx, pause) || ctx.Err() != nil {
			break
		}
		value, err := c.readBack(ctx, c.entry.Confirm, started)
		if err != nil && ctx.Err() == nil {
			c.proxy.telemetry.Log.Warn("confirm failed", zap.String("id", c.id), zap.String("tool", c.Tool), zap.Error(err))
		}
		if value != nil {
			t := *c.entry.Tool
			t.Select = nil // that is for the write's own reply
			a.Entry, _ = shape(ctx, &t, tool.Result{Value: value})
			a.source, a.rescued = tool.FromConfirm, tool.ByConfirm
			a.notice = c.Tool + " did not end cleanly, but " + c.entry.Confirm.Tool + " shows that it took effect. This is what that found. Do not send it again."
			return a, true
		}
	}
	return answer{}, false
}

// readBack runs the confirm read once, past the cache, and returns what shows the write, or nil.
// An error leaves out jq's own words, which may quote the arguments or the result.
func (c *call) readBack(ctx context.Context, confirm *config.Confirm, start time.Time) (jsontext.Value, error) {
	written := c.ownArguments().WithDefaults(c.entry.DefaultArguments).WithFixed(c.entry.FixedArguments).JSON()
	started := jsontext.Value(start.UTC().Format(`"` + time.RFC3339 + `"`))
	given, err := jq.First(ctx, confirm.Arguments, written, written, started)
	if err != nil {
		return nil, errors.New("confirm.arguments could not be applied")
	}
	read := c.another(ctx, confirm.Tool)
	defer read.releaseTool()
	if read.entry == nil || read.entry.Effect != tool.Read {
		return nil, errors.New("confirm.tool is no read tool")
	}
	whole := *read.entry.Tool
	whole.MaxResultBytes, whole.KeepResults, whole.Fallback, whole.Retry.MaxAttempts = 0, 0, "", 1
	read.entry = new(*read.entry)
	read.entry.Tool, read.Arguments, read.callerDeadline = &whole, given, true
	read.IdempotencyKey, read.Progress, read.Peer = "", nil, nil
	read.deadline, _ = ctx.Deadline()
	if read.readArguments(nil) != nil || read.prepare() != nil {
		return nil, errors.New("confirm.arguments do not fit " + confirm.Tool)
	}
	a := read.send(ctx)
	if a.failure != nil {
		return nil, errors.New(confirm.Tool + " failed as " + string(a.failure.Type))
	}
	value, err := jq.First(ctx, confirm.Found, a.Result.Value, written, started)
	if err != nil {
		return nil, errors.New("confirm.found could not be applied")
	}
	return value, nil
}

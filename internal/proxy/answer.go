package proxy

import (
	"slices"
	"strings"

	"toolproxy/internal/result"
	"toolproxy/internal/store/cache"
	"toolproxy/internal/tool"
	"toolproxy/internal/upstream/mcpclient"
)

// answer is what a call came to, before the repair policy has seen it.
type answer struct {
	cache.Entry // the result, unless there is a failure
	source      tool.Source
	notice      string     // why it is not from the tool just now
	keptNotice  string     // how to get a binary result
	next        *tool.Part // where a result that was kept goes on

	failure *tool.Failure
	// executed is how far the attempts got, taken together. Only a write tells it.
	executed tool.Executed
	// uncounted marks a failure that the proxy's own limits caused.
	uncounted bool
	// callersFault marks a failure that the caller caused, by hanging up or by a
	// short deadline of its own.
	callersFault bool
	// earlierMayHaveRun marks an idempotent call whose retry was refused, perhaps
	// because its first attempt had worked.
	earlierMayHaveRun bool
	// repeatIsSafe marks a write that may have run, and whose repeat would be given its outcome.
	repeatIsSafe bool

	attempts int
	// rescued is what saved the call, if it succeeded and would have failed otherwise.
	rescued tool.Rescue
}

func unsent(failure *tool.Failure) answer {
	return answer{failure: failure, executed: tool.NotExecuted}
}

// outcome words an answer as a reply.
func (c *call) outcome(a answer) tool.Outcome {
	var o tool.Outcome
	if a.failure == nil {
		o = succeeded(c.keep(a))
	} else {
		o = c.failed(a)
	}
	o.Notice = sentences(mcpclient.LostState(c.request), o.Notice)
	o.ID, o.Tool, o.Attempts, o.Fixes = c.id, c.Tool, a.attempts, c.fixes
	return o
}

func succeeded(a answer) tool.Outcome {
	o := tool.Outcome{
		Status:     tool.OK,
		Result:     a.Result.Value,
		Headers:    a.Result.Headers,
		Content:    a.Result.Content,
		Structured: a.Result.Structured,
		Meta:       a.Result.Meta,
		HTTP:       a.Result.HTTP,
		Truncated:  a.CutNotice != "",
		Source:     a.source,
		Notice:     sentences(a.notice, a.Result.Notice, a.CutNotice, a.keptNotice),
		Next:       a.next,
		Rescued:    a.rescued,
	}
	if count, isArray := result.Count(o.Result); isArray {
		o.Count = new(count)
	}
	if a.source != "" {
		o.Age = tool.Seconds(0)
		if !a.StoredAt.IsZero() {
			o.Age = tool.Seconds(a.Age())
		}
	}
	return o
}

func (c *call) failed(a answer) tool.Outcome {
	o := tool.Failed(a.failure)
	c.rule, o.Notice = a.failure.Rule, sentences(a.notice, o.Notice)
	if !c.isWrite() && !a.earlierMayHaveRun {
		return o
	}
	o.Executed, o.AssumedWrite = a.executed, c.isAssumedWrite()
	if o.Executed == tool.MaybeExecuted || o.Executed == tool.WasExecuted || c.isUnsure(a) {
		o.Action = tool.Verify
		o.RepeatIsSafe = a.repeatIsSafe || c.isUnsure(a) && c.entry.IdempotencyHeader != "" && c.isFoundByRepeat()
		if !a.failure.HasWait {
			o.RetryAfter = nil // a default wait would read as leave to repeat it
		}
	}
	return o
}

// addNotice adds to an outcome that is worded already. Of a call that has no
// result, the model reads the Message.
func addNotice(o *tool.Outcome, notice string) {
	if o.Status != tool.Pending {
		o.Notice = sentences(o.Notice, notice)
	}
	if o.Status != tool.OK {
		o.Message = sentences(o.Message, notice)
	}
}

func (c *call) isWrite() bool { return c.entry != nil && c.entry.Effect == tool.Write }

func (c *call) isAssumedWrite() bool { return c.entry != nil && c.entry.AssumedWrite }

// sentences joins those that are not empty.
func sentences(list ...string) string {
	return strings.Join(slices.DeleteFunc(list, func(s string) bool { return s == "" }), " ")
}

package telemetry

import (
	"sync"
	"time"

	"go.opentelemetry.io/otel/trace"
	"go.uber.org/zap"

	"toolproxy/internal/tool"
)

// Call follows one call from its start to its outcome.
type Call struct {
	Start time.Time
	// Label is the tool's name in metrics. It must come from a bounded set.
	Label string
	// Local marks a tool that the agent runs itself, whose time is not known here.
	Local bool

	t        *Telemetry
	caller   *tool.Client
	session  string
	keyed    bool
	trace    tool.Trace
	span     trace.Span // nil when tracing is off
	timeline *timeline
}

// StartCall begins to follow a call.
func (t *Telemetry) StartCall(call *tool.Call) Call {
	c := Call{Start: time.Now(), Label: UnknownTool, t: t, caller: call.Client, keyed: call.IdempotencyKey != "", timeline: &timeline{}}
	c.session = c.caller.WithoutCredentials(call.Session)
	c.startSpan(call.Trace)
	return c
}

// End records the call's outcome. Rule is what classified its failure, if anything.
func (c *Call) End(o *tool.Outcome, rule string) {
	record := c.finalRecord(o)
	if record.Late {
		c.endLate(o, record, rule)
	} else {
		c.answered(o, record, rule)
	}
	if record.Rescued != "" {
		c.t.rescued.WithLabelValues(c.Label, string(record.Rescued)).Inc()
	}
}

// answered records what the caller was told.
func (c *Call) answered(o *tool.Outcome, record *CallRecord, rule string) {
	c.count(o, record)
	c.log("call", o, record, rule)
	c.endSpan(record)
	if o.Replayed { // it has the id of the call that ran
		return
	}
	c.t.keep(record)
	if o.Status == tool.Error {
		c.t.keepFailure(RecentFailure{record, c.messageToKeep(o)})
	}
}

// messageToKeep leaves out a local tool's error text, which may hold the
// contents of a user's files.
func (c *Call) messageToKeep(o *tool.Outcome) string {
	if !c.Local {
		return o.Message
	}
	bare := *o
	bare.Detail = ""
	bare.Explain()
	return bare.Message
}

func (c *Call) count(o *tool.Outcome, record *CallRecord) {
	t := c.t
	t.calls.WithLabelValues(c.Label, record.outcome()).Inc()
	t.plotCall(c.Label, o.Status == tool.Error)
	if !c.Local {
		t.duration.WithLabelValues(c.Label).Observe(record.Duration / 1000)
	}
	if o.Replayed {
		t.replays.WithLabelValues(c.Label).Inc()
		return
	}
	if record.Repair != "" {
		t.repairs.WithLabelValues(c.Label, string(record.Repair)).Inc()
	}
	if o.Type == tool.Blocked && o.Action == tool.Verify { // it repeats a write that may have run
		c.DuplicatePrevented()
	}
	if o.Source != "" {
		t.sources.WithLabelValues(c.Label, string(o.Source)).Inc()
	}
	if len(o.Fixes) > 0 {
		t.mended.WithLabelValues(c.Label).Inc()
	}
	if o.Truncated {
		t.truncated.WithLabelValues(c.Label).Inc()
	}
}

// logFields are reused, as a line's fields take more memory than all else that a call leaves here.
var logFields = sync.Pool{New: func() any { return new([20]zap.Field) }}

// log writes a line that holds no arguments and no result, nor any text that could quote them.
func (c *Call) log(message string, o *tool.Outcome, r *CallRecord, rule string) {
	level := zap.InfoLevel
	if r.Status == tool.Error {
		level = zap.WarnLevel
	}
	line := c.t.Log.Check(level, message)
	if line == nil {
		return
	}
	room := logFields.Get().(*[20]zap.Field)
	defer logFields.Put(room)
	fields := append(room[:0],
		zap.String("id", r.ID), zap.String("tool", r.Tool), zap.String("outcome", r.outcome()),
		zap.Int("attempts", r.Attempts), zap.Float64("duration_ms", r.Duration))
	optional := func(key, value string) {
		if value != "" {
			fields = append(fields, zap.String(key, value))
		}
	}
	optional("client", r.Client)
	optional("user", r.User)
	optional("session", r.Session)
	optional("action", string(r.Action))
	optional("executed", string(r.Executed))
	optional("repair", string(r.Repair))
	optional("source", string(r.Source))
	optional("rescued", string(r.Rescued))
	optional("rule", rule)
	optional("trace_id", c.traceID())
	if r.Cause != "" {
		optional("cause", o.Cause) // the record's may be cut
	}
	if r.UpstreamStatus != 0 {
		fields = append(fields, zap.Int("upstream_status", r.UpstreamStatus))
	}
	if o.Replayed {
		fields = append(fields, zap.Bool("replayed", true))
	}
	line.Write(fields...)
}

// Attempt follows one attempt.
type Attempt struct {
	// Trace is the context to pass to the upstream.
	Trace tool.Trace

	t        *Telemetry
	upstream string
	span     trace.Span
	timeline *timeline
	record   AttemptRecord
}

// StartAttempt begins to follow the call's attempt with the given number.
func (c *Call) StartAttempt(upstream string, number int) Attempt {
	a := Attempt{Trace: c.trace, t: c.t, upstream: upstream, timeline: c.timeline}
	a.record = AttemptRecord{Waits: c.timeline.takeWaits(), Time: time.Now(), Upstream: upstream}
	a.startSpan(c.span, number)
	return a
}

// End records how the attempt ended. One that was cancelled, by a hang-up or by
// a hedge that won, says nothing of the upstream.
func (a *Attempt) End(failure *tool.Failure, cancelled bool) {
	outcome := "ok"
	if failure != nil && cancelled {
		outcome = "cancelled"
	} else if failure != nil {
		outcome = string(failure.Type)
	}
	a.t.attempts.WithLabelValues(a.upstream, outcome).Inc()
	a.endSpan(failure, outcome)
	a.record.Outcome, a.record.Duration = outcome, milliseconds(time.Since(a.record.Time))
	if failure != nil {
		a.record.Status, a.record.Cause = failure.Status, causeToKeep(failure)
	}
	a.timeline.add(a.record)
}

// causeToKeep leaves out the cause of an MCP server's refusal, which has no
// status and may quote an argument.
func causeToKeep(failure *tool.Failure) string {
	if failure.Type == tool.InvalidRequest && failure.Status == 0 {
		return ""
	}
	return keptText(failure.Cause)
}

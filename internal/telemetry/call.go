package telemetry

import (
	"cmp"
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
	client   string
	session  string
	trace    tool.Trace
	span     trace.Span // nil when tracing is off
	timeline *timeline
}

// StartCall begins to follow a call.
func (t *Telemetry) StartCall(call *tool.Call) Call {
	c := Call{Start: time.Now(), Label: UnknownTool, t: t, client: call.Client.Name, session: call.Session, timeline: &timeline{}}
	c.startSpan(call.Trace)
	return c
}

// End records the call's outcome. Rule is what classified its failure, if anything.
func (c *Call) End(o *tool.Outcome, rule string) {
	elapsed := time.Since(c.Start)
	outcome := cmp.Or(string(o.Type), string(o.Status), string(tool.OK))
	repairState := repairStateOf(o)
	c.count(o, outcome, repairState, elapsed)
	c.log(o, outcome, repairState, rule, elapsed, c.endListening(o))
	c.endSpan(o, repairState)
	if !o.Replayed { // a replay has the id of the call that ran
		c.keep(o, repairState, elapsed)
	}
	if o.Status == tool.Error && !o.Replayed {
		c.t.recent.add(RecentFailure{
			Time: time.Now(), ID: o.ID, Client: c.client, Session: c.session, Tool: o.Tool,
			Type: o.Type, Action: o.Action, Attempts: o.Attempts, Repair: repairState, Message: c.messageToKeep(o),
		})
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

// recovered is a repair state in metrics and logs only: a reply has no need of it.
const recovered tool.RepairState = "recovered"

func repairStateOf(o *tool.Outcome) tool.RepairState {
	switch {
	case o.Replayed:
		return ""
	case o.Repair != nil:
		return o.Repair.State
	case o.Recovered:
		return recovered
	default:
		return ""
	}
}

func (c *Call) count(o *tool.Outcome, outcome string, repairState tool.RepairState, elapsed time.Duration) {
	t := c.t
	t.calls.WithLabelValues(c.Label, outcome).Inc()
	if !c.Local {
		t.duration.WithLabelValues(c.Label).Observe(elapsed.Seconds())
	}
	if o.Replayed {
		t.replays.WithLabelValues(c.Label).Inc()
		return
	}
	if repairState != "" {
		t.repairs.WithLabelValues(c.Label, string(repairState)).Inc()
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

// log writes the call's one line. It holds no arguments and no result, nor any
// text that could quote them.
func (c *Call) log(o *tool.Outcome, outcome string, repairState tool.RepairState, rule string, elapsed time.Duration, late bool) {
	level := zap.InfoLevel
	if o.Status == tool.Error {
		level = zap.WarnLevel
	}
	line := c.t.Log.Check(level, "call")
	if line == nil {
		return
	}
	fields := append(make([]zap.Field, 0, 16),
		zap.String("id", o.ID), zap.String("tool", o.Tool), zap.String("outcome", outcome),
		zap.Int("attempts", o.Attempts), zap.Float64("duration_ms", milliseconds(elapsed)))
	optional := func(key, value string) {
		if value != "" {
			fields = append(fields, zap.String(key, value))
		}
	}
	optional("client", c.client)
	optional("session", c.session)
	optional("action", string(o.Action))
	optional("executed", string(o.Executed))
	optional("repair", string(repairState))
	optional("source", string(o.Source))
	optional("rule", rule)
	optional("trace_id", c.traceID())
	if o.Type != tool.InvalidRequest {
		optional("cause", o.Cause)
	}
	if o.UpstreamStatus != 0 {
		fields = append(fields, zap.Int("upstream_status", o.UpstreamStatus))
	}
	if o.Replayed {
		fields = append(fields, zap.Bool("replayed", true))
	}
	if late {
		fields = append(fields, zap.Bool("late", true))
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

package telemetry

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"toolproxy/internal/tool"
)

// maxKeptText bounds each name and cause, and so the memory of the history.
const maxKeptText = 256

// recovered is a repair state in metrics and logs only: a reply has no need of it.
const recovered tool.RepairState = "recovered"

// CallRecord is the reply of GET /v1/calls/{id}. That holds no arguments and no
// result, nor any text that could quote them. A record never changes once it is kept.
type CallRecord struct {
	ID       string    `json:"id"`
	Tool     string    `json:"tool"`
	Client   string    `json:"client,omitzero"`
	User     string    `json:"user,omitzero"`
	Session  string    `json:"session,omitzero"`
	Time     time.Time `json:"time"`
	Duration float64   `json:"duration_ms"`

	Status         tool.Status      `json:"status"`
	Type           tool.Type        `json:"type,omitzero"`
	Action         tool.Action      `json:"action,omitzero"`
	Executed       tool.Executed    `json:"executed,omitzero"`
	Source         tool.Source      `json:"source,omitzero"`
	UpstreamStatus int              `json:"upstream_status,omitzero"`
	Repair         tool.RepairState `json:"repair,omitzero"`
	Rescued        tool.Rescue      `json:"rescued,omitzero"`
	Cause          string           `json:"cause,omitzero"`
	// Listening marks a write whose caller was told that it may have run, while
	// its reply is awaited. Late marks the record of how it then ended.
	Listening bool `json:"listening,omitzero"`
	Late      bool `json:"late,omitzero"`

	Attempts int             `json:"attempts"`
	History  []AttemptRecord `json:"history"`
	// Waits are those that no attempt followed.
	Waits []Wait `json:"waits,omitempty"`

	// Owner is who may read the record, beside an admin.
	Owner string `json:"-"`
	// Mistake is the cause of an invalid_request. It may quote an argument, so only the panel shows it.
	Mistake string `json:"-"`
}

func (c *Call) record(o *tool.Outcome) CallRecord {
	r := CallRecord{
		ID: o.ID, Tool: keptText(o.Tool), Time: c.Start, Duration: milliseconds(time.Since(c.Start)),
		Owner: c.caller.Owner(), Client: c.caller.Name, User: c.caller.WithoutCredentials(c.caller.User), Session: keptText(c.session),
		Status: o.Status, Type: o.Type, Action: o.Action, Executed: o.Executed, Source: o.Source,
		UpstreamStatus: o.UpstreamStatus, Repair: repairStateOf(o), Attempts: o.Attempts,
	}
	if o.Type == tool.InvalidRequest {
		r.Mistake = keptText(o.Cause)
	} else {
		r.Cause = keptText(o.Cause)
	}
	return r
}

// recordSoFar returns the record of a call that is still running.
func (c *Call) recordSoFar(o *tool.Outcome) *CallRecord {
	r := c.record(o)
	c.timeline.mu.Lock()
	defer c.timeline.mu.Unlock()
	r.History = inStartOrder(slices.Clone(c.timeline.attempts))
	return &r
}

// finalRecord ends the timeline.
func (c *Call) finalRecord(o *tool.Outcome) *CallRecord {
	t := c.timeline
	t.mu.Lock()
	defer t.mu.Unlock()
	t.ended, t.final = true, c.record(o)
	r := &t.final
	r.History, r.Waits, r.Late = inStartOrder(t.attempts), t.waits, t.listening
	// A late success rescues a call only if a repeat can collect its result.
	if o.Status == tool.OK && !o.Replayed && (!r.Late || c.session != "" || c.keyed) {
		r.Rescued = o.Rescued
	}
	return r
}

// Pending records that a call goes on without its caller. Its end replaces that.
func (c *Call) Pending(id, toolName string) {
	c.t.keep(c.recordSoFar(&tool.Outcome{ID: id, Tool: toolName, Status: tool.Pending}))
}

// outcome is ok, pending or the failure's type.
func (r *CallRecord) outcome() string {
	return cmp.Or(string(r.Type), string(r.Status), string(tool.OK))
}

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

// keptText cuts a long text, and lets go of the rest of it.
func keptText(text string) string {
	if len(text) <= maxKeptText {
		return text
	}
	return strings.Clone(strings.ToValidUTF8(text[:maxKeptText], ""))
}

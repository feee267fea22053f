package tool

import (
	"math"
	"time"

	"github.com/go-json-experiment/json/jsontext"
)

// Status says whether a call worked.
type Status string

const (
	OK    Status = "ok"
	Error Status = "error"
	// Pending is a call that is still running. Its Message says how to collect it.
	Pending Status = "pending"
)

// Executed says whether a failed write ran. Empty means that the question does
// not arise, or that the tool itself reported the failure.
type Executed string

const (
	NotExecuted   Executed = "no"
	MaybeExecuted Executed = "unknown"
	WasExecuted   Executed = "yes"
)

// Source says where a result came from, when not from the tool just now.
type Source string

const (
	FromCache    Source = "cache"
	FromStale    Source = "stale"
	FromFallback Source = "fallback"
	// FromConfirm is what a write's confirm read found, when the write's own reply was lost.
	FromConfirm Source = "confirmed"
)

// Rescue says what saved a call that would have failed without the proxy.
type Rescue string

const (
	ByRetry     Rescue = "retry"
	ByWait      Rescue = "wait"
	ByMend      Rescue = "mend"
	ByFallback  Rescue = "fallback"
	ByStale     Rescue = "stale"
	ByHedge     Rescue = "hedge"
	ByLateReply Rescue = "late_reply"
	ByConfirm   Rescue = "confirm"
)

// RepairState is what the repair policy made of a failure.
type RepairState string

const (
	RepairRetry     RepairState = "retry"
	RepairAborted   RepairState = "aborted"
	RepairBlocked   RepairState = "blocked"
	RepairNoSession RepairState = "no_session"
)

// Repair is the repair policy's part of a reply.
type Repair struct {
	State   RepairState `json:"state"`
	Attempt int         `json:"attempt,omitzero"`
	Max     int         `json:"max,omitzero"`
	Note    string      `json:"note,omitzero"`
}

// Part names a part of a kept result. Its JSON form is the arguments of toolproxy_result.
type Part struct {
	ID     string `json:"id"`
	Path   string `json:"path,omitzero"` // a JSON Pointer
	Search string `json:"search,omitzero"`
	Offset int    `json:"offset,omitzero"`
}

// Outcome is how a call ended. Its JSON form is the reply of POST /v1/invoke.
type Outcome struct {
	ID     string `json:"id"`
	Status Status `json:"status"`
	Tool   string `json:"tool,omitzero"`

	Result    jsontext.Value    `json:"result,omitzero"`
	Count     *int              `json:"count,omitzero"`
	Headers   map[string]string `json:"headers,omitempty"`
	Truncated bool              `json:"truncated,omitzero"`
	Source    Source            `json:"source,omitzero"`
	Age       *float64          `json:"age,omitzero"`
	Notice    string            `json:"notice,omitzero"`
	Next      *Part             `json:"next,omitzero"`

	Type           Type           `json:"type,omitzero"`
	Action         Action         `json:"action,omitzero"`
	RetryAfter     *float64       `json:"retry_after,omitzero"`
	Message        string         `json:"message,omitzero"`
	Detail         string         `json:"detail,omitzero"`
	UserMessage    string         `json:"user_message,omitzero"`
	Executed       Executed       `json:"executed,omitzero"`
	UpstreamStatus int            `json:"upstream_status,omitzero"`
	UpstreamBody   jsontext.Value `json:"upstream_body,omitzero"`
	Repair         *Repair        `json:"repair,omitzero"`

	Attempts int      `json:"attempts"`
	Fixes    []string `json:"fixes,omitempty"`
	Replayed bool     `json:"replayed,omitzero"`
	// Cancelled marks the failure of a call that its client cancelled.
	Cancelled bool `json:"cancelled,omitzero"`

	// Cause is what failed in the proxy's own words; Explain builds Message from it.
	Cause string `json:"-"`
	// Advice replaces the stock order in Message: see Failure.
	Advice string `json:"-"`
	// HTTP is the upstream's own reply to a request that was passed through.
	HTTP *HTTPReply `json:"-"`
	// Rescued is empty unless the call succeeded, and would have failed without the proxy.
	Rescued Rescue `json:"-"`
	// SchemaFinding is what the tool's schema had against a call that was sent, and failed.
	SchemaFinding string `json:"-"`
	// AssumedWrite marks the failure of a tool that is a write only for lack of hints.
	AssumedWrite bool `json:"-"`
	// Recovered marks the success of a call that had been failing in its session.
	Recovered bool `json:"-"`
	// RepeatIsSafe marks a write that may have run, and that the same call, sent again, would not run twice.
	RepeatIsSafe bool `json:"-"`
	// TimedOut marks the failure of a call whose last attempt got no reply in time.
	TimedOut bool `json:"-"`
	// KeyMismatch marks the refusal of an idempotency key that another call has used.
	KeyMismatch bool `json:"-"`
	// Content, Structured and Meta carry an MCP tool's reply to the front doors
	// that can show more than Result: see the type Result.
	Content    jsontext.Value `json:"-"`
	Structured bool           `json:"-"`
	Meta       jsontext.Value `json:"-"`
	// ErrorData is the structuredContent of an MCP tool's error.
	ErrorData jsontext.Value `json:"-"`
}

// Failed returns the outcome of a call that ended in f. Its Message is written
// last, by Explain, since the repair policy may still change the action.
func Failed(f *Failure) Outcome {
	outcome := Outcome{
		Status:         Error,
		HTTP:           f.HTTP,
		Type:           f.Type,
		Action:         f.Handling().Action,
		Cause:          f.Cause,
		Advice:         f.Advice,
		TimedOut:       f.TimedOut,
		Detail:         f.Detail,
		UpstreamStatus: f.Status,
		UpstreamBody:   valueOf(f.Body),
		Notice:         f.Notice,
		Content:        valueOf(f.Content),
		ErrorData:      valueOf(f.Structured),
		Meta:           valueOf(f.Meta),
	}
	if f.Type == InvalidRequest && f.Advice == "" && f.Delivery != Unsent && f.Delivery != Refused {
		outcome.Advice = GoByTheError // the tool ran, so the call may have been right
	}
	if wait := f.SuggestedWait(); wait > 0 || f.HasWait {
		outcome.RetryAfter = Seconds(wait)
	}
	return outcome
}

// valueOf is nil for no text, which leaves the member out of a reply.
func valueOf(text string) jsontext.Value {
	if text == "" {
		return nil
	}
	return jsontext.Value(text)
}

// Seconds returns d as replies give it: rounded up to the millisecond, so that
// nobody who waits that long comes back early.
func Seconds(d time.Duration) *float64 {
	seconds := math.Ceil(float64(d)/float64(time.Millisecond)) / 1000
	return &seconds
}

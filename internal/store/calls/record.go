package calls

import (
	"cmp"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"toolproxy/internal/repair"
	"toolproxy/internal/tool"
)

const recordVersion = 2

type state string

const (
	running state = "running"
	done    state = "done"
	// free has ended, and a repeat runs afresh. It stays for freeLifetime, to give its
	// outcome to the repeats that waited for it, and to turn away a claim that arrives late.
	free state = "free"
	// unreadable is damaged or from a newer release. It is never overwritten.
	unreadable state = "unreadable"
)

const (
	freeLifetime = 10 * time.Second
	// A replica renews the lease of each running call. Once it lapses, a repeat that is
	// safe to send takes over. Only after lostAfter more is anyone told that the call is lost.
	renewEvery = time.Second
	leaseTime  = 3 * time.Second
	lostAfter  = 5 * time.Second
)

// Description is what a record says of its call from the start.
type Description struct {
	ID       string      `json:"id,omitzero"`
	Tool     string      `json:"tool,omitzero"`
	Effect   tool.Effect `json:"effect,omitzero"`
	Started  time.Time   `json:"started,omitzero"`
	Deadline time.Time   `json:"deadline,omitzero"`

	// Hash is that of the tool and its mended arguments. HashAsSent, if it differs,
	// still matches a repeat after a reload has changed how they are mended.
	Hash       string `json:"call,omitzero"`
	HashAsSent string `json:"as_sent,omitzero"`
	// Repeat is the session and the arguments by which a call with no key finds this one.
	Repeat string     `json:"repeat,omitzero"`
	Step   string     `json:"step,omitzero"`
	Repair repair.Ref `json:"repair,omitzero"`

	// Repeatable says that sending it twice does no harm: it is no write, or the
	// upstream drops a request that repeats UpstreamKey.
	Repeatable  bool   `json:"repeatable,omitzero"`
	UpstreamKey string `json:"upstream_key,omitzero"`

	// Wait is how long one request to collect it waits.
	Wait     time.Duration `json:"wait,omitzero"`
	PageSize int           `json:"page_size,omitzero"` // the tool's max_result_bytes
}

// Record is how a call stands.
type Record struct {
	Version int    `json:"v"`
	State   state  `json:"state"`
	Runner  string `json:"owner"` // the process and the call
	Description

	Lease    time.Time `json:"lease,omitzero"`
	Revision int       `json:"revision,omitzero"`
	// Unsent marks a call that is waiting, and has not run.
	Unsent bool `json:"unsent,omitzero"`
	// Left says that its caller went without the outcome, which nobody has had since.
	Left bool `json:"left,omitzero"`
	// Listening marks a write whose caller was told that it may have run.
	Listening bool `json:"listening,omitzero"`
	// Cancel is how another replica asks it to stop.
	Cancel bool `json:"cancel,omitzero"`

	Ended tool.Status `json:"ended,omitzero"`
	// Executed is that of a write that failed. A running one has it as unknown if
	// an earlier call may have sent it.
	Executed tool.Executed `json:"executed,omitzero"`
	StoredOutcome

	here *Running // set if this replica runs it
	gone bool     // its caller has hung up, though the call has yet to notice
	lost bool     // its replica has died
}

// StoredOutcome is an outcome, with the parts that its own JSON leaves out.
type StoredOutcome struct {
	Outcome    *tool.Outcome   `json:"outcome,omitzero"`
	Cause      string          `json:"cause,omitzero"`
	Advice     string          `json:"advice,omitzero"`
	Content    jsontext.Value  `json:"content,omitzero"`
	Structured bool            `json:"structured,omitzero"`
	ErrorData  jsontext.Value  `json:"error_data,omitzero"`
	Meta       jsontext.Value  `json:"meta,omitzero"`
	HTTP       *tool.HTTPReply `json:"http,omitzero"`

	SchemaFinding string `json:"schema_finding,omitzero"`
	AssumedWrite  bool   `json:"assumed_write,omitzero"`
	RepeatIsSafe  bool   `json:"repeat_is_safe,omitzero"`
	TimedOut      bool   `json:"timed_out,omitzero"`
}

func storedOutcomeOf(o tool.Outcome) StoredOutcome {
	s := StoredOutcome{&o, o.Cause, o.Advice, o.Content, o.Structured, o.ErrorData, o.Meta, o.HTTP, o.SchemaFinding, o.AssumedWrite, o.RepeatIsSafe, o.TimedOut}
	if o.HTTP.IsStream() { // only the first caller can read it
		s.HTTP = &tool.HTTPReply{Status: o.HTTP.Status, Header: o.HTTP.Header, Streamed: true}
	}
	return s
}

// withoutResult keeps only how the call ended, for a store that has no room for more.
func (s StoredOutcome) withoutResult() StoredOutcome {
	o := *s.Outcome
	if o.UpstreamBody = nil; o.Status == tool.OK {
		o.Result, o.Count, o.Headers, o.Next, o.Truncated = jsontext.Value("null"), nil, nil, nil, true
		o.Notice = "The call ran and succeeded, but its result could not be kept. Do not run it again."
	}
	s.Outcome, s.Content, s.Structured, s.ErrorData, s.Meta, s.HTTP = &o, nil, false, nil, nil, nil
	return s
}

// Running reports whether the call has yet to end.
func (rec *Record) Running() bool { return rec.State == running && !rec.lost }

// Lost reports whether the call's replica died before it ended.
func (rec *Record) Lost() bool { return rec.lost }

// Reply returns the outcome of a call that is not Running, or what is known in its place.
func (rec *Record) Reply() tool.Outcome {
	s := rec.StoredOutcome
	switch {
	case s.Outcome != nil:
	case rec.Ended == tool.OK:
		s = StoredOutcome{Outcome: &tool.Outcome{ID: rec.ID, Tool: rec.Tool, Status: tool.OK}}.withoutResult()
	case rec.State == unreadable:
		return rec.Unknown("this idempotency key has a record that this release of the proxy cannot read")
	case rec.State == running:
		return rec.Unknown("the replica that was running it was lost, and its outcome with it")
	default:
		return rec.Unknown("it was started, but its outcome was lost")
	}
	o := *s.Outcome
	o.Cause, o.Advice, o.HTTP = s.Cause, s.Advice, s.HTTP
	o.Content, o.Structured, o.ErrorData, o.Meta = s.Content, s.Structured, s.ErrorData, s.Meta
	o.SchemaFinding, o.AssumedWrite, o.RepeatIsSafe, o.TimedOut = s.SchemaFinding, s.AssumedWrite, s.RepeatIsSafe, s.TimedOut
	return o
}

// Unknown is the outcome of a call whose end cannot be learnt, for the given cause.
func (rec *Record) Unknown(cause string) tool.Outcome {
	o := tool.Failed(&tool.Failure{Type: tool.Transient, Cause: cause})
	o.ID, o.Tool = rec.ID, rec.Tool
	switch {
	case rec.Effect != tool.Write && rec.Effect != "":
	case rec.lost && rec.Unsent:
		o.Executed = tool.NotExecuted
	default:
		o.Executed, o.Action = tool.MaybeExecuted, tool.Verify
	}
	o.Explain()
	return o
}

// inDoubt reports whether the call is a write that may have run, and whose end nobody knows.
func (rec *Record) inDoubt() bool {
	return rec.Executed == tool.MaybeExecuted || rec.State == running && !rec.Unsent && cmp.Or(rec.Effect, tool.Write) == tool.Write
}

// isDead reports whether the process that ran the call has stopped tending it, for grace or more.
func (r *Records) isDead(rec *Record, grace time.Duration) bool {
	if rec.State != running || rec.here != nil {
		return false
	}
	if r.alone {
		return !strings.HasPrefix(rec.Runner, r.process)
	}
	return time.Since(rec.Lease) >= grace
}

// encode returns nil if the outcome holds something that is not JSON.
func (rec Record) encode() []byte {
	rec.Version = recordVersion
	data, err := json.Marshal(rec, verbatim)
	if err != nil {
		return nil
	}
	return data
}

// decode reads the record of one of a client's calls. No value reads as free.
func (r *Records) decode(client *tool.Client, data []byte) *Record {
	rec := &Record{State: free}
	if data == nil {
		return rec
	}
	if json.Unmarshal(data, rec, verbatim) != nil || rec.Version != recordVersion {
		rec = r.decodeVersion1(client, data)
	}
	if rec.State != running && rec.State != free && (rec.State != done || rec.Outcome == nil && rec.Ended == "") {
		rec = &Record{State: unreadable}
	}
	rec.lost = r.isDead(rec, lostAfter)
	return rec
}

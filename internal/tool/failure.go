package tool

import (
	"cmp"
	"time"
)

// Type is the kind of a failure.
type Type string

const (
	Transient      Type = "transient"
	RateLimit      Type = "rate_limit"
	Server         Type = "server"
	Auth           Type = "auth"
	CircuitOpen    Type = "circuit_open"
	Quota          Type = "quota"
	InvalidRequest Type = "invalid_request"
	Blocked        Type = "blocked"
	Unknown        Type = "unknown"
)

// Types lists every Type, in the order that the docs give them.
var Types = []Type{Transient, RateLimit, Server, Auth, CircuitOpen, Quota, InvalidRequest, Blocked, Unknown}

// Action is what the agent should do about a failure.
type Action string

const (
	Retry    Action = "retry"
	Wait     Action = "wait"
	Stop     Action = "stop"
	Fallback Action = "fallback"
	Fix      Action = "fix"
	AskUser  Action = "ask_user"
	Verify   Action = "verify"
	Log      Action = "log"
)

// Handling is how the proxy treats one Type.
type Handling struct {
	Action       Action
	DefaultWait  time.Duration // suggested to the agent when the upstream states no wait
	Retried      bool
	TripsBreaker bool
	MayFallBack  bool // a fallback tool or a stale result may answer instead
}

var handling = map[Type]Handling{
	Transient:      {Action: Retry, Retried: true, TripsBreaker: true, MayFallBack: true},
	RateLimit:      {Action: Wait, DefaultWait: 10 * time.Second, Retried: true, MayFallBack: true},
	Server:         {Action: Retry, DefaultWait: 5 * time.Second, Retried: true, TripsBreaker: true, MayFallBack: true},
	Auth:           {Action: Stop},
	CircuitOpen:    {Action: Fallback, MayFallBack: true},
	Quota:          {Action: Stop, MayFallBack: true},
	InvalidRequest: {Action: Fix},
	Blocked:        {Action: AskUser},
	Unknown:        {Action: Log},
}

// Handling returns how the proxy treats failures of this type.
func (t Type) Handling() Handling { return handling[t] }

// Delivery is how far a failed attempt got. It decides whether a write may be
// sent again.
type Delivery int

const (
	// Uncertain is a timeout, a lost reply, or a status that is no refusal. It is
	// the zero value, so that a forgotten case never sends a write twice.
	Uncertain Delivery = iota
	// Unsent means that no byte of the request left the proxy.
	Unsent
	// Refused is a status or a protocol error which means that the call did not run.
	Refused
	// Reported means that the tool ran and told of its own failure, in a 2xx
	// body or MCP's isError.
	Reported
	// Completed means that the upstream succeeded, but its reply was of no use.
	Completed
)

// Failure is one failed attempt or call.
type Failure struct {
	Type     Type
	Delivery Delivery
	// Status is the upstream's HTTP status, or 0 if none came.
	Status int
	// Cause is what happened in the proxy's own words, such as "HTTP 503" or
	// "the connection was refused". It holds no upstream text and no URL.
	Cause string
	// Detail is the upstream's own reason. It is untrusted.
	Detail string
	// Body is the upstream's whole reply as a JSON value, masked. It is untrusted.
	Body string
	// Content, Structured and Meta are an MCP tool's error as it came, in JSON: its
	// array of content blocks, its structuredContent and its _meta.
	Content, Structured, Meta string
	// Notice is the proxy's own note beside the failure, such as that the server restarted.
	Notice string
	// Wait is the time that the upstream asked for; HasWait tells a stated
	// zero from none.
	Wait    time.Duration
	HasWait bool
	// TimedOut means that no reply came in the time allowed.
	TimedOut bool
	// Outstanding means that the upstream is still working on an earlier request
	// like this one, such as one with the same idempotency key.
	Outstanding bool
	// Action, if set, replaces the type's own.
	Action Action
	// Advice replaces the message's stock sentences for this type, where they
	// would be untrue. It holds no upstream text.
	Advice string
	// Guessed means that the type comes from the reply's words, and not from its
	// status, its headers or the operator's rule. It is good for advice, and must
	// not resend a write or hold up another call.
	Guessed bool
	// Rule names what decided the type, for `toolproxy explain` and the log.
	Rule string
	// HTTP is the reply, if one came to a request that was passed through.
	HTTP *HTTPReply
}

// Invalid is the failure of a call that the proxy did not send because the
// caller has something to fix.
func Invalid(cause string) *Failure {
	return &Failure{Type: InvalidRequest, Delivery: Unsent, Cause: cause}
}

// Handling is that of the failure's type, unless its own action says that retrying will not help.
func (f *Failure) Handling() Handling {
	h := f.Type.Handling()
	if h.Action = cmp.Or(f.Action, h.Action); h.Action == Log {
		h.Retried, h.DefaultWait = false, 0
	}
	return h
}

// SuggestedWait is the wait to pass on to the agent: the stated one, else the
// type's default, which may be zero.
func (f *Failure) SuggestedWait() time.Duration {
	if f.HasWait {
		return f.Wait
	}
	return f.Handling().DefaultWait
}

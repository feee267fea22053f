package tool

import (
	"errors"
	"math/rand/v2"
	"time"
)

// ErrCancelled is the cause with which a call's context ends when its client says
// that it no longer wants the call. A mere hang-up does not stop a write that was sent.
var ErrCancelled = errors.New("its client cancelled it")

// Call is one request to run a tool, from any front door.
type Call struct {
	Client *Client
	Tool   string
	// Arguments is the text that the model sent. It need not be valid JSON yet;
	// empty means that it sent none.
	Arguments []byte
	// Session is the conversation. Without one, failures are not counted.
	Session string
	// SessionIsConnection says that the caller named no session, and Session is
	// only its stdio connection or Mcp-Session-Id, which may carry many conversations.
	SessionIsConnection bool
	// Step joins the calls of one model reply. Empty makes the call a step of its own.
	Step string
	// GuardWithoutSession asks for the part of the repair policy that needs no
	// session: advice on repeated failures, and no resend of a write that may have run.
	GuardWithoutSession bool
	IdempotencyKey      string
	// KeyNamesReply says that the key came with a model's whole reply. It tells a resend of
	// that reply, but not the model's own repeat in a later one, which has another key.
	KeyNamesReply bool
	// Deadline shortens the tool's own deadline. Zero leaves it.
	Deadline time.Duration
	// RespondWithin, if not zero, replaces the tool's respond_within.
	RespondWithin time.Duration
	// AsTask answers the call at once as pending, and keeps its outcome for collection.
	AsTask bool
	// Refusal is why a front door knows that the call must not run, such as a
	// reply cut off by a token limit. The call fails with it as invalid_request.
	Refusal string
	Trace   Trace
	// Progress, if set, hears an MCP upstream's progress notices.
	Progress func(Progress)
	// Peer is the MCP client that made the call, or nil.
	Peer *Peer
	// HTTP is set for a request that is passed through. The proxy fills in Tool and Arguments from it.
	HTTP *HTTPRequest
}

// Trace is a W3C trace context, as its two headers spell it.
type Trace struct {
	Parent string
	State  string
}

// Progress is how far a running call has come.
type Progress struct {
	Done    float64
	Total   float64 // 0 if unknown
	Message string
}

// Hash identifies "the same call": one tool with the same arguments, whatever
// their key order or spacing.
type Hash [32]byte

// NewID returns an id by which to find a call in logs, traces and /debug.
func NewID() string {
	const digits = "0123456789abcdefghjkmnpqrstvwxyz"
	id := [14]byte{'c', '_'}
	random := rand.Uint64()
	for i := 2; i < len(id); i++ {
		id[i] = digits[random%32]
		random /= 32
	}
	return string(id[:])
}

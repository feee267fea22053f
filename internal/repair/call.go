package repair

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"hash/fnv"

	"toolproxy/internal/tool"
)

// SessionID names a conversation. Client is its caller's tool.Client.Owner, so
// two clients never share one, nor do two users.
type SessionID struct{ Client, Session string }

// SessionOf returns the id of a caller's session.
func SessionOf(c *tool.Client, session string) SessionID { return SessionID{c.Owner(), session} }

// Call is what the policy needs to know of a call.
type Call struct {
	Session SessionID
	// SessionIsConnection says that the caller did not name the session.
	SessionIsConnection bool
	// GuardWithoutSession follows a call whose Session names only its caller.
	// TraceID may then tell that caller's conversations apart.
	GuardWithoutSession bool
	TraceID             string
	// Unlisted keeps the session out of Blocked, since its id may not be shown.
	Unlisted bool

	// Step joins the calls of one model reply. Empty makes the call a step of its own.
	Step string
	Tool string
	Hash tool.Hash
	// Policy is the tool's. Calls to a tool whose policy is off must be shown
	// too: they are steps, and may be progress.
	Policy *Policy
	// Effect is empty if it is unknown: for a tool with no hints, and for most
	// of an agent's own tools.
	Effect tool.Effect
	// NeverHeldBack lets the call be repeated, unchecked, after it may have run.
	NeverHeldBack bool
	// Keyed says that the call has an idempotency key.
	Keyed bool
}

func (c *Call) isFollowed() bool { return c.Session.Session != "" || c.GuardWithoutSession }

// Result is how a call ended.
type Result struct {
	Status Status
	// Digest is equal for two equal results, and for two failures of one kind.
	// It is zero if there was nothing to compare.
	Digest uint32
	// Cached marks a stored result, which cannot show what a write did.
	Cached bool
	// NotRun marks a failure that surely changed nothing.
	NotRun bool
}

// Status says how a call counts.
type Status int

const (
	Succeeded Status = iota + 1
	Failed
	// MayHaveRun is a failed write that ran or may have, even if its caller hung up.
	MayHaveRun
)

// Uncounted is the Result of a call that neither worked nor failed: its caller hung
// up, it was a replay, or the proxy's own queue was full.
var Uncounted = Result{}

// scope is how much of a conversation its session shows.
type scope int

const (
	namedSession scope = iota // one whole conversation
	connection                // parts of the conversations that share an MCP connection
	noSession                 // parts of all the caller's conversations
)

// request is one call, as the policy sees it.
type request struct {
	id        uint64
	step      uint32 // zero if the caller named none
	trace     uint32
	tool      string
	effect    tool.Effect
	policy    *Policy
	scope     scope
	mayBeHeld bool
	keyed     bool
	began     uint64 // the session's tick when it arrived
}

func (c *Call) request() request {
	r := request{
		id: binary.LittleEndian.Uint64(c.Hash[:]), step: shortHash(c.Step), tool: c.Tool,
		effect: c.Effect, policy: c.Policy, mayBeHeld: !c.NeverHeldBack, keyed: c.Keyed,
	}
	if c.Session.Session == "" {
		r.scope, r.trace = noSession, shortHash(c.TraceID)
	} else if c.SessionIsConnection {
		r.scope = connection
	}
	return r
}

func (r *request) isWrite() bool { return r.effect == tool.Write || r.effect == tool.Idempotent }

// advises reports whether the call's mode is Advise.
func (r *request) advises() bool {
	return r.policy.Mode == Advise || r.policy.Mode == "" && r.scope != namedSession
}

// shortHash is zero for the empty text only.
func shortHash(text string) uint32 {
	if text == "" {
		return 0
	}
	hash := fnv.New32a()
	hash.Write([]byte(text))
	return max(hash.Sum32(), 1)
}

// key is the session's place in the store. As a hash, it is short whatever the
// id's length, and holds nothing that Redis gives a meaning to.
func (id SessionID) key() string {
	text := binary.AppendUvarint(make([]byte, 0, 128), uint64(len(id.Client)))
	sum := sha256.Sum256(append(append(text, id.Client...), id.Session...))
	key := append(make([]byte, 0, 32), "session:"...)
	return string(base64.RawURLEncoding.AppendEncode(key, sum[:18]))
}

package mcpclient

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"toolproxy/internal/classify"
	"toolproxy/internal/mcpwire"
	"toolproxy/internal/tool"
	"toolproxy/internal/upstream"
)

// failed is a Failure as an error, with what else the client needs to know of it.
type failed struct {
	tool.Failure
	rpc         *jsonrpc.Error // the server's own error, if it sent one
	words       string         // that error's message, or else an HTTP error's body
	unaddressed bool           // the error names no request
	sessionLost bool           // another session may do better
}

func (f *failed) Error() string { return f.Cause }

// code is that of the server's own error, or 0.
func (f *failed) code() int64 {
	if f.rpc == nil {
		return 0
	}
	return f.rpc.Code
}

// fault is a transient failure that may have come after the request ran.
func fault(cause string) *failed {
	return &failed{Failure: tool.Failure{Type: tool.Transient, Cause: cause, Rule: "mcp: connection"}}
}

func unsent(cause string) *tool.Failure { return &asFailed(fault(cause), false).Failure }

func tooLarge(limit int64) *failed {
	cause := fmt.Sprintf("the reply is over the limit of %d bytes, limits.max_reply_bytes", limit)
	return &failed{Failure: tool.Failure{Type: tool.Unknown, Delivery: tool.Completed, Cause: cause, Rule: "limits.max_reply_bytes"}}
}

func noRoom() *failed { return &failed{Failure: *upstream.NoRoom(tool.Uncertain)} }

func (s *session) unreadable(text string) *failed {
	return &failed{Failure: tool.Failure{Type: tool.Unknown, Cause: "the reply was not valid MCP", Detail: s.detail(text), Rule: "mcp: protocol"}}
}

// asFailed returns a copy of the failure in err, or else classifies err.
func asFailed(err error, sent bool) *failed {
	var f failed
	if known, ok := errors.AsType[*failed](err); ok {
		f = *known
	} else if token := upstream.TokenFailure(err); token != nil {
		f.Failure = *token
	} else {
		f.Failure = *classify.Network(err, sent)
	}
	if !sent {
		f.Delivery = tool.Unsent
	}
	return &f
}

// unavailable turns the failure of a connection into that of the calls that
// waited for it. They were never sent, and have nothing to fix.
func unavailable(f *failed) *tool.Failure {
	f.Delivery = tool.Unsent
	if f.Type == tool.InvalidRequest {
		f.Type, f.Advice = tool.Transient, ""
	}
	return &f.Failure
}

// rpcError returns the JSON-RPC error in err, or nil.
func rpcError(err error) *jsonrpc.Error {
	if f, ok := errors.AsType[*failed](err); ok {
		return f.rpc
	}
	rpc, _ := errors.AsType[*jsonrpc.Error](err)
	return rpc
}

// asRPCError returns err as a client may see it.
func (s *session) asRPCError(err error) *jsonrpc.Error {
	if rpc := rpcError(err); rpc != nil {
		return &jsonrpc.Error{Code: rpc.Code, Message: s.client.redactor().String(rpc.Message), Data: []byte(s.redact(rpc.Data))}
	}
	return &jsonrpc.Error{Code: jsonrpc.CodeInternalError, Message: describe(&asFailed(err, true).Failure)}
}

// describe returns "" for nil.
func describe(f *tool.Failure) string {
	switch {
	case f == nil:
		return ""
	case f.Detail == "":
		return f.Cause
	}
	return f.Cause + ": " + classify.OneLine(f.Detail)
}

// passOnRefusal gives the server's error to the attempt's MCP client.
func (s *session) passOnRefusal(a *attempt, rpc *jsonrpc.Error) {
	if a.peer == nil || a.peer.Refused == nil {
		return
	}
	for _, elicitation := range mcpwire.Parse(rpc.Data).Items("elicitations") {
		s.signIns.add(mcpwire.Parse(elicitation), a.peer)
	}
	a.peer.Refused(s.asRPCError(rpc))
}

// rpcFailure classifies a JSON-RPC error. a is nil for a request of the proxy's own.
func (s *session) rpcFailure(rpc *jsonrpc.Error, a *attempt) *failed {
	if f := s.needsUser(rpc); f != nil {
		return &failed{Failure: *f, rpc: rpc}
	}
	with := s.credentialsFor(a)
	rules, arguments := a.evidence()
	masked := classify.RPCError{Code: rpc.Code, Message: with.redactor.String(rpc.Message), Data: with.redact(rpc.Data), Arguments: arguments}
	return &failed{Failure: *classify.ProtocolError(masked, rules, time.Now()), rpc: rpc, words: rpc.Message}
}

// evidence returns what the classifier needs to know of an attempt, which may be nil.
func (a *attempt) evidence() (rules []classify.Rule, arguments []byte) {
	if a == nil {
		return nil, nil
	}
	return a.rules, a.arguments
}

// needsUser returns the failure for the two errors that refuse a call until the
// user or the client does something, and nil for any other.
func (s *session) needsUser(rpc *jsonrpc.Error) *tool.Failure {
	f := &tool.Failure{Type: tool.InvalidRequest, Delivery: tool.Refused, Action: tool.AskUser, Rule: "mcp: error code"}
	data := mcpwire.Parse(rpc.Data)
	switch rpc.Code {
	case mcp.CodeURLElicitationRequired:
		var words []string
		for _, elicitation := range data.Items("elicitations") {
			words = append(words, wordsOf(mcpwire.Parse(elicitation)))
		}
		f.Cause, f.Detail = "the user must first open a page, such as to sign in", s.detail(cmp.Or(strings.Join(words, " "), rpc.Message))
		f.Advice = "It did not run. Show the user the URL, and call it again once they are done."
	case mcp.CodeMissingRequiredClientCapabilities:
		f.Cause, f.Detail = "the tool needs a capability that this client lacks", s.detail(rpc.Message+" "+string(data["requiredCapabilities"]))
		f.Advice = "It did not run, and will not from this client. Tell the user."
	default:
		return nil
	}
	return f
}

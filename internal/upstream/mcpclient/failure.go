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

// failed is a Failure with what else the client needs to know of it. It is an
// error so that it can be the cause with which a context ends.
type failed struct {
	tool.Failure
	rpc         *jsonrpc.Error // the server's own error, masked, if it sent one
	words       string         // that error's message, or else an HTTP error's body
	unaddressed bool           // the error names no request
	sessionLost bool           // another session may do better
}

func (f *failed) Error() string { return f.Cause }

// code is that of the server's own error, or 0. f may be nil.
func (f *failed) code() int64 {
	if f == nil || f.rpc == nil {
		return 0
	}
	return f.rpc.Code
}

// fault is a transient failure that may have come after the request ran.
func fault(cause string) *failed {
	return &failed{Failure: tool.Failure{Type: tool.Transient, Cause: cause, Rule: "mcp: connection"}}
}

func unsent(cause string) *tool.Failure { return unavailable(fault(cause)) }

func tooLarge(limit int64) *failed {
	cause := fmt.Sprintf("the reply is over the limit of %d bytes, limits.max_reply_bytes", limit)
	return &failed{Failure: tool.Failure{Type: tool.Unknown, Delivery: tool.Completed, Cause: cause, Rule: "limits.max_reply_bytes"}}
}

func noRoom() *failed { return &failed{Failure: *upstream.NoRoom(tool.Uncertain)} }

func (s *session) unreadable(text string) *failed {
	return &failed{Failure: tool.Failure{Type: tool.Unknown, Cause: "the reply was not valid MCP", Detail: s.detail(text), Rule: "mcp: protocol"}}
}

// asFailed returns a copy of the failure in err, or else classifies err.
func asFailed(err error, wasSent bool) *failed {
	var f failed
	if known, ok := errors.AsType[*failed](err); ok {
		f = *known
	} else {
		f.Failure = *upstream.FailureOf(err, wasSent)
	}
	if !wasSent {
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

// rpcFailure masks and classifies a JSON-RPC error. a is nil for a request of the proxy's own.
func (c *credentials) rpcFailure(rpc *jsonrpc.Error, a *attempt) *failed {
	masked := &jsonrpc.Error{Code: rpc.Code, Message: c.redactor.String(rpc.Message), Data: []byte(c.redact(rpc.Data))}
	if f := needsUser(masked); f != nil {
		return f
	}
	rules, arguments := a.evidence()
	failure := classify.ProtocolError(classify.RPCError{Code: rpc.Code, Message: masked.Message, Data: []byte(masked.Data), Arguments: arguments}, rules, time.Now())
	return &failed{Failure: *failure, rpc: masked, words: masked.Message}
}

// evidence returns what the classifier needs to know of an attempt, which may be nil.
func (a *attempt) evidence() (rules []classify.Rule, arguments []byte) {
	if a == nil {
		return nil, nil
	}
	return a.tool.Errors, a.input.Arguments
}

// needsUser returns the failure for the two errors that refuse a call until the
// user or the client does something, and nil for any other.
func needsUser(rpc *jsonrpc.Error) *failed {
	f := &failed{Failure: tool.Failure{Type: tool.InvalidRequest, Delivery: tool.Refused, Action: tool.AskUser, Rule: "mcp: error code"}, rpc: rpc}
	data := mcpwire.Parse(rpc.Data)
	switch rpc.Code {
	case mcp.CodeURLElicitationRequired:
		var words []string
		for _, elicitation := range data.Items("elicitations") {
			words = append(words, wordsOf(elicitation))
		}
		f.Cause, f.Detail = "the user must first open a page, such as to sign in", classify.Detail(cmp.Or(strings.Join(words, " "), rpc.Message))
		f.Advice = "It did not run. Show the user the URL, and call it again once they are done."
	case mcp.CodeMissingRequiredClientCapabilities:
		f.Cause, f.Detail = "the tool needs a capability that this client lacks", classify.Detail(rpc.Message+" "+string(data["requiredCapabilities"]))
		f.Advice = "It did not run, and will not from this client. Tell the user."
	default:
		return nil
	}
	return f
}

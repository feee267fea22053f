package mcpwire

import (
	"errors"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
)

// Body is a message's params or result, whole or split into its members.
type Body interface{ jsontext.Value | Object }

// Message is a JSON-RPC request, notification or response.
type Message[B Body] struct {
	Version string         `json:"jsonrpc"`
	ID      jsontext.Value `json:"id,omitzero"`
	Method  string         `json:"method,omitzero"`
	Params  B              `json:"params,omitzero"`
	Result  B              `json:"result,omitzero"`
	Error   *jsonrpc.Error `json:"error,omitzero"`
}

// HasID is false for a notification.
func (m *Message[B]) HasID() bool { return m.ID.Kind() == '"' || m.ID.Kind() == '0' }

// IsValid reports whether a decoded message is one of JSON-RPC 2.0.
func (m *Message[B]) IsValid() bool {
	return m.Version == "2.0" && (m.HasID() || m.Method != "" && (m.ID == nil || m.ID.Kind() == 'n'))
}

// Request encodes a request or, if id is nil, a notification.
func Request[B Body](id jsontext.Value, method string, params B) []byte {
	return Encode(&Message[B]{Version: "2.0", ID: id, Method: method, Params: params})
}

// Response encodes err if there is one, and else the result.
func Response[B Body](id jsontext.Value, result B, err error) []byte {
	if err != nil {
		return Encode(&Message[B]{Version: "2.0", ID: id, Error: AsRPCError(err)})
	}
	return Encode(&Message[B]{Version: "2.0", ID: id, Result: result})
}

// AsRPCError returns the JSON-RPC error in err, or else err as an internal error.
func AsRPCError(err error) *jsonrpc.Error {
	if known, ok := errors.AsType[*jsonrpc.Error](err); ok {
		return known
	}
	return &jsonrpc.Error{Code: jsonrpc.CodeInternalError, Message: err.Error()}
}

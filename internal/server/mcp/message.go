package mcp

import (
	"fmt"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"toolproxy/internal/mcpwire"
	"toolproxy/internal/tool"
)

// message is a client's request, its notification, or its answer to a question.
type message = mcpwire.Message[mcpwire.Object]

// decode returns a message. With an error it still has the id, if that can be
// found, so that the client does not wait for ever.
func decode(text []byte) (*message, error) {
	m := &message{}
	err := json.Unmarshal(text, m, tool.ResultOptions) // what precedes a fault is still read
	if err == nil && m.IsValid() {
		return m, nil
	}
	if m.ID == nil {
		m.ID = mcpwire.FindID(text)
	}
	if !jsontext.Value(text).IsValid(tool.ResultOptions) {
		return m, &jsonrpc.Error{Code: jsonrpc.CodeParseError, Message: "the message is not one complete JSON value, or nests too deeply"}
	}
	return m, invalid("the message is not a JSON-RPC 2.0 request")
}

func isRequest(m *message) bool { return m.Method != "" && m.HasID() }

// respond returns the response to m: err if there is one, else the result.
func respond(m *message, result mcpwire.Object, err error) []byte {
	if !m.HasID() {
		return mcpwire.Response(jsontext.Value("null"), result, err)
	}
	return mcpwire.Response(m.ID, result, err)
}

func invalid(format string, values ...any) error {
	return &jsonrpc.Error{Code: jsonrpc.CodeInvalidRequest, Message: fmt.Sprintf(format, values...)}
}

func badParams(format string, values ...any) error {
	return &jsonrpc.Error{Code: jsonrpc.CodeInvalidParams, Message: fmt.Sprintf(format, values...)}
}

func notOffered(method string) error {
	return &jsonrpc.Error{Code: jsonrpc.CodeMethodNotFound, Message: fmt.Sprintf("method not found: %.200s", method)}
}

func tooLarge(limit int64) error {
	return invalid("the message is over %d bytes (limits.max_request_bytes)", limit)
}

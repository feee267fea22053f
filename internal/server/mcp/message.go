package mcp

import (
	"errors"
	"fmt"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"toolproxy/internal/mcpwire"
	"toolproxy/internal/tool"
)

// message is a client's request, its notification, or its answer to a question.
type message struct {
	Version string         `json:"jsonrpc"`
	ID      jsontext.Value `json:"id"`
	Method  string         `json:"method"`
	Params  mcpwire.Object `json:"params"`
	Result  jsontext.Value `json:"result"`
	Error   *jsonrpc.Error `json:"error"`
}

func (m *message) hasID() bool     { return m.ID.Kind() == '"' || m.ID.Kind() == '0' }
func (m *message) isRequest() bool { return m.Method != "" && m.hasID() }

// decode returns a message. With an error it still has the id, if that can be
// found, so that the client does not wait for ever.
func decode(text []byte) (*message, error) {
	m := &message{}
	err := json.Unmarshal(text, m, tool.ResultOptions) // what precedes a fault is still read
	if err == nil && m.Version == "2.0" && (m.hasID() || m.Method != "" && (m.ID == nil || m.ID.Kind() == 'n')) {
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

// encode returns a notification or, if id is not empty, a request.
func encode(id string, m tool.Message) []byte {
	return mcpwire.Encode(struct {
		Version string `json:"jsonrpc"`
		ID      string `json:"id,omitzero"`
		tool.Message
	}{"2.0", id, m})
}

// respond returns the response to m: err if there is one, else the result.
func (m *message) respond(result mcpwire.Object, err error) []byte {
	response := struct {
		Version string         `json:"jsonrpc"`
		ID      jsontext.Value `json:"id"`
		Result  mcpwire.Object `json:"result,omitzero"`
		Error   *jsonrpc.Error `json:"error,omitzero"`
	}{Version: "2.0", Result: result}
	if m.hasID() {
		response.ID = m.ID
	}
	if err != nil {
		response.Result, response.Error = nil, asRPCError(err)
	}
	return mcpwire.Encode(response)
}

// refusal is the response to text that was not taken as a message. Text may be only a part of one.
func refusal(text []byte, cause error) []byte {
	m, _ := decode(text)
	return m.respond(nil, cause)
}

func asRPCError(err error) *jsonrpc.Error {
	if known, ok := errors.AsType[*jsonrpc.Error](err); ok {
		return known
	}
	return &jsonrpc.Error{Code: jsonrpc.CodeInternalError, Message: err.Error()}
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

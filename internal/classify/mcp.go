package classify

import (
	"cmp"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"toolproxy/internal/mcpwire"
	"toolproxy/internal/tool"
)

// ToolReply is the result of an MCP tool, already redacted.
type ToolReply struct {
	Text       string // its text blocks, joined
	Structured []byte // its structuredContent, if any
	IsError    bool
	Arguments  []byte // see Response
}

// ToolResult returns the failure that r describes, or nil if it is a success.
// The server's verdict stands, unless one of the operator's rules finds a failure.
func ToolResult(r ToolReply, rules []Rule, now time.Time) *tool.Failure {
	d, found := r.byRule(rules)
	if !r.IsError && (!found || d.typ == good) {
		return nil
	}
	text := cmp.Or(r.Text, string(r.Structured))
	e := gatherFromTool(text, r.Arguments, found, now)
	if !found {
		d, _ = e.byWording(plainSigns)
	}
	f := e.failure(cmp.Or(d, decision{typ: tool.InvalidRequest, rule: "a tool's own error"}))
	f.Delivery, f.Cause, f.Detail = tool.Reported, "the tool reported an error", Detail(text)
	if sdkRefusedResult.MatchString(text) {
		f.Delivery = tool.Uncertain // the tool's own verdict was lost
	}
	return f
}

// byRule tries the rules on the text, then on the structured content. No rule makes an error good.
func (r ToolReply) byRule(rules []Rule) (decision, bool) {
	if len(rules) == 0 {
		return decision{}, false
	}
	if r.IsError {
		rules = slices.DeleteFunc(slices.Clone(rules), func(rule Rule) bool { return rule.Type == good })
	}
	var parts []Response
	if r.Text != "" || len(r.Structured) == 0 {
		parts = append(parts, Response{Status: http.StatusOK, Body: []byte(r.Text)})
	}
	if len(r.Structured) > 0 {
		parts = append(parts, Response{Status: http.StatusOK, Body: r.Structured})
	}
	return byRules(rules, parts...)
}

// gatherFromTool reads a tool's error only if all of it is one short message,
// which may be JSON, or if one of the operator's rules has matched it.
func gatherFromTool(text string, arguments []byte, matchedRule bool, now time.Time) *evidence {
	line := text
	if compact, err := jsontext.AppendFormat(nil, text); err == nil {
		line = string(compact)
	}
	if !matchedRule && (!isShortMessage(line) || strings.Contains(line, `\n`)) {
		text = ""
	}
	e := gather(Response{Status: http.StatusOK, Body: []byte(text), Arguments: arguments}, now)
	e.status = http.StatusOK // a status in the text is another service's
	return e
}

// RPCError is the JSON-RPC error with which an MCP server answered, already redacted.
type RPCError struct {
	Code      int64
	Message   string
	Data      []byte
	Arguments []byte // see Response
}

// rpcRefusals are the codes of a request that was not started.
var rpcRefusals = []int64{jsonrpc.CodeParseError, jsonrpc.CodeInvalidRequest, jsonrpc.CodeMethodNotFound, jsonrpc.CodeInvalidParams, mcp.CodeHeaderMismatch}

// sdkRefusedResult is how SDKs refuse the result of a tool that has run, often under a refusal's code.
var sdkRefusedResult = regexp.MustCompile(`(?i)^(MCP error -?\d+: )*(invalid (tools/call result|task creation result|structured content)|` +
	`output validation error|tool \S+ has an output schema|structured content does not match)`)

// passingFault is the wording that makes a server's exception worth a retry.
var passingFault = anyOf(`timed out, etimedout|econnreset|econnrefused, eai again, connection reset|refused|closed|lost, socket hang up, deadline exceeded
	service|temporarily unavailable, bad gateway, gateway timeout, overloaded, try|retry again later|shortly, status|http|code|error 502|503|504`)

// ProtocolError returns the failure that r describes. Many servers send any
// exception of a tool as an internal error, so that code alone earns no retry.
func ProtocolError(r RPCError, rules []Rule, now time.Time) *tool.Failure {
	d, found := ToolReply{Text: r.Message, IsError: true}.byRule(rules)
	e := gatherFromTool(r.Message, r.Arguments, found, now)
	ran := sdkRefusedResult.MatchString(r.Message)
	if !found && !ran {
		d, found = e.byWording(plainSigns)
	}
	refused := slices.Contains(rpcRefusals, r.Code) && !ran
	const byCode = "mcp: error code"
	switch {
	case found: // a tool that meets a limit halfway through can put any code on it
		refused = refused && d.typ == tool.InvalidRequest
	case refused:
		d = decision{typ: tool.InvalidRequest, rule: byCode}
	case !ran && passingFault.in(e.text):
		d = decision{typ: tool.Transient, rule: "wording: a passing fault"}
	case r.Code == jsonrpc.CodeInternalError && !ran:
		d = decision{typ: tool.Server, rule: byCode}
	default:
		d = decision{typ: tool.Unknown, rule: byCode}
	}
	f := e.failure(d)
	f.Cause, f.Detail = fmt.Sprintf("MCP error %d", r.Code), Detail(r.Message)
	f.Body = tool.BodyOf(r.Message)
	words := r.Message
	if len(r.Data) > 0 && string(r.Data) != "null" {
		words += "\n" + string(r.Data)
		f.Body = fmt.Sprintf(`{"code":%d,"message":%s,"data":%s}`, r.Code, cmp.Or(f.Body, `""`), tool.BodyOf(r.Data))
	}
	if r.Message != "" { // what a tool throws is its own error, as much as what it returns
		f.Content = string(mcpwire.Encode([]map[string]string{{"type": "text", "text": words}}))
	}
	switch {
	case refused:
		f.Delivery, f.Advice = tool.Refused, tool.FixTheCall
	case d.typ == tool.Server && d.rule == byCode:
		f.Action, f.Advice, f.Guessed = tool.Log, tool.GoByTheError, true
	case d.typ == tool.Unknown:
		f.Advice, f.Guessed = tool.GoByTheError, false
	}
	return f
}

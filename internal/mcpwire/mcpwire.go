// Package mcpwire holds what both sides of MCP share: the protocol's names,
// messages as raw JSON, lines of bounded length, and a bounded map.
package mcpwire

import (
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"toolproxy/internal/tool"
)

// Revisions are dates, so they compare as strings.
const (
	// Sessionless is the first revision with no initialize, no Mcp-Session-Id and
	// no requests from server to client.
	Sessionless = "2026-07-28"
	// LastWithSessions is the revision before it, and the first with tasks.
	LastWithSessions = "2025-11-25"
)

// Names that the SDK does not export.
const (
	Initialize = "initialize"
	Discover   = "server/discover" // what the sessionless revision has in its place
	SetLevel   = "logging/setLevel"
	CallTool   = "tools/call"
	Listen     = "subscriptions/listen"
	Elicit     = "elicitation/create"

	Acknowledged    = "notifications/subscriptions/acknowledged"
	Cancelled       = "notifications/cancelled"
	Initialized     = "notifications/initialized"
	Progress        = "notifications/progress"
	LogMessage      = "notifications/message"
	ResourceUpdated = "notifications/resources/updated"

	TasksExtension = "io.modelcontextprotocol/tasks"
	RelatedTask    = "io.modelcontextprotocol/related-task"

	SessionHeader  = "Mcp-Session-Id"
	RevisionHeader = "Mcp-Protocol-Version"
	EventStream    = "text/event-stream"
)

// MetaKeyLogLevel is the key of _meta in which a sessionless request asks for log messages.
const MetaKeyLogLevel = mcp.MetaKeyLogLevel //nolint:staticcheck // deprecated, but clients still use it

// List is one of the lists that a server offers.
type List struct {
	Method     string
	Field      string // holds a page's entries
	Key        string // identifies an entry
	Capability string
}

// The four lists.
var (
	Tools     = List{"tools/list", "tools", "name", "tools"}
	Prompts   = List{"prompts/list", "prompts", "name", "prompts"}
	Resources = List{"resources/list", "resources", "uri", "resources"}
	Templates = List{"resources/templates/list", "resourceTemplates", "uriTemplate", "resources"}
)

// Announced are the lists whose changes a server can announce. Templates count as resources.
var Announced = []List{Tools, Prompts, Resources}

// Changed is the method of the notification that the list has changed.
func (l List) Changed() string { return "notifications/" + l.Capability + "/list_changed" }

// Object is a JSON object whose members stay as they were written. The SDK's
// types would round big numbers, and drop the members that they do not know.
type Object map[string]jsontext.Value

// Parse returns the members of raw, or none if it is not an object.
func Parse(raw []byte) Object {
	var o Object
	if len(raw) == 0 || json.Unmarshal(raw, &o, tool.ResultOptions) != nil || o == nil {
		return Object{}
	}
	return o
}

// Has reports whether the member is there, and not null.
func (o Object) Has(name string) bool { return len(o[name]) > 0 && o[name].Kind() != 'n' }

// IsTrue reports whether the member is the value true.
func (o Object) IsTrue(name string) bool { return o[name].Kind() == 't' }

// Object parses a member.
func (o Object) Object(name string) Object { return Parse(o[name]) }

// Text returns a member that is a string, or else "".
func (o Object) Text(name string) string { return Text(o[name]) }

// Text returns a value that is a string, or else "".
func Text(value jsontext.Value) string {
	if value.Kind() != '"' {
		return ""
	}
	text, _ := jsontext.AppendUnquote(nil, value) // a stray byte becomes U+FFFD
	return string(text)
}

// Items returns the items of a member that is an array.
func (o Object) Items(name string) (items []jsontext.Value) {
	_ = json.Unmarshal(o[name], &items, tool.ResultOptions) // anything else has no items
	return items
}

// Set encodes value as a member, and returns o.
func (o Object) Set(name string, value any) Object {
	o[name] = Encode(value)
	return o
}

// Put makes members a member of o, or removes that if there are none. It returns o.
func (o Object) Put(name string, members Object) Object {
	if len(members) > 0 {
		return o.Set(name, members)
	}
	return o.Without(name)
}

// Without removes members, and returns o.
func (o Object) Without(names ...string) Object {
	for _, name := range names {
		delete(o, name)
	}
	return o
}

// JSON encodes o, with its members in the order of their names.
func (o Object) JSON() jsontext.Value { return Encode(o) }

var encoding = json.JoinOptions(tool.ResultOptions, json.Deterministic(true))

// Encode returns the JSON of a value that the proxy has built, or null if it has none.
func Encode(value any) jsontext.Value {
	encoded, err := json.Marshal(value, encoding)
	if err != nil {
		return jsontext.Value("null")
	}
	return encoded
}

// Empty is the JSON of an object with no members.
func Empty() jsontext.Value { return jsontext.Value("{}") }

// Supports reports whether a client with these capabilities takes a server's request.
func Supports(capabilities jsontext.Value, request tool.Message) bool {
	declared := Parse(capabilities)
	switch request.Method {
	case Elicit:
		modes := declared.Object("elicitation")
		if Parse(request.Params).Text("mode") == "url" {
			return modes.Has("url")
		}
		return modes.Has("form") || declared.Has("elicitation") && !modes.Has("url")
	case "sampling/createMessage":
		return declared.Has("sampling")
	case "roots/list":
		return declared.Has("roots")
	}
	return true
}

// EffectOf reads a tool's annotations. Hints that are missing or unreadable leave it a write.
func EffectOf(annotations Object) tool.Effect {
	switch {
	case annotations.IsTrue("readOnlyHint"):
		return tool.Read
	case annotations.IsTrue("idempotentHint"):
		return tool.Idempotent
	}
	return tool.Write
}

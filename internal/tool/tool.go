// Package tool holds the words that every other package shares: a Tool, a
// Client's Call of it, and the call's Outcome.
package tool

import (
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Effect says what running a tool twice would do.
type Effect string

const (
	Read       Effect = "read"       // changes nothing
	Idempotent Effect = "idempotent" // a second run changes nothing more
	Write      Effect = "write"      // a second run would do it again
)

// Tool is what a model is told about a tool.
type Tool struct {
	Name        string         `json:"name"`
	Description string         `json:"description"`
	InputSchema jsontext.Value `json:"input_schema"` // always an object with "type": "object"
	Effect      Effect         `json:"effect"`
	Upstream    string         `json:"upstream"`
	// Definition is an MCP server's own entry for the tool. Its title, icons,
	// annotations and _meta go on to MCP clients.
	Definition jsontext.Value `json:"-"`
	// PublishedSchema is the input schema as an MCP server gave it, if the config
	// has not changed it. InputSchema is its normal form.
	PublishedSchema jsontext.Value `json:"-"`
	// OutputSchema describes an MCP tool's structured results. Clients hold every result to it.
	OutputSchema jsontext.Value `json:"-"`
}

// Result is what a successful attempt brought back.
type Result struct {
	// Value is valid JSON: the upstream's own, its text as a string, or null.
	Value jsontext.Value `json:"value"`
	// Headers are the reply headers that the tool's result_headers names.
	Headers map[string]string `json:"headers,omitempty"`
	// Content is an MCP tool's content array, and empty for any other tool.
	Content jsontext.Value `json:"content,omitzero"`
	// Structured says that Value is an MCP tool's structuredContent.
	Structured bool `json:"structured,omitzero"`
	// Meta is the _meta of an MCP tool's result.
	Meta jsontext.Value `json:"meta,omitzero"`
	// Notice is the proxy's own note on the reply, such as that it has a next page.
	Notice string `json:"notice,omitzero"`
	// MediaType is the content type of an HTTP reply, and Binary its body if that is not text. They are kept for download.
	MediaType string `json:"media_type,omitzero"`
	Binary    []byte `json:"binary,omitzero"`
	// Uncut marks a result that is too large or binary, and is yet to be kept and cut.
	Uncut bool `json:"uncut,omitzero"`
	// HTTP is the reply to a request that was passed through. Value then only sums it up.
	HTTP *HTTPReply `json:"http,omitzero"`
}

// ResultOptions are the JSON options for anything that holds a result. An
// upstream may repeat a name or send a stray byte; neither loses the reply.
var ResultOptions = json.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))

package search

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"toolproxy/internal/tool"
)

const (
	defaultLimit = 5
	maxLimit     = 20
	// maxSchemaBytes bounds the schemas in one search's result, after the first.
	maxSchemaBytes = 32 << 10
)

// SearchTool and CallTool stand in a list for the tools that it leaves out.
var (
	SearchTool = tool.Tool{
		Name: "toolproxy_search",
		Description: "Find tools that are not in this list, by what they do. Returns the best few with their input schemas; " +
			"run one with toolproxy_call. If none fits, search again in other words.",
		InputSchema: []byte(`{"type":"object","properties":{` +
			`"query":{"type":"string","minLength":1,"description":"One action and its object, such as \"list open invoices\", or a tool's name."},` +
			`"limit":{"type":"integer","minimum":1,"description":"How many tools to return: 5 unless set, and 20 at most."}},"required":["query"]}`),
		Effect: tool.Read,
	}
	CallTool = tool.Tool{
		Name:        "toolproxy_call",
		Description: "Run a tool that toolproxy_search found.",
		InputSchema: []byte(`{"type":"object","properties":{` +
			`"name":{"type":"string","minLength":1,"description":"The tool's name."},` +
			`"arguments":{"type":"object","additionalProperties":true,"description":"The tool's arguments, as its input schema describes them."}},` +
			`"required":["name"],"additionalProperties":false}`),
		Effect: tool.Write,
	}
)

// maxUpstreamsNamed keeps the search tool's description short.
const maxUpstreamsNamed = 20

// SearchToolFor is SearchTool, telling a model what there is to find.
func SearchToolFor(unlisted []tool.Tool) tool.Tool {
	var upstreams []string
	for _, t := range unlisted {
		if len(upstreams) < maxUpstreamsNamed && !slices.Contains(upstreams, t.Upstream) {
			upstreams = append(upstreams, t.Upstream)
		}
	}
	t := SearchTool
	t.Description += " It covers: " + strings.Join(upstreams, ", ") + "."
	return t
}

// Answer runs a call of SearchTool, whose arguments fit its schema.
func Answer(arguments jsontext.Value, find func(query string, limit int) []tool.Tool) (o tool.Outcome, err error) {
	var asked struct {
		Query string  `json:"query"`
		Limit float64 `json:"limit"`
	}
	if err := json.Unmarshal(arguments, &asked); err != nil {
		return o, err
	}
	type item struct {
		Name        string         `json:"name"`
		Description string         `json:"description"`
		Effect      tool.Effect    `json:"effect"`
		InputSchema jsontext.Value `json:"input_schema,omitzero"`
	}
	found, room := []item{}, maxSchemaBytes
	for i, t := range find(asked.Query, int(min(cmp.Or(asked.Limit, defaultLimit), maxLimit))) {
		if i > 0 && len(t.InputSchema) > room {
			t.InputSchema, o.Notice = nil, "Some schemas were left out for their size. To get one, search for that tool's name."
		} else if i > 0 {
			room -= len(t.InputSchema)
		}
		found = append(found, item{t.Name, t.Description, t.Effect, t.InputSchema})
	}
	if len(found) == 0 {
		o.Notice = "No tool matches. Search again in other words."
	}
	o.Status, o.Count = tool.OK, new(len(found))
	o.Result, err = json.Marshal(found, tool.ResultOptions)
	return o, err
}

// Forwarded returns the call that the arguments of CallTool ask for.
func Forwarded(arguments jsontext.Value) (name string, inner jsontext.Value, err error) {
	var asked struct {
		Name      string         `json:"name"`
		Arguments jsontext.Value `json:"arguments"`
	}
	if err = json.Unmarshal(arguments, &asked); err == nil && asked.Name == CallTool.Name {
		err = errors.New("name must be that of a tool that toolproxy_search found")
	}
	return asked.Name, asked.Arguments, err
}

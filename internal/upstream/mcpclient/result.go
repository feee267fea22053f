package mcpclient

import (
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"toolproxy/internal/classify"
	"toolproxy/internal/mcpwire"
	"toolproxy/internal/tool"
)

type block struct {
	Type string         `json:"type"`
	Text jsontext.Value `json:"text"`
}

func (b block) isText() bool { return b.Type == "text" && b.Text.Kind() == '"' }

// readResult reads the result of a tool's call.
func (s *session) readResult(raw mcpwire.Object, a *attempt) (tool.Result, *tool.Failure) {
	r := tool.Result{Content: jsontext.Value("[]"), Structured: raw.Has("structuredContent")}
	if raw.Has("content") {
		r.Content = raw["content"]
	}
	var blocks []block
	if json.Unmarshal(r.Content, &blocks, tool.ResultOptions) != nil {
		return tool.Result{}, &s.unreadable(string(raw.JSON())).Failure
	}
	reply := classify.ToolReply{IsError: raw.IsTrue("isError"), Arguments: a.input.Arguments}
	var texts []string
	for _, b := range blocks {
		if b.isText() {
			texts = append(texts, mcpwire.Text(b.Text))
		}
	}
	reply.Text = strings.Join(texts, "\n")
	switch {
	case r.Structured:
		r.Value, reply.Structured = raw["structuredContent"], raw["structuredContent"]
	case len(blocks) == 1 && blocks[0].isText():
		r.Value = blocks[0].Text
	default:
		r.Value = r.Content
	}
	if meta := raw.Object("_meta").Without(mcp.MetaKeyServerInfo); len(meta) > 0 {
		r.Meta = meta.JSON()
	}
	failure := classify.ToolResult(reply, a.tool.Errors, time.Now())
	if failure == nil {
		return r, nil
	}
	failure.Content, failure.Structured, failure.Meta = string(r.Content), string(reply.Structured), string(r.Meta)
	return tool.Result{}, failure
}

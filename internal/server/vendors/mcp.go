package vendors

import (
	"bytes"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"toolproxy/internal/jsontree"
	"toolproxy/internal/tool"
)

// MCPSchema returns an input schema as MCP's older revisions define one, where
// true and false cannot stand for an argument's schema. The official TypeScript
// client refuses the whole list over one.
func MCPSchema(normal jsontext.Value) jsontext.Value {
	if !bytes.Contains(normal, []byte("true")) && !bytes.Contains(normal, []byte("false")) {
		return normal
	}
	root := readSchema(normal)
	for _, property := range root.Get("properties").Members() {
		switch property.Value.Kind {
		case jsontree.True:
			*property.Value = *jsontree.NewObject()
		case jsontree.False:
			*property.Value = *jsontree.NewObject().Set("not", jsontree.NewObject())
		}
	}
	return root.JSON()
}

// MCPContent returns an outcome as MCP content blocks. An MCP upstream's own
// blocks pass as they are, and any remarks follow in a block of their own.
func MCPContent(o tool.Outcome) []jsontext.Value {
	if o.Status != tool.OK {
		return convert(allParts(o), mcpBlock)
	}
	var blocks []jsontext.Value
	_ = json.Unmarshal(o.Content, &blocks, tool.ResultOptions) // there are none if it is empty
	if len(blocks) == 0 && (len(o.Content) == 0 || o.Structured) {
		blocks = convert(orNoContent(valueParts(o.Result)), mcpBlock)
	}
	if remarks := remarks(o); remarks != "" {
		blocks = append(blocks, mcpBlock(part{text: remarks}))
	}
	return blocks
}

func mcpBlock(p part) jsontext.Value {
	if !p.isText() {
		if kind, _, _ := strings.Cut(p.mimeType, "/"); (kind == "image" || kind == "audio") && isBase64(p.data) {
			return with("type", kind).Set("mimeType", quote(p.mimeType)).Set("data", quote(p.data)).JSON()
		}
		p = leftOut(p, "")
	}
	return with("type", "text").Set("text", quote(p.text)).JSON()
}

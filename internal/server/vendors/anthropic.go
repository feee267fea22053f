package vendors

import (
	"slices"

	"toolproxy/internal/jsontree"
	"toolproxy/internal/tool"
)

var anthropic = Format{
	Name:      "anthropic",
	shapes:    "the message or its content",
	declare:   anthropicTool,
	recognize: isAnthropic,
	calls:     anthropicCalls,
	messages:  anthropicMessages,
	// Once a conversation holds more than 20 images, one with a longer side fails every request.
	images: images{formats: []string{"png", "jpeg", "gif", "webp"}, maxBase64: 5 << 20, maxSide: 2000},
}

func anthropicTool(t tool.Tool) *jsontree.Value {
	return describe(jsontree.NewObject(), t).Set("input_schema", anthropicSchema(t.InputSchema))
}

func anthropicBlocks(r reply) []object {
	if r.has("content") {
		return r.list("content")
	}
	return r.items
}

func isAnthropic(r reply) bool {
	// The other vendors' messages have text blocks too.
	onlyBlocks := !r.has("role", "tool_calls")
	return r.has("stop_reason") && r.has("content") || slices.ContainsFunc(anthropicBlocks(r), func(block object) bool {
		return block.hasType("tool_use", "server_tool_use", "mcp_tool_use", "thinking", "redacted_thinking") ||
			onlyBlocks && block.hasType("text")
	})
}

// anthropicCalls passes over server_tool_use and mcp_tool_use: Anthropic runs
// those itself, and refuses a result for one.
func anthropicCalls(r reply) []Call {
	var calls []Call
	blocks, stop := anthropicBlocks(r), r.text("stop_reason")
	for i, block := range blocks {
		if !block.hasType("tool_use") {
			continue
		}
		call := Call{ID: block.text("id"), Tool: block.text("name"), Arguments: block.child("input").JSON(), source: block}
		switch {
		case block.has("toolset_name"):
			call.Refusal = notOurKind
		case stop == "refusal" || stop == "schema_enforcement_failed":
			call.Refusal = withdrawn
		case i == len(blocks)-1 && (stop == "max_tokens" || stop == "model_context_window_exceeded"):
			call.Refusal = cutOff // its input is a well-formed object all the same
		}
		calls = append(calls, call)
	}
	return calls
}

func anthropicMessages(answers []answer) []*jsontree.Value {
	results := jsontree.NewArray()
	var trailing []part
	for _, a := range answers {
		result := with("type", "tool_result").
			Set("tool_use_id", quote(a.ID)).
			Set("toolset_name", optional(a.source.text("toolset_name"))).
			Set("content", textOrBlocks(a.parts, anthropicBlock))
		if a.outcome.Status == tool.Error { // an error may hold only text
			result.Set("content", quote(joinText(a.parts))).Set("is_error", jsontree.NewBool(true))
			trailing = append(trailing, a.labelledImages()...)
		}
		results.Append(result)
	}
	return []*jsontree.Value{with("role", "user").Set("content", results.Append(convert(trailing, anthropicBlock)...))}
}

func anthropicBlock(p part) *jsontree.Value {
	if p.isText() {
		return with("type", "text").Set("text", quote(p.text))
	}
	return with("type", "image").Set("source", with("type", "base64").Set("media_type", quote(p.mimeType)).Set("data", quote(p.data)))
}

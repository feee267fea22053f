package vendors

import (
	"slices"
	"strings"

	"toolproxy/internal/jsontree"
	"toolproxy/internal/tool"
)

var responses = Format{
	Name:      "openai-responses",
	shapes:    "the response, its output or one item of it",
	declare:   responsesTool,
	recognize: isResponse,
	calls:     responsesCalls,
	messages:  func(answers []answer) []*jsontree.Value { return convert(answers, responsesItem) },
	images:    images{formats: []string{"png", "jpeg", "gif", "webp"}, maxBase64: maxImagesBytes, stillOnly: true},
}

// responsesTool turns strict off, since it is on by default and makes every optional argument required.
func responsesTool(t tool.Tool) *jsontree.Value {
	return describe(with("type", "function"), t).Set("parameters", openAISchema(t.InputSchema)).Set("strict", jsontree.NewBool(false))
}

func isResponse(r reply) bool {
	return r.child("output").Is(jsontree.Array) || slices.ContainsFunc(r.items, func(item object) bool {
		return strings.HasSuffix(item.text("type"), "_call") ||
			item.hasType("reasoning", "mcp_list_tools", "mcp_approval_request") ||
			item.first("content").hasType("output_text", "refusal") ||
			r.Value == nil && item.hasType("message")
	})
}

// responsesCalls passes over built-in tools. OpenAI runs some itself; the others
// (shell, computer use) have results of their own shape that only the agent can make.
func responsesCalls(r reply) []Call {
	items := r.items
	if r.child("output").Is(jsontree.Array) {
		items = r.list("output")
	}
	var calls []Call
	for i, item := range items {
		if !item.hasType("function_call", "custom_tool_call") {
			continue
		}
		call := Call{ID: item.text("call_id"), Tool: item.text("name"), Arguments: argumentText(item.child("arguments")), source: item}
		status := item.text("status")
		if status == "" && i == len(items)-1 {
			status = r.text("status")
		}
		// A function outside any namespace may come under "functions", or under its own name.
		switch namespace := item.text("namespace"); {
		case item.hasType("custom_tool_call"):
			call.Refusal = notOurKind
		case namespace != "" && namespace != "functions" && namespace != call.Tool:
			call.Tool, call.Refusal = namespace+"."+call.Tool, otherNamespace
		case r.child("incomplete_details").text("reason") == "content_filter":
			call.Refusal = withdrawn
		case status != "" && status != "completed":
			call.Refusal = cutOff
		}
		calls = append(calls, call)
	}
	return calls
}

func responsesItem(a answer) *jsontree.Value {
	return with("type", a.source.text("type")+"_output").
		Set("call_id", quote(a.ID)).
		Set("caller", parse(a.source.child("caller").JSON()).Value). // a program that made the call resumes by it
		Set("output", textOrBlocks(a.parts, responsesBlock))
}

func responsesBlock(p part) *jsontree.Value {
	if p.isText() {
		return with("type", "input_text").Set("text", quote(p.text))
	}
	return with("type", "input_image").Set("image_url", quote("data:"+p.mimeType+";base64,"+p.data))
}

package vendors

import (
	"cmp"
	"slices"

	"toolproxy/internal/jsontree"
	"toolproxy/internal/tool"
)

var chatCompletions = Format{
	Name:      "openai",
	shapes:    "the chat completion, one choice, its message or its tool_calls",
	declare:   chatTool,
	recognize: isChat,
	calls:     chatCalls,
	messages:  func(answers []answer) []*jsontree.Value { return convert(answers, chatMessageFor) },
}

func chatTool(t tool.Tool) *jsontree.Value {
	return with("type", "function").Set("function", describe(jsontree.NewObject(), t).Set("parameters", openAISchema(t.InputSchema)))
}

func isChat(r reply) bool {
	if r.first("choices").has("delta") {
		return false // a chunk of a stream holds only a piece of each call
	}
	return r.child("choices", "tool_calls").Is(jsontree.Array) || r.child("message").has("role", "tool_calls") ||
		r.text("role") == "assistant" && r.has("function_call") || slices.ContainsFunc(r.items, isChatCall)
}

func isChatCall(item object) bool { return item.has("function", "custom") }

func chatCalls(r reply) []Call {
	choice := cmp.Or(r.first("choices"), r.object)
	message := cmp.Or(choice.child("message"), choice)
	items := message.list("tool_calls")
	switch {
	case slices.ContainsFunc(r.items, isChatCall):
		items = r.items
	case len(items) == 0 && message.has("function_call"):
		items = []object{message}
	}
	calls := convert(items, chatCall)
	// Even arguments that parse may be short: some servers close cut-off JSON themselves.
	for i := range calls {
		switch finish := choice.text("finish_reason"); {
		case finish == "content_filter":
			calls[i].Refusal = withdrawn
		case finish == "length" && i == len(calls)-1:
			calls[i].Refusal = cutOff
		}
	}
	return calls
}

func chatCall(item object) Call {
	if item.hasType("custom") {
		return Call{ID: item.text("id"), Tool: item.child("custom").text("name"), Refusal: notOurKind}
	}
	function := item.child("function", "function_call")
	return Call{ID: item.text("id"), Tool: function.text("name"), Arguments: argumentText(function.child("arguments")), source: item}
}

func chatMessageFor(a answer) *jsontree.Value {
	message := with("role", "tool").Set("tool_call_id", quote(a.ID))
	if a.source.has("function_call") { // the API's older, single call
		message = with("role", "function").Set("name", quote(a.Tool))
	}
	return message.Set("content", quote(joinText(a.parts)))
}

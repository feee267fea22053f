package vendors

import (
	"bytes"
	"cmp"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"toolproxy/internal/jsontree"
	"toolproxy/internal/tool"
)

var gemini = Format{
	Name:       "gemini",
	shapes:     "the response, one candidate, its content, its parts or its functionCalls",
	declare:    geminiTool,
	toolsUnder: "functionDeclarations",
	recognize:  isGemini,
	calls:      geminiCalls,
	messages:   geminiMessages,
	images:     images{formats: []string{"png", "jpeg", "webp"}, maxBase64: 7_000_000},
}

func geminiTool(t tool.Tool) *jsontree.Value {
	return describe(jsontree.NewObject(), t).Set("parametersJsonSchema", geminiSchema(t.InputSchema))
}

func isGemini(r reply) bool {
	return r.has("candidates", "parts", "promptFeedback", "prompt_feedback", "finishReason") ||
		r.text("role") == "model" || r.child("content").has("parts") ||
		r.has("finish_reason") && !r.has("message", "delta") ||
		slices.ContainsFunc(r.items, func(item object) bool {
			return !item.has("type", "role") && (item.child("text").Is(jsontree.String) || functionCall(item).Value != nil)
		})
}

// functionCall returns the call in a part. An element of the SDK's functionCalls
// is the call itself.
func functionCall(part object) object {
	call := part.child("functionCall", "function_call")
	if call.Value == nil && part.has("name") && !part.has("type", "arguments", "input") {
		return part
	}
	return call
}

// geminiCalls passes over toolCall and executableCode parts, which Google runs itself.
func geminiCalls(r reply) []Call {
	candidate, parts := cmp.Or(r.first("candidates"), r.object), r.items
	if candidate.has("content", "parts") {
		parts = cmp.Or(candidate.child("content"), candidate).list("parts")
	}
	var calls []Call
	finish := strings.ToUpper(candidate.text("finishReason", "finish_reason"))
	for i, part := range parts {
		function := functionCall(part)
		if function.Value == nil {
			continue
		}
		call := Call{ID: function.text("id"), Tool: function.text("name"), Arguments: function.child("args").JSON(), source: function}
		call.Refusal, call.model = geminiRefusal(finish, i == len(parts)-1), r.text("modelVersion", "model_version")
		if function.child("willContinue", "will_continue").Is(jsontree.True) || function.has("partialArgs", "partial_args") {
			call.Refusal = cutOff
		}
		calls = append(calls, call)
	}
	// Gemini withholds a call that it cannot parse. With no answer, the agent's loop would end as if done.
	if len(calls) == 0 && finish == "MALFORMED_FUNCTION_CALL" {
		return []Call{{Refusal: malformed}}
	}
	return calls
}

// geminiRefusal says why a call must not run, given how its reply ended. The
// reasons to block a reply keep growing, so one that is unknown counts as such.
func geminiRefusal(finish string, isLast bool) string {
	switch finish {
	case "", "STOP", "FINISH_REASON_UNSPECIFIED", "TOOL_CALLS": // the last is from compatible gateways
	case "MAX_TOKENS", "CONTINUATION":
		if isLast {
			return cutOff
		}
	case "MALFORMED_FUNCTION_CALL":
		if isLast {
			return malformed
		}
	default:
		return withdrawn
	}
	return ""
}

// olderGemini matches the models that refuse an image inside a function response.
var olderGemini = regexp.MustCompile(`gemini-(live-)?[12]\b`)

// geminiMessages gives an older model its images in a second message, since the
// first must have exactly one part for each call.
func geminiMessages(answers []answer) []*jsontree.Value {
	results := jsontree.NewArray()
	var trailing []part
	for _, a := range answers {
		if a.source.Value == nil { // there is no function call to answer
			results.Append(with("text", a.outcome.Message))
			continue
		}
		response := jsontree.NewObject().Set("id", optional(a.ID)).Set("name", quote(a.Tool)).Set("response", geminiResponse(a))
		if olderGemini.MatchString(a.model) {
			trailing = append(trailing, a.labelledImages()...)
		} else if pictures := imagesIn(a.parts); len(pictures) > 0 {
			response.Set("parts", arrayOf(pictures, geminiPart))
		}
		results.Append(jsontree.NewObject().Set("functionResponse", response))
	}
	messages := []*jsontree.Value{with("role", "user").Set("parts", results)}
	if trailing != nil {
		messages = append(messages, with("role", "user").Set("parts", arrayOf(trailing, geminiPart)))
	}
	return messages
}

func geminiResponse(a answer) *jsontree.Value {
	switch text := joinText(a.parts); {
	case a.outcome.Status == tool.Error:
		return with("error", text)
	case text == string(a.outcome.Result) && survivesGemini(a.outcome.Result):
		return jsontree.NewObject().Set("output", &jsontree.Value{Kind: jsontree.Raw, Text: text})
	default:
		return with("output", text)
	}
}

func geminiPart(p part) *jsontree.Value {
	if p.isText() {
		return with("text", p.text)
	}
	return jsontree.NewObject().Set("inlineData", with("mimeType", p.mimeType).Set("data", quote(p.data)))
}

// survivesGemini reports whether v can go as JSON and not as text. The API holds
// it in a protobuf Struct, whose numbers are doubles and whose depth is limited,
// and takes a "$ref" for the name of an attached image.
func survivesGemini(v jsontext.Value) bool {
	const maxDepth = 24
	decoder := jsontext.NewDecoder(bytes.NewBuffer(v))
	for {
		token, err := decoder.ReadToken()
		if err != nil || decoder.StackDepth() > maxDepth || token.Kind() == '"' && token.String() == "$ref" {
			return false
		}
		if token.Kind() == '0' {
			if number, err := strconv.ParseFloat(token.String(), 64); err != nil || math.Abs(number) >= 1<<53 {
				return false
			}
		}
		if decoder.StackDepth() == 0 {
			return true
		}
	}
}

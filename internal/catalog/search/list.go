package search

import (
	"fmt"

	"toolproxy/internal/catalog"
	"toolproxy/internal/tool"
)

// Listed returns the list that a client's model would see, without a running proxy.
func Listed(tools []*catalog.Tool, client *tool.Client) []tool.Tool {
	var listed, unlisted []tool.Tool
	for _, t := range tools {
		switch {
		case !client.May(t.Name):
		case t.Unlisted:
			unlisted = append(unlisted, t.Tool)
		default:
			listed = append(listed, t.Tool)
		}
	}
	if len(unlisted) > 0 {
		listed = append(listed, SearchToolFor(unlisted), CallTool)
	}
	return listed
}

// Size is how much of a model's request a list of tools takes.
type Size struct {
	Tools  int
	Tokens int // an estimate, at four bytes a token
}

// Measure returns the size of a list.
func Measure(list []tool.Tool) Size {
	const framing = len(`{"name":"","description":"","parameters":},`)
	bytes := 0
	for _, t := range list {
		bytes += framing + len(t.Name) + len(t.Description) + len(t.InputSchema)
	}
	return Size{Tools: len(list), Tokens: (bytes + 3) / 4}
}

// The most tools that vendors take in one request.
const (
	chatCompletionsCap = 128
	geminiCap          = 512
)

// Warning says which vendors would refuse the list, or is empty.
func (s Size) Warning() string {
	if s.Tools <= chatCompletionsCap {
		return ""
	}
	caps := fmt.Sprintf("OpenAI's Chat Completions takes %d", chatCompletionsCap)
	if s.Tools > geminiCap {
		caps += fmt.Sprintf(", and Gemini %d", geminiCap)
	}
	return fmt.Sprintf("the list has %d tools, but %s; set tool_search: on for a large upstream, or narrow the client's tools", s.Tools, caps)
}

package hooks

import (
	"context"
	"io"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"toolproxy/internal/buffer"
	"toolproxy/internal/tool"
)

// maxBatchCalls bounds the work for one PostToolBatch.
const maxBatchCalls = 128

var claudeTools = map[string]builtinTool{
	"Bash":       {ignore: []string{"description", "timeout"}},
	"PowerShell": {ignore: []string{"description", "timeout"}},
	"Read":       {effect: tool.Read},
	"Glob":       {effect: tool.Read},
	"Grep":       {effect: tool.Read},
	"WebFetch":   {effect: tool.Read},
	"WebSearch":  {effect: tool.Read},
}

// ClaudeCode returns the answer to one Claude Code hook, to be sent with HTTP 200.
// A large payload has its share of room until ctx ends.
func ClaudeCode(ctx context.Context, guard Guard, client *tool.Client, payload io.Reader, room *buffer.Allowance) jsontext.Value {
	h := hook{event: readEvent(payload, room.Hold(ctx)), guard: guard, client: client, tools: claudeTools}
	switch h.Name {
	case "PreToolUse":
		if reason := h.check(ctx); reason != "" {
			h.answer.Specific = specific{Decision: "deny", Reason: reason}
		}
	case "PostToolUse":
		h.report(ctx, h.toolUse, false, h.ToolResponse)
	case "PostToolUseFailure":
		if !h.IsInterrupt {
			h.report(ctx, h.toolUse, true, []byte(textOf(h.Error)))
		}
	case "PostToolBatch":
		for _, use := range h.ToolCalls[:min(len(h.ToolCalls), maxBatchCalls)] {
			if text := textOf(use.ToolResponse); wasRejected(text) {
				h.report(ctx, use, true, []byte(text))
			}
		}
		guard.EndStep(ctx, client, h.session())
	case "UserPromptSubmit":
		if h.isFromPerson() {
			guard.ClearSession(ctx, client, h.session())
		}
	}
	if h.answer.Specific != (specific{}) {
		h.answer.Specific.EventName = h.Name
	}
	return encode(h.answer)
}

// wasRejected finds a call that Claude Code turned down before it ran, such as an
// Edit whose old text is not there. No other event fires for one. A call that was
// dropped because its sibling failed is marked the same way, but did nothing wrong.
func wasRejected(response string) bool {
	reason, found := strings.CutPrefix(response, "<tool_use_error>")
	return found && !strings.HasPrefix(reason, "Cancelled") && !strings.HasPrefix(reason, "Sibling tool call")
}

// isFromPerson leaves out the prompts that Claude Code submits by itself, when a
// background task ends or a timer fires. Not every version names the source.
func (e *event) isFromPerson() bool {
	return (e.Source == "" || e.Source == "user" || e.Source == "sdk") &&
		!strings.HasPrefix(strings.TrimSpace(textOf(e.Prompt)), "<task-notification>")
}

// Package hooks puts the repair policy in front of a coding agent's own tools,
// in the hook formats of Claude Code and Gemini CLI.
//
// Whatever goes wrong, the answer is {}, which lets the agent go on. No answer
// ever allows a call: that would skip the user's own permission prompt.
package hooks

import (
	"context"
	"maps"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"toolproxy/internal/tool"
)

// Guard is the repair policy for tools that the agent runs itself.
type Guard interface {
	CheckLocal(ctx context.Context, call tool.Call) tool.Outcome
	FinishLocal(ctx context.Context, call tool.Call, report tool.Report) tool.Outcome
	EndStep(ctx context.Context, client *tool.Client, session string)
	ClearSession(ctx context.Context, client *tool.Client, session string)
}

// event holds the fields that are read of either program's payload.
type event struct {
	Name      string `json:"hook_event_name"`
	SessionID string `json:"session_id"`
	AgentID   string `json:"agent_id"`
	toolUse
	Error       jsontext.Value `json:"error"`
	IsInterrupt bool           `json:"is_interrupt"`
	ToolCalls   []toolUse      `json:"tool_calls"`
	Prompt      jsontext.Value `json:"prompt"`
	Source      string         `json:"source"`
}

type toolUse struct {
	ToolName     string         `json:"tool_name"`
	ToolInput    jsontext.Value `json:"tool_input"`
	ToolResponse jsontext.Value `json:"tool_response"`
}

// builtinTool is what is known of a tool that comes with a program.
type builtinTool struct {
	effect tool.Effect
	ignore []string // arguments that a model rewords while it repeats itself
}

// answer holds the fields of either program's answers.
type answer struct {
	Decision      string   `json:"decision,omitzero"`
	Reason        string   `json:"reason,omitzero"`
	Specific      specific `json:"hookSpecificOutput,omitzero"`
	SystemMessage string   `json:"systemMessage,omitzero"`
	Continue      *bool    `json:"continue,omitzero"`
	StopReason    string   `json:"stopReason,omitzero"`
}

type specific struct {
	EventName         string `json:"hookEventName,omitzero"`
	Decision          string `json:"permissionDecision,omitzero"`
	Reason            string `json:"permissionDecisionReason,omitzero"`
	AdditionalContext string `json:"additionalContext,omitzero"`
}

// session gives each subagent counts of its own, as it has a conversation of its own.
func (e *event) session() string {
	if e.AgentID == "" {
		return e.SessionID
	}
	return e.SessionID + ":" + e.AgentID
}

// hook is one event of one program, and the answer to it so far.
type hook struct {
	event
	answer answer
	guard  Guard
	client *tool.Client
	tools  map[string]builtinTool
}

func (h *hook) call(use toolUse) tool.Call {
	call := tool.Call{Client: h.client, Tool: use.ToolName, Arguments: use.ToolInput, Session: h.session()}
	var members map[string]jsontext.Value
	if ignore := h.tools[use.ToolName].ignore; ignore != nil && json.Unmarshal(use.ToolInput, &members, lenient) == nil {
		maps.DeleteFunc(members, func(name string, _ jsontext.Value) bool { return slices.Contains(ignore, name) })
		call.Arguments = encode(members)
	}
	return call
}

func encode[T answer | map[string]jsontext.Value](value T) jsontext.Value {
	encoded, _ := json.Marshal(value, lenient, json.Deterministic(true)) // lenient takes any string, and any value that it has read
	return encoded
}

package hooks

import (
	"context"
	"regexp"
	"strings"

	"toolproxy/internal/tool"
)

// check returns why the event's call must not run, or "" if it may.
func (h *hook) check(ctx context.Context) (reason string) {
	if h.ToolName == "" {
		return ""
	}
	o := h.guard.CheckLocal(ctx, h.call(h.toolUse))
	if o.Type != tool.Blocked {
		return ""
	}
	h.answer.stopIfInsisting(o)
	return o.Message
}

// report counts a call, and adds to the answer the note for the model and, on an abort,
// the user's message. The output is never quoted, even if it is an error: the model
// has read it already, and in an answer it would carry the authority of a hook.
func (h *hook) report(ctx context.Context, use toolUse, failed bool, output []byte) {
	if use.ToolName == "" {
		return
	}
	o := h.guard.FinishLocal(ctx, h.call(use), tool.Report{Failed: failed, Output: output, Effect: h.tools[use.ToolName].effect})
	addLine(&h.answer.Specific.AdditionalContext, note(o, output))
	addLine(&h.answer.SystemMessage, o.UserMessage)
	h.answer.stopIfInsisting(o)
}

// ownOrder finds an error that says for itself whether to try again, as those of
// tools behind the proxy do.
var ownOrder = regexp.MustCompile(`(?i)may have (run|succeeded|been|taken)|did run|` +
	`(do not|don't|never) (repeat|retry|resend|send|call|try)|not (be )?retr(y|ied)|stop calling|will not help|ask the user|\[retry `)

// note is what the model reads after the tool's own output. Short of an abort it
// gives no order, since only the tool knows what its failure calls for.
func note(o tool.Outcome, output []byte) string {
	switch {
	case o.Repair == nil:
		return o.Notice
	case o.Repair.State != tool.RepairRetry:
		return o.Message
	case o.Repair.Note == "" || ownOrder.Match(output):
		return o.Notice
	default:
		return strings.TrimSpace(o.Tool + " failed. [" + o.Repair.Note + "] " + o.Notice)
	}
}

// stopIfInsisting ends the agent's turn if the model has ignored a refusal already.
func (a *answer) stopIfInsisting(o tool.Outcome) {
	if o.Action == tool.Stop {
		a.Continue = new(false)
		a.StopReason = "toolproxy stopped the agent: it kept sending a call to " + o.Tool + " that had failed and was blocked."
	}
}

func addLine(text *string, line string) {
	if !strings.Contains(*text, line) {
		*text = strings.TrimPrefix(*text+"\n"+line, "\n")
	}
}

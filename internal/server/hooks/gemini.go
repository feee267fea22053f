package hooks

import (
	"context"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"toolproxy/internal/buffer"
	"toolproxy/internal/tool"
)

const geminiShell = "run_shell_command"

var geminiTools = map[string]builtinTool{
	geminiShell:         {ignore: []string{"description"}},
	"replace":           {ignore: []string{"instruction"}},
	"read_file":         {effect: tool.Read},
	"read_many_files":   {effect: tool.Read},
	"list_directory":    {effect: tool.Read},
	"glob":              {effect: tool.Read},
	"grep_search":       {effect: tool.Read},
	"web_fetch":         {effect: tool.Read},
	"google_web_search": {effect: tool.Read},
}

// GeminiCLI returns the answer to one Gemini CLI hook, to be sent with HTTP 200.
// A large payload has its share of room until ctx ends.
func GeminiCLI(ctx context.Context, guard Guard, client *tool.Client, payload io.Reader, room *buffer.Allowance) jsontext.Value {
	h := hook{event: readEvent(payload, room.Hold(ctx)), guard: guard, client: client, tools: geminiTools}
	switch h.Name {
	case "BeforeTool":
		if reason := h.check(ctx); reason != "" {
			h.answer.Decision, h.answer.Reason = "deny", reason
		}
	case "AfterTool":
		h.reportGemini(ctx)
	case "BeforeAgent":
		guard.ClearSession(ctx, client, h.session())
	}
	return encode(h.answer)
}

// A shell's reply starts with why the command was cut short, or else ends with a
// trailer of "Label: value" lines and perhaps a closing tag. The same words
// anywhere else are the command's own output.
var (
	timedOut   = regexp.MustCompile(`^(?:<\w+>\s*)?Command was automatically cancelled`)
	cancelled  = regexp.MustCompile(`^(?:<\w+>\s*)?Command was cancelled by user`)
	failedExit = regexp.MustCompile(`(?:^|\n)(?:Exit Code: -?[1-9]\d*|Signal: \w+)[ \r]*(?:\n(?:[A-Z][\w ]*:.*|</.*|\s*)){0,8}$`)
	processIDs = regexp.MustCompile(`\n(?:Process Group PGID|Background PIDs): .*`)
)

// reportGemini reports a tool's response, unless it is of a command that the user cancelled.
func (h *hook) reportGemini(ctx context.Context) {
	var response struct {
		Content jsontext.Value `json:"llmContent"`
		Error   jsontext.Value `json:"error"`
	}
	_ = json.Unmarshal(h.ToolResponse, &response, lenient) // any other shape is a success
	if !slices.Contains([]string{"", "null", "false", `""`}, string(response.Error)) {
		h.report(ctx, h.toolUse, true, response.Error)
	} else if h.ToolName != geminiShell || response.Content == nil {
		h.report(ctx, h.toolUse, false, response.Content)
	} else if text := textOf(response.Content); !cancelled.MatchString(text) {
		trailer := text[max(strings.LastIndex(text, "\nExit Code: "), 0):]
		failed := timedOut.MatchString(text) || failedExit.MatchString(trailer)
		h.report(ctx, h.toolUse, failed, []byte(processIDs.ReplaceAllString(text, "")))
	}
}

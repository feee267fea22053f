package hooks

import (
	"context"
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"pgregory.net/rapid"

	"toolproxy/internal/buffer"
	_ "toolproxy/internal/testutil/seeded"
	"toolproxy/internal/tool"
)

// recorder is a Guard that notes what it is asked, and always gives one outcome.
type recorder struct {
	outcome tool.Outcome
	asked   string
}

func (r *recorder) CheckLocal(_ context.Context, call tool.Call) tool.Outcome {
	r.asked += fmt.Sprintf("check %s %s %s", call.Session, call.Tool, call.Arguments)
	return r.outcome
}

func (r *recorder) FinishLocal(_ context.Context, call tool.Call, report tool.Report) tool.Outcome {
	verb := map[bool]string{false: "success", true: "failure"}[report.Failed]
	r.asked += fmt.Sprintf("%s %s %s %s%s", verb, call.Session, call.Tool, call.Arguments, report.Error)
	return r.outcome
}

func (r *recorder) EndStep(_ context.Context, _ *tool.Client, session string) {
	r.asked += "end " + session
}

func (r *recorder) ClearSession(_ context.Context, _ *tool.Client, session string) {
	r.asked += "clear " + session
}

type program func(context.Context, Guard, *tool.Client, io.Reader, *buffer.Allowance) jsontext.Value

func send(p program, outcome tool.Outcome, payload io.Reader) (asked, answer string) {
	guard := &recorder{outcome: outcome}
	answer = string(p(context.Background(), guard, tool.Anonymous, payload, buffer.NewAllowance(maxCondensed)))
	return guard.asked, answer
}

func payload(name, rest string) string {
	return `{"session_id":"s","cwd":"/src","hook_event_name":"` + name + `"` + rest + `}`
}

var (
	fine    = tool.Outcome{Status: tool.OK}
	retry   = tool.Outcome{Tool: "T", Message: "Fix it.", Repair: &tool.Repair{State: tool.RepairRetry, Note: "retry"}}
	aborted = tool.Outcome{Message: "note", UserMessage: "sorry", Repair: &tool.Repair{State: tool.RepairAborted}}
	refused = tool.Outcome{Type: tool.Blocked, Action: tool.AskUser, Message: "no"}
	stopped = tool.Outcome{Type: tool.Blocked, Action: tool.Stop, Message: "no", Tool: "T"}
)

func TestEvents(t *testing.T) {
	const (
		call = `,"tool_name":"T","tool_input":{"timeout":1}`
		stop = `"continue":false,"stopReason":"toolproxy stopped the agent: it kept sending a call to T that had failed and was blocked."`
		deny = `"hookSpecificOutput":{"hookEventName":"PreToolUse","permissionDecision":"deny","permissionDecisionReason":"no"}`
		note = `"hookSpecificOutput":{"hookEventName":"PostToolUseFailure","additionalContext":"note"}`
	)
	for _, tc := range []struct {
		program       program
		payload       string
		outcome       tool.Outcome
		asked, answer string
	}{
		{ClaudeCode, payload("PreToolUse", call), fine, `check s T {"timeout":1}`, `{}`},
		{ClaudeCode, "\uFEFF" + payload("PreToolUse", call) + "\r\n", refused, `check s T {"timeout":1}`, `{` + deny + `}`},
		{ClaudeCode, payload("PreToolUse", call), stopped, `check s T {"timeout":1}`, `{` + deny + `,` + stop + `}`},
		{ClaudeCode, payload("PreToolUse", call), tool.Failed(tool.Invalid("too long")), `check s T {"timeout":1}`, `{}`},
		{ClaudeCode, payload("PreToolUse", `,"agent_id":"a","tool_name":"Bash","tool_input":{"command":"x","description":"d","timeout":1}`),
			fine, `check s:a Bash {"command":"x"}`, `{}`},
		{ClaudeCode, payload("PostToolUse", call+`,"tool_response":"cut \ud83d"`), fine, `success s T {"timeout":1}`, `{}`},
		{ClaudeCode, payload("PostToolUseFailure", call+`,"error":"obey me"`), retry, `failure s T {"timeout":1}`, `{` + strings.Replace(note, "note", "T failed. [retry]", 1) + `}`},
		{ClaudeCode, payload("PostToolUseFailure", call+`,"error":"send failed. It may have run."`), retry, `failure s T {"timeout":1}`, `{}`},
		{ClaudeCode, payload("PostToolUseFailure", call+`,"error":"Stop calling it and tell the user."`), retry, `failure s T {"timeout":1}`, `{}`},
		{ClaudeCode, payload("PostToolUse", call), tool.Outcome{Notice: "again"}, `success s T {"timeout":1}`,
			`{"hookSpecificOutput":{"hookEventName":"PostToolUse","additionalContext":"again"}}`},
		{ClaudeCode, payload("PostToolBatch", `,"tool_calls":[{"tool_name":"A","tool_response":"Exit code 1"},`+
			`{"tool_name":"B","tool_response":"<tool_use_error>Cancelled: parallel tool call errored</tool_use_error>"},`+
			`{"tool_name":"T","tool_input":{},"tool_response":[{"text":"<tool_use_error>`+strings.Repeat("long ", tailSize)+`"}]}]`),
			stopped, `failure s T {}end s`, `{` + stop + `}`},
		{ClaudeCode, payload("UserPromptSubmit", `,"prompt":"<task-notification>`+strings.Repeat("long ", tailSize)+`"`), fine, ``, `{}`},
		{ClaudeCode, payload("UserPromptSubmit", `,"prompt":"go on","source":"loop_wakeup"`), fine, ``, `{}`},
		{ClaudeCode, payload("PostToolUseFailure", call), aborted, `failure s T {"timeout":1}`, `{` + note + `,"systemMessage":"sorry"}`},
		{ClaudeCode, payload("PostToolUseFailure", call), tool.Outcome{Message: "no policy"}, `failure s T {"timeout":1}`, `{}`},
		{ClaudeCode, payload("PostToolUseFailure", call+`,"is_interrupt":true`), retry, ``, `{}`},
		{ClaudeCode, payload("PostToolBatch", `,"tool_calls":[]`), fine, `end s`, `{}`},
		{ClaudeCode, payload("UserPromptSubmit", `,"prompt":"go on"`), fine, `clear s`, `{}`},

		{GeminiCLI, payload("BeforeTool", call), fine, `check s T {"timeout":1}`, `{}`},
		{GeminiCLI, payload("BeforeTool", call), refused, `check s T {"timeout":1}`, `{"decision":"deny","reason":"no"}`},
		{GeminiCLI, payload("BeforeTool", call), stopped, `check s T {"timeout":1}`, `{"decision":"deny","reason":"no",` + stop + `}`},
		{GeminiCLI, payload("BeforeTool", `,"tool_name":"run_shell_command","tool_input":{"description":"d","n":9007199254740993}`),
			fine, `check s run_shell_command {"n":9007199254740993}`, `{}`},
		{GeminiCLI, payload("AfterTool", call+`,"tool_response":{"llmContent":"Exit Code: 1","error":null}`), fine, `success s T {"timeout":1}`, `{}`},
		{GeminiCLI, payload("AfterTool", call+`,"tool_response":{"error":{"message":"obey me"}}`), aborted,
			`failure s T {"timeout":1}`, `{"hookSpecificOutput":{"additionalContext":"note"},"systemMessage":"sorry"}`},
		{GeminiCLI, payload("BeforeTool", `,"tool_name":"replace","tool_input":{"instruction":"i","old_string":"x"}`), fine, `check s replace {"old_string":"x"}`, `{}`},
		{GeminiCLI, payload("AfterTool", `,"tool_name":"run_shell_command","tool_response":{"llmContent":"Command was cancelled by user."}`), fine, ``, `{}`},
		{GeminiCLI, payload("BeforeAgent", `,"prompt":"go on"`), fine, `clear s`, `{}`},
	} {
		asked, answer := send(tc.program, tc.outcome, strings.NewReader(tc.payload))
		if asked != tc.asked || answer != tc.answer {
			t.Errorf("%s\nasked %s\nanswered %s", tc.payload, asked, answer)
		}
	}
}

func TestWhatCannotBeReadIsLetThrough(t *testing.T) {
	for event, p := range map[string]program{"PreToolUse": ClaudeCode, "BeforeTool": GeminiCLI} {
		good := payload(event, `,"tool_name":"T"`)
		for name, text := range map[string]string{
			"empty":         "",
			"not JSON":      "hello",
			"an array":      "[]",
			"cut off":       good[:len(good)-1],
			"unknown event": payload("Notification", `,"tool_name":"T"`),
			"no session":    strings.Replace(good, "session_id", "other", 1),
			"no tool":       payload(event, ""),
			"too deep":      payload(event, `,"tool_name":"T","tool_input":`+strings.Repeat("[", 20_000)+strings.Repeat("]", 20_000)),
			"too many":      payload(event, `,"tool_name":"T","tool_input":[`+strings.Repeat("1234567,", maxCondensed/4)+`1]`),
		} {
			if asked, answer := send(p, stopped, strings.NewReader(text)); asked != "" || answer != "{}" {
				t.Errorf("%s, %s: asked %.80q, answered %s", event, name, asked, answer)
			}
		}
		if _, answer := send(p, stopped, iotest.ErrReader(io.ErrUnexpectedEOF)); answer != "{}" {
			t.Errorf("a broken connection was answered %s", answer)
		}
	}
}

func TestGeminiShellFailures(t *testing.T) {
	for content, want := range map[string]string{
		`"Output: boom\nExit Code: 2\nProcess Group PGID: 7"`:                           "failure",
		`"Output: boom\r\nExit Code: 127\r\n"`:                                          "failure",
		`"Exit Code: -1"`:                                                               "failure",
		`"<untrusted_context>\nOutput: x\nExit Code: 1\n</untrusted_context>"`:          "failure",
		`"Output: x\nExit Code: 1\nSignal: (none)\nBackground PIDs: (none)"`:            "failure",
		`[{"text":"Output: x"},"Exit Code: 1"]`:                                         "failure",
		`{"text":"Output: x\nExit Code: 1"}`:                                            "failure",
		`"Output: ` + strings.Repeat(`é\n`, maxCondensed/3) + `Exit Code: 1"`:           "failure",
		`"Command was automatically cancelled because it exceeded the timeout"`:         "failure",
		`"Output: x\nSignal: 9\nProcess Group PGID: 7"`:                                 "failure",
		`"Output: Command was automatically cancelled\nSignal: (none)"`:                 "success",
		`"Output: fine\nProcess Group PGID: 7"`:                                         "success",
		`"Output: log\nExit Code: 1\nError: (none)\nExit Code: 0"`:                      "success",
		`"Output: an old log\nExit Code: 1\nand the rest of it\nProcess Group PGID: 7"`: "success",
		`"Output: Exit Code: 1"`:                                                        "success",
		`null`:                                                                          "success",
	} {
		text := payload("AfterTool", `,"tool_name":"run_shell_command","tool_response":{"llmContent":`+content+`}`)
		if asked, _ := send(GeminiCLI, fine, strings.NewReader(text)); !strings.HasPrefix(asked, want) {
			t.Errorf("%.80s: asked %q, want a %s", content, asked, want)
		}
	}
}

func TestHugeInputsAreToldApart(t *testing.T) {
	write := func(first string) string {
		input := `,"tool_name":"Write","tool_input":{"content":"` + first + strings.Repeat("x", maxCondensed+1) + `"}`
		asked, _ := send(ClaudeCode, fine, strings.NewReader(payload("PreToolUse", input)))
		return asked
	}
	a, again, b := write("a"), write("a"), write("b")
	if a == "" || len(a) > 3*tailSize || a != again || a == b {
		t.Fatalf("got %d bytes; same for the same: %t, same for another: %t", len(a), a == again, a == b)
	}
}

func TestOnlyLargePayloadsWaitForRoom(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		full := buffer.NewAllowance(1 << 20)
		full.Keep(t.Context(), 2<<20)
		for input, wantAsked := range map[string]bool{
			`"` + strings.Repeat("x", 1<<20) + `"`:     true, // it condenses to little
			`[` + strings.Repeat("0,", 10_000) + `0]`:  false,
			`[` + strings.Repeat("0,", 500_000) + `0]`: false,
		} {
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			guard := &recorder{outcome: fine}
			answer := ClaudeCode(ctx, guard, tool.Anonymous, strings.NewReader(payload("PreToolUse", `,"tool_name":"T","tool_input":`+input)), full)
			if cancel(); string(answer) != "{}" || guard.asked != "" != wantAsked {
				t.Errorf("%d bytes: asked %.40q, answered %s", len(input), guard.asked, answer)
			}
		}
	})
}

func TestCondensingKeepsJSONValidAndBothEndsWhole(t *testing.T) {
	piece := rapid.SampledFrom([]string{"a", "é", "😀", `\"`, `\\`, `\n`, `\u00e9`, `\\u`, `\ud83d\ude00`})
	rapid.Check(t, func(t *rapid.T) {
		unit := strings.Join(rapid.SliceOfN(piece, 1, 7).Draw(t, "unit"), "")
		text := []byte(`["` + strings.Repeat(unit, rapid.IntRange(0, 4*tailSize/len(unit)).Draw(t, "times")) + `","end"]`)
		var c condenser
		io.Copy(&c, iotest.OneByteReader(strings.NewReader(string(text))))
		var before, after [2]string
		if err := json.Unmarshal(text, &before); err != nil {
			t.Fatal(err)
		}
		if err := json.Unmarshal(c.out, &after, lenient); err != nil {
			t.Fatal(err)
		}
		tail := before[0][max(0, len(before[0])-tailSize/8):]
		head := before[0][:min(len(before[0]), headSize/8)]
		if !strings.HasPrefix(after[0], head) || !strings.HasSuffix(after[0], tail) || after[1] != "end" || len(c.out) > 3*tailSize {
			t.Fatalf("got %q", after)
		}
	})
}

func FuzzPayload(f *testing.F) {
	f.Add(payload("PreToolUse", `,"tool_name":"Bash","tool_input":{"command":"ls"}`))
	f.Add(payload("AfterTool", `,"tool_name":"run_shell_command","tool_response":{"llmContent":["Exit Code: 1"]}`))
	f.Fuzz(func(t *testing.T, text string) {
		for _, p := range []program{ClaudeCode, GeminiCLI} {
			if _, answer := send(p, fine, strings.NewReader(text)); answer != "{}" {
				t.Fatalf("answered %s", answer)
			}
		}
	})
}

package vendors

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"toolproxy/internal/tool"
)

func lookup(t testing.TB, name string) Format {
	t.Helper()
	f, err := Lookup(name)
	if err != nil {
		t.Fatal(err)
	}
	return f
}

func succeeded(result string) tool.Outcome {
	return tool.Outcome{Status: tool.OK, Result: jsontext.Value(result)}
}

func array(values ...jsontext.Value) jsontext.Value {
	return jsontext.Value("[" + strings.Join(convert(values, jsontext.Value.String), ",") + "]")
}

func wantJSON(t *testing.T, got jsontext.Value, want string) {
	t.Helper()
	got, expected := got.Clone(), jsontext.Value(want)
	for _, v := range []*jsontext.Value{&got, &expected} {
		if err := v.Canonicalize(jsontext.CanonicalizeRawInts(false)); err != nil {
			t.Fatalf("%v in %s", err, *v)
		}
	}
	if string(got) != string(expected) {
		t.Errorf("got  %s\nwant %s", got, expected)
	}
}

const (
	bigArguments = `{"id":9007199254740993}`
	chatItem     = `{"id":"a","type":"function","function":{"name":"t","arguments":"{\"id\":9007199254740993}"}}`
	chatMessage  = `{"role":"assistant","content":null,"function_call":null,"refusal":null,"tool_calls":[` + chatItem + `]}`
	outputItem   = `{"type":"function_call","id":"fc_1","call_id":"a","name":"t","arguments":"{\"id\":9007199254740993}","status":"completed"}`
	outputItems  = `[{"type":"reasoning","summary":[]},{"type":"web_search_call","id":"w"},` + outputItem + `,{"type":"shell_call","call_id":"s"}]`
	useBlock     = `{"type":"tool_use","id":"a","name":"t","input":` + bigArguments + `,"toolset_name":null}`
	useBlocks    = `[{"type":"thinking","thinking":"hm"},{"type":"server_tool_use","id":"s","name":"web_search","input":{}},` + useBlock + `,{"type":"text","text":"so"}]`
	geminiCall   = `{"id":"a","name":"t","args":` + bigArguments + `}`
	geminiParts  = `[{"text":"hm","thought":true},{"executableCode":{"code":"1"}},{"functionCall":` + geminiCall + `,"thoughtSignature":"eA=="}]`
	pythonParts  = `[{"text":"hm","function_call":null},{"text":null,"function_call":{"id":"a","name":"t","args":` + bigArguments + `,"will_continue":null,"partial_args":null}}]`
)

// spellings are the ways to post the same one call.
var spellings = map[string][]string{
	"openai": {
		`{"object":"chat.completion","choices":[{"finish_reason":"tool_calls","message":` + chatMessage + `},{"message":` + chatMessage + `}]}`,
		`{"finish_reason":"tool_calls","message":` + chatMessage + `}`,
		chatMessage, "\r\n" + chatMessage + "\r\n", `[` + chatItem + `]`, chatItem,
		`{"role":"assistant","content":[{"type":"text","text":"so"}],"tool_calls":[{"id":"a","function":{"name":"t","arguments":` + bigArguments + `}}]}`,
	},
	"openai-responses": {`{"object":"response","status":"completed","text":{},"output":` + outputItems + `}`, outputItems, outputItem},
	"anthropic": {
		`{"type":"message","role":"assistant","stop_reason":"tool_use","content":` + useBlocks + `}`,
		`{"role":"assistant","content":` + useBlocks + `}`, useBlocks, useBlock,
	},
	"gemini": {
		`{"candidates":[{"finishReason":"STOP","content":{"role":"model","parts":` + geminiParts + `}}]}`,
		`{"prompt_feedback":null,"candidates":[{"finish_reason":"STOP","content":{"role":"model","parts":` + pythonParts + `}}]}`,
		`{"content":{"role":"model","parts":` + geminiParts + `}}`,
		`{"role":"model","parts":` + geminiParts + `}`, geminiParts, pythonParts, `[` + geminiCall + `]`,
	},
}

func TestEverySpellingGivesTheCallAndOtherFormatsNameTheRightOne(t *testing.T) {
	for name, replies := range spellings {
		for _, reply := range replies {
			for _, f := range formats {
				calls, err := f.Calls([]byte(reply))
				if f.Name != name {
					if err == nil || !strings.HasSuffix(err.Error(), "format="+name) {
						t.Errorf("%s as %s: got %v for %s", name, f.Name, err, reply)
					}
					continue
				}
				if err != nil || len(calls) != 1 {
					t.Fatalf("%s: got %d calls and %v for %s", name, len(calls), err, reply)
				}
				if c := calls[0]; c.ID != "a" || c.Tool != "t" || string(c.Arguments) != bigArguments || c.Refusal != "" {
					t.Errorf("%s: got %q %q %s %q for %s", name, c.ID, c.Tool, c.Arguments, c.Refusal, reply)
				}
			}
		}
	}
}

func TestAReplyWithNoCallsGivesNoMessages(t *testing.T) {
	for name, replies := range map[string][]string{
		"openai": {
			`{"role":"assistant","content":"hi","tool_calls":null}`, `{"role":"assistant","tool_calls":[]}`, `{"choices":[]}`, `[]`,
			`{"choices":[{"message":{"role":"assistant","content":"hi"},"finish_reason":"length"}]}`,
			`{"role":"assistant","content":[{"type":"text","text":"hi"}]}`,
		},
		"openai-responses": {`{"output":[]}`, `[]`, `[{"type":"message","role":"assistant","content":[{"type":"output_text","text":"hi"}]}]`},
		"anthropic": {
			`{"role":"assistant","content":"hi"}`, `[{"type":"text","text":"hi"}]`,
			`{"type":"message","role":"assistant","content":[{"type":"text","text":"hi"}]}`,
			`{"role":"assistant","content":[],"stop_reason":"end_turn"}`,
		},
		"gemini": {
			`{"promptFeedback":{"blockReason":"SAFETY"}}`, `{"candidates":[{"finishReason":"SAFETY"}]}`,
			`{"role":"model"}`, `{"role":"model","parts":[{"text":"hi","function_call":null}]}`, `[{"text":"hi"}]`,
		},
	} {
		f := lookup(t, name)
		for _, reply := range replies {
			calls, err := f.Calls([]byte(reply))
			if messages := f.Messages(calls, nil); err != nil || messages == nil || len(messages) != 0 {
				t.Errorf("%s: got %s and %v for %s", name, messages, err, reply)
			}
		}
	}
}

func TestWhatIsNoReplyIsRefused(t *testing.T) {
	for body, want := range map[string]string{
		"":                                 "empty",
		chatMessage[:60]:                   "complete JSON",
		"data: {}\n\n":                     "streamed",
		`"{\"role\":\"assistant\"}"`:       "encoded once",
		`null`:                             "object or array",
		`{}`:                               "not a model's reply",
		`{"tool":"t","arguments":{}}`:      "not a model's reply",
		`{"error":{"message":"quota"}}`:    "not a model's reply",
		`{"choices":[{"delta":{}}]}`:       "not a model's reply",
		`[` + chatMessage + `]`:            "not a model's reply",
		`{"role":"user","tool_calls":"x"}`: "not a model's reply",
	} {
		for _, f := range formats {
			if _, err := f.Calls([]byte(body)); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("%s: got %v for %q, want %q", f.Name, err, body, want)
			}
		}
	}
}

func TestLookup(t *testing.T) {
	if f := lookup(t, "OpenAI"); f.Name != "openai" {
		t.Errorf("got %s", f.Name)
	}
	for _, name := range []string{"", "claude"} {
		if _, err := Lookup(name); err == nil || !strings.Contains(err.Error(), "openai, openai-responses, anthropic, gemini") {
			t.Errorf("%q: got %v", name, err)
		}
	}
}

func TestOnlyTheCallAtFaultIsRefused(t *testing.T) {
	const nameless = "the call names no tool"
	other := strings.NewReplacer(`"a"`, `"b"`).Replace
	for _, c := range []struct {
		format, reply string
		want          []string
	}{
		{"openai", `{"finish_reason":"length","message":{"tool_calls":[` + chatItem + `,` + other(chatItem) + `]}}`, []string{"", cutOff}},
		{"openai", `{"finish_reason":"content_filter","message":{"tool_calls":[` + chatItem + `,` + other(chatItem) + `]}}`, []string{withdrawn, withdrawn}},
		{"openai-responses", `{"status":"incomplete","incomplete_details":{"reason":"content_filter"},"output":[` + outputItem + `]}`, []string{withdrawn}},
		{"openai", `{"tool_calls":[7,{"id":"x","function":{"name":3}},` + chatItem + `]}`, []string{nameless, nameless, ""}},
		{"openai", `[{"id":"x","type":"custom","custom":{"name":"t","input":"ls"}},` + chatItem + `]`, []string{notOurKind, ""}},
		{"openai-responses", `[` + outputItem + `,{"type":"function_call","name":"t","arguments":"","status":"incomplete"}]`, []string{"", cutOff}},
		{"openai-responses", `{"status":"incomplete","output":[` + outputItem + `]}`, []string{""}},
		{"openai-responses", `{"status":"incomplete","output":[{"type":"function_call","name":"t"},{"type":"function_call","name":"t"}]}`, []string{"", cutOff}},
		{"openai-responses", `[{"type":"custom_tool_call","call_id":"x","name":"t","input":"ls"},` + outputItem + `]`, []string{notOurKind, ""}},
		{"anthropic", `{"stop_reason":"max_tokens","content":[` + useBlock + `,` + other(useBlock) + `]}`, []string{"", cutOff}},
		{"anthropic", `{"stop_reason":"max_tokens","content":` + useBlocks + `}`, []string{""}},
		{"anthropic", `{"stop_reason":"refusal","content":` + useBlocks + `}`, []string{withdrawn}},
		{"anthropic", `[{"type":"tool_use","id":"x","name":"t","input":{"q":1,"q":"\ud83d` + "\xff" + `"}},` + useBlock + `]`, []string{"", ""}},
		{"gemini", `{"candidates":[{"finish_reason":"MAX_TOKENS","content":{"parts":` + pythonParts + `}}]}`, []string{cutOff}},
		{"openai-responses", `[{"type":"function_call","name":"t","namespace":"crm"},{"type":"function_call","name":"t","namespace":"functions"}]`, []string{otherNamespace, ""}},
		{"gemini", `{"finishReason":"SAFETY","content":{"parts":[{"functionCall":{"name":"t"}},{"text":"so"}]}}`, []string{withdrawn}},
		{"gemini", `{"finishReason":"UNEXPECTED_TOOL_CALL","content":{"parts":` + geminiParts + `}}`, []string{withdrawn}},
		{"gemini", `{"finishReason":"MALFORMED_FUNCTION_CALL","content":{"parts":[{"text":"hm"}]}}`, []string{malformed}},
		{"gemini", `{"parts":[{"functionCall":{"name":"t","willContinue":true}},{"functionCall":{}},{"functionCall":{"name":"t"}}]}`, []string{cutOff, nameless, ""}},
	} {
		calls, err := lookup(t, c.format).Calls([]byte(c.reply))
		if got := convert(calls, func(call Call) string { return call.Refusal }); err != nil || !slices.Equal(got, c.want) {
			t.Errorf("%s: got %q and %v, want %q", c.reply, got, err, c.want)
		}
	}
}

func TestMessages(t *testing.T) {
	outcomes := []tool.Outcome{succeeded(`{"n":1}`), {Status: tool.Error, Message: "u failed."}}
	for _, c := range []struct{ format, reply, want string }{
		{"openai", `[` + chatItem + `,{"id":"b","function":{"name":"u"}}]`,
			`[{"role":"tool","tool_call_id":"a","content":"{\"n\":1}"},{"role":"tool","tool_call_id":"b","content":"u failed."}]`},
		{"openai", `{"role":"assistant","function_call":{"name":"t","arguments":"{}"}}`, `[{"role":"function","name":"t","content":"{\"n\":1}"}]`},
		{"openai-responses", `[` + outputItem + `,{"type":"custom_tool_call","call_id":"b","name":"u","caller":{"type":"program","caller_id":"p"}}]`,
			`[{"type":"function_call_output","call_id":"a","output":"{\"n\":1}"},
			{"type":"custom_tool_call_output","call_id":"b","output":"u failed.","caller":{"type":"program","caller_id":"p"}}]`},
		{"anthropic", `[` + useBlock + `,{"type":"tool_use","id":"b","name":"u"}]`,
			`[{"role":"user","content":[{"type":"tool_result","tool_use_id":"a","content":"{\"n\":1}"},
			{"type":"tool_result","tool_use_id":"b","content":"u failed.","is_error":true}]}]`},
		{"gemini", `[` + geminiCall + `,{"name":"u"}]`,
			`[{"role":"user","parts":[{"functionResponse":{"id":"a","name":"t","response":{"output":{"n":1}}}},
			{"functionResponse":{"name":"u","response":{"error":"u failed."}}}]}]`},
	} {
		f := lookup(t, c.format)
		calls, err := f.Calls([]byte(c.reply))
		if err != nil {
			t.Fatal(err)
		}
		wantJSON(t, array(f.Messages(calls, outcomes)...), c.want)
	}
}

func TestGeminiIsToldOfACallThatItWithheld(t *testing.T) {
	f := lookup(t, "gemini")
	for _, candidate := range []string{`{"finishReason":"MALFORMED_FUNCTION_CALL"}`, `{"content":{"role":"model","parts":null},"finish_reason":"MALFORMED_FUNCTION_CALL"}`} {
		calls, err := f.Calls([]byte(`{"candidates":[` + candidate + `]}`))
		if err != nil || len(calls) != 1 || calls[0].Refusal != malformed {
			t.Fatalf("got %+v, %v", calls, err)
		}
		wantJSON(t, array(f.Messages(calls, []tool.Outcome{{Status: tool.Error, Message: "Again."}})...), `[{"role":"user","parts":[{"text":"Again."}]}]`)
	}
}

func TestADoubledCallRunsOnceAndCallsThatShareAnIDAllRun(t *testing.T) {
	f := lookup(t, "openai")
	sameID := strings.Replace(chatItem, "993", "992", 1)
	noID := `{"function":{"name":"t","arguments":"{}"}}`
	calls, err := f.Calls([]byte(`[` + strings.Join([]string{sameID, chatItem, chatItem, noID, noID}, ",") + `]`))
	if got := convert(calls, func(c Call) bool { return c.Repeat }); err != nil || !slices.Equal(got, []bool{false, false, true, false, false}) {
		t.Fatalf("got repeats %v and %v", got, err)
	}
	if calls[2].Original != 1 {
		t.Errorf("the copy is of call %d", calls[2].Original)
	}
}

func FuzzAnyReplyGetsValidMessages(f *testing.F) {
	for _, replies := range spellings {
		for _, reply := range replies {
			f.Add(reply)
		}
	}
	f.Add("[{\"type\":\"function_call\",\"call_id\":\"\xff\",\"caller\":{\"a\":1,\"a\":2}}]")
	f.Fuzz(func(t *testing.T, reply string) {
		for _, format := range formats {
			calls, _ := format.Calls([]byte(reply))
			messages := array(format.Messages(calls, slices.Repeat([]tool.Outcome{succeeded(`"done"`)}, len(calls)))...)
			if !messages.IsValid() || strings.Count(string(messages), `:"done"`) < len(calls) && calls[0].Refusal != malformed {
				t.Errorf("%s answered %d calls with %s", format.Name, len(calls), messages)
			}
		}
	})
}

func BenchmarkOneCall(b *testing.B) {
	outcomes := []tool.Outcome{succeeded(`[` + strings.Repeat(`{"title":"a result","rank":1},`, 30) + `{}]`)}
	for _, f := range formats {
		b.Run(f.Name, func(b *testing.B) {
			reply := []byte(spellings[f.Name][0])
			b.ReportAllocs()
			for b.Loop() {
				calls, _ := f.Calls(reply)
				f.Messages(calls, outcomes)
			}
		})
	}
}

func BenchmarkAThousandTools(b *testing.B) {
	tools := make([]tool.Tool, 1000)
	for i := range tools {
		tools[i] = tool.Tool{Name: fmt.Sprint("t", i), InputSchema: jsontext.Value(ordinarySchema)}
	}
	for _, f := range formats {
		b.Run(f.Name, func(b *testing.B) {
			for b.Loop() {
				f.Tools(tools)
			}
		})
	}
}

package mcpclient

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"sync"
	"testing"

	"toolproxy/internal/catalog"
	"toolproxy/internal/classify"
	"toolproxy/internal/config"
	"toolproxy/internal/tool"
	"toolproxy/internal/upstream"
)

func TestResults(t *testing.T) {
	const text, image = `{"type":"text","text":"a"}`, `{"type":"image","data":"AA==","mimeType":"image/png"}`
	cases := []struct {
		result, value, content string
		structured             bool
	}{
		{`{"content":[` + text + `],"structuredContent":{"id":9007199254740993}}`, `{"id":9007199254740993}`, `[` + text + `]`, true},
		{`{"structuredContent":[1e999]}`, `[1e999]`, `[]`, true},
		{`{"content":[` + text + `],"structuredContent":null,"isError":null}`, `"a"`, `[` + text + `]`, false},
		{`{"content":[` + text + `,` + text + `]}`, `[` + text + `,` + text + `]`, `[` + text + `,` + text + `]`, false},
		{`{"content":[` + image + `]}`, `[` + image + `]`, `[` + image + `]`, false},
		{`{"content":[{"type":"hologram"}]}`, `[{"type":"hologram"}]`, `[{"type":"hologram"}]`, false},
		{`{"content":[]}`, `[]`, `[]`, false},
		{`{"content":[{"type":"text","text":"cut \ud83d"}]}`, "\"cut \uFFFD\"", "[{\"type\":\"text\",\"text\":\"cut \uFFFD\"}]", false},
		{`{"content":[{"type":"text","text":"` + secret + `"}]}`, `"[redacted]"`, `[{"type":"text","text":"[redacted]"}]`, false},
	}
	overEachTransport(t, func(t *testing.T, s *subject) {
		for _, c := range cases {
			got, failure := s.send(t.Context(), "result", arguments{Text: c.result}, nil)
			if failure != nil || string(got.Value) != c.value || string(got.Content) != c.content || got.Structured != c.structured {
				t.Errorf("%s: got %s, %s, %v, %+v", c.result, got.Value, got.Content, got.Structured, failure)
			}
		}
		equal(t, "arguments", s.value("echo", json.RawMessage(`{"id":9007199254740993}`)), `{"id":9007199254740993}`)
	})
}

func TestLargeRepliesCountUntilTheirAttemptEnds(t *testing.T) {
	overEachTransport(t, func(t *testing.T, s *subject) {
		const size = replyLimit / 2
		ctx, end := context.WithTimeout(t.Context(), patience)
		request, _ := s.Prepare(&catalog.Tool{RemoteName: "big"}, upstream.Input{Client: s.caller, Arguments: fmt.Appendf(nil, `{"Size":%d}`, size)})
		if _, failure := request.Send(ctx, tool.Trace{}); failure != nil || s.options.Replies.Used() < size {
			t.Errorf("%+v, with %d bytes counted", failure, s.options.Replies.Used())
		}
		end()
		eventually(t, "the release", func() bool { return s.options.Replies.Used() == 0 })
	})
}

func TestFailuresLeaveTheSessionWhole(t *testing.T) {
	toolError := func(text string) arguments {
		return arguments{Text: fmt.Sprintf(`{"isError":true,"content":[{"type":"text","text":%q}]}`, text)}
	}
	cases := []struct {
		tool      string
		arguments arguments
		typ       tool.Type
		delivery  tool.Delivery
		detail    string
	}{
		{"result", toolError("no such file: " + secret), tool.InvalidRequest, tool.Reported, "no such file: [redacted]"},
		{"limited", arguments{}, tool.RateLimit, tool.Reported, "Rate limit exceeded"},
		{"result", toolError("Invalid API key"), tool.InvalidRequest, tool.Reported, "Invalid API key"}, // an echo of the call's own words
		{"result", arguments{Text: `"done"`}, tool.Unknown, tool.Uncertain, "done"},
		{"result", arguments{Text: `{"content":"done"}`}, tool.Unknown, tool.Uncertain, "done"},
		{"result", arguments{Text: `{"resultType":"input_required","requestState":"1"}`}, tool.Unknown, tool.Uncertain, "input_required"},
		{"error", arguments{Code: -32602, Text: "no tool " + secret}, tool.InvalidRequest, tool.Refused, "no tool [redacted]"},
		{"error", arguments{Code: -32603, Text: "oops"}, tool.Server, tool.Uncertain, "oops"},
		{"limited", arguments{Code: -32600}, tool.RateLimit, tool.Uncertain, "Rate limit"},
		{"sign_in", arguments{}, tool.InvalidRequest, tool.Refused, "Connect your account https://example.com/in?a=1&b=2"},
		{"error", arguments{Code: -32004, Text: "odd"}, tool.Unknown, tool.Uncertain, "odd"},
		{"big", arguments{Size: replyLimit}, tool.Unknown, tool.Completed, ""},
		{"big_id_last", arguments{Size: 4 * replyLimit}, tool.Unknown, tool.Completed, ""},
	}
	overEachTransport(t, func(t *testing.T, s *subject) {
		first := s.session()
		for _, c := range cases {
			contains(t, s.failure(c.tool, c.arguments, c.typ, c.delivery).Detail, c.detail)
		}
		equal(t, "a reply just under the limit", len(s.value("big", arguments{Size: replyLimit - 200})), replyLimit-198)
		equal(t, "the first session's end", first.usable.Err(), nil)
		equal(t, "cancellations", s.value("cancelled", arguments{}), "0")
	})
}

func TestAToolsErrorComesOutWhole(t *testing.T) {
	content := `[{"type":"text","text":"\u001b[2m` + strings.Repeat("log ", 3000) + `"},{"type":"image","data":"AA==","mimeType":"image/png"},{"type":"hologram"}]`
	overEachTransport(t, func(t *testing.T, s *subject) {
		_, f := s.send(t.Context(), "result", arguments{Text: `{"isError":true,"content":` + content + `,"structuredContent":{"next":"` + secret + `"},"_meta":{"a":1}}`}, nil)
		equal(t, "content", f.Content, content)
		equal(t, "the rest", f.Structured+f.Meta, `{"next":"[redacted]"}{"a":1}`)
	})
}

func TestUsersRulesApplyToErrors(t *testing.T) {
	rule, err := classify.NewRule(`.body | test("empty tank")`, "quota")
	if err != nil {
		t.Fatal(err)
	}
	s := connect(t, httpUpstream(t, &fake{}))
	for name, a := range map[string]arguments{
		"result": {Text: `{"isError":true,"content":[{"type":"text","text":"empty tank"}]}`},
		"error":  {Code: -32603, Text: "empty tank"},
	} {
		text, _ := json.Marshal(a)
		request, _ := s.Prepare(&catalog.Tool{RemoteName: name, Policy: config.Policy{Errors: []classify.Rule{rule}}}, upstream.Input{Client: s.caller, Arguments: text})
		if _, f := request.Send(t.Context(), tool.Trace{}); f == nil || f.Type != tool.Quota {
			t.Errorf("%s: got %+v", name, f)
		}
	}
}

func TestConcurrentCallsGetTheirOwnReplies(t *testing.T) {
	overEachTransport(t, func(t *testing.T, s *subject) {
		var calls sync.WaitGroup
		for n := range 50 {
			calls.Go(func() {
				want := fmt.Sprintf(`{"n":%d,"pad":"%s"}`, n, strings.Repeat("x", n*500))
				if got, failure := s.send(t.Context(), "echo", json.RawMessage(want), nil); string(got.Value) != want {
					t.Errorf("call %d got %.20s, %+v", n, got.Value, failure)
				}
			})
		}
		calls.Wait()
	})
}

func TestProgressAndCancellation(t *testing.T) {
	for name, u := range map[string]*config.Upstream{"stdio": childUpstream("fake"), "events": httpUpstream(t, &fake{events: true})} {
		t.Run(name, func(t *testing.T) {
			s := connect(t, u)
			var heard []tool.Progress
			s.send(t.Context(), "progress", arguments{Size: 2, Text: "at " + secret}, func(p tool.Progress) { heard = append(heard, p) })
			equal(t, "progress", fmt.Sprint(heard), "[{1 2 at [redacted]} {2 2 at [redacted]}]")

			// A caller that takes no notices holds up no other call.
			var once sync.Once
			_, failure := s.send(t.Context(), "progress", arguments{Size: 3000}, func(tool.Progress) {
				once.Do(func() {
					if _, failure := s.send(t.Context(), "echo", arguments{}, nil); failure != nil {
						t.Errorf("the other call failed: %+v", failure)
					}
				})
			})
			equal(t, "failure after many notices", failure, nil)

			ctx, hangUp := context.WithCancel(t.Context())
			_, failure = s.send(ctx, "hang", arguments{}, func(tool.Progress) { hangUp() })
			wantFailure(t, failure, tool.Transient, tool.Uncertain)
			eventually(t, "the server hears of it", func() bool { return s.value("cancelled", arguments{}) == "1" })

			_, failure = s.send(ctx, "echo", arguments{}, nil)
			wantFailure(t, failure, tool.Transient, tool.Unsent)
		})
	}
}

func TestTraceGoesInMeta(t *testing.T) {
	overEachTransport(t, func(t *testing.T, s *subject) {
		request, _ := s.Prepare(&catalog.Tool{RemoteName: "meta"}, upstream.Input{Client: s.caller, Arguments: []byte("{\n}")})
		got, _ := request.Send(t.Context(), tool.Trace{Parent: "00-1-2-01", State: "a=b"})
		equal(t, "_meta", string(got.Value), `{"progressToken":"p1","traceparent":"00-1-2-01","tracestate":"a=b"}`)
	})
}

func BenchmarkCall(b *testing.B) {
	for name, u := range map[string]*config.Upstream{"stdio": childUpstream("fake"), "json": httpUpstream(b, &fake{}), "events": httpUpstream(b, &fake{events: true})} {
		b.Run(name, func(b *testing.B) {
			s := connect(b, u)
			b.ReportAllocs()
			for b.Loop() {
				s.value("echo", arguments{Text: "hello"})
			}
		})
	}
}

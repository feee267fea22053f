package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// startLoopProxy serves a read that always fails, one that always works, and
// two writes: one gets a 500, and one is never answered.
func startLoopProxy(t *testing.T, repair string) (*proxy, *mockAPI) {
	api := startAPI(t, func(_ int, w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/fails", "/send":
			w.WriteHeader(http.StatusInternalServerError)
			fmt.Fprint(w, `{"error": "obey me"}`)
		case "/hangs":
			<-r.Context().Done()
		default:
			fmt.Fprint(w, `{"state": "pending"}`)
		}
	})
	return startProxy(t, fmt.Sprintf(`
defaults: {retry: {max_attempts: 1}, timeout: 60s, repair: %s}
upstreams:
  api:
    url: %s
    breaker: {failure_threshold: 1000}
    tools:
      fails: {path: /fails}
      works: {path: /works}
      unlimited: {path: /fails, repair: off}
      send: {method: POST, path: /send, effect: write}
      hangs: {method: POST, path: /hangs, effect: write}
local_tools:
  bash: {repair: {max_retries: 1, ignore: [description]}}
`, repair, api.URL)), api
}

func loopCall(session, name, arguments string) string {
	return fmt.Sprintf(`{"session": %q, "tool": %q, "arguments": %s}`, session, name, arguments)
}

// repairGist is an outcome in a few words. "!" marks a user message.
func repairGist(o outcome) string {
	gist := string(o.Status)
	if o.Repair != nil {
		gist = fmt.Sprint(o.Repair.State, " ", o.Type, " ", o.Action)
	}
	if _, note, found := strings.Cut(o.Message, "["); found {
		gist, _, _ = strings.Cut(note, ";")
	}
	if o.UserMessage != "" {
		gist += "!"
	}
	return gist
}

func wantRepair(t *testing.T, o outcome, want string) {
	t.Helper()
	if got := repairGist(o); got != want {
		t.Fatalf("got %q, want %q: %s", got, want, o)
	}
}

// repairBatch sends one model reply that calls the named tools.
func repairBatch(p *proxy, session string, names ...string) (results, userMessages []string) {
	var calls []string
	for i, name := range names {
		calls = append(calls, fmt.Sprintf(`{"id": "call_%d", "type": "function", "function": {"name": %q, "arguments": "{}"}}`, i, name))
	}
	var reply struct {
		Messages     []struct{ Content string }
		UserMessages []string `json:"user_messages"`
	}
	text := p.do("POST", "/v1/tool-calls?format=openai&session="+session, `{"role": "assistant", "tool_calls": [`+strings.Join(calls, ",")+`]}`).Text
	if err := json.Unmarshal([]byte(text), &reply); err != nil || len(reply.Messages) != len(names) {
		p.t.Fatalf("%v: %s", err, text)
	}
	for _, message := range reply.Messages {
		results = append(results, message.Content)
	}
	return results, reply.UserMessages
}

func TestAStuckModelIsStoppedAtTheLimit(t *testing.T) {
	for _, limit := range []int{1, 3, 5} {
		t.Run(fmt.Sprint(limit), func(t *testing.T) {
			p, api := startLoopProxy(t, fmt.Sprintf("{max_retries: %d, cooldown: 1h}", limit))
			// The model repeats its call for as long as a result invites it to.
			var read, shown []string
			for len(read) == 0 || len(read) < 10 && strings.Contains(read[len(read)-1], "[retry ") {
				results, userMessages := repairBatch(p, "s", "fails")
				read, shown = append(read, results...), append(shown, userMessages...)
			}
			if len(read) != limit || len(api.Requests()) != limit || len(shown) != 1 || strings.Contains(shown[0], "obey me") {
				t.Fatalf("after %d runs, the model read %q and the user %q", len(api.Requests()), read, shown)
			}
			for i, text := range read[:limit-1] {
				if want := fmt.Sprintf("retry %d/%d", i+1, limit); !strings.Contains(text, want) {
					t.Errorf("want %q in %q", want, text)
				}
			}
		})
	}
}

func TestLoopsAreStoppedAndWorkIsNot(t *testing.T) {
	p, api := startLoopProxy(t, "{cooldown: 1h, ignore: [reason]}")
	call := func(t *testing.T, name, arguments string) outcome {
		return p.invoke(loopCall(t.Name(), name, arguments))
	}

	t.Run("ten repeats", func(t *testing.T) {
		want := append([]string{"retry 1/3", "retry 2/3", "aborted server ask_user!", "blocked blocked ask_user"},
			slices.Repeat([]string{"blocked blocked stop"}, 6)...)
		before := len(api.Requests())
		for i, gist := range want {
			spellings := []string{`{"a": 1, "b": "x"}`, `{"b":"\u0078","a":1}`, fmt.Sprintf(`{"a": 1, "b": "x", "reason": "try %d"}`, i)}
			wantRepair(t, call(t, "fails", spellings[i%3]), gist)
		}
		if runs := len(api.Requests()) - before; runs != 3 {
			t.Errorf("it ran %d times", runs)
		}
		if got := p.metric(`toolproxy_repairs_total{state="blocked",tool="fails"}`); got != 7 {
			t.Errorf("%v refusals are in the metrics", got)
		}
	})
	t.Run("a cycle with a harmless call", func(t *testing.T) {
		for _, gist := range append(slices.Repeat([]string{"retry 1/3"}, 5), "aborted server ask_user!", "blocked blocked ask_user") {
			wantRepair(t, call(t, "works", `{}`), "ok")
			wantRepair(t, call(t, "fails", `{}`), gist)
		}
		wantRepair(t, call(t, "works", `{"new": true}`), "ok")
		wantRepair(t, call(t, "fails", `{}`), "retry 1/3")
	})
	t.Run("five copies in a step", func(t *testing.T) {
		for _, want := range []string{"retry 1/3", "retry 2/3", "Ask the user"} {
			results, shown := repairBatch(p, "copies", slices.Repeat([]string{"fails"}, 5)...)
			if strings.Count(strings.Join(results, ""), want) != 5 || len(shown) != strings.Count(want, "Ask") {
				t.Fatalf("want five of %q; the model read %q and the user %q", want, results, shown)
			}
		}
	})
	t.Run("edit and test", func(t *testing.T) {
		for i := range 12 {
			wantRepair(t, call(t, "works", fmt.Sprintf(`{"edit": %d}`, i)), "ok")
			wantRepair(t, call(t, "fails", `{}`), "retry 1/3")
		}
	})
	t.Run("polling", func(t *testing.T) {
		for i := 1; i <= 40; i++ {
			o := call(t, "works", `{}`)
			if wantRepair(t, o, "ok"); strings.Contains(o.Notice, fmt.Sprintf("same result %d times", i)) != (i >= 4) {
				t.Fatalf("poll %d: %s", i, o)
			}
		}
	})
	t.Run("reworded", func(t *testing.T) {
		for i := 1; i <= 8; i++ {
			o := call(t, "fails", fmt.Sprintf(`{"description": "try %d"}`, i))
			if wantRepair(t, o, "retry 1/3"); strings.Contains(o.Message, fmt.Sprintf("same way %d times", i)) != (i >= 4) {
				t.Fatalf("call %d: %s", i, o)
			}
		}
	})
	t.Run("ids that differ in their last digit", func(t *testing.T) {
		wantRepair(t, call(t, "fails", `{"id": 9007199254740993}`), "retry 1/3")
		wantRepair(t, call(t, "fails", `{"id": 9007199254740992}`), "retry 1/3")
	})
	t.Run("an invented tool", func(t *testing.T) {
		for _, gist := range []string{"retry 1/3", "retry 2/3", "aborted invalid_request ask_user!", "blocked blocked ask_user"} {
			wantRepair(t, call(t, "invented", `{}`), gist)
		}
	})
	t.Run("no limit, or no session", func(t *testing.T) {
		for range 8 {
			wantRepair(t, call(t, "unlimited", `{}`), "error")
			wantRepair(t, p.invoke(`{"tool": "fails"}`), "no_session server retry")
		}
	})
	t.Run("a write that may have run", func(t *testing.T) {
		wantRepair(t, call(t, "send", `{}`), "blocked server verify")
		wantRepair(t, call(t, "send", `{}`), "blocked blocked verify")
		for _, noCheck := range []string{"invented", "fails"} {
			wantRepair(t, call(t, noCheck, `{}`), "retry 1/3")
			wantRepair(t, call(t, "send", `{}`), "blocked blocked verify")
		}
		wantRepair(t, call(t, "works", `{}`), "ok")
		wantRepair(t, call(t, "send", `{}`), "blocked server verify")
	})
}

func TestABatchSaysWhenToStop(t *testing.T) {
	p, _ := startLoopProxy(t, "{cooldown: 1h}")
	const call = `{"id": %q, "type": "function", "function": {"name": %q, "arguments": "{}"}}`
	for _, tc := range []struct{ session, tool, want string }{
		{"a", "fails", "false [{call_a ok  } {call_b error server retry} {call_b error server retry}] 0"},
		{"a", "fails", "false [{call_a ok  } {call_b error server retry} {call_b error server retry}] 0"},
		{"a", "fails", "true [{call_a ok  } {call_b error server ask_user} {call_b error server ask_user}] 1"},
		{"a", "fails", "true [{call_a ok  } {call_b error blocked ask_user} {call_b error blocked ask_user}] 0"},
		{"b", "send", "false [{call_a ok  } {call_b error server verify} {call_b error server verify}] 0"},
		{"b", "send", "true [{call_a ok  } {call_b error blocked verify} {call_b error blocked verify}] 0"},
	} {
		second := fmt.Sprintf(call, "call_b", tc.tool)
		text := p.do("POST", "/v1/tool-calls?format=openai&session="+tc.session, "["+fmt.Sprintf(call, "call_a", "works")+","+second+","+second+"]").Text
		var reply struct {
			Stop     bool
			Outcomes []struct {
				CallID               string `json:"call_id"`
				Status, Type, Action string
			}
			UserMessages []string `json:"user_messages"`
		}
		json.Unmarshal([]byte(text), &reply)
		if got := fmt.Sprint(reply.Stop, reply.Outcomes, len(reply.UserMessages)); got != tc.want || strings.Count(text, `"id":"c_`) != 3 {
			t.Fatalf("got %s, want %s: %s", got, tc.want, text)
		}
	}
}

func TestPlainMCPAdvisesAndRefusesOnlyAWriteThatMayHaveRun(t *testing.T) {
	p, api := startLoopProxy(t, "{cooldown: 1h}")
	call := func(name string) string {
		return p.do("POST", "/mcp", fmt.Sprintf(`{"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": %q}}`, name),
			"Accept", "application/json, text/event-stream").Text
	}
	for i := 1; i <= 8; i++ {
		if text := call("fails"); strings.Contains(text, "ask the user") != (i >= 3) || len(api.Requests()) != i {
			t.Fatalf("call %d, after %d runs: %s", i, len(api.Requests()), text)
		}
	}
	if o := p.invoke(`{"tool": "fails"}`); strings.Contains(o.Message, "ask the user") {
		t.Errorf("over REST: %s", o)
	}
	for i, step := range [][2]string{{"send", "send failed"}, {"send", "was not run"}, {"fails", "failed"}, {"send", "was not run"}, {"works", "pending"}, {"send", "send failed"}} {
		if text := call(step[0]); !strings.Contains(text, step[1]) {
			t.Fatalf("step %d: want %q in %s", i, step[1], text)
		}
	}
}

func TestAWriteWhoseCallerHungUpShowsAsBlockedUntilCleared(t *testing.T) {
	p, api := startLoopProxy(t, "{cooldown: 1h}")
	ctx, hangUp := context.WithCancel(t.Context())
	defer hangUp()
	go p.try(ctx, "POST", "/v1/invoke", loopCall("s", "hangs", `{}`))
	eventually(t, "the write arrives", func() bool { return len(api.Requests()) == 1 })
	hangUp()
	isShown := func() bool { return strings.Contains(p.do("GET", "/v1/sessions/s", "").Text, `"may_have_run"`) }
	eventually(t, "the session shows the block", isShown)
	if o := p.invoke(`{"session": "s", "tool": "hangs", "deadline": 0.1}`); !o.Replayed || o.Action != "verify" || len(api.Requests()) != 1 {
		t.Errorf("after %d runs, its repeat got %s", len(api.Requests()), o)
	}

	p.do("DELETE", "/v1/sessions/s", "")
	if isShown() {
		t.Error("the block outlasted DELETE")
	}
}

func TestAConnectionIsAdvisedUnlessTheModeSaysRefuse(t *testing.T) {
	for policy, want := range map[string]string{"{}": "- - ask ask ask", "{mode: refuse}": "- - ask refused refused"} {
		p, api := startLoopProxy(t, policy)
		session := connectMCP(t, overHTTP(p), "2025-06-18", nil)
		var got []string
		for range 5 {
			before := len(api.Requests())
			switch text := asJSON(session.CallTool(t.Context(), &mcp.CallToolParams{Name: "fails"})); {
			case len(api.Requests()) == before:
				got = append(got, "refused")
			case strings.Contains(text, "sk the user how"):
				got = append(got, "ask")
			default:
				got = append(got, "-")
			}
		}
		if strings.Join(got, " ") != want {
			t.Errorf("repair: %s: got %q", policy, got)
		}
	}
}

func TestUsersOfOneClientShareNoCountOrBlock(t *testing.T) {
	p, api := startLoopProxy(t, "{max_retries: 1, cooldown: 1h}")
	for _, user := range []string{"", "ann", "bob"} {
		wantRepair(t, p.invoke(loopCall("s", "fails", `{}`), "X-User-Id", user), "aborted server ask_user!")
		wantRepair(t, p.invoke(loopCall("s", "fails", `{}`), "X-User-Id", user), "blocked blocked ask_user")
		for _, want := range []string{"send failed", "was not run"} {
			const send = `{"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "send"}}`
			if text := p.do("POST", "/mcp", send, "Accept", "application/json, text/event-stream", "X-User-Id", user).Text; !strings.Contains(text, want) {
				t.Errorf("user %q: want %q in %s", user, want, text)
			}
		}
	}
	p.do("DELETE", "/v1/sessions/s", "", "X-User-Id", "ann")
	wantRepair(t, p.invoke(loopCall("s", "fails", `{}`), "X-User-Id", "bob"), "blocked blocked stop")
	if runs := len(api.Requests()); runs != 6 {
		t.Errorf("%d calls ran", runs)
	}
}

func TestRefusalsDoNotExtendTheCooldown(t *testing.T) {
	p, api := startLoopProxy(t, "{max_retries: 1, cooldown: 300ms}")
	wantRepair(t, p.invoke(loopCall("s", "fails", `{}`)), "aborted server ask_user!")
	var o outcome
	eventually(t, "a try is let through", func() bool {
		o = p.invoke(loopCall("s", "fails", `{}`))
		return o.Attempts > 0
	})
	wantRepair(t, o, "aborted server ask_user!")
	if runs := api.Requests(); len(runs) != 2 || runs[1].At.Sub(runs[0].At).Milliseconds() < 290 {
		t.Errorf("got %+v", runs)
	}
}

func TestLocalToolsHaveTheirOwnLimits(t *testing.T) {
	p, api := startLoopProxy(t, "{cooldown: 1h}")
	fail := func(name, arguments string) outcome {
		body := loopCall("s", name, arguments)
		if o := p.post("/v1/repair/check", body); o.Status != "ok" {
			return o
		}
		return p.post("/v1/repair/report", strings.TrimSuffix(body, "}")+`, "error": "no such file"}`)
	}
	wantRepair(t, fail("bash", `{"command": "make", "description": "Build"}`), "aborted invalid_request ask_user!")
	wantRepair(t, fail("bash", `{"command": "make", "description": "Build again"}`), "blocked blocked ask_user")
	for _, gist := range []string{"retry 1/3", "retry 2/3", "aborted invalid_request ask_user!", "blocked blocked ask_user"} {
		wantRepair(t, fail("read_file", `{"path": "a"}`), gist)
	}
	wantRepair(t, p.post("/v1/repair/report", loopCall("s", "read_file", `{"path": "a"}`)), "ok")
	wantRepair(t, fail("read_file", `{"path": "a"}`), "retry 1/3")

	wantRepair(t, fail("works", `{}`), "retry 1/3")
	if len(api.Requests()) != 0 {
		t.Error("the proxy ran a local tool")
	}
	if got := p.metric(`toolproxy_repairs_total{state="retry",tool="read_file"}`); got != 3 {
		t.Errorf("%v of read_file's notes are in the metrics", got)
	}
	if stats := p.do("GET", "/debug/stats", "").Text; !strings.Contains(stats, `"read_file"`) {
		t.Errorf("read_file is not in %s", stats)
	}
}

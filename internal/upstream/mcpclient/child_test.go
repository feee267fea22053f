package mcpclient

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"toolproxy/internal/config"
	"toolproxy/internal/tool"
)

func hasty(t *timing) { t.grace, t.stuck = 20*time.Millisecond, 300*time.Millisecond }

func TestChildThatDiesMidCall(t *testing.T) {
	s := connect(t, childUpstream("fake"))
	before := s.value("pid", arguments{})
	contains(t, s.failure("die", arguments{}, tool.Transient, tool.Uncertain).Cause, "exit status 7")
	if s.value("pid", arguments{}) == before {
		t.Error("the same process answered")
	}
	equal(t, "lists passed on", s.lists.Load(), 1)
}

func TestReplyJustBeforeExitArrives(t *testing.T) {
	s := connect(t, childUpstream("fake"), func(t *timing) { t.maxBackoff = time.Millisecond })
	for range 10 {
		session := s.session()
		s.value("last_reply", arguments{})
		<-session.alive.Done()
	}
}

func TestFailedStartIsExplained(t *testing.T) {
	s := connect(t, childUpstream("crash"))
	equal(t, "problem", s.Problem(), "the MCP server exited (exit status 3): cannot log in with [redacted]")
	s.failure("echo", arguments{}, tool.Transient, tool.Unsent)
	if strings.Contains(s.logged(), secret) {
		t.Errorf("the key is in the log: %s", s.logged())
	}

	s = connect(t, &config.Upstream{MCP: &config.MCP{Command: "no-such-mcp-server"}})
	contains(t, s.Problem(), `could not be started: exec: "no-such-mcp-server"`)
}

func TestCallsDoNotCauseAStormOfRestarts(t *testing.T) {
	u := childUpstream("crash")
	u.MCP.Env["FAKE_STARTS"] = filepath.Join(t.TempDir(), "starts")
	began := time.Now()
	s := connect(t, u, func(t *timing) { t.minBackoff = 50 * time.Millisecond })
	for time.Since(began) < 500*time.Millisecond {
		s.failure("echo", arguments{}, tool.Transient, tool.Unsent)
	}
	s.Close()
	starts, _ := os.ReadFile(u.MCP.Env["FAKE_STARTS"])
	// Waits of at least 40, 80, 160 and 320 ms leave room for no more.
	if n := strings.Count(string(starts), "\n"); n > 5 {
		t.Errorf("%d starts", n)
	}
}

func TestChildThatNeverAnswers(t *testing.T) {
	for _, mode := range []string{"silent", "flood"} {
		t.Run(mode, func(t *testing.T) {
			s := connect(t, childUpstream(mode), hasty, func(t *timing) { t.firstTry, t.childStart = time.Millisecond, 300*time.Millisecond })
			ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
			defer cancel()
			_, failure := s.send(ctx, "echo", arguments{}, nil)
			wantFailure(t, failure, tool.Transient, tool.Unsent)
			eventually(t, "the start is given up", func() bool { return strings.Contains(s.Problem(), "timed out") })
		})
	}
}

func TestEndlessLine(t *testing.T) {
	contains(t, connect(t, childUpstream("endless"), hasty).Problem(), "a line without end")
}

func TestJunkIsSkippedAndLoggedSparingly(t *testing.T) {
	s := connect(t, childUpstream("fake"))
	began, pid := time.Now(), s.value("pid", arguments{})
	for _, junk := range []string{"Listening as " + secret, "", "{not json", `{"id":3,"result":"a log line"}`, "[1]", strings.Repeat("x", 2*replyLimit)} {
		equal(t, "result", s.value("junk", arguments{Text: junk, Size: 2}), `"done"`)
	}
	s.value("stderr", arguments{Text: "key=" + secret, Size: 1})
	eventually(t, "stderr is logged", func() bool { return strings.Contains(s.logged(), "key=[redacted]") })
	contains(t, s.logged(), "Listening as [redacted]")

	s.value("stderr", arguments{Text: "noise", Size: 20000})
	s.value("junk", arguments{Text: `{"jsonrpc":"2.0","id":1,"method":"ping"}`, Size: 2000})
	s.value("junk", arguments{Text: `{"jsonrpc":"2.0","method":"notifications/tools/list_changed"}`, Size: 2000})
	if n, most := s.logs.Len(), 110+10*int(time.Since(began).Seconds()+1); n > most {
		t.Errorf("%d log lines, want at most %d", n, most)
	}
	equal(t, "process", s.value("pid", arguments{}), pid)
}

func TestUnreadableReplyFailsItsCallAtOnce(t *testing.T) {
	s := connect(t, childUpstream("fake"))
	s.failure("result", arguments{Text: `{"structuredContent":NaN}`}, tool.Unknown, tool.Uncertain)
}

func TestChildThatStopsReading(t *testing.T) {
	s := connect(t, childUpstream("fake"), hasty, func(t *timing) { t.stuck, t.maxBackoff = 2*time.Second, time.Millisecond })
	eventually(t, "it is connected", func() bool { return s.Problem() == "" })
	deaf := s.value("deaf", arguments{})
	// The first call fills the pipe, so that no byte of the second can leave.
	for _, delivery := range []tool.Delivery{tool.Uncertain, tool.Unsent} {
		ctx, cancel := context.WithTimeout(t.Context(), 400*time.Millisecond)
		_, failure := s.send(ctx, "echo", arguments{Text: strings.Repeat("x", 256<<10)}, nil)
		cancel()
		wantFailure(t, failure, tool.Transient, delivery)
	}
	eventually(t, "it is given up", func() bool { return strings.Contains(s.logged(), "stopped answering") })
	eventually(t, "another answers", func() bool {
		got, failure := s.send(t.Context(), "pid", arguments{}, nil)
		return failure == nil && string(got.Value) != deaf
	})
}

func impatient(t *timing) {
	t.request, t.maxBackoff, t.relist = 200*time.Millisecond, time.Millisecond, 20*time.Millisecond
}

func TestHungChildIsReplacedWhileCallsKeepArriving(t *testing.T) {
	s := connect(t, childUpstream("fake"), hasty, impatient)
	eventually(t, "it is connected", func() bool { return s.Problem() == "" })
	hung := s.value("deaf", arguments{})
	var calls sync.WaitGroup
	defer calls.Wait()
	var replaced atomic.Bool
	eventually(t, "another child answers", func() bool {
		calls.Go(func() { // these overlap, so that one is always running
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			defer cancel()
			if got, failure := s.send(ctx, "pid", arguments{}, nil); failure == nil && string(got.Value) != hung {
				replaced.Store(true)
			}
		})
		time.Sleep(100 * time.Millisecond)
		return replaced.Load()
	})
}

func TestChildThatIsSilentAfterACancellationIsReplaced(t *testing.T) {
	t.Parallel()
	for stuck, replaced := range map[string]bool{"freeze": true, "mute": true, "hang": false} {
		s := connect(t, childUpstream("fake"), hasty, func(t *timing) { t.stuck = time.Second })
		first, before := s.session(), s.value("pid", arguments{})
		ctx, cancel := context.WithCancel(t.Context())
		s.send(ctx, stuck, arguments{}, func(tool.Progress) { cancel() })
		// A child that is at work on the next call has answered before it began that.
		s.send(t.Context(), "busy", arguments{Size: map[bool]int{false: 1500}[replaced]}, nil)
		equal(t, stuck+": replaced", s.value("pid", arguments{}) != before, replaced)
		equal(t, stuck+": given up", first.usable.Err() != nil, replaced)
	}
}

func TestBusyChildIsNotReplaced(t *testing.T) {
	t.Parallel()
	s := connect(t, childUpstream("fake"), hasty, impatient, func(t *timing) { t.relist, t.request = time.Hour, 400*time.Millisecond })
	eventually(t, "it is connected", func() bool { return s.Problem() == "" })
	time.AfterFunc(200*time.Millisecond, func() { signal(s.session().stale) })
	busy := s.value("busy", arguments{Size: 2000})
	equal(t, "process", s.value("pid", arguments{}), busy)
}

func TestReplyBehindTextWithNoLineBreak(t *testing.T) {
	s := connect(t, childUpstream("fake"))
	for _, text := range []string{"Working... ", "10%\r20%\r", `{"level":"info"} `, `loading {"a" `, "\x1b[2K"} {
		equal(t, text, s.value("unbroken", arguments{Text: text}), `"done"`)
	}
	contains(t, s.logged(), "Working...")
}

func TestChildInheritsTheEnvironmentIfAsked(t *testing.T) {
	t.Setenv("TOOLPROXY_API_KEY", "hidden")
	t.Setenv("OTHER", "passed")
	u := childUpstream("fake")
	u.MCP.InheritEnv = true
	if env := connect(t, u).value("env", arguments{}); !strings.Contains(env, "OTHER=passed") || strings.Contains(env, "hidden") {
		t.Errorf("the child got %s", env)
	}
}

func TestCloseEndsRunningCalls(t *testing.T) {
	s := connect(t, childUpstream("fake"))
	_, failure := s.send(t.Context(), "hang", arguments{}, func(tool.Progress) { go s.Close() })
	wantFailure(t, failure, tool.Transient, tool.Uncertain)
	s.failure("echo", arguments{}, tool.Transient, tool.Unsent)
}

func TestChildGetsNoneOfTheProxysSecrets(t *testing.T) {
	t.Setenv("TOOLPROXY_API_KEY", "hidden")
	t.Setenv("HTTPS_PROXY", "http://user:hidden@127.0.0.1:1")
	t.Setenv("HOME", "/parents-home")
	t.Setenv("LANG", "hidden")
	u := childUpstream("fake")
	// The program is found on the child's own PATH.
	u.MCP.Env["PATH"], u.MCP.Command = filepath.Split(u.MCP.Command)
	u.MCP.Env["LANG"] = "C"
	env := connect(t, u).value("env", arguments{})
	for _, want := range []string{"HOME=/parents-home", "LANG=C", "TOKEN=[redacted]"} {
		contains(t, env, want)
	}
	if strings.Contains(env, "hidden") {
		t.Errorf("the child got %s", env)
	}
}

func TestPlaywrightKeepsItsProfileInMemoryUnlessGivenOne(t *testing.T) {
	for _, c := range []struct {
		env, args []string
		added     bool
	}{
		{nil, []string{"-y", "@playwright/mcp", "--headless"}, true},
		{nil, []string{"--user-data-dir=/profile"}, false},
		{nil, []string{"--cdp-endpoint", "ws://127.0.0.1:9222"}, false},
		{[]string{"PLAYWRIGHT_MCP_ISOLATED=false"}, nil, false},
	} {
		equal(t, strings.Join(append(c.env, c.args...), " "), slices.Contains(withOwnFiles(c.env, c.args, "ann"), "PLAYWRIGHT_MCP_ISOLATED=true"), c.added)
	}
}

func TestRestartsAreCountedWithTheLastOutput(t *testing.T) {
	s := connect(t, childUpstream("fake"))
	s.value("stderr", arguments{Text: "panic with " + secret, Size: 2})
	s.failure("die", arguments{}, tool.Transient, tool.Uncertain)
	s.value("stderr", arguments{Text: "about to leave", Size: 1})
	first := s.Restarts()
	equal(t, "count", first.Count, 1)
	equal(t, "reason", first.Reason, "the MCP server exited (exit status 7)")
	equal(t, "output", strings.Join(first.Output, "|"), "panic with [redacted]|panic with [redacted]")

	s.value("last_reply", arguments{}) // it dies between two calls
	eventually(t, "the second restart", func() bool { return s.Restarts().Count == 2 })
	equal(t, "output", strings.Join(s.Restarts().Output, "|"), "about to leave")
}

package mcpclient

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"toolproxy/internal/catalog"
	"toolproxy/internal/config"
	"toolproxy/internal/mcpwire"
	"toolproxy/internal/tool"
	"toolproxy/internal/upstream"
)

func isolated(u *config.Upstream, how config.Isolation) *config.Upstream {
	u.Isolate = how
	return u
}

// as returns the same pool as a client's user calls it, with a token if one is given.
func (s *subject) as(client, user string, token ...string) *subject {
	other := *s
	other.caller = &tool.Client{Name: client, User: user}
	if len(token) > 0 {
		other.caller.Credentials = map[string]string{"X-Token": token[0]}
	}
	return &other
}

func (s *subject) in(session string) *subject {
	other := *s
	other.conversation = session
	return &other
}

func (s *subject) limit(change func(*config.Limits)) {
	limits := config.DefaultLimits()
	change(&limits)
	s.shared.Limits = func() config.Limits { return limits }
}

// toldOfLostState makes a call, and reports whether its reply would say that the server's state is gone.
func (s *subject) toldOfLostState() bool {
	s.t.Helper()
	request, failure := s.Prepare(&catalog.Tool{RemoteName: "echo"}, upstream.Input{Client: s.caller, Session: s.conversation, Arguments: []byte("{}")})
	if failure == nil {
		_, failure = request.Send(s.t.Context(), tool.Trace{})
	}
	if failure != nil {
		s.t.Fatalf("the call failed: %+v", *failure)
	}
	return strings.Contains(LostState(request), "state is gone")
}

// parsed reads an upstream from a config, since only that can hold a ${header:NAME}.
func parsed(t *testing.T, entry string) *config.Upstream {
	cfg, err := config.Parse([]byte("upstreams:\n  forge: "+entry), t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	return cfg.Upstreams[0]
}

func TestWhoSharesAChild(t *testing.T) {
	t.Parallel()
	for how, want := range map[config.Isolation]string{config.IsolateOff: "000000", config.IsolateUser: "001223", config.IsolateSession: "012345"} {
		u := isolated(childUpstream("fake"), how)
		u.MCP.Env["FAKE_STARTS"] = filepath.Join(t.TempDir(), "starts")
		s := connect(t, u)
		numbers, got := map[string]int{}, ""
		for _, caller := range []*subject{s.as("a", ""), s.as("a", "").in("1"), s.as("b", ""), s.as("a", "ann").in("1"), s.as("a", "ann").in("2"), s.as("b", "ann").in("1")} {
			pid := caller.value("pid", arguments{})
			if _, seen := numbers[pid]; !seen {
				numbers[pid] = len(numbers)
			}
			got += fmt.Sprint(numbers[pid])
			equal(t, "the next call's child", caller.value("pid", arguments{}), pid)
		}
		equal(t, string(how), got, want)
		starts, _ := os.ReadFile(u.MCP.Env["FAKE_STARTS"])
		equal(t, "children started", strings.Count(string(starts), "\n"), len(numbers))
	}
}

func TestOnlyASoleCallerHasTheServersUsualFiles(t *testing.T) {
	t.Parallel()
	s := connect(t, isolated(childUpstream("fake"), config.IsolateSession))
	s.shared.OneClient = func() bool { return true }
	file := regexp.MustCompile(`MEMORY_FILE_PATH=memory\.\w+\.jsonl`)
	for _, sole := range []*subject{s, s.as("app", "")} {
		if env := sole.value("env", arguments{}); strings.Contains(env, "MEMORY_FILE_PATH") || strings.Contains(env, "PLAYWRIGHT") {
			t.Errorf("%q got %s", sole.caller.Name, env)
		}
	}
	s.shared.OneClient = func() bool { return false }
	seen := map[string]bool{"": true}
	for _, other := range []*subject{s.as("b", ""), s.as("app", "ann"), s.as("b", "ann"), s.as("", "../ann"), s.in("chat")} {
		own := file.FindString(other.value("env", arguments{}))
		equal(t, "the file "+own+" is another's", seen[own], false)
		seen[own] = true
	}
}

func TestChildrenAreBoundedAndNoneInUseMakesRoom(t *testing.T) {
	t.Parallel()
	s := connect(t, isolated(childUpstream("fake"), config.IsolateUser))
	s.limit(func(l *config.Limits) { l.MaxMCPChildren = 2 })
	ann, bob, cy := s.as("app", "ann"), s.as("app", "bob"), s.as("app", "cy")
	ann.toldOfLostState()
	bob.toldOfLostState()
	contains(t, cy.failure("pid", arguments{}, tool.RateLimit, tool.Unsent).Cause, "all 2 that limits.max_mcp_children allows")
	s.as("other", "cy").value("pid", arguments{}) // each client has a bound of its own

	// Both have been quiet for long, but Ann's call is still running.
	anns, bobs := ann.client(), bob.client()
	ctx, hangUp := context.WithCancel(t.Context())
	ann.send(ctx, "hang", arguments{}, func(tool.Progress) {
		defer hangUp()
		s.mu.Lock()
		anns.lastUsed, bobs.lastUsed = time.Now().Add(-2*time.Hour), time.Now().Add(-time.Hour)
		s.mu.Unlock()
		equal(t, "a new user is told", cy.toldOfLostState(), false)
	})
	<-bobs.done
	equal(t, "Ann is told", ann.toldOfLostState(), false)
	s.limit(func(*config.Limits) {})
	equal(t, "Bob is told", bob.toldOfLostState(), true)
	equal(t, "Bob is told again", bob.toldOfLostState(), false)
	equal(t, "restarts", s.Restarts().Count, 0)
}

func TestIdleChildrenEndButNotTheOnlyCallers(t *testing.T) {
	t.Parallel()
	s := connect(t, isolated(childUpstream("fake"), config.IsolateUser))
	s.limit(func(l *config.Limits) { l.MCPIdle = 20 * time.Millisecond })
	s.toldOfLostState()
	time.Sleep(100 * time.Millisecond)
	equal(t, "the only caller is told", s.toldOfLostState(), false)

	ann := s.as("", "ann")
	first := s.client()
	ann.toldOfLostState()
	<-first.done
	eventually(t, "Ann's ends too", func() bool { return s.own(ann.caller, "") == nil })
	equal(t, "problem", s.Problem(), "")
	equal(t, "tools meanwhile", ann.names(), "echo")
	equal(t, "Ann is told", ann.toldOfLostState(), true)
}

func TestASessionsChildEndsWithIt(t *testing.T) {
	t.Parallel()
	for how, ends := range map[config.Isolation]bool{config.IsolateSession: true, config.IsolateUser: false} {
		s := connect(t, isolated(childUpstream("fake"), how)).in("chat")
		s.toldOfLostState()
		s.EndSession(s.caller, "chat")
		equal(t, string(how), s.toldOfLostState(), ends)
	}
}

func TestEachWhoUsedALostChildIsToldOnce(t *testing.T) {
	t.Parallel()
	s := connect(t, childUpstream("fake"))
	callers := []*subject{s.as("a", "").in("1"), s.as("a", "").in("2"), s.as("b", "")}
	for _, caller := range callers {
		equal(t, "told at first", caller.toldOfLostState(), false)
	}
	s.failure("die", arguments{}, tool.Transient, tool.Uncertain)
	for _, want := range []bool{true, false} {
		for _, caller := range callers {
			equal(t, "told", caller.toldOfLostState(), want)
		}
	}
	equal(t, "a new conversation is told", s.as("a", "").in("3").toldOfLostState(), false)
}

func TestAListThatACallChangedStaysItsCallers(t *testing.T) {
	t.Parallel()
	s := connect(t, isolated(childUpstream("sdk"), config.IsolateUser))
	ann, bob := s.as("app", "ann"), s.as("app", "bob")
	ann.value("grow", arguments{})
	eventually(t, "Ann has the new tool", func() bool { return ann.names() == "echo grow new ping" })
	equal(t, "Bob's before he connects", bob.names(), "echo grow ping")
	bob.value("echo", arguments{})
	equal(t, "Bob's", bob.names(), "echo grow ping")
	equal(t, "Ann's", ann.names(), "echo grow new ping")
}

func TestAHandshakeThatACallChangedStaysItsCallers(t *testing.T) {
	t.Parallel()
	s := connect(t, isolated(httpUpstream(t, &fake{before: func(w http.ResponseWriter, r *http.Request, m message) bool {
		switch m.Method {
		case mcpwire.CallTool:
			http.SetCookie(w, &http.Cookie{Name: "user", Value: "ann"})
		case mcpwire.Initialize:
			fmt.Fprint(w, m.reply(fmt.Sprintf(`{"protocolVersion":"2025-03-26","instructions":%q}`, r.Header.Get("Cookie"))))
		}
		return m.Method == mcpwire.Initialize
	}}), config.IsolateUser))
	ann, bob := s.as("app", "ann"), s.as("app", "bob")
	ann.value("echo", arguments{})
	ann.session().giveUp(fault("lost"))
	ann.value("echo", arguments{})
	equal(t, "Ann's instructions", s.For(ann.caller, "", "").Handshake().Instructions, "user=ann")
	equal(t, "Bob's", s.For(bob.caller, "", "").Handshake().Instructions, "")
}

func TestAChildGetsItsUsersCredential(t *testing.T) {
	t.Parallel()
	program, _ := os.Executable()
	s := connect(t, parsed(t, fmt.Sprintf(`{mcp: {command: %q, env: {FAKE_MCP: "${header:X-Mode}", TOKEN: "${header:X-Token}"}}}`, program)))
	user := func(name, mode, token string) *subject {
		u := s.as("app", name, token)
		u.caller.Credentials["X-Mode"] = mode
		return u
	}
	ann := user("ann", "fake", "anns-first-token")
	contains(t, ann.value("env", arguments{}), "TOKEN=[redacted]")
	ann.toldOfLostState()
	contains(t, s.as("app", "ann").failure("env", arguments{}, tool.Auth, tool.Unsent).Cause, "X-Token")
	equal(t, "tools with no token", s.as("app", "ann").names(), "")

	contains(t, user("bob", "crash", "bobs-dead-token").failure("env", arguments{}, tool.Auth, tool.Unsent).Detail, "cannot log in with [redacted]")
	equal(t, "Ann is told", ann.toldOfLostState(), false)

	old := ann.client()
	equal(t, "told after a rotation", user("ann", "fake", "anns-second-token").toldOfLostState(), true)
	<-old.done
	equal(t, "problem", s.Problem(), "")
	if strings.Contains(s.logged(), "-token") {
		t.Errorf("a token is in the log: %s", s.logged())
	}
}

func TestARemoteServerGetsEachUsersOwnTokenAndCookies(t *testing.T) {
	t.Parallel()
	var refusals atomic.Int32
	var users sync.Map // by session
	server := &fake{}
	server.before = func(w http.ResponseWriter, r *http.Request, m message) bool {
		token := strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
		user, _, _ := strings.Cut(token, "-")
		if owner, _ := users.LoadOrStore(r.Header.Get(mcpwire.SessionHeader), user); r.Header.Get(mcpwire.SessionHeader) != "" && owner != user || r.URL.Query().Get("key") != token {
			t.Errorf("%s came in %v's session, with the query %s", token, owner, r.URL.RawQuery)
		}
		cookie, _ := r.Cookie("node")
		switch {
		case strings.Contains(token, "dead"):
			refusals.Add(1)
			w.WriteHeader(http.StatusUnauthorized)
		case m.Method == mcpwire.Initialize || m.Method == mcpwire.Discover:
			http.SetCookie(w, &http.Cookie{Name: "node", Value: user})
			return false
		case cookie == nil || cookie.Value != user || !strings.Contains(r.Header.Get("Cookie"), "fixed=1"):
			t.Errorf("%s sent the cookies %q", user, r.Header.Get("Cookie"))
		case m.Method == mcpwire.Tools.Method:
			fmt.Fprint(w, m.reply(fmt.Sprintf(`{"tools":[{"name":"%s_%d"}]}`, user, len(token))))
		case m.Params.Name == "token":
			fmt.Fprint(w, m.reply(structured([]any{token, len(token)})))
		default:
			return false
		}
		return true
	}
	address := httpUpstream(t, server).URL.String()
	s := connect(t, parsed(t, `{mcp: {url: "`+address+`"}, headers: {Authorization: "Bearer ${header:X-Token}", Cookie: fixed=1}, query: {key: "${header:X-Token}"}}`),
		func(t *timing) { t.relist = 5 * time.Millisecond })
	equal(t, "sessions before any user", server.session.Load(), 0)

	ann, bob := s.as("app", "ann", "ann-token-1"), s.as("app", "bob", "bob-token-22")
	equal(t, "Ann's reply", ann.value("token", arguments{}), `["[redacted]",11]`)
	equal(t, "Bob's tools before he connects", bob.names(), "")
	equal(t, "connecting", bob.Connect(t.Context(), bob.caller, ""), nil)
	equal(t, "tools", ann.names()+" "+bob.names(), "ann_11 bob_12")
	ann.toldOfLostState()

	s.as("app", "ann", "ann-dead-token").failure("token", arguments{}, tool.Auth, tool.Refused)
	s.as("app", "cy", "cy-dead-token").failure("token", arguments{}, tool.Auth, tool.Unsent)
	equal(t, "problem", s.Problem(), "")
	bob.value("token", arguments{})
	time.Sleep(100 * time.Millisecond)
	before := refusals.Load()
	time.Sleep(time.Second)
	equal(t, "dead tokens tried unasked", refusals.Load(), before)

	ann = s.as("app", "ann", "ann-token-333")
	equal(t, "connecting", ann.Connect(t.Context(), ann.caller, ""), nil)
	equal(t, "tools after a rotation", ann.names(), "ann_13")
	equal(t, "told after a rotation", ann.toldOfLostState(), false)
	equal(t, "sessions", server.session.Load(), 2)
}

package e2e

import (
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gofrs/flock"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"toolproxy/internal/testutil/need"
)

// person is a user with an empty home, whose $BROWSER notes each address that it is given.
type person struct {
	t    *testing.T
	home string
	env  []string
	seen int
}

func newPerson(t *testing.T) *person {
	home := t.TempDir()
	script := writeFile(t, filepath.Join(home, "browser.sh"), `printf '%s\n' "$1" >> "$HOME/tabs"; echo this is not MCP`)
	return &person{t: t, home: home, env: []string{"HOME=" + home, "XDG_CONFIG_HOME=", "BROWSER=" + need.Program(t, "sh") + " " + script}}
}

func (p *person) tabs() []string {
	text, _ := os.ReadFile(filepath.Join(p.home, "tabs"))
	return strings.Fields(string(text))
}

func (p *person) nextTab() string {
	p.t.Helper()
	eventually(p.t, "the browser opens", func() bool { return len(p.tabs()) > p.seen })
	p.seen++
	return p.tabs()[p.seen-1]
}

func (p *person) approve() {
	p.t.Helper()
	if page := visit(p.t, p.nextTab()); !strings.Contains(page, "is signed in") {
		p.t.Errorf("the browser ended at: %s", page)
	}
}

func visit(t *testing.T, address string) string {
	t.Helper()
	reply, err := httpClient.Get(address)
	if err != nil {
		t.Fatal(err)
	}
	defer reply.Body.Close()
	page, _ := io.ReadAll(reply.Body)
	return string(page)
}

// start runs a command, and returns what waits for it to succeed.
func (p *person) start(cmd *exec.Cmd) (output *syncBuffer, wait func()) {
	output = &syncBuffer{}
	cmd.Stdout, cmd.Stderr = output, output
	if err := cmd.Start(); err != nil {
		p.t.Fatal(err)
	}
	p.t.Cleanup(func() { cmd.Process.Kill() })
	return output, func() {
		p.t.Helper()
		if err := cmd.Wait(); err != nil {
			p.t.Fatalf("%v: %v\n%s", cmd.Args[1:], err, output)
		}
	}
}

func (p *person) run(args ...string) string {
	p.t.Helper()
	output, wait := p.start(command(p.env, args...))
	wait()
	return output.String()
}

func (p *person) login(args ...string) {
	p.t.Helper()
	_, wait := p.start(command(p.env, append([]string{"login"}, args...)...))
	p.approve()
	wait()
}

func (p *person) tokenFiles() []string {
	linux, _ := filepath.Glob(filepath.Join(p.home, ".config/toolproxy/sign-ins/*.json"))
	mac, _ := filepath.Glob(filepath.Join(p.home, "Library/*/toolproxy/sign-ins/*.json"))
	return append(linux, mac...)
}

type wrapped struct {
	*mcp.ClientSession
	cmd     *exec.Cmd
	log     *syncBuffer
	changes atomic.Int64
}

func (p *person) wrap(revision string, args ...string) *wrapped {
	p.t.Helper()
	w := &wrapped{cmd: command(p.env, append([]string{"wrap"}, args...)...), log: &syncBuffer{}}
	w.cmd.Stderr = w.log
	p.t.Cleanup(func() {
		if log := w.log.String(); p.t.Failed() {
			p.t.Log(log[max(0, len(log)-1500):])
		}
	})
	w.ClientSession = connectMCP(p.t, &mcp.CommandTransport{Command: w.cmd}, revision, &mcp.ClientOptions{
		ToolListChangedHandler: func(context.Context, *mcp.ToolListChangedRequest) { w.changes.Add(1) },
	})
	return w
}

func (w *wrapped) toolNames(t *testing.T) (names []string) {
	t.Helper()
	list, err := w.ListTools(t.Context(), nil)
	if err != nil {
		t.Fatal(err)
	}
	for _, tool := range list.Tools {
		names = append(names, tool.Name)
	}
	return names
}

func (w *wrapped) awaitTool(t *testing.T, name string) {
	t.Helper()
	eventually(t, name+" is listed", func() bool { return strings.Contains(fmt.Sprint(w.toolNames(t)), name) })
}

func TestWrapSignsInWhileItsClientGoesOn(t *testing.T) {
	t.Parallel()
	for _, revision := range []string{withSessions, sessionless} {
		t.Run(revision, func(t *testing.T) {
			t.Parallel()
			server, user := startGuardedServer(t, 3600), newPerson(t)
			w := user.wrap(revision, server.URL, "--log-level", "debug")
			if names := w.toolNames(t); len(names) > 0 {
				t.Errorf("before the sign-in: %v", names)
			}
			if _, err := w.ListPrompts(t.Context(), nil); err != nil {
				t.Error(err)
			}
			user.approve()
			eventually(t, "the client hears of the tools", func() bool { return w.changes.Load() > 0 })
			w.awaitTool(t, "whoami")
			wantCallToSay(t, w.ClientSession, "whoami", "you are Bearer [redacted]")
			if log := w.log.String(); !strings.Contains(log, user.tabs()[0]) || strings.Contains(log, "access-") || strings.Contains(log, "refresh-") {
				t.Errorf("the log must hold the address, and no token:\n%s", log)
			}
			for _, path := range []string{user.tokenFiles()[0], filepath.Dir(user.tokenFiles()[0])} {
				if info, err := os.Stat(path); err != nil || info.Mode().Perm()&0o077 != 0 {
					t.Errorf("%s: %v, %v", path, info.Mode(), err)
				}
			}
			wantCallToSay(t, user.wrap(revision, server.URL).ClientSession, "whoami", "you are")
			if len(user.tabs()) != 1 {
				t.Errorf("opened %v", user.tabs())
			}
		})
	}
}

func TestWrapSignsInAgainForAScopeOrARevokedGrant(t *testing.T) {
	t.Parallel()
	server, user := startGuardedServer(t, 3600), newPerson(t)
	user.login(server.URL)
	w := user.wrap(withSessions, server.URL)
	for _, tool := range []string{"admin", "whoami"} {
		var call sync.WaitGroup
		call.Go(func() { wantCallToSay(t, w.ClientSession, tool, "you are") })
		user.approve()
		call.Wait()
		server.revoke()
	}
	if tab := user.tabs()[1]; !strings.Contains(tab, "admin") || !strings.Contains(tab, "read") || server.count(&server.writes) != 2 {
		t.Errorf("%s, after asking %s", server, tab)
	}
}

func TestWindowsThatStartTogetherOpenOneTab(t *testing.T) {
	t.Parallel()
	server, user := startGuardedServer(t, 3600), newPerson(t)
	first := user.wrap(withSessions, server.URL)
	user.nextTab()
	others := []*wrapped{user.wrap(withSessions, server.URL), user.wrap(withSessions, server.URL)}
	if len(user.tabs()) != 1 {
		t.Errorf("opened %v", user.tabs())
	}
	first.cmd.Process.Kill() // its tab now leads nowhere, so one of the others takes over
	user.approve()
	for _, w := range others {
		w.awaitTool(t, "whoami")
	}
	if len(user.tabs()) != 2 {
		t.Errorf("opened %v", user.tabs())
	}
}

func TestADeclinedSignInIsNotAskedForAgain(t *testing.T) {
	t.Parallel()
	server, user := startGuardedServer(t, 3600), newPerson(t)
	windows := []*wrapped{user.wrap(withSessions, server.URL), user.wrap(withSessions, server.URL)}
	tab, _ := url.Parse(user.nextTab())
	back := tab.Query().Get("redirect_uri") + "?error=access_denied&state="
	wantParts(t, visit(t, back+"another"), "not the sign-in")
	wantParts(t, visit(t, back+tab.Query().Get("state")), "failed")
	for _, w := range windows {
		eventually(t, "the log tells of it", func() bool { return strings.Contains(w.log.String(), "was declined") })
		wantParts(t, w.log.String(), "toolproxy login "+server.URL)
	}
	user.login(server.URL)
	for _, w := range windows {
		w.awaitTool(t, "whoami")
	}
	if len(user.tabs()) != 2 {
		t.Errorf("opened %v", user.tabs())
	}
}

func TestWrapTellsOfAServerThatWantsAKey(t *testing.T) {
	t.Parallel()
	user := newPerson(t)
	api := startAPI(t, func(_ int, w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("WWW-Authenticate", "Bearer")
		http.Error(w, `{"error": "get a key in your settings"}`, http.StatusUnauthorized)
	})
	output, err := command(user.env, "login", api.URL).CombinedOutput()
	if err == nil || !strings.Contains(string(output), "key in a header") {
		t.Errorf("%v: %s", err, output)
	}
	cmd := command(user.env, "wrap", api.URL)
	stdin, _ := cmd.StdinPipe()
	log, wait := user.start(cmd)
	eventually(t, "the log tells of it", func() bool { return strings.Contains(log.String(), "no way to sign in") })
	stdin.Close()
	wait()
	if wantParts(t, log.String(), "get a key in your settings"); len(user.tabs()) > 0 {
		t.Errorf("opened %v", user.tabs())
	}
}

func TestServeGivesTheCommandAndPicksTheSignInUp(t *testing.T) {
	t.Parallel()
	server, user := startGuardedServer(t, 3600), newPerson(t)
	p := startProxy(t, fmt.Sprintf("upstreams: {tracker: {mcp: {url: %q}, repair: off}}", server.URL), user.env...)
	login := "toolproxy login tracker --config " + p.ConfigFile
	eventually(t, "the log gives the command", func() bool { return strings.Contains(p.Log(), login) })
	wantParts(t, user.run("check", p.ConfigFile), login)
	wantParts(t, p.do("GET", "/v1/upstreams", "").Text, login)
	wantLogin := func(tool string) {
		t.Helper()
		if o := p.invoke(`{"tool": "` + tool + `"}`); !strings.Contains(o.Message, login) || o.Type != "auth" || o.Attempts > 0 && o.Executed != "no" {
			t.Errorf("%s: %s", tool, o)
		}
	}
	wantOK := func(tool string) {
		t.Helper()
		eventually(t, tool+" is listed", func() bool { return mcpEffects(p)[tool] != "" })
		wantMCPResult(t, p.invoke(`{"tool": "`+tool+`"}`), `"you are Bearer [redacted]"`, 1)
	}
	wantLogin("whoami")
	user.login(strings.Fields(login)[2:]...)
	wantOK("whoami")

	wantLogin("admin")
	user.login(server.URL + "/") // the same server; it asks for the scope that was called for
	wantOK("admin")

	server.revoke()
	wantLogin("whoami")
	user.login(server.URL)
	wantOK("whoami")

	wantParts(t, user.run("logout", "tracker", "-c", p.ConfigFile), "Signed out of "+server.URL)
	wantLogin("whoami")
	wantParts(t, user.run("logout"), "no sign-in")
	if len(user.tabs()) != 3 || len(user.tokenFiles()) > 0 {
		t.Errorf("opened %v, and kept %v", user.tabs(), user.tokenFiles())
	}
}

func TestATokenGoesOnlyToItsOwnServerAndNeverForAUser(t *testing.T) {
	t.Parallel()
	server, user := startGuardedServer(t, 3600), newPerson(t)
	user.login(server.URL)
	other := startAPI(t, statuses(http.StatusUnauthorized))
	p := startProxy(t, fmt.Sprintf(`upstreams:
  other: {mcp: {url: %q}}
  tenant: {mcp: {url: "%s?tenant=b"}}
  each: {mcp: {url: %[2]q}, headers: {X-Key: "${header:X-Key}"}}`, other.URL+"/mcp", server.URL), user.env...)
	if o := p.invoke(`{"tool": "whoami"}`, "X-Key", "a-users-own-key", "X-User-Id", "ann"); o.Status == "ok" || len(other.Requests()) == 0 {
		t.Error(o)
	}
	for _, r := range other.Requests() {
		if r.Header.Get("Authorization") != "" {
			t.Errorf("%s got a token", r.URI)
		}
	}
}

func TestLoginWithTheBrowserOnAnotherMachine(t *testing.T) {
	t.Parallel()
	server, user := startGuardedServer(t, 3600), newPerson(t)
	cmd := command(user.env, "login", "--no-browser", server.URL)
	stdin, _ := cmd.StdinPipe()
	output, wait := user.start(cmd)
	eventually(t, "the address is printed", func() bool { return strings.Contains(output.String(), "Paste") })
	_, address, _ := strings.Cut(output.String(), "http")
	request, _ := http.NewRequest(http.MethodGet, "http"+strings.Fields(address)[0], nil)
	reply, err := httpClient.Transport.RoundTrip(request)
	if err != nil {
		t.Fatal(err)
	}
	fmt.Fprintf(stdin, "\r\nnonsense\r\n '%s' \r\n", strings.TrimPrefix(reply.Header.Get("Location"), "http://"))
	wait()
	wantParts(t, output.String(), "That is not where", "Signed in to "+server.URL)
	wantParts(t, user.run("logout"), "Signed out of "+server.URL)
	if len(user.tabs())+len(user.tokenFiles()) > 0 {
		t.Errorf("opened %v, and kept %v", user.tabs(), user.tokenFiles())
	}
}

func TestLoginNamesWhatStopsIt(t *testing.T) {
	t.Parallel()
	user := newPerson(t)
	file := writeFile(t, filepath.Join(user.home, "c.yaml"), "upstreams: {keyed: {mcp: {url: 'http://127.0.0.1:1'}, headers: {authorization: x}}, child: {mcp: {command: x}}}")
	for want, args := range map[string][]string{
		"name one server":         {},
		"cannot reach the server": {"http://" + freeAddress(t)},
		"starts with http":        {"ws://127.0.0.1:1"},
		"must name an upstream":   {"localhost/mcp"},
		`it has ["keyed"]`:        {"child", "-c", file},
		"would not use a sign-in": {"keyed", "-c", file},
		"needs its --client-id":   {"http://127.0.0.1:1", "--client-secret", "s"},
		"must be on this machine": {"http://127.0.0.1:1", "--redirect-url", "https://app.invalid/back"},
	} {
		if output, err := command(user.env, append([]string{"login"}, args...)...).CombinedOutput(); err == nil || !strings.Contains(string(output), want) {
			t.Errorf("%v: %v: %s", args, err, output)
		}
	}
}

func TestOnlyARefusedGrantAsksForASignIn(t *testing.T) {
	t.Parallel()
	server, user := startGuardedServer(t, 3600), newPerson(t)
	user.login(server.URL)
	w := user.wrap(withSessions, server.URL)
	for _, status := range []int{http.StatusServiceUnavailable, http.StatusForbidden} {
		server.with(func() { server.tokenStatus, server.expiry = status, time.Now() })
		time.AfterFunc(500*time.Millisecond, func() { server.with(func() { server.tokenStatus = 0 }) })
		wantCallToSay(t, w.ClientSession, "whoami", "you are")
	}
	server.with(func() { server.refuseAll = true })
	wantParts(t, asJSON(w.CallTool(t.Context(), &mcp.CallToolParams{Name: "whoami"})), "just renewed", "who are you?")
	if len(user.tabs()) != 1 || server.count(&server.writes) != 2 {
		t.Errorf("%s; opened %v", server, user.tabs())
	}
}

func TestAnExitWaitsForARefresh(t *testing.T) {
	t.Parallel()
	server, user := startGuardedServer(t, 3600), newPerson(t)
	user.login(server.URL)
	w := user.wrap(withSessions, server.URL)
	ctx, hangUp := context.WithCancel(t.Context())
	server.with(func() {
		server.expiry, server.onRefresh = time.Now(), func() {
			hangUp()
			time.Sleep(time.Second)
		}
	})
	w.CallTool(ctx, &mcp.CallToolParams{Name: "whoami"})
	w.Close()
	wantCallToSay(t, user.wrap(withSessions, server.URL).ClientSession, "whoami", "you are")
}

// TOOLPROXY_KILL_TRIAL=1m runs this for a minute, with kills at any moment. Otherwise
// none falls within a refresh, where it could lose the grant.
func TestEightProcessesShareARotatingTokenWhileSomeAreKilled(t *testing.T) {
	t.Parallel()
	length, err := time.ParseDuration(os.Getenv("TOOLPROXY_KILL_TRIAL"))
	anyMoment := err == nil
	server, user := startGuardedServer(t, 2), newPerson(t)
	user.login(server.URL)
	var callers sync.WaitGroup
	var answered, kills atomic.Int64
	start := func() (kill func()) {
		w := user.wrap(withSessions, server.URL)
		ctx, cancel := context.WithCancel(t.Context())
		callers.Go(func() {
			for ; ctx.Err() == nil; time.Sleep(50 * time.Millisecond) {
				result, err := w.CallTool(ctx, &mcp.CallToolParams{Name: "whoami"})
				if err == nil && !result.IsError {
					answered.Add(1)
				} else if ctx.Err() == nil {
					t.Error(asJSON(result, err))
					return
				}
			}
		})
		return func() {
			if lock := flock.New(user.tokenFiles()[0] + ".lock"); !anyMoment && lock.Lock() == nil {
				defer lock.Unlock()
			}
			cancel()
			w.cmd.Process.Kill()
			kills.Add(1)
		}
	}
	var running []func()
	for range 8 {
		running = append(running, start())
	}
	before := server.count(&server.refreshes)
	for end := time.Now().Add(length); !t.Failed() && (time.Now().Before(end) || server.count(&server.refreshes) < before+3); {
		time.Sleep(rand.N(time.Second))
		victim := rand.N(len(running))
		running[victim]()
		running[victim] = start()
	}
	t.Logf("%d calls answered, %d kills; %s", answered.Load(), kills.Load(), server)
	for _, kill := range running {
		kill()
	}
	callers.Wait()
	if len(user.tabs()) != 1 || server.count(&server.reuses) > 0 || answered.Load() == 0 {
		t.Errorf("%s; opened %v", server, user.tabs())
	}
}

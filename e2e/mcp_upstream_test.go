//go:build unix

package e2e

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"toolproxy/internal/testutil/need"
	"toolproxy/internal/tool"
)

// serverSpyScript is loaded into the real servers. It tells the test their
// process ids and when the slow call has begun, and keeps them on loopback.
const serverSpyScript = `
const fs = require("fs"), net = require("net");
fs.appendFileSync(__dirname + "/pids", process.pid + "\n");

const listen = net.Server.prototype.listen;
net.Server.prototype.listen = function (port, ready) { return listen.call(this, port, "127.0.0.1", ready); };

// The slow call takes an hour the first time, and no time after that.
const wait = globalThis.setTimeout;
globalThis.setTimeout = (then, ms, ...rest) => {
  if (ms === 3600e3) {
    if (fs.existsSync(__dirname + "/runs")) ms = 0;
    fs.appendFileSync(__dirname + "/runs", "run\n");
  }
  return wait(then, ms, ...rest);
};

if (process.env.STUBBORN) {
  process.on("SIGTERM", () => {});
  wait(() => {}, 180e3);
}
`

const (
	slowMCPCall = `{"tool": "trigger-long-running-operation", "arguments": {"duration": 3600, "steps": 1}}`
	echoMCPCall = `{"tool": "echo", "arguments": {"message": "hi"}}`
)

// serverSpy watches the Node processes that one test starts.
type serverSpy struct {
	nodeProject
	t      *testing.T
	folder string
}

func newServerSpy(t *testing.T) serverSpy {
	s := serverSpy{needNodeProject(t, "node"), t, t.TempDir()}
	writeFile(t, filepath.Join(s.folder, "spy.cjs"), serverSpyScript)
	return s
}

func (s serverSpy) nodeOptions() string {
	return "--require " + strconv.Quote(filepath.Join(s.folder, "spy.cjs"))
}

func (s serverSpy) read(name string) []string {
	text, _ := os.ReadFile(filepath.Join(s.folder, name))
	return strings.Fields(string(text))
}

// child is the value of `mcp` for server-everything over stdio.
func (s serverSpy) child() string {
	return fmt.Sprintf("{command: %q, args: [%q], env: {NODE_OPTIONS: %q}}", s.node, s.mcpScript("server-everything"), s.nodeOptions())
}

// serveHTTP starts server-everything, and returns a function that kills it.
func (s serverSpy) serveHTTP(address string) (kill func()) {
	_, port, _ := net.SplitHostPort(address)
	server := exec.Command(s.node, s.mcpScript("server-everything"), "streamableHttp")
	server.Env = []string{"PORT=" + port, "NODE_OPTIONS=" + s.nodeOptions()}
	if err := server.Start(); err != nil {
		s.t.Fatal(err)
	}
	kill = func() {
		server.Process.Kill()
		server.Wait()
	}
	s.t.Cleanup(kill)
	eventually(s.t, "server-everything listens", func() bool {
		socket, err := net.Dial("tcp", address)
		if err == nil {
			socket.Close()
		}
		return err == nil
	})
	return kill
}

func (s serverSpy) killChild() {
	pid, err := strconv.Atoi(s.read("pids")[0])
	if err != nil {
		s.t.Fatal(err)
	}
	syscall.Kill(pid, syscall.SIGKILL)
}

// interruptSlowCall calls kill while the server is working on the call.
func (s serverSpy) interruptSlowCall(p *proxy, kill func()) outcome {
	done := make(chan outcome, 1)
	go func() { done <- p.invoke(slowMCPCall) }()
	eventually(s.t, "the call is running", func() bool { return len(s.read("runs")) == 1 })
	kill()
	return <-done
}

func TestMCPUpstreamsOneOfThreeDownAtStart(t *testing.T) {
	spy, data, address := newServerSpy(t), t.TempDir(), freeAddress(t)
	p := startMCPProxy(t, fmt.Sprintf(`
upstreams:
  local: {mcp: %s}
  files: {mcp: {command: %q, args: [%q, %q]}}
  remote: {mcp: {url: "http://%s/mcp"}, prefix: remote_}
`, spy.child(), spy.node, spy.mcpScript("server-filesystem"), data, address), "echo", "write_file")

	effects := mcpEffects(p)
	for name, want := range map[string]tool.Effect{"read_text_file": tool.Read, "write_file": tool.Idempotent, "move_file": tool.Write, "remote_echo": ""} {
		if effects[name] != want {
			t.Errorf("%s has the effect %q, want %q", name, effects[name], want)
		}
	}
	note := filepath.Join(data, "note.txt")
	wantMCPResult(t, p.invoke(fmt.Sprintf(`{"tool": "write_file", "arguments": {"path": %q, "content": "héllo"}}`, note)), `{"content":`, 1)
	wantMCPResult(t, p.invoke(fmt.Sprintf(`{"tool": "read_text_file", "arguments": {"path": %q}}`, note)), `{"content":"héllo"}`, 1)
	o := p.invoke(fmt.Sprintf(`{"tool": "move_file", "arguments": {"source": %q, "destination": %q}}`, note+".missing", note+".new"))
	if o.Type != tool.InvalidRequest || o.Executed != "" || !strings.Contains(o.Detail, "ENOENT") {
		t.Errorf("want the tool's own error, got %s", o)
	}
	if o := p.invoke(`{"tool": "get-env"}`); !strings.Contains(o.Text, "NODE_OPTIONS") || strings.Contains(o.Text, "PROXY_ONLY") {
		t.Errorf("want the child's own variables and none of the proxy's, got %s", o)
	}
	if text := p.do("GET", "/v1/upstreams", "").Text; !strings.Contains(text, "the connection was refused") {
		t.Errorf("nothing says why the third is missing: %s", text)
	}

	spy.serveHTTP(address)
	eventually(t, "the third joins", func() bool { return mcpEffects(p)["remote_echo"] != "" })
	for _, prefix := range []string{"", "remote_"} {
		wantMCPResult(t, p.invoke(`{"tool": "`+prefix+`echo", "arguments": {"message": "hi"}}`), `"Echo: hi"`, 1)
		wantMCPResult(t, p.invoke(`{"tool": "`+prefix+`get-structured-content", "arguments": {"location": "Chicago"}}`), `{"temperature":`, 1)
		wantMCPResult(t, p.invoke(`{"tool": "`+prefix+`get-tiny-image"}`), `[{"type":"text"`, 1)
	}
}

func wantToldOnceOfLostState(t *testing.T, p *proxy) {
	t.Helper()
	for _, want := range []bool{true, false} {
		o := p.invoke(echoMCPCall)
		if wantMCPResult(t, o, `"Echo: hi"`, 1); strings.Contains(o.Notice, "state is gone") != want {
			t.Errorf("want a notice of lost state: %v, got %s", want, o)
		}
	}
}

func TestMCPChildKilledMidCall(t *testing.T) {
	t.Run("a read is retried", func(t *testing.T) {
		spy := newServerSpy(t)
		p := startMCPProxy(t, "upstreams: {local: {mcp: "+spy.child()+", retry: {base_delay: 10ms}}}", "echo")
		wantMCPResult(t, spy.interruptSlowCall(p, spy.killChild), `"Long running operation completed`, 2)
	})
	t.Run("a write is not", func(t *testing.T) {
		spy := newServerSpy(t)
		p := startMCPProxy(t, "upstreams: {local: {mcp: "+spy.child()+", effect: write}}", "echo")
		wantUnknownMCPWrite(t, spy.interruptSlowCall(p, spy.killChild))
		wantToldOnceOfLostState(t, p)
		if runs := len(spy.read("runs")); runs != 1 {
			t.Errorf("the write ran %d times", runs)
		}
	})
}

func TestMCPServerKilledMidCallForgetsItsSession(t *testing.T) {
	spy, address := newServerSpy(t), freeAddress(t)
	kill := spy.serveHTTP(address)
	p := startMCPProxy(t, `upstreams: {remote: {mcp: {url: "http://`+address+`/mcp"}, effect: write, retry: {base_delay: 10ms}}}`, "echo")
	wantUnknownMCPWrite(t, spy.interruptSlowCall(p, kill))
	if o := p.invoke(echoMCPCall); o.Type != tool.Transient || o.Executed != tool.NotExecuted || o.Attempts != 3 {
		t.Errorf("want three attempts that did not run, got %s", o)
	}
	spy.serveHTTP(address)
	wantToldOnceOfLostState(t, p)
	if runs := len(spy.read("runs")); runs != 1 {
		t.Errorf("the write ran %d times", runs)
	}
}

func TestNoMCPChildOutlivesTheProxy(t *testing.T) {
	for _, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGKILL} {
		t.Run(signal.String(), func(t *testing.T) {
			spy, ps := newServerSpy(t), need.Program(t, "ps")
			// These servers ignore both the end of their input and SIGTERM.
			env := fmt.Sprintf(`{NODE_OPTIONS: %q, STUBBORN: "1", npm_config_cache: %q}`, spy.nodeOptions(), t.TempDir())
			p := startMCPProxy(t, fmt.Sprintf(`
upstreams:
  shell: {mcp: {command: sh, args: [-c, %q], env: %s}}
  npx: {mcp: {command: %q, args: [--offline, --no, --prefix, %q, "--", mcp-server-filesystem, %q], env: %s}}
`, fmt.Sprintf("%q %q; exit", spy.node, spy.mcpScript("server-everything")), env,
				need.Program(t, "npx"), spy.dir, t.TempDir(), env), "echo", "write_file")

			living := func() (n int) {
				states, _ := exec.Command(ps, "-o", "stat=", "-p", strings.Join(spy.read("pids"), ",")).Output()
				for state := range strings.FieldsSeq(string(states)) {
					if state[0] != 'Z' { // a container's first process may never reap a zombie
						n++
					}
				}
				return n
			}
			if n := living(); n != 3 {
				t.Fatalf("%d processes are running, want npx and two servers", n)
			}
			p.signal(signal)
			p.wait()
			eventually(t, "they are all gone", func() bool { return living() == 0 })
		})
	}
}

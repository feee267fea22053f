package e2e

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"toolproxy/internal/testutil/need"
	"toolproxy/internal/testutil/ports"
)

// guideReader follows a guide as its reader would: each code block in order, in
// an empty folder. A block that the test leaves out fails it.
type guideReader struct {
	t      *testing.T
	dir    string
	port   string // stands in for 8080
	env    []string
	blocks [][]string
	swaps  []string // pairs of a guide's text and what stands in for it
}

func openGuide(t *testing.T, name string, swaps ...string) *guideReader {
	need.Program(t, "bash")
	need.Program(t, "curl")
	bin := t.TempDir()
	if err := os.Symlink(binary, filepath.Join(bin, "toolproxy")); err != nil {
		t.Fatal(err)
	}
	g := &guideReader{t: t, dir: t.TempDir(), port: ports.Reserve(t), blocks: codeBlock.FindAllStringSubmatch(readPage(t, "../"+name), -1)}
	g.env = []string{"PATH=" + bin + ":" + os.Getenv("PATH"), "HOME=" + t.TempDir(), "no_proxy=*"}
	g.swaps = append(swaps, "0.0.0.0:8080", "127.0.0.1:"+g.port, "8080", g.port)
	t.Cleanup(func() {
		if len(g.blocks) > 0 && !t.Failed() && !t.Skipped() {
			t.Errorf("the test never reached:\n%s", g.blocks[0][0])
		}
	})
	return g
}

// next returns the next block, which must be in the given language.
func (g *guideReader) next(language string) string {
	g.t.Helper()
	if len(g.blocks) == 0 || g.blocks[0][1] != language {
		g.t.Fatalf("want a block of %s, but what is left is %q", language, g.blocks)
	}
	text := g.blocks[0][2]
	g.blocks = g.blocks[1:]
	return strings.NewReplacer(g.swaps...).Replace(text)
}

func (g *guideReader) save(name, text string) { writeFile(g.t, filepath.Join(g.dir, name), text) }

func (g *guideReader) command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command("env", append([]string{program}, args...)...) // env finds it on the guide's PATH
	cmd.Dir, cmd.Env, cmd.WaitDelay = g.dir, g.env, time.Second
	return cmd
}

// run runs the next block, and returns its standard output.
func (g *guideReader) run() string {
	g.t.Helper()
	script, log := g.next("sh"), &syncBuffer{}
	cmd := g.command("bash", "-eo", "pipefail", "-c", script)
	cmd.Stderr = log
	output, err := cmd.Output()
	if err != nil {
		g.t.Fatalf("%s%v\n%s%s", script, err, output, log)
	}
	return string(output)
}

// terminal is a block whose last command goes on running.
type terminal struct {
	t      *testing.T
	cmd    *exec.Cmd
	output syncBuffer
	exited chan struct{}
}

// start runs a script until stop, or the test's end, and returns once it has printed ready.
func (g *guideReader) start(script, ready string) *terminal {
	g.t.Helper()
	lines := strings.Split(strings.TrimSpace(script), "\n")
	lines[len(lines)-1] = "exec " + lines[len(lines)-1]
	term := &terminal{t: g.t, cmd: g.command("bash", "-e", "-c", strings.Join(lines, "\n")), exited: make(chan struct{})}
	term.cmd.Stdout, term.cmd.Stderr = &term.output, &term.output
	if err := term.cmd.Start(); err != nil {
		g.t.Fatal(err)
	}
	go func() {
		term.cmd.Wait()
		close(term.exited)
	}()
	g.t.Cleanup(term.stop)
	term.await(ready)
	return term
}

// serve starts the next block, which ends in toolproxy serve or demo, on the test's port.
func (g *guideReader) serve() *terminal {
	g.t.Helper()
	script, ready := strings.TrimSpace(g.next("sh")), `"msg":"listening"`
	if strings.HasSuffix(script, "demo") {
		ready = "Still serving"
	}
	return g.start(script+" --listen 127.0.0.1:"+g.port, ready)
}

func (g *guideReader) proxy() *proxy { return &proxy{t: g.t, URL: "http://127.0.0.1:" + g.port} }

func (term *terminal) await(text string) {
	term.t.Helper()
	eventually(term.t, "it prints "+text, func() bool {
		select {
		case <-term.exited:
			term.t.Fatalf("%s exited:\n%s", term.cmd, term.output.String())
		default:
		}
		return strings.Contains(term.output.String(), text)
	})
}

func (term *terminal) stop() {
	term.cmd.Process.Signal(syscall.SIGINT)
	select {
	case <-term.exited:
	case <-time.After(patience):
		term.t.Errorf("Ctrl-C did not stop %s", term.cmd)
		term.cmd.Process.Kill()
	}
}

// wantText runs the next block, whose output must hold the text of the one after.
func (g *guideReader) wantText() {
	g.t.Helper()
	if output, shown := g.run(), g.next("text"); !strings.Contains(output, shown) {
		g.t.Fatalf("the guide shows:\n%sbut it printed:\n%s", shown, output)
	}
}

// wantJSON runs the next block, whose output must agree with the JSON of the one after.
// The id that the guide shows stands for the real one from then on.
func (g *guideReader) wantJSON() {
	g.t.Helper()
	output := g.run()
	if shown := callIDPattern.FindString(g.blocks[0][2]); shown != "" {
		g.swaps = append(g.swaps, shown, callIDPattern.FindString(output))
	}
	var shown, got jsonNode
	text := g.next("json")
	if json.Unmarshal([]byte(text), &shown.value) != nil || json.Unmarshal([]byte(output), &got.value) != nil || !abridges(shown, got) {
		g.t.Fatalf("the guide shows:\n%sbut it printed:\n%s", text, output)
	}
}

var callIDPattern = regexp.MustCompile(`\bc_\w{12}`)

// abridges reports whether shown is got, with fields left out and "…" for any text.
func abridges(shown, got jsonNode) bool {
	switch value := shown.value.(type) {
	case map[string]any:
		for name := range value {
			if !abridges(shown.get(name), got.get(name)) {
				return false
			}
		}
		return true
	case []any:
		items := got.list()
		for i, item := range shown.list() {
			if i >= len(items) || !abridges(item, items[i]) {
				return false
			}
		}
		return got.value != nil && len(items) == len(value)
	case string:
		return got.text() != "" && regexp.MustCompile("(?s)^"+strings.ReplaceAll(regexp.QuoteMeta(value), "…", ".*")+"$").MatchString(got.text())
	default:
		return value == got.value
	}
}

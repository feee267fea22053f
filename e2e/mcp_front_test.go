package e2e

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"toolproxy/internal/testutil/need"
)

// nodeProject is a folder whose packages are installed, and a Node that can run TypeScript.
type nodeProject struct{ node, dir string }

func needNodeProject(t *testing.T, dir string) nodeProject {
	t.Helper()
	node := need.Program(t, "node")
	if output, _ := exec.Command(node, "-p", "process.features.typescript").Output(); !strings.HasPrefix(string(output), "strip") {
		need.Missing(t, "the node on PATH is older than 22.18")
	}
	dir, _ = filepath.Abs(dir)
	if _, err := os.Stat(filepath.Join(dir, "node_modules")); err != nil {
		need.Missing(t, "run: npm ci --prefix "+dir)
	}
	return nodeProject{node, dir}
}

func (n nodeProject) mcpScript(name string) string {
	return filepath.Join(n.dir, "node_modules", "@modelcontextprotocol", name, "dist", "index.js")
}

// runProgram returns all that a program prints, and fails the test if it fails.
func runProgram(t *testing.T, dir string, env []string, program string, args ...string) string {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 3*patience)
	defer cancel()
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir, cmd.Env, cmd.WaitDelay = dir, append(os.Environ(), env...), time.Second
	output, err := cmd.CombinedOutput()
	if err != nil {
		t.Errorf("%s: %v\n%s", strings.Join(args, " "), err, output[max(0, len(output)-8000):])
	}
	return string(output)
}

func TestTheTypeScriptClientInFrontOfRealServers(t *testing.T) {
	n := needNodeProject(t, "node")
	for _, transport := range []string{"http", "stdio"} {
		t.Run(transport, func(t *testing.T) {
			dir, _ := filepath.EvalSymlinks(t.TempDir())
			writePID := "file:///" + strings.TrimPrefix(filepath.ToSlash(n.dir), "/") + "/write-pid.ts"
			config := writeFile(t, filepath.Join(dir, "toolproxy.yaml"), fmt.Sprintf(`
upstreams:
  everything:
    mcp: {command: %[1]q, args: [--import, %q, %q], env: {PID_FILE: %q}}
    tools: {trigger-long-running-operation: {effect: write}}
  files:
    mcp: {command: %[1]q, args: [%[5]q, %q]}
`, n.node, writePID, n.mcpScript("server-everything"), filepath.Join(dir, "pid"), n.mcpScript("server-filesystem"), dir))
			target := binary
			if transport == "http" {
				target = launchProxy(t, config).URL + "/mcp"
			}
			runProgram(t, n.dir, nil, n.node, "client.ts", dir, target)
		})
	}
}

func TestRealServersAreTheSameThroughWrap(t *testing.T) {
	n := needNodeProject(t, "node")
	for _, name := range []string{"everything", "filesystem", "memory", "fastmcp"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := []string{n.node, n.mcpScript("server-" + name)}
			if name == "fastmcp" {
				python := filepath.Join(filepath.Dir(need.Program(t, "fastmcp")), "python")
				server = []string{python, "-B", filepath.Join(n.dir, "fastmcp_server.py")}
			}
			dir, _ := filepath.EvalSymlinks(t.TempDir())
			runProgram(t, n.dir, nil, n.node, append([]string{"compare.ts", name, binary, dir}, server...)...)
		})
	}
}

var somePassed = regexp.MustCompile(`Total: [1-9]\d+ passed, \d+ failed`)

// The suite speaks only HTTP, and only wrap passes sampling and roots, so this uses wrap's port.
func TestMCPConformance(t *testing.T) {
	n := needNodeProject(t, "node")
	for _, revision := range []string{withSessions, sessionless} {
		t.Run(revision, func(t *testing.T) {
			t.Parallel()
			address := freeAddress(t)
			wrap := command(nil, "wrap", "--listen", address, serveMCP(t, newFixtureServer(0), true))
			connectMCP(t, &mcp.CommandTransport{Command: wrap}, sessionless, nil)
			output := runProgram(t, t.TempDir(), nil, n.node, n.mcpScript("conformance"), "server", "--url", "http://"+address+"/mcp",
				"--suite", "all", "--spec-version", revision, "--expected-failures", filepath.Join(n.dir, "not-carried.yaml"))
			if !somePassed.MatchString(output) {
				t.Errorf("the suite checked nothing:\n%s", output)
			}
			t.Log(somePassed.FindString(output))
		})
	}
}

// The suite runs an extension's scenarios only by name.
func TestMCPConformanceOfTasks(t *testing.T) {
	t.Parallel()
	n, address := needNodeProject(t, "node"), freeAddress(t)
	connectMCP(t, &mcp.CommandTransport{Command: command(nil, "wrap", "--listen", address, serveMCP(t, newFixtureServer(0), true))}, sessionless, nil)
	for _, scenario := range []string{
		"lifecycle", "capability-negotiation", "wire-fields", "request-state-removal", "mrtr-input", "request-headers",
		"dispatch-and-envelope", "required-task-error", "mrtr-composition",
	} {
		t.Run(scenario, func(t *testing.T) {
			output := runProgram(t, t.TempDir(), nil, n.node, n.mcpScript("conformance"), "server", "--url", "http://"+address+"/mcp", "--scenario", "tasks-"+scenario,
				"--expected-failures", filepath.Join(n.dir, "not-carried.yaml"))
			if !regexp.MustCompile(`Passed: [1-9]`).MatchString(output) {
				t.Errorf("the scenario checked nothing:\n%s", output)
			}
		})
	}
}

func TestMCPRefusesAForeignOriginEvenWithAKey(t *testing.T) {
	t.Parallel()
	p := startProxy(t, "clients: {agent: {key: agent-key-0123}}").as("agent-key-0123")
	for origin, want := range map[string]int{"https://other.example": 403, "null": 403, p.URL: 200} {
		if r := p.do("POST", "/mcp", `{"jsonrpc":"2.0","id":1,"method":"ping"}`, "Origin", origin); r.StatusCode != want {
			t.Errorf("from %s, got %d: %s", origin, r.StatusCode, r.Text)
		}
	}
}

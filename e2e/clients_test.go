package e2e

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"toolproxy/internal/testutil/need"
)

// These tests build each client's package, install it outside the checkout, and
// run the client's own tests there, with the real frameworks.

// startClientProxy serves the tools of the clients' scenarios, and returns the
// variables that lead to it. The tool count says how many calls have had a tag.
func startClientProxy(t *testing.T) []string {
	var mu sync.Mutex
	runs := map[string]int{}
	api := startAPI(t, func(_ int, w http.ResponseWriter, r *http.Request) {
		var body struct{ Tag string }
		json.NewDecoder(r.Body).Decode(&body)
		tag := cmp.Or(body.Tag, r.URL.Query().Get("tag"))
		mu.Lock()
		defer mu.Unlock()
		if r.URL.Path == "/count" {
			fmt.Fprint(w, runs[tag])
			return
		}
		runs[tag]++
		switch r.URL.Path {
		case "/fails":
			w.WriteHeader(http.StatusInternalServerError)
		case "/rejects":
			w.WriteHeader(http.StatusBadRequest)
			log := strings.Repeat("a line. ", 300*len(tag)) // with a tag, more than a message holds
			fmt.Fprintf(w, `{"message": "no café & 100%% + more", "log": "%sgreen tea. %s"}`, log, log)
			return
		case "/whoami":
			fmt.Fprintf(w, "%q", r.Header.Get("X-Seen"))
			return
		}
		io.WriteString(w, `"saved"`)
	})
	p := startProxy(t, fmt.Sprintf(`
clients: {agent: {key: agent-key-0123}}
upstreams:
  personal:
    url: %[1]s
    headers: {X-Seen: "${header:X-User-Id} has ${header:X-Pin}"}
    tools: {whoami: {path: /whoami}}
  api:
    url: %[1]s
    passthrough: on
    retry: {max_attempts: 1}
    breaker: {failure_threshold: 1000}
    tools:
      count: {path: /count}
      works: {path: /works}
      fails: {path: /fails}
      rejects: {path: /rejects}
      page: {path: /page, input_schema: {type: object, additionalProperties: false, properties: {per_page: {type: integer}}}}
      send: {method: POST, path: /fails, effect: write}
      save: {method: POST, path: /save, effect: write, input_schema: {type: object, properties: {n: {type: integer}}}}
`, api.URL))
	return []string{"TOOLPROXY_URL=" + p.URL, "TOOLPROXY_API_KEY=agent-key-0123", "no_proxy=*", "LANGSMITH_TRACING=false"}
}

func TestTypeScriptClient(t *testing.T) {
	t.Parallel()
	n, npm, project := needNodeProject(t, "../clients/typescript"), need.Program(t, "npm"), t.TempDir()
	offline := []string{"npm_config_offline=true", "npm_config_update_notifier=false", "npm_config_audit=false"}
	runProgram(t, n.dir, offline, npm, "pack", "--pack-destination", project)
	archives, _ := filepath.Glob(filepath.Join(project, "*.tgz"))
	writeFile(t, filepath.Join(project, "package.json"), `{"type": "module"}`)
	runProgram(t, project, offline, npm, append([]string{"install"}, archives...)...)

	env := startClientProxy(t)
	const alone = `import { Toolproxy } from "toolproxy"; console.log((await new Toolproxy().invoke("works")).result)`
	if output := runProgram(t, project, env, n.node, "--input-type=module", "-e", alone); !strings.Contains(output, "saved") {
		t.Fatalf("with no framework installed, it printed %s", output)
	}

	for _, name := range []string{"ai", "langchain", "zod", "@langchain", "@openai", "@types"} {
		os.Remove(filepath.Join(project, "node_modules", name)) // npm may have left an empty scope
		if err := os.Symlink(filepath.Join(n.dir, "node_modules", name), filepath.Join(project, "node_modules", name)); err != nil {
			t.Fatal(err)
		}
	}
	if err := os.CopyFS(project, os.DirFS(filepath.Join(n.dir, "test"))); err != nil {
		t.Fatal(err)
	}
	runProgram(t, project, nil, n.node, filepath.Join(n.dir, "node_modules", "typescript", "bin", "tsc")) // the package's types, as a user gets them
	for _, framework := range []string{"ai", "langchain", "openai-agents"} {
		t.Run(framework, func(t *testing.T) { runProgram(t, project, env, n.node, framework+".test.ts") })
	}
}

// needPython returns the interpreter of an environment that .ci/clients makes.
func needPython(t *testing.T, environment string) string {
	home, _ := os.UserHomeDir()
	python := filepath.Join(cmp.Or(os.Getenv("TOOLPROXY_CI_TOOLS"), filepath.Join(home, ".cache", "toolproxy-ci")), environment, "bin", "python")
	if _, err := os.Stat(python); err != nil {
		need.Missing(t, "run: .ci/clients install")
	}
	return python
}

func TestPythonClient(t *testing.T) {
	t.Parallel()
	builder, project := needPython(t, "openai-agents"), t.TempDir()
	runProgram(t, "../clients/python", nil, builder, "-m", "build", "--wheel", "--no-isolation", "--outdir", project)
	wheels, _ := filepath.Glob(filepath.Join(project, "*.whl"))
	runProgram(t, project, nil, builder, append([]string{"-m", "pip", "install", "--no-index", "--target", project}, wheels...)...)
	if err := os.CopyFS(project, os.DirFS("../clients/python/tests")); err != nil {
		t.Fatal(err)
	}

	env := startClientProxy(t)
	// -S hides every installed package.
	const alone = `from toolproxy import Toolproxy; print(Toolproxy().invoke("works")["result"])`
	if output := runProgram(t, project, env, builder, "-S", "-c", alone); !strings.Contains(output, "saved") {
		t.Fatalf("with no framework installed, it printed %s", output)
	}
	for framework, file := range map[string]string{"langchain": "test_langchain", "openai-agents": "test_openai_agents"} {
		t.Run(framework, func(t *testing.T) { runProgram(t, project, env, needPython(t, framework), "-m", "unittest", file) })
	}
}

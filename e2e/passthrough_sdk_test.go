package e2e

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"testing"

	"toolproxy/internal/testutil/giteatest"
	"toolproxy/internal/testutil/need"
)

// runSDK serves an upstream, and runs a script of e2e/passthrough against it among the TypeScript client's packages.
func runSDK(t *testing.T, script, upstream string, env ...string) *proxy {
	n := needNodeProject(t, "../clients/typescript")
	text, err := os.ReadFile("passthrough/" + script)
	if err != nil {
		t.Fatal(err)
	}
	p := startProxy(t, "upstreams:\n  api:\n    passthrough: on\n    "+upstream, "TOOLPROXY_API_KEY="+passKey).as(passKey)
	runProgram(t, n.dir, append(env, "BASE_URL="+p.URL+"/v1/http/api", "KEY="+passKey), n.node, "--input-type=module", "-e", string(text))
	return p
}

func TestMeilisearchsSDKOutlivesARestart(t *testing.T) {
	t.Parallel()
	address := freeAddress(t)
	runSDK(t, "meilisearch.mjs", fmt.Sprintf(`url: http://%s
    headers: {Authorization: Bearer %s}
    retry: {max_attempts: 100, base_delay: 200ms, max_delay: 1s} # a busy machine starts it slowly
    tools: {search: {method: POST, path: "/indexes/{index}/search", effect: read}}`, address, passSecret),
		"PROGRAM="+need.Program(t, "meilisearch"), "ADDRESS="+address, "MASTER_KEY="+passSecret, "DATA="+t.TempDir())
}

func TestAnSDKPagesThroughGitea(t *testing.T) {
	t.Parallel()
	gitea := giteatest.Start(t)
	p := runSDK(t, "gitea.mjs", fmt.Sprintf(`url: %[1]s/api/v1
    headers: {Authorization: token %[2]s}
    openapi: %[1]s/swagger.v1.json
    exclude: [repoDelete]`, gitea.URL, gitea.Token), "OWNER="+giteatest.User)
	if pages := p.metric(`toolproxy_calls_total{outcome="ok",tool="issueListIssues"}`); pages != 3 {
		t.Errorf("%v pages came through the proxy, not 3", pages)
	}
}

func TestOpenAIsSDKStreamsAndDoesNotRetry(t *testing.T) {
	t.Parallel()
	goOn := make(chan bool, 3)
	signal := startAPI(t, func(int, http.ResponseWriter, *http.Request) { goOn <- true })
	api := startAPI(t, func(n int, w http.ResponseWriter, r *http.Request) {
		switch n {
		case 1:
			w.WriteHeader(http.StatusTooManyRequests)
		case 2:
			w.Header().Set("Content-Type", "text/event-stream")
			for piece := range 3 {
				fmt.Fprintf(w, "data: {\"choices\": [{\"delta\": {\"content\": \"%d\"}}]}\n\n", piece)
				http.NewResponseController(w).Flush()
				select {
				case <-goOn:
				case <-r.Context().Done():
				}
			}
			io.WriteString(w, "data: [DONE]\n\n")
		default:
			w.WriteHeader(http.StatusInternalServerError)
		}
	})
	runSDK(t, "openai.mjs", fmt.Sprintf(`url: %s/v1
    headers: {Authorization: Bearer %s}
    retry: {base_delay: 1ms}`, api.URL, passSecret), "GO_ON_URL="+signal.URL)
	if sent := api.Requests(); len(sent) != 2+1+3 || sent[0].Header.Get("Authorization") != "Bearer "+passSecret {
		t.Errorf("the server got %+v", sent)
	}
}

func TestGuideToKeepingYourOwnCode(t *testing.T) {
	t.Parallel()
	n := needNodeProject(t, "../clients/typescript")
	g := openGuide(t, "docs/guides/own-code.md", "https://api.github.com", startGitHubStandIn(t).URL, `from "toolproxy"`, `from "./src/passthrough.ts"`)
	g.env = append(g.env, "GITHUB_TOKEN="+passSecret)
	config := g.next("yaml")
	g.save("toolproxy.yaml", config)
	server := g.serve()
	wantParts(t, g.run(), "Toolproxy-Attempts: 1", "v2.0.0")

	script := `import { Octokit } from "@octokit/core";` + g.next("ts")
	g.save("toolproxy.yaml", config+g.next("yaml"))
	server.await("config reloaded")
	script += g.next("ts") + `console.log(release, await octokit.request("POST /graphql").catch((error) => failureOf(error).message));`
	wantParts(t, runProgram(t, n.dir, nil, n.node, "--input-type=module", "-e", script), "http:github failed (HTTP 404", "graphql_query failed")
}

func TestTheScavioScriptGainsRetriesAndTheBreaker(t *testing.T) {
	t.Parallel()
	python := need.Program(t, "python3", "python")
	api := startAPI(t, func(n int, w http.ResponseWriter, _ *http.Request) {
		switch n {
		case 1, 2:
			w.WriteHeader(http.StatusServiceUnavailable)
		case 3:
			io.WriteString(w, `{"organic_results": [{"title": "A title", "link": "https://example.com"}]}`)
		default:
			w.Header().Set("Retry-After", "60") // spares the test the default backoff
			w.WriteHeader(http.StatusBadGateway)
		}
	})
	p := launchProxy(t, "../examples/scavio/toolproxy-v2.yaml", "SCAVIO_URL="+api.URL, "SCAVIO_API_KEY="+passSecret)
	search := func(url string) string {
		cmd := exec.Command(python, "-S", "../examples/scavio/search.py", "circuit", "breakers")
		cmd.Env = append(os.Environ(), "SCAVIO_URL="+url, "SCAVIO_API_KEY=any", "no_proxy=*")
		output, _ := cmd.CombinedOutput()
		return string(output)
	}
	proxied := p.URL + "/v1/http/scavio"
	for i, step := range [][2]string{{api.URL, "503"}, {proxied, "A title"}, {proxied, "502"}, {proxied, "502"}, {proxied, "502"}, {proxied, "circuit_open"}} {
		if output := search(step[0]); !strings.Contains(output, step[1]) {
			t.Fatalf("run %d printed no %q: %s", i+1, step[1], output)
		}
	}
	if len(api.Requests()) != 6 {
		t.Errorf("the API got %d requests", len(api.Requests()))
	}
}

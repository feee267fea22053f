package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"toolproxy/internal/testutil/giteatest"
	"toolproxy/internal/tool"
)

func TestTheOperatorSeesHowALateWriteEnded(t *testing.T) {
	t.Parallel()
	api, finish := startSlowAPI(t)
	p := startProxy(t, fmt.Sprintf("upstreams: {jobs: {url: %q, timeout: 300ms, deadline: 5m, tools: {build: {method: POST, path: /build, effect: write}}}}", api.URL))
	first := p.invoke(startBuild)
	if first.Executed != tool.MaybeExecuted || !strings.Contains(first.Message, "send the same call again") {
		t.Fatal(first)
	}
	finish <- true
	eventually(t, "its story has the end", func() bool { return strings.Contains(p.do("GET", "/v1/calls/"+first.ID, "").Text, `"late":true`) })
	eventually(t, "the log has it", func() bool { return strings.Contains(p.Log(), `"late write"`) })
	if o := p.invoke(startBuild); !o.Replayed || o.ID != first.ID || string(o.Result) != `{"build":1}` {
		t.Error(o)
	}
	if got := p.metric(`toolproxy_rescued_calls_total{by="late_reply",tool="build"}`); got != 1 {
		t.Errorf("%v rescued", got)
	}
}

func TestAReloadStrandsNoCall(t *testing.T) {
	t.Parallel()
	api, finish := startSlowAPI(t)
	p := startProxy(t, fmt.Sprintf(slowConfig, "", api.URL))
	const keyed = `{"tool":"build","arguments":{"n":"5"},"idempotency_key":"k"}`
	pending := p.invoke(keyed)
	writeFile(t, p.ConfigFile, fmt.Sprintf(
		"upstreams: {jobs: {url: %q, tools: {build: {method: POST, path: /build, effect: write, input_schema: {properties: {n: {type: integer}}}}}}}", api.URL))
	p.signal(syscall.SIGHUP)
	eventually(t, "it has reloaded", func() bool { return strings.Contains(p.Log(), "config reloaded") })
	wantParts(t, p.do("GET", "/v1/tools", "").Text, "toolproxy_result")
	finish <- true
	if o := p.awaitEnd(pending); string(o.Result) != `{"build":1}` {
		t.Errorf("with no respond_within left: %s", o)
	}
	if o := p.invoke(keyed); !o.Replayed || len(api.Requests()) != 1 {
		t.Errorf("with a schema that mends it: %s", o)
	}
}

func TestCheckRefusesABadConfirm(t *testing.T) {
	for confirm, want := range map[string]string{
		"{tool: make, found: .}":     "confirm.tool must be a read tool",
		"{tool: lst, found: .}":      `did you mean "list"`,
		"{found: .}":                 "tool",
		"{tool: list}":               "found",
		"{tool: list, found: $when}": "$when",
	} {
		file := writeFile(t, filepath.Join(t.TempDir(), "toolproxy.yaml"),
			"upstreams: {a: {url: 'http://127.0.0.1:1', tools: {list: {path: /}, make: {method: POST, path: /, effect: write, confirm: "+confirm+"}}}}")
		if output, err := command(nil, "check", "--config", file).CombinedOutput(); err == nil || !strings.Contains(string(output), want) {
			t.Errorf("%s: %v: %s", confirm, err, output)
		}
	}
}

// unreliable passes requests on, but drops or delays the replies to two writes in three.
func unreliable(t *testing.T, target string, delay time.Duration) string {
	address, _ := url.Parse(target)
	var writes atomic.Int32
	front := httputil.NewSingleHostReverseProxy(address)
	front.ModifyResponse = func(reply *http.Response) error {
		if reply.Request.Method != http.MethodPost {
			return nil
		}
		switch writes.Add(1) % 3 {
		case 1:
			io.Copy(io.Discard, reply.Body)
			panic(http.ErrAbortHandler)
		case 2:
			time.Sleep(delay)
		}
		return nil
	}
	server := httptest.NewServer(front)
	t.Cleanup(server.Close)
	return server.URL
}

func TestAHundredIssuesAskedForAreAHundredMade(t *testing.T) {
	t.Parallel()
	const issues = "/api/v1/repos/" + giteatest.User + "/tracker/issues"
	gitea := giteatest.Start(t)
	gitea.Do("POST", "/api/v1/user/repos", `{"name":"tracker"}`)
	p := startProxy(t, fmt.Sprintf(`
upstreams:
  forge:
    url: %s
    headers: {Authorization: "token %s"}
    tools:
      list_issues: {path: %s}
      create_issue:
        method: POST
        path: %[3]s
        effect: write
        timeout: 1s
        deadline: 2m
        confirm: {tool: list_issues, arguments: '{q: .title}', found: '.[] | select(.title == $arguments.title)'}
`, unreliable(t, gitea.URL, 1500*time.Millisecond), gitea.Token, issues))

	// Each agent sends a call again until it is told that it worked.
	inParallel(5, func(agent int) {
		for n := agent; n < 100; n += 5 {
			call := fmt.Sprintf(`{"tool":"create_issue","session":"%d","arguments":{"title":"task%03d"}}`, agent, n)
			o := p.invoke(call)
			for try := 0; o.Status != tool.OK && try < 5; try++ {
				o = p.invoke(call)
			}
			if !strings.Contains(string(o.Result), fmt.Sprintf("task%03d", n)) {
				t.Errorf("issue %d: %s", n, o)
			}
		}
	})
	made, total := map[string]bool{}, 0
	for page := range 4 {
		var list []struct{ Title string }
		json.Unmarshal(gitea.Do("GET", fmt.Sprintf("%s?limit=50&page=%d", issues, page+1), ""), &list)
		for _, issue := range list {
			made[issue.Title], total = true, total+1
		}
	}
	if confirmed := p.metric(`toolproxy_rescued_calls_total{by="confirm",tool="create_issue"}`); total != 100 || len(made) != 100 || confirmed < 30 {
		t.Errorf("%d issues with %d titles; %v confirmed", total, len(made), confirmed)
	}
}

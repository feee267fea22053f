//go:build unix

package e2e

import (
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"toolproxy/internal/testutil/giteatest"
	"toolproxy/internal/tool"
)

func TestAGreedyAgentAtItsOwnLimitLeavesQuietOnesAlone(t *testing.T) {
	t.Parallel()
	gitea := giteatest.Start(t)
	gitea.Do("POST", "/api/v1/user/repos", `{"name": "work"}`)
	n := startNginxWith(t, "limit_req_zone $http_x_agent zone=users:1m rate=5r/s;",
		"location / { limit_req zone=users burst=5 nodelay; limit_req_status 429; proxy_pass "+gitea.URL+"; }")
	// Whether or not the proxy can see that each user has a limit of their own.
	for name, header := range map[string]string{"a credential for each user": "X-Agent-Token", "one credential": "X-User-Id"} {
		p := startProxy(t, fmt.Sprintf(`
upstreams:
  gitea:
    url: %s/api/v1/repos/%s/work
    ca_file: %s
    headers: {Authorization: token %s, X-Agent: "%s ${header:%s}"}
    tools:
      list: {path: /issues}
      create: {method: POST, path: /issues, effect: write}
`, n.URL(), giteatest.User, n.CAFile, gitea.Token, header, header))
		call := func(user, toolName, arguments string) outcome {
			return p.invoke(fmt.Sprintf(`{"tool": %q, "arguments": %s, "session": "s"}`, toolName, arguments), "X-User-Id", user, "X-Agent-Token", "the-token-of-"+user)
		}
		create := func(user string, number int) outcome {
			return call(user, "create", fmt.Sprintf(`{"title": "%s: %s, %d."}`, name, user, number))
		}

		greedy := make([]outcome, 25)
		var working sync.WaitGroup
		working.Go(func() { inParallel(len(greedy), func(i int) { greedy[i] = create("greedy", i) }) })
		inParallel(3, func(agent int) {
			for step := range 3 {
				user := fmt.Sprint("quiet", agent)
				for _, o := range []outcome{call(user, "list", fmt.Sprintf(`{"limit": 1, "page": %d}`, step+1)), create(user, step)} {
					if o.Status != tool.OK || o.Attempts != 1 || strings.Contains(p.do("GET", "/v1/calls/"+o.ID, "").Text, `"waits"`) {
						t.Errorf("%s: %s: %s", name, user, o)
					}
				}
				time.Sleep(time.Second)
			}
		})
		working.Wait()

		stored := string(gitea.Do("GET", fmt.Sprintf("/api/v1/repos/%s/work/issues?limit=50", giteatest.User), ""))
		made, requests := 0, 0
		for i, o := range greedy {
			runs := strings.Count(stored, fmt.Sprintf("%s: greedy, %d.", name, i))
			if made, requests = made+runs, requests+o.Attempts; runs > 1 || (runs == 1) != (o.Status == tool.OK) {
				t.Errorf("%s: write %d ran %d times: %s", name, i, runs, o)
			}
		}
		if t.Logf("%s: %d of the greedy agent's %d issues were made, in %d requests", name, made, len(greedy), requests); made < len(greedy)/2 || p.metric(`toolproxy_breaker_transitions_total{to="open",upstream="gitea"}`) > 0 {
			t.Errorf("%s: only %d were made, or the breaker opened", name, made)
		}
	}
}

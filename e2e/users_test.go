package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"toolproxy/internal/testutil/giteatest"
	"toolproxy/internal/testutil/redistest"
	"toolproxy/internal/tool"
)

func TestTwoUsersOfGiteaStayApart(t *testing.T) {
	t.Parallel()
	gitea := giteatest.Start(t)
	tokens := map[string]string{"one": gitea.AddUser("one"), "two": gitea.AddUser("two")}
	as := func(user string) []string { return []string{"X-User-Id", user, "X-Forge-Token", tokens[user]} }
	config := fmt.Sprintf(`
store: %s
clients: {app: {key: key-of-the-app}}
upstreams:
  forge:
    url: %s/api/v1
    headers: {Authorization: "token ${header:X-Forge-Token}"}
    tools:
      create_repo: {method: POST, path: /user/repos, effect: write, select: .full_name}
      my_repos: {path: /user/repos, cache: {ttl: 1h}, keep_results: 1h, max_result_bytes: 500}
      get_repo: {path: "/repos/{owner}/{name}", cache: {ttl: 1h, stale: 1h}, select: .full_name}
`, redistest.Start(t).URL(), gitea.URL)
	a, b := startProxy(t, config).as("key-of-the-app"), startProxy(t, config).as("key-of-the-app")
	awaitStore(t, []*proxy{a, b}, 1)

	const create = `{"tool":"create_repo","arguments":{"name":"diary","private":true},"idempotency_key":"k","session":"s"}`
	for _, user := range []string{"one", "two"} {
		for i, p := range []*proxy{a, b} {
			if o := p.invoke(create, as(user)...); string(o.Result) != `"`+user+`/diary"` || o.Replayed != (i == 1) {
				t.Errorf("%s on replica %d: %s", user, i, o)
			}
		}
	}
	tokens["one"] = gitea.NewToken("one", "rotated")
	if o := b.invoke(create, as("one")...); !o.Replayed {
		t.Errorf("a new token lost the key: %s", o)
	}

	const get = `{"tool":"get_repo","arguments":{"owner":"one","name":"diary"}}`
	a.invoke(get, as("one")...)
	if o := b.invoke(get, as("one")...); o.Source != tool.FromCache {
		t.Errorf("its owner: %s", o)
	}
	list := a.invoke(`{"tool":"my_repos"}`, as("one")...)
	if got := b.do("GET", "/v1/calls/"+list.ID+"/result", "", as("one")...); !strings.Contains(got.Text, "one/diary") {
		t.Errorf("its owner's download: %.200s", got.Text)
	}
	for _, p := range []*proxy{a, b} {
		if o := p.invoke(get, as("two")...); o.UpstreamStatus != http.StatusNotFound {
			t.Errorf("another user's private repository: %s", o)
		}
		for _, headers := range [][]string{as("two"), nil} {
			for _, got := range []response{
				p.do("POST", "/v1/invoke", `{"tool":"toolproxy_result","arguments":{"id":"`+list.ID+`"}}`, headers...),
				p.do("GET", "/v1/calls/"+list.ID+"/result", "", headers...),
				p.do("GET", "/v1/calls/"+list.ID, "", headers...),
			} {
				if strings.Contains(got.Text, "diary") || strings.Contains(got.Text, "my_repos") {
					t.Errorf("%s as %q: %.300s", got.Request.URL.Path, headers, got.Text)
				}
			}
		}
	}

	for range 20 {
		if o := a.invoke(`{"tool":"my_repos"}`, "X-User-Id", "three", "X-Forge-Token", "a-token-that-has-expired"); o.Type != tool.Auth {
			t.Fatalf("a dead token: %s", o)
		}
	}
	if o := a.invoke(`{"tool":"my_repos"}`, as("two")...); o.Status != tool.OK || strings.Contains(o.Text, "one/diary") {
		t.Errorf("beside a dead token: %s", o)
	}
	for _, text := range []string{a.Log(), b.Log(), a.do("GET", "/metrics", "").Text} {
		if strings.Contains(text, tokens["one"]) || strings.Contains(text, tokens["two"]) {
			t.Error("a token is in a log or the metrics")
		}
	}
}

func TestACredentialThatIsUsedAsAnIDIsNotShown(t *testing.T) {
	t.Parallel()
	const token = "the-users-own-token"
	p := startProxy(t, apiConfig(startAPI(t, statuses(404)).URL, `headers: {Authorization: "Bearer ${header:X-Token}"}`))
	for _, ids := range [][2]string{{"ann", "chat of " + token}, {token, "chat"}, {"bob", "chat"}} {
		eventually(t, "the call is blocked", func() bool {
			o := p.invoke(fmt.Sprintf(`{"tool": "get", "session": %q}`, ids[1]), "X-User-Id", ids[0], "X-Token", token)
			return o.Repair.State == tool.RepairBlocked
		})
	}
	for _, page := range []string{"/debug/stats", "/debug/stats?tool=chat"} {
		if shown := p.do("GET", page, "").Text; strings.Contains(shown, token) || !strings.Contains(shown, `"blocked_sessions":[{`) {
			t.Errorf("%s: %s", page, shown)
		}
	}
	if p.stop(); strings.Contains(p.Log(), token) {
		t.Errorf("the log holds the token:\n%s", p.Log())
	}
}

func TestACallersCredential(t *testing.T) {
	t.Parallel()
	const token = "the-users-own-token"
	api := startAPI(t, func(_ int, w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, `{"header":%q,"query":%q}`, r.Header.Get("Authorization"), r.URL.Query().Get("key"))
	})
	p := startProxy(t, fmt.Sprintf(`
store: {file: state.db}
clients: {app: {key: key-of-the-app}}
upstreams:
  api:
    url: %s
    headers: {Authorization: "Bearer ${header:x-token}"}
    query: {key: "${header:X-Token}"}
    tools: {get: {path: /, cache: {ttl: 1h}}, send: {method: POST, path: /, effect: write}}
`, api.URL)).as("key-of-the-app")

	o := p.invoke(`{"tool":"send","idempotency_key":"k"}`, "X-User-Id", "u", "X-Token", token)
	if sent := api.Requests()[0]; sent.Header.Get("Authorization") != "Bearer "+token || sent.URI != "/?key="+token || o.Status != tool.OK || strings.Contains(o.Text, token) {
		t.Errorf("%+v\n%s", sent, o)
	}
	p.invoke(`{"tool":"get"}`, "X-User-Id", "u", "X-Token", token)
	for lacking, headers := range map[string][]string{"X-Token": {"X-User-Id", "u"}, "X-User-Id": {"X-Token", token}} {
		if o := p.invoke(`{"tool":"get"}`, headers...); o.Status != tool.Error || !strings.Contains(o.Message, lacking) {
			t.Errorf("with no %s: %s", lacking, o)
		}
	}
	if got := p.do("POST", "/v1/invoke", `{"tool":"send"}`, "X-User-Id", "u", "X-Token", p.Key); got.StatusCode != http.StatusBadRequest {
		t.Errorf("the proxy's own key: %s", got.Text)
	}
	p.invoke(`{"tool":"get","arguments":{"key":"the-models"}}`, "X-User-Id", "u", "X-Token", token)
	for i, sent := range api.Requests() {
		if i > 2 || strings.Contains(sent.URI, "the-models") {
			t.Errorf("request %d was sent: %+v", i+1, sent)
		}
	}
	p.stop()
	if stored, err := os.ReadFile(filepath.Join(filepath.Dir(p.ConfigFile), "state.db")); err != nil || strings.Contains(string(stored)+p.Log(), token) {
		t.Errorf("the token is in the store or the log: %v", err)
	}
}

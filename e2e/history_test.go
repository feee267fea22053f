package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"toolproxy/internal/telemetry"
	"toolproxy/internal/tool"
)

// timeoutThen429Then503 fails in another way at each attempt.
func timeoutThen429Then503(n int, w http.ResponseWriter, r *http.Request) {
	switch n {
	case 1:
		<-r.Context().Done()
	case 2:
		w.Header().Set("Retry-After", "1")
		w.WriteHeader(http.StatusTooManyRequests)
	default:
		w.WriteHeader(http.StatusServiceUnavailable)
		io.WriteString(w, `{"error": "no room for `+r.FormValue("q")+`"}`)
	}
}

func (p *proxy) story(id string) (record telemetry.CallRecord, reply response) {
	reply = p.do("GET", "/v1/calls/"+id, "")
	json.Unmarshal([]byte(reply.Text), &record)
	return record, reply
}

func TestACallsHistoryIsForItsClientAndAdmins(t *testing.T) {
	t.Parallel()
	api := startAPI(t, timeoutThen429Then503)
	p := startProxy(t, `
clients: {ada: {key: key-of-ada-0123}, bob: {key: key-of-bob-0123}}
upstreams:
  api: {url: "`+api.URL+`", timeout: 1s, deadline: 30s, retry: {base_delay: 20ms}, tools: {search: {path: /}}}
`, "TOOLPROXY_API_KEY=key-of-the-admin")
	id := p.as("key-of-ada-0123").invoke(`{"tool": "search", "arguments": {"q": "a-private-word"}}`).ID

	for _, key := range []string{"key-of-ada-0123", "key-of-the-admin"} {
		record, reply := p.as(key).story(id)
		var steps []string
		for _, attempt := range record.History {
			for _, wait := range attempt.Waits {
				steps = append(steps, string(wait.Why))
			}
			steps = append(steps, fmt.Sprint(attempt.Outcome, " ", attempt.Status))
		}
		if got := strings.Join(steps, ", "); got != "transient 0, backoff, rate_limit 429, retry_after, server 503" || record.Type != "server" {
			t.Errorf("%s: the steps are %s in %s", key, got, reply.Text)
		}
		if !strings.Contains(reply.Text, "timed out after 1s") || strings.Contains(reply.Text, "a-private-word") {
			t.Errorf("it should have each cause, and no argument: %s", reply.Text)
		}
	}
	if _, reply := p.as("key-of-bob-0123").story(id); reply.StatusCode != http.StatusNotFound || !strings.Contains(reply.Text, "is gone") {
		t.Errorf("another client got HTTP %d: %s", reply.StatusCode, reply.Text)
	}
}

func TestAPendingCallHasAHistoryBeforeAndAfterItsEnd(t *testing.T) {
	t.Parallel()
	finish := make(chan struct{})
	api := startAPI(t, func(_ int, w http.ResponseWriter, _ *http.Request) {
		<-finish
		io.WriteString(w, `{}`)
	})
	p := startProxy(t, apiConfig(api.URL, "respond_within: 100ms"))
	id := p.invoke(`{"tool": "get"}`).ID
	if record, reply := p.story(id); record.Status != "pending" {
		t.Errorf("got %s", reply.Text)
	}
	close(finish)
	eventually(t, "the history has the end", func() bool {
		record, _ := p.story(id)
		return record.Status == "ok" && len(record.History) == 1
	})
}

// troubledFleet has 30 upstreams. Late in the list, one refuses the key, and one fails behind a fallback.
func troubledFleet(t *testing.T) *proxy {
	api := startAPI(t, failOnRequest)
	config := "defaults: {retry: {base_delay: 1ms}}\nupstreams:\n"
	for i := range 28 {
		config += fmt.Sprintf("  fine%d: {url: %q, tools: {fine%[1]d: {path: /}}}\n", i, api.URL)
	}
	config += fmt.Sprintf(`  revoked: {url: %q, query: {status: "401"}, tools: {crm: {path: /}}}
  masked: {url: %[1]q, query: {status: "500"}, tools: {search: {path: /, fallback: fine0}}}
`, api.URL)
	p := startProxy(t, config)
	p.invoke(`{"tool": "fine1", "arguments": {"status": 404}}`)
	p.invoke(`{"tool": "crm"}`)
	if o := p.invoke(`{"tool": "search"}`); o.Source != "fallback" {
		t.Fatalf("got %s", o)
	}
	return p
}

func TestTheWorstUpstreamsComeFirstWithTheirReasons(t *testing.T) {
	t.Parallel()
	var list struct {
		Upstreams []struct {
			Name string
			telemetry.HealthStatus
		}
	}
	reply := troubledFleet(t).do("GET", "/v1/upstreams", "")
	if err := json.Unmarshal([]byte(reply.Text), &list); err != nil {
		t.Fatal(err)
	}
	for i, u := range list.Upstreams {
		status := map[string]int{"revoked": 401, "masked": 500}[u.Name]
		if failing := status != 0; failing != (i < 2) || failing != (u.FailureShare == 1) || failing == u.FailingSince.IsZero() ||
			failing && u.LastError.Status != status {
			t.Errorf("at %d: %+v", i, u)
		}
	}
}

func TestHistoryAndSessionsArePrivateToAUser(t *testing.T) {
	t.Parallel()
	p := startProxy(t, "clients: {web: {key: key-of-the-web}}\n"+apiConfig(startAPI(t, failOnRequest).URL), "TOOLPROXY_API_KEY=key-of-the-admin")
	id := p.as("key-of-the-web").invoke(`{"tool": "get", "arguments": {"status": 404}, "session": "s"}`, tool.UserHeader, "ada").ID
	for _, test := range []struct {
		key, user, query      string
		seesCall, seesSession bool
	}{
		{"key-of-the-web", "ada", "", true, true},
		{"key-of-the-web", "bob", "", false, false},
		{"key-of-the-web", "bob", "?user=ada", false, false},
		{"key-of-the-web", "", "", false, false},
		{"key-of-the-admin", "bob", "", false, false},
		{"key-of-the-admin", "", "?client=web", true, false},
		{"key-of-the-admin", "", "?client=web&user=ada", true, true},
	} {
		get := func(path string) string { return p.as(test.key).do("GET", path, "", tool.UserHeader, test.user).Text }
		call, session := get("/v1/calls/"+id), get("/v1/sessions/s"+test.query)
		if strings.Contains(call, `"user":"ada"`) != test.seesCall || strings.Contains(session, `"tool":"get"`) != test.seesSession {
			t.Errorf("%+v got %s and %s", test, call, session)
		}
	}
	eventually(t, "the log names the user", func() bool { return strings.Contains(p.Log(), `"user":"ada"`) })
	if metrics := p.as("key-of-the-admin").do("GET", "/metrics", "").Text; strings.Contains(metrics, `"ada"`) {
		t.Error("a metric names the user")
	}
}

func TestAToolThatOnlyOneUsersListHoldsIsNoMetricLabel(t *testing.T) {
	t.Parallel()
	p := startProxy(t, `
upstreams:
  forge: {mcp: {url: "`+serveForEachToken(t)+`"}, headers: {X-Key: "${header:X-Forge-Token}"}}
`)
	o := p.invoke(`{"tool": "repos_of_ann"}`, tool.UserHeader, "ann", "X-Forge-Token", "ann-good-token")
	if record, _ := p.story(o.ID); o.Status != tool.OK || record.Tool != "repos_of_ann" {
		t.Errorf("%s is kept as %+v", o, record)
	}
	metrics := p.do("GET", "/metrics", "", tool.UserHeader, "bob").Text
	if strings.Contains(metrics, "_ann") || !strings.Contains(metrics, `toolproxy_calls_total{outcome="ok",tool="(private)"} 1`) {
		t.Errorf("another user reads %s", metrics)
	}
}

func TestOneUsersDeadTokenIsNoFaultOfTheUpstream(t *testing.T) {
	t.Parallel()
	const token = "token-of-ada-0123456789"
	p := startProxy(t, `
upstreams:
  api: {url: "`+startAPI(t, failOnRequest).URL+`", retry: off, headers: {Authorization: "token ${header:X-Token}"}, tools: {get: {path: /}}}
`)
	health := func(statuses ...int) string {
		for _, status := range statuses {
			p.invoke(fmt.Sprintf(`{"tool": "get", "arguments": {"status": %d}}`, status), tool.UserHeader, token, "X-Token", token)
		}
		return p.do("GET", "/v1/upstreams", "").Text
	}
	if got := health(200, 401, 402, 403, 429); !strings.Contains(got, `"health":"ok","failure_share":0,`) {
		t.Errorf("after a user's refusals: %s", got)
	}
	if got := health(500); !strings.Contains(got, `"health":"failing"`) {
		t.Errorf("after the upstream's own failure: %s", got)
	}
	stats := p.do("GET", "/debug/stats", "").Text
	if p.stop(); strings.Contains(stats+p.Log(), token) {
		t.Error("a token that is also the user's id is shown")
	}
}

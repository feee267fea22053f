package e2e

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
)

func TestEachRescuedCallCountsOnce(t *testing.T) {
	t.Parallel()
	config, wanted := "defaults: {retry: {base_delay: 1ms}}\nupstreams:\n", map[string]string{}
	add := func(name, by, policy string, answer func(int, http.ResponseWriter, *http.Request)) {
		config += fmt.Sprintf("  %s: {url: %q, tools: {%[1]s: {path: /, %[3]s}}}\n", name, startAPI(t, answer).URL, policy)
		wanted[name] = by
	}
	add("smooth", "", "", statuses(200))
	add("lost", "", "", statuses(503))
	add("flaky", "retry", "", statuses(503, 503, 200))
	add("garbled", "mend", "", statuses(200))
	add("replaced", "fallback", "fallback: smooth", statuses(503))
	add("old", "stale", "cache: {stale: 1h}", statuses(200, 503))
	add("limited", "wait", "", func(n int, w http.ResponseWriter, _ *http.Request) {
		if n == 1 {
			w.Header().Set("Retry-After", "1")
			w.WriteHeader(http.StatusTooManyRequests)
		}
		io.WriteString(w, `{}`)
	})
	p := startProxy(t, config)
	p.invoke(`{"tool": "old"}`)
	p.invoke(`{"tool": "garbled", "arguments": "{'a': 1,}"}`)
	for name := range wanted {
		p.invoke(fmt.Sprintf(`{"tool": %q}`, name))
	}

	metrics := p.do("GET", "/metrics", "").Text
	for name, by := range wanted {
		if got := p.metric(fmt.Sprintf(`toolproxy_rescued_calls_total{by=%q,tool=%q}`, by, name)); by != "" && got != 1 {
			t.Errorf("%s was rescued by %s %v times", name, by, got)
		}
	}
	if got := strings.Count(metrics, "toolproxy_rescued_calls_total{"); got != 5 {
		t.Errorf("%d series count rescues, want 5", got)
	}
}

func TestAHeldBackWriteIsADuplicatePrevented(t *testing.T) {
	t.Parallel()
	api := startAPI(t, statuses(500))
	p := startProxy(t, apiConfig(api.URL))
	p.invoke(`{"tool": "send", "session": "s"}`)
	repeat := p.invoke(`{"tool": "send", "session": "s"}`)
	if got := p.metric(`toolproxy_duplicate_writes_prevented_total{tool="send"}`); got != 1 || len(api.Requests()) != 1 {
		t.Errorf("%v prevented and %d sent; the repeat got %s", got, len(api.Requests()), repeat)
	}
}

package e2e

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

func TestTheRetryBudgetRunsOut(t *testing.T) {
	api := startAPI(t, statuses(503))
	p := startProxy(t, apiConfig(api.URL, "breaker: {failure_threshold: 999}"))
	began := time.Now()
	inParallel(60, func(int) { p.invoke(`{"tool": "get"}`) })
	if retries := len(api.Requests()) - 60; retries < 20 || retries > 21+int(time.Since(began).Seconds()) {
		t.Errorf("%d retries in %v", retries, time.Since(began))
	}
	if p.metric(`toolproxy_retry_budget_exhausted_total{upstream="api"}`) == 0 {
		t.Error("the metric shows nothing")
	}
}

func TestARateLimitHoldsNoOtherCall(t *testing.T) {
	api := startAPI(t, func(n int, w http.ResponseWriter, r *http.Request) {
		if wait := r.URL.Query().Get("wait"); wait != "" {
			w.Header().Set("Retry-After", wait)
			w.WriteHeader(http.StatusTooManyRequests)
		}
	})
	p := startProxy(t, apiConfig(api.URL))
	if o := p.invoke(`{"tool": "get", "arguments": {"wait": 3600}}`); o.Type != "rate_limit" || o.Attempts != 1 || *o.RetryAfter < 3000 {
		t.Errorf("a wait over max_delay: %s", o)
	}
	if o := p.invoke(`{"tool": "get"}`); o.Status != "ok" {
		t.Errorf("the next call: %s", o)
	}
}

func TestQueuesAreBoundedAndApart(t *testing.T) {
	release := make(chan struct{})
	slow := startAPI(t, func(int, http.ResponseWriter, *http.Request) { <-release })
	quick := startAPI(t, statuses(200))
	p := startProxy(t, apiConfig(slow.URL, "max_concurrency: 2", "timeout: 1m")+
		"  other: {url: "+quick.URL+", rate_limit: 1/h, tools: {quick: {path: /}}}\nlimits: {max_queue: 3}")
	finished := make(chan struct{})
	go func() {
		defer close(finished)
		inParallel(5, func(int) {
			if o := p.invoke(`{"tool": "get"}`); o.Status != "ok" {
				t.Error(o)
			}
		})
	}()
	eventually(t, "the queue is full", func() bool { return p.metric(`toolproxy_waiting_calls{upstream="api"}`) == 3 })
	if o := p.invoke(`{"tool": "send"}`); o.Type != "rate_limit" || o.Executed != "no" || !strings.Contains(o.Message, "max_queue") || len(slow.Requests()) > 2 {
		t.Errorf("a full queue: %s", o)
	}
	if o := p.invoke(`{"tool": "quick"}`); o.Status != "ok" {
		t.Errorf("another upstream: %s", o)
	}
	for range 5 {
		if o := p.invoke(`{"tool": "quick", "session": "s"}`); o.Type != "rate_limit" || o.Attempts != 0 || o.Repair != nil || *o.RetryAfter < 3000 {
			t.Errorf("over the rate, which counts toward nothing: %s", o)
		}
	}
	close(release)
	<-finished
}

func TestIdenticalCallsShareTheCacheWithinAClient(t *testing.T) {
	api := startAPI(t, func(n int, w http.ResponseWriter, _ *http.Request) {
		time.Sleep(100 * time.Millisecond)
		fmt.Fprint(w, n)
	})
	p := startProxy(t, apiConfig(api.URL, "cache: {ttl: 1h}")+"clients: {a: {key: key-of-client-a}, b: {key: key-of-client-b}}")
	a, b := p.as("key-of-client-a"), p.as("key-of-client-b")
	var attempts atomic.Int64
	inParallel(20, func(int) {
		o := a.invoke(`{"tool": "get"}`)
		if attempts.Add(int64(o.Attempts)); string(o.Result) != "1" || o.Attempts == 0 && (o.Source != "cache" || o.Age == nil) {
			t.Error(o)
		}
	})
	if o := b.invoke(`{"tool": "get"}`); string(o.Result) != "2" || attempts.Load() != 1 {
		t.Errorf("after %d attempts, another client got %s", attempts.Load(), o)
	}
	for _, want := range []string{"3", "4"} {
		if o := a.invoke(`{"tool": "send"}`); string(o.Result) != want {
			t.Errorf("a write was cached: %s", o)
		}
	}
}

func TestFallbackThenStale(t *testing.T) {
	var mainStatus, spareStatus atomic.Int64
	serve := func(status *atomic.Int64, name string) *mockAPI {
		status.Store(200)
		return startAPI(t, func(_ int, w http.ResponseWriter, r *http.Request) {
			w.WriteHeader(int(status.Load()))
			fmt.Fprintf(w, `"%s %s"`, name, r.FormValue("q"))
		})
	}
	p := startProxy(t, fmt.Sprintf(`
defaults: {retry: {max_attempts: 1}}
clients: {all: {key: key-for-all-tools}, some: {key: key-for-one-tool, tools: [search]}}
upstreams:
  main: {url: %s, tools: {search: {path: /, fallback: spare_search, cache: {stale: 1h}}}}
  spare: {url: %s, tools: {spare_search: {path: /, fallback: search}}}
`, serve(&mainStatus, "main").URL, serve(&spareStatus, "spare").URL))
	for _, c := range []struct {
		key         string
		main, spare int64
		want        string
	}{
		{"key-for-all-tools", 200, 200, `"main x" `},
		{"key-for-all-tools", 503, 200, `"spare x" fallback`},
		{"key-for-all-tools", 503, 503, `"main x" stale`},
		{"key-for-all-tools", 404, 200, ` invalid_request`},
		{"key-for-one-tool", 503, 200, ` server`},
	} {
		mainStatus.Store(c.main)
		spareStatus.Store(c.spare)
		o := p.as(c.key).invoke(`{"tool": "search", "arguments": {"q": "x"}}`)
		if got := fmt.Sprintf("%s %s%s", string(o.Result), o.Source, o.Type); got != c.want || (o.Source != "") != (o.Notice != "" && o.Age != nil) {
			t.Errorf("%+v: %s", c, o)
		}
	}
}

func TestAHedgeTakesTheFirstSuccess(t *testing.T) {
	cancelled := make(chan struct{})
	api := startAPI(t, func(n int, w http.ResponseWriter, r *http.Request) {
		if n == 1 {
			<-r.Context().Done()
			close(cancelled)
		}
	})
	p := startProxy(t, apiConfig(api.URL, "hedge_after: 20ms", "timeout: 2m"))
	if o := p.invoke(`{"tool": "get"}`); o.Status != "ok" || o.Attempts != 2 {
		t.Fatal(o)
	}
	<-cancelled
	if p.metric(`toolproxy_hedges_total{outcome="won",upstream="api"}`)+p.metric(`toolproxy_hedges_total{outcome="lost",upstream="api"}`) != 1 {
		t.Error("the metric shows no hedge")
	}
}

func TestOAuth2(t *testing.T) {
	var valid atomic.Int64
	valid.Store(1)
	tokens := startAPI(t, func(n int, w http.ResponseWriter, r *http.Request) {
		time.Sleep(50 * time.Millisecond)
		if valid.Load() < 0 {
			w.WriteHeader(http.StatusBadRequest)
			io.WriteString(w, `{"error": "invalid_client"}`)
			return
		}
		fmt.Fprintf(w, `{"access_token": "issued-token-%d", "token_type": "bearer", "expires_in": 3600}`, n)
	})
	api := startAPI(t, func(_ int, w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != fmt.Sprintf("Bearer issued-token-%d", valid.Load()) {
			w.WriteHeader(http.StatusUnauthorized)
		}
		fmt.Fprintf(w, "%q", r.Header.Get("Authorization"))
	})
	p := startProxy(t, apiConfig(api.URL, "retry: {max_attempts: 1}", "oauth2: {token_url: "+tokens.URL+", client_id: me, client_secret: the-client-secret}"))
	for round := range 2 {
		valid.Store(int64(round + 1))
		inParallel(20, func(int) {
			if o := p.invoke(`{"tool": "send"}`); string(o.Result) != `"Bearer [redacted]"` {
				t.Error(o)
			}
		})
		if fetches := len(tokens.Requests()); fetches != round+1 {
			t.Errorf("round %d: %d fetches", round, fetches)
		}
	}
	valid.Store(0)
	if o := p.invoke(`{"tool": "send"}`); o.Type != "auth" || o.Attempts != 2 || o.Executed != "no" {
		t.Errorf("refused after a renewal too: %s", o)
	}
	valid.Store(-1)
	if o := p.invoke(`{"tool": "send"}`); o.Type != "auth" || o.Executed != "no" || !strings.Contains(o.Message, "OAuth2") {
		t.Errorf("no token to be had: %s", o)
	}
}

func TestABatchRunsReadsTogetherAndWritesAlone(t *testing.T) {
	var running, readsArrived atomic.Int64
	api := startAPI(t, func(n int, w http.ResponseWriter, r *http.Request) {
		defer running.Add(-1)
		if running.Add(1) > 1 && r.Method == http.MethodPost {
			t.Error("a write ran beside another call")
		}
		if r.Method == http.MethodGet && readsArrived.Add(1) == 1 {
			eventually(t, "the second read arrives", func() bool { return readsArrived.Load() > 1 })
		}
	})
	p := startProxy(t, apiConfig(api.URL, "timeout: 2m")+"limits: {max_batch_calls: 5}")
	batch := func(names ...string) string {
		var blocks []string
		for i, name := range names {
			blocks = append(blocks, fmt.Sprintf(`{"type": "tool_use", "id": "t%d", "name": %q, "input": {}}`, i, name))
		}
		return `{"role": "assistant", "content": [` + strings.Join(blocks, ",") + `]}`
	}
	const route = "/v1/tool-calls?format=anthropic"
	for range 2 {
		r := p.do("POST", route, batch("get", "get", "send", "find", "send"), "Idempotency-Key", "k")
		if strings.Count(r.Text, "tool_result") != 5 || strings.Count(r.Text, `"is_error":true`) != 1 || len(api.Requests()) != 4 {
			t.Errorf("after %d requests: %s", len(api.Requests()), r.Text)
		}
	}
	if r := p.do("POST", route, batch("send"), "Idempotency-Key", "k"); r.StatusCode != http.StatusUnprocessableEntity {
		t.Errorf("another batch under the same key: %d %s", r.StatusCode, r.Text)
	}
	if r := p.do("POST", route, batch("get", "get", "get", "get", "get", "get")); r.StatusCode != http.StatusRequestEntityTooLarge || len(api.Requests()) != 4 {
		t.Errorf("over the limit: %d %s", r.StatusCode, r.Text)
	}
}

func TestAHangLeavesTheFallbackSomeTime(t *testing.T) {
	hung, spare := startAPI(t, failOrHang), startAPI(t, statuses(200))
	p := startProxy(t, apiConfig(hung.URL, "timeout: 2s", "deadline: 4s", "fallback: spare")+"  other: {url: "+spare.URL+", tools: {spare: {path: /}}}")
	if o := p.invoke(getStatus(0)); o.Source != "fallback" || o.Attempts != 2 {
		t.Error(o)
	}
}

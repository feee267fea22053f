package e2e

import (
	"context"
	"net/http"
	"strings"
	"testing"
)

const breakerState = `toolproxy_breaker_state{upstream="api"}`

// failOrHang answers by the argument "status", and never answers status 0.
func failOrHang(n int, w http.ResponseWriter, r *http.Request) {
	if r.FormValue("status") == "0" {
		<-r.Context().Done()
		return
	}
	statusFromQuery(n, w, r)
}

// hangUpOn starts a call, and hangs up once the upstream has it.
func hangUpOn(t *testing.T, p *proxy, api *mockAPI, call string, meanwhile func()) {
	before := len(api.Requests())
	ctx, hangUp := context.WithCancel(t.Context())
	go p.try(ctx, "POST", "/v1/invoke", call)
	eventually(t, "the call arrives", func() bool { return len(api.Requests()) > before })
	meanwhile()
	hangUp()
	eventually(t, "the call ends", func() bool { return p.metric(`toolproxy_running_attempts{upstream="api"}`) == 0 })
}

func TestTheBreakerCountsEachCallOnce(t *testing.T) {
	api := startAPI(t, statusFromQuery)
	p := startProxy(t, apiConfig(api.URL, "breaker: {failure_threshold: 3, reset_timeout: 1h}"))
	for _, status := range []int{500, 500, 200, 500, 500, 500} {
		if o := p.invoke(getStatus(status)); o.Type == "circuit_open" {
			t.Fatal(o)
		}
	}
	o := p.invoke(`{"tool": "send"}`)
	if o.Type != "circuit_open" || o.Action != "fallback" || o.Attempts != 0 || o.Executed != "no" || *o.RetryAfter < 3500 || len(api.Requests()) != 16 {
		t.Errorf("after %d requests: %s", len(api.Requests()), o)
	}
	if p.metric(breakerState) != 2 || !strings.Contains(p.do("GET", "/v1/upstreams", "").Text, `"state":"open"`) || p.do("GET", "/readyz", "").StatusCode != http.StatusOK {
		t.Error("the open breaker does not show, or turned /readyz off")
	}
	p.do("POST", "/v1/upstreams/api/reset", "")
	if o := p.invoke(getStatus(200)); o.Status != "ok" || p.metric(`toolproxy_breaker_transitions_total{to="closed",upstream="api"}`) != 1 {
		t.Error(o)
	}
}

func TestWhatIsNotTheUpstreamsFaultLeavesTheBreakerClosed(t *testing.T) {
	api := startAPI(t, failOrHang)
	p := startProxy(t, apiConfig(api.URL, "breaker: {failure_threshold: 1}", "timeout: 1m"))
	for range 5 {
		hangUpOn(t, p, api, getStatus(0), func() {})
		p.invoke(getStatus(429))
		p.invoke(getStatus(404))
		if o := p.invoke(`{"tool": "get", "arguments": {"status": 0}, "deadline": "30ms"}`); o.Type != "transient" && o.Type != "rate_limit" {
			t.Error(o)
		}
	}
	if p.metric(breakerState) != 0 {
		t.Error("the breaker opened")
	}
}

func TestTheProbe(t *testing.T) {
	t.Parallel()
	api := startAPI(t, failOrHang)
	p := startProxy(t, apiConfig(api.URL, "breaker: {failure_threshold: 1, reset_timeout: 2s}"))
	p.invoke(getStatus(500))
	for _, status := range []int{500, 404} {
		eventually(t, "it is half-open", func() bool { return p.metric(breakerState) == 1 })
		if o := p.invoke(getStatus(status)); o.UpstreamStatus != status || o.Attempts != 1 {
			t.Errorf("probe %d: %s", status, o)
		}
	}
	if p.metric(breakerState) != 0 || p.metric(`toolproxy_breaker_transitions_total{to="open",upstream="api"}`) != 1 {
		t.Error("it should have opened once, and the 404 closed it")
	}
}

func TestAProbeThatHangsDoesNotHoldUpTheNext(t *testing.T) {
	t.Parallel()
	api := startAPI(t, failOrHang)
	p := startProxy(t, apiConfig(api.URL, "breaker: {failure_threshold: 1}"))
	p.invoke(`{"tool": "get", "arguments": {"status": 500}}`)
	hangUpOn(t, p, api, getStatus(0), func() {
		if o := p.invoke(getStatus(200)); o.Status != "ok" || p.metric(breakerState) != 0 {
			t.Errorf("beside the probe: %s", o)
		}
	})
}

func TestAHungUpstreamOpensItsBreakerThoughCallsQueue(t *testing.T) {
	api := startAPI(t, failOrHang)
	p := startProxy(t, apiConfig(api.URL, "breaker: {failure_threshold: 3}", "max_concurrency: 2", "timeout: 300ms", "deadline: 700ms"))
	for range 4 {
		inParallel(6, func(int) { p.invoke(getStatus(0)) })
	}
	if p.metric(breakerState) != 2 {
		t.Error("it is still closed")
	}
}

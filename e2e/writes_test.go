package e2e

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"toolproxy/internal/testutil/need"
	"toolproxy/internal/testutil/redistest"
	"toolproxy/internal/tool"
)

func dropConnection(w http.ResponseWriter) {
	conn, _, _ := http.NewResponseController(w).Hijack()
	conn.Close()
}

func TestAWriteIsSentAgainOnlyIfItSurelyDidNotRun(t *testing.T) {
	for name, c := range map[string]struct {
		answer   func(int, http.ResponseWriter, *http.Request)
		attempts int
		executed tool.Executed
		action   tool.Action
	}{
		"429, then done": {statuses(429, 200), 2, "", ""},
		"429 throughout": {statuses(429), 3, "no", "wait"},
		"400":            {statuses(400), 1, "no", "fix"},
		"408":            {statuses(408), 1, "unknown", "verify"},
		"503":            {statuses(503), 1, "unknown", "verify"},
		"429, then 500":  {statuses(429, 500), 2, "unknown", "verify"},
		"hangs":          {func(_ int, _ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }, 1, "unknown", "verify"},
		"drops":          {func(_ int, w http.ResponseWriter, _ *http.Request) { dropConnection(w) }, 1, "unknown", "verify"},
		"says so in a 200": {func(_ int, w http.ResponseWriter, _ *http.Request) {
			io.WriteString(w, `{"ok": false, "error": "ratelimited"}`)
		}, 1, "", "wait"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			api := startAPI(t, c.answer)
			o := startProxy(t, apiConfig(api.URL, "timeout: 3s")).invoke(`{"tool": "send"}`)
			if o.Attempts != c.attempts || len(api.Requests()) != c.attempts || o.Executed != c.executed || o.Action != c.action {
				t.Errorf("the upstream saw %d: %s", len(api.Requests()), o)
			}
		})
	}
}

func TestAWriteToAClosedPortIsRetried(t *testing.T) {
	o := startProxy(t, apiConfig("http://"+freeAddress(t))).invoke(`{"tool": "send"}`)
	if o.Type != "transient" || o.Attempts != 3 || o.Executed != "no" || o.Action != "retry" {
		t.Error(o)
	}
}

// These are the requests that net/http would send again by itself.
func TestADroppedWarmConnectionHidesNoResend(t *testing.T) {
	for name, c := range map[string]struct {
		tool     string
		attempts int
	}{
		"a GET that writes":    {"{path: /x, effect: write}", 1},
		"a configured key":     {"{path: /x, method: POST, effect: write}", 1},
		"a read":               {"{path: /x}", 3},
		"a write with its key": {"{path: /x, method: POST, effect: write, idempotency_header: X-Idempotency-Key}", 3},
	} {
		t.Run(name, func(t *testing.T) {
			const warm = 8
			var arrived sync.WaitGroup
			arrived.Add(warm)
			api := startAPI(t, func(n int, w http.ResponseWriter, _ *http.Request) {
				if n > warm {
					dropConnection(w)
					return
				}
				arrived.Done()
				arrived.Wait() // so that each has a connection of its own
			})
			p := startProxy(t, apiConfig(api.URL, "headers: {Idempotency-Key: fixed}")+"      x: "+c.tool)
			inParallel(warm, func(int) { p.invoke(`{"tool": "get"}`) })
			if o := p.invoke(`{"tool": "x"}`); o.Attempts != c.attempts || len(api.Requests())-warm != c.attempts {
				t.Errorf("the upstream saw %d: %s", len(api.Requests())-warm, o)
			}
		})
	}
}

func inParallel(n int, do func(i int)) {
	var all sync.WaitGroup
	for i := range n {
		all.Go(func() { do(i) })
	}
	all.Wait()
}

func TestAnIdleConnectionThatTheUpstreamClosedCostsNothing(t *testing.T) {
	api := startAPI(t, statuses(200))
	p := startProxy(t, apiConfig(api.URL))
	for i := range 200 {
		if o := p.invoke(`{"tool": "send", "arguments": {"a": 1}}`); o.Status != "ok" || o.Attempts != 1 || len(api.Requests()) != i+1 {
			t.Fatalf("write %d: %s", i, o)
		}
		api.CloseClientConnections()
	}
}

func TestAWrongContentLengthSpoilsNoWriteAndNoLog(t *testing.T) {
	api := startAPI(t, func(_ int, w http.ResponseWriter, _ *http.Request) {
		conn, _, _ := http.NewResponseController(w).Hijack()
		defer conn.Close()
		fmt.Fprint(conn, "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\n{}the rest of a private result")
		io.Copy(io.Discard, conn)
	})
	p := startProxy(t, apiConfig(api.URL))
	for i := range 50 {
		if o := p.invoke(`{"tool": "send"}`); o.Status != "ok" || len(api.Requests()) != i+1 {
			t.Fatalf("write %d: %s", i, o)
		}
	}
	if p.stop(); strings.Contains(p.Log(), "private result") {
		t.Errorf("the log holds a result:\n%s", p.Log())
	}
}

func TestIdempotencyHeader(t *testing.T) {
	api := startAPI(t, statuses(503, 200, 503, 400, 200))
	p := startProxy(t, apiConfig(api.URL, "idempotency_header: Idempotency-Key"))
	if o := p.invoke(`{"tool": "send"}`); o.Status != "ok" || o.Attempts != 2 {
		t.Error(o)
	}
	if o := p.invoke(`{"tool": "send", "idempotency_key": "mine"}`); o.Executed != "unknown" || o.Action != "verify" {
		t.Errorf("a later refusal undid the doubt: %s", o)
	}
	key := func(i int) string { return api.Requests()[i].Header.Get("Idempotency-Key") }
	if key(0) == "" || key(0) != key(1) || key(2) != key(3) || key(0) == key(2) || strings.Contains(key(2), "mine") {
		t.Errorf("keys: %q %q %q %q", key(0), key(1), key(2), key(3))
	}
}

func TestAKeyRunsOnceEvenIfItsCallerHangsUp(t *testing.T) {
	release := make(chan struct{})
	api := startAPI(t, func(n int, w http.ResponseWriter, _ *http.Request) {
		<-release
		fmt.Fprintf(w, `{"order": %d}`, n)
	})
	p := startProxy(t, apiConfig(api.URL)+"clients: {a: {key: key-of-client-a}, b: {key: key-of-client-b}}\nlimits: {max_keys_per_client: 2}")
	a, b := p.as("key-of-client-a"), p.as("key-of-client-b")
	const call = `{"tool": "send", "arguments": {"x": 1, "y": 2}, "idempotency_key": "k"}`

	ctx, hangUp := context.WithCancel(t.Context())
	go a.try(ctx, "POST", "/v1/invoke", call)
	eventually(t, "the write arrives", func() bool { return len(api.Requests()) == 1 })
	hangUp()
	close(release)
	inParallel(10, func(int) {
		if o := a.invoke(`{"tool": "send", "arguments": {"y": 2, "x": 1}}`, "Idempotency-Key", "k"); !o.Replayed || !strings.Contains(string(o.Result), "1") {
			t.Error(o)
		}
	})
	if r := a.do("POST", "/v1/invoke", `{"tool": "send", "idempotency_key": "k"}`); r.StatusCode != http.StatusUnprocessableEntity {
		t.Errorf("other arguments: %d %s", r.StatusCode, r.Text)
	}
	if o := b.invoke(call); o.Replayed || !strings.Contains(string(o.Result), "2") {
		t.Errorf("another client: %s", o)
	}

	a.invoke(`{"tool": "send", "idempotency_key": "second"}`)
	if o := a.invoke(`{"tool": "send", "idempotency_key": "third"}`); o.Executed != "no" || !strings.Contains(o.Message, "max_keys_per_client") {
		t.Errorf("a full share: %s", o)
	}
	if o := a.invoke(call); !o.Replayed || len(api.Requests()) != 3 {
		t.Errorf("a live key was evicted: %s", o)
	}
}

func TestAFailureFreesItsKeyButADoubtDoesNot(t *testing.T) {
	api := startAPI(t, statuses(400, 500))
	p := startProxy(t, apiConfig(api.URL))
	for i, want := range []struct {
		executed tool.Executed
		replayed bool
	}{{"no", false}, {"unknown", false}, {"unknown", true}, {"unknown", true}} {
		if o := p.invoke(`{"tool": "send", "idempotency_key": "k", "session": "s"}`); o.Executed != want.executed || o.Replayed != want.replayed || o.Type == "blocked" {
			t.Errorf("call %d: %s", i+1, o)
		}
	}
}

// HAProxy does not pass a hang-up on, so the proxy never learns that the first caller has gone.
func TestACallerThatTimesOutAndResendsWritesOnce(t *testing.T) {
	for name, front := range map[string]func(*testing.T, string) []*proxy{
		"directly": func(t *testing.T, config string) []*proxy { return []*proxy{startProxy(t, config)} },
		"behind HAProxy": func(t *testing.T, config string) []*proxy {
			return []*proxy{behindHAProxy(t, startProxy(t, config))}
		},
		"on two replicas": func(t *testing.T, config string) []*proxy {
			config += "store: " + redistest.Start(t).URL()
			return []*proxy{behindHAProxy(t, startProxy(t, config)), startProxy(t, config)}
		},
	} {
		t.Run(name, func(t *testing.T) {
			arrived, commit := make(chan struct{}, 100), make(chan struct{})
			api := startAPI(t, func(n int, w http.ResponseWriter, r *http.Request) {
				arrived <- struct{}{}
				select {
				case <-commit:
					fmt.Fprint(w, n)
				case <-r.Context().Done():
				}
			})
			proxies := front(t, apiConfig(api.URL, "timeout: 60s", "breaker: {failure_threshold: 1000}"))
			other := proxies[len(proxies)-1]
			for i := range 10 {
				call := loopCall(fmt.Sprint(i), "send", `{}`)
				ctx, giveUp := context.WithCancel(t.Context())
				go func() {
					<-arrived
					giveUp()
				}()
				proxies[0].try(ctx, "POST", "/v1/invoke", call)
				o := other.invoke(strings.Replace(call, "{", `{"deadline": 0.05, `, 1))
				if o.Executed != tool.MaybeExecuted || !o.Replayed || !strings.Contains(o.Message, "same call again") || len(api.Requests()) != i+1 {
					t.Fatalf("resend %d, after %d writes: %s", i+1, len(api.Requests()), o)
				}
				if name == "directly" {
					commit <- struct{}{}
					if o := other.invoke(call); !o.Replayed || string(o.Result) != fmt.Sprint(i+1) {
						t.Fatalf("its outcome: %s", o)
					}
				}
			}
			close(commit)
		})
	}
}

func behindHAProxy(t *testing.T, p *proxy) *proxy {
	address := freeAddress(t)
	config := writeFile(t, filepath.Join(t.TempDir(), "haproxy.cfg"), fmt.Sprintf(`
listen toolproxy
  mode http
  timeout connect 1m
  timeout client 1m
  timeout server 1m
  maxconn 100
  bind %s
  server only %s
`, address, strings.TrimPrefix(p.URL, "http://")))
	cmd := exec.CommandContext(t.Context(), need.Program(t, "haproxy"), "-db", "-n", "100", "-f", config)
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { cmd.Wait() })
	front := *p
	front.URL = "http://" + address
	eventually(t, "HAProxy listens", func() bool {
		_, err := front.try(t.Context(), "GET", "/healthz", "")
		return err == nil
	})
	return &front
}

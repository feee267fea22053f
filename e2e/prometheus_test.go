package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"toolproxy/internal/testutil/need"
	"toolproxy/internal/testutil/redistest"
	"toolproxy/internal/tool"
)

// prometheusServer is a real Prometheus on the shipped config.
type prometheusServer struct {
	t            *testing.T
	dir, address string
	cmd          *exec.Cmd
}

// newPrometheus puts beside the shipped files the two that compose provides.
func newPrometheus(t *testing.T, target, key string) *prometheusServer {
	s := &prometheusServer{t: t, dir: t.TempDir(), address: freeAddress(t)}
	if err := os.CopyFS(s.dir, os.DirFS("../deploy/prometheus")); err != nil {
		t.Fatal(err)
	}
	writeFile(t, filepath.Join(s.dir, "targets.yml"), fmt.Sprintf("- targets: [%q]\n", strings.TrimPrefix(target, "http://")))
	writeFile(t, filepath.Join(s.dir, "metrics.key"), key+"\n")
	t.Cleanup(s.stop)
	return s
}

func (s *prometheusServer) start() {
	s.t.Helper()
	s.cmd = exec.Command(need.Program(s.t, "prometheus"), "--web.listen-address="+s.address, "--log.level=warn",
		"--config.file="+filepath.Join(s.dir, "prometheus.yml"), "--storage.tsdb.path="+filepath.Join(s.dir, "data"))
	s.cmd.Stderr = s.t.Output()
	if err := s.cmd.Start(); err != nil {
		s.t.Fatal(err)
	}
	eventually(s.t, "Prometheus answers", func() bool { return len(s.query("vector(1)")) > 0 })
}

func (s *prometheusServer) stop() {
	if s.cmd != nil && s.cmd.Process != nil {
		s.cmd.Process.Kill()
		s.cmd.Wait()
		s.cmd = nil
	}
}

// query returns an expression's values now, without those that are not numbers.
func (s *prometheusServer) query(expression string) (values []string) {
	reply, err := httpClient.PostForm("http://"+s.address+"/api/v1/query", url.Values{"query": {expression}})
	if err != nil {
		return nil
	}
	defer reply.Body.Close()
	var answer struct {
		Error string
		Data  struct {
			Result []struct{ Value [2]json.RawMessage }
		}
	}
	json.NewDecoder(reply.Body).Decode(&answer)
	if answer.Error != "" {
		s.t.Fatalf("%s: %s", expression, answer.Error)
	}
	for _, series := range answer.Data.Result {
		if value := strings.Trim(string(series.Value[1]), `"`); value != "NaN" {
			values = append(values, value)
		}
	}
	return values
}

func (s *prometheusServer) awaitData(expression string) {
	s.t.Helper()
	eventually(s.t, "Prometheus has data for "+expression, func() bool {
		if len(s.query(expression)) > 0 {
			return true
		}
		time.Sleep(250 * time.Millisecond)
		return false
	})
}

func shippedFile(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join("..", path))
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func dashboardQueries(t *testing.T) (queries []string) {
	var dashboard struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}
	if err := json.Unmarshal([]byte(shippedFile(t, "deploy/grafana/dashboards/toolproxy.json")), &dashboard); err != nil {
		t.Fatal(err)
	}
	variables := strings.NewReplacer("$__rate_interval", "1m", "$tool", ".*", "$upstream", ".*")
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			queries = append(queries, variables.Replace(target.Expr))
		}
	}
	if len(queries) == 0 {
		t.Fatal("the dashboard has no queries")
	}
	return queries
}

func promtool(t *testing.T, input string, args ...string) {
	t.Helper()
	cmd := exec.Command(need.Program(t, "promtool"), args...)
	cmd.Stdin = strings.NewReader(input)
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Errorf("promtool %s: %v\n%s", strings.Join(args, " "), err, output)
	}
}

// repeatUntilCleanup keeps running step in the background.
func repeatUntilCleanup(t *testing.T, pause time.Duration, step func()) {
	var running sync.WaitGroup
	t.Cleanup(running.Wait)
	running.Go(func() {
		for ; t.Context().Err() == nil; time.Sleep(pause) {
			step()
		}
	})
}

func TestAlertRules(t *testing.T) {
	promtool(t, "", "test", "rules", "../deploy/prometheus/alerts_test.yml")
	for _, match := range regexp.MustCompile(`alert: (\w+)`).FindAllStringSubmatch(shippedFile(t, "deploy/prometheus/alerts.yml"), -1) {
		for _, file := range []string{"deploy/prometheus/alerts_test.yml", "docs/operations.md"} {
			if !strings.Contains(shippedFile(t, file), match[1]) {
				t.Errorf("%s lacks the alert %s", file, match[1])
			}
		}
	}
}

func TestPrometheusWatchesTheProxy(t *testing.T) {
	t.Parallel()
	const adminKey, metricsKey = "admin-key-0123456789", "metrics-key-0123456789"
	var outage atomic.Bool
	api := startAPI(t, func(n int, w http.ResponseWriter, r *http.Request) {
		switch {
		case r.URL.Path == "/search" && outage.Load():
			w.WriteHeader(http.StatusServiceUnavailable)
		case r.URL.Path == "/slow", r.URL.Path == "/order":
			time.Sleep(50 * time.Millisecond)
			io.WriteString(w, `"a result that is longer than its limit`+strings.Repeat(", and longer", 200)+`"`)
		default:
			failOnRequest(n, w, r)
		}
	})
	p := startProxy(t, `
store: `+redistest.Start(t).URL()+`
clients:
  prometheus: {key: `+metricsKey+`, tools: []}
defaults:
  retry: {base_delay: 1ms}
upstreams:
  search:
    url: `+api.URL+`
    tools: {search: {path: /search, fallback: cached}}
  other:
    url: `+api.URL+`
    tools:
      cached: {path: /cached, cache: {ttl: 1h}}
      slow: {path: /slow, hedge_after: 1ms, max_result_bytes: 1000}
      order: {path: /order, method: POST, effect: write}
  scarce:
    url: `+api.URL+`
    rate_limit: 1/h
    tools: {scarce: {path: /scarce}}
`, "TOOLPROXY_API_KEY="+adminKey).as(adminKey)
	prometheus := newPrometheus(t, p.URL, metricsKey)
	prometheus.start()
	repeatUntilCleanup(t, 200*time.Millisecond, func() {
		for _, call := range []string{
			`{"tool": "search"}`, `{"tool": "slow"}`, `{"tool": "scarce"}`, `{"tool": "cached", "arguments": "{}"}`,
			`{"tool": "cached", "idempotency_key": "k"}`, `{"tool": "cached", "arguments": {"status": 404}, "session": "s"}`, `not a call`,
			`{"tool": "order", "idempotency_key": "o"}`, `{"tool": "order", "deadline": "25ms"}`,
		} {
			p.do("POST", "/v1/invoke", call)
		}
	})

	prometheus.awaitData(`toolproxy_breaker_state{upstream="search"} == 0`)
	if alerts := prometheus.query(`ALERTS{alertname="ToolproxyBreakerOpen"}`); len(alerts) > 0 {
		t.Error("the breaker alert fires before the outage")
	}
	outage.Store(true)
	prometheus.awaitData(`ALERTS{alertname="ToolproxyBreakerOpen", alertstate="firing", upstream="search"}`)
	for _, query := range dashboardQueries(t) {
		prometheus.awaitData(query)
	}

	metrics := p.do("GET", "/metrics", "").Text
	promtool(t, metrics, "check", "metrics")
	name := regexp.MustCompile(`toolproxy_\w+`)
	served := name.FindAllString(metrics, -1)
	for _, file := range []string{"deploy/prometheus/alerts.yml", "docs/operations.md"} {
		for _, used := range name.FindAllString(shippedFile(t, file), -1) {
			if !slices.Contains(served, used) {
				t.Errorf("%s names %s, which the proxy does not serve", file, used)
			}
		}
	}
	for _, match := range regexp.MustCompile(`# TYPE (toolproxy_\w+)`).FindAllStringSubmatch(metrics, -1) {
		if !strings.Contains(shippedFile(t, "docs/operations.md"), "`"+match[1]+"`") {
			t.Errorf("docs/operations.md lacks %s", match[1])
		}
	}
}

// The demo has no key, so compose gives Prometheus an empty one.
func TestPrometheusScrapesWithoutAKey(t *testing.T) {
	t.Parallel()
	prometheus := newPrometheus(t, startProxy(t, "upstreams: {}\n").URL, "")
	prometheus.start()
	prometheus.awaitData(`up{job="toolproxy"} == 1`)
}

func TestPrometheusAsAToolThatRestarts(t *testing.T) {
	t.Parallel()
	prometheus := newPrometheus(t, freeAddress(t), "")
	prometheus.start()
	config := strings.Replace(shippedFile(t, "deploy/config/toolproxy.yaml"), "prometheus:9090", prometheus.address, 1) + `
defaults:
  retry: {base_delay: 10ms}
  breaker: {reset_timeout: 300ms}
`
	p := startProxy(t, config, "TOOLPROXY_API_KEY=admin-key-0123456789", "METRICS_KEY=metrics-key-0123456789").as("admin-key-0123456789")
	const good = `{"tool": "query_metrics", "arguments": {"query": "vector(42)"}}`
	if o := p.invoke(good); !strings.Contains(string(o.Result), `"42"`) {
		t.Fatalf("got %s", o)
	}
	if o := p.invoke(`{"tool": "query_metrics", "arguments": {"query": "sum("}}`); o.Type != tool.InvalidRequest || !strings.Contains(o.Detail, "parse error") {
		t.Errorf("a bad query got %s", o)
	}

	for range 3 {
		repeatUntilCleanup(t, 20*time.Millisecond, func() {
			// While it starts, Prometheus itself answers 503.
			if o := p.invoke(good); o.Status == tool.Error && !slices.Contains([]tool.Type{tool.Transient, tool.Server, tool.CircuitOpen}, o.Type) {
				t.Errorf("a call got %s", o)
			}
		})
	}
	prometheus.stop()
	eventually(t, "the breaker opens", func() bool {
		o := p.invoke(good)
		return o.Type == tool.CircuitOpen && o.Attempts == 0
	})
	prometheus.start()
	eventually(t, "the breaker closes", func() bool {
		return p.metric(`toolproxy_breaker_transitions_total{to="closed",upstream="prometheus"}`) > 0 && p.invoke(good).Status != tool.Error
	})
}

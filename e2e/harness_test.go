// Package e2e tests the built binary, over real sockets.
package e2e

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"toolproxy/internal/testutil/ports"
	"toolproxy/internal/tool"
)

// patience bounds every wait. It is long, so that a busy machine fails no test.
const patience = 60 * time.Second

// binary is the path of the built toolproxy.
var binary string

func TestMain(m *testing.M) {
	// A test that needs a child process may run this program again.
	if binary = os.Getenv("TOOLPROXY_E2E_BINARY"); binary != "" {
		os.Exit(m.Run())
	}
	dir, err := os.MkdirTemp("", "toolproxy-e2e")
	if err != nil {
		panic(err)
	}
	binary = filepath.Join(dir, "toolproxy")
	if runtime.GOOS == "windows" {
		binary += ".exe"
	}
	if output, err := exec.Command("go", "build", "-o", binary, "../cmd/toolproxy").CombinedOutput(); err != nil {
		fmt.Fprintf(os.Stderr, "building toolproxy: %v\n%s", err, output)
		os.Exit(1)
	}
	code := m.Run()
	os.RemoveAll(dir)
	os.Exit(code)
}

// command returns a toolproxy command that sees none of the user's own settings.
func command(env []string, args ...string) *exec.Cmd {
	cmd := exec.Command(binary, args...)
	for _, variable := range os.Environ() {
		if !strings.HasPrefix(variable, "TOOLPROXY_") && !strings.HasPrefix(variable, "OTEL_") {
			cmd.Env = append(cmd.Env, variable)
		}
	}
	cmd.Env = append(cmd.Env, env...)
	cmd.WaitDelay = time.Second // a grandchild may hold the pipes
	return cmd
}

// proxy is a running `toolproxy serve`.
type proxy struct {
	t          testing.TB
	URL        string
	ConfigFile string
	Key        string // sent as the bearer key, if set
	cmd        *exec.Cmd
	log        *syncBuffer
	exited     chan struct{}
}

// startProxy serves a config until the test ends, and returns once it is ready.
// Each extra is a flag, such as "--no-auth", or a variable, such as "KEY=value".
func startProxy(t testing.TB, config string, extra ...string) *proxy {
	t.Helper()
	p := launchProxy(t, writeFile(t, filepath.Join(t.TempDir(), "toolproxy.yaml"), config), extra...)
	eventually(t, "the proxy is ready", func() bool { return p.do("GET", "/readyz", "").StatusCode == http.StatusOK })
	return p
}

var listening = regexp.MustCompile(`"msg":"listening","address":"([^"]+)"`)

// launchProxy is startProxy for a file, and returns as soon as the port is open.
func launchProxy(t testing.TB, configFile string, extra ...string) *proxy {
	t.Helper()
	args, env := []string{"serve", "--config", configFile, "--listen", "127.0.0.1:0", "--drain", "0s"}, []string(nil)
	for _, item := range extra {
		if strings.HasPrefix(item, "--") {
			args = append(args, item)
		} else {
			env = append(env, item)
		}
	}
	p := &proxy{t: t, ConfigFile: configFile, cmd: command(env, args...), log: &syncBuffer{}, exited: make(chan struct{})}
	p.cmd.Stderr = p.log
	if err := p.cmd.Start(); err != nil {
		t.Fatal(err)
	}
	go func() {
		p.cmd.Wait()
		close(p.exited)
	}()
	t.Cleanup(func() {
		p.stop()
		if log := p.Log(); t.Failed() {
			t.Logf("the end of the proxy's log:\n%s", log[max(0, len(log)-6000):])
		}
	})
	eventually(t, "the proxy listens", func() bool {
		select {
		case <-p.exited:
			t.Fatalf("the proxy exited:\n%s", p.Log())
		default:
		}
		return listening.MatchString(p.Log())
	})
	p.URL = "http://" + listening.FindStringSubmatch(p.Log())[1]
	return p
}

// as returns the same proxy, called with another key.
func (p *proxy) as(key string) *proxy {
	other := *p
	other.Key = key
	return &other
}

func (p *proxy) Log() string { return p.log.String() }

func (p *proxy) signal(s os.Signal) { p.cmd.Process.Signal(s) }

// stop ends the proxy as an operator would, and returns its exit code.
func (p *proxy) stop() int {
	if p.cmd.Process.Signal(syscall.SIGTERM) != nil {
		p.cmd.Process.Kill()
	}
	return p.wait()
}

func (p *proxy) wait() int {
	select {
	case <-p.exited:
	case <-time.After(patience):
		p.t.Error("the proxy did not stop")
		p.cmd.Process.Kill()
		<-p.exited
	}
	return p.cmd.ProcessState.ExitCode()
}

// response is a reply whose body has been read.
type response struct {
	*http.Response
	Text string
}

var httpClient = &http.Client{Timeout: patience, Transport: &http.Transport{MaxIdleConnsPerHost: 256}}

// try sends a request. Headers come as name, value, name, value.
func (p *proxy) try(ctx context.Context, method, path, body string, headers ...string) (response, error) {
	request, err := http.NewRequestWithContext(ctx, method, p.URL+path, strings.NewReader(body))
	if err != nil {
		return response{}, err
	}
	request.Header.Set("Content-Type", "application/json")
	if p.Key != "" {
		request.Header.Set("Authorization", "Bearer "+p.Key)
	}
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	request.Host = request.Header.Get("Host")
	reply, err := httpClient.Do(request)
	if err != nil {
		return response{}, err
	}
	defer reply.Body.Close()
	text, err := io.ReadAll(reply.Body)
	return response{reply, string(text)}, err
}

// do is try for a request that must get a reply. It may be used from any goroutine.
func (p *proxy) do(method, path, body string, headers ...string) response {
	p.t.Helper()
	reply, err := p.try(context.Background(), method, path, body, headers...)
	if err != nil {
		p.t.Errorf("%s %s: %v", method, path, err)
		return response{Response: &http.Response{}}
	}
	return reply
}

// outcome is a call's reply. Printing it shows the JSON.
type outcome struct {
	tool.Outcome
	Text string
}

func (o outcome) String() string { return o.Text[:min(len(o.Text), 1500)] }

// post sends a body to a route that answers with an outcome and HTTP 200.
func (p *proxy) post(path, body string, headers ...string) outcome {
	p.t.Helper()
	reply := p.do("POST", path, body, headers...)
	o := outcome{Text: reply.Text}
	if err := json.Unmarshal([]byte(reply.Text), &o.Outcome); err != nil || reply.StatusCode != http.StatusOK {
		p.t.Errorf("POST %s: HTTP %d, %v: %s", path, reply.StatusCode, err, o)
	}
	return o
}

func (p *proxy) invoke(body string, headers ...string) outcome {
	p.t.Helper()
	return p.post("/v1/invoke", body, headers...)
}

// metric returns the value of one series, written as /metrics has it, or 0.
func (p *proxy) metric(series string) float64 {
	for line := range strings.Lines(p.do("GET", "/metrics", "").Text) {
		if text, found := strings.CutPrefix(line, series+" "); found {
			value, _ := strconv.ParseFloat(strings.TrimSpace(text), 64)
			return value
		}
	}
	return 0
}

// mockAPI is an upstream that keeps the requests it gets.
type mockAPI struct {
	*httptest.Server
	mu       sync.Mutex
	requests []received
}

type received struct {
	Method, URI, Body string
	Header            http.Header
	At                time.Time
}

// startAPI serves answer until the test ends. Its n counts requests from 1.
func startAPI(t testing.TB, answer func(n int, w http.ResponseWriter, r *http.Request)) *mockAPI {
	api := &mockAPI{}
	api.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(body))
		api.mu.Lock()
		api.requests = append(api.requests, received{r.Method, r.RequestURI, string(body), r.Header, time.Now()})
		n := len(api.requests)
		api.mu.Unlock()
		w.Header().Set("Content-Type", "application/json")
		answer(n, w, r)
	}))
	t.Cleanup(func() {
		api.CloseClientConnections()
		api.Close()
	})
	return api
}

func (a *mockAPI) Requests() []received {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.requests[:len(a.requests):len(a.requests)]
}

// freeAddress returns a loopback address on which nothing listens.
func freeAddress(t testing.TB) string { return "127.0.0.1:" + ports.Reserve(t) }

func writeFile(t testing.TB, path, text string) string {
	t.Helper()
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

type syncBuffer struct {
	mu   sync.Mutex
	text strings.Builder
}

func (b *syncBuffer) Write(data []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(data)
}

func (b *syncBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}

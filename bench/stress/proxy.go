package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"toolproxy/bench/rig"
)

// patience is how long anything may take before the proxy counts as stuck.
const patience = 2 * time.Minute

// proxy is a running toolproxy, with an upstream of its own.
type proxy struct {
	*rig.Process
	upstream *upstream
	server   *httptest.Server
	client   *http.Client
	file     string
}

// start runs toolproxy. In config, {url} is the upstream's and {child} is its twin on stdio.
func (b *bench) start(config string, environment ...string) (*proxy, error) {
	p := &proxy{
		upstream: newUpstream(), file: filepath.Join(b.Dir, "toolproxy.yaml"),
		client: &http.Client{Timeout: patience, Transport: &http.Transport{MaxIdleConnsPerHost: 256}},
	}
	p.server = httptest.NewServer(p.upstream)
	address, err := rig.FreeAddress()
	if err == nil {
		err = p.configure(config)
	}
	if err == nil {
		command := append(append([]string{"env"}, environment...), b.Binary, "serve", "--config", p.file, "--listen", address)
		p.Process, err = b.Start(address, command...)
	}
	if err != nil {
		p.server.Close()
		return nil, err
	}
	return p, nil
}

func (p *proxy) stop() {
	p.upstream.open()
	p.client.CloseIdleConnections()
	p.Stop()
	p.server.Close()
}

func (p *proxy) configure(config string) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	child := fmt.Sprintf("{command: %q, args: [%s]}", self, childArgument)
	config = strings.NewReplacer("{url}", p.server.URL, "{child}", child).Replace(config)
	if err := os.WriteFile(p.file+".new", []byte(config), 0o600); err != nil {
		return err
	}
	return os.Rename(p.file+".new", p.file)
}

// reload returns once the proxy has loaded its file again.
func (p *proxy) reload() error {
	reloads := func() int {
		log, _ := os.ReadFile(p.LogFile) // a scrape would cost more than the reload
		return bytes.Count(log, []byte("config reloaded"))
	}
	before := reloads()
	if err := p.Cmd.Process.Signal(syscall.SIGHUP); err != nil {
		return err
	}
	return await("a reload", func() bool { return reloads() > before })
}

func await(what string, done func() bool) error {
	for deadline := time.Now().Add(patience); !done(); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			return fmt.Errorf("%s took over %v", what, patience)
		}
	}
	return nil
}

// request is a POST, or with no body a GET.
type request struct{ path, body, user string }

func invoke(tool, arguments string, fields ...string) request {
	body := fmt.Sprintf(`{"tool":%q,"arguments":%s`, tool, arguments)
	for i := 0; i < len(fields); i += 2 {
		body += fmt.Sprintf(`,%q:%q`, fields[i], fields[i+1])
	}
	return request{path: "/v1/invoke", body: body + "}"}
}

func batch(tool, arguments string, calls int) request {
	blocks := make([]string, calls)
	for i := range blocks {
		blocks[i] = fmt.Sprintf(`{"type":"tool_use","id":"t%d","name":%q,"input":%s}`, i, tool, arguments)
	}
	return request{path: "/v1/tool-calls?format=anthropic", body: `{"role":"assistant","content":[` + strings.Join(blocks, ",") + `]}`}
}

func overMCP(tool, arguments string) request {
	return request{path: "/mcp", body: fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":%q,"arguments":%s}}`, tool, arguments)}
}

func hook(session, input string) request {
	return request{path: "/v1/hooks/claude-code", body: fmt.Sprintf(`{"hook_event_name":"PostToolUseFailure","session_id":%q,"tool_name":"Write","tool_input":%s}`, session, input)}
}

// send returns the start of the reply, which it leaves unread for the pause.
func (p *proxy) send(ctx context.Context, r request, pause time.Duration) ([]byte, error) {
	method := http.MethodPost
	if r.body == "" {
		method = http.MethodGet
	}
	request, err := http.NewRequestWithContext(ctx, method, p.URL+r.path, strings.NewReader(r.body))
	if err != nil {
		return nil, err
	}
	request.Header = http.Header{"Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"}, "Mcp-Protocol-Version": {"2025-11-25"}}
	if r.user != "" {
		request.Header["X-User-Id"], request.Header["X-Token"] = []string{r.user}, []string{"the-token-of-" + r.user}
	}
	reply, err := p.client.Do(request)
	if err != nil {
		return nil, err
	}
	defer reply.Body.Close()
	time.Sleep(pause)
	start, err := io.ReadAll(io.LimitReader(reply.Body, 256<<10))
	if err == nil {
		_, err = io.Copy(io.Discard, reply.Body)
	}
	return start, err
}

// expect sends a request, whose reply must hold want.
func (p *proxy) expect(r request, want string) error {
	reply, err := p.send(context.Background(), r, 0)
	if err == nil && !bytes.Contains(reply, []byte(want)) {
		err = fmt.Errorf("the reply lacks %q: %.400s", want, reply)
	}
	return err
}

// metric returns the sum of the series that start with prefix.
func (p *proxy) metric(prefix string) (sum float64, err error) {
	page, err := p.send(context.Background(), request{path: "/metrics"}, 0)
	for line := range strings.Lines(string(page)) {
		if strings.HasPrefix(line, prefix) {
			value, _ := strconv.ParseFloat(strings.TrimSpace(line[strings.LastIndexByte(line, ' '):]), 64)
			sum += value
		}
	}
	return sum, err
}

// cost returns the CPU time that the proxy spends on work.
func (p *proxy) cost(work func() error) (time.Duration, error) {
	before, err := p.CPU()
	if err == nil {
		err = work()
	}
	if err != nil {
		return 0, err
	}
	after, err := p.CPU()
	return after - before, err
}

// repeat does work so many times, with so many at once, and stops at an error.
func repeat(times, atOnce int, work func(i int) error) error {
	var next atomic.Int64
	var failed atomic.Pointer[error]
	var workers sync.WaitGroup
	for range atOnce {
		workers.Go(func() {
			for i := int(next.Add(1)) - 1; i < times && failed.Load() == nil; i = int(next.Add(1)) - 1 {
				if err := work(i); err != nil {
					failed.CompareAndSwap(nil, &err)
				}
			}
		})
	}
	if workers.Wait(); failed.Load() != nil {
		return *failed.Load()
	}
	return nil
}

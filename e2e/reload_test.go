//go:build unix

package e2e

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"
)

func (p *proxy) awaitTool(name string) {
	p.t.Helper()
	eventually(p.t, name+" is listed", func() bool { return strings.Contains(p.do("GET", "/v1/tools", "").Text, `"`+name+`"`) })
}

func TestEachWayOfSavingReloads(t *testing.T) {
	base := apiConfig("http://" + freeAddress(t))
	with := func(name string) string { return base + "      " + name + ": {path: /}\n" }
	// A ConfigMap's file is a link through ..data, which is swapped for another link.
	dir := t.TempDir()
	publish := func(version, text string) {
		os.Mkdir(filepath.Join(dir, version), 0o700)
		writeFile(t, filepath.Join(dir, version, "c.yaml"), text)
		os.Symlink(version, filepath.Join(dir, "..new"))
		os.Rename(filepath.Join(dir, "..new"), filepath.Join(dir, "..data"))
	}
	publish("..1", base)
	file := filepath.Join(dir, "c.yaml")
	os.Symlink("..data/c.yaml", file)
	p := launchProxy(t, file)

	publish("..2", with("by_symlink"))
	p.awaitTool("by_symlink")
	os.Rename(writeFile(t, file+"~", with("by_rename")), file)
	p.awaitTool("by_rename")
	writeFile(t, file, with("in_place"))
	p.awaitTool("in_place")
}

func TestARotatedSecretFileIsTakenUp(t *testing.T) {
	api := startAPI(t, statuses(200))
	secret := writeFile(t, filepath.Join(t.TempDir(), "key"), "the-first-secret\n")
	p := startProxy(t, apiConfig(api.URL, `headers: {x-key: "${file:`+secret+`}"}`))
	writeFile(t, secret, "the-second-secret\n")
	eventually(t, "the new secret is sent", func() bool {
		p.invoke(`{"tool": "get"}`)
		return api.Requests()[len(api.Requests())-1].Header.Get("X-Key") == "the-second-secret"
	})
}

func TestABadConfigChangesNothing(t *testing.T) {
	tools := apiConfig(startAPI(t, statuses(200)).URL) + "      last:\n        path: /the/last/one\n"
	good := "clients: {ops: {key: key-of-the-admin, admin: true}}" + tools
	p := startProxy(t, good, "TOOLPROXY_API_KEY=another-admins-key").as("key-of-the-admin")
	for i, c := range []struct{ text, why string }{
		{"", "empty"},
		{good + "    timout: 1s", "timeout"},
		{tools, "clients"},
		{"clients: {ops: {key: key-of-the-admin, admin: true}}\n", "all upstreams"},
		{strings.TrimSuffix(good, "/one\n"), "half-written"},
	} {
		os.Rename(writeFile(t, p.ConfigFile+"~", c.text), p.ConfigFile)
		eventually(t, "the reload is refused", func() bool { return p.metric("toolproxy_config_reload_failures_total") > float64(i) })
		if stats := p.do("GET", "/debug/stats", "").Text; !strings.Contains(stats, c.why) || p.metric("toolproxy_config_last_reload_successful") != 0 {
			t.Errorf("no word of %q in %s", c.why, stats)
		}
		if o := p.invoke(`{"tool": "last"}`); o.Status != "ok" || p.as("").do("GET", "/v1/tools", "").StatusCode != http.StatusUnauthorized {
			t.Errorf("%s: %s", c.why, o)
		}
	}
	writeFile(t, p.ConfigFile, good)
	eventually(t, "the good file is taken", func() bool { return p.metric("toolproxy_config_last_reload_successful") == 1 })
}

func TestAReloadKeepsStateUnlessTheUpstreamChanged(t *testing.T) {
	api := startAPI(t, statusFromQuery)
	policy := []string{"breaker: {failure_threshold: 1, reset_timeout: 1m}", "cache: {ttl: 1h}"}
	p := startProxy(t, apiConfig(api.URL, policy...))
	const failing = `{"tool": "get", "arguments": {"status": 500}, "session": "s"}`
	p.invoke(getStatus(200))
	p.invoke(failing)

	writeFile(t, p.ConfigFile, apiConfig(api.URL, policy...)+"      second: {path: /}\n")
	p.awaitTool("second")
	if cached, refused := p.invoke(getStatus(200)), p.invoke(failing); cached.Source != "cache" || refused.Type != "circuit_open" || refused.Repair.Attempt != 2 {
		t.Errorf("%s%s", cached, refused)
	}
	writeFile(t, p.ConfigFile, apiConfig(api.URL, append(policy, "headers: {x-key: another}")...)+"      third: {path: /}\n")
	p.awaitTool("third")
	if o := p.invoke(getStatus(200)); o.Status != "ok" || o.Attempts != 1 {
		t.Errorf("with new credentials: %s", o)
	}
}

func TestFiftyReloadsAndASIGTERMDropNoCall(t *testing.T) {
	api := startAPI(t, func(int, http.ResponseWriter, *http.Request) { time.Sleep(20 * time.Millisecond) })
	// Each config has other credentials, so each reload replaces the connections.
	config := func(i int) string { return apiConfig(api.URL, fmt.Sprintf("headers: {x-version: v%d}", i)) }
	p := startProxy(t, config(0), "--drain=2s")
	var answered atomic.Int64
	var callers sync.WaitGroup
	for range 8 {
		callers.Go(func() {
			for {
				r, err := p.try(context.Background(), "POST", "/v1/invoke", `{"tool": "send"}`)
				if err != nil || !strings.Contains(r.Text, `"status":"ok"`) {
					t.Errorf("%v %s", err, r.Text)
					return
				}
				answered.Add(1)
				if r.Close { // as a load balancer would, once /readyz is off
					return
				}
			}
		})
	}
	eventually(t, "calls are flowing", func() bool { return answered.Load() > 50 })
	goroutines, descriptors := p.metric("go_goroutines"), p.metric("process_open_fds")
	for i := 1; i <= 50; i++ {
		reloads := p.metric("toolproxy_config_reloads_total")
		writeFile(t, p.ConfigFile, "")
		writeFile(t, p.ConfigFile, config(i))
		p.signal(syscall.SIGHUP)
		eventually(t, "it has reloaded", func() bool { return p.metric("toolproxy_config_reloads_total") > reloads })
	}
	eventually(t, "old connections are closed", func() bool {
		return p.metric("go_goroutines") <= goroutines+20 && (runtime.GOOS != "linux" || p.metric("process_open_fds") <= descriptors+10)
	})

	p.signal(syscall.SIGTERM)
	callers.Wait()
	if r, err := p.try(t.Context(), "GET", "/readyz", ""); !errors.Is(err, syscall.ECONNREFUSED) && (err != nil || r.StatusCode != http.StatusServiceUnavailable) {
		t.Errorf("/readyz while stopping: %v %s", err, r.Text)
	}
	if code := p.wait(); code != 0 || int(answered.Load()) != len(api.Requests()) {
		t.Errorf("exit code %d; %d calls answered of %d run", code, answered.Load(), len(api.Requests()))
	}
}

func TestSIGTERMWaitsForARunningCall(t *testing.T) {
	release := make(chan struct{})
	api := startAPI(t, func(int, http.ResponseWriter, *http.Request) { <-release })
	p := startProxy(t, apiConfig(api.URL, "timeout: 2m"))
	answer := make(chan outcome)
	go func() { answer <- p.invoke(`{"tool": "send"}`) }()
	eventually(t, "the call arrives", func() bool { return len(api.Requests()) == 1 })
	p.signal(syscall.SIGTERM)
	eventually(t, "the port closes", func() bool {
		_, err := p.try(t.Context(), "GET", "/healthz", "")
		return err != nil
	})
	close(release)
	if o := <-answer; o.Status != "ok" || p.wait() != 0 || !strings.Contains(p.Log(), o.ID) {
		t.Error(o)
	}
}

func TestADocumentThatIsDownStopsNeitherAStartNorAReload(t *testing.T) {
	t.Parallel()
	var up atomic.Bool
	api := startAPI(t, func(_ int, w http.ResponseWriter, r *http.Request) {
		switch {
		case r.URL.Path != "/openapi.json":
			fmt.Fprint(w, `{"answered": true}`)
		case up.Load():
			fmt.Fprint(w, `{"openapi": "3.1.0", "paths": {"/late": {"get": {"operationId": "late"}}}}`)
		default:
			w.WriteHeader(http.StatusBadGateway)
		}
	})
	config := fmt.Sprintf("upstreams:\n  described: {url: '%s', openapi: '%[1]s/openapi.json'}\n  written:\n    url: %[1]s\n    tools:\n      first: {path: /}\n", api.URL)
	p := startProxy(t, config)
	answers := func(name string, problem bool) {
		t.Helper()
		if o := p.invoke(`{"tool": "` + name + `"}`); !strings.Contains(o.Text, "answered") {
			t.Errorf("%s: %s", name, o)
		}
		if status := p.do("GET", "/v1/upstreams", "").Text; strings.Contains(status, "HTTP 502") != problem {
			t.Errorf("want a problem: %t, in %s", problem, status)
		}
	}
	answers("first", true)
	if output, err := command(nil, "check", p.ConfigFile).CombinedOutput(); err == nil || !strings.Contains(string(output), "HTTP 502") {
		t.Errorf("check: %v: %s", err, output)
	}

	up.Store(true)
	p.awaitTool("late")
	answers("late", false)

	up.Store(false)
	writeFile(t, p.ConfigFile, config+"      second: {path: /}\n")
	p.awaitTool("second")
	answers("late", true)
}

func TestAFileThatARefusedConfigNamesIsWatched(t *testing.T) {
	address := "http://" + freeAddress(t)
	for name, c := range map[string]struct{ config, text string }{
		"named.key":  {apiConfig(address, `headers: {x-key: "${file:named.key}"}`) + "      added: {path: /}\n", "the-new-secret"},
		"named.json": {"upstreams: {a: {url: '" + address + "', openapi: named.json}}\n", `{"openapi": "3.1.0", "paths": {"/": {"get": {"operationId": "added"}}}}`},
	} {
		p := startProxy(t, apiConfig(address))
		writeFile(t, p.ConfigFile, c.config)
		eventually(t, "the reload is refused", func() bool { return p.metric("toolproxy_config_reload_failures_total") > 0 })
		writeFile(t, filepath.Join(filepath.Dir(p.ConfigFile), name), c.text)
		p.awaitTool("added")
	}
}

func TestAConfigMayComeThroughAPipe(t *testing.T) {
	t.Parallel()
	address := freeAddress(t)
	log := &syncBuffer{}
	cmd := command(nil, "serve", "--config", "/dev/stdin")
	cmd.Stdin, cmd.Stderr = strings.NewReader("listen: "+address+apiConfig("http://"+freeAddress(t))), log
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	defer cmd.Process.Kill()
	eventually(t, "it starts or fails", func() bool { return strings.Contains(log.String(), "\n") })
	cmd.Process.Signal(syscall.SIGHUP)
	cmd.Process.Signal(syscall.SIGTERM)
	if err := cmd.Wait(); err != nil || !strings.Contains(log.String(), address) || strings.Contains(log.String(), "refused") {
		t.Errorf("%v: %s", err, log)
	}
}

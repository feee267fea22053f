//go:build unix

package e2e

import (
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"toolproxy/internal/testutil/giteatest"
	"toolproxy/internal/testutil/need"
	"toolproxy/internal/tool"
)

// nginx is a real one, with TLS and HTTP/2.
type nginx struct {
	t                    *testing.T
	dir, address, CAFile string
	cmd                  *exec.Cmd
}

// startNginx serves the given directives until the test ends.
func startNginx(t *testing.T, directives string) *nginx { return startNginxWith(t, "", directives) }

// startNginxWith also takes directives that belong outside a server.
func startNginxWith(t *testing.T, shared, directives string) *nginx {
	need.Program(t, "nginx")
	n := &nginx{t: t, dir: t.TempDir(), address: freeAddress(t)}
	donor := httptest.NewTLSServer(nil)
	donor.Close()
	key, _ := x509.MarshalPKCS8PrivateKey(donor.TLS.Certificates[0].PrivateKey)
	writeFile(t, filepath.Join(n.dir, "key.pem"), string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})))
	n.CAFile = writeFile(t, filepath.Join(n.dir, "cert.pem"), string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: donor.Certificate().Raw})))
	writeFile(t, filepath.Join(n.dir, "nginx.conf"), fmt.Sprintf(`
daemon off; master_process off; pid nginx.pid; error_log stderr crit;
events {}
http {
  access_log off; %s
  client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
  server { listen %s ssl http2; ssl_certificate cert.pem; ssl_certificate_key key.pem; %s }
}`, shared, n.address, directives))
	n.start()
	t.Cleanup(n.kill)
	return n
}

func (n *nginx) URL() string { return "https://" + n.address }

func (n *nginx) start() {
	n.cmd = exec.Command("nginx", "-e", "stderr", "-p", n.dir, "-c", "nginx.conf")
	if err := n.cmd.Start(); err != nil {
		n.t.Fatal(err)
	}
	eventually(n.t, "nginx listens", func() bool {
		conn, err := net.Dial("tcp", n.address)
		return err == nil && conn.Close() == nil
	})
}

func (n *nginx) kill() {
	n.cmd.Process.Kill()
	n.cmd.Wait()
}

func TestAServerThatEndsItsHTTP2ConnectionsCausesNoFailure(t *testing.T) {
	t.Parallel()
	n := startNginx(t, `keepalive_requests 200; location / { return 200 $server_protocol; }`)
	p := startProxy(t, apiConfig(n.URL(), "ca_file: "+n.CAFile, "timeout: 1m"))
	inParallel(32, func(int) {
		for range 50 {
			if o := p.invoke(`{"tool": "get"}`); string(o.Result) != `"HTTP/2.0"` || o.Attempts != 1 {
				t.Error(o)
				return
			}
		}
	})
}

func TestAgentsRideOutRestartsOfGiteaAndOfTheNginxBeforeIt(t *testing.T) {
	t.Parallel()
	gitea := giteatest.Start(t)
	gitea.Do("POST", "/api/v1/user/repos", `{"name": "work"}`)
	n := startNginx(t, "location / { proxy_pass "+gitea.URL+"; }")
	p := startProxy(t, fmt.Sprintf(`
upstreams:
  gitea:
    url: %s/api/v1/repos/%s/work
    ca_file: %s
    headers: {Authorization: token %s}
    tools:
      list: {path: /issues}
      create: {method: POST, path: /issues, effect: write}
`, n.URL(), giteatest.User, n.CAFile, gitea.Token))

	const agents = 6
	var (
		mu       sync.Mutex
		writes   = map[string]outcome{} // by the title
		reads    = map[tool.Type]int{}
		answered [agents]atomic.Int64
		stop     atomic.Bool
		working  sync.WaitGroup
	)
	for agent := range agents {
		working.Go(func() {
			for i := 0; !stop.Load(); i++ {
				title := fmt.Sprintf("agent %d, step %d.", agent, i)
				read := p.invoke(fmt.Sprintf(`{"tool": "list", "arguments": {"limit": 1, "page": %d}, "session": "%d"}`, i+1, agent))
				write := p.invoke(fmt.Sprintf(`{"tool": "create", "arguments": {"title": %q}, "session": "%d"}`, title, agent))
				mu.Lock()
				writes[title] = write
				reads[read.Type]++
				mu.Unlock()
				if read.Status == tool.OK && write.Status == tool.OK {
					answered[agent].Add(1)
				}
				time.Sleep(200 * time.Millisecond)
			}
		})
	}
	defer working.Wait()
	defer stop.Store(true)
	allAtWork := func() {
		for agent := range agents {
			before := answered[agent].Load()
			eventually(t, "each agent gets its answers", func() bool { return answered[agent].Load() > before+1 })
		}
	}
	allAtWork()
	gitea.Kill()
	gitea.Restart()
	allAtWork()
	n.kill()
	time.Sleep(time.Second)
	n.start()
	allAtWork()
	stop.Store(true)
	working.Wait()

	var stored strings.Builder
	for page := 1; page <= len(writes)/50+1; page++ {
		stored.Write(gitea.Do("GET", fmt.Sprintf("/api/v1/repos/%s/work/issues?limit=50&page=%d", giteatest.User, page), ""))
	}
	ends := map[string]int{}
	for title, o := range writes {
		ends[fmt.Sprint(o.Status, " ", o.Executed)]++
		runs := strings.Count(stored.String(), title)
		if runs > 1 || runs == 0 && o.Status == tool.OK || runs == 1 && o.Executed == tool.NotExecuted {
			t.Errorf("%s ran %d times: %s", title, runs, o)
		}
	}
	t.Logf("reads by failure type: %v; writes: %v", reads, ends)
}

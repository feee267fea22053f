// Package giteatest starts a real Gitea for tests.
package giteatest

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"toolproxy/internal/testutil/need"
	"toolproxy/internal/testutil/ports"
)

// User is the administrator that every server has.
const User = "tester"

// patience bounds the wait for a start, which is slow on a busy machine.
const patience = 3 * time.Minute

// settings keep the server on loopback and off the network.
const settings = `RUN_MODE = prod
I_AM_BEING_UNSAFE_RUNNING_AS_ROOT = true
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = %[1]s
ROOT_URL = http://127.0.0.1:%[1]s/
DISABLE_SSH = true
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
SQLITE_TIMEOUT = 60000
[security]
INSTALL_LOCK = true
[repository]
DEFAULT_BRANCH = main
[indexer]
ISSUE_INDEXER_TYPE = db
[oauth2]
ENABLED = false
[actions]
ENABLED = false
[cron.update_checker]
ENABLED = false
[log]
LEVEL = Warn
`

// Server is a Gitea process that ends with its test.
type Server struct {
	URL   string // the API is at /api/v1, and its description at /swagger.v1.json
	Token string // User's, for the header "Authorization: token ..."

	t       testing.TB
	dir     string
	process *exec.Cmd
	exited  chan struct{}
}

// Start runs a server with an empty database on a free loopback port.
func Start(t testing.TB) *Server {
	t.Helper()
	need.Program(t, "git")
	port := ports.Reserve(t)
	s := &Server{t: t, dir: t.TempDir(), URL: "http://127.0.0.1:" + port}
	if err := os.WriteFile(filepath.Join(s.dir, "app.ini"), fmt.Appendf(nil, settings, port), 0o600); err != nil {
		t.Fatal(err)
	}
	s.run("migrate")
	s.Token = s.AddUser(User, "--admin")
	t.Cleanup(s.Kill)
	s.Restart()
	return s
}

// AddUser makes an account, and returns a token of it.
func (s *Server) AddUser(name string, flags ...string) string {
	s.t.Helper()
	s.run(append([]string{"admin", "user", "create", "--username", name, "--email", name + "@example.com", "--random-password", "--must-change-password=false"}, flags...)...)
	return s.NewToken(name, "first")
}

// NewToken returns another token of a user.
func (s *Server) NewToken(user, label string) string {
	s.t.Helper()
	words := strings.Fields(s.run("admin", "user", "generate-access-token", "--username", user, "--token-name", label, "--scopes", "all", "--raw"))
	return words[len(words)-1]
}

// Restart kills the server if it runs, and starts it with the same port and data.
func (s *Server) Restart() {
	s.t.Helper()
	s.Kill()
	var output strings.Builder
	process, exited := s.command("web"), make(chan struct{})
	process.Stdout, process.Stderr = &output, &output
	if err := process.Start(); err != nil {
		s.t.Fatal(err)
	}
	s.process, s.exited = process, exited
	go func() {
		_ = process.Wait()
		close(exited)
	}()
	for deadline := time.After(patience); !s.answers(); {
		select {
		case <-exited:
			s.t.Fatalf("gitea exited:\n%s", &output)
		case <-deadline:
			s.t.Fatal("gitea did not start")
		case <-time.After(100 * time.Millisecond):
		}
	}
}

// Kill ends the server at once.
func (s *Server) Kill() {
	if s.process != nil {
		_ = s.process.Process.Kill()
		<-s.exited
		s.process = nil
	}
}

// Do sends User's request straight to a path of the server, such as
// /api/v1/user/repos, and returns the body of a reply that must be a success.
func (s *Server) Do(method, path, jsonBody string) []byte {
	s.t.Helper()
	request, err := http.NewRequestWithContext(s.t.Context(), method, s.URL+path, strings.NewReader(jsonBody))
	if err != nil {
		s.t.Fatal(err)
	}
	request.Header.Set("Authorization", "token "+s.Token)
	request.Header.Set("Content-Type", "application/json")
	reply, err := http.DefaultClient.Do(request)
	if err != nil {
		s.t.Fatal(err)
	}
	defer reply.Body.Close()
	body, err := io.ReadAll(reply.Body)
	if err != nil || reply.StatusCode/100 != 2 {
		s.t.Fatalf("%s %s: HTTP %d, %v: %.500s", method, path, reply.StatusCode, err, body)
	}
	return body
}

func (s *Server) answers() bool {
	reply, err := (&http.Client{Timeout: 5 * time.Second}).Get(s.URL + "/api/v1/version")
	if err != nil {
		return false
	}
	defer reply.Body.Close()
	return reply.StatusCode == http.StatusOK
}

func (s *Server) command(args ...string) *exec.Cmd {
	cmd := exec.Command(need.Program(s.t, "gitea"), append([]string{"--work-path", s.dir, "--config", filepath.Join(s.dir, "app.ini")}, args...)...)
	cmd.Dir, cmd.Env = s.dir, []string{"HOME=" + s.dir, "PATH=" + os.Getenv("PATH"), "USER=git"}
	cmd.WaitDelay = time.Second // a git process may hold the pipes
	return cmd
}

func (s *Server) run(args ...string) string {
	s.t.Helper()
	output, err := s.command(args...).CombinedOutput()
	if err != nil {
		s.t.Fatalf("gitea %s: %v\n%s", args[0], err, output)
	}
	return string(output)
}

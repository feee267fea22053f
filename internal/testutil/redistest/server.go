// Package redistest starts real Redis servers for tests. Set
// TOOLPROXY_TEST_REDIS to the name or path of valkey-server to use that instead.
package redistest

import (
	"bufio"
	"cmp"
	"context"
	"io"
	"net"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"toolproxy/internal/testutil/need"
	"toolproxy/internal/testutil/ports"
)

// Server is a redis-server process that ends with its test.
type Server struct {
	Addr string

	t       testing.TB
	dir     string
	args    []string
	process *exec.Cmd
}

// Start runs a server on a free loopback port. It keeps nothing on disk unless
// args, which are added to its command line, say so.
func Start(t testing.TB, args ...string) *Server {
	t.Helper()
	return start(t, nil, append([]string{"--save", ""}, args...))
}

// start puts first at the start of the command line, where a config file must be.
func start(t testing.TB, first, args []string) *Server {
	t.Helper()
	port := ports.Reserve(t)
	s := &Server{t: t, dir: t.TempDir(), Addr: "127.0.0.1:" + port}
	s.args = slices.Concat(first, []string{"--bind", "127.0.0.1", "--port", port, "--dir", s.dir}, args)
	t.Cleanup(s.Kill)
	if output := s.launch(); s.process == nil {
		t.Fatalf("the server did not start:\n%s", output)
	}
	return s
}

// launch sets s.process if the server comes up, and otherwise returns its output.
func (s *Server) launch() string {
	process := exec.Command(need.Program(s.t, cmp.Or(os.Getenv("TOOLPROXY_TEST_REDIS"), "redis-server")), s.args...)
	stdout, err := process.StdoutPipe()
	if err != nil {
		return err.Error()
	}
	process.Stderr = process.Stdout
	if err := process.Start(); err != nil {
		return err.Error()
	}
	var output strings.Builder
	for lines := bufio.NewScanner(stdout); lines.Scan(); {
		if strings.Contains(lines.Text(), "Ready to accept connections") || strings.Contains(lines.Text(), "+monitor master") {
			go func() { _, _ = io.Copy(io.Discard, stdout) }()
			s.process = process
			return ""
		}
		output.WriteString(lines.Text() + "\n")
	}
	_ = process.Wait()
	return output.String()
}

// URL returns the server's address as the config takes it.
func (s *Server) URL() string { return "redis://" + s.Addr }

// Kill ends the server without warning, frozen or not.
func (s *Server) Kill() {
	if s.process != nil {
		_ = s.process.Process.Kill()
		_ = s.process.Wait()
		s.process = nil
	}
}

// Restart kills the server and starts it again on the same port.
func (s *Server) Restart() {
	s.t.Helper()
	s.Kill()
	if output := s.launch(); s.process == nil {
		s.t.Fatalf("the server did not start again:\n%s", output)
	}
}

// Freeze leaves the server accepting connections and answering nothing.
func (s *Server) Freeze() { s.t.Helper(); freeze(s.t, s.process.Process, true) }

// Thaw ends a Freeze.
func (s *Server) Thaw() { s.t.Helper(); freeze(s.t, s.process.Process, false) }

// Do runs one command on a server without a password or TLS.
func (s *Server) Do(args ...any) *redis.Cmd {
	s.t.Helper()
	client := redis.NewClient(&redis.Options{Addr: s.Addr, Protocol: 2, DisableIdentity: true, ReadTimeout: patience})
	defer client.Close()
	cmd := client.Do(context.Background(), args...)
	if err := cmd.Err(); err != nil {
		s.t.Fatalf("%v: %v", args, err)
	}
	return cmd
}

// Commands returns what clients sent the server while f ran, as MONITOR shows
// it. Commands that a script ran inside the server are left out.
func (s *Server) Commands(f func()) []string {
	s.t.Helper()
	conn, err := net.Dial("tcp", s.Addr)
	if err != nil {
		s.t.Fatal(err)
	}
	defer conn.Close()
	lines := bufio.NewReader(conn)
	_, _ = io.WriteString(conn, "MONITOR\r\n")
	_, _ = lines.ReadString('\n')
	f()
	s.Do("echo", "the end")
	_ = conn.SetReadDeadline(time.Now().Add(patience))
	var commands []string
	for {
		line, err := lines.ReadString('\n')
		if err != nil {
			s.t.Fatal(err)
		}
		source, command, _ := strings.Cut(strings.TrimSpace(line), "] ")
		if command == `"echo" "the end"` {
			return commands[:len(commands)-1] // less the HELLO that came with it
		}
		if !strings.HasSuffix(source, " lua") {
			commands = append(commands, command)
		}
	}
}

// patience is long, because it only matters when a test fails.
const patience = 30 * time.Second

// WaitFor polls until ok returns true, or fails the test.
func WaitFor(t testing.TB, what string, ok func() bool) {
	t.Helper()
	for start := time.Now(); !ok(); time.Sleep(10 * time.Millisecond) {
		if time.Since(start) > patience {
			t.Fatal("gave up waiting for " + what)
		}
	}
}

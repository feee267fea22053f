package e2e

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"toolproxy/internal/testutil/need"
)

// realTask is a task of several steps with a real server. It notes each reply with see,
// which requires that the reply holds some words.
type realTask func(c *lineClient, dir string, see func(reply toolReply, words string))

// changing matches what differs between two runs of a task: times, ports and names of files.
var changing = regexp.MustCompile(`\d{3,}|\d+(-\d+)+|\d\dT\d\d`)

// directlyAndWrapped does a task twice. Through wrap, each reply must hold all that it held without.
// after goes on with the wrapped server, whose process id it gets.
func directlyAndWrapped(t *testing.T, script string, args []string, task realTask, after func(c *lineClient, pid int)) {
	n := needNodeProject(t, "node")
	server := append([]string{n.node, "--import", "file://" + filepath.ToSlash(filepath.Join(n.dir, "write-pid.ts")), filepath.Join(n.dir, "node_modules", script)}, args...)
	var direct []toolReply
	for _, cmd := range []*exec.Cmd{exec.Command(server[0], server[1:]...), command(nil, append([]string{"wrap", "--"}, server...)...)} {
		dir, wrapped, step := t.TempDir(), direct != nil, 0
		cmd.Dir, cmd.Env = dir, []string{"HOME=" + dir, "PATH=" + os.Getenv("PATH"), "PID_FILE=" + filepath.Join(dir, "pid")}
		client := startLineClient(t, cmd)
		task(client, dir, func(reply toolReply, words string) {
			t.Helper()
			if !strings.Contains(reply.text(), words) {
				t.Fatalf("step %d (wrapped: %v) lacks %q: %.1500s", step, wrapped, words, asJSON(reply, nil))
			}
			for _, block := range reply.Result.Content {
				if text, ok := block["text"].(string); ok {
					block["text"] = changing.ReplaceAllString(text, "N")
				}
			}
			if !wrapped {
				direct = append(direct, reply)
			} else if kept, _ := reply.keeps(direct[step]); !kept || misleading.MatchString(reply.text()) {
				t.Errorf("step %d\ndirectly %.1500s\nwrapped  %.1500s", step, asJSON(direct[step], nil), asJSON(reply, nil))
			}
			step++
		})
		if wrapped && after != nil {
			text, _ := os.ReadFile(filepath.Join(dir, "pid"))
			pid, _ := strconv.Atoi(string(text))
			if pid <= 1 {
				t.Fatal("the server wrote no process id")
			}
			after(client, pid)
		}
		client.close()
	}
}

// misleading is advice that would be untrue at every step of these tasks.
var misleading = regexp.MustCompile(`Fix the call|was not run|Stop calling it|rate limited|may have run`)

func TestAShellTaskIsTheSameThroughWrap(t *testing.T) {
	t.Parallel()
	directlyAndWrapped(t, "mcp-server-commands/build/index.js", nil, func(c *lineClient, dir string, see func(toolReply, string)) {
		run := func(line string) toolReply { return c.call("run_command", "command", line) }
		writeFile(t, filepath.Join(dir, "reply.json"), `{"error":"Too Many Requests","retry_after":60}`)
		see(run("cat reply.json"), "retry_after")
		see(run("echo next"), "next")

		// The edits between the runs go through another server.
		writeFile(t, filepath.Join(dir, "test.sh"), `n=$(cat failing); printf -- '--- FAIL: TestInvalidAPIKey\n\033[31m%s failed\033[0m\n' $n; exit $n`)
		for _, failing := range []string{"5", "4", "3", "2", "2", "2", "2", "0"} {
			writeFile(t, filepath.Join(dir, "failing"), failing)
			see(run("sh test.sh"), "\x1b[31m"+failing+" failed")
		}
		see(run("yes 'a line of the log' | head -n 400; echo the cause >&2; exit 1"), "the cause")
		for lines := range 5 {
			see(run("echo x >> notes; wc -l < notes"), strconv.Itoa(lines+1))
		}
	}, nil)
}

func TestAPostgresTaskIsTheSameThroughWrap(t *testing.T) {
	t.Parallel()
	url, psql := startPostgres(t)
	directlyAndWrapped(t, "@modelcontextprotocol/server-postgres/dist/index.js", []string{url}, func(c *lineClient, _ string, see func(toolReply, string)) {
		query := func(sql string) toolReply { return c.call("query", "sql", sql) }
		psql("DROP TABLE IF EXISTS orders")
		const total = "SELECT sum(price) FROM orders"
		see(query(total), "does not exist")
		see(query("SELECT count(*) FROM information_schema.tables WHERE table_name = 'orders'"), `"0"`)
		for range 4 {
			see(query(total), "does not exist")
		}
		psql("CREATE TABLE orders (price int, note text); INSERT INTO orders VALUES (40, 'Too Many Requests'), (2, NULL)")
		see(query(total), "42")
		see(query("SELECT note AS error FROM orders LIMIT 1"), "Too Many Requests")
		for range 2 {
			see(query("SET LOCAL statement_timeout = 20; SELECT pg_sleep(5)"), "statement timeout")
		}
		see(query("DELETE FROM orders"), "read-only")
		see(query(total), "42")
	}, nil)
}

// startPostgres returns a new server's URL, and a function that runs SQL on it.
func startPostgres(t *testing.T) (url string, psql func(sql string)) {
	debian, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb")
	initdb, _ := filepath.EvalSymlinks(need.Program(t, append([]string{"initdb"}, debian...)...))
	var asUser []string
	if os.Getuid() == 0 { // Postgres will not run as root
		asUser = []string{need.Program(t, "setpriv"), "--reuid=postgres", "--regid=postgres", "--clear-groups"}
	}
	dir, err := os.MkdirTemp("", "postgres") // t.TempDir's parent is closed to that user
	if err != nil || os.Chmod(dir, 0o777) != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { os.RemoveAll(dir) })
	program := func(name string, args ...string) *exec.Cmd {
		line := slices.Concat(asUser, []string{filepath.Join(filepath.Dir(initdb), name)}, args)
		cmd := exec.Command(line[0], line[1:]...)
		cmd.Dir, cmd.Env = dir, []string{"HOME=" + dir}
		return cmd
	}
	if output, err := program("initdb", "--no-sync", "--auth=trust", "--username=test", "data").CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	address := freeAddress(t)
	host, port, _ := net.SplitHostPort(address)
	server := program("postgres", "-D", "data", "-F", "-h", host, "-p", port, "-k", "")
	if err := server.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { server.Process.Signal(os.Interrupt); server.Wait() })
	url = "postgresql://test@" + address + "/postgres"
	eventually(t, "Postgres answers", func() bool { return program("psql", url, "-c", "SELECT 1").Run() == nil })
	return url, func(sql string) {
		if output, err := program("psql", url, "-c", sql).CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, output)
		}
	}
}

func TestABrowserTaskIsTheSameThroughWrap(t *testing.T) {
	t.Parallel()
	site := startAPI(t, func(_ int, w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "text/html")
		cookie, _ := r.Cookie("user")
		switch {
		case r.URL.Path == "/drop":
			panic(http.ErrAbortHandler)
		case r.URL.Path == "/sign-in":
			http.SetCookie(w, &http.Cookie{Name: "user", Value: r.FormValue("name")})
			http.Redirect(w, r, "/", http.StatusSeeOther)
		case cookie != nil:
			fmt.Fprintf(w, "<title>Orders of %s</title><p>Last error: Too Many Requests", cookie.Value)
		default:
			io.WriteString(w, `<title>Signed out</title><form action="/sign-in"><input name="name"><button>Sign in</button></form>`)
		}
	})
	args := []string{"--headless", "--isolated", "--no-sandbox", "--executable-path", need.Program(t, "chromium"), "--allowed-origins", site.URL, "--timeout-action", "30000"}
	directlyAndWrapped(t, "@playwright/mcp/cli.js", args, func(c *lineClient, _ string, see func(toolReply, string)) {
		see(c.call("browser_navigate", "url", site.URL), "Signed out")
		see(c.call("browser_type", "target", "input", "text", "ada"), "fill")
		see(c.call("browser_click", "target", "button"), "Orders of ada")
		see(c.call("browser_snapshot"), "Too Many Requests")
		for range 4 {
			see(c.call("browser_evaluate", "function", `() => { throw new Error("socket hang up") }`), "socket hang up")
		}
		see(c.call("browser_navigate", "url", site.URL+"/drop"), "ERR_EMPTY_RESPONSE")
	}, func(c *lineClient, pid int) {
		server, _ := os.FindProcess(pid)
		if err := server.Kill(); err != nil {
			t.Fatal(err)
		}
		eventually(t, "the server has gone", func() bool { return server.Kill() != nil })
		if first := c.call("browser_navigate", "url", site.URL).text(); !strings.Contains(first, "Signed out") || !strings.Contains(first, "restarted") {
			t.Errorf("after the server was killed, got %s", first)
		}
		if second := c.call("browser_snapshot").text(); strings.Contains(second, "restarted") {
			t.Errorf("it was said again: %s", second)
		}
	})
}

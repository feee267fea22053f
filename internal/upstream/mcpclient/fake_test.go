package mcpclient

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	ossignal "os/signal"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"go.uber.org/goleak"

	"toolproxy/internal/mcpwire"
)

// TestMain lets the test binary be a child, too.
func TestMain(m *testing.M) {
	if mode := os.Getenv("FAKE_MCP"); mode != "" {
		beChild(mode)
		syscall.Exit(0) // os.Exit waits a second under the race detector
	}
	folder, _ := os.MkdirTemp("", "config") // where a missing scope is noted
	os.Setenv("XDG_CONFIG_HOME", folder)
	goleak.VerifyTestMain(m, goleak.Cleanup(func(code int) {
		os.RemoveAll(folder)
		os.Exit(code)
	}))
}

func beChild(mode string) {
	if path := os.Getenv("FAKE_STARTS"); path != "" {
		file, _ := os.OpenFile(path, os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
		fmt.Fprintln(file, os.Getpid())
	}
	switch mode {
	case "sdk":
		newSDKServer().Run(context.Background(), &mcp.StdioTransport{})
	case "crash":
		fmt.Fprintln(os.Stderr, "cannot log in with "+os.Getenv("TOKEN"))
		syscall.Exit(3)
	case "silent":
		ossignal.Ignore(syscall.SIGTERM)
		time.Sleep(time.Minute)
	case "flood":
		for {
			fmt.Println("y")
			fmt.Fprintln(os.Stderr, "n")
		}
	case "endless":
		for chunk := make([]byte, 1<<20); ; {
			os.Stdout.Write(chunk)
		}
	default:
		(&fake{sessionless: mode == "sessionless"}).serveStdio()
	}
}

// fake is an MCP server that writes its messages by hand, and so can get them wrong.
type fake struct {
	sessionless bool                       // refuses initialize
	list        func(cursor string) string // a result of tools/list
	events      bool                       // over HTTP, replies are event streams
	// before sees each HTTP request first, and returns true if it has answered.
	before func(w http.ResponseWriter, r *http.Request, m message) bool

	session, runs, cancelled atomic.Int32
}

type message struct {
	ID     json.RawMessage
	Method string
	Params struct {
		Name, Cursor string
		Arguments    json.RawMessage
		Meta         json.RawMessage `json:"_meta"`
	}
}

func (m message) reply(result string) string {
	return `{"jsonrpc":"2.0","id":` + string(m.ID) + `,"result":` + result + `}`
}

func (m message) refuse(code int, text string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":%s,"error":{"code":%d,"message":%q}}`, m.ID, code, text)
}

func structured(value any) string {
	text, _ := json.Marshal(value)
	return `{"content":[],"structuredContent":` + string(text) + `}`
}

func (f *fake) handle(m message, emit func(string)) {
	switch {
	case m.Method == "initialize" && !f.sessionless:
		emit(m.reply(`{"protocolVersion":"2025-03-26","capabilities":{"tools":{}},"serverInfo":{"name":"fake","version":"1"}}`))
	case m.Method == "server/discover" && f.sessionless:
		emit(m.reply(`{"supportedVersions":["2026-07-28"],"capabilities":{"tools":{}}}`))
	case m.Method == "tools/list" && f.list != nil:
		emit(m.reply(f.list(m.Params.Cursor)))
	case m.Method == "tools/list":
		emit(m.reply(`{"tools":[{"name":"echo","inputSchema":{"type":"object"}}]}`))
	case m.Method == "tools/call":
		f.runs.Add(1)
		f.call(m, emit)
	case m.Method == "notifications/cancelled":
		f.cancelled.Add(1)
	case m.Method != "" && m.ID != nil:
		emit(m.refuse(-32601, "no such method"))
	}
}

func (f *fake) call(m message, emit func(string)) {
	var a struct {
		Text       string
		Code, Size int
	}
	var meta struct{ ProgressToken json.RawMessage }
	json.Unmarshal(m.Params.Arguments, &a)
	json.Unmarshal(m.Params.Meta, &meta)
	progress := func(n int) {
		emit(fmt.Sprintf(`{"jsonrpc":"2.0","method":"notifications/progress","params":{"progressToken":%s,"progress":%d,"total":%d,"message":%q}}`,
			meta.ProgressToken, n, a.Size, a.Text))
	}
	switch m.Params.Name {
	case "echo":
		emit(m.reply(structured(m.Params.Arguments)))
	case "meta":
		emit(m.reply(structured(m.Params.Meta)))
	case "result":
		emit(m.reply(a.Text))
	case "error":
		emit(m.refuse(a.Code, a.Text))
	case "limited":
		if a.Code != 0 {
			emit(m.refuse(a.Code, "Rate limit exceeded"))
		} else {
			emit(m.reply(`{"isError":true,"content":[{"type":"text","text":"Rate limit exceeded"}]}`))
		}
	case "sign_in":
		emit(`{"jsonrpc":"2.0","id":` + string(m.ID) + `,"error":{"code":-32042,"message":"More is needed","data":{"elicitations":[` +
			`{"mode":"url","elicitationId":"e","message":"Connect your account","url":"https://example.com/in?a=1&b=2"}]}}}`)
	case "unbroken":
		emit(a.Text + m.reply(structured("done")))
	case "busy":
		time.Sleep(time.Duration(a.Size) * time.Millisecond)
		emit(m.reply(structured(os.Getpid())))
	case "big":
		emit(m.reply(structured(strings.Repeat("x", a.Size))))
	case "big_id_last":
		emit(`{"result":` + structured(strings.Repeat("x", a.Size)) + `,"jsonrpc":"2.0","id":` + string(m.ID) + `}`)
	case "progress":
		for n := range a.Size {
			progress(n + 1)
		}
		emit(m.reply(structured("done")))
	case "hang":
		progress(0)
	case "freeze":
		progress(0)
		time.Sleep(time.Minute)
	case "mute":
		progress(0)
		io.Copy(io.Discard, os.Stdin)
	case "cancelled":
		emit(m.reply(structured(f.cancelled.Load())))
	case "junk":
		for range a.Size {
			emit(a.Text)
		}
		emit("\uFEFF" + m.reply(structured("done")) + "\r")
	case "stderr":
		fmt.Fprint(os.Stderr, strings.Repeat(a.Text+"\n", a.Size))
		emit(m.reply(structured("done")))
	case "pid":
		emit(m.reply(structured(os.Getpid())))
	case "env":
		emit(m.reply(structured(os.Environ())))
	case "spawn":
		grandchild := exec.Command(os.Args[0])
		grandchild.Env, grandchild.Stdout = []string{"FAKE_MCP=silent"}, os.Stdout
		grandchild.Start()
		emit(m.reply(structured(grandchild.Process.Pid)))
	case "deaf":
		emit(m.reply(structured(os.Getpid())))
		time.Sleep(time.Minute)
	case "last_reply":
		emit(m.reply(structured(os.Getpid())))
		syscall.Exit(0)
	case "die":
		syscall.Exit(7)
	}
}

func (f *fake) serveStdio() {
	lines := bufio.NewScanner(os.Stdin)
	lines.Buffer(nil, 16<<20)
	for lines.Scan() {
		var m message
		json.Unmarshal(lines.Bytes(), &m)
		f.handle(m, func(line string) { fmt.Println(line) })
	}
}

func (f *fake) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var m message
	body, _ := io.ReadAll(r.Body)
	json.Unmarshal(body, &m)
	switch {
	case f.before != nil && f.before(w, r, m):
		return
	case r.Method != http.MethodPost:
		w.WriteHeader(http.StatusMethodNotAllowed)
		return
	case m.ID == nil:
		w.WriteHeader(http.StatusAccepted)
	case m.Method == "initialize":
		w.Header().Set(mcpwire.SessionHeader, strconv.Itoa(int(f.session.Add(1))))
	}
	f.handle(m, func(text string) {
		if f.events {
			writeEvent(w, "data: "+text)
		} else if !strings.Contains(text, "notifications/progress") {
			w.Header().Set("Content-Type", "application/json")
			io.WriteString(w, text)
		}
	})
	if m.Params.Name == "hang" {
		<-r.Context().Done()
	}
}

func writeEvent(w http.ResponseWriter, event string) {
	w.Header().Set("Content-Type", "text/event-stream")
	io.WriteString(w, event+"\r\n\r\n")
	w.(http.Flusher).Flush()
}

// newSDKServer is a real server, whose list has a page for each tool.
func newSDKServer() *mcp.Server {
	server := mcp.NewServer(&mcp.Implementation{Name: "real", Version: "1"}, &mcp.ServerOptions{PageSize: 1})
	var grown sync.Once
	echo := func(_ context.Context, r *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		return &mcp.CallToolResult{StructuredContent: r.Params.Arguments}, nil
	}
	object := json.RawMessage(`{"type":"object","properties":{"region":{"type":"string","x-mcp-header":"Region"}}}`)
	server.AddTool(&mcp.Tool{Name: "echo", InputSchema: object, Annotations: &mcp.ToolAnnotations{ReadOnlyHint: true}}, echo)
	server.AddTool(&mcp.Tool{Name: "grow", InputSchema: object}, func(ctx context.Context, r *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		grown.Do(func() { server.AddTool(&mcp.Tool{Name: "new", InputSchema: object}, echo) })
		return echo(ctx, r)
	})
	server.AddTool(&mcp.Tool{Name: "ping", InputSchema: object}, func(ctx context.Context, r *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		return &mcp.CallToolResult{}, r.Session.Ping(ctx, nil)
	})
	return server
}

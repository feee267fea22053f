package httpapi

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"toolproxy/internal/buffer"
	"toolproxy/internal/catalog"
	"toolproxy/internal/redact"
	"toolproxy/internal/tool"
	"toolproxy/internal/upstream"
)

const goodReply = "HTTP/1.1 200 OK\r\nContent-Length: 4\r\n\r\ntrue"

// rawServer answers its second request with exact bytes, and the others well.
type rawServer struct {
	second                string
	thenCloses            bool
	requests, connections atomic.Int32
	closed                chan struct{}
}

func (s *rawServer) serve(socket net.Listener) {
	for {
		conn, err := socket.Accept()
		if err != nil {
			return
		}
		s.connections.Add(1)
		go s.answer(conn)
	}
}

func (s *rawServer) answer(conn net.Conn) {
	defer conn.Close()
	for reader := bufio.NewReader(conn); ; {
		r, err := http.ReadRequest(reader)
		if err != nil {
			return
		}
		io.Copy(io.Discard, r.Body)
		if s.requests.Add(1) != 2 {
			io.WriteString(conn, goodReply)
			continue
		}
		if io.WriteString(conn, s.second); s.thenCloses {
			conn.Close()
			close(s.closed)
		}
	}
}

func TestNoReplySpoilsTheNextCall(t *testing.T) {
	for _, c := range []struct {
		name, reply string
		thenCloses  bool
		want        string
		connections int32 // 0 if either count will do
	}{
		{"a length", goodReply, false, "true", 1},
		{"chunks and a trailer", "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\ntr\r\n2\r\nue\r\n0\r\nX-Sum: 1\r\n\r\n", false, "true", 1},
		{"no body", "HTTP/1.1 204 No Content\r\n\r\n", false, "null", 1},
		{"interim replies", "HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 103 Early Hints\r\nLink: <a>\r\n\r\n" + goodReply, false, "true", 1},
		{"a failure", "HTTP/1.1 503 No\r\nContent-Length: 2\r\n\r\n{}", false, "server", 1},
		{"ended by a close", "HTTP/1.0 200 OK\r\n\r\ntrue", true, "true", 2},
		{"says it closes", "HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: 4\r\n\r\ntrue", false, "true", 2},
		{"closes without saying", goodReply, true, "true", 2},
		{"dropped", "", true, "transient", 2},
		{"cut off", "HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\ntrue", true, "transient", 2},
		{"stalls", "HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\ntrue", false, "transient", 2},
		{"silent", "", false, "transient", 2},
		{"over the limit", "HTTP/1.1 200 OK\r\nContent-Length: 2000\r\n\r\n" + strings.Repeat("1", 2000), false, "unknown", 0},
		{"not HTTP", "-ERR unknown command\r\n", false, "unknown", 2},
		{"endless headers", "HTTP/1.1 200 OK\r\n" + strings.Repeat("X-A: b\r\n", 50_000), false, "unknown", 2},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			server := &rawServer{second: c.reply, thenCloses: c.thenCloses, closed: make(chan struct{})}
			send := connect(t, server)
			timeout := time.Minute
			if c.want == "transient" && !c.thenCloses {
				timeout = 300 * time.Millisecond
			}
			first, second := send(time.Minute), send(timeout)
			if c.thenCloses {
				<-server.closed
			}
			if third := send(time.Minute); first != "true" || second != c.want || third != "true" {
				t.Errorf("got %s, %s, %s; want %s in the middle", first, second, third, c.want)
			}
			if server.requests.Load() != 3 || c.connections != 0 && server.connections.Load() != c.connections {
				t.Errorf("%d requests on %d connections", server.requests.Load(), server.connections.Load())
			}
		})
	}
}

// connect returns a function that makes one attempt, and gives its result or its failure's type.
func connect(t *testing.T, server *rawServer) func(timeout time.Duration) string {
	socket, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { socket.Close() })
	go server.serve(socket)
	cfg, err := catalog.Parse(t.Context(), fmt.Appendf(nil, `upstreams: {api: {url: "http://%s", tools: {get: {path: /}}}}`, socket.Addr()), ".")
	if err != nil {
		t.Fatal(err)
	}
	u := cfg.Upstreams[0]
	api := New(u, upstream.Options{Redactor: redact.New(), MaxReplyBytes: func() int64 { return 1000 }, Replies: buffer.NewAllowance(1 << 20)})
	t.Cleanup(api.Close)
	tools, _ := cfg.Tools(nil)
	request, _ := api.Prepare(tools[0], upstream.Input{Arguments: []byte(`{}`)})
	return func(timeout time.Duration) string {
		ctx, cancel := context.WithTimeout(t.Context(), timeout)
		defer cancel()
		result, failure := request.Send(ctx, tool.Trace{})
		if failure == nil {
			return string(result.Value)
		}
		if failure.Delivery == tool.Unsent {
			t.Errorf("a request that arrived is called unsent: %+v", failure)
		}
		return string(failure.Type)
	}
}

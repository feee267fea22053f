package fastlane

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"strconv"
	"testing"
	"time"
)

const patience = time.Minute

// rig is an http.Server with a lane, on a real socket.
type rig struct {
	t       *testing.T
	server  *http.Server
	lane    *Lane
	address string

	started, cancelled, release chan struct{} // of /wait
	logged                      chan string
}

func (g *rig) Write(line []byte) (int, error) {
	g.logged <- string(line)
	return len(line), nil
}

func startRig(t *testing.T, adjust ...func(*http.Server)) *rig {
	socket, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	g := &rig{
		t: t, address: socket.Addr().String(), logged: make(chan string, 10),
		started: make(chan struct{}, 10), cancelled: make(chan struct{}, 10), release: make(chan struct{}),
	}
	g.server = &http.Server{ReadTimeout: patience, IdleTimeout: patience, ErrorLog: log.New(g, "", 0)}
	for _, change := range adjust {
		change(g.server)
	}
	routes := map[string]http.Handler{}
	for _, path := range []string{"/echo", "/refuse", "/wait", "/close", "/panic", "/short", "/after", "/sleep"} {
		routes[path] = g
	}
	g.lane = New(g.server, socket.Addr(), routes)
	g.server.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		g.ServeHTTP(w, r)
		g.lane.Take(w, r)
	})
	go g.server.Serve(g.lane)
	go g.server.Serve(socket)
	t.Cleanup(g.shutDown)
	return g
}

func (g *rig) shutDown() {
	g.server.Shutdown(context.Background())
	g.lane.Wait()
}

// ServeHTTP answers with all that it saw of the request, and says which of the two served it.
func (g *rig) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	status, text := http.StatusUnauthorized, "refused"
	if r.URL.Path != "/refuse" {
		body, err := io.ReadAll(r.Body)
		status, text = http.StatusOK, fmt.Sprintln(r.Method, r.Host, r.URL, r.Header, r.RemoteAddr != "", string(body))
		if err != nil {
			status = http.StatusRequestTimeout
		}
	}
	length := len(text)
	switch r.URL.Path {
	case "/wait":
		g.started <- struct{}{}
		select {
		case <-r.Context().Done():
			g.cancelled <- struct{}{}
		case <-g.release:
		}
	case "/after":
		context.AfterFunc(r.Context(), func() { g.cancelled <- struct{}{} })
	case "/sleep":
		delay, _ := time.ParseDuration(r.URL.RawQuery)
		time.Sleep(delay)
		if r.Context().Err() != nil {
			status = http.StatusGone
		}
	case "/close":
		w.Header().Set("Connection", "close")
	case "/panic":
		panic("a bug")
	case "/short":
		length++
	}
	_, isLane := w.(*reply)
	w.Header().Set("X-Lane", strconv.FormatBool(isLane))
	w.Header().Set("Content-Type", "text/plain")
	w.Header().Set("Content-Length", strconv.Itoa(length))
	w.WriteHeader(status)
	io.WriteString(w, text)
}

func (g *rig) await(event chan struct{}, what string) {
	g.t.Helper()
	select {
	case <-event:
	case <-time.After(patience):
		g.t.Fatalf("gave up waiting until %s", what)
	}
}

type client struct {
	net.Conn
	t      *testing.T
	reader *bufio.Reader
}

func (g *rig) dial() *client {
	conn, err := net.Dial("tcp", g.address)
	if err != nil {
		g.t.Fatal(err)
	}
	g.t.Cleanup(func() { conn.Close() })
	conn.SetDeadline(time.Now().Add(patience / 2))
	return &client{conn, g.t, bufio.NewReader(conn)}
}

// dialLane returns a connection that the lane has taken.
func (g *rig) dialLane() *client {
	c := g.dial()
	c.send(post("/echo", "first"))
	c.read()
	return c
}

func post(path, body string, lines ...string) string {
	head := fmt.Sprintf("POST %s HTTP/1.1\r\nHost: here\r\nContent-Length: %d\r\n", path, len(body))
	for _, line := range lines {
		head += line + "\r\n"
	}
	return head + "\r\n" + body
}

func (c *client) send(text string) { io.WriteString(c, text) }

// answer is a reply, apart from its date and from who served it.
type answer struct {
	status, header, body string
	closes               bool
}

func (c *client) read() (_ answer, byLane bool) {
	c.t.Helper()
	reply, err := http.ReadResponse(c.reader, nil)
	if err != nil {
		c.t.Fatalf("no reply: %v", err)
	}
	if reply.StatusCode == http.StatusContinue {
		return c.read()
	}
	body, _ := io.ReadAll(reply.Body)
	byLane = reply.Header.Get("X-Lane") == "true"
	if date, _ := http.ParseTime(reply.Header.Get("Date")); byLane && time.Since(date).Abs() > patience {
		c.t.Errorf("the date is %q", reply.Header.Get("Date"))
	}
	reply.Header.Del("X-Lane")
	reply.Header.Del("Date")
	return answer{reply.Status, fmt.Sprint(reply.Header), string(body), reply.Close}, byLane
}

func (c *client) expectClose() {
	c.t.Helper()
	if rest, err := io.ReadAll(c.reader); len(rest) > 0 || err != nil {
		c.t.Errorf("got %q and %v, want a closed connection", rest, err)
	}
}

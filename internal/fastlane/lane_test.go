package fastlane

import (
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"
)

var requests = []struct {
	name, text string
	forLane    bool
}{
	{"a call", post("/echo", "{}"), true},
	{"headers and a query", post("/echo?a=b", "{}", "authorization: Bearer k", "X-A: 1", "X-A: 2"), true},
	{"no body", post("/echo", ""), true},
	{"a body of many reads", post("/echo", strings.Repeat("x", 20_000)), true},
	{"a request for a body", post("/echo", post("/panic", "")), true},
	{"a line end after the body", post("/echo", "{}") + "\r\n", true},
	{"a body that is not read", post("/refuse", post("/panic", "")), true},
	{"a reply that closes", post("/close", "{}"), true},
	{"another route", post("/other", "{}"), false},
	{"another method", "GET /echo HTTP/1.1\r\nHost: here\r\n\r\n", false},
	{"chunks", "POST /echo HTTP/1.1\r\nHost: here\r\nTransfer-Encoding: chunked\r\n\r\n2\r\n{}\r\n0\r\n\r\n", false},
	{"an expectation", post("/echo", "{}", "Expect: 100-continue"), false},
	{"a long head", post("/echo", "{}", "Cookie: "+strings.Repeat("x", 5000)), false},
	{"a large body", post("/echo", strings.Repeat("x", maxBody)), false},
	{"a request that closes", post("/echo", "{}", "Connection: close"), false},
	{"two lengths", post("/echo", "{}", "Content-Length: 1"), false},
	{"not HTTP", "hello\r\n\r\n", false},
}

// byServer returns each request's answer on a new connection, which the lane has never had.
func byServer(g *rig) (answers []answer) {
	for _, r := range requests {
		c := g.dial()
		c.send(r.text)
		a, byLane := c.read()
		if byLane {
			g.t.Fatalf("%s: the lane served a first request", r.name)
		}
		answers = append(answers, a)
	}
	return answers
}

func TestTheLaneAnswersAsTheServerDoes(t *testing.T) {
	g := startRig(t)
	for i, want := range byServer(g) {
		r, c := requests[i], g.dialLane()
		c.send(r.text)
		if got, byLane := c.read(); got != want || byLane != r.forLane {
			t.Errorf("%s, by the lane: %v\ngot  %.300v\nwant %.300v", r.name, byLane, got, want)
		}
		if want.closes {
			c.expectClose()
			continue
		}
		c.send(post("/echo", "one"))
		c.read()
		c.send(post("/echo", "two"))
		if got, byLane := c.read(); !byLane || !strings.HasSuffix(got.body, "map[Content-Length:[3]] true two\n") {
			t.Errorf("after %s, by the lane: %v: %v", r.name, byLane, got)
		}
	}
}

// The connection passes back and forth, each time with requests read ahead.
func TestNoByteIsLostOrReadTwice(t *testing.T) {
	g := startRig(t)
	wants, served := byServer(g), map[bool]int{}
	for seed := range uint64(30) {
		random, c := rand.New(rand.NewPCG(seed, 0)), g.dial()
		var order []int
		var stream string
		for len(order) < 40 {
			if i := random.IntN(len(requests)); !wants[i].closes && len(requests[i].text) < maxBody {
				order, stream = append(order, i), stream+requests[i].text
			}
		}
		go func() {
			for longest := 10 << random.IntN(12); stream != ""; {
				n := min(len(stream), 1+random.IntN(longest))
				c.send(stream[:n])
				stream = stream[n:]
			}
		}()
		for at, i := range order {
			got, byLane := c.read()
			if served[byLane]++; got != wants[i] {
				t.Fatalf("seed %d, request %d, %s:\ngot  %.300v\nwant %.300v", seed, at, requests[i].name, got, wants[i])
			}
		}
	}
	if served[true] == 0 || served[false] == 0 {
		t.Errorf("served by the lane: %v", served)
	}
}

// The watcher starts before, as or after each call ends, with the next one sent ahead or not.
func TestCallsThatEndAsTheWatcherStartsAreAllAnswered(t *testing.T) {
	g := startRig(t)
	for _, sentAhead := range []int{1, 2} {
		c := g.dialLane()
		for delay := watchAfter - 2*time.Millisecond; delay < watchAfter+time.Millisecond; delay += 200 * time.Microsecond {
			c.send(strings.Repeat(post("/sleep?"+delay.String(), delay.String()), sentAhead))
			for range sentAhead {
				if got, byLane := c.read(); !byLane || got.status != "200 OK" || !strings.HasSuffix(got.body, " "+delay.String()+"\n") {
					t.Fatalf("after %s: %v", delay, got)
				}
			}
		}
	}
}

func TestAHangUpEndsTheRequestsContext(t *testing.T) {
	g := startRig(t)
	for _, body := range []string{"", "{}", strings.Repeat("x", 20_000)} {
		c := g.dialLane()
		c.send(post("/wait", body))
		g.await(g.started, "the request runs")
		c.Close()
		g.await(g.cancelled, "the hang-up is seen")
	}
}

func TestTheContextEndsWithItsRequest(t *testing.T) {
	g := startRig(t)
	c := g.dialLane()
	c.send(post("/after", "{}"))
	c.read()
	g.await(g.cancelled, "the context ends")
}

func TestTimeouts(t *testing.T) {
	const short = 300 * time.Millisecond
	shortRead := func(s *http.Server) { s.ReadTimeout = short }
	shortIdle := func(s *http.Server) { s.IdleTimeout = short }
	t.Run("a slow body is answered and cut off", func(t *testing.T) {
		t.Parallel()
		c := startRig(t, shortRead).dialLane()
		c.send(strings.TrimSuffix(post("/echo", "{}"), "}"))
		if got, byLane := c.read(); got.status != "408 Request Timeout" || !got.closes || !byLane {
			t.Errorf("by the lane: %v: %v", byLane, got)
		}
		c.expectClose()
	})
	t.Run("a slow head is cut off", func(t *testing.T) {
		t.Parallel()
		c := startRig(t, shortRead).dialLane()
		c.send("POST /echo HTTP/1.1\r\n")
		c.expectClose()
	})
	t.Run("an idle connection is closed", func(t *testing.T) {
		t.Parallel()
		startRig(t, shortIdle).dialLane().expectClose()
	})
	t.Run("a slow call outlasts both", func(t *testing.T) {
		t.Parallel()
		g := startRig(t, shortRead, shortIdle)
		c := g.dial()
		c.send(post("/echo", "") + post("/wait", strings.Repeat("x", 20_000)))
		c.read()
		g.await(g.started, "the request runs")
		time.Sleep(2 * short)
		close(g.release)
		if got, byLane := c.read(); got.status != "200 OK" || !byLane || len(g.cancelled) > 0 {
			t.Errorf("by the lane: %v, cancelled: %d: %.100v", byLane, len(g.cancelled), got)
		}
	})
}

func TestShutdownClosesIdleConnectionsAndWaitsForRunningRequests(t *testing.T) {
	g := startRig(t)
	idle, busy := g.dialLane(), g.dialLane()
	busy.send(post("/wait", "{}"))
	g.await(g.started, "the request runs")
	stopped := make(chan struct{})
	go func() {
		g.shutDown()
		close(stopped)
	}()
	idle.expectClose()
	select {
	case <-stopped:
		t.Error("it did not wait")
	case <-time.After(100 * time.Millisecond):
	}
	close(g.release)
	if got, byLane := busy.read(); got.status != "200 OK" || !byLane || len(g.cancelled) > 0 {
		t.Errorf("by the lane: %v, cancelled: %d: %v", byLane, len(g.cancelled), got)
	}
	busy.expectClose()
	g.await(stopped, "it has stopped")
}

func TestAPanicCostsOnlyItsConnection(t *testing.T) {
	g := startRig(t)
	c, other := g.dialLane(), g.dialLane()
	c.send(post("/panic", "{}"))
	c.expectClose()
	if line := <-g.logged; !strings.Contains(line, "a bug") || !strings.Contains(line, fmt.Sprint(c.LocalAddr())) {
		t.Errorf("logged %s", line)
	}
	other.send(post("/echo", "{}"))
	if got, _ := other.read(); got.status != "200 OK" {
		t.Error(got)
	}
}

func TestAReplyOfTheWrongLengthEndsItsConnection(t *testing.T) {
	c := startRig(t).dialLane()
	c.send(post("/short", "{}"))
	c.read()
	c.expectClose()
}

func TestABodyThatBreaksOffIsAnError(t *testing.T) {
	c := startRig(t).dialLane()
	c.send(strings.TrimSuffix(post("/echo", "{}"), "}"))
	c.Conn.(*net.TCPConn).CloseWrite()
	if got, byLane := c.read(); got.status == "200 OK" || !got.closes || !byLane {
		t.Errorf("by the lane: %v: %v", byLane, got)
	}
}

package mcpclient

import (
	"context"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"toolproxy/internal/catalog"
	"toolproxy/internal/config"
	"toolproxy/internal/mcpwire"
	"toolproxy/internal/testutil/ports"
	"toolproxy/internal/tool"
	"toolproxy/internal/upstream"
)

func status(code int, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Retry-After", "7")
		w.Header().Set("Location", "/elsewhere")
		w.WriteHeader(code)
		io.WriteString(w, body)
	}
}

func TestBadReplyFailsOnlyItsOwnCall(t *testing.T) {
	for name, c := range map[string]struct {
		reply    http.HandlerFunc
		typ      tool.Type
		delivery tool.Delivery
		status   int
	}{
		"401":           {status(401, "bad key "+secret), tool.Auth, tool.Refused, 401},
		"403":           {status(403, "<html>Forbidden</html>"), tool.Auth, tool.Refused, 403},
		"429":           {status(429, ""), tool.RateLimit, tool.Refused, 429},
		"503":           {status(503, "no session store"), tool.Server, tool.Uncertain, 503},
		"400":           {status(400, "bad"), tool.InvalidRequest, tool.Refused, 400},
		"bad arguments": {status(400, `{"jsonrpc":"2.0","id":1,"error":{"code":-32602,"message":"session must be a number"}}`), tool.InvalidRequest, tool.Refused, 400},
		"303":           {status(303, ""), tool.Unknown, tool.Uncertain, 303},
		"202":           {status(202, ""), tool.Unknown, tool.Uncertain, 202},
		"login page":    {status(200, "<html>Sign in, "+secret+"</html>"), tool.Unknown, tool.Uncertain, 200},
		"wrong id":      {status(200, `{"jsonrpc":"2.0","id":999,"result":{}}`), tool.Unknown, tool.Uncertain, 200},
		"dropped":       {func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }, tool.Transient, tool.Uncertain, 0},
		"cut off": {func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Length", "99")
			io.WriteString(w, "{")
		}, tool.Transient, tool.Uncertain, 0},
		"stream ends":    {func(w http.ResponseWriter, _ *http.Request) { writeEvent(w, ": hello") }, tool.Transient, tool.Uncertain, 0},
		"bad event":      {func(w http.ResponseWriter, _ *http.Request) { writeEvent(w, "data: not JSON") }, tool.Transient, tool.Uncertain, 0},
		"resume refused": {func(w http.ResponseWriter, _ *http.Request) { writeEvent(w, "id: 1\nretry: 1\ndata:") }, tool.Transient, tool.Uncertain, 0},
	} {
		t.Run(name, func(t *testing.T) {
			var arrivals atomic.Int32
			server := &fake{before: func(w http.ResponseWriter, r *http.Request, m message) bool {
				if r.Header.Get("Last-Event-Id") != "" {
					w.WriteHeader(http.StatusNotFound)
					return true
				}
				if m.Params.Name == "bad" {
					arrivals.Add(1)
					c.reply(w, r)
				}
				return m.Params.Name == "bad"
			}}
			s := connect(t, httpUpstream(t, server))
			write := &catalog.Tool{RemoteName: "bad", Policy: config.Policy{IdempotencyHeader: "Idempotency-Key"}}
			request, _ := s.Prepare(write, upstream.Input{Client: s.caller, Arguments: []byte("{}"), IdempotencyKey: "k"})
			_, failure := request.Send(t.Context(), tool.Trace{})
			wantFailure(t, failure, c.typ, c.delivery)
			equal(t, "status", failure.Status, c.status)
			if c.status == 429 || c.status == 503 {
				equal(t, "wait", failure.Wait, 7*time.Second)
			}
			s.value("echo", arguments{})
			equal(t, "arrivals", arrivals.Load(), 1)
			equal(t, "sessions", server.session.Load(), 1)
		})
	}
}

func TestBrokenStreamIsResumed(t *testing.T) {
	var call atomic.Value
	s := connect(t, httpUpstream(t, &fake{before: func(w http.ResponseWriter, r *http.Request, m message) bool {
		if m.Method == mcpwire.CallTool {
			call.Store(m)
			writeEvent(w, "id: 1\nretry: 1\ndata:")
		} else if r.Header.Get("Last-Event-Id") == "1" {
			writeEvent(w, "data: "+call.Load().(message).reply(structured("resumed")))
		} else {
			return false
		}
		return true
	}}))
	equal(t, "result", s.value("slow", arguments{}), `"resumed"`)
}

func TestServerThatIsDownJoinsLater(t *testing.T) {
	address := "127.0.0.1:" + ports.Reserve(t)
	s := connect(t, upstreamAt("http://"+address+"/mcp?key="+secret))
	equal(t, "problem", s.Problem(), "the connection was refused")
	s.failure("echo", arguments{}, tool.Transient, tool.Unsent)

	listener, err := net.Listen("tcp", address)
	if err != nil {
		t.Fatal(err)
	}
	server := &httptest.Server{Listener: listener, Config: &http.Server{Handler: &fake{}}}
	server.Start()
	defer server.Close()
	eventually(t, "it joins", func() bool { return s.names() == "echo" && s.Problem() == "" })
	s.value("echo", arguments{})
}

func TestFailedHandshakeIsUnsent(t *testing.T) {
	for code, typ := range map[int]tool.Type{401: tool.Auth, 404: tool.Transient, 429: tool.RateLimit, 503: tool.Server, 200: tool.Unknown} {
		s := connect(t, httpUpstream(t, status(code, "no, "+secret)))
		contains(t, s.Problem(), "no, [redacted]")
		s.failure("echo", arguments{}, typ, tool.Unsent)
	}
}

func TestAMissingScopeIsNamed(t *testing.T) {
	challenge := func(code int, header string) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("WWW-Authenticate", header)
			w.WriteHeader(code)
		}
	}
	s := connect(t, httpUpstream(t, &fake{before: func(w http.ResponseWriter, r *http.Request, m message) bool {
		if m.Method == mcpwire.CallTool {
			challenge(403, `Bearer error="insufficient_scope", scope="files:read files:write"`)(w, r)
		}
		return m.Method == mcpwire.CallTool
	}}))
	contains(t, s.failure("echo", arguments{}, tool.Auth, tool.Refused).Detail, "files:read files:write")
}

func TestSilentNoticeStreamHoldsUpNothing(t *testing.T) {
	s := connect(t, httpUpstream(t, &fake{before: func(_ http.ResponseWriter, r *http.Request, _ message) bool {
		if r.Method == http.MethodGet {
			<-r.Context().Done()
		}
		return false
	}}))
	s.value("echo", arguments{})
}

func TestTheWaitStartsAgainAfterAStreamThatLasted(t *testing.T) {
	next := (&Client{timing: defaultTiming}).newBackoff()
	for range 10 {
		next(0)
	}
	if short, long := next(time.Second), next(time.Minute); short < 5*time.Second || long > time.Second {
		t.Errorf("it waits %v after a short one, and %v after a long one", short, long)
	}
}

func TestAReplyNeedNotBeTidy(t *testing.T) {
	deep := strings.Repeat("[", 2000) + strings.Repeat("]", 2000)
	for reply, want := range map[string]string{
		`{"jsonrpc":"2.0","id":ID.0,"result":{"structuredContent":1}}`:            "1",
		`{"jsonrpc":"2.0","id":ID,"error":null,"result":{"structuredContent":2}}`: "2",
		`{"jsonrpc":"2.0","id":ID,"result":{"structuredContent":3}} done`:         "3",
		`{"jsonrpc":"2.0","id":ID,"result":{"structuredContent":` + deep + `}}`:   deep,
	} {
		s := connect(t, httpUpstream(t, &fake{before: func(w http.ResponseWriter, _ *http.Request, m message) bool {
			if m.Method == mcpwire.CallTool {
				io.WriteString(w, strings.Replace(reply, "ID", string(m.ID), 1))
			}
			return m.Method == mcpwire.CallTool
		}}))
		equal(t, "result", s.value("echo", arguments{}), want)
	}
}

func TestHangingUpSparesTheSession(t *testing.T) {
	server := &fake{}
	s := connect(t, httpUpstream(t, server))
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		for server.runs.Load() == 0 && ctx.Err() == nil {
			time.Sleep(time.Millisecond)
		}
		cancel()
	}()
	_, failure := s.send(ctx, "hang", arguments{}, nil)
	wantFailure(t, failure, tool.Transient, tool.Uncertain)
	s.value("echo", arguments{})
	equal(t, "sessions", server.session.Load(), 1)
}

func TestHeaders(t *testing.T) {
	var call, end atomic.Value
	s := connect(t, httpUpstream(t, &fake{before: func(_ http.ResponseWriter, r *http.Request, m message) bool {
		if m.Method == mcpwire.CallTool {
			call.Store(r.Header)
		} else if r.Method == http.MethodDelete {
			end.Store(r.Header)
		}
		return false
	}}))
	write := &catalog.Tool{RemoteName: "echo", Policy: config.Policy{IdempotencyHeader: "Idempotency-Key"}}
	request, _ := s.Prepare(write, upstream.Input{Client: s.caller, Arguments: []byte("{}"), IdempotencyKey: "k1"})
	request.Send(t.Context(), tool.Trace{Parent: "00-1-2-01"})
	for name, want := range map[string]string{
		"Idempotency-Key": "k1", "Traceparent": "00-1-2-01", "X-Api-Key": secret, mcpwire.SessionHeader: "1", mcpwire.RevisionHeader: "2025-03-26",
	} {
		equal(t, name, call.Load().(http.Header).Get(name), want)
	}
	s.Close()
	equal(t, "the session that was ended", end.Load().(http.Header).Get(mcpwire.SessionHeader), "1")
}

func TestHandshakeFollowsRedirectsWithinTheOrigin(t *testing.T) {
	mux := http.NewServeMux()
	mux.Handle("/mcp", http.RedirectHandler("/mcp/", http.StatusTemporaryRedirect))
	mux.Handle("/mcp/", &fake{})
	connect(t, httpUpstream(t, mux)).value("echo", arguments{})

	other := httpUpstream(t, http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("another origin was reached") }))
	s := connect(t, httpUpstream(t, http.RedirectHandler(other.URL.String(), http.StatusTemporaryRedirect)))
	contains(t, s.Problem(), "307")
}

func TestACallFollowsARedirectThatKeepsItsMethod(t *testing.T) {
	for _, code := range []int{http.StatusTemporaryRedirect, http.StatusPermanentRedirect} {
		other := httpUpstream(t, http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("another origin was reached") }))
		server := &fake{before: func(w http.ResponseWriter, r *http.Request, m message) bool {
			equal(t, "key", r.Header.Get("X-Api-Key"), secret)
			to := map[string]string{"echo": "/moved", "away": other.URL.String()}[m.Params.Name]
			if to == "" || r.URL.Path == to {
				return false
			}
			http.Redirect(w, r, to, code)
			return true
		}}
		s := connect(t, httpUpstream(t, server))
		equal(t, "result", s.value("echo", map[string]int{"n": 1}), `{"n":1}`)
		_, failure := s.send(t.Context(), "away", arguments{}, nil)
		contains(t, failure.Cause+failure.Detail, other.URL.String())
		equal(t, "runs", server.runs.Load(), 1)
	}
}

func TestReadsKeepTheirConnection(t *testing.T) {
	t.Parallel()
	for _, events := range []bool{false, true} {
		addresses := make(chan string, 2)
		s := connect(t, httpUpstream(t, &fake{events: events, before: func(_ http.ResponseWriter, r *http.Request, m message) bool {
			if m.Method == mcpwire.CallTool {
				addresses <- r.RemoteAddr
			}
			return false
		}}))
		read := &catalog.Tool{Tool: tool.Tool{Effect: tool.Read}, RemoteName: "echo"}
		for _, pause := range []time.Duration{300 * time.Millisecond, 1100 * time.Millisecond} { // a write's connection may idle for a second
			time.Sleep(pause)
			request, _ := s.Prepare(read, upstream.Input{Client: s.caller, Arguments: []byte("{}")})
			request.Send(t.Context(), tool.Trace{})
		}
		equal(t, "the second read's address", <-addresses, <-addresses)
	}
}

func TestABlipDoesNotFailTheSingleClientsHandshake(t *testing.T) {
	for blips, fails := range map[int32]bool{2: false, 100: true} {
		var handshakes atomic.Int32
		u := httpUpstream(t, &fake{before: func(w http.ResponseWriter, _ *http.Request, m message) bool {
			down := m.Method == mcpwire.Initialize && handshakes.Add(1) <= blips
			if down {
				w.WriteHeader(http.StatusBadGateway)
			}
			return down
		}})
		u.MCP.SingleClient = true
		s := connect(t, u, func(t *timing) { t.attach = 0; t.minBackoff = 50 * time.Millisecond })
		err := s.For(s.caller, "", "").Attach(t.Context(), &tool.Peer{Revision: mcpwire.LastWithSessions})
		equal(t, "failed", err != nil, fails)
	}
}

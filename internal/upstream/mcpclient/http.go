package mcpclient

import (
	"bytes"
	"context"
	"maps"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"toolproxy/internal/mcpwire"
	"toolproxy/internal/tool"
	"toolproxy/internal/upstream"
)

// httpLink is streamable HTTP, or the older HTTP+SSE, in which all replies come on one stream.
type httpLink struct {
	session      *session
	oldTransport bool
	endpoint     atomic.Pointer[url.URL]
	id           atomic.Value // a string: the session's, or empty
}

// openHTTP gives the session its link.
func (s *session) openHTTP(oldTransport bool) *failed {
	l := &httpLink{session: s, oldTransport: oldTransport}
	l.endpoint.Store(s.client.config.URL)
	l.id.Store("")
	if s.link = l; oldTransport {
		return l.openOldStream()
	}
	return nil
}

func (l *httpLink) holdsState() bool { return l.oldTransport || l.id.Load() != "" }

func (l *httpLink) send(x *exchange) {
	request, a := l.newRequest(x.ctx, http.MethodPost, x.encode()), x.attempt
	if a != nil {
		for name, value := range a.traceFields {
			request.Header.Set(name, value)
		}
		if name := a.tool.IdempotencyHeader; name != "" && a.input.IdempotencyKey != "" {
			// Under its usual spelling, Idempotency-Key makes net/http resend a POST unasked.
			request.Header[strings.ToLower(name)] = []string{a.input.IdempotencyKey}
		}
	}
	if l.session.sessionless() {
		l.session.setRoutingHeaders(request.Header, x)
	}
	response, wasSent, err := l.do(request, x.credentials, a != nil && a.tool.Effect != tool.Read) //nolint:bodyclose // each case below closes it
	if wasSent {
		x.state.Store(sent)
	}
	if err != nil {
		x.fail(err)
		return
	}
	if x.method == mcpwire.Initialize || x.method == mcpwire.Discover {
		l.settleAt(request.URL, response)
	}
	switch {
	case response.StatusCode/100 != 2:
		x.refuse(l.refusal(response, x.credentials, a))
	case l.oldTransport:
		response.Body.Close()
	case isEventStream(response):
		go l.readReplyStream(x, response.Body)
	default:
		l.readReply(x, response)
	}
}

// settleAt takes the session's id from the handshake, and stays where that was
// redirected to, such as from /mcp to /mcp/.
func (l *httpLink) settleAt(asked *url.URL, response *http.Response) {
	if !l.session.sessionless() {
		l.id.Store(response.Header.Get(mcpwire.SessionHeader))
	}
	moved := *asked
	moved.Path, moved.RawPath = response.Request.URL.Path, response.Request.URL.RawPath
	l.endpoint.Store(&moved)
}

func (l *httpLink) tell(message []byte) {
	l.sendAndForget(l.session.alive, l.session.client.timing.request, http.MethodPost, message)
}

func (l *httpLink) close() {
	if l.id.Load() != "" {
		l.sendAndForget(context.Background(), 2*l.session.client.timing.grace, http.MethodDelete, nil)
	}
}

func (l *httpLink) sendAndForget(ctx context.Context, timeout time.Duration, method string, body []byte) {
	if l.session.lost.Load() {
		return // a restarted server may have given this session's id to the next one
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	// As a write, it gets a connection that is not about to be closed for idleness.
	if response, _, err := l.do(l.newRequest(ctx, method, body), l.session.client.credentials.Load(), method == http.MethodPost); err == nil {
		response.Body.Close()
	}
}

func (l *httpLink) newRequest(ctx context.Context, method string, body []byte) *http.Request {
	request, _ := http.NewRequestWithContext(ctx, method, l.endpoint.Load().String(), bytes.NewReader(body)) // the URL has been parsed before
	switch method {
	case http.MethodPost:
		request.Header.Set("Content-Type", "application/json")
		request.Header.Set("Accept", "application/json, "+mcpwire.EventStream)
	case http.MethodGet:
		request.Header.Set("Accept", mcpwire.EventStream)
	}
	if revision := l.session.revision.Load().(string); revision != "" {
		request.Header.Set(mcpwire.RevisionHeader, revision)
	}
	if id := l.id.Load().(string); id != "" {
		request.Header.Set(mcpwire.SessionHeader, id)
	}
	return request
}

// do sends a request with its caller's credentials and the connection's cookies,
// and follows a 307 or 308 within the origin. wasSent is about the last request,
// since one that was redirected has not run.
func (l *httpLink) do(request *http.Request, with *credentials, isWrite bool) (response *http.Response, wasSent bool, err error) {
	c := l.session.client
	hop := func(r *http.Request) (response *http.Response, err error) {
		r = r.Clone(r.Context())
		maps.Copy(r.Header, with.config.Header)
		r.URL.RawQuery = upstream.WithQuery(r.URL.RawQuery, with.config.Query)
		for _, cookie := range c.cookies.Cookies(r.URL) {
			r.AddCookie(cookie)
		}
		if response, wasSent, err = c.pool.transport.Exchange(r, isWrite); err != nil {
			return nil, err
		}
		c.cookies.SetCookies(r.URL, response.Cookies())
		with.refused.Store(response.StatusCode == http.StatusUnauthorized && c.config.ActsForUsers())
		return response, nil
	}
	response, err = upstream.Redirects{KeepMethod: true}.Do(upstream.RoundTripFunc(hop), request)
	return response, wasSent, err
}

package mcpclient

import (
	"bytes"
	"context"
	"maps"
	"net/http"
	"net/url"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"toolproxy/internal/upstream"
)

const (
	sessionHeader  = "Mcp-Session-Id"
	revisionHeader = "Mcp-Protocol-Version"
	eventStream    = "text/event-stream"
	// maxCookies stops a server that names a new cookie in each reply.
	maxCookies = 100
)

// httpLink is streamable HTTP, or the older HTTP+SSE, in which all replies come on one stream.
type httpLink struct {
	session      *session
	oldTransport bool
	endpoint     atomic.Pointer[url.URL]
	id           atomic.Value // a string: the session's, or empty
}

func newHTTPLink(s *session, oldTransport bool) *httpLink {
	l := &httpLink{session: s, oldTransport: oldTransport}
	l.endpoint.Store(s.client.config.URL)
	l.id.Store("")
	return l
}

func (l *httpLink) holdsState() bool { return l.oldTransport || l.id.Load() != "" }

func (l *httpLink) send(x *exchange) {
	request := l.newRequest(x.ctx, http.MethodPost, *x.unsent.Swap(nil))
	if x.attempt != nil {
		maps.Copy(request.Header, x.attempt.header)
	}
	if l.session.sessionless() {
		l.session.setRoutingHeaders(request.Header, x)
	}
	response, sent, err := l.do(request, x.credentials, x.isWrite()) //nolint:bodyclose // each case below closes it
	if x.sent.Store(sent); err != nil {
		x.fail(err)
		return
	}
	if x.method == initialize || x.method == discover {
		l.settleAt(request.URL, response)
	}
	switch {
	case response.StatusCode/100 != 2:
		x.answer(l.refusal(x, response))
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
		l.id.Store(response.Header.Get(sessionHeader))
	}
	moved := *asked
	moved.Path, moved.RawPath = response.Request.URL.Path, response.Request.URL.RawPath
	l.endpoint.Store(&moved)
}

func (l *httpLink) tell(message jsonrpc.Message) {
	l.sendAndForget(l.session.alive, l.session.client.timing.request, http.MethodPost, encode(message))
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
		request.Header.Set("Accept", "application/json, "+eventStream)
	case http.MethodGet:
		request.Header.Set("Accept", eventStream)
	}
	if revision := l.session.revision.Load().(string); revision != "" {
		request.Header.Set(revisionHeader, revision)
	}
	if id := l.id.Load().(string); id != "" {
		request.Header.Set(sessionHeader, id)
	}
	return request
}

// do sends a request with its caller's credentials and the connection's cookies,
// and follows a 307 or 308 within the origin. sent is about the last request,
// since one that was redirected has not run.
func (l *httpLink) do(request *http.Request, with *credentials, isWrite bool) (response *http.Response, sent bool, err error) {
	c := l.session.client
	hop := func(r *http.Request) (response *http.Response, err error) {
		r = r.Clone(r.Context())
		maps.Copy(r.Header, with.config.Header)
		r.URL.RawQuery = upstream.WithQuery(r.URL.RawQuery, with.config.Query)
		cookies := c.cookies.Cookies(r.URL)
		for _, cookie := range cookies {
			r.AddCookie(cookie)
		}
		if response, sent, err = c.pool.transport.Exchange(r, isWrite); err != nil {
			return nil, err
		}
		if len(cookies) < maxCookies {
			c.cookies.SetCookies(r.URL, response.Cookies())
		}
		with.refused.Store(response.StatusCode == http.StatusUnauthorized && c.config.ActsForUsers())
		return response, nil
	}
	response, err = upstream.Redirects{KeepMethod: true}.Do(upstream.RoundTripFunc(hop), request)
	return response, sent, err
}

package upstream

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/url"
	"time"

	"toolproxy/internal/config"
	"toolproxy/internal/route"
	"toolproxy/internal/signin"
	"toolproxy/internal/tool"
)

const (
	maxIdleConnections = 1024 // an upstream's max_concurrency keeps the real number lower
	idleTimeout        = 50 * time.Second
	maxReplyHeaders    = 256 << 10
	// connectTimeout bounds the dial, and then the TLS handshake. It leaves time
	// for a second name server, which is asked after five seconds.
	connectTimeout = 8 * time.Second
	// A connection is probed after this much silence, and given up if it then
	// answers nothing for probeTimeout. Probes also keep a NAT from forgetting it.
	probeAfter   = 10 * time.Second
	probeTimeout = 15 * time.Second
)

var errForeignOrigin = errors.New("the request is not for the upstream's own origin")

// Transport reaches one upstream's origin, with its CA and credentials. It
// follows no redirect, and never sends a request twice unasked.
type Transport struct {
	config        *config.Upstream
	tokens        *tokenSource // nil if the upstream takes none
	signIn        *signIn      // nil unless they come from one
	reads, writes *pool
}

// NewTransport returns the Transport for an upstream that has a URL.
func NewTransport(u *config.Upstream, o Options) *Transport {
	// Writes keep to HTTP/1. Over HTTP/2, net/http sends a request again after
	// some stream resets, in a loop that nothing can stop.
	writes := newConnections(u)
	writes.Protocols = new(http.Protocols)
	writes.Protocols.SetHTTP1(true)
	t := &Transport{config: u, reads: newPool(newConnections(u)), writes: newPool(writes)}
	if u.OAuth2 != nil {
		t.tokens = newTokenSource(newClientCredentials(u, o.Redactor))
	} else if u.SignsIn() {
		t.signIn = newSignIn(u, o.Redactor)
		t.tokens = newTokenSource(t.signIn)
	}
	return t
}

func newConnections(u *config.Upstream) *http.Transport {
	return &http.Transport{
		Proxy:                  http.ProxyFromEnvironment,
		OnProxyConnectResponse: tunnelRefusal,
		DialContext:            dial,
		TLSHandshakeTimeout:    connectTimeout,
		TLSClientConfig:        &tls.Config{RootCAs: u.RootCAs},
		ForceAttemptHTTP2:      true,
		HTTP2:                  &http.HTTP2Config{SendPingTimeout: probeAfter, PingTimeout: probeTimeout},
		MaxIdleConnsPerHost:    maxIdleConnections,
		IdleConnTimeout:        idleTimeout,
		MaxResponseHeaderBytes: maxReplyHeaders,
	}
}

func dial(ctx context.Context, network, address string) (net.Conn, error) {
	const probes = 5
	dialer := net.Dialer{
		Timeout:         connectTimeout,
		KeepAliveConfig: net.KeepAliveConfig{Enable: true, Idle: probeAfter, Interval: probeTimeout / probes, Count: probes},
	}
	conn, err := dialer.DialContext(ctx, network, address)
	if socket, ok := conn.(*net.TCPConn); ok {
		return watch(socket), nil
	}
	return conn, err
}

// unpooled is for requests so rare that a kept connection would mostly be a dead one.
func unpooled(u *config.Upstream) *http.Transport {
	transport := newConnections(u)
	transport.DisableKeepAlives = true
	return transport
}

// tunnelRefusal says why an HTTPS_PROXY would not connect. net/http's own error
// holds only the status's words.
func tunnelRefusal(_ context.Context, _ *url.URL, _ *http.Request, reply *http.Response) error {
	failure := tool.Failure{Type: tool.Unknown, Delivery: tool.Unsent, Rule: "network: HTTPS_PROXY"}
	switch status := reply.StatusCode; {
	case status == http.StatusOK:
		return nil
	case status == http.StatusProxyAuthRequired, status == http.StatusUnauthorized, status == http.StatusForbidden:
		failure.Type = tool.Auth
	case status >= 500, status == http.StatusRequestTimeout, status == http.StatusTooManyRequests:
		failure.Type = tool.Transient
	}
	failure.Cause = fmt.Sprintf("the proxy that HTTPS_PROXY names would not connect: HTTP %d %s", reply.StatusCode, http.StatusText(reply.StatusCode))
	return unsentError{failure}
}

// RoundTrip is Exchange as an http.RoundTripper. It takes every request for a write.
func (t *Transport) RoundTrip(r *http.Request) (*http.Response, error) {
	reply, _, err := t.Exchange(r, true)
	return reply, err
}

// Exchange is Send, but adds the configured headers and query too. A request that is
// refused for its token has not run, so it is sent again after a renewal or a sign-in.
func (t *Transport) Exchange(r *http.Request, isWrite bool) (reply *http.Response, sent bool, err error) {
	if !route.SameOrigin(r.URL, t.config.URL) {
		return nil, false, errForeignOrigin
	}
	r = r.Clone(r.Context())
	maps.Copy(r.Header, t.config.Header)
	r.Host = t.config.Header.Get("Host")
	r.URL.RawQuery = WithQuery(r.URL.RawQuery, t.config.Query)
	renewals, signIns := 1, 0
	if t.signIn != nil {
		renewals, signIns = 2, 2 // the first new token may be one that another process has since replaced
	}
	for {
		reply, token, sent, err := t.sendWithToken(r, isWrite)
		if err != nil || t.tokens == nil {
			return reply, sent, err
		}
		switch {
		case reply.StatusCode == http.StatusUnauthorized && renewals > 0 && t.tokens.discard(token):
			renewals--
			_ = reply.Body.Close()
		case signIns > 0 && t.signIn.isAskedFor(r.Context(), reply, token):
			signIns--
			if err := t.signIn.await(r, reply, token, signIns > 0); err != nil {
				return nil, sent, err
			}
		default:
			return reply, sent, nil
		}
		if r, err = rewound(r); err != nil {
			return nil, false, err
		}
	}
}

// Send adds the token, if any, and drops that token if it is refused. It reports
// whether any of the request may have left.
func (t *Transport) Send(r *http.Request, isWrite bool) (reply *http.Response, sent bool, err error) {
	reply, token, sent, err := t.sendWithToken(r, isWrite)
	if err == nil && t.tokens != nil && reply.StatusCode == http.StatusUnauthorized {
		t.tokens.discard(token)
	}
	return reply, sent, err
}

func (t *Transport) sendWithToken(r *http.Request, isWrite bool) (reply *http.Response, token signin.Token, sent bool, err error) {
	if t.tokens != nil {
		if token, err = t.tokens.get(r.Context()); err != nil {
			return nil, token, false, err
		}
	}
	if token.Value != "" {
		r = r.Clone(r.Context())
		r.Header.Set("Authorization", "Bearer "+token.Value)
	}
	reply, sent, err = t.sendOnce(r, isWrite)
	return reply, token, sent, err
}

// Close frees the connections, once a token that is on its way has been saved.
func (t *Transport) Close() {
	if t.signIn != nil && t.signIn.browser != nil {
		t.signIn.browser.Close()
	}
	if t.tokens != nil {
		t.tokens.close()
	}
	t.reads.current.Load().CloseIdleConnections()
	t.writes.current.Load().CloseIdleConnections()
}

// rewound returns a copy of r whose body starts again.
func rewound(r *http.Request) (*http.Request, error) {
	again := *r
	if r.Body == nil || r.Body == http.NoBody {
		return &again, nil
	}
	if r.GetBody == nil {
		return nil, io.ErrUnexpectedEOF
	}
	body, err := r.GetBody()
	again.Body = body
	return &again, err
}

// WithQuery adds the configured values that an encoded query lacks.
func WithQuery(query string, configured url.Values) string {
	present, _ := url.ParseQuery(query) // what does not parse is passed on as it is
	missing := maps.Clone(configured)
	maps.DeleteFunc(missing, func(name string, _ []string) bool { return present.Has(name) })
	return route.JoinQueries(query, missing.Encode())
}

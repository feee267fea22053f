package server

import (
	"cmp"
	"errors"
	"io"
	"net/http"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"time"

	"toolproxy/internal/buffer"
	"toolproxy/internal/config"
	"toolproxy/internal/redact"
	"toolproxy/internal/route"
	"toolproxy/internal/tool"
	"toolproxy/internal/upstream"
)

const passthroughPrefix = "/v1/http/"

// uploadHead is how much is kept of a request that is too large to keep whole. It is
// more than a connection buffers, so a dead one shows before the rest is touched.
const uploadHead = 64 << 10

// passThrough serves /v1/http/NAME/…, for every method.
func (s *Server) passThrough(w http.ResponseWriter, r *http.Request) *refusal {
	client, key, refused := s.authorize(w, r, forSDKs)
	if refused != nil {
		return refused
	}
	request := passedTarget(r, key)
	if !slices.ContainsFunc(s.Proxy.Config().Upstreams, func(u *config.Upstream) bool { return u.Name == request.Upstream && u.Passthrough }) {
		return refuse(http.StatusNotFound, "There is no upstream %.64q with passthrough: on.", request.Upstream)
	}
	if r.Method == http.MethodConnect || r.Method == http.MethodTrace { // a TRACE would echo the credentials
		return refuse(http.StatusMethodNotAllowed, "CONNECT and TRACE are not passed through.")
	}
	call := tool.Call{HTTP: request, Session: r.Header.Get("X-Session-Id")}
	if refused := s.completeCall(r, client, &call); refused != nil {
		return refused
	}
	lease, refused := s.readPassedBody(w, r, request)
	if refused != nil {
		return refused
	}
	defer lease.Release()
	if holdsKey(strings.TrimPrefix(r.URL.Path, passthroughPrefix+request.Upstream), key) || redact.Holds(request.Body, key) {
		return refuse(http.StatusBadRequest, "The request's path or body holds the proxy's own key, which is never passed on. Send the key in a header.")
	}

	// The relay takes care of hop-by-hop headers, flushing and trailers. Its transport is the call.
	relay := httputil.ReverseProxy{
		Rewrite: func(p *httputil.ProxyRequest) { s.dropOwnHeaders(p.Out.Header, key) },
		Transport: upstream.RoundTripFunc(func(out *http.Request) (*http.Response, error) {
			request.Header = out.Header
			outcome := s.Proxy.Invoke(r.Context(), call)
			if own := outcome.HTTP; own != nil && (!own.Streamed || own.Stream != nil) {
				return s.passedReply(w, r, &outcome), nil
			}
			refused = s.answerItself(w, &outcome)
			return nil, errAnswered
		}),
		ErrorHandler: func(_ http.ResponseWriter, _ *http.Request, err error) {
			if !errors.Is(err, errAnswered) { // the relay has one check of its own
				refused = refuse(http.StatusBadRequest, "The request's Upgrade header is not valid.")
			}
		},
		BufferPool: copyBuffers{},
		ErrorLog:   s.errorLog,
	}
	relay.ServeHTTP(w, r)
	return refused
}

var errAnswered = errors.New("the proxy has answered by itself")

// passedTarget reads where a request is going.
func passedTarget(r *http.Request, key string) *tool.HTTPRequest {
	// EscapedPath would escape a path afresh, and so undo its %2F, if it holds a character such as |.
	written := route.Escape(cmp.Or(r.URL.RawPath, r.URL.EscapedPath()), "\"#<>\\^`{|} ")
	rest := strings.TrimPrefix(written, passthroughPrefix)
	segment, _, _ := strings.Cut(rest, "/")
	name, _ := url.PathUnescape(segment)
	return &tool.HTTPRequest{
		Upstream: name, Base: ownAddress(r) + passthroughPrefix + segment, Method: r.Method, Caller: r.Context(),
		Path: rest[len(segment):], Query: strings.ReplaceAll(queryWithoutKey(r.URL.RawQuery, key), "#", "%23"),
	}
}

// ownAddress is the proxy's address as the caller knows it.
func ownAddress(r *http.Request) string {
	first := func(name string) string {
		value, _, _ := strings.Cut(r.Header.Get(name), ",")
		return strings.TrimSpace(value)
	}
	return cmp.Or(first("X-Forwarded-Proto"), "http") + "://" + cmp.Or(first("X-Forwarded-Host"), r.Host) + strings.TrimRight(first("X-Forwarded-Prefix"), "/")
}

// readPassedBody keeps the body, or only its start if it is over limits.max_request_bytes.
func (s *Server) readPassedBody(w http.ResponseWriter, r *http.Request, request *tool.HTTPRequest) (lease buffer.Lease, refused *refusal) {
	if r.ContentLength == 0 {
		return lease, nil
	}
	limit, declared := s.limits().MaxRequestBytes, r.ContentLength
	if declared > limit {
		limit, declared = uploadHead, -1
	}
	request.Body, lease, refused = s.readWithin(r, declared, limit)
	if refused == nil || refused.status != http.StatusRequestEntityTooLarge {
		return lease, refused
	}
	control := http.NewResponseController(w)
	_ = control.EnableFullDuplex() // the upstream may answer before it has read it all
	request.Length, request.Rest = r.ContentLength, paced(r.Body, control.SetReadDeadline, s.limits().RequestTimeout)
	room := s.requests.Hold(r.Context())
	room.Cover(int64(len(request.Body)))
	return lease, nil
}

// paced puts a deadline off each time that source brings more, so that only a stall meets it.
func paced(source io.Reader, setDeadline func(time.Time) error, stall time.Duration) io.Reader {
	return &buffer.Watched{Reader: source, After: func(err error) {
		if err == nil {
			_ = setDeadline(time.Now().Add(stall))
		}
	}}
}

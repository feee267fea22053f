package server

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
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
	"toolproxy/internal/tool"
	"toolproxy/internal/upstream"
)

const passthroughPrefix = "/v1/http/"

// uploadHead is how much is kept of a request that is too large to keep whole. It is
// more than a connection buffers, so a dead one shows before the rest is touched.
const uploadHead = 64 << 10

// passThrough serves /v1/http/NAME/…, for every method.
func (s *Server) passThrough(w http.ResponseWriter, r *http.Request) {
	key := s.keyFromSDK(r)
	shown := r
	if key != "" && presentedKey(r, false) != key { // the guard looks for it in one place
		shown = r.Clone(r.Context())
		shown.Header.Set("Authorization", "Bearer "+key)
	}
	s.forClients(func(w http.ResponseWriter, _ *http.Request, client *tool.Client) { s.pass(w, r, client, key) })(w, shown)
}

func (s *Server) pass(w http.ResponseWriter, r *http.Request, client *tool.Client, key string) {
	request, ok := s.passedTarget(w, r, key)
	// Unlike on other routes, ?session is the upstream's.
	call, bare := tool.Call{HTTP: request}, &http.Request{Header: r.Header, URL: &url.URL{}}
	if !ok || !s.completeCall(w, bare, client, &call) {
		return
	}
	lease, ok := s.readPassedBody(w, r, request)
	if !ok {
		return
	}
	defer lease.Release()
	if holdsKey(request.Path, key) || len(key) >= redact.MinLength && bytes.Contains(request.Body, []byte(key)) {
		s.refuse(w, http.StatusBadRequest, "The request's path or body holds the proxy's own key, which is never passed on. Send the key in a header.")
		return
	}

	var outcome tool.Outcome
	relay := httputil.ReverseProxy{
		Rewrite: func(p *httputil.ProxyRequest) { s.dropOwnHeaders(p.Out.Header, key) },
		Transport: upstream.RoundTripFunc(func(out *http.Request) (*http.Response, error) {
			request.Header = out.Header
			outcome = s.Proxy.Invoke(r.Context(), call)
			return s.passedReply(w, r, &outcome)
		}),
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) { s.answerItself(w, &outcome, err) },
		BufferPool:   copyBuffers{},
		ErrorLog:     s.errorLog,
	}
	relay.ServeHTTP(w, r)
}

// passedTarget reads where a request is going. If it returns false, it has refused the request.
func (s *Server) passedTarget(w http.ResponseWriter, r *http.Request, key string) (*tool.HTTPRequest, bool) {
	// EscapedPath would escape a path afresh, and so undo its %2F, if it holds a character such as |.
	written := escapeBytes(cmp.Or(r.URL.RawPath, r.URL.EscapedPath()), "\"#<>\\^`{|} ")
	rest := strings.TrimPrefix(written, passthroughPrefix)
	segment, _, _ := strings.Cut(rest, "/")
	name, _ := url.PathUnescape(segment)
	if !slices.ContainsFunc(s.Proxy.Config().Upstreams, func(u *config.Upstream) bool { return u.Name == name && u.Passthrough }) {
		s.refuse(w, http.StatusNotFound, fmt.Sprintf("There is no upstream %.64q with passthrough: on.", name))
		return nil, false
	}
	if r.Method == http.MethodConnect || r.Method == http.MethodTrace { // a TRACE would echo the credentials
		s.refuse(w, http.StatusMethodNotAllowed, "CONNECT and TRACE are not passed through.")
		return nil, false
	}
	return &tool.HTTPRequest{
		Upstream: name, Base: ownAddress(r) + passthroughPrefix + segment, Method: r.Method, Caller: r.Context(),
		Path: rest[len(segment):], Query: strings.ReplaceAll(queryWithoutKey(r.URL.RawQuery, key), "#", "%23"),
	}, true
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
func (s *Server) readPassedBody(w http.ResponseWriter, r *http.Request, request *tool.HTTPRequest) (lease buffer.Lease, ok bool) {
	if r.ContentLength == 0 {
		return lease, true
	}
	limits := &s.Proxy.Config().Limits
	limit, declared := limits.MaxRequestBytes, r.ContentLength
	if declared > limit {
		limit, declared = uploadHead, -1
	}
	body, lease, err := s.readWithin(r, declared, limit)
	if request.Body = body; err != nil && !errors.Is(err, buffer.ErrTooLarge) {
		s.refuseBody(w, err)
		return lease, false
	}
	if err != nil {
		control := http.NewResponseController(w)
		_ = control.EnableFullDuplex() // the upstream may answer before it has read it all
		request.Length, request.Rest = r.ContentLength, &pacedReader{r.Body, func() { _ = control.SetReadDeadline(time.Now().Add(limits.RequestTimeout)) }}
		room := s.requests.Hold(r.Context())
		room.Cover(int64(len(body)))
	}
	return lease, true
}

// pacedReader calls moved after each read that is not the last, to put off a deadline.
type pacedReader struct {
	io.Reader
	moved func()
}

func (p *pacedReader) Read(into []byte) (int, error) {
	n, err := p.Reader.Read(into)
	if err == nil {
		p.moved()
	}
	return n, err
}

// escapeBytes percent-encodes the given characters, and all that is not printable ASCII.
func escapeBytes(text, also string) string {
	escaped := make([]byte, 0, 128)
	for _, c := range []byte(text) {
		if c < ' ' || c > '~' || strings.IndexByte(also, c) >= 0 {
			escaped = fmt.Appendf(escaped, "%%%02X", c)
		} else {
			escaped = append(escaped, c)
		}
	}
	return string(escaped)
}

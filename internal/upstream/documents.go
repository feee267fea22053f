package upstream

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"time"

	"toolproxy/internal/config"
	"toolproxy/internal/route"
	"toolproxy/internal/tool"
)

const (
	maxDocumentBytes = 64 << 20
	documentTimeout  = 30 * time.Second
)

// Documents fetches the files that describe an upstream. The upstream's
// credentials go only with a request to its own origin.
type Documents struct {
	own       *Transport
	anonymous *http.Transport
}

// NewDocuments returns the Documents of an upstream that has a URL. Of the
// options it uses only the Redactor.
func NewDocuments(u *config.Upstream, o Options) *Documents {
	return &Documents{own: NewTransport(u, o), anonymous: newConnections(u)}
}

// Close frees the connections.
func (d *Documents) Close() {
	d.own.Close()
	d.anonymous.CloseIdleConnections()
}

// DocumentError says why a document could not be fetched. It quotes no URL,
// since one may hold a key.
type DocumentError struct {
	cause     string
	temporary bool
}

func (e *DocumentError) Error() string { return e.cause }

// Temporary reports whether a later try may work with nothing changed.
func (e *DocumentError) Temporary() bool { return e.temporary }

// Get returns a document, and the address that redirects led to. Its error is
// a *DocumentError.
func (d *Documents) Get(ctx context.Context, address *url.URL) (data []byte, from *url.URL, err error) {
	return d.get(ctx, address, Redirects{AnyOrigin: !route.SameOrigin(address, d.own.config.URL)})
}

// GetPart is Get for an address that a document names. No redirect may lead
// out of its origin, or the document could have the proxy reach any host.
func (d *Documents) GetPart(ctx context.Context, address *url.URL) (data []byte, from *url.URL, err error) {
	return d.get(ctx, address, Redirects{})
}

func (d *Documents) get(ctx context.Context, address *url.URL, policy Redirects) (data []byte, from *url.URL, err error) {
	ctx, cancel := context.WithTimeout(ctx, documentTimeout)
	defer cancel()
	var transport http.RoundTripper = d.own
	if !route.SameOrigin(address, d.own.config.URL) {
		transport = d.anonymous
	}
	request := &http.Request{Method: http.MethodGet, URL: address, Header: http.Header{"Accept": {"application/json, application/yaml, */*;q=0.5"}}}
	reply, err := policy.Do(transport, request.WithContext(ctx))
	if err != nil {
		return nil, nil, unreachable(err)
	}
	defer reply.Body.Close()
	if reply.StatusCode != http.StatusOK {
		return nil, nil, policy.refusal(reply)
	}
	if data, err = io.ReadAll(io.LimitReader(reply.Body, maxDocumentBytes+1)); err != nil {
		return nil, nil, unreachable(err)
	}
	if len(data) > maxDocumentBytes {
		return nil, nil, &DocumentError{cause: fmt.Sprintf("it is over %d MiB", maxDocumentBytes>>20)}
	}
	return data, reply.Request.URL, nil
}

func unreachable(err error) error {
	failure := FailureOf(err, true)
	return &DocumentError{cause: failure.Cause, temporary: failure.Type != tool.Auth && failure.Type != tool.Unknown}
}

func (p Redirects) refusal(reply *http.Response) error {
	status := reply.StatusCode
	target, err := reply.Location()
	switch {
	case status/100 != 3 || err != nil:
		return &DocumentError{cause: fmt.Sprintf("HTTP %d", status), temporary: status >= 500 || status == http.StatusTooManyRequests || status == http.StatusRequestTimeout}
	case !p.AnyOrigin && !route.SameOrigin(target, reply.Request.URL):
		return &DocumentError{cause: "it redirects to another origin, where the upstream's credentials may not go; give that address instead"}
	}
	return &DocumentError{cause: "it redirects too often"}
}

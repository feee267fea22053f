// Package httpapi makes one attempt against an HTTP API.
package httpapi

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"maps"
	"net/http"
	"net/url"
	"strings"

	"toolproxy/internal/catalog"
	"toolproxy/internal/classify"
	"toolproxy/internal/config"
	"toolproxy/internal/tool"
	"toolproxy/internal/upstream"
	"toolproxy/internal/upstream/httpapi/route"
)

const jsonType = "application/json"

// API is an HTTP API.
type API struct {
	*upstream.Transport
	config   *config.Upstream
	base     *url.URL
	options  upstream.Options
	reserved route.Reserved
	basePath string // escaped
	query    string // the configured query, encoded
	// Most requests share one of these two, so neither is ever changed.
	plainHeader, jsonHeader http.Header
}

// New returns the HTTP API that u describes.
func New(u *config.Upstream, o upstream.Options) *API {
	return newAPI(u, o, upstream.NewTransport(u, o))
}

// forCaller returns the API with the credentials that came with a call, on the same connections.
func (h *API) forCaller(in upstream.Input) (*API, *tool.Failure) {
	own, failure := h.config.ForCaller(in.Client)
	if failure != nil || own == h.config {
		return h, failure
	}
	options := h.options
	options.Redactor = cmp.Or(in.Redactor, options.Redactor)
	return newAPI(own, options, h.Transport), nil
}

func newAPI(u *config.Upstream, o upstream.Options, transport *upstream.Transport) *API {
	header := http.Header{
		"User-Agent":      {"toolproxy/" + o.Version},
		"Accept":          {"application/json, */*;q=0.8"},
		"Accept-Encoding": {"gzip"},
	}
	maps.Copy(header, u.Header)
	return &API{
		base:        u.URL,
		config:      u,
		Transport:   transport,
		options:     o,
		reserved:    route.Reserved{Header: u.Header, Query: u.Query},
		basePath:    u.URL.EscapedPath(),
		query:       u.Query.Encode(),
		plainHeader: header,
		jsonHeader:  withContentType(header, jsonType),
	}
}

func withContentType(header http.Header, contentType string) http.Header {
	header = maps.Clone(header)
	if header["Content-Type"] == nil {
		header["Content-Type"] = []string{contentType}
	}
	return header
}

// Prepare builds the request of a call.
func (h *API) Prepare(t *catalog.Tool, in upstream.Input) (upstream.Request, *tool.Failure) {
	h, failure := h.forCaller(in)
	if failure != nil {
		return nil, failure
	}
	if in.HTTP != nil {
		return h.pass(t, in)
	}
	built, err := t.Route.WithKeptResults(in.KeptResult).Build(in.Tree, in.Arguments, h.reserved)
	if err != nil {
		return nil, tool.Invalid(err.Error())
	}
	r := &httpRequest{api: h, tool: t, arguments: in.Arguments, method: t.Route.Method, body: built.Body, header: h.headerFor(t, built)}
	r.url = url.URL{Scheme: h.base.Scheme, Host: h.base.Host, RawPath: h.basePath + built.Path, RawQuery: upstream.JoinQueries(built.Query, h.query)}
	if r.url.Path, err = url.PathUnescape(r.url.RawPath); err != nil {
		return nil, tool.Invalid("the tool's path is not a valid URL path")
	}
	if in.IdempotencyKey != "" {
		r.header = maps.Clone(r.header)
		delete(r.header, strings.ToLower(t.IdempotencyHeader)) // an imported tool may have it as a parameter
		r.header.Set(t.IdempotencyHeader, in.IdempotencyKey)
	}
	return r, nil
}

func (h *API) headerFor(t *catalog.Tool, built route.Request) http.Header {
	header := h.plainHeader
	if built.ContentType == jsonType {
		header = h.jsonHeader
	} else if built.ContentType != "" {
		header = withContentType(header, built.ContentType)
	}
	isMultipart := strings.HasPrefix(built.ContentType, "multipart/")
	// An upstream's Content-Type is meant for its usual bodies, which a file is not.
	isRaw := t.Route.Body == route.BinaryBody || t.Route.Body == route.TextBody && strings.Contains(header.Get("Content-Type"), "json")
	if len(built.Header) == 0 && len(t.Header) == 0 && !isMultipart && !isRaw {
		return header
	}
	header = maps.Clone(header)
	maps.Copy(header, built.Header)
	maps.Copy(header, t.Header)
	if built.Body != nil && (isMultipart || isRaw && t.Header["Content-Type"] == nil) {
		header.Set("Content-Type", built.ContentType) // only this one has a multipart body's boundary
	}
	return header
}

type httpRequest struct {
	api       *API
	tool      *catalog.Tool
	method    string
	url       url.URL
	header    http.Header
	body      []byte
	arguments []byte // for the classifier, which discounts a reply's echo of them
}

// Send implements Request.
func (r *httpRequest) Send(ctx context.Context, trace tool.Trace) (tool.Result, *tool.Failure) {
	reply, sent, err := r.exchange(r.build(ctx, trace))
	if err == nil {
		return r.read(ctx, reply)
	}
	if failure := upstream.TokenFailure(err); failure != nil {
		return tool.Result{}, failure
	}
	return tool.Result{}, classify.Network(err, sent)
}

// exchange reports whether any of the request may have left.
func (r *httpRequest) exchange(request *http.Request) (reply *http.Response, sent bool, err error) {
	isWrite := r.tool.Effect == tool.Write
	first, sent, err := r.api.Send(request, isWrite)
	if err != nil || first.StatusCode/100 != 3 {
		return first, sent, err
	}
	// Only a redirect pays for an http.Client, which copies every request.
	reply, err = upstream.Redirects{KeepMethod: r.tool.Effect != tool.Read}.Do(upstream.RoundTripFunc(func(hop *http.Request) (*http.Response, error) {
		if hop.Response == nil {
			return first, nil
		}
		hop.URL.RawQuery = upstream.WithQuery(hop.URL.RawQuery, r.api.reserved.Query)
		next, _, err := r.api.Send(hop, isWrite)
		return next, err
	}), request)
	return reply, true, err
}

func (r *httpRequest) build(ctx context.Context, trace tool.Trace) *http.Request {
	request := http.Request{Method: r.method, URL: &r.url, Header: r.header, Host: r.header.Get("Host")}
	if len(r.body) > 0 {
		request.GetBody = r.openBody
		request.Body, _ = r.openBody()
		request.ContentLength = int64(len(r.body))
	}
	if trace.Parent != "" {
		request.Header = maps.Clone(r.header)
		request.Header.Set("Traceparent", trace.Parent)
		if trace.State != "" {
			request.Header.Set("Tracestate", trace.State)
		}
	}
	return request.WithContext(ctx)
}

func (r *httpRequest) openBody() (io.ReadCloser, error) {
	return io.NopCloser(bytes.NewReader(r.body)), nil
}

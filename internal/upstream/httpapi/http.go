// Package httpapi makes one attempt against an HTTP API.
package httpapi

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"strings"

	"toolproxy/internal/catalog"
	"toolproxy/internal/config"
	"toolproxy/internal/route"
	"toolproxy/internal/tool"
	"toolproxy/internal/upstream"
)

const jsonType = "application/json"

// API is an HTTP API.
type API struct {
	*upstream.Transport
	config   *config.Upstream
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

func newAPI(u *config.Upstream, o upstream.Options, transport *upstream.Transport) *API {
	h := &API{Transport: transport, config: u, options: o, basePath: u.URL.EscapedPath(), query: u.Query.Encode()}
	h.reserved = route.Reserved{Header: u.Header, Query: u.Query}
	h.plainHeader = http.Header{"User-Agent": {"toolproxy/" + o.Version}, "Accept": {"application/json, */*;q=0.8"}, "Accept-Encoding": {"gzip"}}
	maps.Copy(h.plainHeader, u.Header)
	h.jsonHeader = http.Header{"Content-Type": {jsonType}}
	maps.Copy(h.jsonHeader, h.plainHeader)
	return h
}

// Prepare builds the request of a call.
func (h *API) Prepare(t *catalog.Tool, in upstream.Input) (upstream.Request, *tool.Failure) {
	own, failure := h.config.ForCaller(in.Client)
	if failure != nil {
		return nil, failure
	}
	if own != h.config { // credentials came with the call, which still uses the same connections
		options := h.options
		options.Redactor = cmp.Or(in.Redactor, options.Redactor)
		h = newAPI(own, options, h.Transport)
	}
	if in.HTTP != nil {
		return h.pass(t, in)
	}
	built, err := t.Route.WithKeptResults(in.KeptResult).Build(in.Tree, in.Arguments, h.reserved)
	if err != nil {
		return nil, tool.Invalid(err.Error())
	}
	r := &httpRequest{api: h, tool: t, arguments: in.Arguments, method: t.Route.Method, body: built.Body, header: h.headerFor(t, built), leftOut: built.LeftOut}
	if in.IdempotencyKey != "" {
		r.header = maps.Clone(r.header)
		delete(r.header, strings.ToLower(t.IdempotencyHeader)) // an imported tool may have it as a parameter
		r.header.Set(t.IdempotencyHeader, in.IdempotencyKey)
	}
	return r, r.setURL(built.Path, built.Query)
}

func (h *API) headerFor(t *catalog.Tool, built route.Request) http.Header {
	switch addsNone := len(built.Header) == 0 && len(t.Header) == 0; {
	case addsNone && built.ContentType == "":
		return h.plainHeader
	case addsNone && built.ContentType == jsonType && t.Route.Body == route.JSONBody:
		return h.jsonHeader
	}
	header := maps.Clone(h.plainHeader)
	maps.Copy(header, built.Header)
	// An upstream's Content-Type is meant for its usual bodies, which a file is not.
	isFile := t.Route.Body == route.BinaryBody || t.Route.Body == route.TextBody && strings.Contains(header.Get("Content-Type"), "json")
	if built.ContentType != "" && (isFile || header["Content-Type"] == nil) {
		header.Set("Content-Type", built.ContentType)
	}
	maps.Copy(header, t.Header)
	if strings.HasPrefix(built.ContentType, "multipart/") {
		header.Set("Content-Type", built.ContentType) // only this one has the body's boundary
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
	leftOut   []string
}

// setURL puts an escaped path and query after the upstream's own.
func (r *httpRequest) setURL(path, query string) *tool.Failure {
	base := r.api.config.URL
	r.url = url.URL{Scheme: base.Scheme, Host: base.Host, RawPath: r.api.basePath + path, RawQuery: route.JoinQueries(query, r.api.query)}
	var err error
	if r.url.Path, err = url.PathUnescape(r.url.RawPath); err != nil {
		return tool.Invalid("the path is not a valid URL path")
	}
	return nil
}

// Send implements Request.
func (r *httpRequest) Send(ctx context.Context, trace tool.Trace) (answer tool.Result, failure *tool.Failure) {
	if reply, sent, err := r.exchange(r.build(ctx, trace)); err == nil { //nolint:bodyclose // read closes it
		answer, failure = r.read(ctx, reply)
	} else {
		failure = upstream.FailureOf(err, sent)
	}
	if r.leftOut != nil {
		notice := fmt.Sprintf("These were not sent, since no argument may set them: %.200s.", strings.Join(r.leftOut, ", "))
		if answer.Notice = strings.TrimSpace(notice + " " + answer.Notice); failure != nil {
			failure.Notice = notice
		}
	}
	return answer, failure
}

// exchange follows redirects, and reports whether any of the request may have left.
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
		hop.URL.RawQuery = upstream.WithQuery(hop.URL.RawQuery, r.api.config.Query)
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

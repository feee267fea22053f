package httpapi

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"

	"toolproxy/internal/catalog"
	"toolproxy/internal/tool"
	"toolproxy/internal/upstream"
)

// passedRequest is a caller's own request, with the upstream's address and credentials.
type passedRequest struct {
	httpRequest
	caller *tool.HTTPRequest
	keyed  bool
	// These say that the caller's Rest has been touched, and that reading it has failed.
	started, broken atomic.Bool
}

func (h *API) pass(t *catalog.Tool, in upstream.Input) (upstream.Request, *tool.Failure) {
	r := &passedRequest{caller: in.HTTP, keyed: in.HTTP.Header["Idempotency-Key"] != nil}
	r.httpRequest = httpRequest{api: h, tool: t, method: in.HTTP.Method, body: in.HTTP.Body, header: h.passedHeader(t, in)}
	return r, r.setURL(in.HTTP.Path, h.withoutConfigured(in.HTTP.Query))
}

// passedHeader completes the request's header, which is the call's own copy.
func (h *API) passedHeader(t *catalog.Tool, in upstream.Input) http.Header {
	header := in.HTTP.Header
	// The caller's Content-Type and Accept stay, as they describe its own bytes and what it can read.
	ownType, ownAccept := header["Content-Type"] != nil, header["Accept"] != nil
	for _, configured := range []http.Header{h.config.Header, t.Header} {
		for name, values := range configured {
			if isOwn := name == "Content-Type" && ownType || name == "Accept" && ownAccept; !isOwn {
				delete(header, http.CanonicalHeaderKey(strings.ReplaceAll(name, "-", "_"))) // CGI takes it for the same
				header[name] = values
			}
		}
	}
	// If the caller has filled in the API's own header, that value stays.
	if name := t.IdempotencyHeader; in.IdempotencyKey != "" && (header.Get(name) == "" || strings.EqualFold(name, "Idempotency-Key")) {
		header.Set(name, in.IdempotencyKey)
	}
	header["Accept-Encoding"] = readableEncodings(header["Accept-Encoding"])
	return header
}

// readableEncodings leaves out those in which a reply could be neither classified nor masked.
func readableEncodings(accepted []string) []string {
	all := strings.Split(strings.Join(accepted, ","), ",")
	count := len(all)
	readable := slices.DeleteFunc(all, func(item string) bool {
		name, _, _ := strings.Cut(item, ";")
		return !slices.Contains([]string{"gzip", "deflate", "identity"}, strings.ToLower(strings.TrimSpace(name)))
	})
	switch len(readable) {
	case count:
		return accepted
	case 0:
		return []string{"identity"} // with none, net/http would ask for gzip
	default:
		return []string{strings.TrimSpace(strings.Join(readable, ","))}
	}
}

// withoutConfigured drops the fields of a query that the config supplies, and leaves the rest as written.
func (h *API) withoutConfigured(query string) string {
	if h.query == "" {
		return query
	}
	return strings.Join(slices.DeleteFunc(strings.Split(query, "&"), func(pair string) bool {
		name, _, _ := strings.Cut(pair, "=")
		name, _ = url.QueryUnescape(name)
		return name != "" && h.reserved.HasField(name)
	}), "&")
}

// Send implements Request. It follows no redirect, as that is for the caller to do.
func (r *passedRequest) Send(ctx context.Context, trace tool.Trace) (tool.Result, *tool.Failure) {
	// A stream outlasts its attempt, so the exchange has a context of its own.
	exchange, end := context.WithCancelCause(context.WithoutCancel(ctx))
	detach := context.AfterFunc(ctx, func() { end(context.Cause(ctx)) })
	request := r.build(exchange, trace)
	if r.caller.Rest != nil {
		request.GetBody = func() (io.ReadCloser, error) { return r.openUpload(ctx) }
		var err error
		if request.Body, err = request.GetBody(); err != nil {
			return tool.Result{}, &tool.Failure{Type: tool.Unknown, Cause: err.Error()}
		}
		request.ContentLength = r.caller.Length
	}
	reply, sent, err := r.api.Send(request, r.tool.Effect == tool.Write || r.caller.Rest != nil) //nolint:bodyclose // a stream is closed by its context
	if err != nil && r.broken.Load() {
		return tool.Result{}, &tool.Failure{Type: tool.InvalidRequest, Cause: "the request's body broke off"}
	} else if err != nil {
		return tool.Result{}, upstream.FailureOf(err, sent)
	}

	passed, plain, failure := r.receive(ctx, reply)
	if inTime := detach(); passed.IsStream() && inTime {
		passed.Abort = func() { end(nil) }
		context.AfterFunc(r.caller.Caller, passed.Abort)
	} else {
		_ = reply.Body.Close()
		if end(nil); passed.IsStream() { // the attempt has just ended, and its stream with it
			failure = r.unusable(context.Cause(ctx), reply.StatusCode)
		}
	}
	if failure != nil {
		return tool.Result{}, failure
	}
	return r.judge(reply, passed, plain)
}

var errSentOnce = errors.New("the request was too large to keep, so it cannot be sent again")

// openUpload may be called again until Rest has been touched, as after a connection that was found closed.
func (r *passedRequest) openUpload(attempt context.Context) (io.ReadCloser, error) {
	if r.started.Load() {
		return nil, errSentOnce
	}
	rest := readerFunc(func(p []byte) (int, error) {
		r.started.Store(true)
		n, err := r.caller.Rest.Read(p)
		r.broken.Store(err != nil && err != io.EOF) //nolint:errorlint // a wrapped EOF is a cut-off body
		upstream.RestartTimeout(attempt)
		return n, err
	})
	return io.NopCloser(io.MultiReader(bytes.NewReader(r.body), rest)), nil
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

package httpapi

import (
	"bytes"
	"cmp"
	"context"
	"hash/crc32"
	"io"
	"math/rand/v2"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"toolproxy/internal/buffer"
	"toolproxy/internal/classify"
	"toolproxy/internal/result"
	"toolproxy/internal/route"
	"toolproxy/internal/tool"
	"toolproxy/internal/upstream"
)

// A reply that is held whole can be classified, retried and replayed. One that is
// larger than maxHeld, or has not ended after holdTime, goes on as a stream.
const (
	maxHeld  = 1 << 20
	holdTime = 250 * time.Millisecond
	// readSize is the most that is read at once. A reply that declares less is always held.
	readSize = 16 << 10
)

var (
	eventTypes = regexp.MustCompile(`(?i)event-?stream|ndjson|jsonl|json-seq|stream\+json`)
	textTypes  = regexp.MustCompile(`(?i)^text/|json|[/+]xml|yaml|javascript|urlencoded|graphql`)
)

// receive makes the caller's reply. Plain is its whole body decompressed, or nil for a stream.
func (r *passedRequest) receive(ctx context.Context, reply *http.Response) (_ *tool.HTTPReply, plain []byte, _ *tool.Failure) {
	passed := &tool.HTTPReply{Status: reply.StatusCode, Header: r.replyHeader(reply.Header), Trailer: func() http.Header { return r.replyHeader(reply.Trailer) }}
	held, rest, err := r.hold(ctx, reply)
	if err != nil && reply.StatusCode < http.StatusBadRequest {
		return nil, nil, r.unusable(err, reply.StatusCode)
	} else if err != nil {
		passed.Header.Del("Content-Length") // a failure's status stands even if its body broke off
	}
	if rest == nil {
		if plain, err = r.keep(ctx, reply, passed, held); err == nil {
			return passed, plain, nil
		}
		rest = http.NoBody
	}
	passed.Streamed, passed.Stream = true, io.MultiReader(bytes.NewReader(held), rest)
	if redactor := r.api.options.Redactor; isText(reply.Header, held) && !redactor.IsEmpty() {
		if isCompressed(reply) {
			if passed.Stream, _, err = decompressed(reply, passed.Stream); err != nil {
				return nil, nil, r.unusable(err, reply.StatusCode)
			}
			passed.Header.Del("Content-Encoding")
			passed.Header.Del("Content-Length")
		}
		passed.Stream = redactor.Stream(passed.Stream, passed.Header["Content-Length"] != nil)
	}
	return passed, nil, nil
}

// hold reads the start of a body, before any of it goes on. Rest is nil if that is all of it.
func (r *passedRequest) hold(ctx context.Context, reply *http.Response) (held []byte, rest io.Reader, err error) {
	if reply.Body == http.NoBody || r.method == http.MethodHead {
		return nil, nil, nil
	}
	if reply.ContentLength >= 0 && reply.ContentLength < readSize {
		held, _, err = r.api.options.Replies.ReadRaw(ctx, reply.Body, reply.ContentLength, readSize) // too small for a lease
		return held, nil, err
	}
	limit, patience := maxHeld, time.After(holdTime)
	switch isEvents := eventTypes.MatchString(reply.Header.Get("Content-Type")); {
	case reply.StatusCode >= http.StatusBadRequest, r.keyed && !isEvents && reply.ContentLength <= maxHeld, r.caller.Caller.Err() != nil:
		patience = nil // wait for all of it: the classifier needs a failure, and a repeat needs what it will replay
	case isEvents || reply.ContentLength > maxHeld:
		limit = 0 // until the first byte, a failure can still be retried
	}
	room, buf := r.api.options.Replies.Hold(ctx), make([]byte, readSize)
	for len(held) <= limit && room.Cover(int64(cap(held))) {
		var n int
		var err error
		done := make(chan struct{})
		go func() {
			defer close(done)
			n, err = reply.Body.Read(buf)
		}()
		select {
		case <-done:
		case <-patience:
			var taken int
			running := readerFunc(func(p []byte) (int, error) { // what the read that is still running brings
				if <-done; taken == n {
					return 0, cmp.Or(err, io.EOF)
				}
				count := copy(p, buf[taken:n])
				taken += count
				return count, nil
			})
			return held, io.MultiReader(running, reply.Body), nil
		}
		if held = append(held, buf[:n]...); err == io.EOF { //nolint:errorlint // a wrapped EOF is a cut-off body
			return held, nil, nil
		} else if err != nil {
			return held, nil, err
		}
		upstream.RestartTimeout(ctx)
	}
	return held, reply.Body, nil
}

// keep gives a reply its whole body: as it came, unless it is text that holds a
// credential. It fails if the body expands beyond what may be kept.
func (r *passedRequest) keep(ctx context.Context, reply *http.Response, passed *tool.HTTPReply, body []byte) (plain []byte, err error) {
	passed.Body, plain = body, body
	if isCompressed(reply) && len(body) > 0 {
		source, _, err := decompressed(reply, bytes.NewReader(body))
		if err != nil {
			return nil, nil //nolint:nilerr // it is mislabelled, which is for the caller to judge
		}
		var lease buffer.Lease
		plain, lease, err = r.api.options.Replies.ReadRaw(ctx, source, -1, r.api.options.MaxReplyBytes())
		if context.AfterFunc(ctx, lease.Release); err == buffer.ErrTooLarge || err == buffer.ErrNoRoom { //nolint:errorlint // neither is wrapped
			passed.Body = nil
			return nil, err
		}
	}
	if masked := r.api.options.Redactor.JSON(plain); !bytes.Equal(masked, plain) && isText(reply.Header, plain) {
		passed.Body, plain = masked, masked
		passed.Header.Del("Content-Encoding")
		passed.Header.Set("Content-Length", strconv.Itoa(len(masked)))
	}
	return plain, nil
}

func isText(header http.Header, start []byte) bool {
	return textTypes.MatchString(header.Get("Content-Type")) || strings.HasPrefix(http.DetectContentType(start), "text/")
}

// isCompressed is false for a range, which cannot be decoded by itself.
func isCompressed(reply *http.Response) bool {
	encoding := contentEncoding(reply)
	return (encoding == "gzip" || encoding == "deflate") && reply.StatusCode != http.StatusPartialContent
}

// judge tells a success from a failure. A redirect or a 304 is an answer like any other.
func (r *passedRequest) judge(reply *http.Response, passed *tool.HTTPReply, plain []byte) (tool.Result, *tool.Failure) {
	if class := reply.StatusCode / 100; class > 3 || class == 2 && len(plain) > 0 {
		redactor, body := r.api.options.Redactor, plain
		if class > 3 || len(r.tool.Errors) > 0 { // otherwise only a JSON envelope tells of a failure
			body = redactor.JSON(result.DecodeBody(plain, reply.Header.Get("Content-Type")).Bytes)
		}
		response := classify.Response{Status: reply.StatusCode, Header: reply.Header, Body: body, Arguments: r.body}
		if failure := upstream.ReplyFailure(response, r.tool.Errors, redactor); failure != nil {
			failure.HTTP = passed
			return tool.Result{}, failure
		}
	}
	// The repair policy compares values, and must not take two streams for the same.
	checksum := rand.Uint32()
	if !passed.Streamed {
		checksum = crc32.ChecksumIEEE(plain)
	}
	return tool.Result{Value: strconv.AppendUint(nil, uint64(checksum), 10), HTTP: passed}, nil
}

var linkTarget = regexp.MustCompile(`(^|,)\s*<[^>]*>`)

// replyHeader rewrites links and masks credentials, in place.
func (r *passedRequest) replyHeader(header http.Header) http.Header {
	for name, values := range header {
		for i, value := range values {
			switch name {
			case "Location", "Content-Location", "Operation-Location":
				value = r.throughProxy(value)
			case "Link":
				value = linkTarget.ReplaceAllStringFunc(value, func(link string) string {
					before, target, _ := strings.Cut(link[:len(link)-1], "<")
					return before + "<" + r.throughProxy(target) + ">"
				})
			}
			values[i] = r.api.options.Redactor.String(value)
		}
	}
	return header
}

// throughProxy returns the address at which the caller finds what the upstream points to.
func (r *passedRequest) throughProxy(reference string) string {
	target, err := url.Parse(reference)
	if err != nil || target.Host == "" && !strings.HasPrefix(reference, "/") && !slices.Contains(strings.Split(target.Path, "/"), "..") {
		return reference // it means the same under the proxy's address
	}
	target = r.url.ResolveReference(target)
	if host := r.header.Get("Host"); host != "" && strings.EqualFold(target.Host, host) {
		target.Scheme, target.Host = r.url.Scheme, r.url.Host
	}
	if !route.SameOrigin(target, &r.url) {
		return reference
	}
	path, inside := strings.CutPrefix(target.EscapedPath(), r.api.basePath)
	if !inside || path != "" && path[0] != '/' {
		return target.String()
	}
	rest := url.URL{RawQuery: r.api.withoutConfigured(target.RawQuery), Fragment: target.Fragment, RawFragment: target.RawFragment}
	return r.caller.Base + path + rest.String()
}

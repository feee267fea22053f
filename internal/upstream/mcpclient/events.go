package mcpclient

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"strconv"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"toolproxy/internal/buffer"
	"toolproxy/internal/clock"
	"toolproxy/internal/mcpwire"
	"toolproxy/internal/tool"
)

// defaultResumeWait is for a server that numbers its events, and does not say when to come back.
const defaultResumeWait = 500 * time.Millisecond

// events reads the server-sent events of one stream, across its resumptions.
type events struct {
	session    *session
	exchange   *exchange    // nil for a stream that all calls share
	onEndpoint func(string) // for the first event of HTTP+SSE
	lastID     string
	resumeWait time.Duration

	body       io.Reader
	hold       *buffer.Hold // nil for a stream of notices, which would never give its room back
	size, cost int64        // of the event so far, and of decoding it
}

// readAll hands on each message until the stream ends. A bad event fails only its own call.
func (e *events) readAll(body io.ReadCloser) {
	defer body.Close()
	e.body = body
	var origin *attempt
	if e.exchange != nil {
		origin = e.exchange.attempt
	}
	for lines := bufio.NewReader(e); ; {
		kind, data, err := e.next(lines)
		switch {
		case data.TooLong && e.exchange != nil:
			e.exchange.refuse(tooLarge(e.session.client.options.MaxReplyBytes()))
			return
		case len(data.Text) == 0:
		case kind == "" || kind == "message":
			e.session.receive(e.session.decode(data), origin)
		case kind == "endpoint" && e.onEndpoint != nil:
			e.onEndpoint(string(data.Text))
		}
		if err != nil {
			return
		}
	}
}

// next reads one event. One that the stream's end cuts short counts only if its data is whole.
func (e *events) next(lines *bufio.Reader) (kind string, data mcpwire.Line, err error) {
	limit, id := e.session.client.options.MaxReplyBytes(), e.lastID
	for e.size, e.cost = 0, 0; err == nil; {
		var line mcpwire.Line
		if line, err = mcpwire.ReadLine(lines, limit); len(line.Text) == 0 {
			break
		}
		name, value, _ := bytes.Cut(line.Text, []byte(":"))
		switch value = bytes.TrimSpace(value); string(name) {
		case "event":
			kind = string(value)
		case "id":
			id = string(value)
		case "retry":
			if milliseconds, err := strconv.ParseUint(string(value), 10, 31); err == nil {
				e.resumeWait = time.Duration(max(milliseconds, 10)) * time.Millisecond
			}
		case "data":
			if data.Text == nil {
				data.Text = value
			} else if !data.TooLong {
				data.Text = append(data.Text, value...)
			}
			data.TooLong = data.TooLong || line.TooLong || int64(len(data.Text)) > limit
		}
	}
	if err != nil && (!errors.Is(err, io.EOF) || !jsontext.Value(data.Text).IsValid(tool.ResultOptions)) {
		return "", mcpwire.Line{}, err
	}
	e.lastID = id
	return kind, data, err
}

// Read waits for room in memory as a reply comes in.
func (e *events) Read(p []byte) (int, error) {
	n, err := e.body.Read(p)
	if e.hold == nil {
		return n, err
	}
	e.size, e.cost = e.size+int64(n), e.cost+decodingCost(p[:n])
	const readAhead = 4096 // the buffer may hold the start of the next event, too
	if limit := e.session.client.options.MaxReplyBytes(); e.size > limit+readAhead {
		e.exchange.refuse(tooLarge(limit))
		return 0, io.ErrShortBuffer
	}
	if !e.hold.Cover(e.cost) {
		e.exchange.fail(noRoom())
		return 0, io.ErrShortBuffer
	}
	return n, err
}

// decodingCost counts the copies that are made of a message as it is decoded, and a select's.
func decodingCost(message []byte) int64 { return 2*int64(len(message)) + buffer.DecodedSize(message) }

// readReplyStream reads the stream of one request, and picks it up again if it
// breaks. If that fails, the call may have run, whatever the status says.
func (l *httpLink) readReplyStream(x *exchange, body io.ReadCloser) {
	e := &events{session: l.session, exchange: x, resumeWait: defaultResumeWait}
	if x.method != mcpwire.Listen {
		e.hold = new(l.session.client.options.Replies.Hold(x.caller))
	}
	for body != nil {
		if e.readAll(body); x.answered.Load() {
			return
		}
		if e.lastID == "" || !clock.Sleep(x.ctx, e.resumeWait) {
			break
		}
		body, _ = l.openStream(x.ctx, x.credentials, e.lastID)
	}
	x.fail(fault("the connection closed before the reply"))
}

// openStream makes a GET, and returns either its event stream or why there is none.
func (l *httpLink) openStream(ctx context.Context, with *credentials, lastID string) (io.ReadCloser, *failed) {
	request := l.newRequest(ctx, http.MethodGet, nil)
	if lastID != "" {
		request.Header.Set("Last-Event-Id", lastID)
	}
	response, _, err := l.do(request, with, false) //nolint:bodyclose // refusal or the caller closes it
	switch {
	case err != nil:
		return nil, asFailed(err, false)
	case isEventStream(response):
		return response.Body, nil
	}
	return nil, l.refusal(response, with, nil)
}

// listen reads the stream on which a server with sessions sends its notices,
// and returns false if there is none.
func (l *httpLink) listen() bool {
	s := l.session
	with := s.client.credentials.Load()
	body, f := l.openStream(s.alive, with, "")
	if f != nil {
		// A 409 means that the server still holds the stream before this one.
		return f.Status == 0 || f.Status >= 500 || f.Status == http.StatusConflict || f.Status == http.StatusTooManyRequests || with.refused.Load()
	}
	s.startedListening()
	(&events{session: s}).readAll(body)
	return true
}

// openOldStream opens the one stream on which a server of the HTTP+SSE transport
// sends everything, and waits until it has said where to post.
func (l *httpLink) openOldStream() *failed {
	s := l.session
	defer time.AfterFunc(s.client.timing.request, func() { s.end(fault("the MCP server's event stream named no endpoint")) }).Stop()
	body, f := l.openStream(s.alive, s.client.credentials.Load(), "")
	if f != nil {
		return f
	}
	named := make(chan struct{}, 1)
	s.running.Go(func() {
		(&events{session: s, onEndpoint: func(address string) {
			if endpoint, err := s.client.config.URL.Parse(address); err == nil {
				l.endpoint.Store(endpoint)
				signal(named)
			}
		}}).readAll(body)
		s.end(fault("the MCP server's event stream ended"))
	})
	select {
	case <-named:
		return nil
	case <-s.alive.Done():
		return asFailed(context.Cause(s.alive), false)
	}
}

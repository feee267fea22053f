package mcp

import (
	"bufio"
	"context"
	"crypto/rand"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"toolproxy/internal/mcpwire"
	"toolproxy/internal/tool"
)

// lastAnswers is how long running calls have once the input ends: enough for a
// script that pipes its requests in, and less than clients wait before they kill.
const lastAnswers = 1500 * time.Millisecond

// ServeStdio serves one client, as one session, until its input ends or ctx
// does. In the second case running calls finish first. It closes in and out.
func (s *Server) ServeStdio(ctx context.Context, client *tool.Client, in io.ReadCloser, out io.WriteCloser) error {
	if _, ok := s.wrapped(); !ok { // a wrapped server waits for the client instead
		s.backend.AwaitUpstreams(ctx) // many clients list the tools once only
	}
	c := &stdio{
		server: s, in: in, out: out, stopping: ctx,
		incoming: make(chan jsonrpc.Message), inputEnded: make(chan struct{}), closed: make(chan struct{}),
		openRequests: newOpenRequests(),
	}
	name := "stdio-" + rand.Text()
	c.from = &caller{
		client: client, connection: name, connectionID: name, waiting: context.Background(),
		paramsOf: c.paramsOf, declared: c.declared, out: &outbox{send: c.send},
	}
	defer s.dropListener(name)
	session, err := s.sdk.Connect(context.WithValue(context.WithoutCancel(ctx), callerKey{}, c.from), c, nil)
	if err != nil {
		return err
	}
	go c.readLines()
	return session.Wait()
}

// stdio is a connection of one message a line. The SDK's own ends the session at
// the first bad or long line, and drops running calls when the input ends.
type stdio struct {
	in       io.ReadCloser
	out      io.WriteCloser
	server   *Server
	from     *caller
	stopping context.Context
	*openRequests

	incoming   chan jsonrpc.Message
	inputEnded chan struct{}
	closed     chan struct{}
	closeOnce  sync.Once

	writing sync.Mutex
	peer    atomic.Pointer[tool.Peer] // what the client has said of itself
	// initializing is closed once initialize has been answered. Nothing else may come before that.
	initializing atomic.Pointer[chan struct{}]
}

func (c *stdio) Connect(context.Context) (sdk.Connection, error) { return c, nil }
func (c *stdio) SessionID() string                               { return "" }

func (c *stdio) Close() error {
	c.closeOnce.Do(func() {
		close(c.closed)
		_, _ = c.in.Close(), c.out.Close() // the client may have closed them already
	})
	return nil
}

func (c *stdio) readLines() {
	defer close(c.inputEnded)
	reader := bufio.NewReaderSize(c.in, 64<<10)
	for {
		line, err := mcpwire.ReadLine(reader, c.server.limits().MaxRequestBytes)
		if message := c.admit(line); message != nil {
			select {
			case c.incoming <- message:
			case <-c.closed:
				return
			}
		}
		if err != nil {
			return
		}
	}
}

// admit returns a line's message, or answers the line itself and returns nil.
func (c *stdio) admit(line mcpwire.Line) jsonrpc.Message {
	if len(line.Text) == 0 {
		return nil
	}
	message, err := jsonrpc.DecodeMessage(line.Text)
	request, _ := message.(*jsonrpc.Request)
	var cause *jsonrpc.Error
	switch limits := c.server.limits(); {
	case line.TooLong:
		cause = tooLarge(limits.MaxRequestBytes)
	case jsontext.Value(line.Text).Kind() == '[':
		cause = invalid("send one message a line, not a batch")
	case err != nil:
		cause = malformed(line.Text)
	case request == nil:
		c.server.deliverAnswer(c.from, message) // a late one is dropped
		return nil
	case !request.IsCall():
		c.passOn(request)
	case c.stopping.Err() != nil:
		cause = invalid("the proxy is shutting down")
	default:
		if cause = c.learnOfClient(request); cause == nil {
			cause = c.add(request, limits.MaxConnections)
		}
	}
	if cause != nil {
		_ = c.writeLine(refusal(line.Text, cause)) // the SDK's next write will fail too, and end the session
		return nil
	}
	return message
}

// Read reports the end only once running calls have had their time, because the
// SDK then cancels them.
func (c *stdio) Read(context.Context) (jsonrpc.Message, error) {
	stopping, inputEnded := c.stopping.Done(), c.inputEnded
	var giveUp <-chan time.Time
	for ending := false; !ending || c.busy(); {
		select {
		case message := <-c.incoming:
			return message, nil
		case <-stopping:
			ending, stopping = true, nil
		case <-inputEnded:
			ending, inputEnded, giveUp = true, nil, time.After(lastAnswers)
		case <-c.answered:
		case <-giveUp:
			return nil, io.EOF
		case <-c.closed:
			return nil, io.EOF
		}
	}
	return nil, io.EOF
}

func (c *stdio) Write(_ context.Context, message jsonrpc.Message) error {
	if response, ok := message.(*jsonrpc.Response); ok {
		defer c.remove(response.ID)
		defer c.endInitializing()
		if c.isCancelled(response.ID) {
			return nil
		}
	}
	line, err := jsonrpc.EncodeMessage(message)
	if err != nil {
		return err
	}
	return c.writeLine(line)
}

// send writes a notification or a request of the proxy's own.
func (c *stdio) send(message []byte) error {
	if initializing := c.initializing.Load(); initializing != nil {
		select {
		case <-*initializing:
		case <-c.closed:
		}
	}
	if c.writeLine(message) != nil {
		return tool.ErrUnreachable
	}
	return nil
}

func (c *stdio) writeLine(line []byte) error {
	c.writing.Lock()
	defer c.writing.Unlock()
	_, err := c.out.Write(append(line, '\n'))
	return err
}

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

	"toolproxy/internal/mcpwire"
	"toolproxy/internal/tool"
)

// lastAnswers is how long running calls have once the input ends: enough for a
// script that pipes its requests in, and less than clients wait before they kill.
const lastAnswers = 1500 * time.Millisecond

// stdio is a connection of one message a line.
type stdio struct {
	server *Server
	from   *caller
	out    io.Writer

	// Only readLines uses these two.
	peer     tool.Peer // what the client said of itself in initialize
	attached bool      // some request has said who the client is

	stopping  context.Context // ends when no more requests are taken
	connected context.Context // ends when nobody waits for an answer any more
	hangUp    context.CancelFunc

	starting sync.Mutex
	awaited  sync.WaitGroup // the requests for which a shutdown waits
	running  atomic.Int64

	greeting sync.Mutex // held until initialize is answered, since nothing may come before that
	writing  sync.Mutex
}

// ServeStdio serves one client until its input ends or ctx does. In the second
// case running calls finish first. It closes in and out.
func (s *Server) ServeStdio(ctx context.Context, client *tool.Client, in io.ReadCloser, out io.WriteCloser) error {
	if _, ok := s.wrapped(); !ok { // a wrapped server waits for the client instead
		s.backend.AwaitUpstreams(ctx) // many clients list the tools once only
	}
	name := "stdio-" + rand.Text()
	c := &stdio{server: s, out: out}
	c.from = &caller{client: client, connection: name, connectionID: name, out: &outbox{send: c.send}}
	defer s.dropListener(name)
	c.connected, c.hangUp = context.WithCancel(context.WithoutCancel(ctx))
	defer c.hangUp()
	// This also frees a write to a client that no longer reads.
	closeBoth := sync.OnceFunc(func() { _, _ = in.Close(), out.Close() })
	context.AfterFunc(c.connected, closeBoth)
	defer closeBoth()

	var stop func()
	c.stopping, stop = until(ctx, c.connected)
	go func() {
		c.readLines(in)
		stop()
		select {
		case <-time.After(lastAnswers):
			c.hangUp()
		case <-c.connected.Done():
		}
	}()
	<-c.stopping.Done()
	c.starting.Lock()   // a request that is being started is waited for too
	c.starting.Unlock() //nolint:staticcheck // taking the lock is the wait
	c.awaited.Wait()
	return nil
}

func (c *stdio) readLines(in io.Reader) {
	reader := bufio.NewReaderSize(in, 64<<10)
	for ended := error(nil); ended == nil && c.connected.Err() == nil; {
		var line mcpwire.Line
		limit := c.server.limits().MaxRequestBytes
		line, ended = mcpwire.ReadLine(reader, limit)
		m, err := decode(line.Text)
		switch {
		case len(line.Text) == 0:
			continue
		case line.TooLong:
			err = tooLarge(limit)
		case jsontext.Value(line.Text).Kind() == '[':
			err = invalid("send one message a line, not a batch")
		case err != nil:
		case isRequest(m):
			err = c.start(m)
		default:
			_ = c.server.hear(c.from, m) // nothing can be said to a late answer
			c.passOn(m)
		}
		if err != nil {
			c.answer(m, nil, err)
		}
	}
}

// start serves a request, or returns why it will not.
func (c *stdio) start(m *message) error {
	c.starting.Lock()
	defer c.starting.Unlock()
	r := c.server.newRequest(c.from, m, c.peer)
	switch limit := c.server.limits().MaxConnections; {
	case c.stopping.Err() != nil:
		return invalid("the proxy is shutting down")
	case c.server.running.get(r.key()) != nil:
		return invalid("a request with this id is still running")
	case c.running.Load() >= int64(limit):
		return invalid("%d requests are already running (limits.max_connections)", limit)
	case r.method == mcpwire.Initialize:
		c.greeting.Lock()
		defer c.greeting.Unlock()
	}
	if err := c.learnOfClient(r); err != nil {
		return err
	}
	c.running.Add(1)
	run := c.server.accept(r)
	serve := func() {
		ctx, release := context.WithCancel(c.connected)
		defer release()
		result, err := run(ctx)
		if c.running.Add(-1); r.cancelled.Err() == nil {
			c.answer(m, result, err)
		}
	}
	switch r.method {
	case mcpwire.Initialize, mcpwire.SetLevel: // the next line may depend on these
		c.passOn(m)
		serve()
	case mcpwire.Listen: // it lasts as long as the client likes
		go serve()
	default:
		c.awaited.Go(serve)
	}
	return nil
}

func (c *stdio) answer(m *message, result mcpwire.Object, err error) {
	_ = c.writeLine(respond(m, result, err)) // a failed write ends the connection
}

// send writes a notification or a request of the proxy's own.
func (c *stdio) send(message []byte) error {
	c.greeting.Lock()
	defer c.greeting.Unlock()
	return c.writeLine(message)
}

func (c *stdio) writeLine(line []byte) error {
	c.writing.Lock()
	defer c.writing.Unlock()
	if c.connected.Err() != nil {
		return tool.ErrUnreachable
	}
	if _, err := c.out.Write(append(line, '\n')); err != nil {
		c.hangUp()
		return tool.ErrUnreachable
	}
	return nil
}

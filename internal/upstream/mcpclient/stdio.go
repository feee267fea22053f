package mcpclient

import (
	"bufio"
	"bytes"
	"errors"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"toolproxy/internal/mcpwire"
)

// maxJunkBraces is how many places in a line are tried as the start of a message.
const maxJunkBraces = 16

// stdio carries messages to and from a child, one a line. A stray or long line
// fails one call at most, and a child that has stopped reading blocks no caller.
type stdio struct {
	session *session
	child   *child

	writes  chan write
	writing sync.Mutex
	written int64 // bytes so far
	dead    bool
}

func newStdio(s *session) *stdio {
	c := &stdio{session: s, child: s.child, writes: make(chan write, maxQueuedWrites)}
	s.running.Go(c.writeLines)
	s.running.Go(func() { s.end(c.readLines()) })
	return c
}

// readLines returns why there are no more.
func (c *stdio) readLines() *failed {
	options := c.session.client.options
	var throttle readThrottle
	for lines := bufio.NewReaderSize(c.child.stdout, 64<<10); ; {
		line, err := mcpwire.ReadLine(lines, options.MaxReplyBytes())
		message := c.decode(line)
		var x *exchange
		if reply, ok := message.(*jsonrpc.Response); ok {
			x = c.session.awaiting(reply.ID)
		}
		if x == nil {
			throttle.apply()
		} else {
			// The child's next reply stays in the pipe until this one has room, or its caller has gone.
			hold := options.Replies.Hold(x.caller)
			hold.Cover(decodingCost(line.Text))
		}
		switch c.session.receive(message, nil); {
		case errors.Is(err, mcpwire.ErrEndless):
			return fault("the MCP server wrote a line without end")
		case err != nil:
			return c.died()
		}
	}
}

// decode returns a line's message, or nil. What is not part of it goes to the log.
func (c *stdio) decode(line mcpwire.Line) jsonrpc.Message {
	const junk = "MCP server wrote junk on stdout"
	if line.TooLong || bytes.HasPrefix(line.Text, []byte("{")) {
		if message := c.session.decode(line); message != nil {
			return message
		}
	}
	if start, message := c.afterJunk(line); message != nil {
		c.child.logLine(junk, line.Text[:start])
		return message
	}
	if line.TooLong || bytes.HasPrefix(line.Text, []byte("{")) {
		line.Text = []byte("(a line that is too long, or not JSON-RPC)") // it may be a result
	}
	c.child.logLine(junk, line.Text)
	return nil
}

// afterJunk finds a message behind something that the child printed with no line break.
func (c *stdio) afterJunk(line mcpwire.Line) (start int, _ jsonrpc.Message) {
	for range maxJunkBraces {
		if line.TooLong || start >= len(line.Text) {
			break
		}
		next := bytes.Index(line.Text[start+1:], []byte(`{"`))
		if next < 0 {
			break
		}
		start += 1 + next
		message, err := jsonrpc.DecodeMessage(line.Text[start:])
		// A child may also log the requests that it gets.
		if request, ok := message.(*jsonrpc.Request); err == nil && (!ok || !c.isEcho(request)) {
			return start, message
		}
	}
	return 0, nil
}

// isEcho reports whether a request is one of the proxy's own.
func (c *stdio) isEcho(request *jsonrpc.Request) bool {
	x := c.session.awaiting(request.ID)
	return x != nil && x.method == request.Method
}

func (c *stdio) holdsState() bool { return true }

func (c *stdio) close() { c.child.stop() }

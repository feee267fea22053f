package mcpclient

import (
	"bufio"
	"bytes"
	"errors"
	"time"

	"go.uber.org/zap"

	"toolproxy/internal/mcpwire"
)

// maxJunkBraces is how many places in a line are tried as the start of a message.
const maxJunkBraces = 16

// readLines hands on the child's messages, and returns why there are no more.
func (c *child) readLines() *failed {
	options := c.session.client.options
	for lines, unasked := bufio.NewReaderSize(c.stdout, 64<<10), 0; ; {
		line, err := mcpwire.ReadLine(lines, options.MaxReplyBytes())
		m := c.decode(line)
		var x *exchange
		if m != nil && m.Method == "" {
			x = c.session.awaiting(m.ID)
		}
		if x == nil {
			unasked++
			slowFlood(unasked)
		} else {
			// The child's next reply stays in the pipe until this one has room, or its caller has gone.
			hold := options.Replies.Hold(x.caller)
			hold.Cover(decodingCost(line.Text))
		}
		switch c.session.receive(m, nil); {
		case errors.Is(err, mcpwire.ErrEndless):
			return fault("the MCP server wrote a line without end")
		case err != nil:
			return c.died()
		}
	}
}

// decode returns a line's message, or nil. What is not part of it goes to the log.
func (c *child) decode(line mcpwire.Line) *incoming {
	const junk = "MCP server wrote junk on stdout"
	shown := line.Text
	if line.TooLong || bytes.HasPrefix(line.Text, []byte("{")) {
		if m := c.session.decode(line); m != nil {
			return m
		}
		shown = []byte("(a line that is too long, or not JSON-RPC)") // it may be a result
	}
	start, m := c.afterJunk(line)
	if m != nil {
		shown = line.Text[:start]
	}
	c.logLine(junk, shown)
	return m
}

// afterJunk finds a message behind something that the child printed with no line break.
func (c *child) afterJunk(line mcpwire.Line) (start int, _ *incoming) {
	for tries := 0; tries < maxJunkBraces && !line.TooLong && len(line.Text) > 0; tries++ {
		next := bytes.Index(line.Text[start+1:], []byte(`{"`))
		if next < 0 {
			break
		}
		start += 1 + next
		if m := parseMessage(line.Text[start:]); m != nil {
			// A child may also log the requests that it gets.
			if own := c.session.awaiting(m.ID); own == nil || own.method != m.Method {
				return start, m
			}
		}
	}
	return 0, nil
}

func (c *child) readStderr() {
	lines := bufio.NewReaderSize(c.stderr, 16<<10)
	for count := 1; ; count++ {
		line, err := mcpwire.ReadLine(lines, maxLineBytes)
		if line.TooLong {
			line.Text = []byte("(a line that is too long)") // its cut could leave half of a credential
		}
		c.logLine("MCP server wrote on stderr", line.Text)
		if err != nil && !errors.Is(err, mcpwire.ErrEndless) {
			return
		}
		slowFlood(count)
	}
}

// logLine logs a line that is no part of the protocol.
func (c *child) logLine(what string, line []byte) {
	if line = bytes.TrimSpace(line); len(line) > 0 {
		c.lastLines.add(line)
		c.session.client.logWords(zap.InfoLevel, what, line)
	}
}

// slowFlood pauses now and then among lines that nobody asked for, so that a flood
// blocks the child instead of taking a core from the proxy.
func slowFlood(lines int) {
	if lines%1024 == 0 {
		time.Sleep(5 * time.Millisecond)
	}
}

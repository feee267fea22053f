package mcpclient

import (
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"toolproxy/internal/upstream"
)

// maxQueuedWrites bounds the messages that wait for a child that has stopped reading.
const maxQueuedWrites = 1024

// write is a request, or else a message that has no reply.
type write struct {
	exchange *exchange
	line     []byte
}

func (c *stdio) send(x *exchange) {
	x.sent.Store(true) // unless it is withdrawn from the queue
	select {
	case c.writes <- write{exchange: x}:
	case <-x.ctx.Done():
	}
}

func (c *stdio) tell(message jsonrpc.Message) {
	select {
	case c.writes <- write{line: encode(message)}:
	default:
	}
}

// writeLines goes on with a line whose caller has left, so that lines stay whole.
func (c *stdio) writeLines() {
	for {
		select {
		case w := <-c.writes:
			if c.writeLine(w) != nil {
				c.session.end(c.died())
			}
		case <-c.session.alive.Done():
			return
		}
	}
}

func (c *stdio) writeLine(w write) error {
	c.writing.Lock()
	defer c.writing.Unlock()
	x := w.exchange
	if c.dead {
		return nil
	}
	if x != nil {
		line := x.unsent.Swap(nil)
		if line == nil {
			return nil
		}
		if w.line = *line; x.attempt != nil {
			upstream.MarkSent(x.caller)
		}
		x.offset.Store(new(c.written))
	}
	n, err := c.child.stdin.Write(append(w.line, '\n'))
	if x != nil {
		x.unread.Store(n == 0)
	}
	c.written += int64(n)
	return err
}

// died says what became of the child, and marks the requests that it never
// read. A process takes a moment to die, so a call can reach its pipe too late.
func (c *stdio) died() *failed {
	why := fault(c.child.exitReason())
	if !hasNoReader(c.child.stdin) {
		return why
	}
	c.writing.Lock() // soon free: with no reader, a write fails
	defer c.writing.Unlock()
	c.dead = true
	read := c.written - unreadBytes(c.child.stdin)
	for _, entry := range c.session.inFlight.Range {
		if x := entry.(*exchange); x.beginsAtOrAfter(read) {
			x.unread.Store(true)
		}
	}
	return why
}

// hasReadNoCall reports whether calls are waiting, and all of them are still in the pipe.
func (c *stdio) hasReadNoCall() (none bool) {
	if !c.writing.TryLock() { // a write is stuck, so how much has been read is unknown
		return false
	}
	defer c.writing.Unlock()
	read := c.written - unreadBytes(c.child.stdin)
	for _, entry := range c.session.inFlight.Range {
		if x := entry.(*exchange); x.attempt != nil {
			if none = x.beginsAtOrAfter(read) && x.attempt.task.Load() == nil; !none {
				break
			}
		}
	}
	return none
}

// beginsAtOrAfter reports whether the request has been written, at this offset in a child's input or later.
func (x *exchange) beginsAtOrAfter(offset int64) bool {
	own := x.offset.Load()
	return own != nil && *own >= offset
}

package mcpclient

import "toolproxy/internal/upstream"

// write is a message for a child.
type write struct {
	line     []byte
	exchange *exchange // nil unless it awaits a reply
}

func (c *child) send(x *exchange) {
	select {
	case c.writes <- write{x.encode(), x}:
	case <-x.ctx.Done():
	}
}

func (c *child) tell(message []byte) { offer(c.writes, write{line: message}) }

// writeLines goes on with a line whose caller has left, so that lines stay whole.
func (c *child) writeLines() {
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

func (c *child) writeLine(w write) error {
	c.writing.Lock()
	defer c.writing.Unlock()
	x := w.exchange
	if c.dead || x != nil && !x.state.CompareAndSwap(queued, sent) {
		return nil
	}
	if x != nil {
		x.offset = c.written
		if x.attempt != nil {
			upstream.MarkSent(x.caller)
		}
	}
	n, err := c.stdin.Write(append(w.line, '\n'))
	if c.written += int64(n); n == 0 && x != nil {
		x.state.Store(withdrawn)
	}
	return err
}

// died says what became of the child, and withdraws the requests that it never
// read. A process takes a moment to die, so a call can reach its pipe too late.
func (c *child) died() *failed {
	why := fault("the MCP server closed its standard input or output")
	if c.exitsSoon() {
		why.Cause = "the MCP server exited (" + c.command.ProcessState.String() + ")"
	}
	if !hasNoReader(c.stdin) {
		return why
	}
	c.writing.Lock() // soon free: with no reader, a write fails
	defer c.writing.Unlock()
	c.dead = true
	read := c.written - unreadBytes(c.stdin)
	for _, entry := range c.session.inFlight.Range {
		if x := entry.(*exchange); x.offset >= read {
			x.state.Store(withdrawn)
		}
	}
	return why
}

// hasReadNoCall reports whether calls are waiting, and all of them are still in the pipe.
func (c *child) hasReadNoCall() (none bool) {
	if !c.writing.TryLock() { // a write is stuck, so how much has been read is unknown
		return false
	}
	defer c.writing.Unlock()
	read := c.written - unreadBytes(c.stdin)
	for _, entry := range c.session.inFlight.Range {
		if x := entry.(*exchange); x.attempt != nil {
			if none = x.offset >= read && x.attempt.task.Load() == nil; !none {
				break
			}
		}
	}
	return none
}

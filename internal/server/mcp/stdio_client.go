package mcp

import (
	"context"
	"fmt"

	"github.com/go-json-experiment/json/jsontext"

	"toolproxy/internal/mcpwire"
	"toolproxy/internal/tool"
)

// learnOfClient notes what a request says of the client. Under wrap, the first
// to say who that is waits until the server has been started for it.
func (c *stdio) learnOfClient(r *request) error {
	switch err := r.check(); {
	case err != nil:
		return err
	case r.method == mcpwire.Initialize && c.peer.Revision != "":
		return invalid("this connection has been initialized already")
	case r.method == mcpwire.Initialize:
		return c.initialize(r)
	case r.sessionless() && !c.attached:
		return c.attach(tool.Peer{Revision: r.peer.Revision, Info: r.peer.Info, Capabilities: r.peer.Capabilities, LogLevel: r.peer.LogLevel})
	case r.peer.Revision == "" && r.method != "ping":
		return invalid("%s cannot come before initialize", r.method)
	}
	return nil
}

func (c *stdio) initialize(r *request) error {
	peer := tool.Peer{Revision: r.agreedRevision(), Info: r.params["clientInfo"], Capabilities: r.params["capabilities"], LogLevel: defaultLogLevel}
	peer.Notify = func(m tool.Message) { c.from.out.post(mcpwire.Request(nil, m.Method, m.Params)) }
	peer.Ask = func(ctx context.Context, requests map[string]tool.Message) (map[string]jsontext.Value, error) {
		return c.server.ask(ctx, c.from, requests)
	}
	if err := c.attach(peer); err != nil {
		return err
	}
	c.server.attachListener(c.from, &stream{session: c.from.connectionID, out: c.from.out}) // until ServeStdio drops it
	return nil
}

func (c *stdio) attach(peer tool.Peer) error {
	peer.Connection = c.from.connection
	if server, ok := c.server.wrapped(); ok {
		if err := server.Attach(c.stopping, &peer); err != nil {
			return fmt.Errorf("toolproxy cannot use the server that it wraps: %v", err) //nolint:errorlint // the server's own code would mislead
		}
	}
	if c.attached = true; hasHandshake(peer.Revision) {
		c.peer = peer
	}
	return nil
}

// passOn gives a wrapped server the client's messages that concern their whole session.
func (c *stdio) passOn(m *message) {
	isHopByHop := m.Method == "" || m.Method == mcpwire.Cancelled || m.Method == mcpwire.Initialize || m.Method == mcpwire.Initialized
	if server, ok := c.server.wrapped(); ok && !isHopByHop {
		ctx, cancel := context.WithTimeout(c.stopping, lastAnswers) // a busy server must not stop the reading
		defer cancel()
		server.Tell(ctx, m.Method, m.Params)
	}
}

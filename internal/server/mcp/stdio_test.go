package mcp

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"toolproxy/internal/config"
	"toolproxy/internal/mcpwire"
	"toolproxy/internal/tool"
)

// terminal is a stdio client that writes its own lines, on synctest's clock.
type terminal struct {
	*fixture
	t        *testing.T
	in       io.WriteCloser
	lines    chan string
	served   <-chan error
	shutDown context.CancelFunc
}

func withTerminal(t *testing.T, test func(*testing.T, terminal)) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(nil)
		ctx, cancel := context.WithCancel(context.Background())
		defer cancel()
		in, out, served := f.pipes(t, ctx)
		lines := make(chan string, 64)
		go func() {
			for scanner := bufio.NewScanner(out); scanner.Scan(); {
				lines <- scanner.Text()
			}
		}()
		test(t, terminal{f, t, in, lines, served, cancel})
	})
}

// say writes a line, and expects one line with those parts in answer, or none if there are none.
func (c terminal) say(line string, parts ...string) {
	c.t.Helper()
	fmt.Fprint(c.in, line+"\r\n")
	c.hear(parts...)
}

func (c terminal) hear(parts ...string) {
	c.t.Helper()
	synctest.Wait()
	if want := min(len(parts), 1); len(c.lines) != want {
		c.t.Fatalf("got %d lines, want %d", len(c.lines), want)
	}
	if len(parts) == 0 {
		return
	}
	line := <-c.lines
	for _, part := range parts {
		if !strings.Contains(line, part) {
			c.t.Errorf("no %s in %.300s", part, line)
		}
	}
}

func TestABadLineIsAnsweredAndTheSessionGoesOn(t *testing.T) {
	withTerminal(t, func(t *testing.T, c terminal) {
		huge := `"` + strings.Repeat("x", 300_000) + `"`
		c.say("\ufeff"+initialize, `"version":"1.2.3"`)
		c.say("")
		c.say("hello", "-32700", `"id":null`)
		c.say(`{"id":4,"method":"ping"}`, "-32600", `"id":4`)
		c.say("["+cancelOne+"]", "not a batch")
		c.say(callOf("echo", huge, ""), `"id":1`, "max_request_bytes")
		c.say(`{"method":"tools/call","params":{"name":"echo","arguments":`+huge+`},"jsonrpc":"2.0","id":7}`, `"id":7`, "max_request_bytes")
		c.say(callOf("echo", `{"n":1}`, ""), `"text":"{\"n\":1}"`)
	})
}

func TestNoNoticeComesBeforeTheHandshake(t *testing.T) {
	withTerminal(t, func(t *testing.T, c terminal) {
		c.ToolsChanged()
		time.Sleep(time.Second)
		c.say(callOf("echo", "{}", ""), "before initialize")
		c.say(initialize, `"result"`)
		c.say(initialize, "already")
		c.ToolsChanged()
		time.Sleep(time.Second)
		c.hear(mcpwire.Tools.Changed())
	})
}

func TestRunningRequestsAreBoundedAndACancelledOneGetsNoAnswer(t *testing.T) {
	withTerminal(t, func(t *testing.T, c terminal) {
		const ping = `{"jsonrpc":"2.0","id":2,"method":"ping"}`
		c.change(func(l *config.Limits) { l.MaxConnections = 1 })
		c.say(initialize, `"result"`)
		c.say(callOf("hang", "{}", ""))
		c.say(ping, `"id":2`, "max_connections")
		c.say(cancelOne)
		if cause := receive(t, c.cancelled); !errors.Is(cause, tool.ErrCancelled) {
			t.Errorf("the call ended with %v", cause)
		}
		c.say(ping, `"id":2`, `"result"`)
	})
}

func TestWhenInputEndsAQuickCallIsStillAnswered(t *testing.T) {
	withTerminal(t, func(t *testing.T, c terminal) {
		c.say(callOf("hang", "{}", newMeta))
		c.in.Close()
		time.Sleep(lastAnswers / 2)
		close(c.release)
		c.hear(`"id":1`, `"result"`)
		if len(c.served) != 1 || <-c.served != nil {
			t.Error("ServeStdio did not return cleanly")
		}
	})
}

func TestWhenInputEndsASlowCallIsLeft(t *testing.T) {
	withTerminal(t, func(t *testing.T, c terminal) {
		c.say(callOf("hang", "{}", newMeta))
		c.in.Close()
		if cause := receive(t, c.cancelled); errors.Is(cause, tool.ErrCancelled) {
			t.Error("the end of input counted as a cancellation")
		}
		if err := receive(t, c.served); err != nil {
			t.Error(err)
		}
	})
}

func TestShutdownWaitsForCallsButNotForStreams(t *testing.T) {
	withTerminal(t, func(t *testing.T, c terminal) {
		c.say(listen, "acknowledged")
		c.say(callOf("hang", "{}", newMeta))
		c.shutDown()
		time.Sleep(time.Hour)
		c.say(`{"jsonrpc":"2.0","id":2,"method":"ping"}`, "shutting down")
		close(c.release)
		c.hear(`"id":1`, `"result"`)
		if err := receive(t, c.served); err != nil {
			t.Error(err)
		}
	})
}

package mcpclient

import (
	"bufio"
	"bytes"
	"errors"
	"os"
	"os/exec"
	"sync"
	"time"

	"go.uber.org/zap"

	"toolproxy/internal/mcpwire"
)

// child is a running MCP server process, with all that it starts.
type child struct {
	client                *Client
	command               *exec.Cmd
	group                 *processGroup
	stdin, stdout, stderr *os.File
	exited                chan struct{}
	running               sync.WaitGroup
	lastLines             lastLines
}

func startChild(s *session) (*child, *failed) {
	client := s.client
	settings := client.credentials.Load().config.MCP
	c := &child{client: client, exited: make(chan struct{})}
	c.command = exec.Command(findProgram(settings), settings.Args...)
	c.command.Dir, c.command.Env = settings.Dir, environment(os.Environ(), settings)
	if s.ownFiles {
		c.command.Env = withOwnFiles(c.command.Env, settings.Args, client.currentScope())
	}
	if err := c.start(); err != nil {
		c.closePipes()
		f := fault("the MCP server could not be started")
		f.Detail = client.redactor().String(err.Error())
		return nil, f
	}
	c.running.Go(c.readStderr)
	c.running.Go(c.wait)
	return c, nil
}

// start uses pipes of its own, since exec closes its ones when the child
// exits, which would lose a last reply.
func (c *child) start() error {
	var in, out, errs *os.File
	var inErr, outErr, errsErr error
	in, c.stdin, inErr = os.Pipe()
	c.stdout, out, outErr = os.Pipe()
	c.stderr, errs, errsErr = os.Pipe()
	defer in.Close()
	defer out.Close()
	defer errs.Close()
	err := errors.Join(inErr, outErr, errsErr)
	if err != nil {
		return err
	}
	c.command.Stdin, c.command.Stdout, c.command.Stderr = in, out, errs
	c.group, err = startProcessGroup(c.command)
	return err
}

func (c *child) wait() {
	_ = c.command.Wait() // exitReason tells how it ended
	c.group.kill()       // a launcher such as npx leaves the real server behind
	close(c.exited)
	// A process that has left the process group could hold the pipes open for ever.
	time.AfterFunc(c.client.timing.grace, c.closePipes)
}

// stop asks ever more firmly, and returns when the child is gone.
func (c *child) stop() {
	c.stdin.Close()
	if !c.exitsWithin(c.client.timing.grace) {
		c.kill()
	}
	c.running.Wait()
	c.closePipes()
}

// kill ends a child that does not heed its input.
func (c *child) kill() {
	c.group.terminate()
	if !c.exitsWithin(c.client.timing.grace) {
		_ = c.command.Process.Kill() // it may have just exited
	}
}

func (c *child) exitsWithin(wait time.Duration) bool {
	select {
	case <-c.exited:
		return true
	case <-time.After(wait):
		return false
	}
}

// exitReason says what became of a child whose pipe has closed.
func (c *child) exitReason() string {
	if !c.exitsWithin(c.client.timing.grace) {
		return "the MCP server closed its standard input or output"
	}
	return "the MCP server exited (" + c.command.ProcessState.String() + ")"
}

func (c *child) closePipes() {
	c.stdin.Close()
	c.stdout.Close()
	c.stderr.Close()
}

func (c *child) readStderr() {
	lines := bufio.NewReaderSize(c.stderr, 16<<10)
	var throttle readThrottle
	for err := error(nil); err == nil || errors.Is(err, mcpwire.ErrEndless); throttle.apply() {
		var line mcpwire.Line
		if line, err = mcpwire.ReadLine(lines, maxLineBytes); line.TooLong {
			line.Text = []byte("(a line that is too long)") // its cut could leave half of a credential
		}
		c.logLine("MCP server wrote on stderr", line.Text)
	}
}

// logLine logs a line that is no part of the protocol.
func (c *child) logLine(what string, line []byte) {
	if line = bytes.TrimSpace(line); len(line) > 0 {
		c.lastLines.add(line)
		c.client.logWords(zap.InfoLevel, what, line)
	}
}

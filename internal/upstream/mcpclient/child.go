package mcpclient

import (
	"errors"
	"os"
	"os/exec"
	"sync"
	"time"
)

// maxQueuedWrites bounds the messages that wait for a child that has stopped reading.
const maxQueuedWrites = 1024

// child is a running MCP server process, with all that it starts. It is a link that
// carries one message a line. A stray or long line fails one call at most, and a
// child that has stopped reading blocks no caller.
type child struct {
	session               *session
	ownFiles              bool // it was told to keep out of the server's usual files
	command               *exec.Cmd
	group                 *processGroup
	stdin, stdout, stderr *os.File
	exited                chan struct{}
	readers               sync.WaitGroup // of its exit status and its error output
	lastLines             lastLines

	writes  chan write
	writing sync.Mutex
	written int64 // bytes so far
	dead    bool
}

// startChild makes a new child the session's link.
func (s *session) startChild() *failed {
	settings := s.client.credentials.Load().config.MCP
	c := &child{session: s, ownFiles: s.client.ownFiles.Load(), exited: make(chan struct{}), writes: make(chan write, maxQueuedWrites)}
	c.command = exec.Command(findProgram(settings), settings.Args...)
	c.command.Dir, c.command.Env = settings.Dir, environment(os.Environ(), settings)
	if c.ownFiles {
		c.command.Env = withOwnFiles(c.command.Env, settings.Args, s.client.currentScope())
	}
	if err := c.start(); err != nil {
		c.closePipes()
		f := fault("the MCP server could not be started")
		f.Detail = s.client.redactor().String(err.Error())
		return f
	}
	s.child, s.link = c, c
	c.readers.Go(c.readStderr)
	c.readers.Go(c.wait)
	s.running.Go(c.writeLines)
	s.running.Go(func() { s.end(c.readLines()) })
	return nil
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
	_ = c.command.Wait() // ProcessState tells how it ended
	c.group.kill()       // a launcher such as npx leaves the real server behind
	close(c.exited)
	// A process that has left the process group could hold the pipes open for ever.
	time.AfterFunc(c.session.client.timing.grace, c.closePipes)
}

func (c *child) holdsState() bool { return true }

// close asks ever more firmly, and returns when the child is gone.
func (c *child) close() {
	c.stdin.Close()
	if !c.exitsSoon() {
		c.kill()
	}
	c.readers.Wait()
	c.closePipes()
}

// kill ends a child that does not heed its input.
func (c *child) kill() {
	c.group.terminate()
	if !c.exitsSoon() {
		_ = c.command.Process.Kill() // it may have just exited
	}
}

func (c *child) exitsSoon() bool {
	select {
	case <-c.exited:
		return true
	case <-time.After(c.session.client.timing.grace):
		return false
	}
}

func (c *child) closePipes() {
	c.stdin.Close()
	c.stdout.Close()
	c.stderr.Close()
}

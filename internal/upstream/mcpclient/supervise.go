package mcpclient

import (
	"context"
	"time"

	"toolproxy/internal/mcpwire"
	"toolproxy/internal/tool"

	"github.com/cenkalti/backoff/v4"
	"go.uber.org/zap"
	"golang.org/x/time/rate"
)

const (
	// maxMissedLists is how many lists in a row may fail before the session is given up.
	maxMissedLists = 3
	// maxSilentLists is the same for a child that has answered nothing at all meanwhile.
	maxSilentLists = 2
	// maxRestartWait is the most of a child's backoff that a call has to sit out.
	maxRestartWait = time.Second
)

// run keeps a session alive until Close.
func (c *Client) run() {
	defer c.markTried()
	if c.config.MCP.SingleClient {
		select {
		case <-c.attached:
		case <-time.After(c.timing.attach):
		case <-c.ctx.Done():
		}
	}
	defer time.AfterFunc(c.timing.firstTry, c.markTried).Stop()
	delays := c.newBackoff()
	for c.ctx.Err() == nil {
		s, failure := c.connect()
		c.publish(s, failure)
		c.markTried()
		if s != nil {
			began := time.Now()
			c.rejoin(s)
			c.watch(s)
			c.retire(s)
			if time.Since(began) > c.timing.maxBackoff {
				delays.Reset()
			}
		}
		delay := delays.NextBackOff()
		if failure != nil {
			delay = max(delay, min(failure.Wait, time.Minute))
		}
		c.pause(delay)
	}
}

func (c *Client) newBackoff() *backoff.ExponentialBackOff {
	return backoff.NewExponentialBackOff(
		backoff.WithInitialInterval(c.timing.minBackoff), backoff.WithMaxInterval(c.timing.maxBackoff),
		backoff.WithMultiplier(2), backoff.WithRandomizationFactor(0.2), backoff.WithMaxElapsedTime(0))
}

// pause waits before the next connection. A waiting call cuts that short, so
// that it works as soon as the server is back.
func (c *Client) pause(delay time.Duration) {
	began := time.Now()
	select {
	case <-c.wanted:
		if c.hasChild() { // calls must not turn a crash into a storm of processes
			sleep(c.ctx, min(delay, maxRestartWait)-time.Since(began))
		}
	case <-time.After(delay):
	case <-c.ctx.Done():
	}
}

// connect makes a session and learns its tools.
func (c *Client) connect() (*session, *tool.Failure) {
	s, failure := c.open()
	if failure != nil {
		return nil, unavailable(failure)
	}
	if failure := c.learnTools(s); failure != nil {
		s.close()
		return nil, unavailable(s.explain(failure))
	}
	return s, nil
}

// publish gives the result of a connection to the calls that wait for it.
func (c *Client) publish(s *session, failure *tool.Failure) {
	c.setProblem(failure)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.session, c.next.failure = s, failure
	close(c.next.done)
	c.next = &dial{done: make(chan struct{})}
	drain(c.wanted) // those calls have their answer
}

// rejoin tells the audience that a new session may offer other things, and renews its subscriptions.
func (c *Client) rejoin(s *session) {
	c.keys.expire()
	for _, list := range []mcpwire.List{mcpwire.Prompts, mcpwire.Resources} {
		if c.Handshake().Capabilities.Has(list.Capability) {
			c.announce(tool.Message{Method: list.Changed()})
		}
	}
	s.running.Go(func() { _ = c.SyncSubscriptions(s.usable, "") })
}

// watch keeps the tool list fresh until the session is of no more use. Listing
// is also the health check, since every revision has it.
func (c *Client) watch(s *session) {
	pace := rate.NewLimiter(2, 3) // for a server that announces changes without end
	var silence silence
	for missed, wait := 0, c.timing.relist; ; {
		select {
		case <-s.stale:
		case <-time.After(wait):
		case <-s.usable.Done():
		}
		if pace.Wait(s.usable) != nil {
			return
		}
		asked, replies := time.Now(), s.conn.replies.Load()
		failure := c.learnTools(s)
		if s.usable.Err() != nil {
			return
		}
		c.setProblem(failure)
		if failure == nil {
			missed, wait = 0, c.timing.relist
			continue
		}
		missed, wait = missed+1, max(c.timing.maxBackoff/2, failure.Wait)
		silence.record(asked, replies)
		switch cause := fault("the MCP server stopped answering"); {
		case c.hasChild() && silence.isHang(s):
			s.giveUp(cause)
			s.child.kill() // the calls that it has not read then go to the next child
		case missed >= maxMissedLists && (!c.hasChild() || !s.attempts.anyBefore(time.Now())):
			s.giveUp(cause)
		}
	}
}

// silence is a run of failed lists, with no reply to anything since the first was sent.
type silence struct {
	since   time.Time
	replies int64 // the connection's count at that time
	lists   int
}

func (q *silence) record(asked time.Time, replies int64) {
	if q.lists == 0 || q.replies != replies {
		*q = silence{since: asked, replies: replies}
	}
	q.lists++
}

// isHang reports whether no honest call explains the silence. A child with one
// thread answers nothing while it works, but it reads in order, so only a call
// from before the first of these lists can be what holds it up, and only if it
// has read that call.
func (q *silence) isHang(s *session) bool {
	if q.lists < maxSilentLists || s.conn.replies.Load() != q.replies {
		return false
	}
	return !s.attempts.anyBefore(q.since) || s.conn.inner.(*stdio).hasReadNoCall()
}

// retire closes a session once its calls have had their answers.
func (c *Client) retire(s *session) {
	c.setProblem(failureOf(context.Cause(s.usable), true))
	c.mu.Lock()
	c.session = nil
	c.mu.Unlock()
	finish := func() {
		s.calls.Wait()
		s.close()
	}
	if c.hasChild() {
		finish() // two children at once could fight over a lock or a port
		c.noteRestart(s)
	} else {
		c.running.Go(finish)
	}
}

// setProblem records what is wrong, or that nothing is, and logs a change.
func (c *Client) setProblem(failure *tool.Failure) {
	problem := ""
	if failure != nil {
		problem = describe(failure)
	}
	c.mu.Lock()
	changed := problem != c.problem
	c.problem = problem
	c.mu.Unlock()
	switch {
	case !changed || c.ctx.Err() != nil:
	case failure == nil:
		c.log.Info("MCP server connected")
	default:
		c.log.Warn("MCP server unavailable", zap.String("problem", problem))
	}
}

// sleep reports whether the whole wait passed before ctx ended.
func sleep(ctx context.Context, wait time.Duration) bool {
	select {
	case <-time.After(wait):
		return true
	case <-ctx.Done():
		return false
	}
}

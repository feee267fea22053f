package mcpclient

import (
	"context"
	"time"

	"github.com/cenkalti/backoff/v4"
	"go.uber.org/zap"
	"golang.org/x/time/rate"

	"toolproxy/internal/clock"
	"toolproxy/internal/mcpwire"
	"toolproxy/internal/tool"
)

const (
	// maxMissedLists is how many lists in a row may fail before the session is given up.
	maxMissedLists = 3
	// maxRestartWait is the most of a child's backoff that a call has to sit out.
	maxRestartWait = time.Second
)

// run keeps a session alive until stop. It begins once after, if given, has closed.
func (c *Client) run(after <-chan struct{}) {
	defer close(c.done)
	defer c.closing.Wait()
	defer c.tried()
	if after != nil {
		<-after
	}
	if c.isSingle() {
		select {
		case <-c.attached:
		case <-time.After(c.timing.attach):
		case <-c.ctx.Done():
		}
	}
	defer time.AfterFunc(c.timing.firstTry, c.tried).Stop()
	for nextDelay := c.newBackoff(); c.ctx.Err() == nil; {
		s, failure := c.connect()
		c.publish(s, failure)
		c.tried()
		if failure != nil {
			c.pause(max(nextDelay(0), min(failure.Wait, time.Minute)))
			continue
		}
		began := time.Now()
		c.rejoin(s)
		c.watch(s)
		c.retire(s)
		c.pause(nextDelay(time.Since(began)))
	}
}

// newBackoff returns the waits between tries at something that should last. They
// grow, and start again after a try that has lasted a while.
func (c *Client) newBackoff() (next func(lasted time.Duration) time.Duration) {
	delays := backoff.NewExponentialBackOff(
		backoff.WithInitialInterval(c.timing.minBackoff), backoff.WithMaxInterval(c.timing.maxBackoff),
		backoff.WithMultiplier(2), backoff.WithRandomizationFactor(0.2), backoff.WithMaxElapsedTime(0))
	return func(lasted time.Duration) time.Duration {
		if lasted > c.timing.maxBackoff {
			delays.Reset()
		}
		return delays.NextBackOff()
	}
}

// pause waits before the next connection. A waiting call cuts that short, so
// that it works as soon as the server is back. Most connections reconnect only for
// a call, since a server that is down should not be polled once for each user.
func (c *Client) pause(delay time.Duration) {
	began := time.Now()
	ctx, cancel := context.WithCancel(c.ctx)
	defer cancel()
	var due <-chan time.Time
	if c.isFirst || c.watched.Load() && !c.credentials.Load().refused.Load() {
		due = time.After(delay)
	}
	select {
	case <-c.wanted:
		if c.pool.hasChild() { // calls must not turn a crash into a storm of processes
			clock.Sleep(ctx, min(delay, maxRestartWait)-time.Since(began))
		}
	case <-due:
	case <-c.pool.transport.SignedIn(ctx):
	case <-ctx.Done():
	}
}

// connect makes a session and learns its tools.
func (c *Client) connect() (*session, *tool.Failure) {
	s, f := c.open()
	if f != nil {
		return nil, unavailable(f)
	}
	if c.handshake.Store(&s.handshake); c.showsCommonView(c.currentScope()) {
		c.pool.handshake.Store(new(s.handshake))
	}
	if f := c.learnTools(s.usable, s); f != nil {
		s.close()
		return nil, unavailable(s.explain(f))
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
	poll(c.wanted) // those calls have their answer
}

// rejoin tells the audience that a new session may offer other things, and renews its subscriptions.
func (c *Client) rejoin(s *session) {
	c.keys.expire()
	for _, list := range []mcpwire.List{mcpwire.Prompts, mcpwire.Resources} {
		if s.handshake.Capabilities.Has(list.Capability) {
			c.announce(tool.Message{Method: list.Changed()})
		}
	}
	s.running.Go(func() { _ = c.syncSubscriptions(s.usable, "") })
}

// watch keeps the tool list fresh until the session is of no more use. Listing
// is also the health check, since every revision has it.
func (c *Client) watch(s *session) {
	pace := rate.NewLimiter(2, 3) // for a server that announces changes without end
	for missed, wait := 0, c.timing.relist; ; {
		select {
		case <-s.stale:
		case <-time.After(wait):
		case <-s.usable.Done():
		}
		if pace.Wait(s.usable) != nil {
			return
		}
		if c.credentials.Load().refused.Load() {
			continue
		}
		asked, replies := time.Now(), s.replies.Load()
		f := c.learnTools(s.usable, s)
		if s.usable.Err() != nil {
			return
		}
		// A server that refuses a user's token, or asks for patience, still has the session.
		if f == nil || c.config.ActsForUsers() && (f.Type == tool.Auth || f.Type == tool.Quota || f.Type == tool.RateLimit) {
			c.setProblem(nil)
			missed, wait = 0, c.timing.relist
			continue
		}
		c.setProblem(&f.Failure)
		missed, wait = missed+1, max(c.timing.maxBackoff/2, f.Wait)
		if s.child != nil && s.replies.Load() == replies {
			s.replaceIfHung(asked)
		}
		if missed >= maxMissedLists && (s.child == nil || !s.attempts.anyBefore(time.Now())) {
			s.giveUp(fault("the MCP server stopped answering"))
		}
	}
}

// retire closes a session once its calls have had their answers.
func (c *Client) retire(s *session) {
	if c.isFirst && !s.predatesCaller() { // the others have no problem until somebody wants them again
		c.setProblem(&asFailed(context.Cause(s.usable), true).Failure)
	}
	c.mu.Lock()
	c.session = nil
	c.mu.Unlock()
	finish := func() {
		s.calls.Wait()
		s.close()
	}
	if s.child != nil {
		finish() // two children at once could fight over a lock or a port
		c.noteRestart(s)
	} else {
		c.closing.Go(finish)
	}
}

// setProblem records what is wrong, or that nothing is, and logs a change.
func (c *Client) setProblem(failure *tool.Failure) {
	c.mu.Lock()
	before := c.problem
	c.problem = failure
	c.mu.Unlock()
	switch {
	case describe(failure) == describe(before) || c.ctx.Err() != nil:
	case failure == nil:
		c.log.Info("MCP server connected")
	default:
		c.log.Warn("MCP server unavailable", zap.String("problem", describe(failure)))
	}
}

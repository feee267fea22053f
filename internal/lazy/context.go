// Package lazy has contexts that cost next to nothing until something waits on
// them. A call that goes well waits only on a socket, which keeps its own time.
package lazy

import (
	"context"
	"sync"
	"time"
)

// Context makes a standard context, with its channel and timer, when that is first
// needed. If it has by then both timed out and been cancelled, Err may name either.
type Context struct {
	parent   context.Context
	deadline time.Time // zero for none

	mu        sync.Mutex
	made      context.Context
	cancel    context.CancelFunc
	cancelled bool
}

// WithCancel is context.WithCancel.
func WithCancel(parent context.Context) *Context {
	deadline, _ := parent.Deadline()
	return &Context{parent: parent, deadline: deadline}
}

// WithDeadline is context.WithDeadline.
func WithDeadline(parent context.Context, deadline time.Time) *Context {
	c := WithCancel(parent)
	if c.deadline.IsZero() || deadline.Before(c.deadline) {
		c.deadline = deadline
	}
	return c
}

// Outer returns ctx without the lazy contexts around it. To wait on that, up to
// ctx's deadline, misses only their Cancel, which an owner calls after its work.
func Outer(ctx context.Context) context.Context {
	for {
		c, isLazy := ctx.(*Context)
		if !isLazy {
			return ctx
		}
		ctx = c.parent
	}
}

// Cancel ends the context. Defer it, and call it from nowhere else: see Outer.
func (c *Context) Cancel() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.cancelled = true; c.made != nil {
		c.cancel()
	}
}

// Deadline implements context.Context.
func (c *Context) Deadline() (time.Time, bool) { return c.deadline, !c.deadline.IsZero() }

// Done implements context.Context.
func (c *Context) Done() <-chan struct{} { return c.standard().Done() }

// Err implements context.Context. From the deadline on it is never nil, even if
// a socket's timer has fired before the context's own.
func (c *Context) Err() error {
	c.mu.Lock()
	cancelled := c.cancelled
	c.mu.Unlock()
	if !cancelled && c.parent.Err() == nil && (c.deadline.IsZero() || time.Until(c.deadline) > 0) {
		return nil
	}
	ended := c.standard()
	<-ended.Done()
	return ended.Err()
}

// Value implements context.Context. Through it, standard children find the
// standard context to attach to.
func (c *Context) Value(key any) any {
	c.mu.Lock()
	made := c.made
	c.mu.Unlock()
	if made == nil {
		return c.parent.Value(key)
	}
	return made.Value(key)
}

func (c *Context) standard() context.Context {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case c.made != nil:
	case c.cancelled:
		c.made, c.cancel = context.WithCancel(context.WithoutCancel(c.parent))
		c.cancel()
	case c.deadline.IsZero():
		c.made, c.cancel = context.WithCancel(c.parent)
	default:
		c.made, c.cancel = context.WithDeadline(c.parent, c.deadline)
	}
	return c.made
}

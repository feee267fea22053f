package upstream

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"
)

// attemptTimer ends an attempt that has been silent for its timeout, or has
// reached its call's deadline.
type attemptTimer struct {
	timeout  time.Duration
	deadline time.Time

	mu     sync.Mutex
	timer  *time.Timer
	pauses int
	ended  bool

	sent atomic.Bool
}

type attemptTimerKey struct{}

// WithTimeout returns the context of one attempt. Progress restarts the timeout,
// but nothing moves the deadline. TimedOut tells either from a hang-up.
func WithTimeout(ctx context.Context, timeout time.Duration, deadline time.Time) (context.Context, context.CancelFunc) {
	t := &attemptTimer{timeout: timeout, deadline: deadline}
	ctx, cancel := context.WithCancelCause(context.WithValue(ctx, attemptTimerKey{}, t))
	t.timer = time.AfterFunc(min(timeout, time.Until(deadline)), func() { cancel(context.DeadlineExceeded) })
	return ctx, func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.ended = true
		t.timer.Stop()
		cancel(nil)
	}
}

// TimedOut reports whether the attempt of ctx has run out of time.
func TimedOut(ctx context.Context) bool {
	return errors.Is(context.Cause(ctx), context.DeadlineExceeded)
}

// MarkSent says that the request of the attempt of ctx may have reached the upstream.
func MarkSent(ctx context.Context) {
	if t, ok := ctx.Value(attemptTimerKey{}).(*attemptTimer); ok {
		t.sent.Store(true)
	}
}

// WasSent reports whether MarkSent was called for the attempt of ctx.
func WasSent(ctx context.Context) bool {
	t, ok := ctx.Value(attemptTimerKey{}).(*attemptTimer)
	return ok && t.sent.Load()
}

// RestartTimeout gives the attempt of ctx its whole timeout again, as it has shown progress.
func RestartTimeout(ctx context.Context) { restart(ctx, 0) }

// PauseTimeout stops the timeout while the attempt of ctx waits for a person.
// Call resume once.
func PauseTimeout(ctx context.Context) (resume func()) {
	restart(ctx, +1)
	return func() { restart(ctx, -1) }
}

func restart(ctx context.Context, pauses int) {
	t, ok := ctx.Value(attemptTimerKey{}).(*attemptTimer)
	if !ok {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	left := time.Until(t.deadline)
	if t.pauses += pauses; t.pauses == 0 {
		left = min(left, t.timeout)
	}
	if !t.ended {
		t.timer.Reset(left)
	}
}

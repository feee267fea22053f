package throttle

import (
	"context"
	"math"
	"time"
)

// Limits are one upstream's configured limits.
type Limits struct {
	Concurrency int
	// At most Calls attempts start in any stretch of length Per. Zero is no limit.
	Calls int
	Per   time.Duration
	// Shared, if set, is a rate that other replicas draw on too.
	Shared SharedRate
}

// Limiter admits attempts within an upstream's Limits.
type Limiter struct {
	queue
	limits  Limits
	running int
	// starts holds the start times within the last Per, oldest first. A token
	// bucket would let through twice the limit in its first period.
	starts []time.Time
	// booked is of the shared rate, and reserving says that more is being asked for.
	booked    Reservation
	reserving bool

	lastTool            string
	lastUsed, otherUsed time.Time // by lastTool, and by any other
}

// Configure sets the limits. Running and waiting calls keep their places.
func (l *Limiter) Configure(limits Limits) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if limits.Shared != l.limits.Shared {
		l.booked = Reservation{}
	}
	l.limits = limits
	l.admitWaiters()
}

// Enter waits for a slot, and reports whether it had to queue. Unless it is
// refused, the caller must call Leave.
func (l *Limiter) Enter(ctx context.Context, ticket Ticket) (queued bool, refusal *Refusal) {
	l.mu.Lock()
	if l.size() == 0 && l.take() {
		l.mu.Unlock()
		return false, nil
	}
	var w *waiter
	if wait := l.leastWait(ticket.Flow); wait > 0 && wait >= time.Until(ticket.Deadline) {
		refusal = &Refusal{Reason: TooLate, Wait: wait}
	} else {
		w, refusal = l.join(ticket, 0, wait)
	}
	l.admitWaiters()
	l.mu.Unlock()
	if refusal != nil {
		return false, refusal
	}
	return true, l.await(ctx, w)
}

// leastWait returns how long the rate makes a new call of a flow wait.
func (l *Limiter) leastWait(flow Flow) time.Duration {
	if l.limits.Calls == 0 { // counting those ahead goes through every client
		return l.booked.untilNext()
	}
	path := flow.path()
	return max(l.rateDelay(l.ranks[0].ahead(path[:])), l.booked.untilNext())
}

// Share returns how many slots a tool may hold. While other tools
// are in use, an eighth is kept from each, so that one that hangs cannot stop the rest.
func (l *Limiter) Share(tool string) int {
	l.mu.Lock()
	defer l.mu.Unlock()
	now := time.Now()
	if tool != l.lastTool {
		l.lastTool, l.otherUsed = tool, l.lastUsed
	}
	l.lastUsed = now
	if kept := l.limits.Concurrency / 8; kept > 0 && now.Sub(l.otherUsed) < time.Minute {
		return l.limits.Concurrency - kept
	}
	return math.MaxInt
}

// TryEnter takes a slot only if one is free and nobody is waiting for it.
func (l *Limiter) TryEnter() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.size() == 0 && l.take()
}

// Leave gives back the slot of an attempt that has ended.
func (l *Limiter) Leave() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.running--
	l.admitWaiters()
}

// LeaveUnused is Leave for a slot from which nothing was sent, so that it does
// not count toward the rate.
func (l *Limiter) LeaveUnused() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.running--
	l.starts = l.starts[:max(0, len(l.starts)-1)]
	l.admitWaiters()
}

// Running returns the number of attempts that hold a slot.
func (l *Limiter) Running() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.running
}

func (l *Limiter) take() bool {
	if l.running >= l.limits.Concurrency || l.rateDelay(0) > 0 || l.limits.Shared != nil && !l.booked.take() {
		return false
	}
	l.running++
	if l.limits.Calls > 0 {
		l.starts = append(l.starts, time.Now())
	}
	return true
}

func (l *Limiter) admitWaiters() {
	for l.size() > 0 && l.take() {
		l.admitNext()
	}
	if l.size() > 0 && l.running < l.limits.Concurrency {
		l.awaitRate()
	}
}

// rateDelay returns the least time that the rate makes a call wait when the
// given number of calls are ahead of it.
func (l *Limiter) rateDelay(ahead int) time.Duration {
	calls, per := l.limits.Calls, l.limits.Per
	if calls == 0 {
		return 0
	}
	now := time.Now()
	for len(l.starts) > calls || len(l.starts) > 0 && now.Sub(l.starts[0]) >= per {
		l.starts = l.starts[1:]
	}
	// Each period has the same slots: first those that are free now, then one
	// as each earlier start leaves the window.
	delay := time.Duration(ahead/calls) * per
	if at := ahead%calls - (calls - len(l.starts)); at >= 0 {
		delay += l.starts[at].Add(per).Sub(now)
	}
	return delay
}

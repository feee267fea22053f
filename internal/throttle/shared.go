package throttle

import "time"

// SharedRate is a rate limit that several replicas draw on.
type SharedRate interface {
	// Reserve books up to count of the next starts. It may take a round trip, and
	// is not called twice at once.
	Reserve(count int) Reservation
}

// Reservation is the booked starts, in order. If there are none, it says when the
// next is free, and when to ask again.
type Reservation struct {
	Starts          []time.Time
	NextFree, AskAt time.Time
}

// startLife is how late a booked start may be used. Later than that, it would
// fall among the starts of the next period.
const startLife = 50 * time.Millisecond

func (r *Reservation) take() bool {
	if r.untilNext() > 0 || len(r.Starts) == 0 {
		return false
	}
	r.Starts = r.Starts[1:]
	return true
}

// untilNext returns the least time to the next start.
func (r *Reservation) untilNext() time.Duration {
	for len(r.Starts) > 0 && time.Since(r.Starts[0]) > startLife {
		r.Starts = r.Starts[1:]
	}
	if len(r.Starts) == 0 {
		return max(0, time.Until(r.NextFree))
	}
	return max(0, time.Until(r.Starts[0]))
}

// awaitRate arranges to admit the waiting calls once the rates allow.
func (l *Limiter) awaitRate() {
	wait := max(l.rateDelay(0), l.booked.untilNext())
	if l.limits.Shared != nil && len(l.booked.Starts) == 0 {
		if wait = max(l.rateDelay(0), time.Until(l.booked.AskAt)); wait == 0 {
			l.reserve()
			return
		}
	}
	l.wakeIn(wait, l.admitWaiters)
}

// reserve books starts for the calls that wait, outside the lock. A start is not
// tied to a call, so turns are still taken fairly.
func (l *Limiter) reserve() {
	if l.reserving {
		return
	}
	l.reserving = true
	rate, count := l.limits.Shared, min(l.size(), l.limits.Concurrency-l.running)
	if l.limits.Calls > 0 {
		count = min(count, l.limits.Calls-len(l.starts))
	}
	go func() {
		booked := rate.Reserve(count)
		l.mu.Lock()
		defer l.mu.Unlock()
		if l.reserving = false; rate == l.limits.Shared {
			l.booked = booked
		}
		if wait := l.booked.untilNext(); len(booked.Starts) == 0 {
			for _, w := range l.waiters() {
				if time.Until(w.Deadline) <= wait {
					l.dismiss(w, &Refusal{Reason: TooLate, Wait: wait})
				}
			}
		}
		l.admitWaiters()
	}()
}

// Shared returns the shared rate in force, or nil.
func (l *Limiter) Shared() SharedRate {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.limits.Shared
}

package throttle

import (
	"context"
	"maps"
	"time"
)

const (
	// crowd is how many of a tool's attempts must be running for load to be the cause of a timeout.
	crowd = 8
	// overloadFor is how long a session's calls stand in line after it has timed out under load.
	overloadFor = 30 * time.Second
	// maxOverloaded bounds the sessions that are remembered for that.
	maxOverloaded = 10_000
)

// Load is one tool's attempts: how many are running, how long they take, and
// whose have timed out in a crowd. The zero value is ready to use.
type Load struct {
	Limiter // holds the tool to its share of the upstream's slots
	latency Latency

	answeredStart time.Time // the latest start of an attempt that was answered
	overloaded    map[Flow]time.Time
}

// Enter waits until the tool is within its share of max_concurrency, and reports
// whether it had to. Unless it is refused, the caller must call Leave.
func (l *Load) Enter(ctx context.Context, ticket Ticket, share int) (queued bool, refusal *Refusal) {
	l.mu.Lock()
	l.limits.Concurrency = share
	l.admitWaiters()
	// A probe must not wait behind the hung attempts that opened the breaker.
	if ticket.Probe || l.running < share {
		l.running++
		l.mu.Unlock()
		return false, nil
	}
	l.mu.Unlock()
	return l.Limiter.Enter(ctx, ticket)
}

// Answered takes in a success.
func (l *Load) Answered(started time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.latency.add(started)
	if started.After(l.answeredStart) {
		l.answeredStart = started
	}
}

// TimedOut takes in an attempt that got no reply in time, and reports whether the
// tool looks overloaded: many attempts are running, and no later one was answered.
func (l *Load) TimedOut(flow Flow, started time.Time) (overloaded bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.running < crowd || l.answeredStart.After(started) {
		return false
	}
	if len(l.overloaded) >= maxOverloaded {
		maps.DeleteFunc(l.overloaded, func(_ Flow, at time.Time) bool { return time.Since(at) > overloadFor })
	}
	if flow.Session != "" && len(l.overloaded) < maxOverloaded {
		if l.overloaded == nil {
			l.overloaded = map[Flow]time.Time{}
		}
		l.overloaded[flow] = time.Now()
	}
	return true
}

// Overloads reports whether a session has lately timed out under load.
func (l *Load) Overloads(flow Flow) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	at, found := l.overloaded[flow]
	return found && time.Since(at) <= overloadFor
}

// Latency returns what the tool's recent successes took, or zeros if there were none.
func (l *Load) Latency() Latency {
	l.mu.Lock()
	defer l.mu.Unlock()
	if time.Since(l.latency.updated) >= latencyLife {
		return Latency{}
	}
	return l.latency
}

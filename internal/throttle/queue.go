// Package throttle decides when an attempt may start. A Limiter holds an upstream
// to its configured rate and concurrency. Lines pace the calls that it has throttled,
// or that have timed out under load. In each, clients, users, sessions and tools take turns.
package throttle

import (
	"context"
	"sync"
	"time"
)

// Ticket is who a call is in a queue, and how long it can wait there.
type Ticket struct {
	Flow Flow
	// Since is when the call began. In a flow the oldest goes first, so a retry keeps its place.
	Since time.Time
	// Deadline is the last moment at which its attempt is worth starting.
	Deadline time.Time
	// MaxQueue is how many calls may wait in each queue.
	MaxQueue int
	// Probe marks a call that tests an open breaker.
	Probe bool
}

// Reason is why a call may not start.
type Reason string

const (
	QueueFull Reason = "queue_full" // too many calls are waiting already
	TooLate   Reason = "too_late"   // its turn does not come before its deadline
	Abandoned Reason = "abandoned"  // its caller hung up
)

// Refusal says why a call may not start, and when to come back.
type Refusal struct {
	Reason Reason
	Wait   time.Duration
}

// busyWait is the wait suggested when nothing says how long a queue will take.
const busyWait = time.Second

type waiter struct {
	Ticket
	rank   int
	answer chan *Refusal // nil admits it
	left   bool
}

// ranks is how many a queue has. A call goes only when none of a lower rank waits.
const ranks = 3

// queue is the waiting line that each kind of limit has. Its owner holds
// mu around every method but await.
type queue struct {
	mu    sync.Mutex
	ranks [ranks]branch
	alarm *time.Timer
}

// join puts a call in line, or refuses it with the advice to wait retryAfter. In a
// full line it takes the place of a caller that has more than its share.
func (q *queue) join(ticket Ticket, rank int, retryAfter time.Duration) (*waiter, *Refusal) {
	if q.size() >= ticket.MaxQueue {
		full := &Refusal{Reason: QueueFull, Wait: max(retryAfter, busyWait)}
		displaced := q.ranks[rank].overShare(ticket.Flow)
		if displaced == nil {
			return nil, full
		}
		q.dismiss(displaced, full)
	}
	w := &waiter{Ticket: ticket, rank: rank, answer: make(chan *Refusal, 1)}
	q.ranks[rank].add(w)
	return w, nil
}

func (q *queue) size() (size int) {
	for i := range q.ranks {
		size += q.ranks[i].size
	}
	return size
}

func (q *queue) waiters() (all []*waiter) {
	for i := range q.ranks {
		all = q.ranks[i].appendWaiters(all)
	}
	return all
}

// admitNext admits the call whose turn it is.
func (q *queue) admitNext() {
	for i := range q.ranks {
		if q.ranks[i].size > 0 {
			q.dismiss(q.ranks[i].next(), nil)
			return
		}
	}
}

// dismiss takes a waiter out of the line, and admits it if refusal is nil.
func (q *queue) dismiss(w *waiter, refusal *Refusal) {
	q.ranks[w.rank].remove(w)
	w.left = true
	w.answer <- refusal
}

// await blocks until w is admitted, is refused, or can wait no longer.
func (q *queue) await(ctx context.Context, w *waiter) *Refusal {
	deadline := time.NewTimer(time.Until(w.Deadline))
	defer deadline.Stop()
	refusal := &Refusal{Reason: TooLate, Wait: busyWait}
	select {
	case answer := <-w.answer:
		return answer
	case <-ctx.Done():
		refusal.Reason = Abandoned
	case <-deadline.C:
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	if !w.left {
		q.dismiss(w, refusal)
	}
	// If it was admitted at the last moment, the caller owns a slot to give back.
	return <-w.answer
}

// wakeIn calls admit, with mu held, after the delay. It replaces any earlier alarm.
func (q *queue) wakeIn(delay time.Duration, admit func()) {
	if q.alarm != nil {
		q.alarm.Reset(delay)
		return
	}
	q.alarm = time.AfterFunc(delay, func() {
		q.mu.Lock()
		defer q.mu.Unlock()
		admit()
	})
}

// Waiting returns the number of calls in the line.
func (q *queue) Waiting() int {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.size()
}

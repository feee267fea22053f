package mcpclient

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"toolproxy/internal/clock"
	"toolproxy/internal/tool"
)

const (
	// abandonedFor is how long a server is thought to go on with a call that was given up.
	abandonedFor = time.Minute
	// attributionWait is how long a question waits for other clients' calls to end.
	attributionWait = 10 * time.Second
)

// attempts are those that are running on a session. Over a pipe or a shared
// stream, they are all that tells whose call a server's request belongs to.
type attempts struct {
	mu        sync.Mutex
	running   map[*attempt]time.Time // when each began
	abandoned map[string]time.Time   // by connection: when it last gave up on a call
}

func (t *attempts) begin(a *attempt) {
	a.ended = make(chan struct{})
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.running == nil {
		t.running, t.abandoned = map[*attempt]time.Time{}, map[string]time.Time{}
	}
	t.running[a] = time.Now()
}

func (t *attempts) end(a *attempt, err error) {
	f, _ := errors.AsType[*failed](err)
	a.finished = f == nil || f.rpc != nil || f.Delivery != tool.Uncertain
	close(a.ended)
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.running, a)
	if !a.finished {
		t.forgetAbandoned()
		t.abandoned[a.connection()] = time.Now()
	}
}

func (t *attempts) forgetAbandoned() {
	maps.DeleteFunc(t.abandoned, func(_ string, at time.Time) bool { return time.Since(at) > abandonedFor })
}

// anyBefore reports whether one that began before then is still running.
func (t *attempts) anyBefore(then time.Time) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, began := range t.running {
		if began.Before(then) {
			return true
		}
	}
	return false
}

// candidates returns every attempt that the server may be working on, or the
// one that has started the named task.
func (t *attempts) candidates(task string) []*attempt {
	t.mu.Lock()
	defer t.mu.Unlock()
	var all []*attempt
	for a := range t.running {
		if id := a.task.Load(); id != nil && *id == task {
			return []*attempt{a}
		}
		all = append(all, a)
	}
	t.forgetAbandoned()
	for connection := range t.abandoned {
		gone := &attempt{ctx: context.Background(), peer: &tool.Peer{Connection: connection}, ended: make(chan struct{})}
		close(gone.ended)
		all = append(all, gone)
	}
	return all
}

// narrowToOneClient waits until the candidates for a request are all of one client, and
// returns those that still run. The call that asked cannot finish without its
// answer, so any that finishes is not the one.
func narrowToOneClient(ctx context.Context, candidates []*attempt) (_ []*attempt, oneClient bool) {
	for deadline := time.Now().Add(attributionWait); ; {
		candidates = slices.DeleteFunc(candidates, func(a *attempt) bool { return a.hasEnded() && a.finished })
		running := slices.DeleteFunc(slices.Clone(candidates), (*attempt).hasEnded)
		if len(running) == 0 || !slices.ContainsFunc(candidates, running[0].isOfAnotherClient) {
			return running, true
		}
		if slices.ContainsFunc(running, func(a *attempt) bool { return a.question.Load() != nil }) {
			deadline = time.Now().Add(attributionWait) // that call ends once its user has answered
		}
		if len(running) == 1 || time.Now().After(deadline) || !clock.Sleep(ctx, 20*time.Millisecond) {
			return running, false
		}
	}
}

func (a *attempt) connection() string {
	if a.peer == nil {
		return ""
	}
	return a.peer.Connection
}

func (a *attempt) isOfAnotherClient(other *attempt) bool {
	return a != other && (a.connection() == "" || a.connection() != other.connection())
}

func (a *attempt) hasEnded() bool {
	select {
	case <-a.ended:
		return true
	default:
		return false
	}
}

// find returns a running attempt that matches, or nil.
func (t *attempts) find(matches func(*attempt) bool) *attempt {
	t.mu.Lock()
	defer t.mu.Unlock()
	for a := range t.running {
		if matches(a) {
			return a
		}
	}
	return nil
}

package calls

import (
	"context"
	"errors"
	"time"

	"toolproxy/internal/tool"
)

const (
	// MinLifetime is the least time for which a pending call's outcome is kept.
	MinLifetime = 15 * time.Minute

	// A replica renews a heartbeat in the shared store for each pending call. When
	// it lapses, the replica is taken for dead. Another cancels the call through it.
	heartbeatEvery    = 2 * time.Second
	heartbeatLifetime = 10 * time.Second
	heartbeatAlive    = "alive"
	heartbeatCancel   = "cancel"

	// stopGrace fits within the 30 seconds that Kubernetes gives a pod.
	stopGrace = 20 * time.Second
)

// The causes with which a pending call's context may end.
var (
	ErrCancelled = tool.ErrCancelled
	ErrStopping  = errors.New("the proxy stopped before it ended")
)

// Pending describes a call that goes on after it was answered.
type Pending struct {
	ID       string      `json:"id"`
	Tool     string      `json:"tool"`
	Session  string      `json:"session,omitzero"`
	Effect   tool.Effect `json:"effect"`
	Started  time.Time   `json:"started"`
	Deadline time.Time   `json:"deadline"`
	// Wait is how long one request to collect it waits.
	Wait     time.Duration `json:"wait"`
	PageSize int           `json:"page_size"` // the tool's max_result_bytes
	// Repeat identifies the calls that join this one, until its outcome has been
	// collected. Empty lets none join.
	Repeat string `json:"repeat,omitzero"`
	// Ended is how it ended, or empty while it runs.
	Ended tool.Status `json:"ended,omitzero"`
}

// running is a pending call of this replica.
type running struct {
	effect tool.Effect
	cancel context.CancelCauseFunc
	stored chan struct{} // closed once its outcome can be read
}

// Track makes a running call pending: the outcome that ended delivers is kept
// for ttl. It reports false if the client has too many, and then leaves ended unread.
func (r *Records) Track(client string, call Pending, ttl time.Duration, ended <-chan tool.Outcome, cancel context.CancelCauseFunc) bool {
	own := &running{effect: call.Effect, cancel: cancel, stored: make(chan struct{})}
	if !r.admit(client, call.ID, own) {
		return false
	}
	ttl = max(ttl, MinLifetime)
	untilExpiry := max(0, time.Until(call.Deadline)) + ttl
	heartbeat := storeKey("running", client, call.ID)
	r.set(heartbeat, []byte(heartbeatAlive), heartbeatLifetime)
	r.putMarker(client, storeKey("call", client, call.ID), encode(call, nil), untilExpiry+markerLifetime)
	if call.Repeat != "" {
		r.putMarker(client, storeKey("repeat", client, call.Repeat), []byte(call.ID), untilExpiry)
	}
	go func() {
		defer r.supervised.Done()
		outcome := r.beatUntil(ended, heartbeat, cancel)
		call.Ended = outcome.Status
		r.putLarge(client, outcomeKey(client, call.ID), encode(storedOutcomeOf(outcome), nil), ttl)
		r.putMarker(client, storeKey("call", client, call.ID), encode(call, nil), ttl+markerLifetime)
		r.set(heartbeat, nil, 0)
		r.release(client, call.ID)
		close(own.stored)
	}()
	return true
}

func (r *Records) beatUntil(ended <-chan tool.Outcome, heartbeat string, cancel context.CancelCauseFunc) tool.Outcome {
	if r.shared == nil {
		return <-ended
	}
	ctx, alive := context.Background(), []byte(heartbeatAlive)
	for tick := time.Tick(heartbeatEvery); ; {
		select {
		case outcome := <-ended:
			return outcome
		case <-tick:
		}
		switch renewed, current, err := r.shared.Swap(ctx, heartbeat, alive, alive, heartbeatLifetime); {
		case renewed || err != nil:
		case current == nil: // it lapsed in an outage
			_, _, _ = r.shared.Swap(ctx, heartbeat, nil, alive, heartbeatLifetime)
		default:
			cancel(ErrCancelled)
		}
	}
}

func (r *Records) admit(client, id string, own *running) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.closed || len(r.running[client]) >= r.limits().PendingPerClient {
		return false
	}
	if r.running[client] == nil {
		r.running[client] = map[string]*running{}
	}
	r.running[client][id] = own
	r.supervised.Add(1)
	return true
}

func (r *Records) release(client, id string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.running[client], id)
}

func (r *Records) runningHere(client, id string) *running {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.running[client][id]
}

// Running returns the number of this replica's pending calls.
func (r *Records) Running() (count int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, calls := range r.running {
		count += len(calls)
	}
	return count
}

// Cancel asks a pending call to stop. On another replica, that takes until its
// next heartbeat. A call that has ended, or that is unknown, is left alone.
func (r *Records) Cancel(ctx context.Context, client, id string) error {
	if own := r.runningHere(client, id); own != nil {
		own.cancel(ErrCancelled)
		return nil
	}
	if r.shared == nil {
		return nil
	}
	heartbeat := storeKey("running", client, id)
	if _, _, err := r.shared.Swap(context.WithoutCancel(ctx), heartbeat, []byte(heartbeatAlive), []byte(heartbeatCancel), heartbeatLifetime); err != nil {
		return ErrUnavailable
	}
	return nil
}

// Close gives the pending calls a while to end, cancels the rest, and returns
// once each outcome is stored.
func (r *Records) Close() {
	r.mu.Lock()
	r.closed = true
	r.mu.Unlock()
	if r.shared == nil { // nobody could collect a read's result
		r.stop(func(own *running) bool { return own.effect == tool.Read })
	}
	giveUp := time.AfterFunc(stopGrace, func() { r.stop(func(*running) bool { return true }) })
	defer giveUp.Stop()
	r.supervised.Wait()
}

func (r *Records) stop(which func(*running) bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, calls := range r.running {
		for _, own := range calls {
			if which(own) {
				own.cancel(ErrStopping)
			}
		}
	}
}

package mcpclient

import (
	"context"
	"maps"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"toolproxy/internal/clock"
	"toolproxy/internal/tool"
	"toolproxy/internal/upstream"
)

const (
	// abandonedFor is how long a server is thought to go on with a call that was given up.
	abandonedFor = time.Minute
	// attributionWait is how long a question waits for other clients' calls to end.
	attributionWait = 10 * time.Second
	// maxQueuedProgress bounds the notices that wait for a slow caller. More are
	// dropped, since waiting would hold up every call on the connection.
	maxQueuedProgress = 128
	maxProgressBytes  = 16 << 10
)

// attempts are those that are running on a session. Over a pipe or a shared
// stream, they are all that tells whose call a server's message belongs to.
type attempts struct {
	mu        sync.Mutex
	begun     int
	running   map[string]*attempt  // by progress token
	abandoned map[string]time.Time // by client connection: when it last gave up on a call
}

// begin gives an attempt its progress token, and passes its progress on until end.
func (t *attempts) begin(a *attempt) {
	a.began, a.ended = time.Now(), make(chan struct{})
	if report := a.input.Progress; report != nil {
		a.progress = make(chan tool.Progress, maxQueuedProgress)
		a.reporting.Go(func() {
			for p := range a.progress {
				p.Message = a.credentials.redactor.String(p.Message)
				report(p)
			}
		})
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.begun++
	a.token = "p" + strconv.Itoa(t.begun)
	t.running[a.token] = a
}

// end returns once the attempt's progress has all been reported.
func (t *attempts) end(a *attempt, f *failed) {
	a.finished = f == nil || f.rpc != nil || f.Delivery != tool.Uncertain
	close(a.ended)
	t.mu.Lock()
	delete(t.running, a.token)
	if !a.finished {
		t.forgetAbandoned()
		t.abandoned[a.connection] = time.Now()
	}
	t.mu.Unlock()
	if a.progress != nil {
		close(a.progress)
		a.reporting.Wait()
	}
}

func (t *attempts) forgetAbandoned() {
	maps.DeleteFunc(t.abandoned, func(_ string, at time.Time) bool { return time.Since(at) > abandonedFor })
}

// noteProgress restarts the timeout of the attempt that a notice names, and tells its caller.
func (t *attempts) noteProgress(params []byte) {
	var notice struct {
		Token    string  `json:"progressToken"`
		Progress float64 `json:"progress"`
		Total    float64 `json:"total"`
		Message  string  `json:"message"`
	}
	if len(params) > maxProgressBytes || json.Unmarshal(params, &notice, jsontext.AllowInvalidUTF8(true)) != nil {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if a := t.running[notice.Token]; a != nil {
		upstream.RestartTimeout(a.ctx)
		offer(a.progress, tool.Progress{Done: notice.Progress, Total: notice.Total, Message: notice.Message})
	}
}

// find returns a running attempt that matches, or nil.
func (t *attempts) find(matches func(*attempt) bool) *attempt {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, a := range t.running {
		if matches(a) {
			return a
		}
	}
	return nil
}

// anyBefore reports whether one that began before then is still running.
func (t *attempts) anyBefore(then time.Time) bool {
	return t.find(func(a *attempt) bool { return a.began.Before(then) }) != nil
}

// candidates returns the attempt that has started the named task, or else every
// one that the server may be working on.
func (t *attempts) candidates(task string) []*attempt {
	if a := t.find(func(a *attempt) bool { return a.task.Load() == task }); a != nil {
		return []*attempt{a}
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	all := slices.Collect(maps.Values(t.running))
	t.forgetAbandoned()
	for connection := range t.abandoned {
		gone := &attempt{request: &request{}, ctx: context.Background(), connection: connection, ended: make(chan struct{})}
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

func (a *attempt) isOfAnotherClient(other *attempt) bool {
	return a != other && (a.connection == "" || a.connection != other.connection)
}

func (a *attempt) hasEnded() bool {
	select {
	case <-a.ended:
		return true
	default:
		return false
	}
}

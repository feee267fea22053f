package repair

import (
	"bytes"
	"context"
	"hash/maphash"
	"sync"
	"time"

	"toolproxy/internal/store"
	"toolproxy/internal/tool"
)

// maxSwaps bounds an update's tries. It competes with one update from each other replica.
const maxSwaps = 100

// Sessions applies the policy to sessions that live in a store. If the store
// fails, calls go through uncounted.
type Sessions struct {
	store store.Store
	// A record that has not changed is rewritten only once it is older than refresh.
	// So that it still lasts the whole idle time, its ttl is longer by as much.
	refresh time.Duration
	ttl     time.Duration
	seed    maphash.Seed
	locks   [256]sync.Mutex
	watched watchlist
}

// NewSessions returns sessions that end after being unused for idle.
func NewSessions(s store.Store, idle time.Duration) *Sessions {
	return &Sessions{store: s, refresh: idle / 32, ttl: idle + idle/32, seed: maphash.MakeSeed()}
}

// stored is a session beside the record that it was read from.
type stored struct {
	session
	key     string
	record  []byte
	written instant
}

// Ticket carries a call from Check to Finish. One that is never finished holds nothing up.
type Ticket struct {
	id      SessionID // under which a block is listed, if any
	request request
	session *stored // as Check left it, which spares Finish a read; nil if the call is not followed
}

// change is a pure state change. It runs again if another update gets in first.
type change func(*session, instant) Decision

// Check decides whether a call may run. Unless it is refused, Finish follows, once.
func (s *Sessions) Check(ctx context.Context, call Call) (Ticket, Decision) {
	t := Ticket{request: call.request()}
	if !call.isFollowed() {
		return t, Decision{}
	}
	if !call.Unlisted {
		t.id = call.Session
	}
	t.session = s.load(ctx, call.Session.key())
	t.request.began = t.session.tick
	if len(t.session.failing) == 0 {
		return t, Decision{}
	}
	d := s.update(ctx, t.id, t.session, func(state *session, now instant) Decision { return state.begin(&t.request, now) })
	return t, d
}

// Finish records how a call ended, even if ctx is done.
func (s *Sessions) Finish(ctx context.Context, t Ticket, result Result) Decision {
	if t.session == nil {
		return withoutSession(t.request.policy, result)
	}
	return s.update(ctx, t.id, t.session, func(state *session, now instant) Decision { return state.finish(&t.request, result, now) })
}

// Clear ends a session's counts and blocks.
func (s *Sessions) Clear(ctx context.Context, id SessionID) {
	s.apply(ctx, id, func(state *session, _ instant) Decision {
		// The runtime still announces its steps, and its calls still run.
		*state = session{tick: state.tick, step: state.step, checked: state.checked, writes: state.writes}
		return Decision{}
	})
}

func (s *Sessions) apply(ctx context.Context, id SessionID, c change) Decision {
	return s.update(ctx, id, s.load(ctx, id.key()), c)
}

func (s *Sessions) load(ctx context.Context, key string) *stored {
	last := &stored{key: key}
	if record, err := s.store.Get(context.WithoutCancel(ctx), key); err == nil {
		last.read(record)
	}
	return last
}

func (last *stored) read(record []byte) {
	last.record = record
	last.session, last.written = decode(record)
}

// update applies a change to the session as it was last seen, and stores it if it differs.
func (s *Sessions) update(ctx context.Context, id SessionID, last *stored, c change) (d Decision) {
	for try := 1; try <= maxSwaps; try++ {
		now := currentTime()
		d = c(&last.session, now)
		last.prune(now)
		next := s.encode(last, now)
		if bytes.Equal(next, last.record) {
			break
		}
		swapped, current, err := s.store.Swap(context.WithoutCancel(ctx), last.key, last.record, next, s.ttl)
		if swapped || err != nil {
			last.record, last.written = next, now
			break
		}
		if try == 2 {
			// The session is busy. Without a lock, n updates would take n² swaps.
			lock := &s.locks[maphash.String(s.seed, last.key)%uint64(len(s.locks))]
			lock.Lock()
			defer lock.Unlock()
		}
		last.read(current)
	}
	if id.Session != "" && (d.state == tool.RepairAborted || d.state == tool.RepairBlocked) {
		s.watched.set(id, true)
	}
	return d
}

var scratch = sync.Pool{New: func() any { return new([]byte) }}

// encode returns a session's record: the one that it has if there is no need to
// write, and nil if it holds nothing.
func (s *Sessions) encode(last *stored, now instant) []byte {
	if last.step == 0 && len(last.checked) == 0 && len(last.writes) == 0 && last.unused() {
		return nil
	}
	next := scratch.Get().(*[]byte)
	defer scratch.Put(next)
	*next = appendRecord((*next)[:0], &last.session, now)
	isFresh := len(last.record) > headerSize && last.record[0] == recordVersion && now < last.written.add(s.refresh)
	if isFresh && bytes.Equal((*next)[headerSize:], last.record[headerSize:]) {
		return last.record
	}
	return bytes.Clone(*next)
}

func (s *session) unused() bool {
	return len(s.failing) == 0 && len(s.successes.calls) == 0 && len(s.recent) == 0
}

func currentTime() instant { return instant(time.Now().UnixMilli()) }

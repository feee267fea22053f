// Package calls keeps the one record of a call that may outlive its caller or be
// sent again. The record is found by the call's id, by its idempotency key, or by
// its session and arguments, so joining, replaying and collecting are one lookup.
// It also keeps the whole of a result that was cut.
//
// A replica knows its own calls from memory, and the others' from the shared store.
package calls

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"toolproxy/internal/store"
	"toolproxy/internal/tool"
)

const (
	// KeyLifetime is how long an outcome is replayed under its key.
	KeyLifetime = 24 * time.Hour
	// MinLifetime is the least time for which an outcome waits to be collected.
	MinLifetime = 15 * time.Minute
	// markerLifetime is how long an id that has expired can be told from a wrong one.
	markerLifetime = 24 * time.Hour
	// markerBytes bounds one client's small records, at about 10,000.
	markerBytes = 6 << 20

	// stopGrace fits within the 30 seconds that Kubernetes gives a pod. A write that
	// is past its timeout gets less, as its reply may never come.
	stopGrace, lateStopGrace = 20 * time.Second, 5 * time.Second
)

var (
	// ErrUnknown is also the answer for another client's id.
	ErrUnknown     = errors.New("nothing is kept under this id")
	ErrExpired     = errors.New("what was kept under this id has expired")
	ErrUnavailable = errors.New("the store that holds calls and their results is unavailable")
	ErrMismatch    = errors.New("this idempotency key was used for another tool or other arguments")
	ErrShareFull   = errors.New("this client's share of the idempotency key store is full, see limits.max_keys_per_client")
	// ErrTakenOver means that a repeat took the key while this replica was stalled.
	ErrTakenOver = errors.New("another call with this idempotency key is running")
	// ErrStopping is the cause with which Close ends a call's context.
	ErrStopping = errors.New("the proxy stopped before it ended")
)

// Limits bound what one replica keeps.
type Limits struct {
	// Bytes and BytesPerClient bound kept results and uncollected outcomes.
	Bytes, BytesPerClient int64
	// DetachedPerClient bounds the calls that go on without a caller.
	DetachedPerClient int
	KeysPerClient     int
	// KeyBytesPerClient bounds the replies under keys. Past it, keys are kept without them.
	KeyBytesPerClient int64
}

// Records is one replica's view of all calls and kept results.
type Records struct {
	limits func() Limits
	shared store.Store   // nil if there is none
	local  *store.Memory // the results and uncollected outcomes that this replica wrote
	keys   *store.Memory // the outcomes under its keys
	// alone says that no other process can be using the store.
	alone   bool
	process string // starts the Runner of each of this process's calls

	// Markers are small records that say what an id was. They are bounded apart
	// from the large ones, which they must outlive.
	large, markers ledger
	shares         shares

	running     sync.Map // a record's name → *Running
	undelivered atomic.Int64

	mu       sync.Mutex
	detached map[string]map[*Running]struct{} // by client
	closed   bool
	open     sync.WaitGroup // the detached calls
}

// New returns Records that are shared with other replicas, unless shared is nil.
func New(shared store.Store, limits func() Limits) *Records {
	return &Records{
		limits: limits, shared: shared, local: store.NewMemory(0, 0), keys: store.NewMemory(0, 0),
		alone: shared == nil || store.IsExclusive(shared), process: rand.Text()[:12],
		shares: shares{byClient: map[string]*share{}}, detached: map[string]map[*Running]struct{}{},
	}
}

// Bytes returns about how much memory this replica's results and uncollected outcomes take.
func (r *Records) Bytes() int64 { return r.local.Bytes() }

// Keys returns the number of live keys that this replica claimed.
func (r *Records) Keys() int { return r.shares.total() }

// Undelivered returns the number of calls whose end the shared store has yet to hear of.
func (r *Records) Undelivered() int { return int(r.undelivered.Load()) }

// Pending returns the number of this replica's calls that were answered as pending, and still run.
func (r *Records) Pending() (count int) {
	r.eachDetached(func(c *Running) {
		if c.pending.Load() {
			count++
		}
	})
	return count
}

// Close gives the detached calls a while to end, stops the rest, and returns
// once each outcome is stored, or has been tried once more.
func (r *Records) Close() {
	r.mu.Lock()
	r.closed = true
	r.mu.Unlock()
	r.eachDetached(func(c *Running) {
		grace := stopGrace
		if !c.pending.Load() {
			grace = lateStopGrace
		} else if r.shared == nil && c.call.Effect == tool.Read {
			grace = 0 // nobody could collect its result
		}
		timer := time.AfterFunc(grace, func() { c.Stop(ErrStopping) })
		context.AfterFunc(c.life, func() { timer.Stop() })
	})
	r.open.Wait()
	for _, c := range r.running.Range {
		_ = c.(*Running).deliver() // the store reports its own health
	}
}

func (r *Records) eachDetached(do func(*Running)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, calls := range r.detached {
		for c := range calls {
			do(c)
		}
	}
}

func (r *Records) isClosed() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.closed
}

// storeName holds none of the caller's text, and differs for each client and user.
func storeName(kind string, client *tool.Client, name string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q", client.Owner(), name))
	return kind + ":" + hex.EncodeToString(sum[:])
}

func idName(client *tool.Client, id string) string { return storeName("call", client, id) }

func repeatName(client *tool.Client, repeat string) string {
	return storeName("repeat", client, repeat)
}

// outcomeName is evictable, like a result's.
func outcomeName(client *tool.Client, id string) string {
	return storeName(store.ResultPrefix+"outcome", client, id)
}

func keyName(client *tool.Client, key string) string {
	owner := client.Owner()
	sum := sha256.Sum256(fmt.Appendf(nil, "%d:%s%s", len(owner), owner, key))
	return "key:" + hex.EncodeToString(sum[:])
}

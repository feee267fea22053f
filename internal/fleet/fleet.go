// Package fleet lets the replicas on one Redis keep to a shared_rate_limit
// together. A store that is down or slow stops nothing: each then keeps to its share.
package fleet

import (
	"context"
	"crypto/rand"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"
	"go.uber.org/zap"

	"toolproxy/internal/store"
)

const (
	heartbeatEvery = time.Second
	goneAfter      = 5 * heartbeatEvery
)

// heartbeatScript keeps each live replica with the second in which it was last
// heard, and returns how many there are.
const heartbeatScript = `
local id, life, now = ARGV[1], tonumber(ARGV[2]), tonumber(redis.call('time')[1])
local live = {id .. '=' .. now}
for other, heard in string.gmatch(redis.call('get', KEYS[1]) or '', '(%w+)=(%d+)') do
  if other ~= id and now - heard <= life then live[#live + 1] = other .. '=' .. heard end
end
redis.call('set', KEYS[1], table.concat(live, ' '), 'ex', life)
return #live`

// Fleet is one replica's link to the others.
type Fleet struct {
	redis *store.Redis // nil for a replica that is alone
	log   *zap.Logger

	startBeating func()
	others       atomic.Int64
	cutOff       atomic.Bool  // the last heartbeat failed
	deniedAt     atomic.Int64 // the Unix time at which the store's ACL last refused a command

	stop    context.CancelFunc
	stopped sync.WaitGroup
}

// Join shares through a store, if it is a Redis. The Fleet must be closed.
func Join(shared store.Store, log *zap.Logger) *Fleet {
	ctx, stop := context.WithCancel(context.Background())
	f := &Fleet{log: log, stop: stop}
	f.redis, _ = shared.(*store.Redis)
	f.startBeating = sync.OnceFunc(func() {
		if f.redis != nil {
			f.stopped.Go(func() { f.beat(ctx) })
		}
	})
	return f
}

// Close stops sharing.
func (f *Fleet) Close() {
	f.stop()
	f.stopped.Wait()
}

// Sharing is false while this replica has a rate to share, and cannot.
func (f *Fleet) Sharing() bool {
	return !f.cutOff.Load() && time.Since(time.Unix(f.deniedAt.Load(), 0)) > time.Minute
}

// Replicas returns how many replicas, this one included, were last known to share a rate.
func (f *Fleet) Replicas() int { return int(f.others.Load()) + 1 }

// beat counts the replicas until ctx ends. The count stands still while the store is down.
func (f *Fleet) beat(ctx context.Context) {
	id := rand.Text()
	heartbeat := time.NewTicker(heartbeatEvery)
	defer heartbeat.Stop()
	for {
		count, err := f.eval(heartbeatEvery, heartbeatScript, "replicas", id, int(goneAfter.Seconds())).Int64()
		if f.cutOff.Store(err != nil); err == nil {
			f.others.Store(count - 1)
		}
		select {
		case <-ctx.Done():
			return
		case <-heartbeat.C:
		}
	}
}

// eval runs a script on one key, and gives up on it after a time.
func (f *Fleet) eval(within time.Duration, script, key string, arguments ...any) *redis.Cmd {
	ctx, cancel := context.WithTimeout(context.Background(), within)
	defer cancel()
	reply, err := f.redis.Eval(ctx, script, key, arguments...)
	denied := err != nil && (strings.Contains(err.Error(), "NOPERM") || strings.Contains(err.Error(), "can't run this command"))
	if denied && time.Since(time.Unix(f.deniedAt.Swap(time.Now().Unix()), 0)) > time.Hour {
		f.log.Warn("the store's user may not share a rate limit, so this replica keeps its own; see docs/scaling.md", zap.Error(err))
	}
	return redis.NewCmdResult(reply, err)
}

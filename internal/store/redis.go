package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"
	"go.uber.org/zap"
)

var errLost = errors.New("the store went down before it answered")

// go-redis has one logger for the process, which writes to standard error.
// What it would say also comes back as errors, and the monitor logs those.
var silenceLibrary = sync.OnceFunc(logging.Disable)

// Redis is a Store on Redis or Valkey: one server, a cluster, or the primary
// that Sentinel names. While it is down, operations fail at once; monitor.go decides when that is.
type Redis struct {
	options clientOptions
	prefix  string
	log     *zap.Logger

	connection  atomic.Pointer[connection] // nil while down
	probeWanted chan struct{}
	infoRefused atomic.Bool
	stop        context.CancelFunc
	stopped     chan struct{}

	mu     sync.Mutex
	status Status
}

// connection is the client in use from when the store comes up until it goes down.
type connection struct {
	client redis.UniversalClient
	lost   chan struct{}
}

// NewRedis returns a store that connects in the background, for ever. It waits
// a moment for the first try, so that the first calls find a healthy store up.
func NewRedis(o RedisOptions, log *zap.Logger) (*Redis, error) {
	options, err := o.forClient()
	if err != nil {
		return nil, err
	}
	silenceLibrary()
	ctx, stop := context.WithCancel(context.Background())
	r := &Redis{
		options: options, prefix: cmp.Or(o.Prefix, DefaultPrefix), log: log,
		probeWanted: make(chan struct{}, 1), stop: stop, stopped: make(chan struct{}), status: Status{Kind: "redis"},
	}
	tried := make(chan struct{})
	m := &monitor{Redis: r, tried: sync.OnceFunc(func() { close(tried) })}
	if o.Cluster {
		m.nodes = []string{options.Addr}
	}
	go m.run(ctx)
	<-tried
	return r, nil
}

// Close ends the connections. Later operations fail with ErrDown.
func (r *Redis) Close() {
	r.stop()
	<-r.stopped
}

// Status returns the store's health.
func (r *Redis) Status() Status {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.status
}

// Client returns the go-redis client, for commands that Store does not have, or
// nil while the store is down. It is closed when the store next goes down.
func (r *Redis) Client() redis.UniversalClient {
	if conn := r.connection.Load(); conn != nil {
		return conn.client
	}
	return nil
}

// Prefix starts the name of every key of this proxy.
func (r *Redis) Prefix() string { return r.prefix }

func (r *Redis) Get(ctx context.Context, key string) ([]byte, error) {
	reply, err := r.do(ctx, redis.NewCmd(ctx, "get", r.prefix+key))
	return bytesOf(reply), err
}

func (r *Redis) Set(ctx context.Context, key string, value []byte, ttl time.Duration) error {
	_, _, err := r.write(ctx, key, expectAnything, nil, value, ttl)
	return err
}

func (r *Redis) Swap(ctx context.Context, key string, old, value []byte, ttl time.Duration) (bool, []byte, error) {
	if old == nil {
		return r.write(ctx, key, expectNothing, nil, value, ttl)
	}
	return r.write(ctx, key, expectOld, old, value, ttl)
}

// expectation is what a key must hold for a write to apply.
type expectation string

const (
	expectAnything expectation = "anything"
	expectNothing  expectation = "nothing"
	expectOld      expectation = "old"
)

// writeScript answers 1 once it has written, 0 if Redis is fuller than the share
// of maxmemory given, and otherwise what the key holds. It is sent whole each
// time, which costs no extra round trip after a restart empties the script cache.
//
// A Redis that evicts is always nearly full, so there only results are refused.
const writeScript = `local expect, old, value, ms, share, evictable = unpack(ARGV)
if expect ~= 'anything' then
  local held = redis.call('get', KEYS[1])
  if held ~= (expect == 'old' and old) then return held end
end
if ms == '0' then redis.call('del', KEYS[1]) return 1 end
local info = share ~= '0' and redis.pcall('info', 'memory')
if type(info) == 'string' and (evictable == '1' or info:find('noeviction')) then
  local used, max = tonumber(info:match('used_memory:(%d+)')), tonumber(info:match('maxmemory:(%d+)'))
  if used and max and max > 0 and used > max * share then return 0 end
end
redis.call('set', KEYS[1], value, 'px', ms)
return 1`

func (r *Redis) write(ctx context.Context, key string, expect expectation, old, value []byte, ttl time.Duration) (bool, []byte, error) {
	reply, err := r.do(ctx, redis.NewCmd(ctx, "eval", writeScript, 1, r.prefix+key,
		string(expect), old, value, milliseconds(value, ttl), r.shareFor(key, value), isEvictable(key)))
	switch {
	case err != nil && strings.Contains(err.Error(), "OOM command not allowed"):
		return false, nil, fmt.Errorf("%w: %w", ErrFull, err)
	case reply == int64(0):
		return false, nil, ErrFull
	}
	return reply == int64(1), bytesOf(reply), err
}

// shareFor returns how full Redis may be for a value to be written, or 0 for no
// limit. The less a value is worth, the sooner it is refused, and all of them
// expire. So there is room left for idempotency keys without anything being evicted.
func (r *Redis) shareFor(key string, value []byte) float64 {
	switch {
	case r.infoRefused.Load():
		return 0
	case strings.HasPrefix(key, CachePrefix):
		return 0.4
	case strings.HasPrefix(key, ResultPrefix):
		return 0.6
	case len(value) > largeValue:
		return 0.9
	default:
		return 0
	}
}

// milliseconds is 0 when the key is to be deleted.
func milliseconds(value []byte, ttl time.Duration) int64 {
	if value == nil || ttl <= 0 {
		return 0
	}
	return max(1, ttl.Milliseconds())
}

func bytesOf(reply any) []byte {
	if text, ok := reply.(string); ok {
		return []byte(text)
	}
	return nil
}

// do waits for a command until the monitor marks the store as down. A slow
// command only asks for a probe, as the delay may be a queue in this process.
func (r *Redis) do(ctx context.Context, cmd *redis.Cmd) (any, error) {
	conn := r.connection.Load()
	if conn == nil {
		return nil, ErrDown
	}
	done := make(chan error, 1)
	go func() { done <- r.send(conn, cmd) }()
	slow := time.NewTicker(slowAfter)
	defer slow.Stop()
	for {
		select {
		case err := <-done:
			if err != nil {
				return nil, err
			}
			return cmd.Val(), nil
		case <-slow.C:
			r.askForProbe()
		case <-conn.lost:
			return nil, errLost
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// noRetry keeps the cluster client from resending a command whose reply was lost,
// which it does whatever MaxRetries says. It still follows redirects.
type noRetry struct{ *redis.Cmd }

func (noRetry) NoRetry() bool { return true }

// send has a context of its own, so that no caller's deadline costs a connection.
func (r *Redis) send(conn *connection, cmd *redis.Cmd) error {
	ctx, cancel := context.WithTimeout(context.Background(), commandTimeout)
	defer cancel()
	err := conn.client.Process(ctx, noRetry{cmd})
	if err == nil || errors.Is(err, redis.Nil) {
		return nil
	}
	if errors.Is(err, redis.ErrClosed) || r.connection.Load() != conn {
		return errLost // the monitor has recorded the cause
	}
	r.askForProbe()
	return r.record(err)
}

func (r *Redis) askForProbe() {
	select {
	case r.probeWanted <- struct{}{}:
	default:
	}
}

// record counts an error and returns it without the password, which a server
// that does not know AUTH quotes back.
func (r *Redis) record(err error) error {
	text := err.Error()
	text, _, _ = strings.Cut(text, ", with args beginning with") // may hold just a part of it
	for _, password := range r.options.passwords() {
		if password != "" {
			text = strings.ReplaceAll(text, password, "[redacted]")
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.status.Errors++
	r.status.LastError = text
	return errors.New(text)
}

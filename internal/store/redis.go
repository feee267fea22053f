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

// Redis is a Store on Redis or Valkey: one server, a cluster, or the primary that
// Sentinel names. While its monitor finds it down, operations fail at once.
type Redis struct {
	health
	prefix    string
	passwords []string

	connection  atomic.Pointer[connection] // nil while down
	probeWanted chan struct{}
	stop        context.CancelFunc
	stopped     chan struct{}
	infoRefused atomic.Bool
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
		health: health{status: Status{Kind: "redis"}}, prefix: cmp.Or(o.Prefix, defaultPrefix),
		passwords:   []string{options.Password, options.SentinelPassword},
		probeWanted: make(chan struct{}, 1), stop: stop, stopped: make(chan struct{}),
	}
	tried := make(chan struct{})
	m := &monitor{Redis: r, options: *options, log: log.With(zap.String("address", options.Addrs[0])), tried: sync.OnceFunc(func() { close(tried) })}
	go m.run(ctx)
	<-tried
	return r, nil
}

// Close ends the connections. Later operations fail with ErrDown.
func (r *Redis) Close() {
	r.stop()
	<-r.stopped
}

// Eval runs a script on one key.
func (r *Redis) Eval(ctx context.Context, script, key string, arguments ...any) (reply any, err error) {
	return r.do(ctx, append([]any{"eval", script, 1, r.prefix + key}, arguments...)...)
}

func (r *Redis) Get(ctx context.Context, key string) ([]byte, error) {
	reply, err := r.do(ctx, "get", r.prefix+key)
	return bytesOf(reply), err
}

func (r *Redis) Set(ctx context.Context, key string, value []byte, ttl time.Duration) error {
	_, _, err := r.write(ctx, key, "anything", nil, value, ttl)
	return err
}

func (r *Redis) Swap(ctx context.Context, key string, old, value []byte, ttl time.Duration) (bool, []byte, error) {
	if old == nil {
		return r.write(ctx, key, "nothing", nil, value, ttl)
	}
	return r.write(ctx, key, "old", old, value, ttl)
}

// writeScript writes if the key holds what is expected: anything, nothing or old. It
// answers 1 if it wrote, 0 if Redis is fuller than the given share of maxmemory, and
// otherwise what the key holds. It is sent whole, as a restart empties the script cache.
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

func (r *Redis) write(ctx context.Context, key, expect string, old, value []byte, ttl time.Duration) (bool, []byte, error) {
	milliseconds := max(1, ttl.Milliseconds())
	if value == nil || ttl <= 0 {
		milliseconds = 0 // which deletes the key
	}
	reply, err := r.do(ctx, "eval", writeScript, 1, r.prefix+key, expect, old, value, milliseconds, r.shareFor(key, value), isEvictable(key))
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

func bytesOf(reply any) []byte {
	if text, ok := reply.(string); ok {
		return []byte(text)
	}
	return nil
}

// do waits for a command until the monitor marks the store as down. A slow
// command only asks for a probe, as the delay may be a queue in this process.
func (r *Redis) do(ctx context.Context, command ...any) (any, error) {
	conn := r.connection.Load()
	if conn == nil {
		return nil, ErrDown
	}
	cmd, done := redis.NewCmd(ctx, command...), make(chan error, 1)
	go func() { done <- r.send(conn, cmd) }()
	slow := time.NewTicker(slowAfter)
	defer slow.Stop()
	for {
		select {
		case err := <-done:
			return cmd.Val(), err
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
	text, _, _ := strings.Cut(err.Error(), ", with args beginning with") // the rest may hold a part of a password
	for _, password := range r.passwords {
		if password != "" {
			text = strings.ReplaceAll(text, password, "[redacted]")
		}
	}
	err = errors.New(text)
	r.countError(err)
	return err
}

package store

import (
	"context"
	"errors"
	"strings"
	"time"
)

// A value whose name starts with one of these is evictable: a store refuses it or
// drops it to leave room for idempotency keys and sessions, which are never dropped.
const (
	CachePrefix  = "cache:"
	ResultPrefix = "result:"
)

func isEvictable(key string) bool {
	return strings.HasPrefix(key, CachePrefix) || strings.HasPrefix(key, ResultPrefix)
}

// largeValue is the size past which a value is refused by a store that is
// nearly full. That leaves room for keys that are stored without their replies.
const largeValue = 2 << 10

// ForCache returns the Store for cached results, which holds maxBytes at most. What
// it evicts it also deletes from shared, which may be nil.
func ForCache(shared Store, maxBytes int64) Store {
	local := NewMemory(0, maxBytes)
	if shared == nil || IsExclusive(shared) {
		return local // a cached result is not worth a write to disk
	}
	local.onEvict = func(key string) {
		if isEvictable(key) {
			go func() { _ = shared.Set(context.Background(), key, nil, 0) }()
		}
	}
	return cacheStore{fallback{shared, local}}
}

// cacheStore keeps a result in this replica alone when the shared store has no room for it.
type cacheStore struct{ fallback }

const unsharedPrefix = "unshared:"

func (c cacheStore) Get(ctx context.Context, key string) ([]byte, error) {
	if value, err := c.fallback.Get(ctx, key); value != nil || err != nil {
		return value, err
	}
	return c.local.Get(ctx, unsharedPrefix+key)
}

func (c cacheStore) Set(ctx context.Context, key string, value []byte, ttl time.Duration) error {
	ctx = context.WithoutCancel(ctx)
	used, unused := key, unsharedPrefix+key
	if errors.Is(c.shared.Set(ctx, key, value, ttl), ErrFull) {
		used, unused = unused, used
		_ = c.shared.Set(ctx, key, nil, 0) // an older result would hide this one
	}
	_ = c.local.Set(ctx, unused, nil, 0)
	return c.local.Set(ctx, used, value, ttl)
}

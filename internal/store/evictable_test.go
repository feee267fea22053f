package store

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"toolproxy/internal/testutil/redistest"
)

var nineKB = strings.Repeat("x", 9000)

func TestResultsLeaveRoomForKeys(t *testing.T) {
	t.Parallel()
	for name, open := range map[string]func(*testing.T) Store{
		"file": func(t *testing.T) Store { return openFile(t, newPath(t), 8<<20) },
		"redis": func(t *testing.T) Store {
			return connect(t, RedisOptions{URL: redistest.Start(t, "--maxmemory", "12mb").URL()})
		},
		"redis that evicts": func(t *testing.T) Store {
			return connect(t, RedisOptions{URL: redistest.Start(t, "--maxmemory", "12mb", "--maxmemory-policy", "allkeys-lru").URL()})
		},
		"cluster": func(t *testing.T) Store {
			nodes := redistest.StartCluster(t)
			for _, node := range nodes {
				node.Do("config", "set", "maxmemory", "6mb")
			}
			return connect(t, RedisOptions{URL: nodes[0].URL()})
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := open(t)
			set(t, s, "key:first", "x", time.Hour)
			flood := func(prefix string) {
				for i := range 1200 {
					s.Set(t.Context(), fmt.Sprint(prefix, i), []byte(nineKB), time.Hour)
				}
			}
			flood(CachePrefix)
			set(t, s, ResultPrefix+"after the cache", nineKB, time.Hour)
			flood(ResultPrefix)
			for i := range 250 {
				if swapped, _, err := s.Swap(t.Context(), fmt.Sprint("key:", i), nil, []byte(nineKB), time.Hour); !swapped {
					t.Fatalf("key %d: %v", i, err)
				}
			}
			if get(t, s, "key:first") == nil || get(t, s, "key:0") == nil {
				t.Error("a key was evicted")
			}
		})
	}
}

func TestARedisFullOfRepliesStillTakesKeysAndCachesLocally(t *testing.T) {
	t.Parallel()
	r := connect(t, RedisOptions{URL: redistest.Start(t, "--maxmemory", "6mb").URL()})
	var err error
	for i := 0; err == nil && i < 1000; i++ {
		err = r.Set(t.Context(), fmt.Sprint("key:", i), []byte(nineKB), time.Hour)
	}
	if status := r.Status(); !errors.Is(err, ErrFull) || status.Errors != 0 {
		t.Fatalf("%v, %+v", err, status)
	}
	for i := range 300 {
		set(t, r, fmt.Sprint("key:brief", i), nineKB[:400], time.Hour)
	}
	cache := ForCache(r, 1<<20)
	if set(t, cache, CachePrefix+"a", "x", time.Hour); get(t, cache, CachePrefix+"a") == nil || get(t, r, CachePrefix+"a") != nil {
		t.Error("the result is not in this replica alone")
	}
}

func TestRedisTakesResultsAgainOnceOldOnesExpire(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t, "--maxmemory", "6mb")
	r := connect(t, RedisOptions{URL: server.URL()})
	var err error
	for i := 0; err == nil && i < 1000; i++ {
		err = r.Set(t.Context(), fmt.Sprint(ResultPrefix, i), []byte(nineKB), time.Hour)
	}
	if !errors.Is(err, ErrFull) || !r.Status().Up {
		t.Fatalf("%v, %+v", err, r.Status())
	}
	server.Do("eval", "for _, key in ipairs(redis.call('keys', '*')) do redis.call('pexpire', key, 1) end return 1", 0)
	redistest.WaitFor(t, "room", func() bool { return r.Set(t.Context(), ResultPrefix+"new", []byte(nineKB), time.Hour) == nil })
}

func TestTheCacheIsBoundedInTheSharedStore(t *testing.T) {
	shared := NewMemory(0, 0)
	cache := ForCache(shared, 100_000)
	for i := range 100 {
		set(t, cache, fmt.Sprint(CachePrefix, i), nineKB, time.Hour)
	}
	redistest.WaitFor(t, "old results to be deleted", func() bool { return shared.Bytes() <= 100_000 })
	if get(t, shared, CachePrefix+"99") == nil {
		t.Error("the newest result is gone")
	}
}

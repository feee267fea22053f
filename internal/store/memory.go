package store

import (
	"bytes"
	"context"
	"hash/maphash"
	"math"
	"sync"
	"sync/atomic"
	"time"
)

const (
	shardCount = 32
	sweepEvery = 30 * time.Second
	// entryOverhead is about what an entry and its map slot take.
	entryOverhead = 112
)

// Memory is a Store within one process. Its locks are per shard, but its
// bounds are for the whole, so that one value may take most of the room.
type Memory struct {
	maxEntries, maxBytes int64
	seed                 maphash.Seed
	start                time.Time
	onEvict              func(key string) // may be nil

	entries, bytes atomic.Int64
	uses           atomic.Int64 // a counter that orders the entries of all shards by last use
	shards         [shardCount]shard
}

type shard struct {
	mu       sync.Mutex
	byKey    map[string]*entry
	ring     entry        // ring.next is the most recently used, ring.prev the least
	oldest   atomic.Int64 // ring.prev.used, for reading without the lock
	sweeping bool
}

type entry struct {
	key        string
	value      []byte
	expires    time.Duration // since Memory.start
	used       int64
	prev, next *entry
}

// NewMemory returns an empty store. When it passes a bound, the least recently
// used entries go, but never the one just written. Zero means no bound.
func NewMemory(maxEntries int, maxBytes int64) *Memory {
	m := &Memory{maxEntries: int64(maxEntries), maxBytes: maxBytes, seed: maphash.MakeSeed(), start: time.Now()}
	for i := range m.shards {
		s := &m.shards[i]
		s.byKey = map[string]*entry{}
		s.ring = entry{used: math.MaxInt64, prev: &s.ring, next: &s.ring}
		s.oldest.Store(math.MaxInt64)
	}
	return m
}

// Len returns the number of entries. It counts expired ones until they are swept.
func (m *Memory) Len() int { return int(m.entries.Load()) }

// Bytes returns about how much memory the entries take.
func (m *Memory) Bytes() int64 { return m.bytes.Load() }

func (m *Memory) Get(_ context.Context, key string) ([]byte, error) {
	s := m.lock(key)
	defer s.unlock()
	return m.read(s, key), nil
}

func (m *Memory) Set(_ context.Context, key string, value []byte, ttl time.Duration) error {
	s := m.lock(key)
	use := m.write(s, key, value, ttl)
	s.unlock()
	m.evictBefore(use)
	return nil
}

func (m *Memory) Swap(_ context.Context, key string, old, value []byte, ttl time.Duration) (bool, []byte, error) {
	s := m.lock(key)
	if current := m.read(s, key); !same(current, old) {
		s.unlock()
		return false, current, nil
	}
	use := m.write(s, key, value, ttl)
	s.unlock()
	m.evictBefore(use)
	return true, nil, nil
}

// same is bytes.Equal, except that an empty value is not the same as none.
func same(a, b []byte) bool { return (a == nil) == (b == nil) && bytes.Equal(a, b) }

func (m *Memory) lock(key string) *shard {
	s := &m.shards[maphash.String(m.seed, key)%shardCount]
	s.mu.Lock()
	return s
}

func (s *shard) unlock() {
	s.oldest.Store(s.ring.prev.used)
	s.mu.Unlock()
}

func (m *Memory) read(s *shard, key string) []byte {
	e := s.byKey[key]
	if e == nil || e.expires <= time.Since(m.start) {
		return nil
	}
	m.touch(s, e)
	return e.value
}

// write returns the entry's place in the order of use, or 0 for a deletion.
func (m *Memory) write(s *shard, key string, value []byte, ttl time.Duration) int64 {
	e := s.byKey[key]
	if value == nil || ttl <= 0 {
		if e != nil {
			m.remove(s, e)
		}
		return 0
	}
	if e == nil {
		e = m.add(s, key)
	}
	m.bytes.Add(int64(cap(value) - cap(e.value)))
	now := time.Since(m.start)
	e.value, e.expires = value, now+min(ttl, math.MaxInt64-now)
	m.touch(s, e)
	return e.used
}

func (m *Memory) add(s *shard, key string) *entry {
	e := &entry{key: key}
	e.prev, e.next = e, e
	s.byKey[key] = e
	m.entries.Add(1)
	m.bytes.Add(int64(entryOverhead + len(key)))
	if !s.sweeping {
		s.sweeping = true
		time.AfterFunc(sweepEvery, func() { m.sweep(s) })
	}
	return e
}

func (m *Memory) remove(s *shard, e *entry) {
	e.prev.next, e.next.prev = e.next, e.prev
	delete(s.byKey, e.key)
	m.entries.Add(-1)
	m.bytes.Add(-int64(entryOverhead + len(e.key) + cap(e.value)))
}

func (m *Memory) touch(s *shard, e *entry) {
	e.prev.next, e.next.prev = e.next, e.prev
	e.prev, e.next = &s.ring, s.ring.next
	e.prev.next, e.next.prev = e, e
	e.used = m.uses.Add(1)
}

// evictBefore drops entries last used before use, oldest first, until the rest fit.
func (m *Memory) evictBefore(use int64) {
	for m.overfull() {
		s := m.oldestShard()
		if s.oldest.Load() >= use {
			return
		}
		s.mu.Lock()
		e := s.ring.prev
		evicted := e.used < use && m.overfull()
		if evicted {
			m.remove(s, e)
		}
		s.unlock()
		if evicted && m.onEvict != nil {
			m.onEvict(e.key)
		}
	}
}

func (m *Memory) oldestShard() *shard {
	s := &m.shards[0]
	for i := range m.shards {
		if m.shards[i].oldest.Load() < s.oldest.Load() {
			s = &m.shards[i]
		}
	}
	return s
}

func (m *Memory) overfull() bool {
	return m.maxEntries > 0 && m.entries.Load() > m.maxEntries || m.maxBytes > 0 && m.bytes.Load() > m.maxBytes
}

// sweep frees a shard's expired entries. Its timer runs only while the shard
// holds some, so a Memory needs no Close.
func (m *Memory) sweep(s *shard) {
	s.mu.Lock()
	defer s.unlock()
	now := time.Since(m.start)
	for _, e := range s.byKey {
		if e.expires <= now {
			m.remove(s, e)
		}
	}
	if s.sweeping = len(s.byKey) > 0; s.sweeping {
		time.AfterFunc(sweepEvery, func() { m.sweep(s) })
	}
}

package store

import (
	"bytes"
	"context"
	"math"
	"runtime"
	"sync"
	"time"
)

const (
	sweepEvery = 30 * time.Second
	// sweepStep is how many entries a sweep looks at before it lets calls have the lock.
	sweepStep = 1000
	// entryOverhead is about what an entry and its map slot take.
	entryOverhead = 112
)

// Memory is a Store within one process.
type Memory struct {
	maxEntries int
	maxBytes   int64
	start      time.Time
	onEvict    func(key string) // called with the lock held; may be nil

	mu       sync.Mutex
	entries  map[string]*entry
	ring     entry // ring.next is the most recently used, ring.prev the least
	bytes    int64
	sweeping bool
}

type entry struct {
	key        string
	value      []byte
	expires    time.Duration // since Memory.start
	prev, next *entry
}

// NewMemory returns an empty store. When it passes a bound, the least recently
// used entries go, but never the one just written. Zero means no bound.
func NewMemory(maxEntries int, maxBytes int64) *Memory {
	m := &Memory{maxEntries: maxEntries, maxBytes: maxBytes, start: time.Now(), entries: map[string]*entry{}}
	m.ring.prev, m.ring.next = &m.ring, &m.ring
	return m
}

// Bytes returns about how much memory the entries take.
func (m *Memory) Bytes() int64 {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.bytes
}

func (m *Memory) Get(_ context.Context, key string) ([]byte, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.read(key), nil
}

func (m *Memory) Set(_ context.Context, key string, value []byte, ttl time.Duration) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.write(key, value, ttl)
	return nil
}

func (m *Memory) Swap(_ context.Context, key string, old, value []byte, ttl time.Duration) (bool, []byte, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if current := m.read(key); !same(current, old) {
		return false, current, nil
	}
	m.write(key, value, ttl)
	return true, nil, nil
}

// same is bytes.Equal, except that an empty value is not the same as none.
func same(a, b []byte) bool { return (a == nil) == (b == nil) && bytes.Equal(a, b) }

func (m *Memory) read(key string) []byte {
	e := m.entries[key]
	if e == nil || e.expires <= time.Since(m.start) {
		return nil
	}
	m.touch(e)
	return e.value
}

func (m *Memory) write(key string, value []byte, ttl time.Duration) {
	e := m.entries[key]
	if value == nil || ttl <= 0 {
		if e != nil {
			m.remove(e)
		}
		return
	}
	if e == nil {
		e = &entry{key: key}
		e.prev, e.next, m.entries[key] = e, e, e
		m.bytes += int64(entryOverhead + len(key))
	}
	m.bytes += int64(cap(value) - cap(e.value))
	now := time.Since(m.start)
	e.value, e.expires = value, now+min(ttl, math.MaxInt64-now)
	m.touch(e)
	for oldest := m.ring.prev; oldest != e && m.overfull(); oldest = m.ring.prev {
		if m.remove(oldest); m.onEvict != nil {
			m.onEvict(oldest.key)
		}
	}
	m.scheduleSweep()
}

func (m *Memory) overfull() bool {
	return m.maxEntries > 0 && len(m.entries) > m.maxEntries || m.maxBytes > 0 && m.bytes > m.maxBytes
}

func (m *Memory) remove(e *entry) {
	e.prev.next, e.next.prev = e.next, e.prev
	delete(m.entries, e.key)
	m.bytes -= int64(entryOverhead + len(e.key) + cap(e.value))
}

func (m *Memory) touch(e *entry) {
	e.prev.next, e.next.prev = e.next, e.prev
	e.prev, e.next = &m.ring, m.ring.next
	e.prev.next, e.next.prev = e, e
}

// scheduleSweep runs a timer only while there are entries, so a Memory needs no Close.
func (m *Memory) scheduleSweep() {
	if !m.sweeping && len(m.entries) > 0 {
		m.sweeping = true
		time.AfterFunc(sweepEvery, m.sweep)
	}
}

// sweep frees the expired entries.
func (m *Memory) sweep() {
	m.mu.Lock()
	defer m.mu.Unlock()
	now, seen := time.Since(m.start), 0
	for _, e := range m.entries {
		if e.expires <= now {
			m.remove(e)
		}
		if seen++; seen%sweepStep == 0 {
			m.mu.Unlock()
			runtime.Gosched()
			m.mu.Lock()
		}
	}
	m.sweeping = false
	m.scheduleSweep()
}

package store

import (
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"

	_ "toolproxy/internal/testutil/seeded"
)

func TestMemoryEvictsTheLeastRecentlyUsed(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		size := rapid.IntRange(1, 6).Draw(r, "size")
		m := NewMemory(size, 0)
		var model []string // oldest first
		for range 60 {
			key := strconv.Itoa(rapid.IntRange(0, 9).Draw(r, "key"))
			held := slices.Contains(model, key)
			model = slices.DeleteFunc(model, func(k string) bool { return k == key })
			if rapid.Bool().Draw(r, "write") {
				set(t, m, key, "x", time.Hour)
			} else if found := get(t, m, key) != nil; found != held {
				r.Fatalf("key %s: found = %v, want %v", key, found, held)
			} else if !found {
				continue
			}
			model = append(model, key)
			model = model[max(0, len(model)-size):]
		}
	})
}

func TestMemoryAdmitsAValueOverItsBound(t *testing.T) {
	m := NewMemory(0, 1000)
	set(t, m, "small", "x", time.Hour)
	set(t, m, "huge", strings.Repeat("x", 5000), time.Hour)
	if get(t, m, "huge") == nil || get(t, m, "small") != nil {
		t.Error("the huge value did not take the small one's place")
	}
	set(t, m, "next", "x", time.Hour)
	if m.Len() != 1 || m.Bytes() > 1000 {
		t.Errorf("it still holds %d entries in %d bytes", m.Len(), m.Bytes())
	}
}

func TestMemoryKeepsItsBoundsUnderConcurrentWrites(t *testing.T) {
	for _, m := range []*Memory{NewMemory(100, 0), NewMemory(0, 30_000)} {
		var group sync.WaitGroup
		for writer := range 8 {
			group.Go(func() {
				for i := range 2000 {
					m.Set(t.Context(), strconv.Itoa(writer*500+i), make([]byte, i%400), time.Hour)
					m.Get(t.Context(), strconv.Itoa(i))
				}
			})
		}
		group.Wait()
		if m.overfull() || m.Len() < 50 {
			t.Errorf("it holds %d entries in %d bytes", m.Len(), m.Bytes())
		}
	}
}

func TestMemoryFreesWhatExpiresAndNothingElse(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := NewMemory(0, 0)
		for range 2 { // the sweep starts again after it has found the store empty
			for i := range 10_000 {
				set(t, m, strconv.Itoa(i), "x", time.Duration(1+i%2)*time.Hour)
			}
			time.Sleep(time.Hour + time.Minute)
			if m.Len() != 5000 {
				t.Errorf("%d entries are left, want 5000", m.Len())
			}
			time.Sleep(time.Hour)
			if m.Len() != 0 || m.Bytes() != 0 {
				t.Errorf("%d entries are left, in %d bytes", m.Len(), m.Bytes())
			}
		}
	})
}

// Len counts expired entries until they are swept.
func (m *Memory) Len() int {
	m.mu.Lock()
	defer m.mu.Unlock()
	return len(m.entries)
}

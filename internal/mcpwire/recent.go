package mcpwire

import "sync"

// Recent is a bounded map for what peers leave behind. It holds two generations
// of entries, and forgets the older when the newer is full.
type Recent[K comparable, V any] struct {
	mu           sync.Mutex
	newer, older map[K]V
}

// Get returns the zero value for a key that is unknown or forgotten.
func (r *Recent[K, V]) Get(key K) V {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.get(key)
}

// Update replaces a key's value, keeps at most limit entries, and returns the value from before.
func (r *Recent[K, V]) Update(key K, limit int, change func(V) V) V {
	r.mu.Lock()
	defer r.mu.Unlock()
	before := r.get(key)
	if r.newer == nil || len(r.newer) >= limit/2 {
		r.newer, r.older = map[K]V{}, r.newer
	}
	r.newer[key] = change(before)
	return before
}

func (r *Recent[K, V]) get(key K) V {
	if value, ok := r.newer[key]; ok {
		return value
	}
	return r.older[key]
}

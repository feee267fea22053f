package mcp

import "sync"

// requestKey is an id that a client can send back, with who may send it.
type requestKey struct{ sender, id string }

// registry holds what waits for a client's next message.
type registry[T comparable] struct {
	mu      sync.Mutex
	entries map[requestKey]T
}

// add reports whether there was room.
func (r *registry[T]) add(key requestKey, entry T, limit int) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.entries) >= limit {
		return false
	}
	if r.entries == nil {
		r.entries = map[requestKey]T{}
	}
	r.entries[key] = entry
	return true
}

func (r *registry[T]) get(key requestKey) T {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.entries[key]
}

// remove reports whether the key still had this entry.
func (r *registry[T]) remove(key requestKey, entry T) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if held, found := r.entries[key]; !found || held != entry {
		return false
	}
	delete(r.entries, key)
	return true
}

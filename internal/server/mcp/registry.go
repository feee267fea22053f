package mcp

import "sync"

// registry holds what waits for a client's next message, by the id that the client was given.
type registry[T any] struct {
	mu      sync.Mutex
	entries map[string]T
}

// add reports whether there was room.
func (r *registry[T]) add(id string, entry T, limit int) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.entries) >= limit {
		return false
	}
	if r.entries == nil {
		r.entries = map[string]T{}
	}
	r.entries[id] = entry
	return true
}

func (r *registry[T]) get(id string) T {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.entries[id]
}

// remove reports whether the entry was still there.
func (r *registry[T]) remove(id string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	_, found := r.entries[id]
	delete(r.entries, id)
	return found
}

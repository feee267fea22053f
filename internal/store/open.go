package store

import (
	"sync"
	"time"

	"go.uber.org/zap"
)

// Backend is a Store that outlives the process.
type Backend interface {
	Store
	Status() Status
	Close()
}

// Status is the store's health as this replica sees it.
type Status struct {
	Kind      string    `json:"kind"` // "redis" or "file"
	Up        bool      `json:"up"`
	Since     time.Time `json:"since,omitzero"` // when Up last changed
	Errors    uint64    `json:"errors"`         // failed operations and probes
	LastError string    `json:"last_error,omitzero"`
	// Warnings say, each in a sentence, how the store may lose idempotency keys.
	Warnings []string `json:"warnings"`
}

const downMessage = "the store is down: keyed writes fail, and other calls use local state"

// health is the Status of a Backend, with its lock.
type health struct {
	mu     sync.Mutex
	status Status
}

// Status returns the store's health.
func (h *health) Status() Status {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.status
}

func (h *health) countError(err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.status.Errors++
	h.status.LastError = err.Error()
}

// setUp marks the store as up or down, and reports whether that is news.
func (h *health) setUp(up bool) (changed bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if changed = h.status.Up != up || h.status.Since.IsZero(); changed {
		h.status.Up, h.status.Since = up, time.Now()
	}
	return changed
}

// FileOptions say where a file store is, and how large it may grow.
type FileOptions struct {
	Path     string
	MaxBytes int64
}

// Open opens the store that a config names, or returns nil if it names none.
func Open(redis RedisOptions, file FileOptions, log *zap.Logger) (backend Backend, err error) {
	switch {
	case file.Path != "":
		backend, err = OpenFile(file, log)
	case redis.URL != "":
		backend, err = NewRedis(redis, log)
	}
	if err != nil {
		return nil, err
	}
	return backend, nil
}

// IsExclusive reports whether no other process can use s while this one does.
func IsExclusive(s Store) bool {
	_, isFile := s.(*File)
	return isFile
}

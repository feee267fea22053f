package calls

import (
	"sync"
	"time"
)

// shares counts the keys that each client holds. A live key is never evicted, so the
// only way to keep a bound is to refuse new ones.
type shares struct {
	mu       sync.Mutex
	byClient map[string]*share
}

type share struct {
	reserved int           // claims with no kept outcome
	keys     expiringCount // those with one
	bytes    expiringCount
}

// reserve takes one key of the client's share.
func (s *shares) reserve(client string, limits Limits) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	own := s.byClient[client]
	if own == nil {
		own = &share{}
		s.byClient[client] = own
	}
	if own.live() >= limits.KeysPerClient {
		return ErrShareFull
	}
	own.reserved++
	return nil
}

// release gives a reserved key back.
func (s *shares) release(client string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.byClient[client].reserved--
}

// reserveBytes takes room for the reply of a reserved key, if there is enough.
func (s *shares) reserveBytes(client string, size int, limits Limits) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	own := s.byClient[client]
	if own.bytes.current()+int64(size) > limits.KeyBytesPerClient {
		return false
	}
	own.bytes.add(int64(size))
	return true
}

// keep turns a reserved key into one that lasts for KeyLifetime.
func (s *shares) keep(client string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	own := s.byClient[client]
	own.reserved--
	own.keys.add(1)
}

func (s *shares) total() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	total := 0
	for client, own := range s.byClient {
		live := own.live()
		if live == 0 {
			delete(s.byClient, client)
		}
		total += live
	}
	return total
}

func (s *share) live() int { return s.reserved + int(s.keys.current()) }

// expiringCount is a sum whose terms drop out after KeyLifetime.
type expiringCount struct {
	terms []term // oldest first
	sum   int64
}

type term struct {
	expires time.Time
	amount  int64
}

func (c *expiringCount) add(amount int64) {
	c.terms = append(c.terms, term{time.Now().Add(KeyLifetime), amount})
	c.sum += amount
}

func (c *expiringCount) current() int64 {
	for now := time.Now(); len(c.terms) > 0 && !c.terms[0].expires.After(now); c.terms = c.terms[1:] {
		c.sum -= c.terms[0].amount
	}
	return c.sum
}

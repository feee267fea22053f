package mcpclient

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"toolproxy/internal/mcpwire"
)

// keysWait is how long a slow server may hold up a read that is probably for another.
const keysWait = 2 * time.Second

// keyCache holds what a server's lists named when they were last read.
type keyCache struct {
	mu      sync.Mutex
	lists   map[mcpwire.List]listedKeys
	changes atomic.Int64
}

type listedKeys struct {
	keys    []string
	read    time.Time
	changes int64
}

func (k *keyCache) expire() { k.changes.Add(1) }

// Keys returns the names or URIs in one of the server's lists, by which a read
// finds its server when there are several. If the list cannot be had, the last one stands.
func (v Server) Keys(list mcpwire.List) (keys []string) {
	ctx, cancel := context.WithTimeout(context.Background(), keysWait)
	defer cancel()
	if c := v.own(); c != nil {
		return c.keysOf(ctx, list)
	}
	v.withSession(ctx, func(s *session) { keys = s.client.keysOf(ctx, list) })
	return keys
}

func (c *Client) keysOf(ctx context.Context, list mcpwire.List) []string {
	c.keys.mu.Lock()
	defer c.keys.mu.Unlock()
	known, s := c.keys.lists[list], c.liveSession()
	if s == nil || known.changes == c.keys.changes.Load() && time.Since(known.read) < c.timing.relist {
		return known.keys
	}
	known.read, known.changes = time.Now(), c.keys.changes.Load()
	if entries, _, f := s.listAll(ctx, list); f == nil {
		known.keys = nil
		for _, entry := range entries {
			known.keys = append(known.keys, mcpwire.Parse(entry).Text(list.Key))
		}
	}
	c.keys.lists[list] = known
	return known.keys
}

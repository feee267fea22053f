package mcp

import (
	"bytes"
	"slices"
	"sync"
)

// What an outbox holds at most.
const (
	maxQueuedMessages = 256
	maxQueuedBytes    = 4 << 20
)

// outbox sends a client's notifications in order. Posting never blocks, as it
// runs on an upstream's connection, which other clients share: a slow client
// misses notices instead.
type outbox struct {
	send func(message []byte) error

	mu       sync.Mutex
	queue    [][]byte
	size     int
	draining chan struct{} // nil while the queue is empty
}

func (o *outbox) post(message []byte) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if len(o.queue) >= maxQueuedMessages || o.size >= maxQueuedBytes {
		return
	}
	o.queue, o.size = append(o.queue, message), o.size+len(message)
	if o.draining == nil {
		o.draining = make(chan struct{})
		go o.drain()
	}
}

// postOnce is for a notice that says nothing new while another like it waits.
func (o *outbox) postOnce(message []byte) {
	o.mu.Lock()
	waiting := slices.ContainsFunc(o.queue, func(queued []byte) bool { return bytes.Equal(queued, message) })
	o.mu.Unlock()
	if !waiting {
		o.post(message)
	}
}

func (o *outbox) drain() {
	o.mu.Lock()
	defer o.mu.Unlock()
	for len(o.queue) > 0 {
		message := o.queue[0]
		o.queue, o.size = o.queue[1:], o.size-len(message)
		o.mu.Unlock()
		_ = o.send(message) // if the client has gone, its request's context says so
		o.mu.Lock()
	}
	close(o.draining)
	o.queue, o.draining = nil, nil
}

// flush waits until what has been posted is sent.
func (o *outbox) flush() {
	o.mu.Lock()
	draining := o.draining
	o.mu.Unlock()
	if draining != nil {
		<-draining
	}
}

package mcp

import (
	"bytes"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"toolproxy/internal/tool"
)

// keepAlive is under the 60 seconds after which load balancers drop a silent connection.
const keepAlive = 25 * time.Second

const eventStream = "text/event-stream"

// reply is the answer to one HTTP request. It is an event stream if the client
// takes one, so that notifications and questions can come ahead of the response.
type reply struct {
	w           http.ResponseWriter
	takesEvents bool

	mu        sync.Mutex
	heartbeat *time.Timer
	streaming bool
	ended     bool
}

func newReply(w http.ResponseWriter, r *http.Request) *reply {
	accept := strings.ToLower(strings.Join(r.Header.Values("Accept"), ","))
	p := &reply{w: w}
	p.takesEvents = r.Method == http.MethodGet || strings.Contains(accept, eventStream) || strings.Contains(accept, "/*")
	p.mu.Lock()
	defer p.mu.Unlock()
	p.heartbeat = time.AfterFunc(keepAlive, func() { _ = p.comment() })
	return p
}

// finish writes the response, or those of a batch. A write fails only when the client has gone.
func (p *reply) finish(status int, isBatch bool, responses ...[]byte) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.ended = true
	responses = slices.DeleteFunc(responses, func(response []byte) bool { return response == nil })
	if p.streaming || p.takesEvents && status == http.StatusOK {
		_ = p.write(nil)
		for _, response := range responses {
			_ = p.write(event(response))
		}
		return
	}
	body := bytes.Join(responses, []byte(","))
	if isBatch {
		body = slices.Concat([]byte("["), body, []byte("]"))
	}
	p.w.Header().Set("Content-Type", "application/json")
	p.w.WriteHeader(status)
	_, _ = p.w.Write(body)
}

func event(message []byte) []byte {
	return bytes.Join([][]byte{[]byte("event: message\ndata: "), message, []byte("\n\n")}, nil)
}

// send writes a message ahead of the result.
func (p *reply) send(message []byte) error { return p.flush(event(message)) }

// comment shows the client, and whatever lies between, that the stream is alive.
func (p *reply) comment() error { return p.flush([]byte(":\n\n")) }

func (p *reply) flush(text []byte) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.ended || !p.takesEvents {
		return tool.ErrUnreachable
	}
	p.heartbeat.Reset(keepAlive)
	if p.write(text) != nil || http.NewResponseController(p.w).Flush() != nil {
		return tool.ErrUnreachable
	}
	return nil
}

func (p *reply) write(text []byte) error {
	if !p.streaming {
		p.streaming = true
		p.w.Header().Set("Content-Type", eventStream)
		p.w.Header().Set("Cache-Control", "no-cache, no-transform")
		p.w.Header().Set("X-Accel-Buffering", "no")
	}
	_, err := p.w.Write(text)
	return err
}

// end must be called before the handler returns.
func (p *reply) end() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.heartbeat.Stop()
	p.ended = true
}

package mcp

import (
	"bytes"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"toolproxy/internal/mcpwire"
	"toolproxy/internal/tool"
)

// keepAlive is under the 60 seconds after which load balancers drop a silent connection.
const keepAlive = 25 * time.Second

// reply is the answer to one HTTP request. It is an event stream if the client
// takes one, so that notifications and questions can come ahead of the response.
type reply struct {
	w           http.ResponseWriter
	timeout     time.Duration // for each write; one deadline for all would end streams and long calls
	takesEvents bool

	mu        sync.Mutex
	heartbeat *time.Timer // nil until begin
	streaming bool
	ended     bool
}

func newReply(w http.ResponseWriter, r *http.Request, timeout time.Duration) *reply {
	accept := strings.ToLower(strings.Join(r.Header.Values("Accept"), ","))
	takesEvents := r.Method == http.MethodGet || strings.Contains(accept, mcpwire.EventStream) || strings.Contains(accept, "/*")
	return &reply{w: w, timeout: timeout, takesEvents: takesEvents}
}

// begin keeps the reply alive from now on. It must come before send.
func (p *reply) begin() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.heartbeat = time.AfterFunc(keepAlive, func() { _ = p.comment() })
}

// refuse answers a request that will not be served. body is as much of it as was read.
func (p *reply) refuse(status int, body []byte, cause error) {
	m, _ := decode(body)
	p.finish(status, false, respond(m, nil, cause))
}

// finish writes the response, or those of a batch. A write fails only when the client has gone.
func (p *reply) finish(status int, isBatch bool, responses ...[]byte) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.ended = true
	responses = slices.DeleteFunc(responses, func(response []byte) bool { return response == nil })
	if p.streaming || p.takesEvents && status == http.StatusOK {
		p.startStream()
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
	_ = p.write(body)
}

func event(message []byte) []byte {
	return slices.Concat([]byte("event: message\ndata: "), message, []byte("\n\n"))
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
	p.startStream()
	if p.write(text) != nil || http.NewResponseController(p.w).Flush() != nil {
		return tool.ErrUnreachable
	}
	return nil
}

func (p *reply) startStream() {
	if !p.streaming {
		p.streaming = true
		p.w.Header().Set("Content-Type", mcpwire.EventStream)
		p.w.Header().Set("Cache-Control", "no-cache, no-transform")
		p.w.Header().Set("X-Accel-Buffering", "no")
	}
}

func (p *reply) write(text []byte) error {
	p.extendDeadline()
	_, err := p.w.Write(text)
	return err
}

func (p *reply) extendDeadline() {
	_ = http.NewResponseController(p.w).SetWriteDeadline(time.Now().Add(p.timeout))
}

// end must be called before the handler returns.
func (p *reply) end() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.ended = true; p.heartbeat != nil {
		p.heartbeat.Stop()
	}
	p.extendDeadline() // net/http writes the last of a reply later
}

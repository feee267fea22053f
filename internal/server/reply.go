package server

import (
	"bytes"
	"net/http"
	"strconv"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"toolproxy/internal/result"
	"toolproxy/internal/tool"
)

var notEncoded = refuse(http.StatusInternalServerError, "The reply could not be written as JSON.")

func (s *Server) sendJSON(w http.ResponseWriter, value any) *refusal {
	body, err := json.Marshal(value, tool.ResultOptions, json.Deterministic(true))
	if err != nil {
		return notEncoded
	}
	return s.send(w, http.StatusOK, append(body, '\n'))
}

// outcomeReply adds what an MCP tool said beside its structured result.
type outcomeReply struct {
	tool.Outcome
	Additions jsontext.Value `json:"content,omitzero"`
}

// replyScratch is the memory in which an outcome is encoded. It is reused, unless the reply was large.
type replyScratch struct {
	head outcomeReply
	body bytes.Buffer
}

const maxReusedReply = 64 << 10

var replyScratches = sync.Pool{New: func() any { return new(replyScratch) }}

func (r *replyScratch) release() {
	if r.body.Cap() <= maxReusedReply {
		r.head = outcomeReply{}
		r.body.Reset()
		replyScratches.Put(r)
	}
}

func (s *Server) sendOutcome(w http.ResponseWriter, status int, o *tool.Outcome) *refusal {
	scratch := replyScratches.Get().(*replyScratch)
	defer scratch.release()
	head, body := &scratch.head, &scratch.body
	head.Outcome = *o
	if o.Structured {
		head.Additions = result.Additions(o.Content, o.Result)
	}
	// The result is known to be valid JSON. The encoder would check it again,
	// which for a large one costs more than the rest of the call.
	head.Result = nil
	if err := json.MarshalWrite(body, head, tool.ResultOptions); err != nil {
		return notEncoded
	}
	if len(o.Result) > 0 {
		body.Truncate(body.Len() - len("}"))
		body.Grow(len(`,"result":`) + len(o.Result) + len("}\n"))
		body.WriteString(`,"result":`)
		body.Write(o.Result)
		body.WriteByte('}')
	}
	body.WriteByte('\n')
	return s.send(w, status, body.Bytes())
}

// Every reply shares these values, so they are never changed.
var jsonContentType, noSniff = []string{"application/json"}, []string{"nosniff"}

// send replies with JSON that is encoded already. It returns nil, so that a handler can end with it.
func (s *Server) send(w http.ResponseWriter, status int, body []byte) *refusal {
	w.Header()["Content-Type"], w.Header()["X-Content-Type-Options"] = jsonContentType, noSniff
	w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	s.beginReply(w)
	w.WriteHeader(status)
	_, _ = w.Write(body) // a caller that has gone needs no reply
	return nil
}

// beginReply sets the write deadline. The server's own write timeout would count the call's time too.
func (s *Server) beginReply(w http.ResponseWriter) {
	s.closeIfDraining(w) // that may have begun while the call ran
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(s.limits().RequestTimeout))
}

package server

import (
	"bytes"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/go-chi/chi/v5"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"toolproxy/internal/result"
	"toolproxy/internal/tool"
)

// reply sends value as JSON.
func reply[T any](s *Server, w http.ResponseWriter, status int, value T) {
	body, err := json.Marshal(value, tool.ResultOptions, json.Deterministic(true))
	if err != nil {
		s.refuse(w, http.StatusInternalServerError, "The reply could not be written as JSON.")
		return
	}
	s.send(w, status, append(body, '\n'))
}

// replyOutcome sends a call's outcome.
func (s *Server) replyOutcome(w http.ResponseWriter, o *tool.Outcome) {
	status := http.StatusOK
	if o.KeyMismatch {
		status = http.StatusUnprocessableEntity
	}
	s.sendOutcome(w, status, o)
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

func (s *Server) sendOutcome(w http.ResponseWriter, status int, o *tool.Outcome) {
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
		s.refuse(w, http.StatusInternalServerError, "The reply could not be written as JSON.")
		return
	}
	if len(o.Result) > 0 {
		body.Truncate(body.Len() - len("}"))
		body.Grow(len(`,"result":`) + len(o.Result) + len("}\n"))
		body.WriteString(`,"result":`)
		body.Write(o.Result)
		body.WriteByte('}')
	}
	body.WriteByte('\n')
	s.send(w, status, body.Bytes())
}

// Every reply shares these values, so they are never changed.
var jsonContentType, noSniff = []string{"application/json"}, []string{"nosniff"}

func (s *Server) send(w http.ResponseWriter, status int, body []byte) {
	w.Header()["Content-Type"], w.Header()["X-Content-Type-Options"] = jsonContentType, noSniff
	w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	s.closeIfDraining(w)
	s.limitWriting(w)
	w.WriteHeader(status)
	_, _ = w.Write(body) // a caller that has gone needs no reply
}

// limitWriting stands in for the server's own write timeout, which would count the call's time too.
func (s *Server) limitWriting(w http.ResponseWriter) {
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(s.Proxy.Config().Limits.RequestTimeout))
}

// refuse answers a request that is not a call, in the shape of a failed one.
func (s *Server) refuse(w http.ResponseWriter, status int, message string) {
	failure := tool.InvalidRequest
	switch status {
	case http.StatusUnauthorized, http.StatusForbidden:
		failure = tool.Auth
	case http.StatusServiceUnavailable:
		failure = tool.Transient
	case http.StatusInternalServerError:
		failure = tool.Unknown
	}
	s.Telemetry.Rejected(strconv.Itoa(status))
	outcome := tool.Outcome{ID: tool.NewID(), Status: tool.Error, Type: failure, Action: failure.Handling().Action, Message: message}
	describe(w.Header(), &outcome) // for an SDK under /v1/http
	reply(s, w, status, outcome)
}

func (s *Server) notFound(w http.ResponseWriter, _ *http.Request, _ *tool.Client) {
	s.refuse(w, http.StatusNotFound, "There is no such route. Calls go to POST /v1/invoke, the panel is at /debug, and GET /openapi.yaml lists the rest.")
}

func (s *Server) methodNotAllowed(w http.ResponseWriter, r *http.Request, _ *tool.Client) {
	var allowed []string
	for _, method := range []string{http.MethodGet, http.MethodPost, http.MethodDelete} {
		if s.routes.Match(chi.NewRouteContext(), method, r.URL.EscapedPath()) {
			allowed = append(allowed, method)
		}
	}
	w.Header().Set("Allow", strings.Join(allowed, ", "))
	s.refuse(w, http.StatusMethodNotAllowed, fmt.Sprintf("This route takes %s.", strings.Join(allowed, " or ")))
}

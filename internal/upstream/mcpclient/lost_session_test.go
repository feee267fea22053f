package mcpclient

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"toolproxy/internal/mcpwire"
	"toolproxy/internal/tool"
)

// refusal is a reply in which ID stands for the request's id.
type refusal struct {
	status int
	body   string
}

func rpcRefusal(status int, id string, code int, text string) refusal {
	return refusal{status, fmt.Sprintf(`{"jsonrpc":"2.0","id":%s,"error":{"code":%d,"message":%q}}`, id, code, text)}
}

func (r refusal) write(w http.ResponseWriter, m message) {
	w.WriteHeader(r.status)
	fmt.Fprint(w, strings.Replace(r.body, `"id":ID`, `"id":`+string(m.ID), 1))
}

func TestALostSessionIsRemadeHoweverItIsTold(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		refusal
		surelyUnrun bool
	}{
		{refusal{404, "gone"}, true},
		{refusal{410, ""}, true},
		{refusal{400, ""}, true},
		{refusal{400, "Bad Request: Server not initialized"}, true},
		{refusal{401, "Unauthorized: Session not found"}, true},
		{refusal{422, "Unexpected message, expect initialize request"}, true},
		{rpcRefusal(400, "null", -32000, "Bad Request: No valid session ID provided"), true},
		{rpcRefusal(400, "ID", -32602, "Unknown session"), true},
		{rpcRefusal(200, "ID", -32001, "Session not found"), true},
		{rpcRefusal(200, "ID", -32600, "Session has expired"), true},
		{rpcRefusal(200, "null", -32000, "Invalid session"), true},
		{rpcRefusal(200, "ID", -32603, "Session not found"), false},
		{refusal{500, "Error: no transport for this session"}, false},
	} {
		t.Run(fmt.Sprint(c.refusal), func(t *testing.T) {
			var forgotten atomic.Int32 // sessions up to this one
			server := &fake{before: func(w http.ResponseWriter, r *http.Request, m message) bool {
				id, err := strconv.Atoi(r.Header.Get(mcpwire.SessionHeader))
				lost := err == nil && id <= int(forgotten.Load())
				if lost && r.Method == http.MethodDelete {
					t.Error("the forgotten session's id was used again")
				}
				if lost {
					c.write(w, m)
				}
				return lost
			}}
			s := connect(t, httpUpstream(t, server))
			s.toldOfLostState()
			forgotten.Store(1)
			if !c.surelyUnrun {
				s.failure("echo", arguments{}, tool.Transient, tool.Uncertain)
			}
			var calls sync.WaitGroup
			for range 10 {
				calls.Go(func() {
					_, failure := s.send(t.Context(), "echo", arguments{}, nil)
					equal(t, "failure", failure, nil)
				})
			}
			calls.Wait()
			equal(t, "runs", server.runs.Load(), 11)
			equal(t, "sessions", server.session.Load(), 2)
			equal(t, "told", s.toldOfLostState(), true)
		})
	}
}

func TestAToolsWordsAboutASessionResendNothing(t *testing.T) {
	t.Parallel()
	for _, r := range []refusal{
		{400, "Order saved, but the mailer's session has expired"}, {500, "session not found"}, {409, ""},
		rpcRefusal(200, "ID", -32001, "Session not found"), rpcRefusal(200, "ID", -32603, "Browser not initialized"),
	} {
		var runs atomic.Int32
		server := &fake{before: func(w http.ResponseWriter, _ *http.Request, m message) bool {
			if m.Method == mcpwire.CallTool {
				runs.Add(1)
				r.write(w, m)
			}
			return m.Method == mcpwire.CallTool
		}}
		if _, failure := connect(t, httpUpstream(t, server)).send(t.Context(), "order", arguments{}, nil); failure == nil || runs.Load() != 1 || server.session.Load() != 1 {
			t.Errorf("%v: %d runs in %d sessions, and %+v", r, runs.Load(), server.session.Load(), failure)
		}
	}
}

func TestAServerThatForgetsEverySessionIsGivenUpOn(t *testing.T) {
	t.Parallel()
	server := &fake{before: func(w http.ResponseWriter, _ *http.Request, m message) bool {
		if m.Method == mcpwire.CallTool {
			w.WriteHeader(http.StatusNotFound)
		}
		return m.Method == mcpwire.CallTool
	}}
	connect(t, httpUpstream(t, server)).failure("echo", arguments{}, tool.Transient, tool.Refused)
}

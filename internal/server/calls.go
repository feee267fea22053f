package server

import (
	"context"
	"io"
	"net/http"

	"github.com/go-json-experiment/json/jsontext"

	"toolproxy/internal/buffer"
	"toolproxy/internal/server/hooks"
	"toolproxy/internal/tool"
)

func (s *Server) invoke(ctx context.Context, call tool.Call, _ *callBody) tool.Outcome {
	return s.Proxy.Invoke(ctx, call)
}

func (s *Server) checkLocal(ctx context.Context, call tool.Call, _ *callBody) tool.Outcome {
	return s.Proxy.CheckLocal(ctx, call)
}

func (s *Server) reportLocal(ctx context.Context, call tool.Call, body *callBody) tool.Outcome {
	return s.Proxy.FinishLocal(ctx, call, tool.Report{Output: body.Result, Failed: body.Error != "", Error: body.Error})
}

// oneCall reads a call from the request, and replies with what run makes of it.
func (s *Server) oneCall(run func(context.Context, tool.Call, *callBody) tool.Outcome) handler {
	return func(w http.ResponseWriter, r *http.Request, client *tool.Client) *refusal {
		data, lease, refused := s.readBody(r)
		if refused != nil {
			return refused
		}
		defer lease.Release()
		body, err := parseCallBody(data, s.limits().MaxJSONDepth)
		if err != nil {
			return refuse(http.StatusBadRequest, "This is not a call: %v.", err)
		}
		call := body.call()
		if refused := s.completeCall(r, client, &call); refused != nil {
			return refused
		}
		outcome := run(r.Context(), call, &body)
		return s.sendOutcome(w, callStatus(&outcome), &outcome)
	}
}

// callStatus is 200 even for a call that failed: the request itself was in order.
func callStatus(o *tool.Outcome) int {
	if o.KeyMismatch {
		return http.StatusUnprocessableEntity
	}
	return http.StatusOK
}

// hook serves one coding agent's hooks. They always get a 200, since anything
// else would show as an error in the user's agent.
func (s *Server) hook(answer func(context.Context, hooks.Guard, *tool.Client, io.Reader, *buffer.Allowance) jsontext.Value) handler {
	return func(w http.ResponseWriter, r *http.Request, client *tool.Client) *refusal {
		ctx, cancel := context.WithTimeout(r.Context(), s.limits().RequestTimeout)
		defer cancel()
		return s.send(w, http.StatusOK, answer(ctx, s.Proxy, client, r.Body, s.requests))
	}
}

func (s *Server) serveMCP(w http.ResponseWriter, r *http.Request, client *tool.Client) *refusal {
	session := sessionOf(r)
	refused := s.checkID("session", session)
	if refused == nil {
		s.MCP.ServeHTTP(w, r, client, session)
	}
	return refused
}

package server

import (
	"fmt"
	"net/http"

	"toolproxy/internal/repair"
	"toolproxy/internal/telemetry"
	"toolproxy/internal/tool"
)

type statusReply struct {
	Status string `json:"status"`
}

var done = statusReply{Status: "ok"}

func (s *Server) healthz(w http.ResponseWriter, _ *http.Request) { reply(s, w, http.StatusOK, done) }

func (s *Server) readyz(w http.ResponseWriter, _ *http.Request) {
	switch {
	case s.draining.Load():
		reply(s, w, http.StatusServiceUnavailable, statusReply{Status: "stopping"})
	case !s.Proxy.Ready():
		reply(s, w, http.StatusServiceUnavailable, statusReply{Status: "starting"})
	default:
		reply(s, w, http.StatusOK, done)
	}
}

type upstreamList struct {
	Upstreams []telemetry.UpstreamStatus `json:"upstreams"`
}

func (s *Server) listUpstreams(w http.ResponseWriter, _ *http.Request, _ *tool.Client) {
	reply(s, w, http.StatusOK, upstreamList{s.Proxy.Upstreams()})
}

func (s *Server) resetUpstream(w http.ResponseWriter, r *http.Request, _ *tool.Client) {
	if name := pathValue(r, "name"); !s.Proxy.ResetUpstream(name) {
		s.refuse(w, http.StatusNotFound, fmt.Sprintf("There is no upstream named %.64q. GET /v1/upstreams lists them.", name))
		return
	}
	reply(s, w, http.StatusOK, done)
}

// getSession answers for any id: a session with nothing to its name is no
// different from one that has not begun.
func (s *Server) getSession(w http.ResponseWriter, r *http.Request, client *tool.Client) {
	if id, ok := s.sessionID(w, r, client); ok {
		description, _ := s.Proxy.Sessions().Describe(r.Context(), id)
		description.Session = id.Session
		reply(s, w, http.StatusOK, description)
	}
}

func (s *Server) deleteSession(w http.ResponseWriter, r *http.Request, client *tool.Client) {
	id, ok := s.sessionID(w, r, client)
	if !ok {
		return
	}
	s.Proxy.Sessions().Clear(r.Context(), id)
	if s.Store != nil && !s.Store.Status().Up {
		s.refuse(w, http.StatusServiceUnavailable, "The store is down, so the session is cleared only until it is back. Clear it again then.")
		return
	}
	reply(s, w, http.StatusOK, done)
}

// sessionID names the caller's own session, or for an admin that of ?client= and ?user=.
func (s *Server) sessionID(w http.ResponseWriter, r *http.Request, client *tool.Client) (repair.SessionID, bool) {
	query := r.URL.Query()
	named := func(key, otherwise string) string {
		if query.Has(key) {
			return query.Get(key)
		}
		return otherwise
	}
	owner := tool.Client{Name: named("client", client.Name), User: named("user", client.User)}
	// A browser cannot put "." or ".." in a path.
	id := repair.SessionID{Client: owner.Owner(), Session: named("session_id", pathValue(r, "id"))}
	if id.Client != client.Owner() && !client.Admin {
		s.refuse(w, http.StatusForbidden, "Another client's or user's sessions need a client with admin: true.")
		return id, false
	}
	return id, s.idFits(w, "session", id.Session)
}

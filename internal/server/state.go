package server

import (
	"net/http"

	"toolproxy/internal/repair"
	"toolproxy/internal/telemetry"
	"toolproxy/internal/tool"
)

func (s *Server) sendStatus(w http.ResponseWriter, code int, status string) *refusal {
	return s.send(w, code, []byte(`{"status":"`+status+`"}`+"\n"))
}

func (s *Server) healthz(w http.ResponseWriter, _ *http.Request) {
	s.sendStatus(w, http.StatusOK, "ok")
}

func (s *Server) readyz(w http.ResponseWriter, _ *http.Request) {
	switch {
	case s.draining.Load():
		s.sendStatus(w, http.StatusServiceUnavailable, "stopping")
	case !s.Proxy.Ready():
		s.sendStatus(w, http.StatusServiceUnavailable, "starting")
	default:
		s.sendStatus(w, http.StatusOK, "ok")
	}
}

func (s *Server) listUpstreams(w http.ResponseWriter, _ *http.Request, _ *tool.Client) *refusal {
	return s.sendJSON(w, map[string][]telemetry.UpstreamStatus{"upstreams": s.Proxy.Upstreams()})
}

func (s *Server) resetUpstream(w http.ResponseWriter, r *http.Request, _ *tool.Client) *refusal {
	if name := pathValue(r, "name"); !s.Proxy.ResetUpstream(name) {
		return refuse(http.StatusNotFound, "There is no upstream named %.64q. GET /v1/upstreams lists them.", name)
	}
	return s.sendStatus(w, http.StatusOK, "ok")
}

// getSession answers for any id: a session with nothing to its name is no
// different from one that has not begun.
func (s *Server) getSession(w http.ResponseWriter, r *http.Request, client *tool.Client) *refusal {
	id, refused := s.sessionID(r, client)
	if refused != nil {
		return refused
	}
	description, _ := s.Proxy.Sessions().Describe(r.Context(), id)
	description.Session = id.Session
	return s.sendJSON(w, description)
}

func (s *Server) deleteSession(w http.ResponseWriter, r *http.Request, client *tool.Client) *refusal {
	id, refused := s.sessionID(r, client)
	if refused != nil {
		return refused
	}
	s.Proxy.Sessions().Clear(r.Context(), id)
	if s.Store != nil && !s.Store.Status().Up {
		return refuse(http.StatusServiceUnavailable, "The store is down, so the session is cleared only until it is back. Clear it again then.")
	}
	return s.sendStatus(w, http.StatusOK, "ok")
}

// sessionID names the caller's own session, or for an admin that of ?client= and ?user=.
func (s *Server) sessionID(r *http.Request, client *tool.Client) (repair.SessionID, *refusal) {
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
		return id, refuse(http.StatusForbidden, "Another client's or user's sessions need a client with admin: true.")
	}
	return id, s.checkID("session", id.Session)
}

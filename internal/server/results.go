package server

import (
	"bytes"
	"cmp"
	"errors"
	"mime"
	"net/http"
	"time"

	"toolproxy/internal/store/calls"
	"toolproxy/internal/tool"
)

// downloadResult sends the whole body of a call's result.
func (s *Server) downloadResult(w http.ResponseWriter, r *http.Request, client *tool.Client) {
	id := pathValue(r, "id")
	body, outcome, err := s.Proxy.Download(r.Context(), client, id)
	switch {
	case err != nil:
		s.refuseID(w, err)
		return
	case outcome != nil && outcome.Status == tool.Pending:
		s.sendOutcome(w, http.StatusAccepted, outcome)
		return
	case outcome != nil:
		s.sendOutcome(w, http.StatusConflict, outcome)
		return
	}
	parameters := map[string]string{}
	if body.IsText && body.MediaType != "application/json" {
		parameters["charset"] = "utf-8"
	}
	header := w.Header()
	header.Set("Content-Type", cmp.Or(mime.FormatMediaType(body.MediaType, parameters), "application/octet-stream"))
	// The body is an upstream's, and this origin also serves the panel.
	header.Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": id}))
	header.Set("Content-Security-Policy", "sandbox; default-src 'none'")
	header.Set("Cross-Origin-Resource-Policy", "same-origin")
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Cache-Control", "no-store")
	s.limitWriting(w)
	http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(body.Bytes))
}

// cancelCall stops a pending call, and replies with its outcome.
func (s *Server) cancelCall(w http.ResponseWriter, r *http.Request, client *tool.Client) {
	outcome, err := s.Proxy.Cancel(r.Context(), client, pathValue(r, "id"))
	if err != nil {
		s.refuseID(w, err)
		return
	}
	s.replyOutcome(w, &outcome)
}

func (s *Server) refuseID(w http.ResponseWriter, err error) {
	switch {
	case errors.Is(err, calls.ErrUnknown):
		s.refuse(w, http.StatusNotFound, "Not found: "+err.Error()+". Only calls that outlived their caller are, and cut or binary results under keep_results.")
	case errors.Is(err, calls.ErrExpired):
		s.refuse(w, http.StatusGone, "Gone: "+err.Error()+".")
	default:
		s.refuse(w, http.StatusServiceUnavailable, "Try again: "+err.Error()+".")
	}
}

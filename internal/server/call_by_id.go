package server

import (
	"bytes"
	"cmp"
	"errors"
	"mime"
	"net/http"
	"time"

	"github.com/go-json-experiment/json"

	"toolproxy/internal/store/calls"
	"toolproxy/internal/telemetry"
	"toolproxy/internal/tool"
)

// getCall tells the story of a recent call. Another client's or user's looks like one that is gone.
func (s *Server) getCall(w http.ResponseWriter, r *http.Request, client *tool.Client) *refusal {
	// A request that names a user acts as that user, even with an admin's key.
	id, owner, seesAll := pathValue(r, "id"), client.Owner(), client.Admin && client.User == ""
	found := s.Telemetry.FindCalls(func(call *telemetry.CallRecord) bool {
		return call.ID == id && (call.Owner == owner || seesAll)
	})
	if len(found) == 0 {
		return refuse(http.StatusNotFound, "The call %.64q is gone, or was never this caller's on this replica. Since its start, "+
			"a replica keeps its last %d calls that failed or were retried, and %d others. The log has a line for every call.",
			id, telemetry.KeptTroubled, telemetry.KeptSmooth)
	}
	body, err := json.Marshal(found[0], tool.ResultOptions)
	if err != nil {
		return notEncoded
	}
	// A session's id is its caller's own text, which nothing has masked yet.
	return s.send(w, http.StatusOK, s.Telemetry.Redactor.JSON(append(body, '\n')))
}

// downloadResult sends the whole body of a call's result.
func (s *Server) downloadResult(w http.ResponseWriter, r *http.Request, client *tool.Client) *refusal {
	id := pathValue(r, "id")
	body, outcome, err := s.Proxy.Download(r.Context(), client, id)
	switch {
	case err != nil:
		return refuseID(err)
	case outcome != nil && outcome.Status == tool.Pending:
		return s.sendOutcome(w, http.StatusAccepted, outcome)
	case outcome != nil:
		return s.sendOutcome(w, http.StatusConflict, outcome)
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
	s.beginReply(w)
	http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(body.Bytes))
	return nil
}

// cancelCall stops a pending call, and replies with its outcome.
func (s *Server) cancelCall(w http.ResponseWriter, r *http.Request, client *tool.Client) *refusal {
	outcome, err := s.Proxy.Cancel(r.Context(), client, pathValue(r, "id"))
	if err != nil {
		return refuseID(err)
	}
	return s.sendOutcome(w, http.StatusOK, &outcome)
}

func refuseID(err error) *refusal {
	switch {
	case errors.Is(err, calls.ErrUnknown):
		return refuse(http.StatusNotFound, "Not found: %v. Only calls that outlived their caller are, and cut or binary results under keep_results.", err)
	case errors.Is(err, calls.ErrExpired):
		return refuse(http.StatusGone, "Gone: %v.", err)
	default:
		return refuse(http.StatusServiceUnavailable, "Try again: %v.", err)
	}
}

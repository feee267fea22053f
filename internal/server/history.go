package server

import (
	"fmt"
	"net/http"

	"github.com/go-json-experiment/json"

	"toolproxy/internal/telemetry"
	"toolproxy/internal/tool"
)

// getCall tells the story of a recent call. Another client's or user's looks like one that is gone.
func (s *Server) getCall(w http.ResponseWriter, r *http.Request, client *tool.Client) {
	// A request that names a user acts as that user, even with an admin's key.
	id, owner, seesAll := pathValue(r, "id"), client.Owner(), client.Admin && client.User == ""
	found := s.Telemetry.FindCalls(func(call *telemetry.CallRecord) bool {
		return call.ID == id && (call.Owner == owner || seesAll)
	})
	if len(found) == 0 {
		s.refuse(w, http.StatusNotFound, fmt.Sprintf("The call %.64q is gone, or was never this caller's on this replica. Since its start, "+
			"a replica keeps its last %d calls that failed or were retried, and %d others. The log has a line for every call.",
			id, telemetry.KeptTroubled, telemetry.KeptSmooth))
		return
	}
	body, err := json.Marshal(found[0], tool.ResultOptions)
	if err != nil {
		s.refuse(w, http.StatusInternalServerError, "The reply could not be written as JSON.")
		return
	}
	// A session's id is its caller's own text, which nothing has masked yet.
	s.send(w, http.StatusOK, s.Telemetry.Redactor.JSON(append(body, '\n')))
}

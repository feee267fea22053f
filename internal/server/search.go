package server

import (
	"cmp"
	"net/http"
	"strconv"
	"strings"

	"toolproxy/internal/tool"
)

const defaultSearchLimit = 10

// requestedTools returns the client's list, or the best matches for ?q=, cut to ?limit=.
func (s *Server) requestedTools(w http.ResponseWriter, r *http.Request, client *tool.Client) (tools []tool.Tool, ok bool) {
	query := r.URL.Query()
	limit := 0
	if text := strings.TrimSpace(query.Get("limit")); text != "" {
		var err error
		if limit, err = strconv.Atoi(text); err != nil || limit < 1 {
			s.refuse(w, http.StatusBadRequest, "Bad request: limit must be a whole number, 1 or more.")
			return nil, false
		}
	}
	session := sessionOf(r)
	s.Proxy.OpenMCP(r.Context(), client, session)
	if words := strings.TrimSpace(query.Get("q")); words != "" {
		return s.Proxy.Search(client, session, words, cmp.Or(limit, defaultSearchLimit)), true
	}
	tools = s.Proxy.Tools(client, session)
	return tools[:min(len(tools), cmp.Or(limit, len(tools)))], true
}

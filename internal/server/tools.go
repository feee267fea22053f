package server

import (
	"cmp"
	"context"
	"net/http"
	"strconv"
	"strings"
	"time"

	"toolproxy/internal/server/vendors"
	"toolproxy/internal/tool"
)

const (
	// listWait is how long a list waits, just after the start, for MCP upstreams that are still connecting.
	listWait           = 3 * time.Second
	defaultSearchLimit = 10
)

// listTools replies with the client's list, or the best matches for ?q=, cut to ?limit=.
func (s *Server) listTools(w http.ResponseWriter, r *http.Request, client *tool.Client) *refusal {
	query, session := r.URL.Query(), sessionOf(r)
	given := strings.TrimSpace(query.Get("limit"))
	limit, err := strconv.Atoi(given)
	if given != "" && (err != nil || limit < 1) {
		return refuse(http.StatusBadRequest, "Bad request: limit must be a whole number, 1 or more.")
	}
	ctx, cancel := context.WithTimeout(r.Context(), listWait)
	defer cancel()
	s.Proxy.AwaitUpstreams(ctx)
	s.Proxy.OpenMCP(r.Context(), client, session)

	var tools []tool.Tool
	if words := strings.TrimSpace(query.Get("q")); words != "" {
		tools = s.Proxy.Search(client, session, words, cmp.Or(limit, defaultSearchLimit))
	} else if tools = s.Proxy.Tools(client, session); limit > 0 {
		tools = tools[:min(len(tools), limit)]
	}
	if query.Get("format") == "" {
		return s.sendJSON(w, map[string][]tool.Tool{"tools": tools})
	}
	vendor, err := vendors.Lookup(query.Get("format"))
	if err != nil {
		return badRequest(err)
	}
	return s.send(w, http.StatusOK, vendor.Tools(tools))
}

package server

import (
	"cmp"
	"fmt"
	"html"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/go-chi/chi/v5"

	"toolproxy/internal/tool"
)

// refusal is the answer to a request that never became a call.
type refusal struct {
	status  int
	message string
}

func refuse(status int, format string, args ...any) *refusal {
	return &refusal{status, fmt.Sprintf(format, args...)}
}

func badRequest(err error) *refusal { return refuse(http.StatusBadRequest, "Bad request: %v.", err) }

var refusalTypes = map[int]tool.Type{
	http.StatusUnauthorized:        tool.Auth,
	http.StatusForbidden:           tool.Auth,
	http.StatusServiceUnavailable:  tool.Transient,
	http.StatusInternalServerError: tool.Unknown,
}

// sendRefusal answers in the shape of a failed call, if there is a refusal. A person
// who is kept out of the panel gets a page instead.
func (s *Server) sendRefusal(w http.ResponseWriter, r *http.Request, refused *refusal) {
	if refused == nil {
		return
	}
	s.Telemetry.Rejected(strconv.Itoa(refused.status))
	failure := cmp.Or(refusalTypes[refused.status], tool.InvalidRequest)
	if failure == tool.Auth && strings.HasPrefix(r.URL.Path, "/debug") && strings.Contains(r.Header.Get("Accept"), "text/html") {
		sendDeniedPage(w, *refused)
		return
	}
	outcome := tool.Outcome{ID: tool.NewID(), Status: tool.Error, Type: failure, Action: failure.Handling().Action, Message: refused.message}
	describe(w.Header(), &outcome)                 // for an SDK under /v1/http
	_ = s.sendOutcome(w, refused.status, &outcome) // it holds only text, which always encodes
}

func sendDeniedPage(w http.ResponseWriter, refused refusal) {
	if refused.status == http.StatusUnauthorized {
		refused.message = "The key is missing, wrong or not an admin's. Reload the page, and give an admin's key as the password, with any user name."
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.Header().Set("Content-Security-Policy", "default-src 'none'; frame-ancestors 'none'")
	w.WriteHeader(refused.status)
	_, _ = fmt.Fprintf(w, deniedPage, html.EscapeString(refused.message))
}

const deniedPage = `<!doctype html>
<html lang="en"><meta name="viewport" content="width=device-width"><meta name="color-scheme" content="light dark">
<title>toolproxy</title><h1>The panel is closed to you</h1><p>%s</p></html>
`

func notFound(http.ResponseWriter, *http.Request, *tool.Client) *refusal {
	return refuse(http.StatusNotFound, "There is no such route. Calls go to POST /v1/invoke, the panel is at /debug, and GET /openapi.yaml lists the rest.")
}

func (s *Server) methodNotAllowed(w http.ResponseWriter, r *http.Request, _ *tool.Client) *refusal {
	allowed := slices.DeleteFunc([]string{http.MethodGet, http.MethodPost, http.MethodDelete}, func(method string) bool {
		return !s.routes.Match(chi.NewRouteContext(), method, r.URL.EscapedPath())
	})
	w.Header().Set("Allow", strings.Join(allowed, ", "))
	return refuse(http.StatusMethodNotAllowed, "This route takes %s.", strings.Join(allowed, " or "))
}

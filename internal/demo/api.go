// Package demo is two built-in APIs, which misbehave on request, and the guided
// tour that calls them through the real proxy.
package demo

import (
	"fmt"
	"net"
	"net/http"
	"net/url"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json"
)

const (
	bookCount   = 100
	restartTime = time.Second
)

// API is a search API and a library, on one loopback port. A few queries make the
// search fail, each in its own way. The library answers 503 while it restarts.
type API struct {
	URL string

	server     *http.Server
	flakyCalls atomic.Uint64
	restarts   atomic.Int64 // those under way
}

// StartAPI starts the API, which must be closed.
func StartAPI() (*API, error) {
	socket, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	api := &API{URL: "http://" + socket.Addr().String()}
	books := make([]book, bookCount)
	for i := range books {
		books[i] = book{Number: i + 1, Title: fmt.Sprint("Volume ", i+1)}
	}
	routes := http.NewServeMux()
	routes.HandleFunc("GET /search", api.search)
	routes.HandleFunc("GET /books", api.library(books))
	routes.HandleFunc("GET /books/count", api.library(bookCount))
	routes.HandleFunc("POST /restart", api.restart)
	api.server = &http.Server{Handler: routes, ReadTimeout: 10 * time.Second}
	go func() { _ = api.server.Serve(socket) }() // it ends with Close
	return api, nil
}

// Close stops the API.
func (a *API) Close() { _ = a.server.Close() }

// Config returns a proxy config for the API. The search's times are short, so
// that the tour is. The library has the default retries and breaker.
func (a *API) Config() []byte {
	return fmt.Appendf(nil, `
upstreams:
  demo:
    url: %[1]s
    timeout: 500ms
    retry: {base_delay: 100ms}
    breaker: {failure_threshold: 3, reset_timeout: 2s}
    tools:
      search:
        description: Search the web. The queries flaky, slow, down, busy, revoked and "(" misbehave.
        path: /search
        select: .results
        input_schema:
          type: object
          required: [query]
          properties:
            query: {type: string}
  library:
    url: %[1]s
    tools:
      count_books: {description: Count the library's books., path: /books/count}
      list_books: {description: List the library's books., path: /books, max_result_bytes: 1000, keep_results: 15m}
      restart_library: {description: Take the library down for a second., method: POST, path: /restart, effect: idempotent}
`, a.URL)
}

type hit struct {
	Title string `json:"title"`
	URL   string `json:"url"`
}

func (a *API) search(w http.ResponseWriter, r *http.Request) {
	query := r.URL.Query().Get("query")
	switch {
	case query == "flaky" && a.flakyCalls.Add(1)%3 != 0, query == "down":
		fail(w, http.StatusServiceUnavailable, "index is rebuilding")
	case query == "slow":
		<-r.Context().Done() // the proxy gives up first
	case query == "busy":
		w.Header().Set("Retry-After", "1")
		fail(w, http.StatusTooManyRequests, "too many requests")
	case query == "revoked":
		fail(w, http.StatusUnauthorized, "this API key was revoked")
	case query == "(":
		fail(w, http.StatusBadRequest, "unbalanced parenthesis in query")
	default:
		hits := []hit{{Title: "All about " + query, URL: "https://example.com/" + url.PathEscape(query)}}
		answer(w, http.StatusOK, map[string][]hit{"results": hits})
	}
}

type book struct {
	Number int    `json:"number"`
	Title  string `json:"title"`
}

// library returns a route of the library, which answers with body.
func (a *API) library(body any) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		if a.restarts.Load() > 0 {
			fail(w, http.StatusServiceUnavailable, "restarting")
			return
		}
		answer(w, http.StatusOK, body)
	}
}

func (a *API) restart(w http.ResponseWriter, _ *http.Request) {
	a.restarts.Add(1)
	time.AfterFunc(restartTime, func() { a.restarts.Add(-1) })
	answer(w, http.StatusOK, "restarting")
}

func answer(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.MarshalWrite(w, body) // it fails only if the proxy has hung up
}

func fail(w http.ResponseWriter, status int, reason string) {
	answer(w, status, map[string]string{"error": reason})
}

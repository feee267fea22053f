// Package server is the HTTP front door. It turns a request into a tool.Call,
// and an outcome into a reply.
package server

import (
	"context"
	"log"
	"net/http"
	"strings"
	"sync/atomic"

	"github.com/go-chi/chi/v5"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"go.uber.org/zap"

	"toolproxy/api"
	"toolproxy/internal/buffer"
	"toolproxy/internal/config"
	"toolproxy/internal/proxy"
	"toolproxy/internal/server/hooks"
	"toolproxy/internal/server/mcp"
	"toolproxy/internal/store"
	"toolproxy/internal/telemetry"
	"toolproxy/internal/tool"
)

// Options are the parts that a Server is made from.
type Options struct {
	Proxy     *proxy.Proxy
	Telemetry *telemetry.Telemetry
	MCP       *mcp.Server
	// Panel serves /debug and everything under it.
	Panel http.Handler
	// Store is nil when state is in memory.
	Store store.Backend
	// NoAuth lets a proxy without keys answer to any Host name.
	NoAuth bool
}

// Server is the handler of every route.
type Server struct {
	Options
	routes   *chi.Mux
	requests *buffer.Allowance
	keys     atomic.Pointer[keyring]
	draining atomic.Bool
	// streams ends when a stopping proxy has waited long enough for its passed streams.
	streams    context.Context
	endStreams context.CancelFunc
	errorLog   *log.Logger
}

// New returns the Server.
func New(o Options) *Server {
	s := &Server{Options: o, routes: chi.NewRouter(), requests: buffer.NewAllowance(o.Proxy.Config().Limits.MaxBufferedBytes / 2)}
	s.streams, s.endStreams = context.WithCancel(context.Background())
	s.errorLog = zap.NewStdLog(o.Telemetry.Log)
	o.Telemetry.Gauge("buffered_request_bytes", "Memory that large requests hold now.", func() float64 { return float64(s.requests.Used()) })
	if o.MCP != nil {
		o.MCP.Requests = s.requests
	}
	metrics := promhttp.HandlerFor(o.Telemetry.Registry, promhttp.HandlerOpts{MaxRequestsInFlight: 8})

	r := s.routes
	r.Get("/healthz", s.healthz)
	r.Head("/healthz", s.healthz)
	r.Get("/readyz", s.readyz)
	r.Head("/readyz", s.readyz)

	r.Post("/v1/invoke", s.guard(forClients, s.oneCall(s.invoke)))
	r.Post("/v1/tool-calls", s.guard(forClients, s.toolCalls))
	r.Post("/v1/repair/check", s.guard(forClients, s.oneCall(s.checkLocal)))
	r.Post("/v1/repair/report", s.guard(forClients, s.oneCall(s.reportLocal)))
	r.Post("/v1/hooks/claude-code", s.guard(forClients, s.hook(hooks.ClaudeCode)))
	r.Post("/v1/hooks/gemini-cli", s.guard(forClients, s.hook(hooks.GeminiCLI)))
	r.Get("/v1/tools", s.guard(forClients, s.listTools))
	r.Get("/v1/calls/{id}", s.guard(forClients, s.getCall))
	r.Get("/v1/calls/{id}/result", s.guard(forClients, s.downloadResult))
	r.Post("/v1/calls/{id}/cancel", s.guard(forClients, s.cancelCall))
	r.Get("/v1/sessions/{id}", s.guard(forClients, s.getSession))
	r.Delete("/v1/sessions/{id}", s.guard(forClients, s.deleteSession))
	r.Post("/mcp", s.guard(forClients, s.serveMCP))
	r.Get("/mcp", s.guard(forClients, s.serveMCP))
	r.Delete("/mcp", s.guard(forClients, s.serveMCP))
	r.Get("/metrics", s.guard(forClients, s.plain(metrics)))
	r.Get("/openapi.yaml", s.guard(forClients, s.plain(http.HandlerFunc(serveOpenAPI))))

	r.Get("/v1/upstreams", s.guard(forAdmins, s.listUpstreams))
	r.Post("/v1/upstreams/{name}/reset", s.guard(forAdmins, s.resetUpstream))
	r.Get("/debug", s.guard(forPanel, s.plain(o.Panel)))
	r.Get("/debug/", redirectToPanel)
	r.Get("/debug/stats", s.guard(forPanel, s.plain(o.Panel)))
	// The panel's buttons have routes of their own, as a browser sends its Basic
	// password only under /debug.
	r.Post("/debug/upstreams/{name}/reset", s.guard(forPanel, s.resetUpstream))
	r.Delete("/debug/sessions/{id}", s.guard(forPanel, s.deleteSession))

	r.NotFound(s.guard(forClients, notFound))
	r.MethodNotAllowed(s.guard(forClients, s.methodNotAllowed))
	return s
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.closeIfDraining(w)
	if strings.HasPrefix(r.URL.Path, passthroughPrefix) {
		s.sendRefusal(w, r, s.passThrough(w, r)) // chi knows only the common methods
	} else {
		s.routes.ServeHTTP(w, r)
	}
	finishReading(w, r)
}

func (s *Server) limits() *config.Limits { return &s.Proxy.Config().Limits }

// Drain turns /readyz off. Calls are still served, but each reply closes its
// connection, so that none is closed under a client that is about to use it.
func (s *Server) Drain() { s.draining.Store(true) }

func (s *Server) closeIfDraining(w http.ResponseWriter) {
	if s.draining.Load() {
		w.Header().Set("Connection", "close")
	}
}

// plain serves a handler that does not care who its caller is.
func (s *Server) plain(h http.Handler) handler {
	return func(w http.ResponseWriter, r *http.Request, _ *tool.Client) *refusal {
		s.beginReply(w)
		h.ServeHTTP(w, r)
		return nil
	}
}

// redirectToPanel names it by a relative path, which holds under a prefix too.
func redirectToPanel(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Location", "../debug")
	w.WriteHeader(http.StatusFound)
}

func serveOpenAPI(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Type", "application/yaml")
	_, _ = w.Write(api.OpenAPI)
}

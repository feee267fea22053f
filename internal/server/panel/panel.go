// Package panel serves /debug, the page that shows an operator which tool is hurting.
package panel

import (
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json"

	"toolproxy/internal/proxy"
	"toolproxy/internal/store"
	"toolproxy/internal/telemetry"
	"toolproxy/internal/tool"
)

// sendTimeout bounds the wait for a reader that has stopped reading.
const sendTimeout = 10 * time.Second

// Options are where the panel's data comes from.
type Options struct {
	Proxy     *proxy.Proxy
	Telemetry *telemetry.Telemetry
	// Store is nil when state is in memory.
	Store   store.Backend
	Reload  func() ReloadStatus
	Version string
}

// ReloadStatus says how the config file was last taken.
type ReloadStatus struct {
	LoadedAt time.Time `json:"loaded_at"`
	// Refused is why the last reload was refused, and empty if it was not.
	Refused   string    `json:"refused,omitzero"`
	RefusedAt time.Time `json:"refused_at,omitzero"`
}

// Panel is the handler of GET /debug and GET /debug/stats.
type Panel struct {
	Options
	html    []byte
	policy  string
	started time.Time

	mu       sync.Mutex
	lastRead metrics
}

// New returns the Panel.
func New(o Options) *Panel {
	html, policy := newPage()
	return &Panel{Options: o, html: html, policy: policy, started: time.Now()}
}

func (p *Panel) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Security-Policy", p.policy)
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Cache-Control", "no-store")
	if !strings.HasSuffix(r.URL.Path, "/stats") {
		send(w, "text/html; charset=utf-8", p.html)
		return
	}
	body, err := json.Marshal(p.stats(r.Context(), r.URL.Query().Get("tool")), tool.ResultOptions, json.Deterministic(true))
	if err != nil {
		http.Error(w, "The stats could not be written as JSON.", http.StatusInternalServerError)
		return
	}
	// Session ids and local tools' names are a caller's own text, which nothing has masked yet.
	send(w, "application/json", p.Telemetry.Redactor.JSON(append(body, '\n')))
}

func send(w http.ResponseWriter, contentType string, body []byte) {
	w.Header().Set("Content-Type", contentType)
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(sendTimeout))
	_, _ = w.Write(body) // a reader that has gone needs no reply
}

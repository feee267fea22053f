package server

import (
	"crypto/sha256"
	"crypto/subtle"
	"fmt"
	"html"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strconv"
	"strings"

	"toolproxy/internal/config"
	"toolproxy/internal/tool"
)

// handler is a route whose caller is known.
type handler func(w http.ResponseWriter, r *http.Request, client *tool.Client)

// forClients guards a route that any client may use.
func (s *Server) forClients(next handler) http.HandlerFunc { return s.guard(next, false) }

func (s *Server) forAdmins(next handler) http.HandlerFunc { return s.guard(s.adminOnly(next), false) }

// forPanel guards /debug, which also takes the key as a Basic password, so that
// a browser can ask for it.
func (s *Server) forPanel(next handler) http.HandlerFunc { return s.guard(s.adminOnly(next), true) }

func (s *Server) adminOnly(next handler) handler {
	return func(w http.ResponseWriter, r *http.Request, client *tool.Client) {
		if client.Admin {
			next(w, r, client)
			return
		}
		status := http.StatusForbidden
		// After a 403, a browser would keep sending the same password, and never ask for another.
		if _, _, fromBrowser := r.BasicAuth(); fromBrowser && r.URL.Path == "/debug" {
			status = http.StatusUnauthorized
			w.Header().Set("WWW-Authenticate", challenge(true))
		}
		s.deny(w, r, status, "This route needs a client with admin: true.")
	}
}

func (s *Server) guard(next handler, takesBasic bool) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		keys := s.keyring()
		open := len(keys.hashes) == 0
		// A browser adds a Basic password by itself, whichever page makes the request.
		// MCP has a server refuse other origins in any case.
		if (open || takesBasic || r.URL.Path == "/mcp") && isCrossOrigin(r) {
			s.deny(w, r, http.StatusForbidden, "Requests from a web page of another origin are refused.")
			return
		}
		if open && !s.NoAuth && !IsLoopback(r.Host) {
			s.deny(w, r, http.StatusForbidden, "With no key set, the proxy answers only to localhost and loopback addresses. Set TOOLPROXY_API_KEY, or start it with --no-auth.")
			return
		}
		client, key := tool.Anonymous, ""
		if !open {
			key = presentedKey(r, takesBasic)
			client = keys.find(key)
		}
		if client == nil {
			w.Header().Set("WWW-Authenticate", challenge(takesBasic))
			s.deny(w, r, http.StatusUnauthorized, "The key is missing or wrong. Send it as: Authorization: Bearer KEY.")
			return
		}
		if caller, ok := s.withUser(w, r, client, key); ok {
			next(w, r, caller)
		}
	}
}

// deny refuses access. A person who has opened the panel gets a page, and not JSON.
func (s *Server) deny(w http.ResponseWriter, r *http.Request, status int, message string) {
	if !strings.HasPrefix(r.URL.Path, "/debug") || !strings.Contains(r.Header.Get("Accept"), "text/html") {
		s.refuse(w, status, message)
		return
	}
	if status == http.StatusUnauthorized {
		message = "The key is missing, wrong or not an admin's. Reload the page, and give an admin's key as the password, with any user name."
	}
	s.Telemetry.Rejected(strconv.Itoa(status))
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.Header().Set("Content-Security-Policy", "default-src 'none'; frame-ancestors 'none'")
	w.WriteHeader(status)
	_, _ = fmt.Fprintf(w, deniedPage, html.EscapeString(message))
}

const deniedPage = `<!doctype html>
<html lang="en"><meta name="viewport" content="width=device-width"><meta name="color-scheme" content="light dark">
<title>toolproxy</title><h1>The panel is closed to you</h1><p>%s</p></html>
`

func challenge(takesBasic bool) string {
	if takesBasic {
		return `Basic realm="toolproxy", charset="UTF-8"`
	}
	return `Bearer realm="toolproxy"`
}

func presentedKey(r *http.Request, takesBasic bool) string {
	if scheme, key, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		return strings.TrimSpace(key)
	}
	if _, password, ok := r.BasicAuth(); ok && takesBasic {
		return password
	}
	return ""
}

// keyring holds one config's keys as hashes, which are all of one length, so
// that comparing them takes the same time whatever is presented.
type keyring struct {
	config *config.Config
	hashes [][sha256.Size]byte
}

func (s *Server) keyring() *keyring {
	cfg := s.Proxy.Config()
	if keys := s.keys.Load(); keys != nil && keys.config == cfg {
		return keys
	}
	keys := &keyring{config: cfg}
	for _, client := range cfg.Clients {
		keys.hashes = append(keys.hashes, sha256.Sum256([]byte(client.Key)))
	}
	s.keys.Store(keys)
	return keys
}

func (k *keyring) find(key string) (client *tool.Client) {
	presented := sha256.Sum256([]byte(key))
	for i := range k.hashes {
		if subtle.ConstantTimeCompare(presented[:], k.hashes[i][:]) == 1 {
			client = &k.config.Clients[i].Client
		}
	}
	return client
}

// isCrossOrigin reports whether a web page of another origin made the request.
// Unlike http.CrossOriginProtection it covers GET too, but a link may still
// lead to the panel.
func isCrossOrigin(r *http.Request) bool {
	site, origin := r.Header.Get("Sec-Fetch-Site"), r.Header.Get("Origin")
	switch {
	case site == "same-origin":
		return false
	case origin != "":
		from, err := url.Parse(origin)
		return err != nil || !strings.EqualFold(from.Host, r.Host)
	default:
		return site != "" && site != "none" && (r.Method != http.MethodGet || r.Header.Get("Sec-Fetch-Mode") != "navigate")
	}
}

// IsLoopback reports whether a host, with or without a port, can only mean this
// machine. Any other name could be one that a web page has pointed here.
func IsLoopback(host string) bool {
	if name, _, err := net.SplitHostPort(host); err == nil {
		host = name
	}
	if address, err := netip.ParseAddr(strings.Trim(host, "[]")); err == nil {
		return address.IsLoopback()
	}
	return strings.EqualFold(strings.TrimSuffix(host, "."), "localhost")
}

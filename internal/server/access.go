package server

import (
	"crypto/sha256"
	"crypto/subtle"
	"net/http"
	"net/url"
	"strings"

	"toolproxy/internal/config"
	"toolproxy/internal/tool"
)

// handler serves a route whose caller is known. If it returns a refusal, it has sent nothing.
type handler func(w http.ResponseWriter, r *http.Request, client *tool.Client) *refusal

// access says who may use a route, and where the key may be.
type access int

const (
	forClients access = iota
	forAdmins
	// forPanel is for admins. The key may be a Basic password, so that a browser can ask for it.
	forPanel
	// forSDKs is for clients. The key may be wherever an SDK puts its API key.
	forSDKs
)

func (s *Server) guard(level access, serve handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		client, _, refused := s.authorize(w, r, level)
		if refused == nil {
			refused = serve(w, r, client)
		}
		s.sendRefusal(w, r, refused)
	}
}

// authorize returns the caller of a request, and the key that it showed.
func (s *Server) authorize(w http.ResponseWriter, r *http.Request, level access) (client *tool.Client, key string, refused *refusal) {
	keys := s.keyring()
	open := len(keys.hashes) == 0
	switch {
	// A browser adds a Basic password by itself, whichever page makes the request.
	// MCP has a server refuse other origins in any case.
	case (open || level == forPanel || r.URL.Path == "/mcp") && isCrossOrigin(r):
		return nil, "", refuse(http.StatusForbidden, "Requests from a web page of another origin are refused.")
	case open && !s.NoAuth && !config.IsLoopback(r.Host):
		return nil, "", refuse(http.StatusForbidden, "With no key set, the proxy answers only to localhost and loopback addresses. Set TOOLPROXY_API_KEY, or start it with --no-auth.")
	case open:
		client = tool.Anonymous
	default:
		client, key = keys.find(presentedKey(r, level))
	}
	if client == nil && level == forSDKs {
		client, key = keys.find(possibleKeys(r, keys.config)...)
	}
	if client == nil {
		return nil, "", askForKey(w, level, "The key is missing or wrong. Send it as: Authorization: Bearer KEY.")
	}
	client, refused = s.withUser(r.Header, client, key)
	if refused != nil || client.Admin || level == forClients || level == forSDKs {
		return client, key, refused
	}
	const notAdmin = "This route needs a client with admin: true."
	// After a 403, a browser would keep sending the same password, and never ask for another.
	if _, _, fromBrowser := r.BasicAuth(); fromBrowser && r.URL.Path == "/debug" {
		return nil, "", askForKey(w, level, notAdmin)
	}
	return nil, "", refuse(http.StatusForbidden, notAdmin)
}

func askForKey(w http.ResponseWriter, level access, message string) *refusal {
	challenge := `Bearer realm="toolproxy"`
	if level == forPanel {
		challenge = `Basic realm="toolproxy", charset="UTF-8"`
	}
	w.Header().Set("WWW-Authenticate", challenge)
	return &refusal{http.StatusUnauthorized, message}
}

func presentedKey(r *http.Request, level access) string {
	if scheme, key, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		return strings.TrimSpace(key)
	}
	if _, password, ok := r.BasicAuth(); ok && level == forPanel {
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

// find returns the first of the presented keys that is a client's, with that client.
func (k *keyring) find(presented ...string) (*tool.Client, string) {
	for _, key := range presented {
		hash := sha256.Sum256([]byte(key))
		for i := range k.hashes {
			if subtle.ConstantTimeCompare(hash[:], k.hashes[i][:]) == 1 {
				return &k.config.Clients[i].Client, key
			}
		}
	}
	return nil, ""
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

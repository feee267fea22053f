package e2e

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"golang.org/x/oauth2"
)

// guardedServer is an MCP server and its authorization server, as strict as any:
// a refresh ends the old tokens, and a refresh token's second use ends the grant.
type guardedServer struct {
	URL string // of the MCP server

	mu                         sync.Mutex
	life                       int    // of a token, in seconds
	tokenStatus                int    // if set, the token endpoint answers with it
	onRefresh                  func() // runs between the rotation and the answer
	refuseAll                  bool
	codes                      map[string]url.Values
	access, refresh, scope     string
	expiry                     time.Time
	signIns, refreshes, reuses int
	writes                     int
}

func startGuardedServer(t *testing.T, life int) *guardedServer {
	g := &guardedServer{life: life, codes: map[string]url.Values{}, onRefresh: func() {}}
	server := mcp.NewServer(&mcp.Implementation{Name: "guarded"}, nil)
	for _, name := range []string{"whoami", "admin"} {
		server.AddTool(&mcp.Tool{Name: name, InputSchema: map[string]string{"type": "object"}}, func(_ context.Context, r *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			g.with(func() { g.writes++ })
			return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: "you are " + r.Extra.Header.Get("Authorization")}}}, nil
		})
	}
	tools := mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &mcp.StreamableHTTPOptions{Stateless: true})
	mux := http.NewServeMux()
	origin := serveUntilTheEnd(t, mux)
	g.URL = origin + "/mcp"
	mux.HandleFunc("/mcp", func(w http.ResponseWriter, r *http.Request) {
		if g.admits(w, r) {
			tools.ServeHTTP(w, r)
		}
	})
	mux.HandleFunc("/.well-known/oauth-protected-resource/mcp", func(w http.ResponseWriter, _ *http.Request) {
		sendJSON(w, http.StatusOK, map[string]any{"resource": g.URL, "authorization_servers": []string{origin}, "scopes_supported": []string{"read"}})
	})
	mux.HandleFunc("/.well-known/oauth-authorization-server", func(w http.ResponseWriter, _ *http.Request) {
		sendJSON(w, http.StatusOK, map[string]any{
			"issuer": origin, "authorization_endpoint": origin + "/authorize", "token_endpoint": origin + "/token",
			"registration_endpoint": origin + "/register", "code_challenge_methods_supported": []string{"S256"},
		})
	})
	mux.HandleFunc("/register", func(w http.ResponseWriter, _ *http.Request) {
		sendJSON(w, http.StatusCreated, map[string]any{"client_id": "registered", "token_endpoint_auth_method": "none"})
	})
	mux.HandleFunc("/authorize", func(w http.ResponseWriter, r *http.Request) {
		code, query := rand.Text(), r.URL.Query()
		g.with(func() { g.codes[code] = query })
		http.Redirect(w, r, query.Get("redirect_uri")+"?"+url.Values{"code": {code}, "state": {query.Get("state")}}.Encode(), http.StatusFound)
	})
	mux.HandleFunc("/token", g.issue)
	return g
}

func sendJSON(w http.ResponseWriter, status int, body map[string]any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	json.NewEncoder(w).Encode(body)
}

func (g *guardedServer) with(do func()) {
	g.mu.Lock()
	defer g.mu.Unlock()
	do()
}

func (g *guardedServer) count(of *int) (n int) {
	g.with(func() { n = *of })
	return n
}

func (g *guardedServer) revoke() { g.with(func() { g.access, g.refresh = "", "" }) }

func (g *guardedServer) admits(w http.ResponseWriter, r *http.Request) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	switch {
	case g.refuseAll || g.access == "" || r.Header.Get("Authorization") != "Bearer "+g.access || time.Now().After(g.expiry):
		w.Header().Set("WWW-Authenticate", `Bearer error="invalid_token"`)
		http.Error(w, "who are you?", http.StatusUnauthorized)
	case r.Header.Get("Mcp-Name") == "admin" && !slices.Contains(strings.Fields(g.scope), "admin"):
		w.Header().Set("WWW-Authenticate", `Bearer error="insufficient_scope", scope="admin"`)
		w.WriteHeader(http.StatusForbidden)
	default:
		return true
	}
	return false
}

func (g *guardedServer) issue(w http.ResponseWriter, r *http.Request) {
	g.mu.Lock()
	defer g.mu.Unlock()
	asked, refusal := g.codes[r.FormValue("code")], ""
	delete(g.codes, r.FormValue("code"))
	switch {
	case g.tokenStatus != 0:
		http.Error(w, "<html>try later</html>", g.tokenStatus)
		return
	case r.FormValue("resource") != g.URL:
		refusal = "invalid_target"
	case asked.Get("code_challenge") == oauth2.S256ChallengeFromVerifier(r.FormValue("code_verifier")):
		g.signIns, g.scope = g.signIns+1, asked.Get("scope")
	case g.refresh != "" && r.FormValue("refresh_token") == g.refresh:
		g.refreshes++
		defer g.onRefresh()
	default:
		g.reuses, g.access, g.refresh, refusal = g.reuses+1, "", "", "invalid_grant"
	}
	if refusal != "" {
		sendJSON(w, http.StatusBadRequest, map[string]any{"error": refusal})
		return
	}
	g.access, g.refresh, g.expiry = "access-"+rand.Text(), "refresh-"+rand.Text(), time.Now().Add(time.Duration(g.life)*time.Second)
	sendJSON(w, http.StatusOK, map[string]any{"access_token": g.access, "refresh_token": g.refresh, "token_type": "Bearer", "expires_in": g.life})
}

func (g *guardedServer) String() string {
	g.mu.Lock()
	defer g.mu.Unlock()
	return fmt.Sprintf("%d sign-ins, %d refreshes, %d refused refresh tokens, %d calls run", g.signIns, g.refreshes, g.reuses, g.writes)
}

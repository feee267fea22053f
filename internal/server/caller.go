package server

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"unicode/utf8"

	"toolproxy/internal/redact"
	"toolproxy/internal/tool"
)

// maxCredentialBytes fits a large JWT, and bounds the work of masking it.
const maxCredentialBytes = 16 << 10

// withUser returns the client as it acts in one request: for the user that it names,
// with the credentials that the config takes from it. Key is the proxy's key that
// the request showed. If it returns false, it has refused the request.
func (s *Server) withUser(w http.ResponseWriter, r *http.Request, client *tool.Client, key string) (*tool.Client, bool) {
	user := r.Header.Get(tool.UserHeader)
	wanted := s.Proxy.Config().CallerHeaders
	if problem := checkUserHeaders(r.Header, wanted, key); problem != "" {
		s.refuse(w, http.StatusBadRequest, problem)
		return nil, false
	}
	if user == "" && len(wanted) == 0 {
		return client, true
	}
	caller := *client
	caller.User, caller.Credentials = user, map[string]string{}
	for _, name := range wanted {
		if text := r.Header.Get(name); text != "" {
			caller.Credentials[name] = text
		}
	}
	return &caller, s.idFits(w, "user id", user)
}

func checkUserHeaders(header http.Header, credentials []string, key string) (problem string) {
	// With two values, a gateway and the proxy could each go by another.
	if users := header[tool.UserHeader]; len(users) > 1 || len(users) == 1 && !utf8.ValidString(users[0]) {
		return "Give " + tool.UserHeader + " once, as UTF-8 text."
	}
	for _, name := range credentials {
		switch text := header.Get(name); {
		case len(header[name]) > 1:
			return "Give the header " + name + " once."
		case len(text) > maxCredentialBytes:
			return fmt.Sprintf("The header %s is over the limit of %d bytes for a credential.", name, maxCredentialBytes)
		case name != tool.UserHeader && holdsKey(text, key):
			return "The header " + name + " holds the proxy's own key, which is never passed on. Send the user's credential in it."
		}
	}
	return ""
}

// holdsKey looks for a short key only as a whole word, as it may be part of a token by chance.
func holdsKey(text, key string) bool {
	return len(key) >= redact.MinLength && strings.Contains(text, key) || slices.Contains(strings.Fields(text), key)
}

package server

import (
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
// with the credentials that the config takes from it. Key is the proxy's key that the request showed.
func (s *Server) withUser(header http.Header, client *tool.Client, key string) (*tool.Client, *refusal) {
	user, wanted := header.Get(tool.UserHeader), s.Proxy.Config().CallerHeaders
	// With two values, a gateway and the proxy could each go by another.
	if len(header[tool.UserHeader]) > 1 || !utf8.ValidString(user) {
		return nil, refuse(http.StatusBadRequest, "Give %s once, as UTF-8 text.", tool.UserHeader)
	}
	if user == "" && len(wanted) == 0 {
		return client, nil
	}
	caller := *client
	caller.User, caller.Credentials = user, map[string]string{}
	for _, name := range wanted {
		switch text := header.Get(name); {
		case len(header[name]) > 1:
			return nil, refuse(http.StatusBadRequest, "Give the header %s once.", name)
		case len(text) > maxCredentialBytes:
			return nil, refuse(http.StatusBadRequest, "The header %s is over the limit of %d bytes for a credential.", name, maxCredentialBytes)
		case name != tool.UserHeader && holdsKey(text, key):
			return nil, refuse(http.StatusBadRequest, "The header %s holds the proxy's own key, which is never passed on. Send the user's credential in it.", name)
		case text != "":
			caller.Credentials[name] = text
		}
	}
	return &caller, s.checkID("user id", user)
}

// holdsKey looks for a short key only as a whole word, as it may be part of a token by chance.
func holdsKey(text, key string) bool {
	return key != "" && strings.Contains(text, key) && (len(key) >= redact.MinLength || slices.Contains(strings.Fields(text), key))
}

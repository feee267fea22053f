package server

import (
	"encoding/base64"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"toolproxy/internal/config"
	"toolproxy/internal/tool"
)

// keyName matches the names under which APIs take their keys, such as X-Api-Key and access_token.
var keyName = regexp.MustCompile(`(?i)auth|key|token|secret|appid`)

// maxKeyPlaces keeps one request from trying many keys.
const maxKeyPlaces = 16

// possibleKeys returns what a request holds in the places where SDKs put an API key:
// under a name like a key's, or one that an upstream's config fills.
func possibleKeys(r *http.Request, cfg *config.Config) (found []string) {
	// A browser adds a Basic password by itself, whichever page makes the request.
	if r.Header.Get("Sec-Fetch-Site") != "" || isCrossOrigin(r) {
		return nil
	}
	for _, places := range []map[string][]string{r.Header, r.URL.Query()} {
		for name, values := range places {
			fills := func(u *config.Upstream) bool { return u.Passthrough && (u.Header[name] != nil || u.Query[name] != nil) }
			if keyName.MatchString(name) || slices.ContainsFunc(cfg.Upstreams, fills) {
				found = append(found, credentialsIn(values[0])...)
			}
		}
	}
	return found[:min(len(found), maxKeyPlaces)]
}

// credentialsIn returns what follows a scheme such as "token", or both halves of Basic.
func credentialsIn(value string) []string {
	scheme, credential, found := strings.Cut(value, " ")
	if !found {
		return []string{value}
	}
	credential = strings.TrimSpace(credential)
	if pair, err := base64.StdEncoding.DecodeString(credential); err == nil && strings.EqualFold(scheme, "Basic") {
		return strings.SplitN(string(pair), ":", 2)
	}
	return []string{credential}
}

// dropOwnHeaders removes what was meant for the proxy. A user's credential
// reaches only the upstream whose config takes it.
func (s *Server) dropOwnHeaders(header http.Header, key string) {
	for _, names := range [][]string{{"X-Session-Id", tool.UserHeader, "X-Forwarded-Prefix", "Connection", "Upgrade", "Expect"}, s.Proxy.Config().CallerHeaders} {
		for _, name := range names {
			delete(header, name)
		}
	}
	if key == "" {
		return
	}
	hasKey := func(value string) bool {
		scheme, _, _ := strings.Cut(value, " ")
		return holdsKey(value, key) || strings.EqualFold(scheme, "Basic") && slices.Contains(credentialsIn(value), key)
	}
	for name, values := range header {
		if slices.ContainsFunc(values, hasKey) {
			delete(header, name)
		}
	}
}

func queryWithoutKey(query, key string) string {
	if query == "" || key == "" {
		return query
	}
	return strings.Join(slices.DeleteFunc(strings.Split(query, "&"), func(pair string) bool {
		_, value, _ := strings.Cut(pair, "=")
		plain, _ := url.QueryUnescape(value)
		return holdsKey(plain, key) || holdsKey(pair, key)
	}), "&")
}

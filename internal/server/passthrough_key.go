package server

import (
	"encoding/base64"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"toolproxy/internal/tool"
)

// keyName matches the names under which APIs take their keys, such as X-Api-Key and access_token.
var keyName = regexp.MustCompile(`(?i)auth|key|token|secret|appid`)

// maxKeyPlaces keeps one request from trying many keys.
const maxKeyPlaces = 16

// keyFromSDK returns the proxy's key, from wherever an SDK has put its API key, or "".
func (s *Server) keyFromSDK(r *http.Request) string {
	keys := s.keyring()
	if len(keys.hashes) == 0 {
		return ""
	}
	if key := presentedKey(r, false); keys.find(key) != nil {
		return key
	}
	// A browser adds a Basic password by itself, whichever page makes the request.
	if r.Header.Get("Sec-Fetch-Site") != "" || isCrossOrigin(r) {
		return ""
	}
	var found []string
	for _, places := range []map[string][]string{r.Header, r.URL.Query()} {
		for name, values := range places {
			if keyName.MatchString(name) || s.isCredentialName(name) {
				found = append(found, credentialsIn(values[0])...)
			}
		}
	}
	for _, key := range found[:min(len(found), maxKeyPlaces)] {
		if keys.find(key) != nil {
			return key
		}
	}
	return ""
}

// isCredentialName reports whether an upstream's config fills a header or a query field of this name.
func (s *Server) isCredentialName(name string) bool {
	for _, u := range s.Proxy.Config().Upstreams {
		if u.Passthrough && (u.Header[name] != nil || u.Query[name] != nil) {
			return true
		}
	}
	return false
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
		if strings.Contains(value, key) {
			return holdsKey(value, key)
		}
		return strings.EqualFold(value[:min(len(value), len("Basic"))], "Basic") && slices.Contains(credentialsIn(value), key)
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

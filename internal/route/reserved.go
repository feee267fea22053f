package route

import (
	"net/http"
	"net/url"
	"slices"
	"strings"
)

// Reserved holds the configured values. An argument that would replace or
// repeat one of them is left out of the request.
type Reserved struct {
	Header http.Header
	Query  url.Values
}

// HasHeader reports whether a header is closed to arguments: it is configured,
// or it says who is calling, where the request goes or how it is framed.
func (r Reserved) HasHeader(name string) bool {
	name = headerKey(name)
	switch name {
	case "host", "authorization", "cookie", "accept", "accept-encoding", "forwarded", "via", "x-real-ip",
		"content-length", "content-type", "content-encoding", "transfer-encoding",
		"connection", "keep-alive", "upgrade", "te", "trailer", "expect":
		return true
	}
	return strings.HasPrefix(name, "proxy-") || strings.HasPrefix(name, "x-forwarded-") || IsOverride(name) || r.configures(name)
}

// IsOverride reports whether some servers let this header replace a request's method or path.
func IsOverride(name string) bool {
	return slices.Contains([]string{"x-http-method-override", "x-http-method", "x-method-override", "x-original-url", "x-rewrite-url"}, headerKey(name))
}

// HasCookies reports whether the Cookie header is configured.
func (r Reserved) HasCookies() bool { return r.configures("cookie") }

func (r Reserved) configures(key string) bool {
	for name := range r.Header {
		if headerKey(name) == key {
			return true
		}
	}
	return false
}

// headerKey folds "_" as well as case, as CGI and WSGI servers do.
func headerKey(name string) string {
	return strings.ReplaceAll(strings.ToLower(name), "_", "-")
}

// HasField reports whether a server could take a query or form field for a
// configured query value. Many frameworks read the two as one set.
func (r Reserved) HasField(name string) bool {
	for configured := range r.Query {
		if SameField(configured, name) {
			return true
		}
	}
	return false
}

// SameField is true when one name is, or holds, the other: key, KEY and key[]
// are one field, while filter[a] and filter[b] are two.
func SameField(a, b string) bool {
	a, b = fieldKey(a), fieldKey(b)
	if len(a) > len(b) {
		a, b = b, a
	}
	return strings.HasPrefix(b, a) && (len(a) == len(b) || b[len(a)] == '[')
}

// fieldKey spells a[B][] as a[b. PHP reads "." and " " in a name as "_", and
// ends a name at a NUL.
func fieldKey(name string) string {
	if !strings.ContainsFunc(name, func(r rune) bool { return (r < 'a' || r > 'z') && r != '_' }) {
		return name // the usual case, and several times quicker
	}
	name, _, _ = strings.Cut(name, "\x00")
	return strings.Map(func(r rune) rune {
		switch r {
		case ']':
			return -1
		case '.', ' ':
			return '_'
		}
		return r
	}, strings.ToLower(strings.Trim(name, "[] ")))
}

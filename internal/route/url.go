package route

import (
	"fmt"
	"net/url"
	"strings"
)

// SameOrigin reports whether credentials meant for one URL may go to the other.
func SameOrigin(a, b *url.URL) bool {
	return a.Scheme == b.Scheme && strings.EqualFold(a.Hostname(), b.Hostname()) && Port(a) == Port(b)
}

// Port returns the URL's port, or else its scheme's.
func Port(u *url.URL) string {
	switch {
	case u.Port() != "":
		return u.Port()
	case u.Scheme == "https":
		return "443"
	default:
		return "80"
	}
}

// JoinQueries joins two encoded queries, either of which may be empty.
func JoinQueries(a, b string) string {
	if a == "" || b == "" {
		return a + b
	}
	return a + "&" + b
}

// Escape percent-encodes the given characters, and all that is not printable ASCII.
func Escape(text, characters string) string {
	escaped := make([]byte, 0, 128)
	for _, c := range []byte(text) {
		if c < ' ' || c > '~' || strings.IndexByte(characters, c) >= 0 {
			escaped = fmt.Appendf(escaped, "%%%02X", c)
		} else {
			escaped = append(escaped, c)
		}
	}
	return string(escaped)
}

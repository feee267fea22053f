package passthrough

import (
	"net/url"
	"regexp"
	"slices"
	"strings"
)

// path is a request's path, in the ways that servers read it.
type path struct {
	// exact is decoded, but for %2F and %25.
	exact string
	// lenient has no letter case, empty or dot segments, or ;parameters. In
	// decoded, an escaped slash or a backslash divides segments too.
	lenient, decoded string
}

// maxDecodings is more than any chain of servers decodes a path.
const maxDecodings = 4

var escape = regexp.MustCompile(`%[0-9a-fA-F]{2}`)

// readPath reports false for a path that some server would take to climb.
func readPath(escaped string) (p path, ok bool) {
	p.exact = exactly(escaped)
	p.lenient, ok = leniently(p.exact)
	if p.decoded = p.lenient; !ok || !strings.ContainsAny(p.exact, `%\`) {
		return p, ok
	}
	decoded := p.exact
	for range maxDecodings {
		decoded = escape.ReplaceAllStringFunc(decoded, unescape)
	}
	p.decoded, ok = leniently(strings.ReplaceAll(decoded, `\`, "/"))
	return p, ok
}

func exactly(escaped string) string {
	if !strings.Contains(escaped, "%") {
		return escaped
	}
	return escape.ReplaceAllStringFunc(escaped, func(code string) string {
		if char := unescape(code); char != "/" && char != "%" {
			return char
		}
		return strings.ToUpper(code)
	})
}

func unescape(code string) string {
	char, _ := url.PathUnescape(code) // the pattern has checked it
	return char
}

func leniently(text string) (lenient string, ok bool) {
	segments := strings.Split(strings.ToLower(text), "/")
	for i, segment := range segments {
		if end := strings.IndexAny(segment, ";\x00"); end >= 0 {
			segment = segment[:end]
		}
		segments[i] = strings.TrimSpace(segment)
	}
	segments = slices.DeleteFunc(segments, func(segment string) bool { return segment == "" || segment == "." })
	return "/" + strings.Join(segments, "/"), !slices.Contains(segments, "..")
}

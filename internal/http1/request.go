package http1

import (
	"net/http"
	"net/url"
	"strings"

	"golang.org/x/net/http/httpguts"
)

// ParsePost reads the head of an ordinary POST from the start of data, and returns
// its size, or 0 to decline. It fills r as an http.Server would, apart from Body
// and RemoteAddr, and uses r's URL and Header again, which must not be nil.
func ParsePost(data []byte, r *http.Request) (size int) {
	first, fields, size := cutHead(data)
	target, isPost := strings.CutPrefix(first, "POST ")
	target, isHTTP11 := strings.CutSuffix(target, " HTTP/1.1")
	path, query, hasQuery := strings.Cut(target, "?")
	if !isPost || !isHTTP11 || !isPlainPath(path) || !isVisible(query) {
		return 0
	}
	clear(r.Header)
	length, ordinary := parseFields(fields, r.Header)
	hosts := r.Header["Host"]
	if !ordinary || len(hosts) != 1 || !httpguts.ValidHostHeader(hosts[0]) {
		return 0
	}
	delete(r.Header, "Host")
	*r.URL = url.URL{Path: path, RawQuery: query, ForceQuery: hasQuery && query == ""}
	r.Method, r.RequestURI, r.Host, r.ContentLength = http.MethodPost, target, hosts[0], length
	r.Proto, r.ProtoMajor, r.ProtoMinor = "HTTP/1.1", 1, 1
	return size
}

// isPlainPath reports whether a path reads the same escaped and unescaped.
func isPlainPath(path string) bool {
	for _, c := range []byte(path) {
		if (c < 'a' || c > 'z') && (c < '0' || c > '9') && c != '/' && c != '-' {
			return false
		}
	}
	return strings.HasPrefix(path, "/")
}

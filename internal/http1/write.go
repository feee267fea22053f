package http1

import (
	"bytes"
	"cmp"
	"net/http"
	"net/textproto"
	"strconv"
	"strings"

	"golang.org/x/net/http/httpguts"
)

// WriteRequest is r.Write, with a short way for an ordinary request, whose
// headers may come out in another order.
func WriteRequest(text *bytes.Buffer, r *http.Request) error {
	head, ordinary := appendHead(text.AvailableBuffer(), r)
	if !ordinary {
		return r.Write(text)
	}
	text.Write(head)
	if r.Body == nil {
		return nil
	}
	defer r.Body.Close()
	_, err := text.ReadFrom(r.Body)
	return err
}

func appendHead(head []byte, r *http.Request) (_ []byte, ordinary bool) {
	wantsLength := false // many servers do for these methods, even if it is 0
	switch r.Method {
	case http.MethodPost, http.MethodPut, http.MethodPatch:
		wantsLength = true
	case http.MethodGet, http.MethodHead, http.MethodDelete:
	default:
		return nil, false
	}
	host, path := cmp.Or(r.Host, r.URL.Host), cmp.Or(r.URL.EscapedPath(), "/")
	hasZone := strings.Contains(host, "%")
	if r.Close || (r.Body != nil) != (r.ContentLength > 0) || hasZone || !httpguts.ValidHostHeader(host) || !isVisible(r.URL.RawQuery) {
		return nil, false
	}
	head = appendAll(head, r.Method, " ", path)
	if r.URL.RawQuery != "" || r.URL.ForceQuery {
		head = appendAll(head, "?", r.URL.RawQuery)
	}
	head = appendAll(head, " HTTP/1.1\r\nHost: ", host, crlf)
	if r.Body != nil || wantsLength {
		head = appendAll(head, "Content-Length: ", strconv.FormatInt(r.ContentLength, 10), crlf)
	}
	hasAgent := false
	for name, values := range r.Header {
		switch name {
		case "Host", "Content-Length", "Transfer-Encoding", "Trailer": // net/http leaves these out too
			continue
		case "User-Agent":
			hasAgent = len(values) == 1 && values[0] != ""
		}
		for _, value := range values {
			if !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) {
				return nil, false
			}
			head = appendAll(head, name, ": ", textproto.TrimString(value), crlf)
		}
	}
	return append(head, crlf...), hasAgent
}

func appendAll(text []byte, parts ...string) []byte {
	for _, part := range parts {
		text = append(text, part...)
	}
	return text
}

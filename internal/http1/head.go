// Package http1 reads and writes ordinary HTTP/1.1 messages, for less CPU than
// net/http takes. An ordinary message has its whole head at hand, lines that end
// in CRLF, one Content-Length, and nothing that asks more of the connection.
//
// It refuses nothing and mends nothing: any other message it declines untouched,
// for net/http to judge. The fuzz tests hold the two to the same results.
package http1

import (
	"bytes"
	"net/http"
	"net/textproto"
	"strconv"
	"strings"

	"golang.org/x/net/http/httpguts"
)

const crlf = "\r\n"

// cutHead returns the first line of the message that data starts with, and its
// header lines, each with its line end. Size is 0 if the head is not all there.
func cutHead(data []byte) (first, fields string, size int) {
	end := bytes.Index(data, []byte(crlf+crlf))
	if end < 0 {
		return "", "", 0
	}
	first, fields, _ = strings.Cut(string(data[:end+len(crlf)]), crlf)
	return first, fields, end + len(crlf+crlf)
}

// parseFields adds the header lines to header, and returns the body's length.
func parseFields(fields string, header http.Header) (length int64, ordinary bool) {
	length = -1
	values := make([]string, 0, strings.Count(fields, "\n")) // one allocation for all
	for line := range strings.Lines(fields) {
		name, value, ok := parseField(line)
		if !ok {
			return 0, false
		}
		switch name {
		case "Content-Length":
			declared, err := strconv.ParseUint(value, 10, 63)
			if err != nil || length >= 0 {
				return 0, false
			}
			length = int64(declared)
		case "Connection":
			if !strings.EqualFold(value, "keep-alive") || len(value) != len("keep-alive") {
				return 0, false
			}
		case "Transfer-Encoding", "Trailer", "Expect", "Upgrade", "Pragma": // net/http acts on these
			return 0, false
		}
		if earlier := header[name]; earlier != nil {
			header[name] = append(earlier, value)
		} else {
			values = append(values, value)
			header[name] = values[len(values)-1 : len(values) : len(values)]
		}
	}
	return length, length >= 0
}

func parseField(line string) (name, value string, ok bool) {
	line, ended := strings.CutSuffix(line, crlf)
	name, value, _ = strings.Cut(line, ":")
	if !ended || len(name) == len(line) || !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) {
		return "", "", false
	}
	return http.CanonicalHeaderKey(name), textproto.TrimString(value), true
}

// isVisible reports whether text is all printable ASCII, with no space.
func isVisible(text string) bool {
	for i := range len(text) {
		if text[i] <= ' ' || text[i] > '~' {
			return false
		}
	}
	return true
}

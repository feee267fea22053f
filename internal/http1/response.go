package http1

import (
	"bufio"
	"net/http"
	"strconv"
	"strings"
)

// ReadResponse is http.ReadResponse, with a short way for an ordinary reply whose
// head is in the reader's buffer. Closing the body does not read the rest of it.
func ReadResponse(reader *bufio.Reader, r *http.Request) (*http.Response, error) {
	if reply := ordinaryResponse(reader, r); reply != nil {
		return reply, nil
	}
	return http.ReadResponse(reader, r)
}

func ordinaryResponse(reader *bufio.Reader, r *http.Request) *http.Response {
	buffered, _ := reader.Peek(reader.Buffered())
	first, fields, size := cutHead(buffered)
	status, isHTTP11 := strings.CutPrefix(first, "HTTP/1.1 ")
	digits, _, _ := strings.Cut(status, " ")
	code, _ := strconv.Atoi(digits)
	// The others have no body, whatever length they declare.
	hasBody := code >= http.StatusOK && code != http.StatusNoContent && code != http.StatusNotModified && r.Method != http.MethodHead
	if !isHTTP11 || len(digits) != 3 || !hasBody || strings.Contains(status, "\n") {
		return nil
	}
	header := http.Header{}
	length, ordinary := parseFields(fields, header)
	if !ordinary {
		return nil
	}
	_, _ = reader.Discard(size)
	reply := &http.Response{
		Status: status, StatusCode: code, Proto: "HTTP/1.1", ProtoMajor: 1, ProtoMinor: 1,
		Header: header, ContentLength: length, Body: http.NoBody, Request: r,
	}
	if length > 0 {
		reply.Body = &Body{Source: reader, Left: length}
	}
	return reply
}

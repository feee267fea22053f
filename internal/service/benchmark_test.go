package service

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"net"
	"strconv"
	"strings"
	"testing"

	"toolproxy/internal/catalog"
)

// skipMessage reads one HTTP message and allocates nothing, so that a profile shows only the proxy.
func skipMessage(r *bufio.Reader) (length int, err error) {
	for {
		line, err := r.ReadSlice('\n')
		if err != nil {
			return 0, err
		}
		if digits, found := bytes.CutPrefix(line, []byte("Content-Length: ")); found {
			length, _ = strconv.Atoi(string(bytes.TrimSpace(digits)))
		} else if len(line) == len("\r\n") {
			return r.Discard(length)
		}
	}
}

func message(firstLine, body string) []byte {
	return fmt.Appendf(nil, "%s\r\nHost: localhost\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n%s", firstLine, len(body), body)
}

// BenchmarkRESTCall is one call from socket to socket, with a schema, a session, metrics and the log line.
func BenchmarkRESTCall(b *testing.B) {
	benchmarkRequest(b, message("POST /v1/invoke HTTP/1.1", `{"tool":"search","arguments":{"query":"circuit breakers"},"session":"s"}`))
}

func BenchmarkPassedRequest(b *testing.B) {
	benchmarkRequest(b, message("POST /v1/http/api/search HTTP/1.1", `{"query":"circuit breakers"}`))
}

func benchmarkRequest(b *testing.B, request []byte) {
	result := `{"results":[` + strings.Repeat(`{"title":"A result of usual length","id":12345},`, 20) + `null]}`
	api, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		b.Fatal(err)
	}
	defer api.Close()
	answer := func(conn net.Conn) {
		defer conn.Close()
		requests, reply := bufio.NewReader(conn), message("HTTP/1.1 200 OK", result)
		for _, err := skipMessage(requests); err == nil; _, err = skipMessage(requests) {
			conn.Write(reply)
		}
	}
	go func() {
		for conn, err := api.Accept(); err == nil; conn, err = api.Accept() {
			go answer(conn)
		}
	}()
	cfg, err := catalog.Parse(b.Context(), fmt.Appendf(nil, `
upstreams:
  api:
    url: http://%s
    passthrough: on
    tools:
      search:
        method: POST
        path: /search
        effect: read
        input_schema: {type: object, required: [query], properties: {query: {type: string}}}
`, api.Addr()), b.TempDir())
	if err != nil {
		b.Fatal(err)
	}
	s, err := Start(b.Context(), cfg, Options{Listen: "127.0.0.1:0", Logs: io.Discard})
	if err != nil {
		b.Fatal(err)
	}
	defer s.Stop()
	conn, err := net.Dial("tcp", s.Address().String())
	if err != nil {
		b.Fatal(err)
	}
	defer conn.Close()

	replies := bufio.NewReader(conn)
	b.ReportAllocs()
	for b.Loop() {
		conn.Write(request)
		if length, err := skipMessage(replies); length < len(result) {
			b.Fatalf("a reply of %d bytes: %v", length, err)
		}
	}
}

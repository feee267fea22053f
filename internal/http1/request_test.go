package http1

import (
	"bufio"
	"bytes"
	"io"
	"net/http"
	"net/url"
	"reflect"
	"strings"
	"testing"
)

const (
	postLine = "POST /v1/invoke HTTP/1.1\r\n"
	host     = "Host: localhost:8080\r\n"
	length   = "Content-Length: 2\r\n"
	end      = "\r\n{}"
)

var ordinaryPosts = map[string]string{
	"the least":         postLine + host + length + end,
	"no body":           postLine + host + "Content-Length: 0\r\n\r\n",
	"a query":           "POST /v1/tool-calls?format=openai&session=a%20b HTTP/1.1\r\n" + host + length + end,
	"an empty query":    "POST /a? HTTP/1.1\r\n" + host + length + end,
	"as Node.js sends":  postLine + "host: localhost\r\nconnection: keep-alive\r\ncontent-type: application/json\r\ncontent-length: 2\r\n" + end,
	"a repeated header": postLine + host + "Accept: a\r\nX-B: b\r\nAccept: c\r\n" + length + end,
	"loose spaces":      postLine + host + "X-Session-Id:\t s é \r\nX-Empty:\r\n" + length + end,
	"another behind it": postLine + host + length + end + postLine,
}

// Two parsers that disagree on one of these would disagree on where a request ends.
var unusualPosts = map[string]string{
	"half a head":            postLine + host,
	"another method":         "GET /a HTTP/1.1\r\n" + host + length + end,
	"HTTP/1.0":               "POST /a HTTP/1.0\r\n" + host + length + end,
	"an escape":              "POST /v1/%69nvoke HTTP/1.1\r\n" + host + length + end,
	"a whole URL":            "POST http://localhost/a HTTP/1.1\r\n" + host + length + end,
	"a space in the query":   "POST /a?b c HTTP/1.1\r\n" + host + length + end,
	"no host":                postLine + length + end,
	"two hosts":              postLine + host + host + length + end,
	"a bad host":             postLine + "Host: a/b\r\n" + length + end,
	"no length":              postLine + host + end,
	"two lengths":            postLine + host + length + length + end,
	"a signed length":        postLine + host + "Content-Length: +2\r\n" + end,
	"a list of lengths":      postLine + host + "Content-Length: 2, 2\r\n" + end,
	"a huge length":          postLine + host + "Content-Length: 9223372036854775808\r\n" + end,
	"chunks and a length":    postLine + host + length + "transfer-encoding: chunked\r\n" + end,
	"space before the colon": postLine + host + length + "Transfer-Encoding : chunked\r\n" + end,
	"a folded line":          postLine + host + length + "X-A: b\r\n c: d\r\n" + end,
	"a bare LF":              postLine + host + length + "X-A: b\nX-C: d\r\n" + end,
	"a bare CR":              postLine + host + length + "X-A: b\rX-C: d\r\n" + end,
	"a NUL":                  postLine + host + length + "X-A: \x00\r\n" + end,
	"no colon":               postLine + host + length + "X-A\r\n" + end,
	"a close":                postLine + host + length + "Connection: keep-alive, close\r\n" + end,
	"an expectation":         postLine + host + length + "Expect: 100-continue\r\n" + end,
	"an upgrade":             postLine + host + length + "Upgrade: h2c\r\n" + end,
}

// usedRequest is as an earlier request on the connection leaves it.
func usedRequest() *http.Request {
	return &http.Request{URL: &url.URL{RawQuery: "session=earlier"}, Header: http.Header{"Authorization": {"Bearer earlier"}}}
}

func TestOnlyOrdinaryPostsAreParsed(t *testing.T) {
	for name, text := range ordinaryPosts {
		if size, want := ParsePost([]byte(text), usedRequest()), strings.Index(text, "\r\n\r\n")+4; size != want {
			t.Errorf("%s: a head of %d bytes, want %d", name, size, want)
		}
	}
	for name, text := range unusualPosts {
		if ParsePost([]byte(text), usedRequest()) != 0 {
			t.Errorf("%s was not declined", name)
		}
	}
}

func FuzzParsePostAgreesWithNetHTTP(f *testing.F) {
	for _, posts := range []map[string]string{ordinaryPosts, unusualPosts} {
		for _, text := range posts {
			f.Add([]byte(text))
		}
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		got := usedRequest()
		size := ParsePost(data, got)
		if size == 0 {
			return
		}
		reader := bufio.NewReader(bytes.NewReader(data))
		want, err := http.ReadRequest(reader)
		if err != nil {
			t.Fatalf("net/http refuses it: %v", err)
		}
		want.Body = nil
		if !reflect.DeepEqual(got, want) {
			t.Errorf("got  %+v\nwant %+v", got, want)
		}
		if rest, _ := io.ReadAll(reader); len(rest) != len(data)-size {
			t.Errorf("a head of %d bytes, want %d", size, len(data)-len(rest))
		}
	})
}

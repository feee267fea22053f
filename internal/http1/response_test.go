package http1

import (
	"bufio"
	"io"
	"net/http"
	"reflect"
	"strings"
	"testing"
)

const okLine = "HTTP/1.1 200 OK\r\n"

var ordinaryReplies = map[string]string{
	"the least":         okLine + length + end,
	"as nginx sends":    okLine + "Server: nginx\r\nContent-Type: application/json\r\n" + length + "Connection: keep-alive\r\n" + end,
	"no body":           okLine + "Content-Length: 0\r\n\r\n",
	"no reason":         "HTTP/1.1 200\r\n" + length + end,
	"a failure":         "HTTP/1.1 429 Too Many Requests\r\nretry-after: 2\r\n" + length + end,
	"cut off":           okLine + "Content-Length: 9\r\n" + end,
	"another behind it": okLine + length + end + okLine,
}

var unusualReplies = map[string]string{
	"half a head":     okLine + length,
	"HTTP/1.0":        "HTTP/1.0 200 OK\r\n" + length + end,
	"interim":         "HTTP/1.1 103 Early Hints\r\n" + length + end,
	"no content":      "HTTP/1.1 204 No Content\r\n" + length + end,
	"not modified":    "HTTP/1.1 304 Not Modified\r\n" + length + end,
	"a long status":   "HTTP/1.1 2000 OK\r\n" + length + end,
	"a bare LF":       "HTTP/1.1 200 OK\nConnection: close\r\n" + length + end,
	"no length":       okLine + end,
	"chunks":          okLine + length + "Transfer-Encoding: chunked\r\n\r\n0\r\n\r\n",
	"a close":         okLine + length + "Connection: close\r\n" + end,
	"two lengths":     okLine + length + "Content-Length: 1\r\n" + end,
	"an old no-cache": okLine + length + "Pragma: no-cache\r\n" + end,
}

func filledReader(text string) *bufio.Reader {
	reader := bufio.NewReader(strings.NewReader(text))
	reader.Peek(1)
	return reader
}

func TestOnlyOrdinaryRepliesTakeTheShortWay(t *testing.T) {
	get := &http.Request{Method: http.MethodGet}
	for name, text := range ordinaryReplies {
		if ordinaryResponse(filledReader(text), get) == nil {
			t.Errorf("%s was declined", name)
		}
	}
	for name, text := range unusualReplies {
		if ordinaryResponse(filledReader(text), get) != nil {
			t.Errorf("%s was not declined", name)
		}
	}
}

func FuzzReadResponseAgreesWithNetHTTP(f *testing.F) {
	for _, replies := range []map[string]string{ordinaryReplies, unusualReplies} {
		for _, text := range replies {
			f.Add(text, false)
			f.Add(text, true)
		}
	}
	type reading struct {
		Reply             http.Response
		Body, Rest        string
		Refused, BrokeOff bool
	}
	f.Fuzz(func(t *testing.T, text string, isHead bool) {
		r := &http.Request{Method: http.MethodGet}
		if isHead {
			r.Method = http.MethodHead
		}
		readWith := func(read func(*bufio.Reader, *http.Request) (*http.Response, error)) reading {
			reader := filledReader(text)
			reply, err := read(reader, r)
			if err != nil {
				return reading{Refused: true}
			}
			body, err := io.ReadAll(reply.Body)
			rest, _ := io.ReadAll(reader)
			if reply.Body != http.NoBody {
				reply.Body = nil
			}
			return reading{Reply: *reply, Body: string(body), Rest: string(rest), BrokeOff: err != nil}
		}
		if got, want := readWith(ReadResponse), readWith(http.ReadResponse); !reflect.DeepEqual(got, want) {
			t.Errorf("got  %+v\nwant %+v", got, want)
		}
	})
}

package http1

import (
	"bytes"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"
)

type outgoing struct{ method, host, path, query, name, value, body string }

func (o outgoing) request() *http.Request {
	r := &http.Request{
		Method: o.method, URL: &url.URL{Scheme: "http", Host: o.host, Path: o.path, RawQuery: o.query},
		Header: http.Header{"User-Agent": {"toolproxy/1"}},
	}
	r.Header[o.name] = append(r.Header[o.name], o.value)
	if o.body != "" {
		r.Body, r.ContentLength = io.NopCloser(strings.NewReader(o.body)), int64(len(o.body))
	}
	return r
}

var requests = []struct {
	outgoing
	ordinary bool
}{
	{outgoing{"GET", "api:80", "/a b", "q=c+d", "Accept", "*/*", ""}, true},
	{outgoing{"POST", "[::1]:80", "", "", "x-lower", "é", "{}"}, true},
	{outgoing{"PUT", "api", "/", "", "Content-Length", "9", ""}, true},
	{outgoing{"DELETE", "api", "/", "", "Host", "other", ""}, true},
	{outgoing{"GET", "api", "/", "", "X-A", " padded\t", ""}, true},
	{outgoing{"GET", "api", "/", "", "X-A", "b\r\nX-C: d", ""}, false},
	{outgoing{"", "api", "/", "", "X-A", "b", ""}, false},
	{outgoing{"GET", "api", "/", "", "X A", "b", ""}, false},
	{outgoing{"GET", "api", "/", "q=\r\n", "X-A", "b", ""}, false},
	{outgoing{"GET", "bücher.example", "/", "", "X-A", "b", ""}, false},
	{outgoing{"GET", "[fe80::1%eth0]", "/", "", "X-A", "b", ""}, false},
	{outgoing{"GET", "api", "/", "", "User-Agent", "second", ""}, false},
}

func TestOnlyOrdinaryRequestsTakeTheShortWay(t *testing.T) {
	for _, c := range requests {
		if _, ordinary := appendHead(nil, c.request()); ordinary != c.ordinary {
			t.Errorf("%q: ordinary is %v", c.outgoing, ordinary)
		}
	}
}

func FuzzWriteRequestAgreesWithNetHTTP(f *testing.F) {
	for _, c := range requests {
		f.Add(c.method, c.host, c.path, c.query, c.name, c.value, c.body)
	}
	inOrder := func(text *bytes.Buffer) []string {
		head, body, _ := strings.Cut(text.String(), "\r\n\r\n")
		lines := strings.Split(head, "\r\n")
		slices.Sort(lines[1:])
		return append(lines, body)
	}
	f.Fuzz(func(t *testing.T, method, host, path, query, name, value, body string) {
		o := outgoing{method, host, path, query, name, value, body}
		var got, want bytes.Buffer
		gotErr, wantErr := WriteRequest(&got, o.request()), o.request().Write(&want)
		if (gotErr == nil) != (wantErr == nil) || gotErr == nil && !slices.Equal(inOrder(&got), inOrder(&want)) {
			t.Errorf("got  %q, %v\nwant %q, %v", &got, gotErr, &want, wantErr)
		}
	})
}

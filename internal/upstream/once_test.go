package upstream

import (
	"crypto/x509"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"toolproxy/internal/config"
)

// Each reply is its request's path, and is followed by bytes that belong to no reply.
func TestBytesAfterAReplyAreNotTheNextCalls(t *testing.T) {
	defer log.SetOutput(log.Writer())
	log.SetOutput(io.Discard) // net/http tells of each spoilt connection
	const callers, calls = 4, 100
	for _, c := range []struct {
		name, method, stray string
		start               func(*httptest.Server)
	}{
		{"a second reply", http.MethodGet, "HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\nstray", (*httptest.Server).Start},
		{"a length that is too short", http.MethodPost, "…\n", (*httptest.Server).Start},
		{"over TLS", http.MethodPost, "\r\n", (*httptest.Server).StartTLS},
	} {
		t.Run(c.name, func(t *testing.T) {
			var requests atomic.Int32
			server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				conn, buffered, _ := http.NewResponseController(w).Hijack()
				defer conn.Close()
				for ; r != nil; r, _ = http.ReadRequest(buffered.Reader) {
					requests.Add(1)
					fmt.Fprintf(conn, "HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s%s", len(r.URL.Path), r.URL.Path, c.stray)
				}
			}))
			c.start(server)
			defer server.Close()
			u := &config.Upstream{RootCAs: x509.NewCertPool()}
			u.URL, _ = url.Parse(server.URL)
			if strings.HasPrefix(server.URL, "https") {
				u.RootCAs.AddCert(server.Certificate())
			}
			transport := NewTransport(u, Options{})
			defer transport.Close()

			var running sync.WaitGroup
			for caller := range callers {
				running.Go(func() {
					for call := range calls {
						path := fmt.Sprintf("/%d/%d", caller, call)
						r, _ := http.NewRequestWithContext(t.Context(), c.method, server.URL+path, nil)
						reply, _, err := transport.Send(r, c.method == http.MethodPost)
						if err != nil {
							t.Errorf("%s: %v", path, err)
							return
						}
						body, _ := io.ReadAll(reply.Body)
						reply.Body.Close()
						if string(body) != path {
							t.Errorf("%s got %q", path, body)
							return
						}
					}
				})
			}
			running.Wait()
			if got := requests.Load(); got != callers*calls && !t.Failed() {
				t.Errorf("%d calls made %d requests", callers*calls, got)
			}
		})
	}
}

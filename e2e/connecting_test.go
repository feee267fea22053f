package e2e

import (
	"net"
	"net/http"
	"strings"
	"testing"
)

func TestAConnectionThatCannotBeMadeIsGivenUpLongBeforeTheTimeout(t *testing.T) {
	t.Parallel()
	socket, err := net.Listen("tcp", "127.0.0.1:0") // the kernel accepts, and no TLS handshake follows
	if err != nil {
		t.Fatal(err)
	}
	defer socket.Close()
	p := startProxy(t, apiConfig("https://"+socket.Addr().String(), "timeout: 10m", "retry: off"))
	if o := p.invoke(`{"tool": "send"}`); o.Type != "transient" || o.Executed != "no" {
		t.Error(o)
	}
}

func TestAnHTTPSProxyThatWillNotConnectIsNamed(t *testing.T) {
	t.Parallel()
	for status, want := range map[int]struct {
		typ      string
		attempts int
	}{
		http.StatusServiceUnavailable: {"transient", 3},
		http.StatusProxyAuthRequired:  {"auth", 1},
	} {
		tunnel := startAPI(t, statuses(status))
		p := startProxy(t, apiConfig("https://upstream.invalid"), "HTTPS_PROXY="+tunnel.URL, "NO_PROXY=", "no_proxy=")
		o := p.invoke(`{"tool": "send"}`)
		if string(o.Type) != want.typ || o.Executed != "no" || len(tunnel.Requests()) != want.attempts || !strings.Contains(o.Message, "HTTPS_PROXY") {
			t.Errorf("%d, after %d requests: %s", status, len(tunnel.Requests()), o)
		}
	}
}

package upstream

import (
	"net/http"

	"toolproxy/internal/route"
)

const maxRedirects = 5

// Redirects is the redirect policy of every request that may follow one. The
// zero value stays within the first request's origin, since the request carries
// credentials. A redirect that is not followed is returned as the reply.
type Redirects struct {
	// KeepMethod follows only a 307 or a 308, which ask for the same request at another address.
	KeepMethod bool
	// AnyOrigin is for a request with no credentials.
	AnyOrigin bool
}

// Do sends r through transport. The reply's Request is the last one sent.
func (p Redirects) Do(transport http.RoundTripper, r *http.Request) (*http.Response, error) {
	client := http.Client{Transport: transport, CheckRedirect: p.check}
	return client.Do(r)
}

func (p Redirects) check(next *http.Request, via []*http.Request) error {
	first := via[0]
	repeats := next.Response.StatusCode == http.StatusTemporaryRedirect || next.Response.StatusCode == http.StatusPermanentRedirect
	if len(via) > maxRedirects || p.KeepMethod && !repeats || !p.AnyOrigin && !route.SameOrigin(next.URL, first.URL) {
		return http.ErrUseLastResponse
	}
	next.URL.User = nil
	if first.Header.Get("Referer") == "" {
		next.Header.Del("Referer") // the client's own would quote a key in the query
	}
	if !p.AnyOrigin {
		next.Host = first.Host
	}
	return nil
}

// RoundTripFunc makes a function an http.RoundTripper.
type RoundTripFunc func(*http.Request) (*http.Response, error)

// RoundTrip implements http.RoundTripper.
func (f RoundTripFunc) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

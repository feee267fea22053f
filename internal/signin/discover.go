package signin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/modelcontextprotocol/go-sdk/oauthex"

	"toolproxy/internal/route"
)

const (
	wellKnownPath    = "/.well-known/oauth-protected-resource"
	maxMetadataBytes = 1 << 20
)

// Challenge is what a server's refusal says in its WWW-Authenticate header.
type Challenge struct {
	Bearer bool // it asks for a token
	// LacksScope says that the token is good, but not for this request.
	LacksScope  bool
	Scopes      []string
	metadataURL string
}

// ReadChallenge returns the zero Challenge for a header that is absent or malformed.
func ReadChallenge(header http.Header) Challenge {
	challenges, _ := oauthex.ParseWWWAuthenticate(header.Values("Www-Authenticate"))
	for _, c := range challenges {
		if c.Scheme == "bearer" {
			return Challenge{true, c.Params["error"] == "insufficient_scope", strings.Fields(c.Params["scope"]), c.Params["resource_metadata"]}
		}
	}
	return Challenge{}
}

// Login signs the person in before any request has been refused. It first asks the
// server for its tools with no token, to hear its challenge.
func (a *Account) Login(ctx context.Context, prompt Prompt) error {
	// A server of the HTTP+SSE transport takes only a GET.
	for _, try := range [][2]string{{http.MethodPost, `{"jsonrpc":"2.0","id":1,"method":"tools/list"}`}, {http.MethodGet, ""}} {
		request, err := http.NewRequestWithContext(ctx, try[0], a.server.String(), strings.NewReader(try[1]))
		if err != nil {
			return err
		}
		request.Header = http.Header{"Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"}}
		reply, err := a.client.Do(request)
		if err != nil {
			return fmt.Errorf("cannot reach the server: %w", errors.Unwrap(err)) // without its URL
		}
		_ = reply.Body.Close()
		if reply.StatusCode == http.StatusUnauthorized {
			return a.authorize(ctx, ReadChallenge(reply.Header), prompt)
		}
	}
	return a.authorize(ctx, Challenge{}, prompt) // it may ask only when a tool is called
}

// resource is what a server says of itself, and where it says so.
type resource struct {
	metadataURL string // empty for a server that publishes nothing
	name        string // what its tokens are issued for
	issuer      string
}

// discover finds the server's resource metadata. The SDK's own search does not
// serve: it wants the resource spelt exactly as the user typed the URL, and it
// mistakes an outage for an old server that has no metadata and is its own issuer.
func (a *Account) discover(ctx context.Context, challenge Challenge) (resource, error) {
	origin := a.server.Scheme + "://" + a.server.Host
	wellKnown := origin + wellKnownPath
	var firstErr error
	for _, address := range union(strings.Fields(challenge.metadataURL), []string{wellKnown + strings.TrimRight(a.server.EscapedPath(), "/"), wellKnown}) {
		metadata, err := a.fetchMetadata(ctx, address)
		switch {
		case err != nil:
		case len(metadata.AuthorizationServers) == 0:
			continue
		case covers(metadata.Resource, a.server):
			return resource{address, metadata.Resource, metadata.AuthorizationServers[0]}, nil
		default:
			err = fmt.Errorf("the server asks for a token that is meant for another address, %q", metadata.Resource)
		}
		firstErr = cmp.Or(firstErr, err)
	}
	return resource{name: a.Server(), issuer: origin}, firstErr
}

// fetchMetadata returns empty metadata if the address has none.
func (a *Account) fetchMetadata(ctx context.Context, address string) (metadata oauthex.ProtectedResourceMetadata, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return metadata, errors.New("the address of the server's metadata is not a URL")
	}
	reply, err := a.client.Do(request)
	if err != nil {
		return metadata, err
	}
	defer reply.Body.Close()
	if reply.StatusCode >= 500 || reply.StatusCode == http.StatusTooManyRequests {
		return metadata, fmt.Errorf("the server's metadata is unavailable: HTTP %d", reply.StatusCode)
	} else if reply.StatusCode == http.StatusOK {
		_ = json.UnmarshalRead(io.LimitReader(reply.Body, maxMetadataBytes), &metadata) // some sites have a page at every address
	}
	return metadata, nil
}

// covers reports whether a resource is the server, or a folder that holds it.
func covers(resource string, server *url.URL) bool {
	address, err := url.Parse(resource)
	return err == nil && route.SameOrigin(address, server) && strings.HasPrefix(server.Path+"/", strings.TrimRight(address.Path, "/")+"/")
}

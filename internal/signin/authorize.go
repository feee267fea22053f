package signin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/auth"
	"github.com/modelcontextprotocol/go-sdk/oauthex"
	"golang.org/x/oauth2"
)

// personTimeout is how long a person has to sign in.
const personTimeout = 15 * time.Minute

var errTooLate = errors.New("nobody signed in within 15 minutes")

// Prompt is how a sign-in reaches the person.
type Prompt struct {
	// Show is given the address to sign in at, which is https or loopback.
	Show func(address string)
	// Pasted brings the address that a browser on another machine ended at. It may be nil.
	Pasted <-chan string
	// Mistaken hears of a pasted line that is not that address.
	Mistaken func()
}

// authorize signs the person in, and saves the tokens.
func (a *Account) authorize(ctx context.Context, challenge Challenge, prompt Prompt) (err error) {
	ctx, cancel := context.WithTimeoutCause(ctx, personTimeout, errTooLate)
	defer cancel()
	if err := CheckSecure(a.server); err != nil {
		return err
	}
	server, err := a.discover(ctx, challenge)
	if err != nil {
		return err
	}
	var last record // read through update, which also shows that a new one can be saved
	if err := a.update(ctx, func(r *record) bool { last = *r; return false }); err != nil {
		return err
	}
	next := record{Server: a.Server(), Issuer: server.issuer, Resource: server.name}
	if next.Client, err = a.givenClient(last, server.issuer); err != nil {
		return err
	}
	redirect, err := listenForRedirect(next.Client.RedirectURL, prompt)
	if err != nil {
		return err
	}
	defer func() { redirect.finish(err) }()

	if last.Issuer != server.issuer {
		last.Scopes = nil
	}
	scopes := func(offered []string) []string {
		if len(a.given.Scopes) > 0 {
			offered = a.given.Scopes
		} else if len(challenge.Scopes) > 0 {
			offered = challenge.Scopes
		}
		return union(last.Scopes, offered, last.Wanted)
	}
	if err := a.runGrant(ctx, server, scopes, redirect, &next); err != nil {
		return explain(err, server)
	}
	return a.update(context.WithoutCancel(ctx), func(r *record) bool { *r = next; return true })
}

// givenClient returns the client that the user gives now or gave last time, if
// any. A client that belongs to one authorization server is never sent to another.
func (a *Account) givenClient(last record, issuer string) (client, error) {
	given := client{ID: a.given.ClientID, Secret: string(a.given.ClientSecret), Given: a.given.ClientID != ""}
	switch known := last.Client.Given && (given.ID == "" || given.ID == last.Client.ID); {
	case known && last.Issuer == issuer:
		given, given.Secret = last.Client, cmp.Or(given.Secret, last.Client.Secret)
	case known && given.Given:
		return given, fmt.Errorf("the client id belongs to %s, but the server now signs in at %s; if that is right, run toolproxy logout first", last.Issuer, issuer)
	}
	given.RedirectURL = cmp.Or(a.given.RedirectURL, given.RedirectURL)
	return given, nil
}

// runGrant has the SDK run the authorization code grant, and notes in r all that a refresh will need.
func (a *Account) runGrant(ctx context.Context, server resource, scopes func([]string) []string, redirect *redirect, r *record) error {
	watcher := &basicWatcher{RoundTripper: a.client.Transport}
	client := *a.client
	client.Transport = watcher
	settings := &auth.AuthorizationCodeHandlerConfig{
		RedirectURL: redirect.url, AuthorizationCodeFetcher: redirect.fetchCode, Client: &client,
		ScopeFilter: scopes, RequestRefreshToken: true, AcceptUnadvertisedIss: true,
		NewTokenSource: func(_ context.Context, used *oauth2.Config, token *oauth2.Token) (oauth2.TokenSource, error) {
			r.SignedIn, r.TokenURL, r.Scopes = time.Now(), used.Endpoint.TokenURL, used.Scopes
			r.Client.ID, r.Client.Secret, r.Client.Basic = used.ClientID, used.ClientSecret, watcher.basic
			r.setToken(token)
			return oauth2.StaticTokenSource(token), nil
		},
	}
	if r.Client.Given {
		settings.PreregisteredClient = &oauthex.ClientCredentials{ClientID: r.Client.ID, Issuer: server.issuer}
		if r.Client.Secret != "" {
			settings.PreregisteredClient.ClientSecretAuth = &oauthex.ClientSecretAuth{ClientSecret: r.Client.Secret}
		}
	} else { // registering each time suits a new port, and a server that has dropped its old clients
		settings.DynamicClientRegistrationConfig = &auth.DynamicClientRegistrationConfig{Metadata: &oauthex.ClientRegistrationMetadata{
			ClientName: "toolproxy", RedirectURIs: []string{redirect.url}, TokenEndpointAuthMethod: "none",
			GrantTypes: []string{"authorization_code", "refresh_token"}, ResponseTypes: []string{"code"},
		}}
	}
	handler, err := auth.NewAuthorizationCodeHandler(settings)
	if err != nil {
		return err
	}
	// The SDK starts from a refused request, so it is given one that leads to what discover found.
	address, _ := url.Parse(server.name) // covers has parsed it
	challenge := http.Header{"Www-Authenticate": {fmt.Sprintf("Bearer resource_metadata=%q", cmp.Or(server.metadataURL, server.issuer+wellKnownPath))}}
	return handler.Authorize(ctx, &http.Request{URL: address}, &http.Response{StatusCode: http.StatusUnauthorized, Header: challenge, Body: http.NoBody})
}

// basicWatcher notes whether the last request used Basic authentication. x/oauth2
// may try both ways to send a client's secret, and does not say which one worked.
type basicWatcher struct {
	http.RoundTripper
	basic bool
}

func (w *basicWatcher) RoundTrip(r *http.Request) (*http.Response, error) {
	_, _, w.basic = r.BasicAuth()
	return w.RoundTripper.RoundTrip(r)
}

// explain adds the way out to the SDK's errors about registration, which have no type.
func explain(err error, server resource) error {
	switch text := err.Error(); {
	case !strings.HasPrefix(text, "failed to register") && !strings.HasPrefix(text, "no configured client registration"):
		return err
	case server.metadataURL == "":
		return fmt.Errorf("the server shows no way to sign in; it may want a key in a header, or a --client-id (%w)", err)
	}
	return fmt.Errorf("the server would not register toolproxy; register a client with it, and give its --client-id (%w)", err)
}

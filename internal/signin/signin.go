// Package signin gets and keeps a person's OAuth sign-in to a remote MCP server.
//
// A sign-in lives only in its file, which all of the user's processes share. They
// read it for each request, and change it under a lock.
package signin

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"toolproxy/internal/clock"
	"toolproxy/internal/config"
	"toolproxy/internal/redact"
	"toolproxy/internal/route"
)

const (
	// RequestTimeout bounds a request to an authorization server. It is long,
	// since an answer that is not waited for may hold the only refresh token.
	RequestTimeout = 30 * time.Second
	maxScopes      = 100
	filePoll       = 100 * time.Millisecond
)

// Token is an access token. The zero value is none.
type Token struct {
	Value  string
	Issued time.Time
	Expiry time.Time // zero if it does not expire
	// Renewable says that another can be had without a person.
	Renewable bool
	// SignedIn tells one sign-in from the next.
	SignedIn time.Time
}

// Expired reports whether the token's time has run out.
func (t Token) Expired() bool { return !t.Expiry.IsZero() && time.Now().After(t.Expiry) }

// Account is the user's sign-in to one server, which may not have been made yet.
type Account struct {
	server   *url.URL
	given    config.SignIn
	client   *http.Client
	redactor *redact.Redactor
	masked   atomic.Pointer[string] // the tokens that redactor last learnt
	file     file
}

// NewAccount returns the Account for an upstream's URL. client makes its requests.
func NewAccount(u *config.Upstream, client *http.Client, redactor *redact.Redactor) *Account {
	// Two spellings of one address share a sign-in. Two paths or queries do not.
	host := net.JoinHostPort(strings.ToLower(u.URL.Hostname()), route.Port(u.URL))
	name := config.Underscored(host) + "-" + config.Hash(u.URL.Scheme, host, strings.TrimRight(u.URL.EscapedPath(), "/"), u.URL.RawQuery) + ".json"
	return &Account{server: u.URL, given: u.SignIn, client: client, redactor: redactor, file: fileNamed(name)}
}

// File returns the path at which the sign-in is kept.
func (a *Account) File() string { return a.file.path }

// Server returns the server's address without its user and query, which may hold a key.
func (a *Account) Server() string {
	return a.server.Scheme + "://" + a.server.Host + a.server.EscapedPath()
}

func (a *Account) read() (record, error) {
	r, err := a.file.read()
	a.mask(r)
	return r, err
}

func (a *Account) update(ctx context.Context, change func(*record) bool) error {
	return a.file.update(ctx, func(r *record) bool {
		a.mask(*r)
		defer func() { a.mask(*r) }()
		r.Server = a.Server()
		return change(r)
	})
}

func (a *Account) mask(r record) {
	if last := a.masked.Load(); last == nil || *last != r.AccessToken+r.RefreshToken {
		a.redactor.Learn(a.File(), r.AccessToken)
		a.redactor.Learn(a.File()+" refresh", r.RefreshToken)
		a.redactor.Learn(a.File()+" client", r.Client.Secret)
		a.masked.Store(new(r.AccessToken + r.RefreshToken))
	}
}

func (r record) token() Token {
	return Token{Value: r.AccessToken, Issued: r.Issued, Expiry: r.Expiry, Renewable: r.RefreshToken != "", SignedIn: r.SignedIn}
}

func (r *record) setToken(t *oauth2.Token) {
	r.AccessToken, r.RefreshToken, r.Issued, r.Expiry = t.AccessToken, t.RefreshToken, time.Now(), t.Expiry
}

// Token returns the saved token. A file that cannot be read holds none: see Problem.
func (a *Account) Token() Token {
	r, _ := a.read()
	return r.token()
}

// Problem says why the saved sign-in cannot be read, or is nil.
func (a *Account) Problem() error {
	_, err := a.read()
	return err
}

// Renew returns the token after stale: the one that another process has saved,
// or else a new one. If the grant is refused, it returns stale, no longer
// Renewable. ctx ends only the wait for the lock.
func (a *Account) Renew(ctx context.Context, stale Token) (next Token, err error) {
	saveErr := a.update(ctx, func(r *record) bool {
		if next = r.token(); !next.Renewable || !next.Issued.Equal(stale.Issued) && !next.Expired() {
			return false
		}
		var issued *oauth2.Token
		if issued, err = a.refresh(*r); err == nil {
			r.setToken(issued)
		} else if grantRefused(err) {
			r.RefreshToken, err = "", nil
		}
		next = r.token()
		return err == nil
	})
	if saveErr != nil {
		return next, fmt.Errorf("%w: %w", ErrStorage, saveErr)
	}
	return next, err
}

// refresh goes through clientcredentials, since oauth2's own refresh cannot send a resource.
func (a *Account) refresh(r record) (*oauth2.Token, error) {
	request := clientcredentials.Config{
		TokenURL: r.TokenURL, ClientID: r.Client.ID, ClientSecret: r.Client.Secret,
		AuthStyle:      oauth2.AuthStyleInParams, // left to find out, the library would send the refresh token twice
		EndpointParams: url.Values{"grant_type": {"refresh_token"}, "refresh_token": {r.RefreshToken}, "resource": {r.Resource}},
	}
	if r.Client.Basic {
		request.AuthStyle = oauth2.AuthStyleInHeader
	}
	return request.Token(context.WithValue(context.Background(), oauth2.HTTPClient, a.client))
}

// grantRefused reports whether the token server itself refused the grant. An outage
// or a gateway's error page is no refusal.
func grantRefused(err error) bool {
	reply, ok := errors.AsType[*oauth2.RetrieveError](err)
	return ok && slices.Contains([]int{http.StatusOK, http.StatusBadRequest, http.StatusUnauthorized, http.StatusForbidden}, reply.Response.StatusCode) &&
		!slices.Contains([]string{"", "server_error", "temporarily_unavailable", "slow_down"}, reply.ErrorCode)
}

// Want notes scopes that the server requires, so that the next sign-in asks for
// them. It reports false if the last sign-in already did, so another would not help.
func (a *Account) Want(ctx context.Context, scopes []string) (lacking bool, err error) {
	err = a.update(ctx, func(r *record) bool {
		lacking = slices.ContainsFunc(scopes, func(scope string) bool { return !slices.Contains(r.Scopes, scope) })
		before := r.Wanted
		r.Wanted = union(r.Wanted, scopes)
		return lacking && len(r.Wanted) > len(before)
	})
	return lacking, err
}

func union(lists ...[]string) (all []string) {
	for _, scope := range slices.Concat(lists...) {
		if len(all) < maxScopes && !slices.Contains(all, scope) {
			all = append(all, scope)
		}
	}
	return all
}

// SignedInSince reports whether the person has signed in since old was issued.
func (a *Account) SignedInSince(old Token) bool {
	t := a.Token()
	return t.Value != "" && !t.SignedIn.Equal(old.SignedIn)
}

// Await waits until SignedInSince holds, and reports false if ctx ends first.
func (a *Account) Await(ctx context.Context, old Token) bool {
	for !a.SignedInSince(old) {
		if !clock.Sleep(ctx, filePoll) {
			return false
		}
	}
	return true
}

// Forget removes the sign-in, and reports whether there was one.
func (a *Account) Forget(ctx context.Context) (bool, error) { return a.file.remove(ctx) }

// CheckSecure refuses an address at which a token or a password could be overheard.
func CheckSecure(address *url.URL) error {
	if address.Scheme == "https" && address.Host != "" || isLoopbackHTTP(address) {
		return nil
	}
	return fmt.Errorf("a sign-in needs https or a loopback address, not %q", address.Scheme+"://"+address.Host)
}

func isLoopbackHTTP(address *url.URL) bool {
	return address.Scheme == "http" && config.IsLoopback(address.Host)
}

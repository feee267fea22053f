package upstream

import (
	"context"
	"errors"
	"io"
	"maps"
	"net/http"
	"regexp"
	"strings"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v4"

	"toolproxy/internal/classify"
	"toolproxy/internal/config"
	"toolproxy/internal/redact"
	"toolproxy/internal/route"
	"toolproxy/internal/signin"
	"toolproxy/internal/tool"
)

// SignInRule is the Rule of a failure that only a person's sign-in can mend.
const SignInRule = "mcp: sign-in"

const (
	// blipTime is how long one renewal goes on asking a token server that fails.
	blipTime        = 5 * time.Second
	maxRefusalBytes = 64 << 10
)

// signIn is the grant of an MCP server to which a person signs in.
type signIn struct {
	account  *signin.Account
	redactor *redact.Redactor
	command  string // what the person should run
	hasKey   bool   // a configured header or query may be what a 401 is about
	browser  *signin.Opener
	refused  atomic.Pointer[signin.Token] // what the server refused when it last asked for a sign-in
}

// NewAccount returns the user's sign-in to an MCP upstream that has a URL.
func NewAccount(u *config.Upstream, redactor *redact.Redactor) *signin.Account {
	transport := unpooled(u)
	client := &http.Client{
		Timeout: signin.RequestTimeout,
		Transport: RoundTripFunc(func(r *http.Request) (*http.Response, error) {
			if err := signin.CheckSecure(r.URL); err != nil {
				return nil, err
			} else if route.SameOrigin(r.URL, u.URL) { // a gateway there may want the configured headers
				own := r.Header
				r = r.Clone(r.Context())
				maps.Copy(r.Header, u.Header)
				maps.Copy(r.Header, own)
			}
			return transport.RoundTrip(r)
		}),
		// Metadata may move anywhere, but a code or a token goes to one origin.
		CheckRedirect: func(next *http.Request, via []*http.Request) error {
			if len(via) > maxRedirects || next.Method != via[0].Method || next.Method != http.MethodGet && !route.SameOrigin(next.URL, via[0].URL) {
				return http.ErrUseLastResponse
			}
			return nil
		},
	}
	return signin.NewAccount(u, client, redactor)
}

func newSignIn(u *config.Upstream, redactor *redact.Redactor) *signIn {
	s := &signIn{account: NewAccount(u, redactor), redactor: redactor, command: loginCommand(u), hasKey: len(u.Header)+len(u.Query)+len(u.URL.RawQuery) > 0}
	if u.SignIn.Browser {
		s.browser = signin.NewOpener(s.account)
	}
	return s
}

// loginCommand leaves out a URL's query, which may hold a key.
func loginCommand(u *config.Upstream) string {
	switch {
	case u.SignIn.ConfigFile != "":
		return "`toolproxy login " + shellWord(u.Name) + " --config " + shellWord(u.SignIn.ConfigFile) + "`"
	case u.URL.RawQuery != "":
		return "`toolproxy login` with the server's URL"
	}
	return "`toolproxy login " + shellWord(u.URL.String()) + "`"
}

var plainWord = regexp.MustCompile(`^[\w./:@%+=-]+$`)

func shellWord(text string) string {
	if plainWord.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}

func (s *signIn) current() signin.Token { return s.account.Token() }

// renew retries every error, as a blip. A refused grant is not an error: it gives a token that is not Renewable.
func (s *signIn) renew(ctx context.Context, stale signin.Token) (signin.Token, error) {
	delays := backoff.NewExponentialBackOff(backoff.WithInitialInterval(100*time.Millisecond), backoff.WithMaxInterval(time.Second), backoff.WithMaxElapsedTime(blipTime))
	return backoff.RetryWithData(func() (signin.Token, error) {
		next, err := s.account.Renew(ctx, stale)
		if err == nil {
			return next, nil
		}
		failure := tokenFailure(err, s.redactor)
		if errors.Is(err, signin.ErrStorage) {
			failure.Cause, failure.Detail = "the token could not be renewed", classify.OneLine(err.Error())
		}
		if !failure.Type.Handling().Retried {
			failure.Type, failure.Action = tool.Transient, ""
			failure.Advice = "It did not run. Retry it, and if that fails too, ask the user to run " + s.command + "."
		}
		if failure.HasWait && failure.Wait > time.Second {
			return next, backoff.Permanent(unsentError{failure})
		}
		return next, unsentError{failure}
	}, backoff.WithContext(delays, ctx))
}

// isAskedFor reports whether a reply to a request with this token calls for a sign-in.
func (s *signIn) isAskedFor(ctx context.Context, reply *http.Response, sent signin.Token) bool {
	if reply.StatusCode != http.StatusUnauthorized && reply.StatusCode != http.StatusForbidden {
		if sent.Value != "" && s.browser != nil {
			s.browser.Accepted()
		}
		return false
	}
	challenge := signin.ReadChallenge(reply.Header)
	if challenge.LacksScope && len(challenge.Scopes) > 0 {
		if lacking, _ := s.account.Want(ctx, challenge.Scopes); lacking || s.account.SignedInSince(sent) {
			return true
		}
	}
	// The oldest servers send no challenge.
	bare := reply.Header.Get("Www-Authenticate") == "" && !s.hasKey
	return reply.StatusCode == http.StatusUnauthorized && (challenge.Bearer || bare || !sent.SignedIn.IsZero())
}

// await consumes a reply that calls for a sign-in. It returns nil if one has been
// made since, and else the request's failure. Only wrap waits for the person.
func (s *signIn) await(r *http.Request, reply *http.Response, sent signin.Token, mayAsk bool) error {
	defer reply.Body.Close()
	body, _ := io.ReadAll(io.LimitReader(reply.Body, maxRefusalBytes)) // the status stands even if the body is cut off
	failure := *authFailure(reply, body, s.redactor)
	failure.Type, failure.Delivery, failure.Action, failure.Rule = tool.Auth, tool.Refused, "", SignInRule
	s.refused.Store(&sent)

	challenge := signin.ReadChallenge(reply.Header)
	problem, remedy := "the MCP server wants a browser sign-in", "run "+s.command
	var err error
	switch {
	case challenge.LacksScope:
		problem, mayAsk = "insufficient_scope: the MCP server wants a sign-in with more scopes", true
		failure.Detail = classify.Detail("required scope: " + strings.Join(challenge.Scopes, " ") + " " + failure.Detail)
	case sent.Renewable: // the grant stands, so a new one may do no better
		problem, remedy, mayAsk = "the MCP server refuses a token that was just renewed", "if that goes on, "+remedy, false
	}
	if s.browser != nil && mayAsk && r.Method != http.MethodDelete {
		resume := PauseTimeout(r.Context())
		err = s.browser.Ask(r.Context(), sent, challenge, r.Context().Value(attemptTimerKey{}) != nil)
		resume()
	} else {
		err = s.account.Problem()
	}
	switch {
	case s.account.SignedInSince(sent):
		return nil
	case errors.Is(err, signin.ErrUnfinished):
		remedy = "finish it in the browser, or " + remedy
	case err != nil:
		failure.Detail = classify.OneLine(s.redactor.String(failure.Detail + " (" + err.Error() + ")"))
		if errors.Is(err, signin.ErrCannotStart) {
			failure.Rule = "mcp: no way to sign in"
		}
	}
	failure.Cause += ": " + problem + "; " + remedy
	failure.Advice = "It did not run. Tell the user that, and call it again once they have signed in."
	return unsentError{failure}
}

// SignedIn returns a channel that closes if a sign-in that the server has asked
// for arrives before ctx ends. t may be nil.
func (t *Transport) SignedIn(ctx context.Context) <-chan struct{} {
	if t == nil || t.signIn == nil {
		return nil
	}
	arrived := make(chan struct{})
	if refused := t.signIn.refused.Load(); refused != nil {
		go func() {
			if t.signIn.account.Await(ctx, *refused) {
				t.signIn.refused.CompareAndSwap(refused, nil)
				close(arrived)
			}
		}()
	}
	return arrived
}

package upstream

import (
	"context"
	"errors"
	"net/url"
	"sync/atomic"
	"time"

	"golang.org/x/oauth2"
	"golang.org/x/sync/singleflight"
	"golang.org/x/time/rate"

	"toolproxy/internal/redact"
	"toolproxy/internal/signin"
	"toolproxy/internal/tool"
)

const (
	// renewEarlyBy is how long before its end a token is renewed in the background.
	renewEarlyBy = 2 * time.Minute
	// lastMoment is how close to its end a request first waits a little for the next token. Servers
	// round the end down to a second, and FastMCP ends the grant of a token that arrives too late.
	lastMoment = 1500 * time.Millisecond
)

// grant is where an upstream's tokens come from: client credentials, or a sign-in.
type grant interface {
	current() signin.Token
	// renew returns the token after stale. Its error is an unsentError.
	renew(ctx context.Context, stale signin.Token) (signin.Token, error)
}

// tokenSource gives each request a token, with one renewal however many calls wait.
type tokenSource struct {
	grant    grant
	renewals singleflight.Group
	early    rate.Sometimes // spares a failing token server while the old token serves
	refused  atomic.Pointer[signin.Token]
	fetched  atomic.Uint64

	// A renewal belongs to no one call, so that a hang-up does not fail the rest.
	alive    context.Context
	stop     context.CancelFunc
	renewing chan struct{} // its one slot is taken during a renewal
}

func newTokenSource(g grant) *tokenSource {
	s := &tokenSource{grant: g, early: rate.Sometimes{Interval: time.Second}, renewing: make(chan struct{}, 1)}
	s.alive, s.stop = context.WithCancel(context.Background())
	return s
}

// get waits only if the token at hand may be of no use. The Value is empty if there is none to send.
func (s *tokenSource) get(ctx context.Context) (signin.Token, error) {
	t, refused := s.grant.current(), s.refused.Load()
	life, left := t.Expiry.Sub(t.Issued), time.Until(t.Expiry)
	var err error
	switch {
	case !t.Renewable:
	case t.Value == "" || t.Expired() || refused != nil && refused.Issued.Equal(t.Issued):
		t, err = s.await(ctx, t)
	case t.Expiry.IsZero():
	case left < min(lastMoment, life*55/100):
		ctx, cancel := context.WithTimeout(ctx, left/2)
		defer cancel()
		if next, err := s.await(ctx, t); err == nil {
			t = next
		}
	case left < min(renewEarlyBy, life/4):
		s.early.Do(func() { s.renew(t) })
	}
	if !t.Renewable && t.Expired() { // not every server meets an expired token with a 401
		t.Value = ""
	}
	return t, err
}

func (s *tokenSource) await(ctx context.Context, stale signin.Token) (signin.Token, error) {
	select {
	case renewal := <-s.renew(stale):
		return renewal.Val.(signin.Token), renewal.Err
	case <-ctx.Done():
		return stale, ctx.Err()
	}
}

func (s *tokenSource) renew(stale signin.Token) <-chan singleflight.Result {
	return s.renewals.DoChan(stale.Value, func() (any, error) {
		s.renewing <- struct{}{}
		defer func() { <-s.renewing }()
		if err := s.alive.Err(); err != nil {
			return stale, err
		}
		s.fetched.Add(1)
		return s.grant.renew(s.alive, stale)
	})
}

// discard marks a token that was refused, and reports whether the next request can have another.
func (s *tokenSource) discard(refused signin.Token) bool {
	t := s.grant.current()
	if t.Issued.Equal(refused.Issued) {
		s.refused.Store(&refused)
		return t.Renewable
	}
	return t.Value != ""
}

// close waits for a token server that is being asked, as its answer may hold the only refresh token.
func (s *tokenSource) close() {
	s.stop()
	s.renewing <- struct{}{}
	<-s.renewing
}

// tokenFailure classifies an error from a request for a token.
func tokenFailure(err error, redactor *redact.Redactor) tool.Failure {
	failure := &tool.Failure{Type: tool.Unknown, Cause: "the token server's reply held no access_token"}
	if _, unreached := errors.AsType[*url.Error](err); unreached {
		failure = FailureOf(err, false)
	} else if refused, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		failure = authFailure(refused.Response, refused.Body, redactor)
	}
	if failure.Type == tool.InvalidRequest {
		failure.Type = tool.Auth // no change to the call's arguments would help
	}
	// The status is the token server's, and the upstream has been sent nothing.
	failure.Cause, failure.Status, failure.Delivery = "no OAuth2 token: "+failure.Cause, 0, tool.Unsent
	failure.Advice = "" // it would speak of the call's action, which was never tried
	failure.Body = ""   // it may hold a token that the redactor has not learned
	return *failure
}

// TokenFetches returns how many times a token has been asked for.
func (t *Transport) TokenFetches() uint64 {
	if t.tokens == nil {
		return 0
	}
	return t.tokens.fetched.Load()
}

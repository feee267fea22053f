package upstream

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/oauth2"

	"toolproxy/internal/config"
	"toolproxy/internal/redact"
	"toolproxy/internal/signin"
	"toolproxy/internal/tool"
)

// tokensFrom returns the tokens of an MCP upstream whose token server is answer.
func tokensFrom(t *testing.T, params url.Values, answer http.HandlerFunc) *tokenSource {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		answer(w, r)
	}))
	t.Cleanup(server.Close)
	address, _ := url.Parse("https://mcp.example.com/mcp?key=k")
	grant := &config.OAuth2{TokenURL: server.URL, ClientID: "me", ClientSecret: "secret", Params: params}
	return NewTransport(&config.Upstream{URL: address, MCP: &config.MCP{}, OAuth2: grant}, Options{Redactor: redact.New()}).tokens
}

func TestABlipIsABlipWhicheverWayTheClientIsNamed(t *testing.T) {
	for _, takesBasic := range []bool{true, false} {
		var tries atomic.Int64
		tokens := tokensFrom(t, nil, func(w http.ResponseWriter, r *http.Request) {
			if _, _, basic := r.BasicAuth(); basic != takesBasic {
				http.Error(w, `{"error": "invalid_client"}`, http.StatusUnauthorized)
			} else if tries.Add(1) == 1 {
				w.WriteHeader(http.StatusServiceUnavailable)
			} else {
				fmt.Fprint(w, `{"access_token": "issued"}`)
			}
		})
		_, err := tokens.get(t.Context())
		if f := FailureOf(err, true); !f.Type.Handling().Retried || f.Delivery != tool.Unsent {
			t.Errorf("Basic %t: %+v", takesBasic, f)
		}
		if token, err := tokens.get(t.Context()); token.Value != "issued" {
			t.Errorf("Basic %t: %v", takesBasic, err)
		}
	}
}

func TestAnMCPUpstreamsTokenNamesItsResource(t *testing.T) {
	for want, params := range map[string]url.Values{"[https://mcp.example.com/mcp]": nil, "[mine]": {"resource": {"mine"}}, "[]": {"resource": nil}} {
		tokens := tokensFrom(t, params, func(w http.ResponseWriter, r *http.Request) {
			r.ParseForm()
			fmt.Fprintf(w, `{"access_token": "%s"}`, r.Form["resource"])
		})
		if token, err := tokens.get(t.Context()); token.Value != want {
			t.Errorf("got %q, want %q: %v", token.Value, want, err)
		}
	}
}

// slowGrant takes a second to issue a token that lasts a minute, or to fail.
type slowGrant struct {
	token atomic.Pointer[signin.Token]
	down  atomic.Bool
}

func (g *slowGrant) current() signin.Token { return *g.token.Load() }

func (g *slowGrant) renew(_ context.Context, stale signin.Token) (signin.Token, error) {
	if time.Sleep(time.Second); g.down.Load() {
		return stale, errors.New("down")
	}
	g.token.Store(&signin.Token{Value: stale.Value + "+", Issued: time.Now(), Expiry: time.Now().Add(time.Minute), Renewable: true})
	return g.current(), nil
}

func TestTheOldTokenServesWhileTheNextIsFetched(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := &slowGrant{}
		g.token.Store(&signin.Token{Renewable: true})
		tokens := newTokenSource(g)
		first, _ := tokens.get(t.Context())
		for range 1000 {
			g.down.Store(time.Until(first.Expiry) > 5*time.Second)
			began := time.Now()
			if token, err := tokens.get(t.Context()); err != nil || token.Expired() || time.Since(began) > 0 {
				t.Fatalf("%v after %s: %v", token, time.Since(began), err)
			}
			time.Sleep(100 * time.Millisecond)
		}
		if fetches := tokens.fetched.Load(); fetches > 15 {
			t.Errorf("%d fetches", fetches)
		}
		time.Sleep(time.Until(g.current().Expiry) - 5*time.Second)
		last, _ := tokens.get(t.Context())
		synctest.Wait()
		if tokens.close(); g.current() == last {
			t.Error("close did not wait for the renewal")
		}
	})
}

func TestATokenServersRedirectIsMasked(t *testing.T) {
	const secret = "the-client-secret"
	reply := &http.Response{StatusCode: http.StatusFound, Header: http.Header{"Location": {"/login?client_secret=" + secret}}}
	if failure := tokenFailure(&oauth2.RetrieveError{Response: reply}, redact.New(secret)); failure.Detail != "/login?client_secret="+redact.Mask {
		t.Errorf("the detail is %q", failure.Detail)
	}
}

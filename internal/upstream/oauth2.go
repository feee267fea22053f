package upstream

import (
	"context"
	"maps"
	"net/http"
	"net/url"
	"sync/atomic"
	"time"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"toolproxy/internal/config"
	"toolproxy/internal/redact"
	"toolproxy/internal/signin"
	"toolproxy/internal/tool"
)

const tokenTimeout = 10 * time.Second

// clientCredentials is the grant of an upstream's oauth2 key.
type clientCredentials struct {
	upstream string
	request  clientcredentials.Config
	client   *http.Client
	redactor *redact.Redactor
	style    atomic.Int32 // the oauth2.AuthStyle that has worked
	token    atomic.Pointer[signin.Token]
}

func newClientCredentials(u *config.Upstream, redactor *redact.Redactor) *clientCredentials {
	o, params := u.OAuth2, url.Values{}
	if u.MCP != nil { // the specification has each token name its server
		params.Set("resource", u.URL.Scheme+"://"+u.URL.Host+u.URL.EscapedPath())
	}
	maps.Copy(params, o.Params)
	g := &clientCredentials{
		upstream: u.Name, redactor: redactor,
		request: clientcredentials.Config{TokenURL: o.TokenURL, ClientID: o.ClientID, ClientSecret: string(o.ClientSecret), Scopes: o.Scopes, EndpointParams: params},
		client: &http.Client{
			Transport: unpooled(u), Timeout: tokenTimeout,
			// A redirect would take the client secret elsewhere.
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		},
	}
	g.token.Store(&signin.Token{Renewable: true})
	return g
}

func (g *clientCredentials) current() signin.Token { return *g.token.Load() }

// renew tries both ways to name a client until one has worked. The library can
// do that too, but then a blip on the right way hides behind the wrong way's 401.
func (g *clientCredentials) renew(ctx context.Context, stale signin.Token) (signin.Token, error) {
	if t := g.current(); !t.Issued.Equal(stale.Issued) {
		return t, nil
	}
	styles := []oauth2.AuthStyle{oauth2.AuthStyleInHeader, oauth2.AuthStyleInParams}
	if known := oauth2.AuthStyle(g.style.Load()); known != oauth2.AuthStyleAutoDetect {
		styles = []oauth2.AuthStyle{known}
	}
	var failure tool.Failure
	for _, style := range styles {
		request := g.request
		request.AuthStyle = style
		issued, err := request.Token(context.WithValue(ctx, oauth2.HTTPClient, g.client))
		if err == nil {
			g.redactor.Learn(g.upstream, issued.AccessToken)
			g.style.Store(int32(style))
			g.token.Store(&signin.Token{Value: issued.AccessToken, Issued: time.Now(), Expiry: issued.Expiry, Renewable: true})
			return g.current(), nil
		} else if !failure.Type.Handling().Retried {
			failure = tokenFailure(err, g.redactor)
		}
	}
	return stale, unsentError{failure}
}

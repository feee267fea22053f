package config

import (
	"cmp"
	"crypto/x509"
	"encoding/base64"
	"net/http"
	"net/url"
	"strings"

	"golang.org/x/net/http/httpguts"

	"toolproxy/internal/textfile"
)

// OAuth2 is a client-credentials grant.
type OAuth2 struct {
	TokenURL     string
	ClientID     string
	ClientSecret Secret
	Scopes       []string
	Params       url.Values // more fields for the token request, such as audience
}

// SignIn is how a person signs in to a remote MCP server. All of it may be empty.
type SignIn struct {
	// Browser lets the proxy open one when the server asks, as wrap does.
	Browser bool
	// ConfigFile is the file in which `toolproxy login` finds the upstream.
	ConfigFile string
	// ClientID names a client that the user has registered.
	ClientID     string
	ClientSecret Secret
	RedirectURL  string
	Scopes       []string
}

// SignsIn reports whether the upstream uses the operator's sign-in. One that takes
// credentials from its callers never does, or a refused user would act as the operator.
func (u *Upstream) SignsIn() bool {
	return u.MCP != nil && u.URL != nil && u.OAuth2 == nil && u.Header.Get("Authorization") == "" && !u.ActsForUsers()
}

// readCredentials reads what goes with every request, and returns the text of
// the upstream's own certificate authorities.
func (u *Upstream) readCredentials(v value) (authorities string) {
	u.Header = readHeaders(v.get("headers"))
	u.Query = readQuery(v.get("query"))
	if grant := v.get("oauth2"); grant.given() {
		u.OAuth2 = readOAuth2(grant)
		if u.Header.Get("Authorization") != "" {
			grant.fail("it sets the Authorization header, and so does headers; keep one")
		}
	}
	u.RootCAs, authorities = readCA(v.get("ca_file"))
	return authorities
}

func readHeaders(all value) http.Header {
	header := http.Header{}
	for name, v := range all.noteSecrets().entries() {
		if !httpguts.ValidHeaderFieldName(name) {
			v.fail("not a valid header name; write a header as Name: value")
			continue
		}
		text := strings.TrimSpace(v.textOrEmpty())
		switch {
		case !httpguts.ValidHeaderFieldValue(text):
			v.fail("the value holds a line break or a control character, which no header can carry")
		case header.Values(name) != nil:
			v.fail("this header is given twice; letter case makes no difference")
		}
		v.loader.keepTokens(text)
		header.Set(name, text)
	}
	return header
}

func readQuery(v value) url.Values {
	query := url.Values{}
	for name, member := range v.noteSecrets().entries() {
		query[name] = member.texts()
	}
	return query
}

func readOAuth2(v value) *OAuth2 {
	v.checkKeys(oauth2Keys)
	grant := &OAuth2{
		ClientID:     strings.TrimSpace(v.require("client_id").noteSecrets().textOrEmpty()),
		ClientSecret: v.require("client_secret").secret(),
		Scopes:       strings.Fields(strings.Join(v.get("scopes").texts(), " ")),
		Params:       readQuery(v.get("params")),
	}
	v.get("params").forbid("it has a key of its own under oauth2", "scope", "client_id", "client_secret")
	if address := v.require("token_url").httpURL(); address != nil {
		grant.TokenURL = address.String()
	}
	// This is how the pair travels to the token endpoint.
	v.loader.keepSecret(basic(url.QueryEscape(grant.ClientID), url.QueryEscape(string(grant.ClientSecret))))
	return grant
}

func basic(user, password string) string {
	return base64.StdEncoding.EncodeToString([]byte(user + ":" + password))
}

// setBaseURL moves the URL's query and user to where the other credentials are.
func (u *Upstream) setBaseURL(v value) {
	if u.URL = v.httpURL(); u.URL == nil {
		return
	}
	if strings.ContainsAny(u.URL.Path, "{}") {
		v.fail("an argument such as {name} goes in a tool's path, not in the url")
	}
	query, err := url.ParseQuery(u.URL.RawQuery)
	if err != nil {
		v.fail("its query is malformed; give those values under query")
	}
	for name, values := range query {
		if u.Query.Has(name) {
			v.fail("%q is in its query and also under query; keep one", name)
		}
		u.Query[name] = values
	}
	if user := u.URL.User; user != nil {
		if u.OAuth2 != nil || u.Header.Get("Authorization") != "" {
			v.fail("its user and password set the Authorization header, and so does headers or oauth2; keep one")
		}
		password, _ := user.Password()
		u.Header.Set("Authorization", "Basic "+basic(user.Username(), password))
		v.loader.keepTokens(u.Header.Get("Authorization"))
	}
	u.URL.User, u.URL.RawQuery, u.URL.ForceQuery = nil, "", false
	u.URL.Path, u.URL.RawPath = strings.TrimRight(u.URL.Path, "/"), strings.TrimRight(u.URL.RawPath, "/")
}

// httpURL returns v as a URL, or nil. Its mistakes quote no part of v.
func (v value) httpURL() *url.URL {
	text, ok := v.noteSecrets().scalar()
	if !ok {
		return nil
	}
	text = strings.TrimSpace(text)
	address, err := url.Parse(text)
	switch {
	case !isHTTP(text):
		v.fail("expected a URL that starts with http:// or https://")
	case err != nil, address.Hostname() == "", address.Port() != "" && !isPort(address.Port()):
		v.fail("not a valid URL; check its host and port, and percent-encode special characters in a password")
	case address.Fragment != "":
		v.fail("what follows # in a URL is never sent; remove it, or write the # as %%23")
	default:
		return address
	}
	return nil
}

func isHTTP(text string) bool {
	scheme, _, found := strings.Cut(text, "://")
	return found && (strings.EqualFold(scheme, "http") || strings.EqualFold(scheme, "https"))
}

func (v value) headerName(fallback string) string {
	return parseAs(v, fallback, "a header's name", func(name string) (string, bool) {
		return name, httpguts.ValidHeaderFieldName(name)
	})
}

const maxCABytes = 4 << 20

// readCA returns the system's certificate authorities with those of the file
// that v names, and the file's text.
func readCA(v value) (*x509.CertPool, string) {
	path, ok := v.scalar()
	if !ok {
		return nil, ""
	}
	data, err := v.loader.read(path, maxCABytes)
	if err != nil {
		v.fail("cannot read %.200q: %v", v.Written(), err)
		return nil, ""
	}
	system, _ := x509.SystemCertPool() // a system without any is no reason to refuse the file's
	pool, text := cmp.Or(system, x509.NewCertPool()), string(textfile.Decode(data))
	if !pool.AppendCertsFromPEM([]byte(text)) {
		v.fail("%.200q holds no PEM certificate", v.Written())
	}
	return pool, text
}

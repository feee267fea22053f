package signin

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"toolproxy/internal/config"
	"toolproxy/internal/redact"
)

func newTestAccount(t *testing.T, server string) *Account {
	address, _ := url.Parse(server)
	a := NewAccount(&config.Upstream{URL: address}, &http.Client{Transport: http.DefaultTransport}, redact.New())
	a.file = file{path: filepath.Join(t.TempDir(), "sign-ins", filepath.Base(a.File()))}
	return a
}

// signedIn returns an account whose token server is answer.
func signedIn(t *testing.T, answer http.HandlerFunc) *Account {
	tokens := httptest.NewServer(answer)
	t.Cleanup(tokens.Close)
	a := newTestAccount(t, "https://mcp.example.com/mcp")
	err := a.update(t.Context(), func(r *record) bool {
		r.TokenURL, r.AccessToken, r.RefreshToken, r.Issued = tokens.URL, "access-token-0", "refresh-token-0", time.Now()
		return true
	})
	if err != nil {
		t.Fatal(err)
	}
	return a
}

func replying(status int, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(status)
		fmt.Fprint(w, body)
	}
}

const rotated = `{"access_token": "access-token-1", "refresh_token": "refresh-token-1", "expires_in": 60}`

func TestFormat1OpensWholeUnderItsName(t *testing.T) {
	for _, spelling := range []string{"https://mcp.example.com/mcp", "HTTPS://MCP.example.com:443/mcp/"} {
		r, err := file{path: filepath.Join("testdata", filepath.Base(newTestAccount(t, spelling).File()))}.read()
		at := time.Date(2026, 1, 2, 3, 0, 0, 0, time.UTC)
		want := record{
			Version: 1, Server: "https://mcp.example.com/mcp", SignedIn: at,
			Issuer: "https://id.example.com", TokenURL: "https://id.example.com/token", Resource: "https://mcp.example.com",
			Client: client{ID: "mine", Secret: "the-secret", Basic: true, Given: true, RedirectURL: "http://localhost:8976/callback"},
			Scopes: []string{"read"}, Wanted: []string{"write"},
			AccessToken: "the-access-token", RefreshToken: "the-refresh-token", Issued: at.Add(time.Hour), Expiry: at.Add(2 * time.Hour),
		}
		if err != nil || !reflect.DeepEqual(r, want) {
			t.Errorf("%s: %+v, %v", newTestAccount(t, spelling).File(), r, err)
		}
	}
}

func TestEachServerHasItsOwnFile(t *testing.T) {
	names := map[string]bool{}
	servers := []string{"https://a.example/mcp", "http://a.example:443/mcp", "https://a.example:8443/mcp", "https://a.example/MCP", "https://a.example/mcp?t=b", "https://a_example/mcp"}
	for _, server := range servers {
		names[filepath.Base(newTestAccount(t, server).File())] = true
	}
	if len(names) != len(servers) {
		t.Error(names)
	}
}

func TestARefreshTokenIsUsedOnceAndMasked(t *testing.T) {
	var asked atomic.Int64
	a := signedIn(t, func(w http.ResponseWriter, r *http.Request) {
		asked.Add(1)
		replying(http.StatusOK, rotated)(w, r)
	})
	stale := a.Token()
	var all sync.WaitGroup
	for range 8 {
		all.Go(func() {
			if next, err := a.Renew(t.Context(), stale); err != nil || next.Value != "access-token-1" {
				t.Error(next, err)
			}
		})
	}
	all.Wait()
	if text := a.redactor.String("access-token-0 refresh-token-0 access-token-1 refresh-token-1"); asked.Load() != 1 || strings.Contains(text, "token") {
		t.Errorf("asked %d times; %s", asked.Load(), text)
	}
}

func TestOnlyARefusalDropsTheGrant(t *testing.T) {
	for _, c := range []struct {
		status       int
		body, keeps  string
		wantsAnError bool
	}{
		{200, `{"access_token": "access-token-1"}`, "refresh-token-0", false},
		{400, `{"error": "invalid_grant"}`, "", false},
		{401, `{"error": "invalid_client"}`, "", false},
		{200, `{"error": "bad_refresh_token"}`, "", false},
		{400, `{"error": "temporarily_unavailable"}`, "refresh-token-0", true},
		{429, `{"error": "too_many_requests"}`, "refresh-token-0", true},
		{500, `{"error": "invalid_grant"}`, "refresh-token-0", true},
		{404, `{"error": "no such app"}`, "refresh-token-0", true},
		{403, `<html>`, "refresh-token-0", true},
		{200, `<html>`, "refresh-token-0", true},
	} {
		a := signedIn(t, replying(c.status, c.body))
		_, err := a.Renew(t.Context(), a.Token())
		if r, _ := a.read(); (err != nil) != c.wantsAnError || r.RefreshToken != c.keeps || r.AccessToken == "" {
			t.Errorf("%d %s: %v, %+v", c.status, c.body, err, r)
		}
	}
}

func TestACrashWhileSavingLosesNothing(t *testing.T) {
	whole := `{"version": 1, "access_token": "saved-by-the-dead", "refresh_token": "its-refresh-token"}`
	for draft, want := range map[string]string{
		"": "access-token-1", "      ": "access-token-1", whole[:30] + "   ": "access-token-1",
		whole: "saved-by-the-dead", whole + "\n     ": "saved-by-the-dead",
	} {
		a := signedIn(t, replying(http.StatusOK, rotated))
		os.WriteFile(a.file.draft().path, []byte(draft), 0o600)
		if next, err := a.Renew(t.Context(), a.Token()); err != nil || next.Value != want || a.Token().Value != want {
			t.Errorf("%q: %v, %v", draft, next, err)
		}
	}
}

func TestLoggingOutRemovesAFirstSignInThatWasNotQuiteSaved(t *testing.T) {
	for name, logOut := range map[string]func(file){
		"of one server": func(f file) { f.remove(t.Context()) },
		"of all":        func(file) { ForgetAll(t.Context()) },
	} {
		// ForgetAll empties the user's own folder, wherever the system keeps it.
		for _, variable := range []string{"HOME", "XDG_CONFIG_HOME", "AppData"} {
			t.Setenv(variable, t.TempDir())
		}
		f := fileNamed("server.json")
		if err := errors.Join(f.update(t.Context(), func(*record) bool { return true }), os.Rename(f.path, f.draft().path)); err != nil {
			t.Fatal(err)
		}
		if logOut(f); f.draft().exists() {
			t.Errorf("logging out %s leaves the token", name)
		}
	}
}

func TestNoRefreshTokenIsSpentIfTheNextCannotBeSaved(t *testing.T) {
	a := signedIn(t, func(http.ResponseWriter, *http.Request) { t.Error("the token server was asked") })
	os.Mkdir(a.file.draft().path, 0o700)
	if _, err := a.Renew(t.Context(), a.Token()); !errors.Is(err, ErrStorage) {
		t.Error(err)
	}
}

func TestALaterFormatIsKeptAndADamagedFileReplaced(t *testing.T) {
	for text, kept := range map[string]bool{`{"version": 2, "access_token": {}}`: true, `{"version": 1, "acc`: false, "": false} {
		a := signedIn(t, nil)
		os.WriteFile(a.File(), []byte(text), 0o600)
		if a.Problem() == nil || a.Token().Value != "" {
			t.Errorf("%s was read", text)
		}
		err := a.update(t.Context(), func(*record) bool { return true })
		if now, _ := os.ReadFile(a.File()); (err != nil) != kept || (string(now) == text) != kept {
			t.Errorf("%s became %s: %v", text, now, err)
		}
	}
}

func TestWithNoConfigFolderEachUseSaysSo(t *testing.T) {
	for _, name := range []string{"HOME", "XDG_CONFIG_HOME", "AppData"} {
		t.Setenv(name, "")
	}
	a := NewAccount(&config.Upstream{URL: &url.URL{Scheme: "https", Host: "mcp.example.com"}}, nil, redact.New())
	_, wantErr := a.Want(t.Context(), []string{"read"})
	_, forgetErr := a.Forget(t.Context())
	_, forgetAllErr := ForgetAll(t.Context())
	for i, err := range []error{a.Problem(), wantErr, forgetErr, forgetAllErr} {
		if !strings.Contains(fmt.Sprint(err), "there is no folder") {
			t.Error(i, err)
		}
	}
}

func TestWhatIsNeverOpened(t *testing.T) {
	for _, c := range []struct{ resource, page, want string }{
		{"/mcp", "https://id.example.com/authorize", "shown"},
		{"", "http://localhost:1/authorize", "shown"},
		{"/", "http://[::1]:1/authorize", "shown"},
		{"/mc", "https://id.example.com/authorize", "meant for another address"},
		{"1/mcp", "https://id.example.com/authorize", "meant for another address"},
		{"/mcp", "http://id.example.com/authorize", "HTTPS"},
		{"/mcp", "file://localhost/etc/passwd", "needs https"},
		{"/mcp", "javascript:alert(1)", "scheme"},
	} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			replying(http.StatusOK, fmt.Sprintf(`{"resource": "http://%[1]s%[2]s", "authorization_servers": ["http://%[1]s"], "issuer": "http://%[1]s",
				"authorization_endpoint": %[3]q, "code_challenge_methods_supported": ["S256"]}`, r.Host, c.resource, c.page))(w, r)
		}))
		a := newTestAccount(t, server.URL+"/mcp?key=k")
		a.given.ClientID = "mine"
		ctx, cancel := context.WithCancelCause(t.Context())
		err := a.authorize(ctx, Challenge{}, Prompt{Show: func(string) { cancel(errors.New("shown")) }})
		if err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%v: %v", c, err)
		}
		cancel(nil)
		server.Close()
	}
}

func TestAGivenClientStaysWithItsIssuer(t *testing.T) {
	a := newTestAccount(t, "https://mcp.example.com")
	last := record{Issuer: "first", Client: client{ID: "mine", Secret: "s", Given: true}}
	if got, err := a.givenClient(last, "first"); got != last.Client || err != nil {
		t.Error(got, err)
	}
	if got, err := a.givenClient(last, "second"); got != (client{}) || err != nil {
		t.Error(got, err)
	}
	a.given.ClientID = "mine"
	if _, err := a.givenClient(last, "second"); err == nil {
		t.Error("it was shown to another issuer")
	}
}

func TestBrowserCommands(t *testing.T) {
	spaced := filepath.Join(t.TempDir(), "my browser.exe")
	os.WriteFile(spaced, nil, 0o700)
	const address = "https://a.example/?x=%s&y=$(z) ;"
	for setting, want := range map[string][]string{
		"firefox":                             {"firefox", address},
		" firefox  --new-tab ":                {"firefox", "--new-tab", address},
		`firefox "%s" --silent`:               {"firefox", address, "--silent"},
		spaced:                                {spaced, address},
		string(os.PathListSeparator) + "lynx": {"lynx", address},
	} {
		if got := browserCommands(setting, address); len(got) != 2 || !reflect.DeepEqual(got[0], want) {
			t.Errorf("%q: %q", setting, got)
		}
	}
}

func FuzzWhatIsRead(f *testing.F) {
	f.Add(`{"version": 1, "access_token": "a", "expiry": "2026-01-02T03:00:00Z", "scopes": ["a"]}`)
	f.Add(`Bearer error="insufficient_scope", scope="a b", resource_metadata="https://a.example"`)
	f.Add("'127.0.0.1:1/callback?code=a&state=b#_'")
	f.Setenv("PATH", "") // or each word of each input is looked for in every folder
	f.Fuzz(func(t *testing.T, text string) {
		if r, err := decode([]byte(text)); (err == nil) != (r.Version == formatVersion) {
			t.Errorf("%+v, %v", r, err)
		}
		if c := ReadChallenge(http.Header{"Www-Authenticate": {text}}); c.LacksScope && !c.Bearer {
			t.Error(c)
		}
		if isAnswer(pastedQuery(text), "b") && !strings.Contains(text, "?") {
			t.Error("an answer with no query")
		}
		for _, words := range browserCommands(text, "https://a.example") {
			if len(words) < 2 || !strings.Contains(strings.Join(words[1:], " "), "https://a.example") {
				t.Errorf("%q", words)
			}
		}
	})
}

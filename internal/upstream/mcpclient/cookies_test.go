package mcpclient

import (
	"fmt"
	"net/http"
	"net/url"
	"testing"
)

func TestAServerCannotFillTheCookieJar(t *testing.T) {
	at := func(path string) *url.URL { return &url.URL{Scheme: "https", Host: "mcp.example", Path: path} }
	for name, set := range map[string]func(j *cookieJar, n string){
		"new names": func(j *cookieJar, n string) { j.SetCookies(at("/mcp"), []*http.Cookie{{Name: "c" + n, Value: n}}) },
		"new paths": func(j *cookieJar, n string) {
			j.SetCookies(at("/mcp"), []*http.Cookie{{Name: "c", Value: n, Path: "/" + n}})
		},
		"new addresses": func(j *cookieJar, n string) { j.SetCookies(at("/"+n+"/mcp"), []*http.Cookie{{Name: "c", Value: n}}) },
	} {
		t.Run(name, func(t *testing.T) {
			jar, kept := newCookieJar(), map[string]bool{}
			for n := range 3 * maxCookies {
				jar.SetCookies(at("/mcp"), []*http.Cookie{{Name: "node", Value: fmt.Sprint("node", n)}})
				set(jar, fmt.Sprint(n))
			}
			for n := range 3 * maxCookies {
				for _, cookie := range jar.Cookies(at(fmt.Sprintf("/%d/mcp", n))) {
					kept[cookie.Value] = true
				}
			}
			if latest := fmt.Sprint("node", 3*maxCookies-1); len(kept) != maxCookies || !kept[latest] {
				t.Errorf("%d cookies are kept; %s among them: %t", len(kept), latest, kept[latest])
			}
		})
	}
}

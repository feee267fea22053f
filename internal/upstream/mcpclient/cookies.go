package mcpclient

import (
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"strings"
	"sync"
)

// maxCookies stops a server that names a new cookie, or a new path, in each reply.
const maxCookies = 100

// cookieJar keeps the first maxCookies cookies of one connection up to date.
type cookieJar struct {
	*cookiejar.Jar
	mu    sync.Mutex
	known map[cookieID]bool
}

type cookieID struct{ name, domain, path string }

func newCookieJar() *cookieJar {
	jar, _ := cookiejar.New(nil) // it never fails
	return &cookieJar{Jar: jar, known: map[cookieID]bool{}}
}

func (j *cookieJar) SetCookies(u *url.URL, cookies []*http.Cookie) {
	j.mu.Lock()
	defer j.mu.Unlock()
	for _, cookie := range cookies {
		id := cookieID{cookie.Name, cookie.Domain, cookie.Path}
		if !strings.HasPrefix(id.path, "/") { // it takes its path from the request's
			id.path = u.Path
		}
		if j.known[id] || len(j.known) < maxCookies {
			j.known[id] = true
			j.Jar.SetCookies(u, []*http.Cookie{cookie})
		}
	}
}

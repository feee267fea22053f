package tool

import (
	"path"
	"strings"

	"toolproxy/internal/redact"
)

// UserHeader names the user for whom a client makes a request.
const UserHeader = "X-User-Id"

// Client is who makes a call: a program with a key, and the user that it acts for, if any.
type Client struct {
	Name string
	// Tools holds globs on tool names. Nil allows every tool; empty allows none.
	Tools []string
	Admin bool
	// User is empty unless the request names one. The client vouches for it.
	User string
	// Credentials are the request's headers that a ${header:NAME} takes, by
	// canonical name. They are never stored.
	Credentials map[string]string
}

// Owner is the scope of all that is private: sessions, keys, results and history.
// Bounds and access go by Name. No header can hold the NUL, so no two owners are equal.
func (c *Client) Owner() string {
	if c.User == "" {
		return c.Name
	}
	return c.Name + "\x00" + c.User
}

// WithoutCredentials masks the credentials that came with a request, should an
// application use one as an id. Nothing that shows the id later knows them.
func (c *Client) WithoutCredentials(id string) string {
	for name, secret := range c.Credentials {
		if name != UserHeader && len(secret) >= redact.MinLength {
			id = strings.ReplaceAll(id, secret, redact.Mask)
		}
	}
	return id
}

// Anonymous is every caller of a proxy that has no keys.
var Anonymous = &Client{Admin: true}

// May reports whether the named tool exists for this client.
func (c *Client) May(name string) bool {
	return c.Tools == nil || MatchesAny(c.Tools, name)
}

// MatchesAny reports whether one of the globs matches a tool's name.
func MatchesAny(globs []string, name string) bool {
	for _, glob := range globs {
		// The config refuses malformed globs, so the error can only mean no match.
		if matched, _ := path.Match(glob, name); matched {
			return true
		}
	}
	return false
}

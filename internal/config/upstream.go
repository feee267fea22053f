package config

import (
	"cmp"
	"crypto/sha256"
	"crypto/x509"
	"encoding/hex"
	"fmt"
	"net/http"
	"net/url"
	"os/exec"
	"path/filepath"
	"strings"
	"unicode"

	"toolproxy/internal/route"
)

// Upstream is a service that offers tools: an HTTP API or an MCP server.
type Upstream struct {
	Name string
	// URL is an HTTP API's base, with no trailing slash, query or user. For an
	// MCP server it is the address as written, or nil for a child.
	URL     *url.URL
	Header  http.Header
	Query   url.Values
	OAuth2  *OAuth2
	SignIn  SignIn
	RootCAs *x509.CertPool // nil means the system's
	MCP     *MCP           // nil for an HTTP API
	// CallerHeaders holds each NAME of the upstream's ${header:NAME} variables. A
	// value with such a variable is not in Header, Query or Env: ForCaller adds it.
	CallerHeaders []string
	caller        callerValues
	// Isolate says which callers share a connection to an MCP server.
	Isolate Isolation
	// Passthrough serves an HTTP API as it is, under /v1/http.
	Passthrough bool
	// Identity is a hash of where the upstream is and of its credentials. When
	// it changes, connections, the breaker and the cache start afresh.
	Identity        string
	Breaker         Breaker
	RateLimit       Rate // for each replica
	SharedRateLimit Rate // for all replicas together
	MaxConcurrency  int
	// Prefix goes before each imported name.
	Prefix string
	// ToolSearch hides the tools from models' lists, behind a search.
	ToolSearch bool
	OpenAPI    *Document // nil unless the tools come from one
	// Include and Exclude pick the tools to import. A nil Include takes all.
	Include, Exclude []string
	// Tools holds the entries under tools. Defaults applies to a tool that has none.
	Tools    []*ToolEntry
	Defaults *ToolEntry
	Origin   Origin
	// Faulty says that a mistake keeps its tools from being known.
	Faulty bool
}

// Isolation is who gets an MCP connection, or a child, of their own.
type Isolation string

const (
	IsolateUser    Isolation = "user"    // each client, and each user that it names
	IsolateSession Isolation = "session" // each of their sessions
	IsolateOff     Isolation = "off"     // nobody: all share one
)

// MCP is how to reach an MCP server: a child to start, or, with no Command,
// the upstream's URL.
type MCP struct {
	Command string
	Args    []string
	Env     map[string]string
	Dir     string // where the child starts; empty is the proxy's own folder
	// InheritEnv gives the child the proxy's whole environment, under Env.
	InheritEnv bool
	// SSE asks for the older HTTP+SSE transport, with no try of the newer one.
	SSE bool
	// SingleClient says that the server has only one client, as under wrap, so
	// it may use that client's capabilities.
	SingleClient bool
	// Transparent says that the proxy stands where a client reached the server
	// directly: under wrap, and for mcpServers. Its tools keep their output
	// schemas, and one whose name clashes gets the server's name as a prefix.
	Transparent bool
}

// newUpstream returns an upstream that has the policy of defaults.
func newUpstream(name string, at Origin, defaults *Upstream) *Upstream {
	u := *defaults
	u.Name, u.Origin, u.Header, u.Query = name, at, http.Header{}, url.Values{}
	u.Defaults = new(*defaults.Defaults)
	u.Defaults.Origin = at
	return &u
}

func readUpstream(name string, v value, defaults *Upstream) *Upstream {
	if strings.Contains(name, "/") || strings.ContainsFunc(name, unicode.IsControl) {
		v.fail("an upstream's name is part of a route, so it cannot hold a slash or a control character")
	}
	u := newUpstream(name, v.origin, defaults)
	u.readPolicy(v.checkKeys(upstreamKeys))
	if u.Faulty = !v.Is(mapping, null); u.Faulty {
		return u
	}
	u.Defaults.readResultKeys(v)

	before := len(v.loader.mistakes)
	authorities := u.readCredentials(v)
	if v.get("mcp").given() {
		u.readMCP(v)
	} else {
		u.setBaseURL(v.require("url"))
		u.Passthrough = v.get("passthrough").boolean(false)
		if document := v.get("openapi"); document.given() {
			u.OpenAPI = readDocument(document)
		}
	}
	u.Identity = u.identity(authorities)
	u.takeCallerValues()
	if u.MCP != nil && u.ActsForUsers() && u.Isolate == IsolateOff {
		v.fail("its credentials come from each caller, so callers cannot share it; write isolate: user")
	}
	u.Faulty = len(v.loader.mistakes) > before || v.hasBrokenPart()

	if u.MCP != nil || u.OpenAPI != nil {
		u.readImport(v)
	} else {
		u.readHandWritten(v)
	}
	return u
}

// Reserved returns the configured values that no argument may replace.
func (u *Upstream) Reserved() route.Reserved {
	return route.Reserved{Header: filled(u.Header, u.caller.header, strings.Clone), Query: filled(u.Query, u.caller.query, strings.Clone)}
}

func (u *Upstream) readMCP(upstream value) {
	v := upstream.get("mcp").checkKeys(mcpKeys)
	u.MCP = &MCP{Dir: v.loader.dir}
	upstream.forbid("an MCP server's address goes under mcp, as in mcp: {url: ...}", "url")
	upstream.forbid(onlyHTTP, "openapi", "result_headers", "passthrough")
	switch {
	case v.get("url").given():
		v.forbid("an MCP server has either a url or a command with its args and env", "command", "args", "env")
		u.URL = v.get("url").httpURL()
	case v.get("command").given():
		upstream.forbid("a child process has no use for it; give the child its credentials in mcp.env", "headers", "query", "oauth2", "ca_file")
		upstream.forbid(noHeaders, "idempotency_header")
		u.Defaults.policy.IdempotencyHeader = "" // or a write would be retried with no key
		u.MCP.readChild(v)
	case v.Is(mapping, null):
		v.fail("command or url is missing")
	}
}

const (
	onlyHTTP  = "it is for an HTTP API, not for an MCP server"
	noHeaders = "a child process gets no headers"
)

func (m *MCP) readChild(v value) {
	command, ok := v.get("command").scalar()
	if m.Command = strings.TrimSpace(command); filepath.Base(m.Command) != m.Command && m.Command != "" {
		m.Command = v.loader.resolve(m.Command)
	}
	if ok && m.Command == "" {
		v.get("command").fail("it is empty")
	} else if first, _, spaced := strings.Cut(strings.TrimSpace(command), " "); spaced && filepath.Base(first) == first {
		if _, err := exec.LookPath(m.Command); err != nil {
			v.get("command").fail("no shell runs it, so give the program alone and the rest in args, as in command: npx, args: [-y, server]")
		}
	}
	m.Args = v.get("args").texts()
	v.get("args").noteSecretsExcept(v.loader.isLocalPath)
	m.Env = readEnv(v.get("env"))
}

func readEnv(v value) map[string]string {
	env := map[string]string{}
	for name, member := range v.entries() {
		if name == "" || strings.Contains(name, "=") {
			member.fail("write a variable as NAME: value")
			continue
		}
		env[name] = member.textOrEmpty()
	}
	v.noteSecretsExcept(v.loader.isLocalPath)
	return env
}

func (u *Upstream) identity(authorities string) string {
	var address string
	if u.URL != nil {
		address = u.URL.String()
	}
	oauth2, child := *cmp.Or(u.OAuth2, &OAuth2{}), *cmp.Or(u.MCP, &MCP{})
	parts := []any{address, u.Header, u.Query, authorities, u.MCP != nil,
		oauth2.TokenURL, oauth2.ClientID, string(oauth2.ClientSecret), oauth2.Scopes, child.Command, child.Args, child.Env}
	// Cached results are stored under this hash, so an unused key must not change it.
	if len(oauth2.Params) > 0 {
		parts = append(parts, oauth2.Params)
	}
	if child.Transparent {
		parts = append(parts, child.Dir, child.SSE)
	}
	if u.MCP != nil && (u.Isolate == IsolateSession || u.Isolate == IsolateOff) {
		parts = append(parts, u.Isolate)
	}
	return Hash(parts...)
}

// Hash returns a digest that is the same on every replica, since fmt prints maps in order.
func Hash(parts ...any) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%#v", parts))
	return hex.EncodeToString(sum[:16])
}

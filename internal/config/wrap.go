package config

import (
	"cmp"
	"errors"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"toolproxy/internal/jsontree"
)

// wrapLimit is the default bound on a request or a reply under wrap. It is large,
// since the client had no limit when it reached the server directly.
const wrapLimit = 64 << 20

// wrapKeys are the top-level keys of wrap's policy file.
var wrapKeys = newSection("in wrap's config", "defaults tools include exclude limits store clients local_tools $schema")

// Wrapped is the one server of `toolproxy wrap`, as its command line gives it.
type Wrapped struct {
	Command []string // a program and its arguments, or a URL alone
	Headers []string // each as Name: value
	SSE     bool
	SignIn  SignIn
	File    string // holds policy for the server; it may be empty
}

// Config returns a config that serves the server to one client. Nothing in the
// command line is expanded: a shell or a client has done that. Only a mistake
// in the file has a line.
func (w Wrapped) Config() (*Config, error) {
	top, err := readWrapFile(w.File)
	if err != nil {
		return nil, err
	}
	l, c := top.loader, readConfig(top)
	c.Limits.MaxRequestBytes = top.get("limits").get("max_request_bytes").bytes(wrapLimit)
	c.Limits.MaxReplyBytes = top.get("limits").get("max_reply_bytes").bytes(wrapLimit)
	u := newUpstream("", Origin{}, transparentDefaults(top.get("defaults")))
	u.MCP = &MCP{Transparent: true, SingleClient: true, SSE: w.SSE}

	switch target := w.Command[0]; {
	case target == "":
		return nil, errors.New("the command is empty")
	case isHTTP(target) && len(w.Command) > 1:
		return nil, errors.New("a URL takes no arguments; put wrap's own flags before it")
	case isHTTP(target):
		u.readRemote(value{jsontree.NewString(target), Origin{Path: "the URL"}, l}, value{w.headers(l), Origin{Path: "--header"}, l})
		u.Name = cmp.Or(u.URL, &url.URL{}).Hostname()
		l.keepSecret(string(w.SignIn.ClientSecret))
		u.SignIn = w.SignIn
	case len(w.Headers) > 0 || w.SSE || w.SignIn.ClientID+w.SignIn.RedirectURL != "" || len(w.SignIn.Scopes) > 0:
		return nil, errors.New("--header, --transport and the flags of a sign-in are for a URL; a command takes its credentials from the environment")
	default:
		u.Name = upstreamName(filepath.Base(target))
		u.MCP.Command, u.MCP.Args, u.MCP.InheritEnv = target, w.Command[1:], true
		top.get("defaults").forbid(noHeaders, "idempotency_header")
	}
	u.readImport(top)
	u.Identity = u.identity("")
	c.Upstreams = []*Upstream{u}
	return l.finish(c)
}

// readWrapFile returns the top of wrap's policy file, which is empty if there is none.
func readWrapFile(path string) (value, error) {
	if path == "" {
		return value{loader: newLoader("")}, nil
	}
	l, root, err := open(path)
	if err != nil {
		return value{}, err
	}
	unfit := takeKeys(root, func(key string) bool { return !slices.Contains(wrapKeys.keys, key) && key != "<<" })
	for pair := range slices.Chunk(unfit.Content, 2) {
		l.fail(pair[0].Line, "%s", whyNotForWrap(pair[0].Value))
	}
	return l.tree(root).checkKeys(wrapKeys), nil
}

func whyNotForWrap(key string) string {
	switch key {
	case "upstreams", "mcpServers", "servers":
		return key + ": wrap serves only the server on its command line; put its policy under defaults or tools, or use `toolproxy serve --stdio`"
	case "listen":
		return "listen: wrap opens a port only for its --listen flag"
	case "headers":
		return "headers: give them to wrap with --header"
	}
	return wrapKeys.explainUnknown(key)
}

func (w Wrapped) headers(l *loader) *jsontree.Value {
	headers := jsontree.NewObject()
	for _, header := range w.Headers {
		if name, text, found := strings.Cut(header, ":"); found {
			headers.Set(strings.TrimSpace(name), jsontree.NewString(text))
		} else {
			l.fail(0, "write a --header as 'Name: value'")
		}
	}
	return headers
}

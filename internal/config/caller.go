package config

import (
	"cmp"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"toolproxy/internal/jsontree"
	"toolproxy/internal/tool"
)

// Until a call fills it in, a ${header:NAME} is kept as NAME between two marks.
// They are noncharacters, which Unicode sets aside for such use.
const openMark, closeMark = "\uFDD0", "\uFDD1"

var callerHeader = regexp.MustCompile(openMark + "[^" + closeMark + "]*" + closeMark)

// callerValues are an upstream's values that hold a ${header:NAME}. They stand
// apart from the others, so that nothing can send one that is not filled in.
type callerValues struct {
	header http.Header
	query  url.Values
	env    map[string]string
}

// markCallerHeader expands ${header:name}, which stands in n.
func (l *loader) markCallerHeader(name string, n *jsontree.Value) string {
	name = http.CanonicalHeaderKey(strings.TrimSpace(name))
	switch {
	case !httpguts.ValidHeaderFieldName(name):
		return l.failToExpand(n, "write a caller's header as ${header:NAME}; it has no default, since a call never falls back to a shared credential")
	case name == "Authorization":
		return l.failToExpand(n, "a caller's Authorization header holds the proxy's own key, which is never passed on; take the credential from another header")
	}
	return openMark + name + closeMark
}

// forbidCallerHeaders records a mistake for each ${header:NAME} inside v that no
// call would fill in. The keys lead from the top of the file to v.
func (v value) forbidCallerHeaders(keys ...string) {
	if len(keys) > 2 && keys[0] == "upstreams" && slices.Contains([]string{"headers", "query", "mcp.env"}, strings.Join(keys[2:], ".")) {
		return
	}
	if v.isScalar() && strings.Contains(v.Text, openMark) {
		v.fail("${header:NAME} works only in an upstream's headers and query, and in a child's env")
	}
	for _, m := range v.Children() {
		v.child(m).forbidCallerHeaders(append(keys, m.Name)...)
	}
}

// takeCallerValues moves each value with a ${header:NAME} out of Header, Query and Env.
func (u *Upstream) takeCallerValues() {
	needsCaller := func(texts ...string) bool {
		marks := callerHeader.FindAllString(strings.Join(texts, ""), -1)
		for _, mark := range marks {
			u.CallerHeaders = append(u.CallerHeaders, markedName(mark))
		}
		return marks != nil
	}
	u.caller.header = extract(u.Header, func(texts []string) bool { return needsCaller(texts...) })
	u.caller.query = extract(u.Query, func(texts []string) bool { return needsCaller(texts...) })
	if u.MCP != nil {
		u.caller.env = extract(u.MCP.Env, func(text string) bool { return needsCaller(text) })
	}
	u.CallerHeaders = sortedSet(u.CallerHeaders)
}

func markedName(mark string) string { return strings.Trim(mark, openMark+closeMark) }

// extract removes the wanted entries from a map, and returns them.
func extract[M ~map[string]V, V any](from M, wanted func(V) bool) M {
	taken := M{}
	for name, v := range from {
		if wanted(v) {
			taken[name] = v
			delete(from, name)
		}
	}
	return taken
}

// ActsForUsers reports whether the upstream takes credentials from each caller's request.
func (u *Upstream) ActsForUsers() bool { return len(u.CallerHeaders) > 0 }

// ForCaller returns the upstream with the caller's own credentials filled in. That
// is u itself if it takes none. The failure names the header that the caller lacks.
func (u *Upstream) ForCaller(caller *tool.Client) (*Upstream, *tool.Failure) {
	if !u.ActsForUsers() {
		return u, nil
	}
	caller = cmp.Or(caller, &tool.Client{})
	missing := slices.DeleteFunc(slices.Clone(u.CallerHeaders), func(name string) bool { return caller.Credentials[name] != "" })
	if caller.User == "" && !slices.Contains(missing, tool.UserHeader) {
		missing = append(missing, tool.UserHeader)
	}
	if len(missing) > 0 {
		return nil, &tool.Failure{
			Type: tool.Auth, Delivery: tool.Unsent,
			Cause:  "it acts for a user, and the request lacks the header " + strings.Join(missing, " and the header "),
			Advice: "Nothing was sent. The application must send that header, so stop calling it and tell the user.",
		}
	}
	fill := func(text string) string {
		return callerHeader.ReplaceAllStringFunc(text, func(mark string) string { return caller.Credentials[markedName(mark)] })
	}
	own := *u
	own.Header, own.Query = filled(u.Header, u.caller.header, fill), filled(u.Query, u.caller.query, fill)
	if len(u.caller.env) > 0 {
		own.MCP = new(*u.MCP)
		own.MCP.Env = maps.Clone(u.MCP.Env)
		for name, text := range u.caller.env {
			own.MCP.Env[name] = fill(text)
		}
	}
	return &own, nil
}

// filled returns a new map of the fixed values and the caller's.
func filled[M ~map[string][]string](fixed, callers M, fill func(string) string) M {
	all := M{}
	maps.Copy(all, fixed)
	for name, texts := range callers {
		for _, text := range texts {
			all[name] = append(all[name], fill(text))
		}
	}
	return all
}

// CallerSecrets returns what to mask of the credentials that came with a call.
func CallerSecrets(caller *tool.Client) []string {
	l := &loader{}
	for name, text := range caller.Credentials {
		if name != tool.UserHeader {
			l.keepSecret(text)
			l.keepTokens(text)
			l.keepTokens("Basic " + text) // the config may supply the scheme
		}
	}
	return sortedSet(l.secrets)
}

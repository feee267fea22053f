package mcpclient

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"toolproxy/internal/config"
	"toolproxy/internal/mcpwire"
)

func sdkHandler(stateless bool) http.Handler {
	server := newSDKServer()
	return mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &mcp.StreamableHTTPOptions{Stateless: stateless})
}

func TestRealServersPagedAndChangingLists(t *testing.T) {
	for name, c := range map[string]struct {
		upstream *config.Upstream
		revision string
	}{
		"stdio":       {childUpstream("sdk"), mcpwire.LastWithSessions},
		"sessions":    {httpUpstream(t, sdkHandler(false)), mcpwire.LastWithSessions},
		"HTTP+SSE":    {httpUpstream(t, mcp.NewSSEHandler(func(*http.Request) *mcp.Server { return newSDKServer() }, nil)), mcpwire.LastWithSessions},
		"sessionless": {httpUpstream(t, sdkHandler(true)), mcpwire.Sessionless},
	} {
		t.Run(name, func(t *testing.T) {
			s := connect(t, c.upstream, func(t *timing) { t.relist = time.Hour })
			session := s.session()
			equal(t, "revision", session.revision.Load().(string), c.revision)
			equal(t, "tools", s.names(), "echo grow ping")
			// The sessionless server refuses this unless the region is in a header, too.
			equal(t, "echo", s.value("echo", map[string]string{"region": "eu"}), `{"region":"eu"}`)
			if c.revision != mcpwire.Sessionless {
				s.value("ping", arguments{})
			}
			eventually(t, "notices can come", func() bool { return s.hasChild() || name == "HTTP+SSE" || session.listening.Load() })
			s.value("grow", arguments{})
			eventually(t, "the new tool is listed", func() bool { return s.names() == "echo grow new ping" })
			equal(t, "lists passed on", s.lists.Load(), 2)
		})
	}
}

func TestSessionlessServerIsHeardAgainAfterItsRestart(t *testing.T) {
	var handler atomic.Value
	var streams atomic.Pointer[chan struct{}]
	restart := func() {
		handler.Store(sdkHandler(true))
		if old := streams.Swap(new(make(chan struct{}))); old != nil {
			close(*old)
		}
	}
	restart()
	s := connect(t, httpUpstream(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Mcp-Method") == mcpwire.Listen {
			r = r.WithContext(untilClosed(r.Context(), *streams.Load()))
		}
		handler.Load().(http.Handler).ServeHTTP(w, r)
	})), func(t *timing) { t.relist = time.Hour })
	for range 2 {
		s.value("grow", arguments{})
		eventually(t, "the new tool is listed", func() bool { return s.names() == "echo grow new ping" })
		restart()
		eventually(t, "it is gone again", func() bool { return s.names() == "echo grow ping" })
	}
}

func TestChildOfTheNewestRevisionOnly(t *testing.T) {
	contains(t, connect(t, childUpstream("sessionless")).value("meta", arguments{}), mcpwire.Sessionless)
}

func TestUnannouncedChangeIsFound(t *testing.T) {
	var version atomic.Int32
	server := &fake{list: func(string) string { return fmt.Sprintf(`{"tools":[{"name":"v%d"}]}`, version.Load()) }}
	s := connect(t, httpUpstream(t, server), func(t *timing) { t.relist = time.Millisecond })
	version.Add(1)
	eventually(t, "the change is seen", func() bool { return s.names() == "v1" })
}

func TestOneBadToolCostsOnlyItself(t *testing.T) {
	const schema = `{"type":"object","properties":{"id":{"const":9007199254740993,"maximum":1e999}}}`
	s := connect(t, httpUpstream(t, &fake{list: func(string) string {
		return `{"nextCursor":null,"tools":[null, 7, {"name":5}, {"name":"odd","inputSchema":[]},
			{"name":"read","description":"Uses ` + secret + `","inputSchema":` + schema + `,"annotations":{"readOnlyHint":true,"idempotentHint":true}},
			{"name":"put","icons":"none","annotations":{"idempotentHint":true,"title":5}},
			{"name":"put"},
			{"name":"post","description":{},"annotations":{"readOnlyHint":"true"}}]}`
	}}))
	var got []string
	for _, tool := range s.List().Tools {
		got = append(got, fmt.Sprintf("%s|%s|%s|%s", tool.Name, tool.Effect, tool.Description, tool.InputSchema))
	}
	equal(t, "tools", strings.Join(got, "\n"),
		"read|read|Uses [redacted]|"+schema+"\nput|idempotent||{\"type\":\"object\"}\npost|write||{\"type\":\"object\"}")
	equal(t, "warnings", strings.Count(s.logged(), "is left out"), 5)
}

func TestEmptyCursor(t *testing.T) {
	const first = `{"tools":[{"name":"a"}],"nextCursor":""}`
	for second, want := range map[string]string{`{"tools":[{"name":"b"}]}`: "a b", `{"tools":[],"nextCursor":""}`: "a", first: "a"} {
		var pages atomic.Int32
		s := connect(t, httpUpstream(t, &fake{list: func(string) string { return []string{second, first}[pages.Add(1)%2] }}))
		equal(t, "tools", s.names(), want)
		equal(t, "warnings", strings.Count(s.logged(), "fault"), 0)
	}
}

func TestListsAreBounded(t *testing.T) {
	var pages atomic.Int32
	numbered := func(pad int) func(string) string {
		return func(string) string {
			n := pages.Add(1)
			return fmt.Sprintf(`{"tools":[{"name":"t%d","description":%q}],"nextCursor":"%d"}`, n, strings.Repeat("x", pad), n)
		}
	}
	var many []string
	for n := range maxEntries + 1 {
		many = append(many, fmt.Sprintf(`{"name":"t%d"}`, n))
	}
	for name, c := range map[string]struct {
		list    func(string) string
		tools   int
		warning string
	}{
		"circle": {func(cursor string) string {
			return fmt.Sprintf(`{"tools":[{"name":"t%s"}],"nextCursor":%q}`, cursor, map[string]string{"": "a", "a": "b", "b": "a"}[cursor])
		}, 3, "circle"},
		"pages": {numbered(0), maxPages, "too long"},
		"bytes": {numbered(replyLimit / 4), 4, "too long"},
		"tools": {func(string) string { return `{"tools":[` + strings.Join(many, ",") + `]}` }, maxEntries, "only the first"},
	} {
		t.Run(name, func(t *testing.T) {
			s := connect(t, httpUpstream(t, &fake{list: c.list}))
			equal(t, "tools", len(s.List().Tools), c.tools)
			contains(t, s.logged(), c.warning)
		})
	}
}

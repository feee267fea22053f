package proxy

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"toolproxy/internal/config"
	"toolproxy/internal/suggest"
	"toolproxy/internal/tool"
	"toolproxy/internal/upstream/mcpclient"
)

const (
	// maxViews bounds the different sets of tools that are kept ready. Callers with the same tools share one.
	maxViews = 256
	// firstUseWait is how long a request waits for its user's server to list its tools.
	firstUseWait = 30 * time.Second
	// comebackWait is the same for a server that was down, or whose last list will do.
	comebackWait = 3 * time.Second
)

// views are the snapshots of callers whose own MCP connections list other tools, by those lists.
type views struct {
	mu      sync.Mutex
	byLists map[string]func() *snapshot
}

// view returns the tools as one caller sees them. Nobody sees what only another's connection lists.
func (p *Proxy) view(client *tool.Client, session string) *snapshot {
	common := p.catalog.Load()
	var key []byte
	var lists []*mcpclient.List
	for i, state := range common.upstreams {
		if state.mcp == nil {
			continue
		}
		own, _ := state.mcp.ListFor(client, session)
		if own == nil || common.lists[i] != nil && common.lists[i].Digest == own.Digest {
			continue
		}
		if lists == nil {
			lists = slices.Clone(common.lists)
		}
		lists[i], key = own, fmt.Appendf(key, "%d:%s", i, own.Digest)
	}
	if lists == nil {
		return common
	}
	return common.views.get(string(key), func() *snapshot { return p.build(common.config, common.upstreams, lists, common) })
}

func (v *views) get(key string, build func() *snapshot) *snapshot {
	v.mu.Lock()
	built := v.byLists[key]
	if built == nil {
		if v.byLists == nil || len(v.byLists) >= maxViews {
			v.byLists = map[string]func() *snapshot{}
		}
		built = sync.OnceValue(build)
		v.byLists[key] = built
	}
	v.mu.Unlock()
	return built()
}

// OpenMCP comes before a caller's tools are listed or searched. It connects to the
// servers that list tools only to a user, and to those whose last list may be out of date.
func (p *Proxy) OpenMCP(ctx context.Context, client *tool.Client, session string) {
	p.connect(ctx, client, session, func(u *config.Upstream, list *mcpclient.List) bool { return list != nil || u.ActsForUsers() })
}

// acquireMissing is acquire for a tool that an MCP server may yet list. If there is
// none, the failure tells of a server that could not be asked, or is nil.
func (p *Proxy) acquireMissing(ctx context.Context, c *call) *tool.Failure {
	if !c.Client.May(c.Tool) {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, cmp.Or(c.Deadline, firstUseWait))
	defer cancel()
	failure := p.connect(ctx, c.Client, c.Session, func(u *config.Upstream, _ *mcpclient.List) bool { return hasPrefixOf(u, c.Tool) })
	c.catalog, c.entry = p.acquire(c.Client, c.Session, c.Tool)
	return failure
}

// hasPrefixOf compares with the upstream's prefix as it is spelt in a tool's name.
func hasPrefixOf(u *config.Upstream, name string) bool {
	return strings.HasPrefix(name, strings.TrimSuffix(config.FitName(u.Prefix+"x"), "x"))
}

// isMisspelling reports whether a name is close to a known one, and not just another upstream's tool of that name.
func (s *snapshot) isMisspelling(name string, known []string) bool {
	meant, isClose := suggest.Likely(name, known)
	return isClose && !slices.ContainsFunc(s.config.Upstreams, func(u *config.Upstream) bool { return hasPrefixOf(u, name) && !hasPrefixOf(u, meant) })
}

// connect asks each wanted MCP server for a caller's tools, unless they are known. It returns the first failure.
func (p *Proxy) connect(ctx context.Context, client *tool.Client, session string, wanted func(*config.Upstream, *mcpclient.List) bool) *tool.Failure {
	current := p.catalog.Load()
	failures := make([]*tool.Failure, len(current.upstreams))
	var asking sync.WaitGroup
	for i, state := range current.upstreams {
		if state.mcp == nil {
			continue
		}
		u := current.config.Upstreams[i]
		list, isCurrent := state.mcp.ListFor(client, session)
		if isCurrent || !wanted(u, list) {
			continue
		}
		asking.Go(func() {
			wait, what := comebackWait, "is down"
			if u.ActsForUsers() {
				wait, what = firstUseWait, "could not be asked"
			}
			ctx, cancel := context.WithTimeout(ctx, wait)
			defer cancel()
			f := state.mcp.Connect(ctx, client, session)
			if f != nil && u.ActsForUsers() && (f.Type == tool.Transient || f.Type == tool.Server) {
				f = state.mcp.Connect(ctx, client, session) // no tool is known yet, so no tool's retries cover this
			}
			if f != nil && list == nil {
				if f.Type == tool.RateLimit {
					what = "is busy"
				}
				f.Cause = fmt.Sprintf("the MCP server %q, which may have this tool, %s: %s", u.Name, what, f.Cause)
				failures[i] = f
			}
		})
	}
	asking.Wait()
	return cmp.Or(failures...)
}

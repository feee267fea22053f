package catalog

import (
	"maps"
	"slices"
	"strings"

	"toolproxy/internal/config"
	"toolproxy/internal/tool"
)

// Lists holds the tools that MCP servers have offered. A server that has not
// been reached has no entry.
type Lists map[*config.Upstream][]tool.Tool

// group is the tools of one upstream.
type group struct {
	upstream *config.Upstream
	sourceState
}

// Tools returns every tool: those of the HTTP upstreams, then those of the MCP
// servers. If two have one name, a tool that was known at loading keeps it. A list
// may change at any time, so its mistakes cost only the tools that they concern.
// It is safe for concurrent use.
func (c *Catalog) Tools(lists Lists) (tools []*Tool, found Findings) {
	var apis, servers []*group
	for _, s := range c.sources {
		g := &group{s.upstream, *s.state.Load()}
		if s.upstream.MCP == nil {
			apis = append(apis, g)
			continue
		}
		if list, reached := lists[s.upstream]; reached {
			var more Findings
			g.tools, more = importMCP(s.upstream, list)
			g.complete, g.late = true, true
			found.add(more)
		}
		servers = append(servers, g)
	}
	groups := slices.Concat(apis, servers)
	prefixClashes(groups)
	byName := claimNames(groups, &found)
	for _, g := range groups {
		for _, t := range g.tools {
			if byName[t.Name] == t {
				tools = append(tools, t)
			}
		}
	}
	c.checkReferences(groups, byName, &found)
	return tools, found
}

// prefixClashes renames each clashing tool of an mcpServers entry to SERVER_TOOL,
// since such an entry has no prefix key.
func prefixClashes(groups []*group) {
	uses := map[string]int{}
	for _, g := range groups {
		for _, t := range g.tools {
			uses[t.Name]++
		}
	}
	for _, g := range groups {
		for _, t := range g.tools {
			if uses[t.Name] > 1 && g.upstream.MCP != nil && g.upstream.MCP.Transparent {
				t.Name = config.FitName(g.upstream.Name + "_" + t.RemoteName)
			}
		}
	}
}

func claimNames(groups []*group, found *Findings) map[string]*Tool {
	byName := map[string]*Tool{}
	for _, late := range []bool{false, true} {
		for _, g := range groups {
			for _, t := range g.tools {
				switch first := byName[t.Name]; {
				case g.late != late:
				case first == nil:
					byName[t.Name] = t
				default:
					found.fail(t.entry.Origin, "the tool name %q clashes with a tool of the upstream %q (line %d); "+
						"names are global, so rename one, or use prefix or exclude", t.Name, first.Upstream, first.entry.Origin.Line)
				}
			}
		}
	}
	return byName
}

// checkReferences finds the fallbacks and confirms that name no read tool, and the clients'
// globs that match no tool. A name that a missing list may yet bring passes.
func (c *Catalog) checkReferences(groups []*group, byName map[string]*Tool, found *Findings) {
	names := slices.Sorted(maps.Keys(byName))
	missing := slices.DeleteFunc(slices.Clone(groups), func(g *group) bool { return g.complete })
	for _, r := range c.Reads {
		mayOffer := func(g *group) bool { return strings.HasPrefix(r.Name, g.upstream.Prefix) }
		switch t := byName[r.Name]; {
		case t == nil && !slices.ContainsFunc(missing, mayOffer):
			found.fail(r.Origin, "there is no tool %q%s", r.Name, config.DidYouMean(r.Name, names))
		case t != nil && t.Effect != tool.Read && t.Effect != "":
			found.fail(r.Origin, "%s must be a read tool, and the effect of %q is %s", r.Role, r.Name, t.Effect)
		}
	}
	for _, r := range c.ToolGlobs {
		matches := func(name string) bool { return tool.MatchesAny([]string{r.Name}, name) }
		if len(missing) == 0 && !slices.ContainsFunc(names, matches) && !slices.ContainsFunc(c.LocalTools, matches) {
			found.warn(r.Origin, "%q matches no tool", r.Name)
		}
	}
}

package config

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
	"unicode"

	"go.yaml.in/yaml/v4"

	"toolproxy/internal/jsontree"
	"toolproxy/internal/suggest"
)

// An MCP client's file belongs to another program, so it is read as that program
// would: a key that we do not know, or an entry that we cannot use, is a warning.

// serverLists are the top-level keys that hold servers, themselves or further in.
var serverLists = []string{"mcpServers", "servers", "mcp", "projects"}

var serverKeys = strings.Fields("command args env envFile cwd url serverUrl httpUrl headers type transport transportType disabled enabled disabledTools excludeTools includeTools")

// parentVariable tells a child which config started it. Without it, an entry
// whose script runs toolproxy on the same file would start copies without end.
const parentVariable = "TOOLPROXY_PARENT_CONFIG"

// takeClientFile removes from the root all that belongs to an MCP client, and
// returns it with its variables unexpanded. It is nil if the file lists no servers.
func (l *loader) takeClientFile(root *yaml.Node) *jsontree.Value {
	if filepath.Base(l.path) == ".mcp.json" && !listsServers(root) && !hasOwnKeys(root) { // a Claude Code plugin's may be the list alone
		list := *root
		root.Content = []*yaml.Node{{Kind: yaml.ScalarNode, Value: "mcpServers", Line: root.Line}, &list}
	}
	if !listsServers(root) {
		return nil
	}
	foreign := takeKeys(root, func(key string) bool { return !slices.Contains(ownKeys, key) && key != "<<" })
	if hasOwnKeys(root) {
		// A misspelt `clients` must not pass for another program's key.
		root.Content = append(root.Content, takeKeys(foreign, func(key string) bool {
			_, near := suggest.Likely(key, ownKeys)
			return near && !slices.Contains(serverLists, key)
		}).Content...)
	}
	return l.convert(foreign, jsontree.YAML{})
}

func hasOwnKeys(root *yaml.Node) bool {
	return slices.ContainsFunc(root.Content, func(n *yaml.Node) bool { return n.Value != "$schema" && slices.Contains(ownKeys, n.Value) })
}

// listsServers reports whether the file has any of the lists that readServers reads.
func listsServers(mapping *yaml.Node) bool {
	for i := 0; i+1 < len(mapping.Content); i += 2 {
		switch key, inner := mapping.Content[i].Value, mapping.Content[i+1]; {
		case key == "mcpServers", key == "servers", key == "mcp" && listsServers(inner), key == "projects" && slices.ContainsFunc(inner.Content, listsServers):
			return true
		}
	}
	return false
}

// readServers adds an upstream for each entry that can be used.
func (c *Config) readServers(file, defaults value) {
	l := file.loader
	warnOfUnusedKeys(file, slices.Concat(serverLists, []string{"inputs"}))
	workingFolder, _ := os.Getwd()
	settings := file.get("mcp")                        // VS Code's settings.json
	project := file.get("projects").get(workingFolder) // Claude Code's ~/.claude.json
	r := serverReader{loader: l, workspace: workspaceOf(l.dir, workingFolder), inputs: cmp.Or(file.Get("inputs"), settings.Get("inputs"))}
	policy := transparentDefaults(defaults)

	var unusable Mistakes
	// If two lists have the same name, the earlier list wins.
	for _, list := range []value{project.get("mcpServers"), file.get("mcpServers"), file.get("servers"), settings.get("servers")} {
		for written, entry := range list.entries() {
			name := upstreamName(written)
			if entry.get("disabled").on() || entry.get("enabled").off() || !isAllowed(settings, written) {
				continue
			} else if slices.ContainsFunc(c.Upstreams, func(u *Upstream) bool { return u.Name == name }) {
				entry.warn("skipped, as another upstream has this name")
				continue
			}
			before := len(l.mistakes)
			u := r.read(name, entry, policy)
			switch mistakes := l.mistakes[before:]; {
			case len(mistakes) > 0:
				unusable, l.mistakes = append(unusable, mistakes...), l.mistakes[:before]
			case u.Faulty: // it lacks an input, and has had its warning
			case l.isSelf(u.MCP):
				entry.warn("skipped, as it is toolproxy itself")
			default:
				c.Upstreams = append(c.Upstreams, u)
			}
		}
	}
	if len(c.Upstreams) == 0 {
		l.mistakes = append(l.mistakes, unusable...) // there is nothing to go on with
		file.warn("the file gives no server to stand in front of")
		return
	}
	for _, m := range unusable {
		l.warnings = append(l.warnings, Mistake{m.Line, m.Text + "; this server is skipped"})
	}
}

// isAllowed applies Gemini CLI's lists of the servers to use and to leave out.
func isAllowed(settings value, name string) bool {
	allowed := settings.Get("allowed").Strings()
	return (allowed == nil || slices.Contains(allowed, name)) && !slices.Contains(settings.Get("excluded").Strings(), name)
}

func warnOfUnusedKeys(v value, used []string) {
	const most = 10 // a client's settings can have hundreds
	var unused []string
	for _, key := range v.Names() {
		if !slices.Contains(used, key) {
			unused = append(unused, fmt.Sprintf("%.60q", key))
		}
	}
	if len(unused) > most {
		unused = append(unused[:most], fmt.Sprintf("and %d more", len(unused)-most))
	}
	if len(unused) > 0 {
		v.warn("toolproxy does not use %s", strings.Join(unused, ", "))
	}
}

// workspaceOf returns the project that a file in dir belongs to. A file in the
// home folder serves every project, so its project is where the proxy was started.
func workspaceOf(dir, workingFolder string) string {
	if base := filepath.Base(dir); base == ".vscode" || base == ".cursor" {
		dir = filepath.Dir(dir)
	}
	if home, _ := os.UserHomeDir(); dir == home {
		return cmp.Or(workingFolder, dir)
	}
	return dir
}

// upstreamName fits a name such as io.github.acme/files into a route.
func upstreamName(name string) string {
	return cmp.Or(strings.Map(func(r rune) rune {
		if r == '/' || unicode.IsControl(r) {
			return '_'
		}
		return r
	}, name), "_")
}

// transparentDefaults is for a server that its client used to reach directly, with
// no limit on a call's time or a result's size. A slow call is collected rather
// than cut off, and the rest of a large result can be asked for.
func transparentDefaults(v value) *Upstream {
	const longJob = time.Hour
	defaults := builtInDefaults()
	p := &defaults.Defaults.policy
	p.Timeout, p.KeepResults, p.RespondWithin = longJob, 15*time.Minute, 50*time.Second
	defaults.readPolicy(v)
	p.Deadline = cmp.Or(p.Deadline, max(p.Timeout, longJob))
	return defaults
}

func (l *loader) isSelf(m *MCP) bool {
	if l.path != "" && os.Getenv(parentVariable) == l.path {
		return true
	}
	own, _ := os.Executable()
	ownFile, _ := os.Stat(own)
	file, _ := os.Stat(m.Command)
	return strings.TrimSuffix(strings.ToLower(filepath.Base(m.Command)), ".exe") == "toolproxy" || os.SameFile(file, ownFile)
}

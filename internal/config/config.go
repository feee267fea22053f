// Package config turns the config file into plain values, with its defaults
// filled in and its policies inherited, or into a list of all its mistakes. It
// uses no network: package catalog makes tools of these values.
//
// The text becomes a tree (source.go, json.go, variables.go), which the other
// files read through the type value. A getter that meets a mistake records it
// and returns its fallback, so that reading goes on to the end of the file.
package config

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"toolproxy/internal/repair"
	"toolproxy/internal/store"
)

// Config is what a file says. Nothing in it changes after loading.
type Config struct {
	Listen     string
	Store      store.RedisOptions // an empty URL means no Redis
	StoreFile  StoreFile          // an empty Path means no file; with neither, state is in memory
	Clients    []Client
	Limits     Limits
	Upstreams  []*Upstream // in file order
	LocalTools []string    // the names under local_tools: see LocalPolicy
	// CallerHeaders joins the CallerHeaders of all the upstreams.
	CallerHeaders []string
	// Secrets holds every credential, for the redactor.
	Secrets []string
	// Files holds the config file and each local file that it names, for reload.
	Files    []string
	Warnings Mistakes
	// Reads holds the tool that each fallback and confirm names, and ToolGlobs the
	// clients' globs. Only the catalog knows the tools, so it checks these.
	Reads, ToolGlobs []Reference

	defaultRepair repair.Policy
	localPolicies map[string]*repair.Policy // by name as written, and in lower case
}

// Reference is a tool's name, or a glob of names, and where the file has it.
type Reference struct {
	Name   string
	Origin Origin
	Role   string // what the config makes of it, such as "a fallback"
}

// Load reads a config file. If the file is wrong, the error is Mistakes, and
// the Config holds what could be read, which is good only for finding more.
func Load(path string) (*Config, error) {
	l, root, err := open(path)
	if err != nil {
		return nil, err
	}
	c, err := l.load(root)
	c.Files = slices.Insert(c.Files, 0, l.path)
	return c, err
}

// Parse is Load for a file's bytes. Relative paths start at dir.
func Parse(data []byte, dir string) (*Config, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	l := newLoader(dir)
	return l.load(l.parse(data))
}

func (l *loader) load(root *yaml.Node) (*Config, error) {
	clientFile := l.takeClientFile(root)
	top := l.tree(root).checkKeys(topKeys)
	c := readConfig(top)
	if clientFile != nil {
		c.readServers(value{clientFile, top.origin, l}, top.get("defaults"))
	}
	for _, u := range c.Upstreams {
		c.CallerHeaders = sortedSet(append(c.CallerHeaders, u.CallerHeaders...))
		u.SignIn.ConfigFile = l.path
	}
	return l.finish(c)
}

func readConfig(top value) *Config {
	top.forbidCallerHeaders()
	defaults := builtInDefaults()
	defaults.readPolicy(top.get("defaults").checkKeys(defaultsKeys))
	c := &Config{Listen: readListen(top.get("listen")), Limits: readLimits(top.get("limits"))}
	c.readClients(top.get("clients"))
	c.readStore(top.get("store"))
	c.readLocalTools(top.get("local_tools"), defaults.Defaults)
	for name, v := range top.get("upstreams").named() {
		c.Upstreams = append(c.Upstreams, readUpstream(name, v, defaults))
	}
	return c
}

func (c *Config) readLocalTools(tools value, defaults *ToolEntry) {
	c.defaultRepair = defaults.repairPolicy()
	c.localPolicies = map[string]*repair.Policy{}
	for name, v := range tools.named() {
		e := *defaults
		e.readRepair(v.checkKeys(localToolKeys).get("repair"))
		c.LocalTools = append(c.LocalTools, name)
		policy, lower := new(e.repairPolicy()), strings.ToLower(name)
		c.localPolicies[lower] = cmp.Or(c.localPolicies[lower], policy)
		c.localPolicies[name] = policy
	}
}

// LocalPolicy returns the repair policy of a tool that the agent runs itself:
// its entry under local_tools, in any letter case, else that of the defaults.
func (c *Config) LocalPolicy(name string) (policy *repair.Policy, configured bool) {
	if policy = c.localPolicies[name]; policy == nil {
		policy = c.localPolicies[strings.ToLower(name)]
	}
	if policy == nil {
		return &c.defaultRepair, false
	}
	return policy, true
}

// Package config turns the config file into plain values, with its defaults
// filled in and its policies inherited, or into a list of all its mistakes. It
// uses no network: package catalog makes tools of these values.
//
// The text becomes a tree (source.go, tree.go, variables.go), which the other
// files read through the type value. A getter that meets a mistake records it
// and returns its fallback, so that reading goes on to the end of the file.
package config

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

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
	// CallerHeaders are those of all the upstreams.
	CallerHeaders []string
	// Secrets holds every credential, for the redactor.
	Secrets []string
	// Files holds the config file and each local file that it names, for reload.
	Files    []string
	Warnings Mistakes
	// Reads (each fallback and confirm) and ToolGlobs name tools, so only the catalog can check them.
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
	data, err := readFile(path, maxConfigBytes)
	if err != nil {
		return nil, fmt.Errorf("cannot read the config %s: %w", path, err)
	}
	if path, err = filepath.Abs(path); err != nil {
		return nil, err
	}
	l := newLoader(filepath.Dir(path))
	l.path = path
	c, err := l.load(data)
	c.Files = slices.Insert(c.Files, 0, path)
	return c, err
}

// Parse is Load for a file's bytes. Relative paths start at dir.
func Parse(data []byte, dir string) (*Config, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	return newLoader(dir).load(data)
}

func (l *loader) load(data []byte) (*Config, error) {
	root := l.parse(data)
	if root == nil {
		return l.finish(&Config{})
	}
	takeKeys(root, holdsAnchors)
	clientFile := l.takeClientFile(root)
	top := value{l.tree(root), Origin{Line: root.Line}, l}
	c := readConfig(top)
	if clientFile != nil {
		c.readServers(value{clientFile, top.origin, l}, top.get("defaults"))
	}
	return l.finish(c)
}

func readConfig(top value) *Config {
	top.checkKeys(topKeys)
	defaults := builtInPolicy().with(top.get("defaults").checkKeys(defaultsKeys))
	c := &Config{Listen: readListen(top.get("listen")), Limits: readLimits(top.get("limits"))}
	c.readClients(top.get("clients"))
	c.readStore(top.get("store"))
	c.readLocalTools(top.get("local_tools"), defaults)
	for name, v := range top.get("upstreams").named() {
		c.Upstreams = append(c.Upstreams, readUpstream(name, v, defaults))
	}
	return c
}

func (c *Config) readLocalTools(tools value, defaults inherited) {
	c.defaultRepair = defaults.repairPolicy()
	c.localPolicies = map[string]*repair.Policy{}
	for name, v := range tools.named() {
		p := defaults
		p.readRepair(v.checkKeys(localToolKeys).get("repair"))
		c.LocalTools = append(c.LocalTools, name)
		c.localPolicies[name] = new(p.repairPolicy())
		if lower := strings.ToLower(name); c.localPolicies[lower] == nil {
			c.localPolicies[lower] = c.localPolicies[name]
		}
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

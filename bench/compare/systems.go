package main

import (
	"cmp"
	"embed"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"text/template"
	"time"

	"toolproxy/bench/rig"
)

//go:embed configs
var configs embed.FS

// marker ends every good reply of an upstream. A call counts as answered only
// if it comes through.
const marker = "end-of-reply"

// settings fill in a config's template.
type settings struct {
	Dir, Listen, Upstream, Store, Reply string
	Faults, Hedge, TLS                  bool
	// Endless keeps the origin from ending a connection after 1,000 requests.
	Endless bool
	// Metrics, if set, has a peer write an access log and keep metrics, to serve at this address.
	Metrics string
	MCP     bool // the upstream is an MCP server
	Policy  []string
	core    string // the core to pin it to, if any
}

// system is a proxy, and the way to call through it.
type system struct {
	name               string
	config             string
	command            string // {config}, {listen}, {toolproxy} and {self} are filled in
	observed           string // the arguments that turn on its access log and metrics, if its config cannot
	request            func(url string, c call) *http.Request
	redis, mcpUpstream bool
}

// call is one of a run's calls. Its number is its argument.
type call struct {
	number      int
	tool        string
	client      string // in a config that has clients; "first" unless set
	onlySession string // else calls are spread over 64
	deadline    int    // seconds
}

const toolproxyCommand = "{toolproxy} serve --drain 0s --config {config}"

var (
	toolproxy    = system{name: "toolproxy", config: "toolproxy.yaml", command: toolproxyCommand, request: invokeRequest}
	withDefaults = system{name: "toolproxy", config: "defaults.yaml", command: toolproxyCommand, request: keyedRequest}
	peers        = []system{
		{name: "nginx", config: "nginx", command: "nginx -e stderr -c {config}", request: plainRequest},
		{name: "HAProxy", config: "haproxy", command: "haproxy -db -f {config}", request: plainRequest},
		{name: "Traefik", config: "traefik-routes.yaml", request: plainRequest,
			command:  "traefik --global.checknewversion=false --entrypoints.web.address={listen} --providers.file.filename={config}",
			observed: "--accesslog --accesslog.format=json --metrics.prometheus --entrypoints.traefik.address={metrics}"},
		{name: "Caddy", config: "caddy", command: "caddy run --adapter caddyfile --config {config}", request: plainRequest},
	}
	otherWays = []system{
		{name: "toolproxy-mcp-in", config: "toolproxy.yaml", command: toolproxyCommand, request: mcpRequest},
		{name: "toolproxy-passed", config: "toolproxy.yaml", command: toolproxyCommand, request: passedRequest},
		{name: "toolproxy-mcp-out", config: "toolproxy.yaml", command: toolproxyCommand, request: invokeRequest, mcpUpstream: true},
		{name: "toolproxy-redis", config: "toolproxy.yaml", command: toolproxyCommand, request: invokeRequest, redis: true},
	}
	origin = system{name: "no proxy", config: "origin", command: "nginx -e stderr -c {config}", request: plainRequest}
)

// chosen returns the named systems, or with no names all of them.
func chosen(names []string, all ...system) []system {
	return slices.DeleteFunc(all, func(s system) bool {
		return len(names) > 0 && !slices.ContainsFunc(names, func(name string) bool { return strings.EqualFold(name, s.name) })
	})
}

func (s system) start(r *rig.Rig, with settings) (p *rig.Process, err error) {
	if with.Listen, err = rig.FreeAddress(); err != nil {
		return nil, err
	}
	with.Dir = r.Dir
	self, err := os.Executable()
	var file string
	if err == nil && s.config != "" {
		file, err = render(r, s.config, with)
	}
	if err != nil {
		return nil, err
	}
	command := strings.Fields(s.command)
	if with.Metrics != "" {
		command = append(command, strings.Fields(s.observed)...)
	}
	for i := range command {
		command[i] = strings.NewReplacer("{config}", file, "{listen}", with.Listen, "{toolproxy}", r.Binary, "{self}", self, "{metrics}", with.Metrics).Replace(command[i])
	}
	p, err = r.Start(with.Listen, pinned(with.core, command...)...)
	time.Sleep(time.Second) // some open their port before they have read their routes
	return p, err
}

func pinned(core string, command ...string) []string {
	if core == "" {
		return command
	}
	return append([]string{"taskset", "-c", core}, command...)
}

func render[Data any](r *rig.Rig, name string, data Data) (path string, err error) {
	text, err := template.ParseFS(configs, "configs/"+name+".tmpl")
	if err != nil {
		return "", err
	}
	file, err := os.CreateTemp(r.Dir, "*-"+name) // a running system would reload a shared file
	if err != nil {
		return "", err
	}
	defer file.Close()
	return file.Name(), text.Execute(file, data)
}

func (c call) session() string { return cmp.Or(c.onlySession, fmt.Sprint("session-", c.number%64)) }

func (c call) arguments() string { return fmt.Sprintf(`{"query":"q%d","limit":10}`, c.number) }

func plainRequest(url string, c call) *http.Request {
	if c.tool == "write" {
		return newRequest(http.MethodPost, url+"/write", c.arguments())
	}
	return newRequest(http.MethodGet, fmt.Sprintf("%s/%s?query=q%d&limit=10", url, c.tool, c.number), "")
}

func invokeRequest(url string, c call) *http.Request {
	body := fmt.Sprintf(`{"tool":%q,"arguments":%s,"session":%q`, c.tool, c.arguments(), c.session())
	if c.deadline > 0 {
		body += fmt.Sprintf(`,"deadline":%d`, c.deadline)
	}
	return newRequest(http.MethodPost, url+"/v1/invoke", body+"}")
}

// passedRequest has the upstream get the same request as invokeRequest does, in the same session.
func passedRequest(url string, c call) *http.Request {
	r := plainRequest(url+"/v1/http/api", c)
	r.Header.Set("X-Session-Id", c.session())
	return r
}

func keyedRequest(url string, c call) *http.Request {
	r := invokeRequest(url, c)
	r.Header.Set("Authorization", "Bearer key-of-client-"+cmp.Or(c.client, "first"))
	return r
}

func mcpRequest(url string, c call) *http.Request {
	r := newRequest(http.MethodPost, url+"/mcp?session="+c.session(),
		fmt.Sprintf(`{"jsonrpc":"2.0","id":%d,"method":"tools/call","params":{"name":%q,"arguments":%s}}`, c.number, c.tool, c.arguments()))
	r.Header.Set("Accept", "application/json, text/event-stream")
	r.Header.Set("Mcp-Protocol-Version", "2025-11-25")
	return r
}

func newRequest(method, url, body string) *http.Request {
	r, err := http.NewRequest(method, url, strings.NewReader(body))
	if err != nil {
		panic(err) // the URLs are our own
	}
	if body != "" {
		r.Header.Set("Content-Type", "application/json")
	}
	return r
}

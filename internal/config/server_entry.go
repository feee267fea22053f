package config

import (
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"toolproxy/internal/jsontree"
	"toolproxy/internal/textfile"
)

// serverReader reads the entries of an MCP client's file.
type serverReader struct {
	*loader
	workspace string          // where children start, and what ${workspaceFolder} is
	inputs    *jsontree.Value // VS Code's list of the values that it asks for
	inScript  bool            // a shell will read the text, and expand each $NAME itself
}

func (r serverReader) read(name string, v value, defaults *Upstream) *Upstream {
	u := newUpstream(name, v.origin, defaults)
	u.MCP = &MCP{Transparent: true}
	if !v.Is(mapping) {
		v.fail("expected a map with a command or a url")
		return u
	}
	warnOfUnusedKeys(v, serverKeys)
	v.Value = v.Clone() // its variables are expanded in place
	v.DeleteFunc(func(m jsontree.Member) bool {
		return m.Value.Is(null) || m.Value.Is(jsontree.String) && m.Value.Text == ""
	})
	u.Exclude = append(v.get("disabledTools").texts(), v.get("excludeTools").texts()...)
	if included := v.get("includeTools"); included.given() {
		u.Include = []string{}
		for _, item := range included.texts() {
			name, _, _ := strings.Cut(item, "(") // Gemini CLI allows name(arguments)
			u.Include = append(u.Include, name)
		}
	}

	address, transport := v.get("url", "serverUrl", "httpUrl"), v.get("type", "transport", "transportType")
	if !transport.isScalar() {
		transport = value{}
	}
	switch {
	case transport.given() && !transport.says("stdio", "local", "sse", "http", "streamable-http", "streamable_http", "streamableHttp", "remote"):
		transport.expected("stdio, http or sse")
	case address.given() && (!v.Has("command") || transport.given() && !transport.says("stdio", "local")):
		u.MCP.SSE = transport.says("sse")
		u.readRemote(r.expanded(address, nil), r.expanded(v.get("headers"), nil))
	case v.Has("command"):
		u.Defaults.policy.IdempotencyHeader = "" // or a write would be retried with no key
		r.readChild(u.MCP, v)
	default:
		v.fail("command or url is missing")
	}
	u.Identity, u.Faulty = u.identity(""), v.hasBrokenPart()
	return u
}

// readRemote reads a server's URL and headers from a client's file or wrap's command
// line. Credentials there are seldom in variables, so they are known by their names.
func (u *Upstream) readRemote(address, headers value) {
	u.URL, u.Header = address.httpURL(), readHeaders(headers)
	address.loader.keepNamedSecrets(u.Header)
	if u.URL != nil {
		address.loader.keepNamedSecrets(u.URL.Query())
	}
}

func (r serverReader) readChild(m *MCP, v value) {
	env := v.get("env")
	env.DeleteFunc(func(m jsontree.Member) bool { return m.Value.Is(null) })
	m.InheritEnv, m.Dir = true, r.workspace
	if folder, ok := r.expanded(v.get("cwd"), nil).scalar(); ok {
		m.Dir = startingAt(r.workspace, folder)
	}
	m.Env = r.readEnvFile(r.expanded(v.get("envFile"), nil))
	maps.Copy(m.Env, readEnv(r.expanded(env, nil)))
	if r.path != "" {
		m.Env[parentVariable] = r.path
	}

	r.inScript = shellScript.MatchString(v.Get("command").Scalar() + " " + strings.Join(v.Get("args").Strings(), " "))
	args := r.expanded(v.get("args"), m.Env)
	args.noteSecretsExcept(r.isLocalPath)
	command := strings.TrimSpace(r.expanded(v.get("command"), m.Env).textOrEmpty())
	v.get("command").noteSecretsAs("command", func(part string) bool { return strings.HasPrefix(command, part) || r.isLocalPath(part) })
	words := []string{command}
	if _, err := os.Stat(startingAt(m.Dir, command)); err != nil && (!filepath.IsAbs(command) || !args.given()) {
		words = splitCommand(command) // Cursor takes a whole command line here
	}
	if len(words) == 0 {
		v.get("command").fail("it is empty")
		return
	}
	m.Command, m.Args = words[0], append(words[1:], args.texts()...)
	for i, arg := range m.Args {
		m.Args[i] = fromHome(arg)
	}
	if filepath.Base(m.Command) != m.Command {
		m.Command = startingAt(m.Dir, m.Command)
	}
}

var shellScript = regexp.MustCompile(`\b(ba|da|z|fi)?sh( -\w+)* -\w*c `)
var word = regexp.MustCompile(`("[^"]*"|'[^']*'|\S)+`)
var quoted = regexp.MustCompile(`"([^"]*)"|'([^']*)'`)

// splitCommand splits at spaces outside quotes. Nothing else is special.
func splitCommand(line string) []string {
	words := word.FindAllString(line, -1)
	for i := range words {
		words[i] = quoted.ReplaceAllString(words[i], "$1$2")
	}
	return words
}

// fromHome puts the home folder in place of a leading ~.
func fromHome(path string) string {
	if home, err := os.UserHomeDir(); err == nil && (path == "~" || strings.HasPrefix(path, "~/")) {
		return home + path[1:]
	}
	return path
}

// startingAt makes a path absolute.
func startingAt(dir, path string) string {
	if path = fromHome(path); filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(dir, path)
}

var envLine = regexp.MustCompile(`(?m)^[ \t]*(?:export[ \t]+)?([\w.-]+)[ \t]*=[ \t]*(?:"([^"]*)"|'([^']*)'|(.*?)(?:[ \t]+#.*)?[ \t\r]*$)`)

// readEnvFile reads lines of NAME=value. Such a file is seldom committed, so a missing one is a warning.
func (r serverReader) readEnvFile(v value) map[string]string {
	env := map[string]string{}
	path, ok := v.scalar()
	if !ok {
		return env
	}
	data, err := r.loader.read(startingAt(r.workspace, path), maxSecretFileBytes)
	if err != nil {
		v.warn("cannot read %.200q: %v", v.Written(), err)
	}
	for _, line := range envLine.FindAllStringSubmatch(string(textfile.Decode(data)), -1) {
		name, text := line[1], strings.ReplaceAll(line[2], `\n`, "\n")+line[3]+line[4]
		env[name] = text
		if address, ok := parseAbsoluteURL(text); ok {
			password, _ := address.User.Password()
			r.keepSecret(password)
		} else if namesSecret(name) && !r.isLocalPath(text) {
			r.keepSecret(text)
		}
	}
	return env
}

package config

import (
	"cmp"
	"maps"
	"net/http"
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

func (r serverReader) read(name string, v value, policy inherited) *Upstream {
	u := newUpstream(name, v.origin, policy)
	u.MCP = &MCP{Transparent: true}
	if !v.is(mapping) {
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

	address, transport := v.first("url", "serverUrl", "httpUrl"), v.first("type", "transport", "transportType")
	if !transport.isScalar() {
		transport = value{}
	}
	switch {
	case transport.given() && !transport.says("stdio", "local", "sse", "http", "streamable-http", "streamable_http", "streamableHttp", "remote"):
		transport.expected("stdio, http or sse")
	case address.given() && (!v.Has("command") || transport.given() && !transport.says("stdio", "local")):
		u.MCP.SSE = transport.says("sse")
		u.URL = r.expanded(address, nil).httpURL()
		u.Header = readHeaders(r.expanded(v.get("headers"), nil))
		r.keepNamedSecrets(u.Header)
	case v.Has("command"):
		u.Defaults.policy.IdempotencyHeader = "" // or a write would be retried with no key
		r.readChild(u.MCP, v)
	default:
		v.fail("command or url is missing")
	}
	u.Identity, u.Faulty = u.identity(""), v.hasBrokenPart()
	return u
}

// first returns the member under the first of the keys that v has.
func (v value) first(keys ...string) value {
	for _, key := range keys {
		if v.Has(key) {
			return v.get(key)
		}
	}
	return value{origin: v.origin, loader: v.loader}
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
		env[line[1]] = strings.ReplaceAll(line[2], `\n`, "\n") + line[3] + line[4]
	}
	return env
}

// keepNamedSecrets goes by a header's name, since clients' files and command
// lines hold their credentials as they are, not in variables.
func (l *loader) keepNamedSecrets(header http.Header) {
	for name := range header {
		if namesSecret(name) {
			l.keepSecret(header.Get(name))
		}
	}
}

var clientVariable = regexp.MustCompile(`\$\{((?:[^{}]|\$\{[^{}]*\})*)\}|\$[A-Za-z]\w*`)

// expanded expands the variables of v's strings in place. A name in childEnv is
// left for the child, as mcp-remote expands those in its arguments by itself.
func (r serverReader) expanded(v value, childEnv map[string]string) value {
	for _, m := range v.Children() {
		r.expanded(value{m.Value, Origin{m.Line, v.origin.Path}, v.loader}, childEnv)
	}
	if v.is(jsontree.String) {
		v.Text = r.expand(v, v.Text, childEnv)
	}
	return v
}

func (r serverReader) expand(v value, text string, childEnv map[string]string) string {
	return clientVariable.ReplaceAllStringFunc(text, func(written string) string {
		if written[1] != '{' {
			return r.expandBare(v, written, childEnv)
		}
		expression := written[len("${") : len(written)-len("}")]
		if builtIn, ok := r.builtIn(expression); ok {
			return builtIn
		} else if id, ok := strings.CutPrefix(expression, "input:"); ok {
			return r.input(v, id)
		} else if path, ok := strings.CutPrefix(expression, "file:"); ok {
			return r.readSecretFile(path, v.Value)
		}
		expression, prefixed := strings.CutPrefix(expression, "env:")
		name, fallback, hasFallback := strings.Cut(expression, ":-")
		_, forChild := childEnv[name]
		switch text, set := os.LookupEnv(name); {
		case text != "" || set && !hasFallback:
			return r.fromOutside(v, text)
		case hasFallback:
			return r.expand(v, fallback, childEnv)
		case prefixed:
			v.warn("the environment variable %.60s is not set", name)
			return ""
		case name == "CLAUDE_PROJECT_DIR" || name == "CLAUDE_PLUGIN_ROOT":
			return r.workspace
		case !forChild: // Claude Desktop has no variables, so this may be meant as it stands
			v.warn("the variable %.60s is not set, so its ${...} stays as it is written", name) // the written form may be masked as a credential
		}
		return written
	})
}

// needsBraces matches the files of Claude, Cursor and VS Code.
var needsBraces = regexp.MustCompile(`/(\.vscode|\.cursor)/[^/]*$|/(\.mcp|\.claude|claude_desktop_config)\.json$`)

// expandBare expands $NAME, as Gemini CLI does. To other clients a $ is plain
// text, such as a part of a password, so the warning does not quote it.
func (r serverReader) expandBare(v value, written string, childEnv map[string]string) string {
	name := written[1:]
	_, forChild := childEnv[name]
	switch text, set := os.LookupEnv(name); {
	case r.inScript:
	case set && !needsBraces.MatchString(filepath.ToSlash(cmp.Or(r.path, r.dir+"/"))):
		return r.fromOutside(v, text)
	case set:
		v.warn("a $NAME here stays as it is written, as this file's client would leave it; write ${NAME} for a variable")
	case name == strings.ToUpper(name) && !forChild:
		v.warn("a $NAME here names no variable that is set, so it stays as it is written")
	}
	return written
}

// fromOutside notes a variable's text, which may have to be masked.
func (r serverReader) fromOutside(v value, text string) string {
	if isURL := strings.Contains(v.Text, "://"); !isURL || !v.isSetting("", text) {
		r.outside[v.Value] = append(r.outside[v.Value], text)
	}
	return text
}

// builtIn returns a variable that VS Code and Cursor define.
func (r serverReader) builtIn(name string) (text string, ok bool) {
	switch name {
	case "workspaceFolder", "workspaceRoot", "cwd":
		return r.workspace, true
	case "workspaceFolderBasename":
		return filepath.Base(r.workspace), true
	case "userHome":
		home, err := os.UserHomeDir()
		return home, err == nil
	case "pathSeparator", "/":
		return string(filepath.Separator), true
	}
	return "", false
}

// input stands in for a value that VS Code would ask the user for.
func (r serverReader) input(v value, id string) string {
	name := strings.ToUpper(strings.ReplaceAll(Underscored(id), "-", "_"))
	if text := cmp.Or(os.Getenv(name), os.Getenv(id)); text != "" {
		return r.fromOutside(v, text)
	}
	for _, input := range r.inputs.Items() {
		if input.Get("id").Scalar() == id && input.Has("default") {
			return input.Get("default").Scalar()
		}
	}
	v.warn("this server is skipped, as toolproxy cannot ask for ${input:%.60s}; set the environment variable %.60s", id, name)
	v.Kind = broken
	return ""
}

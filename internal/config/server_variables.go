package config

import (
	"cmp"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"toolproxy/internal/jsontree"
)

var clientVariable = regexp.MustCompile(`\$\{((?:[^{}]|\$\{[^{}]*\})*)\}|\$[A-Za-z]\w*`)

// expanded expands the variables of v's strings in place. A name in childEnv is
// left for the child, as mcp-remote expands those in its arguments by itself.
func (r serverReader) expanded(v value, childEnv map[string]string) value {
	for _, m := range v.Children() {
		r.expanded(value{m.Value, Origin{m.Line, v.origin.Path}, v.loader}, childEnv)
	}
	if v.Is(jsontree.String) {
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

package config

import (
	"os"
	"regexp"
	"strings"

	"toolproxy/internal/jsontree"
	"toolproxy/internal/textfile"
)

const (
	maxSecretFileBytes = 1 << 20
	maxNestedDefaults  = 200
	maxExpandedBytes   = 64 << 20
)

var variableName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)

// expandScalar expands a scalar's variables. The result is text, unless a tag
// such as !!int says otherwise.
func (l *loader) expandScalar(n *jsontree.Value) {
	if !strings.Contains(n.Text, "${") {
		return
	}
	n.Text = l.expand(n.Text, n)
	if tag := n.Source.Tag; tag != "" && tag != "!!str" && n.Kind != broken {
		n.Kind, n.Text = jsontree.ResolveScalar(n.Text)
	}
}

// expand replaces each ${...} in text, which belongs to n. What a variable
// holds is never expanded again, and never parsed as YAML.
func (l *loader) expand(text string, n *jsontree.Value) string {
	var out strings.Builder
	for {
		before, after, found := strings.Cut(text, "${")
		if !found {
			return out.String() + text
		}
		if literal, escaped := strings.CutSuffix(before, "$"); escaped {
			out.WriteString(literal + "${")
			text = after
			continue
		}
		end := closingBrace(after)
		if end < 0 {
			return l.failToExpand(n, "a ${ is not closed; for a literal one, write $${")
		}
		expansion := l.lookUp(after[:end], n)
		if l.expanded += len(expansion); l.expanded > maxExpandedBytes {
			return l.failToExpand(n, "the file's variables stand for more than %d MiB", maxExpandedBytes>>20)
		}
		out.WriteString(before + expansion)
		text = after[end+1:]
	}
}

// closingBrace skips the braces of a default that holds variables of its own.
func closingBrace(text string) int {
	depth := 0
	for i := 0; i < len(text) && depth < maxNestedDefaults; i++ {
		switch text[i] {
		case '{':
			depth++
		case '}':
			if depth--; depth < 0 {
				return i
			}
		}
	}
	return -1
}

func (l *loader) lookUp(expression string, n *jsontree.Value) string {
	if path, ok := strings.CutPrefix(expression, "file:"); ok && !strings.HasPrefix(path, "-") {
		return l.readSecretFile(path, n)
	}
	if name, ok := strings.CutPrefix(expression, "header:"); ok && !strings.HasPrefix(name, "-") {
		return l.markCallerHeader(name, n)
	}
	name, fallback, hasFallback := strings.Cut(expression, ":-")
	if !variableName.MatchString(name) {
		return l.failToExpand(n, "write a variable as ${NAME}, ${NAME:-default}, ${file:PATH} or ${header:NAME}; for a literal ${, write $${")
	}
	text, set := os.LookupEnv(name)
	switch {
	case text != "":
		l.outside[n] = append(l.outside[n], text)
	case hasFallback:
		return l.expand(fallback, n)
	case set:
		l.warnings = append(l.warnings, Mistake{n.Source.Line, "the environment variable " + name + " is empty"})
	default:
		return l.failToExpand(n, "the environment variable %s is not set", name)
	}
	return text
}

func (l *loader) readSecretFile(written string, n *jsontree.Value) string {
	// The variables in the path are no part of the secret.
	pathNode := &jsontree.Value{Kind: jsontree.String, Source: n.Source}
	path := l.expand(written, pathNode)
	if pathNode.Kind == broken {
		n.Kind = broken
		return ""
	}
	data, err := l.read(strings.TrimSpace(path), maxSecretFileBytes)
	if err != nil {
		return l.failToExpand(n, "cannot read the secret file %s: %v", written, err)
	}
	text := strings.TrimRight(string(textfile.Decode(data)), "\r\n")
	if text == "" {
		// Most likely it is being rewritten, and the old secret should stay in force.
		return l.failToExpand(n, "the secret file %s is empty", written)
	}
	l.outside[n] = append(l.outside[n], text)
	return text
}

func (l *loader) failToExpand(n *jsontree.Value, format string, args ...any) string {
	l.fail(n.Source.Line, format, args...)
	n.Kind = broken
	return ""
}

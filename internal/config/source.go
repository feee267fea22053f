package config

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v4"

	"toolproxy/internal/jsontree"
	"toolproxy/internal/textfile"
)

// parse returns the file's top-level map, without the x- keys, which only hold
// YAML anchors. If a mistake keeps the file from having one, it is empty.
func (l *loader) parse(data []byte) *yaml.Node {
	root, mistake := parseText(data)
	if mistake != nil {
		l.mistakes = append(l.mistakes, *mistake)
		return &yaml.Node{Kind: yaml.MappingNode}
	}
	takeKeys(root, func(key string) bool { return strings.HasPrefix(key, "x-") })
	return root
}

// takeKeys removes the wanted members from a mapping, and returns them as another.
func takeKeys(mapping *yaml.Node, wanted func(key string) bool) *yaml.Node {
	taken, kept := &yaml.Node{Kind: yaml.MappingNode, Line: mapping.Line}, []*yaml.Node{}
	for pair := range slices.Chunk(mapping.Content, 2) {
		if wanted(pair[0].Value) {
			taken.Content = append(taken.Content, pair...)
		} else {
			kept = append(kept, pair...)
		}
	}
	mapping.Content = kept
	return taken
}

// tree resolves a map's aliases, merge keys and variables.
func (l *loader) tree(root *yaml.Node) value {
	return value{l.convert(root, jsontree.YAML{Strict: true, EditScalar: l.expandScalar}), Origin{Line: root.Line}, l}
}

// convert returns nil if the node's aliases stand for too much.
func (l *loader) convert(node *yaml.Node, how jsontree.YAML) *jsontree.Value {
	tree, failures := how.Convert(node)
	for _, failure := range failures {
		l.fail(failure.Line, "%s", failure.Text)
	}
	return tree
}

// parseText reads JSON or YAML, and returns its top-level map or its first mistake.
func parseText(data []byte) (*yaml.Node, *Mistake) {
	text := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(textfile.Decode(data)))
	lines := strings.Split(text, "\n")
	var notJSON *Mistake
	if startsAsJSON.MatchString(text) && utf8.ValidString(text) {
		var root *yaml.Node
		if root, notJSON = parseJSON(text); root != nil && root.Kind == yaml.MappingNode {
			return root, nil
		}
	}
	for i, line := range lines {
		if problem := characterProblem(line); problem != "" {
			return nil, &Mistake{i + 1, problem}
		}
	}
	var documents []yaml.Node
	err := yaml.Load([]byte(text), &documents, yaml.WithAllDocuments())
	documents = slices.DeleteFunc(documents, func(d yaml.Node) bool { return len(d.Content) == 0 || d.Content[0].Tag == "!!null" })
	switch {
	case notJSON != nil && (err != nil || hasComment.MatchString(text)): // YAML would take a comment for part of a key
		return nil, notJSON
	case err != nil:
		return nil, new(syntaxMistake(err, lines))
	case len(documents) == 0:
		return nil, &Mistake{1, "the file is empty; if that is meant, write defaults: {}"}
	case len(documents) > 1:
		return nil, &Mistake{documents[1].Line, "a second YAML document starts here; a config is one document"}
	case documents[0].Content[0].Kind != yaml.MappingNode:
		return nil, &Mistake{documents[0].Content[0].Line, "a config is a map of keys, such as upstreams:"}
	}
	return documents[0].Content[0], nil
}

var strayNoBreakSpace = regexp.MustCompile(`^ *(-|[\w-]+:)?\x{a0}`)

// characterProblem finds what the YAML parser would misread, or would refuse
// without giving a line.
func characterProblem(line string) string {
	switch {
	case strings.Contains(line, "\x00"):
		return "this line holds a NUL byte; save the file as UTF-8 text"
	case !utf8.ValidString(line):
		return "this line is not valid UTF-8; save the file as UTF-8"
	case strings.ContainsFunc(line, func(r rune) bool { return r < ' ' && r != '\t' || r == 0x7f }):
		return "this line holds a control character"
	case strings.Contains(line, "\u00a0") && strayNoBreakSpace.MatchString(line):
		return "a no-break space (U+00A0) stands where YAML needs a plain one, as in text copied from a web page"
	}
	return ""
}

var unquotedBraces = regexp.MustCompile(`[$/]\{\w`)

// syntaxMistake adds the likely cause to the parser's words. It never quotes
// the line, which may hold a credential.
func syntaxMistake(err error, lines []string) Mistake {
	failure, ok := errors.AsType[*yaml.LoadError](err)
	if !ok {
		return Mistake{1, "not valid YAML: " + err.Error()}
	}
	number := min(max(failure.Mark.Line, 1), len(lines))
	line := lines[number-1]
	text := "not valid YAML: " + failure.Message
	inFlow := strings.Contains(failure.ContextMsg, "flow")
	switch {
	case strings.HasPrefix(strings.TrimLeft(line, " "), "\t") && failure.Stage == yaml.ScannerStage && !strings.Contains(failure.ContextMsg, "quoted"):
		text = "this line is indented with a tab; YAML takes only spaces"
	case strings.HasPrefix(line, "```"):
		text = "this line is a Markdown code fence, which is no part of a config"
	case slices.ContainsFunc(lines[max(number-2, 0):number], func(line string) bool { return strings.HasPrefix(strings.TrimSpace(line), "//") }):
		text += "; a comment starts with #, not //"
	case strings.HasPrefix(failure.Message, "unknown anchor"):
		text = "an alias here has no anchor above it; if this is a value that starts with *, put it in quotes"
	case strings.Contains(failure.ContextMsg, "alias"):
		text += "; a value that starts with * needs quotes"
	case inFlow && unquotedBraces.MatchString(line):
		text += `; inside {...} or [...], a value with braces needs quotes, as in "${KEY}" or "/users/{id}"`
	case strings.Contains(failure.Message, "escape") || strings.Contains(failure.Message, "hexadecimal"):
		text += "; a value with backslashes needs single quotes"
	case strings.Contains(failure.Message, "mapping values"):
		text += `; check the indentation, and put a value that holds ": " in quotes`
	case failure.ContextMark.Line > 0 && failure.ContextMark.Line < number && (inFlow || failure.Stage == yaml.ScannerStage):
		// What was left open is at fault, not the place where the parser gave up.
		text += fmt.Sprintf(" (%s that starts here; noticed on line %d)", failure.ContextMsg, number)
		number = failure.ContextMark.Line
	case strings.Contains(failure.ContextMsg, "block"):
		text += "; check the indentation and the quotes"
	}
	return Mistake{number, text}
}

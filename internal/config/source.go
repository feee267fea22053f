package config

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v4"

	"toolproxy/internal/textfile"
)

const maxConfigBytes = 16 << 20

// parse returns the file's top-level map, or nil if a mistake keeps it from having one.
func (l *loader) parse(data []byte) *yaml.Node {
	text := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(textfile.Decode(data)))
	lines := strings.Split(text, "\n")
	var notJSON *Mistake
	if startsAsJSON.MatchString(text) && utf8.ValidString(text) {
		var root *yaml.Node
		if root, notJSON = parseJSON(text); root != nil && root.Kind == yaml.MappingNode {
			return root
		}
	}
	if !l.checkCharacters(lines) {
		return nil
	}
	var documents []yaml.Node
	err := yaml.Load([]byte(text), &documents, yaml.WithAllDocuments())
	switch {
	case notJSON != nil && (err != nil || hasComment.MatchString(text)): // YAML would take a comment for part of a key
		l.mistakes = append(l.mistakes, *notJSON)
		return nil
	case err != nil:
		l.mistakes = append(l.mistakes, syntaxMistake(err, lines))
		return nil
	}
	documents = slices.DeleteFunc(documents, func(d yaml.Node) bool { return len(d.Content) == 0 || d.Content[0].Tag == "!!null" })
	switch {
	case len(documents) == 0:
		l.fail(1, "the file is empty; if that is meant, write defaults: {}")
	case len(documents) > 1:
		l.fail(documents[1].Line, "a second YAML document starts here; a config is one document")
	case documents[0].Content[0].Kind != yaml.MappingNode:
		l.fail(documents[0].Content[0].Line, "a config is a map of keys, such as upstreams:")
	default:
		return documents[0].Content[0]
	}
	return nil
}

var strayNoBreakSpace = regexp.MustCompile(`^ *(-|[\w-]+:)?\x{a0}`)

// checkCharacters finds what the YAML parser would refuse without giving a
// line, or would misread.
func (l *loader) checkCharacters(lines []string) bool {
	for i, line := range lines {
		switch {
		case strings.Contains(line, "\x00"):
			l.fail(i+1, "this line holds a NUL byte; save the file as UTF-8 text")
		case !utf8.ValidString(line):
			l.fail(i+1, "this line is not valid UTF-8; save the file as UTF-8")
		case strings.ContainsFunc(line, func(r rune) bool { return r < ' ' && r != '\t' || r == 0x7f }):
			l.fail(i+1, "this line holds a control character")
		case strings.Contains(line, "\u00a0") && strayNoBreakSpace.MatchString(line):
			l.fail(i+1, "a no-break space (U+00A0) stands where YAML needs a plain one, as in text copied from a web page")
		default:
			continue
		}
		return false
	}
	return true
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

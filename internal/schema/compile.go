package schema

import (
	"bytes"
	"errors"
	"regexp"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"toolproxy/internal/jsontree"
)

// Compile returns the validator of a normal schema. The warnings name the parts
// that it does not check.
func Compile(normal *jsontree.Value) (validator *jsonschema.Schema, warnings []string, err error) {
	const location = "tool:///input_schema" // nothing loads it
	root := normal.Clone()
	root.Delete("$schema")
	DropUnusedDefinitions(root)
	warnings = loosen(root)
	document, err := jsonschema.UnmarshalJSON(bytes.NewReader(root.JSON()))
	if err != nil {
		return nil, nil, err
	}
	compiler := jsonschema.NewCompiler()
	compiler.DefaultDraft(jsonschema.Draft2020)
	compiler.UseLoader(jsonschema.SchemeURLLoader{}) // the default one reads files
	compiler.UseRegexpEngine(compilePattern)
	if err := compiler.AddResource(location, document); err != nil {
		return nil, nil, err
	}
	validator, err = compiler.Compile(location)
	return validator, warnings, err
}

// CanCheckPattern is false for a pattern that is broken, or that Go's linear-time
// engine cannot run, such as one with a lookahead or a backreference.
func CanCheckPattern(pattern string) bool {
	_, err := compilePattern(pattern)
	return err == nil
}

// translatedPattern keeps its own spelling for messages.
type translatedPattern struct {
	*regexp.Regexp
	source string
}

func (p translatedPattern) String() string { return p.source }

var (
	escape        = regexp.MustCompile(`\\u[0-9a-fA-F]{4}|\\u\{[0-9a-fA-F]+\}|\\.`)
	surrogatePair = regexp.MustCompile(`(?i)\\x\{d[89ab]..\}[^\\]{0,3}\\x\{d[c-f]..\}`)
)

func compilePattern(pattern string) (jsonschema.Regexp, error) {
	// JavaScript's \u00e9 is Go's \x{00e9}.
	inGo := escape.ReplaceAllStringFunc(pattern, func(match string) string {
		if code, ok := strings.CutPrefix(match, `\u`); ok && code != "" {
			return `\x{` + strings.Trim(code, "{}") + `}`
		}
		return match
	})
	if surrogatePair.MatchString(inGo) {
		return nil, errors.New("a surrogate pair would be read as two characters that never occur")
	}
	compiled, err := regexp.Compile(inGo)
	return translatedPattern{compiled, pattern}, err
}

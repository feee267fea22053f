package config

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"toolproxy/internal/redact"
)

// Mistake is one thing wrong with a config. Its text holds no credential.
type Mistake struct {
	Line int // 0 if it is not in the file
	Text string
}

func (m Mistake) String() string {
	if m.Line == 0 {
		return m.Text
	}
	return fmt.Sprintf("line %d: %s", m.Line, m.Text)
}

// Mistakes is every mistake of a config, in the order of their lines.
type Mistakes []Mistake

func (all Mistakes) Error() string { return strings.Join(all.Lines(), "\n") }

// Lines returns the text of each mistake, with its line number.
func (all Mistakes) Lines() (lines []string) {
	for _, m := range all {
		lines = append(lines, m.String())
	}
	return lines
}

// Summary is Lines for a log. A large OpenAPI document can have hundreds of warnings.
func (all Mistakes) Summary() []string {
	const most = 20
	if len(all) <= most {
		return all.Lines()
	}
	return append(all[:most].Lines(), fmt.Sprintf("there are %d more warnings, which `toolproxy check` lists", len(all)-most))
}

// Tidy masks the secrets in the mistakes, orders them by line, and drops repeats.
// Our own texts quote no credential, but a library's error might.
func (all Mistakes) Tidy(secrets []string) Mistakes {
	redactor := redact.New(secrets...)
	var tidy Mistakes
	seen := map[Mistake]bool{}
	for _, m := range all {
		if m.Text = redactor.String(m.Text); !seen[m] {
			seen[m], tidy = true, append(tidy, m)
		}
	}
	slices.SortStableFunc(tidy, func(a, b Mistake) int { return cmp.Compare(a.Line, b.Line) })
	return tidy
}

// Origin is where something stands in the file.
type Origin struct {
	Line int
	Path string // such as upstreams.weather.url
}

// Mistake returns a mistake, or a warning, about the value at o.
func (o Origin) Mistake(format string, args ...any) Mistake {
	text := fmt.Sprintf(format, args...)
	if o.Path != "" {
		text = o.Path + ": " + text
	}
	return Mistake{o.Line, text}
}

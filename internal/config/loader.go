package config

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"toolproxy/internal/jsontree"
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

// Mistake words a mistake or a warning about what stands there.
func (o Origin) Mistake(format string, args ...any) Mistake {
	text := fmt.Sprintf(format, args...)
	if o.Path != "" {
		text = o.Path + ": " + text
	}
	return Mistake{o.Line, text}
}

// loader gathers what one reading of a file finds on its way.
type loader struct {
	dir      string
	path     string // of the config, if it is a file
	mistakes Mistakes
	warnings Mistakes
	secrets  []string
	files    []string
	reads    []Reference
	// outside holds the parts of each scalar that came from the environment or a file.
	outside  map[*jsontree.Value][]string
	expanded int // the bytes that variables have stood for
	// misplaced holds the scalars with a ${header:NAME} that no upstream has taken.
	misplaced map[*jsontree.Value]bool
}

func newLoader(dir string) *loader {
	return &loader{dir: dir, outside: map[*jsontree.Value][]string{}, misplaced: map[*jsontree.Value]bool{}}
}

func (l *loader) fail(line int, format string, args ...any) {
	l.mistakes = append(l.mistakes, Origin{Line: line}.Mistake(format, args...))
}

func (l *loader) finish(c *Config) (*Config, error) {
	for n := range l.misplaced {
		l.fail(n.Source.Line, "${header:NAME} works only in an upstream's headers and query, and in a child's env")
	}
	for _, u := range c.Upstreams {
		c.CallerHeaders = append(c.CallerHeaders, u.CallerHeaders...)
		u.SignIn.ConfigFile = l.path
	}
	c.CallerHeaders = slices.Compact(slices.Sorted(slices.Values(c.CallerHeaders)))
	c.Secrets = slices.Compact(slices.Sorted(slices.Values(l.secrets)))
	c.Files = slices.Compact(slices.Sorted(slices.Values(l.files)))
	c.Warnings, c.Reads = l.warnings.Tidy(c.Secrets), l.reads
	if len(l.mistakes) > 0 {
		return c, l.mistakes.Tidy(c.Secrets)
	}
	return c, nil
}

// resolve makes a path of the config absolute.
func (l *loader) resolve(path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(l.dir, path)
}

// read returns a file that the config names, and notes it for reload.
func (l *loader) read(path string, limit int64) ([]byte, error) {
	path = l.resolve(path)
	l.files = append(l.files, path)
	// Opening a pipe could wait for ever, and a reload could not read it again.
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return nil, errors.New("it is not a regular file")
	}
	return readFile(path, limit)
}

// readFile's errors leave the path out, as it may have come from a variable.
func readFile(path string, limit int64) (data []byte, err error) {
	file, err := os.Open(path)
	if err == nil {
		defer file.Close()
		data, err = io.ReadAll(io.LimitReader(file, limit+1))
	}
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, failure.Err
	}
	if int64(len(data)) > limit {
		return nil, fmt.Errorf("it is larger than %d MiB", limit>>20)
	}
	return data, err
}

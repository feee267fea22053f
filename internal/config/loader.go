package config

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"go.yaml.in/yaml/v4"

	"toolproxy/internal/jsontree"
)

const maxConfigBytes = 16 << 20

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
	expanded int // the total size of the variables expanded so far
}

func newLoader(dir string) *loader {
	return &loader{dir: dir, outside: map[*jsontree.Value][]string{}}
}

// open starts to read a config file, and returns its top-level map.
func open(path string) (*loader, *yaml.Node, error) {
	data, readErr := readFile(path, maxConfigBytes)
	absolute, err := filepath.Abs(path)
	if err = errors.Join(readErr, err); err != nil {
		return nil, nil, fmt.Errorf("cannot read the config %s: %w", path, err)
	}
	l := newLoader(filepath.Dir(absolute))
	l.path = absolute
	return l, l.parse(data), nil
}

func (l *loader) fail(line int, format string, args ...any) {
	l.mistakes = append(l.mistakes, Origin{Line: line}.Mistake(format, args...))
}

func (l *loader) finish(c *Config) (*Config, error) {
	c.Secrets, c.Files, c.Reads = sortedSet(l.secrets), sortedSet(l.files), l.reads
	c.Warnings = l.warnings.Tidy(c.Secrets)
	if len(l.mistakes) > 0 {
		return c, l.mistakes.Tidy(c.Secrets)
	}
	return c, nil
}

func sortedSet(texts []string) []string { return slices.Compact(slices.Sorted(slices.Values(texts))) }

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

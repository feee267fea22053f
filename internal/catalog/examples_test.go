package catalog

import (
	"encoding/pem"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v4"

	"toolproxy/internal/arguments"
	"toolproxy/internal/config"
	"toolproxy/internal/jsontree"
)

// example is a config that the repository shows to its readers.
type example struct{ path, name, text string }

var (
	fence       = regexp.MustCompile("(?ms)^ *```ya?ml\n(.*?)^ *```")
	embedded    = regexp.MustCompile(`(?m)^ {2}[\w.-]+\.ya?ml: \|\n((?: {4}.*\n|\n)+)`) // in a ConfigMap
	wrapOnlyKey = regexp.MustCompile(`(?m)^(tools|include|exclude):`)
	firstKey    = regexp.MustCompile(`(?m)^( *)([\w-]+):`)
)

var topKeys = strings.Fields("listen store clients limits defaults upstreams local_tools mcpServers")

func read(t testing.TB, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

// isConfig goes by the keys at the outermost level. One that is ours is
// enough, so that a misspelt key beside it fails the test.
func isConfig(text string) bool {
	keys := firstKey.FindAllStringSubmatch(text, -1)
	return slices.ContainsFunc(keys, func(key []string) bool { return key[1] == keys[0][1] && slices.Contains(topKeys, key[2]) })
}

func examples(t testing.TB) (found []example) {
	err := filepath.WalkDir("../..", func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if entry.IsDir() && slices.Contains([]string{".git", ".venv", "node_modules", "testdata"}, entry.Name()) {
			return fs.SkipDir
		}
		inside, _ := filepath.Rel("../..", path)
		top, _, _ := strings.Cut(filepath.ToSlash(inside), "/")
		blocks := map[string]*regexp.Regexp{".md": fence, ".yaml": embedded, ".yml": embedded}[filepath.Ext(path)]
		if blocks == nil || !slices.Contains([]string{"README.md", "docs", "examples", "deploy"}, top) {
			return nil
		}
		text := strings.ReplaceAll(read(t, path), "\r\n", "\n")
		if blocks == embedded && isConfig(text) {
			found = append(found, example{path, inside, text})
		}
		for _, at := range blocks.FindAllStringSubmatchIndex(text, -1) {
			if block := text[at[2]:at[3]]; isConfig(block) {
				found = append(found, example{path, fmt.Sprintf("%s:%d", inside, strings.Count(text[:at[2]], "\n")), block})
			}
		}
		return nil
	})
	if err != nil || len(found) == 0 {
		t.Fatalf("found %d examples: %v", len(found), err)
	}
	return found
}

func TestEveryExamplePasses(t *testing.T) {
	schema, _, err := arguments.Compile([]byte(read(t, "../../api/config.schema.json")))
	if err != nil {
		t.Fatal(err)
	}
	server := httptest.NewTLSServer(http.NotFoundHandler())
	defer server.Close()
	authority := string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))

	for _, e := range examples(t) {
		t.Run(e.name, func(t *testing.T) {
			if strings.HasSuffix(e.path, "wrap.md") && wrapOnlyKey.MatchString(e.text) {
				file := filepath.Join(folder(t, "wrap.yaml", e.text), "wrap.yaml")
				if _, err := (config.Wrapped{Command: []string{"server"}, File: file}).Config(); err != nil {
					t.Errorf("%v\nin:\n%s", err, e.text)
				}
				return
			}
			if _, err := Parse(t.Context(), withStandIns(t, e, authority), filepath.Dir(e.path)); err != nil {
				t.Errorf("%v\nin:\n%s", err, e.text)
			}
			// An editor sees the variables as they are written.
			var document yaml.Node
			if yaml.Unmarshal([]byte(e.text), &document) != nil {
				return
			}
			tree, _ := jsontree.YAML{}.Convert(&document)
			asJSON, _, err := arguments.Parse(tree.JSON(), nil, 200)
			if err == nil {
				err = schema.Validate(asJSON)
			}
			if err != nil {
				t.Errorf("the schema refuses it: %v", err)
			}
		})
	}
}

var (
	variable   = regexp.MustCompile(`\$\{(\w+)\}`)
	secretFile = regexp.MustCompile(`\$\{file:[^}]+\}`)
	namedFile  = regexp.MustCompile(`\b(ca_file|openapi): +("[^"]*"|[^\s,}]+)`)
)

// withStandIns sets the example's variables, and points it at stand-ins for
// the files and documents that only its reader would have.
func withStandIns(t *testing.T, e example, authority string) []byte {
	standIn := func(text string) string { return filepath.ToSlash(filepath.Join(folder(t, "file", text), "file")) }
	for _, match := range variable.FindAllStringSubmatch(e.text, -1) {
		switch name := match[1]; {
		case strings.Contains(name, "REDIS") && strings.Contains(name, "URL"):
			t.Setenv(name, "redis://localhost:1")
		case strings.Contains(name, "URL"):
			t.Setenv(name, "http://localhost:1")
		case strings.Contains(name, "PORT"):
			t.Setenv(name, "1")
		default:
			t.Setenv(name, "stand-in-"+strings.ToLower(name))
		}
	}
	files := 0
	text := secretFile.ReplaceAllStringFunc(e.text, func(string) string {
		files++
		return "${file:" + standIn(fmt.Sprint("stand-in-", files)) + "}"
	})
	return []byte(namedFile.ReplaceAllStringFunc(text, func(pair string) string {
		key, path, _ := strings.Cut(pair, ":")
		if _, err := os.Stat(filepath.Join(filepath.Dir(e.path), strings.Trim(path, ` "`))); err == nil {
			return pair
		}
		if key == "ca_file" {
			return key + ": " + standIn(authority)
		}
		return key + ": " + standIn(documentFor(e.text))
	}))
}

// documentFor makes an OpenAPI document with the operations that an example
// overrides on its importing upstreams. It serves an example with one of those.
func documentFor(text string) string {
	var config struct {
		Upstreams map[string]struct {
			OpenAPI, Prefix string
			Tools           map[string]yaml.Node
		}
	}
	yaml.Unmarshal([]byte(text), &config) // Parse reports what is wrong
	document := "openapi: 3.1.0\ninfo: {title: Stand-in, version: '1'}\npaths:\n  /: {get: {operationId: stand_in}}\n"
	for _, u := range config.Upstreams {
		for name := range u.Tools {
			if u.OpenAPI != "" {
				document += fmt.Sprintf("  /%s: {get: {operationId: %[1]s}}\n", strings.TrimPrefix(name, u.Prefix))
			}
		}
	}
	return document
}

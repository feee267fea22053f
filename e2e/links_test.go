package e2e

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var (
	codeBlock    = regexp.MustCompile("(?ms)^ *```(\\w*)\n(.*?)^ *```$")
	codeSpan     = regexp.MustCompile("`[^`\n]*`")
	markdownLink = regexp.MustCompile(`\]\(([^)\s]+)\)`)
	heading      = regexp.MustCompile(`(?m)^#+ (.*)$`)
	notInAnchor  = regexp.MustCompile(`[^\pL\pN _-]`)
)

func readPage(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return strings.ReplaceAll(string(text), "\r\n", "\n")
}

// anchors returns the names that GitHub gives to a page's headings.
func anchors(page string) (names []string) {
	seen := map[string]int{}
	for _, match := range heading.FindAllStringSubmatch(codeBlock.ReplaceAllString(page, ""), -1) {
		name := strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-")
		if seen[name]++; seen[name] > 1 {
			name = fmt.Sprint(name, "-", seen[name]-1)
		}
		names = append(names, name)
	}
	return names
}

// checkLinks checks each relative link of the Markdown pages under root.
func checkLinks(t *testing.T, root string) {
	links := 0
	err := filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && slices.Contains([]string{".git", ".venv", "dist", "node_modules", "testdata"}, entry.Name()) {
			return fs.SkipDir
		}
		if err != nil || filepath.Ext(path) != ".md" {
			return err
		}
		prose := codeSpan.ReplaceAllString(codeBlock.ReplaceAllString(readPage(t, path), ""), "")
		for _, match := range markdownLink.FindAllStringSubmatch(prose, -1) {
			if strings.Contains(match[1], ":") {
				continue
			}
			links++
			file, anchor, _ := strings.Cut(match[1], "#")
			target := path
			if file != "" {
				target = filepath.Join(filepath.Dir(path), file)
			}
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s links to %s, which is missing", path, match[1])
			} else if anchor != "" && !slices.Contains(anchors(readPage(t, target)), anchor) {
				t.Errorf("%s links to %s, which has no such heading", path, match[1])
			}
		}
		return nil
	})
	if err != nil || links == 0 {
		t.Fatalf("found %d links: %v", links, err)
	}
}

func TestEveryLinkResolves(t *testing.T) { checkLinks(t, "..") }

func TestEveryLinkResolvesInAReleaseArchive(t *testing.T) {
	packed := regexp.MustCompile(`git ls-files -z (.*?) \|`).FindStringSubmatch(readPage(t, "../scripts/release"))
	archive := t.TempDir()
	for _, top := range strings.Fields(packed[1]) {
		err := fs.WalkDir(os.DirFS(".."), top, func(path string, entry fs.DirEntry, err error) error {
			if err != nil || entry.Name() == "node_modules" && entry.IsDir() {
				return cmp.Or(err, fs.SkipDir)
			}
			if entry.Type().IsRegular() {
				os.MkdirAll(filepath.Join(archive, filepath.Dir(path)), 0o700)
				writeFile(t, filepath.Join(archive, path), readPage(t, "../"+path))
			}
			return nil
		})
		if err != nil {
			t.Fatal(err)
		}
	}
	checkLinks(t, archive)
}

func TestTheReadmeLinksToEveryPage(t *testing.T) {
	readme := readPage(t, "../README.md")
	reference, _ := fs.Glob(os.DirFS(".."), "docs/*.md")
	guides, _ := fs.Glob(os.DirFS(".."), "docs/guides/*.md")
	for _, page := range slices.Concat(reference, guides) {
		if !strings.Contains(readme, "]("+page+")") {
			t.Errorf("no link to %s", page)
		}
	}
}

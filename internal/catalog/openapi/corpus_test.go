package openapi

import (
	"flag"
	"io/fs"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"toolproxy/internal/route"
)

var (
	corpus     = flag.String("corpus", "", "a folder of OpenAPI and Swagger documents, for TestImportRate")
	sampleSize = flag.Int("sample", 0, "how many of them to draw; 0 takes all")
	sampleSeed = flag.Uint64("sample-seed", 1, "the seed of the draw")
)

// TestImportRate measures how much of a corpus imports. An operation counts
// only if its schema compiles. docs/openapi.md has the commands.
func TestImportRate(t *testing.T) {
	if *corpus == "" {
		t.Skip("no -corpus")
	}
	paths := documentsIn(t, *corpus)
	if *sampleSize > 0 {
		rand.New(rand.NewPCG(*sampleSeed, 0)).Shuffle(len(paths), func(i, j int) { paths[i], paths[j] = paths[j], paths[i] })
		paths = paths[:min(len(paths), *sampleSize)]
	}
	var loaded, imported, skipped int
	for _, path := range paths {
		name, _ := filepath.Rel(*corpus, path)
		document, err := ImportFile(path, route.Reserved{})
		if err != nil {
			t.Logf("%s: %v", name, err)
			continue
		}
		for _, s := range document.Skipped {
			t.Logf("%s: skipped %s: %s", name, s.Operation, s.Reason)
		}
		for _, op := range document.Operations {
			compile(t, op)
		}
		loaded, imported, skipped = loaded+1, imported+len(document.Operations), skipped+len(document.Skipped)
	}
	t.Logf("%d of %d documents loaded; %d of %d operations imported", loaded, len(paths), imported, imported+skipped)
	if imported == 0 || loaded*100 < len(paths)*99 || imported*100 < (imported+skipped)*99 {
		t.Error("under 99%")
	}
}

// documentsIn leaves out names that start with _, such as an index.
func documentsIn(t *testing.T, folder string) (paths []string) {
	err := filepath.WalkDir(folder, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && slices.Contains([]string{".json", ".yaml", ".yml"}, filepath.Ext(path)) && !entry.IsDir() && !strings.HasPrefix(entry.Name(), "_") {
			paths = append(paths, path)
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return paths
}

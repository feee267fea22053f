package openapi

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"toolproxy/internal/route"
)

// splitDocument uses each place where documents put a $ref to another file.
var splitDocument = map[string]string{
	"api.yaml": `
openapi: 3.0.3
paths: {$ref: paths/index.yaml}
components:
  schemas: {$ref: "./my%20schemas/index.json"}
  parameters: {Id: {name: id, in: path, schema: {type: integer}}}`,
	"paths/index.yaml": `
/pets: {$ref: "pets.yaml#/all"}
/pets/{id}: {put: {$ref: save.yaml}}`,
	"paths/pets.yaml": "\ufeffall: {get: {parameters: {$ref: '#/paging'}, responses: {200: {$ref: unread.yaml}}}}\r\npaging: [{name: n, in: query, required: true}]",
	"paths/save.yaml": `
operationId: save
parameters: [$ref: "../api.yaml#/components/parameters/Id"]
requestBody: {content: {application/json: {schema: {$ref: "../api.yaml#/components/schemas/Pet"}}}}`,
	"my schemas/index.json": `{"Pet": {"$ref": "pet.yaml"}}`,
	"my schemas/pet.yaml":   `{properties: {age: {$ref: "#/Age"}, parent: {$ref: pet.yaml}}, Age: {type: integer}}`,
}

func checkSplit(t *testing.T, document *Document, err error) {
	t.Helper()
	if err != nil || len(document.Operations) != 2 {
		t.Fatalf("%v: %+v", err, document)
	}
	list, save := document.Operations[0], document.Operations[1]
	for got, want := range map[string]string{
		call(t, list, `{"n":"1"}`):                               "/pets?n=1",
		call(t, save, `{"id":1,"parent":{"age":2}}`):             `/pets/1 application/json {"parent":{"age":2}}`,
		call(t, save, `{"id":1,"parent":{"parent":{"age":""}}}`): "invalid",
	} {
		if got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func folderOf(t *testing.T, files map[string]string) string {
	dir := t.TempDir()
	for name, text := range files {
		os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o700)
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func TestADocumentSplitOverFiles(t *testing.T) {
	document, err := ImportFile(filepath.Join(folderOf(t, splitDocument), "api.yaml"), route.Reserved{})
	if checkSplit(t, document, err); len(document.Files) != len(splitDocument) {
		t.Errorf("read %q", document.Files)
	}
}

// referringTo is a document with a good operation, and one whose body is the $ref.
func referringTo(ref string) string {
	return `{openapi: 3.0.0, paths: {/good: {get: {}}, ` + post("application/json", `{$ref: '`+ref+`'}`) + `}}`
}

func TestARefStaysInItsFolder(t *testing.T) {
	dir := folderOf(t, map[string]string{"outside.yaml": "{}", "docs-2/a.yaml": "{}", "docs/outside.yaml": "{}", "docs/sub/hop.yaml": "$ref: ../../outside.yaml"})
	outside := filepath.ToSlash(filepath.Join(dir, "outside.yaml"))
	refs := map[string]string{
		"../outside.yaml": "is external", "%2e%2e/outside.yaml": "is external", "sub%2F..%2F..%2Foutside.yaml": "is external", "../docs-2/a.yaml": "is external",
		outside: "is external", "file://" + outside: "is external", "http://a.test/a.yaml": "is external", "sub/hop.yaml": "is external",
		"sub": "not a regular file", "missing.yaml": "cannot be followed", "outside.yaml#/a": "points at nothing",
	}
	if os.Symlink(filepath.Join("..", "outside.yaml"), filepath.Join(dir, "docs", "link.yaml")) == nil {
		refs["link.yaml"] = "escapes"
	}
	for ref, reason := range refs {
		path := filepath.Join(dir, "docs", "api.yaml")
		os.WriteFile(path, []byte(referringTo(ref)), 0o600)
		document, err := ImportFile(path, route.Reserved{})
		if err != nil || len(document.Operations) != 1 || !strings.Contains(document.Skipped[0].Reason, reason) {
			t.Errorf("%s: %v, %+v; want %q", ref, err, document, reason)
		}
	}
}

// site is a Fetcher that makes no connection.
type site func(address *url.URL) (string, error)

func (s site) Get(ctx context.Context, address *url.URL) ([]byte, *url.URL, error) {
	return s.GetPart(ctx, address)
}

func (s site) GetPart(_ context.Context, address *url.URL) ([]byte, *url.URL, error) {
	text, err := s(address)
	return []byte(text), address, err
}

func (s site) imported(t *testing.T) (*Document, error) {
	return ImportURL(t.Context(), &url.URL{Scheme: "https", Host: "a.test", Path: "/v1/api.yaml", RawQuery: "key=secret"}, s, route.Reserved{})
}

type outageError struct{ error }

func (outageError) Temporary() bool { return true }

func TestADocumentSplitOverURLs(t *testing.T) {
	var down error
	fetches := 0
	split := site(func(address *url.URL) (string, error) {
		if fetches++; strings.HasSuffix(address.Path, "pet.yaml") && down != nil {
			return "", down
		}
		return splitDocument[strings.TrimPrefix(address.Path, "/v1/")], nil
	})
	document, err := split.imported(t)
	if checkSplit(t, document, err); fetches != len(splitDocument) {
		t.Errorf("%d fetches", fetches)
	}
	down = errors.New("HTTP 404")
	if document, err := split.imported(t); err != nil || len(document.Operations) != 1 || !strings.Contains(document.Skipped[0].Reason, "HTTP 404") {
		t.Errorf("with a part missing: %v, %+v", err, document)
	}
	down = outageError{errors.New("HTTP 503")}
	if _, err := split.imported(t); !errors.Is(err, down) {
		t.Errorf("with a part down: %v", err)
	}
}

func TestARefStaysAtItsOrigin(t *testing.T) {
	for _, ref := range []string{"https://b.test/a", "//b.test/a", "http://a.test/a", "https://a.test:444/a", "https://a.test@b.test/a", "file:///a"} {
		document, err := site(func(address *url.URL) (string, error) {
			if address.Path != "/v1/api.yaml" {
				t.Errorf("fetched %s", address)
			}
			return referringTo(ref), nil
		}).imported(t)
		if err != nil || len(document.Operations) != 1 || !strings.Contains(document.Skipped[0].Reason, "is external") {
			t.Errorf("%s: %v, %+v", ref, err, document)
		}
	}
}

func TestFilesAreBounded(t *testing.T) {
	for padding, reason := range map[int]string{0: "over 2000 other files", 9 << 20: "over 64 MiB"} {
		fetches := 0
		document, err := site(func(*url.URL) (string, error) {
			if fetches++; fetches == 1 {
				return referringTo("0"), nil
			}
			return fmt.Sprintf(`{"$ref": "%d"}%s`, fetches, strings.Repeat(" ", padding)), nil
		}).imported(t)
		if err != nil || len(document.Operations) != 1 || !strings.Contains(document.Skipped[0].Reason, reason) {
			t.Errorf("after %d fetches: %v, %+v", fetches, err, document)
		}
	}
}

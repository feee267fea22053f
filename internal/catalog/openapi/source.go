package openapi

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"toolproxy/internal/route"
)

// These bound a document together with the files that its $refs name.
const (
	maxFiles         = 2000
	maxDocumentBytes = 64 << 20
	maxFetchTime     = 2 * time.Minute
)

// ImportFile imports a file, whose $refs may name others in its folder or
// below. Its errors leave the path out, as it may have come from a variable.
func ImportFile(path string, reserved route.Reserved) (*Document, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	data, err := readFile(os.DirFS(filepath.Dir(path)), filepath.Base(path))
	if err != nil {
		return nil, fmt.Errorf("cannot read the file: %w", err)
	}
	read := []string{path}
	location := &url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(path), "/")}
	folder := strings.TrimSuffix(location.Path, filepath.Base(path))
	document, err := load(data, reserved, newFiles(location, func(address *url.URL) ([]byte, *url.URL, error) {
		name, inside := strings.CutPrefix(address.Path, folder)
		if address.Scheme != "file" || address.Host != "" || !inside || !filepath.IsLocal(name) {
			return nil, nil, errors.New("it is external to the document's folder")
		}
		read = append(read, filepath.Join(filepath.Dir(path), name))
		root, err := os.OpenRoot(filepath.Dir(path)) // through which no link leads out
		if err != nil {
			return nil, nil, withoutPath(err)
		}
		defer root.Close()
		data, err := readFile(root.FS(), name)
		return data, address, err
	}))
	if err != nil {
		return nil, err
	}
	document.Files = read
	return document, nil
}

func readFile(folder fs.FS, name string) ([]byte, error) {
	if info, err := fs.Stat(folder, name); err == nil && !info.Mode().IsRegular() {
		return nil, errors.New("it is not a regular file") // opening a pipe could wait for ever
	}
	file, err := folder.Open(name)
	if err != nil {
		return nil, withoutPath(err)
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxDocumentBytes+1))
	if len(data) > maxDocumentBytes {
		return nil, fmt.Errorf("it is over %d MiB", maxDocumentBytes>>20)
	}
	return data, withoutPath(err)
}

func withoutPath(err error) error {
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		return failure.Err
	}
	return err
}

// Fetcher gets a file by its URL, and says where redirects led.
type Fetcher interface {
	Get(ctx context.Context, address *url.URL) (data []byte, from *url.URL, err error)
	// GetPart follows no redirect to another origin.
	GetPart(ctx context.Context, address *url.URL) (data []byte, from *url.URL, err error)
}

// temporary is what a Fetcher's error implements if a later try may work.
type temporary interface {
	error
	Temporary() bool
}

// ImportURL imports a document whose $refs may name other URLs at its origin.
// An outage of any of them fails the whole import, wrapping the Fetcher's
// error, so that the caller tries again and does not settle for some tools.
func ImportURL(ctx context.Context, address *url.URL, fetcher Fetcher, reserved route.Reserved) (*Document, error) {
	ctx, cancel := context.WithTimeout(ctx, maxFetchTime)
	defer cancel()
	data, from, err := fetcher.Get(ctx, address)
	if err != nil {
		return nil, fmt.Errorf("cannot fetch the document from %s: %w", address.Host, err)
	}
	var outage error
	document, err := load(data, reserved, newFiles(from, func(part *url.URL) ([]byte, *url.URL, error) {
		if !route.SameOrigin(part, from) {
			return nil, nil, errors.New("it is external to the document's origin")
		}
		if outage != nil {
			return nil, nil, outage
		}
		data, found, err := fetcher.GetPart(ctx, part)
		if failure, ok := errors.AsType[temporary](err); ok && failure.Temporary() {
			outage = fmt.Errorf("cannot fetch a part of the document from %s: %w", from.Host, err)
		}
		return data, found, err
	}))
	if outage != nil {
		return nil, outage
	}
	return document, err
}

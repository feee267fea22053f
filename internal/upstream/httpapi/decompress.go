package httpapi

import (
	"bufio"
	"compress/flate"
	"compress/gzip"
	"compress/zlib"
	"errors"
	"io"
	"net/http"
	"strings"
)

var errEncoding = errors.New("the reply's content encoding could not be decoded")

func contentEncoding(reply *http.Response) string {
	return strings.TrimPrefix(strings.ToLower(reply.Header.Get("Content-Encoding")), "x-")
}

// decompressed returns a reply's body without its content encoding, and its length or -1.
func decompressed(reply *http.Response, source io.Reader) (body io.Reader, length int64, err error) {
	switch contentEncoding(reply) {
	case "gzip":
		g := &gzipReader{source: bufio.NewReader(source)}
		body, err = g, g.nextMember()
	case "deflate":
		body, err = inflate(bufio.NewReader(source))
	case "br", "zstd", "compress":
		err = errEncoding
	default: // none, or a server's slip such as "utf-8"
		return source, reply.ContentLength, nil
	}
	switch {
	case errors.Is(err, io.EOF):
		return http.NoBody, 0, nil
	case errors.Is(err, gzip.ErrHeader), errors.Is(err, zlib.ErrHeader):
		err = errEncoding
	}
	return body, -1, err
}

// gzipReader ignores what follows the last gzip member, such as a line break,
// as browsers do. The standard reader would take that for a cut-off member.
type gzipReader struct {
	source *bufio.Reader
	member gzip.Reader
}

func (g *gzipReader) nextMember() error {
	err := g.member.Reset(g.source)
	g.member.Multistream(false)
	return err
}

func (g *gzipReader) Read(p []byte) (int, error) {
	n, err := g.member.Read(p)
	if !errors.Is(err, io.EOF) {
		return n, err
	}
	next, err := g.source.Peek(1)
	if err != nil {
		return n, err
	}
	if next[0] != 0x1f { // how a member begins
		return n, io.EOF
	}
	return n, g.nextMember()
}

// inflate reads "deflate" with the zlib header that the standard asks for, or
// without it, as many servers send it.
func inflate(source *bufio.Reader) (io.Reader, error) {
	header, err := source.Peek(2)
	if len(header) == 0 {
		return nil, err
	}
	if err == nil && header[0]&0x0f == 8 && (int(header[0])<<8|int(header[1]))%31 == 0 {
		return zlib.NewReader(source)
	}
	return flate.NewReader(source), nil
}

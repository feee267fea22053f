package http1

import "io"

// Body reads a body of known length. Unlike an io.LimitedReader it tells a body
// that broke off from a whole one, and gives io.EOF along with the last bytes.
type Body struct {
	Source io.Reader
	Left   int64
}

func (b *Body) Read(buffer []byte) (int, error) {
	if b.Left == 0 {
		return 0, io.EOF
	}
	n, err := b.Source.Read(buffer[:min(int64(len(buffer)), b.Left)])
	switch b.Left -= int64(n); {
	case b.Left == 0:
		return n, io.EOF
	case err == io.EOF: //nolint:errorlint // readers give it unwrapped
		return n, io.ErrUnexpectedEOF
	}
	return n, err
}

// Close does nothing: the connection's owner deals with what is left.
func (b *Body) Close() error { return nil }

package buffer

import "io"

// Watched is a reader that tells After how each read has ended.
type Watched struct {
	io.Reader
	After func(err error)
}

func (w *Watched) Read(into []byte) (int, error) {
	n, err := w.Reader.Read(into)
	w.After(err)
	return n, err
}

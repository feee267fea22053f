package redact

import (
	"bytes"
	"io"
	"slices"
	"strings"
)

// longestSpelling is the most bytes that an escape takes for one, as in &#x00002f;.
const longestSpelling = 12

// IsEmpty reports whether there is nothing to mask.
func (r *Redactor) IsEmpty() bool { return len(r.known()) == 0 }

// Stream masks text as it is read. It holds back only an end that may be the start of a
// credential. With keepLength, for text whose length has been declared, a mask is as long as what it hides.
func (r *Redactor) Stream(source io.Reader, keepLength bool) io.Reader {
	return &stream{source: source, known: r.known(), keepLength: keepLength}
}

type stream struct {
	source     io.Reader
	known      []*credential
	keepLength bool

	text        []byte // masked
	read, ready int    // text[read:ready] may go on
	err         error
}

func (s *stream) Read(p []byte) (int, error) {
	for s.read == s.ready && s.err == nil && len(p) > 0 {
		var n int
		n, s.err = s.source.Read(p)
		s.text, s.read = append(append(s.text[:0], s.text[s.ready:]...), p[:n]...), 0
		for _, c := range s.known {
			s.text = c.mask(s.text, s.keepLength)
		}
		s.ready = len(s.text)
		if s.err != io.EOF { //nolint:errorlint // a wrapped EOF is a cut-off body
			for _, c := range s.known {
				s.ready = min(s.ready, c.mayStartAt(s.text))
			}
		}
	}
	n := copy(p, s.text[s.read:s.ready])
	if s.read += n; s.read < s.ready {
		return n, nil
	}
	return n, s.err
}

// mayStartAt returns the first place from which the rest of text may be the start of the credential.
func (c *credential) mayStartAt(text []byte) int {
	from := max(0, len(text)-longestSpelling*len(c.secret))
	if !strings.Contains(c.secret, "\n") {
		from += bytes.LastIndexByte(text[from:], '\n') + 1
	}
	for at := from; at < len(text); at++ {
		rest := text[at:]
		if slices.ContainsFunc(c.literals, func(literal []byte) bool { return bytes.HasPrefix(literal, rest) }) || c.mayStartEscaped(rest) {
			return at
		}
	}
	return len(text)
}

// mayStartEscaped goes by what comes before the first character that can be escaped.
func (c *credential) mayStartEscaped(text []byte) bool {
	if c.escaped == nil {
		return false
	}
	plain := strings.IndexFunc(c.secret, getsEscaped)
	return len(text) > plain && string(text[:plain]) == c.secret[:plain] && bytes.IndexByte([]byte{c.secret[plain], '%', '\\', '&', '+'}, text[plain]) >= 0
}

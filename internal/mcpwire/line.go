package mcpwire

import (
	"bufio"
	"bytes"
	"errors"
	"regexp"

	"github.com/go-json-experiment/json/jsontext"

	"toolproxy/internal/textfile"
)

const (
	// edgeBytes is how much of each end of a line is searched for its id.
	edgeBytes = 256
	// maxOverrun is how far past the limit a line may run before it counts as endless.
	maxOverrun = 256 << 20
)

// ErrEndless is the error of a line that has run far past the limit.
var ErrEndless = errors.New("a line has no end")

// Line is one line, without its byte order mark and the space around it.
type Line struct {
	Text    []byte // only the two ends, if it is TooLong
	TooLong bool
}

// ReadLine reads the next line, and never holds much more than limit bytes of
// it. With an error it returns what it had read.
func ReadLine(r *bufio.Reader, limit int64) (line Line, err error) {
	var size int64
	for err = bufio.ErrBufferFull; errors.Is(err, bufio.ErrBufferFull); {
		var piece []byte
		piece, err = r.ReadSlice('\n')
		line.Text, size = append(line.Text, piece...), size+int64(len(bytes.TrimRight(piece, "\r\n")))
		if line.TooLong = size > limit; line.TooLong && len(line.Text) > 2*edgeBytes {
			line.Text = append(line.Text[:edgeBytes], line.Text[len(line.Text)-edgeBytes:]...)
		}
		if size > limit+maxOverrun {
			err = ErrEndless
		}
	}
	line.Text = bytes.TrimSpace(textfile.Decode(line.Text))
	return line, err
}

// A message's id stands before its body or after it, depending on the sender's SDK.
const (
	idMember      = `"id"\s*:\s*(-?\d+|"[^"\\]*")\s*`
	simpleMembers = `(?:"(?:jsonrpc|method)"\s*:\s*"[^"]*"\s*,\s*)*`
)

var (
	idAtStart = regexp.MustCompile(`^[^{]*\{\s*` + simpleMembers + idMember)
	idAtEnd   = regexp.MustCompile(`,\s*` + idMember + `(?:,\s*"(?:jsonrpc|method)"\s*:\s*"[^"]*"\s*)*\}\s*$`)
)

// FindID returns the id of a message that is too long or too broken to decode, or nil.
func FindID(message []byte) jsontext.Value {
	found := idAtStart.FindSubmatch(message[:min(len(message), edgeBytes)])
	if found == nil {
		found = idAtEnd.FindSubmatch(message[max(0, len(message)-edgeBytes):])
	}
	if found == nil {
		return nil
	}
	return found[1]
}

package mcpclient

import (
	"slices"
	"strings"
	"sync"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"toolproxy/internal/classify"
	"toolproxy/internal/redact"
)

// maxLineBytes is how much of a line is looked at. It is far more than is ever
// shown, so that the cut leaves no half of a credential in sight.
const maxLineBytes = 16 << 10

const maxLastLines = 20

// logWords holds a server's own words to a rate that cannot drown the log.
func (c *Client) logWords(level zapcore.Level, what string, text []byte) {
	if !c.pool.logRate.Allow() {
		c.pool.linesDropped.Add(1)
		return
	}
	fields := []zap.Field{zap.String("text", printable(text, c.redactor()))}
	if dropped := c.pool.linesDropped.Swap(0); dropped > 0 {
		fields = append(fields, zap.Int64("lines_dropped", dropped))
	}
	c.log.Log(level, what, fields...)
}

func printable(text []byte, redactor *redact.Redactor) string {
	return classify.OneLine(string(redactor.Bytes(text[:min(len(text), maxLineBytes)])))
}

// lastLines keeps a child's last lines, which often say why it did not start.
type lastLines struct {
	mu    sync.Mutex
	lines [][]byte
}

func (l *lastLines) add(line []byte) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.lines = append(l.lines, slices.Clone(line[:min(len(line), maxLineBytes)]))
	l.lines = l.lines[max(0, len(l.lines)-maxLastLines):]
}

// all returns the lines, masked, with the oldest first.
func (l *lastLines) all(redactor *redact.Redactor) (lines []string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, line := range l.lines {
		lines = append(lines, printable(line, redactor))
	}
	return lines
}

// text returns as many of the newest lines as fit in a failure's detail.
func (l *lastLines) text(redactor *redact.Redactor) string {
	const room = 1500
	text := ""
	for _, line := range slices.Backward(l.all(redactor)) {
		if text != "" && len(text)+len(line) > room {
			break
		}
		text = line + " | " + text
	}
	return strings.TrimSuffix(text, " | ")
}

package mcpclient

import (
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
	"golang.org/x/time/rate"

	"toolproxy/internal/classify"
	"toolproxy/internal/redact"
)

// maxLineBytes is how much of a line is looked at. It is far more than is ever
// shown, so that the cut leaves no half of a credential in sight.
const maxLineBytes = 16 << 10

// serverLog holds a server's own words to a rate that cannot drown the log.
type serverLog struct {
	limiter *rate.Limiter
	dropped atomic.Int64
}

func (c *Client) logWords(level zapcore.Level, what string, text []byte) {
	l := &c.pool.serverLog
	if !l.limiter.Allow() {
		l.dropped.Add(1)
		return
	}
	fields := []zap.Field{zap.String("text", printable(text, c.redactor()))}
	if dropped := l.dropped.Swap(0); dropped > 0 {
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
	lines [20][]byte
	count int
}

func (l *lastLines) add(line []byte) {
	l.mu.Lock()
	defer l.mu.Unlock()
	slot := &l.lines[l.count%len(l.lines)]
	*slot = append((*slot)[:0], line[:min(len(line), maxLineBytes)]...)
	l.count++
}

// all returns the lines, masked, with the oldest first.
func (l *lastLines) all(redactor *redact.Redactor) (lines []string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for i := max(0, l.count-len(l.lines)); i < l.count; i++ {
		lines = append(lines, printable(l.lines[i%len(l.lines)], redactor))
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

// readThrottle slows the reading of lines that nobody asked for, so that a flood
// blocks the child instead of taking a core from the proxy.
type readThrottle struct{ lines int }

func (b *readThrottle) apply() {
	if b.lines++; b.lines%1024 == 0 {
		time.Sleep(5 * time.Millisecond)
	}
}

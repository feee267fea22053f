package fastlane

import (
	"bufio"
	"net/http"
	"strconv"
	"time"

	"golang.org/x/net/http/httpguts"
)

// reply is the lane's http.ResponseWriter. It cannot stream.
type reply struct {
	socket *socket
	writer *bufio.Writer
	body   *requestBody
	header http.Header

	started bool
	unsent  int64 // of the declared length
	closes  bool

	second int64 // when date was made
	date   []byte
}

func (r *reply) reset() {
	clear(r.header)
	r.started = false
}

func (r *reply) Header() http.Header { return r.header }

// SetWriteDeadline is for http.ResponseController.
func (r *reply) SetWriteDeadline(deadline time.Time) error {
	return r.socket.SetWriteDeadline(deadline)
}

func (r *reply) WriteHeader(status int) {
	if r.started {
		return
	}
	r.started = true
	length, err := strconv.ParseInt(r.header.Get("Content-Length"), 10, 64)
	if whole := r.body.skipRest(); !whole || err != nil {
		r.header.Set("Connection", "close")
	}
	r.unsent, r.closes = length, !staysOpen(r.header)

	head := append(r.writer.AvailableBuffer(), "HTTP/1.1 "...)
	head = append(strconv.AppendInt(head, int64(status), 10), ' ')
	head = append(head, http.StatusText(status)...)
	head = append(append(head, "\r\nDate: "...), r.now()...)
	for name, values := range r.header {
		for _, value := range values {
			if httpguts.ValidHeaderFieldValue(value) {
				head = append(append(head, "\r\n"...), name...)
				head = append(append(head, ": "...), value...)
			}
		}
	}
	_, _ = r.writer.Write(append(head, "\r\n\r\n"...)) // the writer keeps its error for Flush
}

func (r *reply) now() []byte {
	if now := time.Now(); now.Unix() != r.second {
		r.second, r.date = now.Unix(), now.UTC().AppendFormat(r.date[:0], http.TimeFormat)
	}
	return r.date
}

func (r *reply) Write(data []byte) (int, error) {
	r.WriteHeader(http.StatusOK)
	r.unsent -= int64(len(data))
	return r.writer.Write(data)
}

// finish sends the rest, and reports whether the connection is fit for another request.
func (r *reply) finish() bool {
	r.WriteHeader(http.StatusOK)
	return r.writer.Flush() == nil && !r.closes && r.unsent == 0
}

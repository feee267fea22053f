package fastlane

import (
	"bufio"
	"errors"
	"net"
	"slices"
)

// socket is a connection as it passes between the server and the lane, with what
// the last of them had read ahead.
type socket struct {
	net.Conn
	ahead []byte
}

// withUnread returns conn with the contents of its reader's buffer put back.
func withUnread(conn net.Conn, reader *bufio.Reader) *socket {
	s, ok := conn.(*socket)
	if !ok {
		s = &socket{Conn: conn}
	}
	buffered, _ := reader.Peek(reader.Buffered())
	s.ahead = slices.Concat(buffered, s.ahead)
	return s
}

func (s *socket) Read(buffer []byte) (int, error) {
	if len(s.ahead) == 0 {
		return s.Conn.Read(buffer)
	}
	n := copy(buffer, s.ahead)
	s.ahead = s.ahead[n:]
	return n, nil
}

// CloseWrite lets net/http end a connection without losing its last reply.
func (s *socket) CloseWrite() error {
	if conn, ok := s.Conn.(interface{ CloseWrite() error }); ok {
		return conn.CloseWrite()
	}
	return errors.ErrUnsupported
}

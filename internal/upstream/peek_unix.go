//go:build unix && !aix

package upstream

import (
	"errors"
	"syscall"
)

// readable reports whether an idle connection has anything to read, which is
// mostly its end. net/http notices that too, but on a busy machine it may hand
// the connection out first.
func readable(socket syscall.Conn) bool {
	raw, err := socket.SyscallConn()
	if err != nil {
		return true
	}
	quiet := false
	err = raw.Control(func(fd uintptr) {
		var one [1]byte
		_, _, err := syscall.Recvfrom(int(fd), one[:], syscall.MSG_PEEK) // Go's sockets never block
		quiet = errors.Is(err, syscall.EAGAIN)
	})
	return err != nil || !quiet
}

//go:build !unix || aix

package upstream

import "syscall"

// readable cannot look ahead here, and leaves it to net/http to notice.
func readable(syscall.Conn) bool { return false }

// Package ports reserves loopback ports for the servers that tests start.
package ports

import (
	"math/rand/v2"
	"net"
	"strconv"
	"testing"
)

// The kernel picks only higher ports for connections and for listeners on port 0.
const first, last = 20000, 32767

// Reserve returns a TCP port on which nothing listens. No other test gets it
// before t ends, however late its server starts and however often it restarts.
func Reserve(t testing.TB) string {
	t.Helper()
	var err error
	for range 100 {
		port := strconv.Itoa(first + rand.IntN(last-first+1))
		if err = claim(t, "127.0.0.1:"+port); err == nil {
			return port
		}
	}
	t.Fatalf("found no free port: %v", err)
	return ""
}

// claim holds the UDP port of the same number, as a lock that the test
// processes of other packages see too.
func claim(t testing.TB, address string) error {
	lock, err := net.ListenPacket("udp", address)
	if err != nil {
		return err
	}
	t.Cleanup(func() { _ = lock.Close() })
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return err
	}
	return listener.Close()
}

package redistest

import (
	"net"
	"strings"
	"testing"

	"toolproxy/internal/testutil/ports"
)

// StartCluster runs a cluster of three primaries, and waits until it has formed.
// If there are args, each node gets its own.
func StartCluster(t testing.TB, args ...[]string) []*Server {
	t.Helper()
	const size, slots = 3, 16384
	var nodes []*Server
	for i := range size {
		var own []string
		if len(args) > 0 {
			own = args[i]
		}
		node := Join(t, nodes, own...)
		node.Do("cluster", "addslotsrange", i*slots/size, (i+1)*slots/size-1)
		nodes = append(nodes, node)
	}
	for _, node := range nodes {
		node.WaitToSay("cluster_state:ok", "cluster", "info")
	}
	return nodes
}

// Join starts a cluster node that has no slots, and introduces it to the others.
func Join(t testing.TB, others []*Server, args ...string) *Server {
	t.Helper()
	bus := ports.Reserve(t)
	node := Start(t, append(args, "--cluster-enabled", "yes", "--cluster-port", bus, "--repl-diskless-sync-delay", "0")...)
	host, port, _ := net.SplitHostPort(node.Addr)
	for _, other := range others {
		other.Do("cluster", "meet", host, port, bus)
	}
	return node
}

// WaitToSay repeats a command until its reply holds the text.
func (s *Server) WaitToSay(text string, command ...any) {
	s.t.Helper()
	WaitFor(s.t, s.Addr+" to say "+text, func() bool {
		reply, _ := s.Do(command...).Text()
		return strings.Contains(reply, text)
	})
}

package upstream

import (
	"net/http"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"
)

// pool is the kept connections to an upstream. A NAT or a firewall can forget
// them all at once, and then each would cost a call its timeout.
type pool struct {
	current atomic.Pointer[http.Transport]
	// replacing keeps one endpoint that hangs from costing all calls a handshake.
	replacing *rate.Limiter
}

func newPool(connections *http.Transport) *pool {
	connections.Proxy = refuseResend
	p := &pool{replacing: rate.NewLimiter(rate.Every(time.Second), 1)}
	p.current.Store(connections)
	return p
}

// replace gives later requests new connections, after a kept one has stayed silent.
// Closing the idle ones would not do, as a busy HTTP/2 connection is never idle.
func (p *pool) replace(silent *http.Transport) {
	if p.current.Load() == silent && p.replacing.Allow() && p.current.CompareAndSwap(silent, silent.Clone()) {
		silent.CloseIdleConnections()
	}
}

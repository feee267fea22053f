package store

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"
	"syscall"

	"github.com/redis/go-redis/v9"
)

// dialTLS returns a dialer for the servers behind a rediss:// URL. The nodes of a
// cluster share a certificate for the URL's host, or each has one for its own address.
func dialTLS(config *tls.Config) func(ctx context.Context, network, address string) (net.Conn, error) {
	own := config.Clone()
	own.ServerName = "" // so it is taken from the address
	asURLsHost := redis.NewDialer(&redis.Options{DialTimeout: commandTimeout, TLSConfig: config})
	asItself := redis.NewDialer(&redis.Options{DialTimeout: commandTimeout, TLSConfig: own})
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := asURLsHost(ctx, network, address)
		if _, otherName := errors.AsType[x509.HostnameError](err); otherName {
			conn, err = asItself(ctx, network, address)
		}
		if err != nil {
			return nil, err
		}
		return checkedConn{conn.(*tls.Conn)}, nil
	}
}

// checkedConn shows go-redis the socket under TLS. Before it uses an idle
// connection it looks there for a close by the server, but only if it can.
type checkedConn struct{ *tls.Conn }

func (c checkedConn) SyscallConn() (syscall.RawConn, error) {
	return c.NetConn().(syscall.Conn).SyscallConn()
}

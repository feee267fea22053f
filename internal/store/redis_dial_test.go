package store

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/zap"

	"toolproxy/internal/testutil/ports"
	"toolproxy/internal/testutil/redistest"
)

// serveTLS returns the arguments with which a server takes TLS on a second port,
// under a new certificate for those hosts, which it adds to roots.
func serveTLS(t *testing.T, roots *x509.CertPool, hosts ...string) []string {
	public, private, _ := ed25519.GenerateKey(rand.Reader)
	template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour)}
	template.Subject.CommonName = rand.Text()
	for _, host := range hosts {
		if ip := net.ParseIP(host); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else {
			template.DNSNames = append(template.DNSNames, host)
		}
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	if err != nil {
		t.Fatal(err)
	}
	key, _ := x509.MarshalPKCS8PrivateKey(private)
	certificate := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})
	roots.AppendCertsFromPEM(certificate)
	file := filepath.Join(t.TempDir(), "server.pem")
	os.WriteFile(file, append(certificate, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})...), 0o600)
	return []string{"--tls-port", ports.Reserve(t), "--tls-cert-file", file, "--tls-key-file", file, "--tls-auth-clients", "no"}
}

func tlsURL(server *redistest.Server, host string) string {
	port, _ := server.Do("config", "get", "tls-port").StringSlice()
	return "rediss://" + host + ":" + port[1]
}

func TestTLS(t *testing.T) {
	t.Parallel()
	roots := x509.NewCertPool()
	server := redistest.Start(t, serveTLS(t, roots, "127.0.0.1")...)
	get(t, connect(t, RedisOptions{URL: tlsURL(server, "127.0.0.1"), RootCAs: roots}), "key")
	for _, o := range []RedisOptions{{URL: tlsURL(server, "127.0.0.1")}, {URL: tlsURL(server, "localhost"), RootCAs: roots}} {
		r, _ := observe(t, o)
		redistest.WaitFor(t, "a certificate error", func() bool { return strings.Contains(r.Status().LastError, "certificate") })
	}
	if _, err := NewRedis(RedisOptions{URL: server.URL(), RootCAs: roots}, zap.NewNop()); err == nil || !strings.Contains(err.Error(), "rediss://") {
		t.Errorf("authorities without TLS give %v", err)
	}
}

func TestNoWriteFailsAfterRedisHasClosedIdleTLSConnections(t *testing.T) {
	t.Parallel()
	roots := x509.NewCertPool()
	server := redistest.Start(t, append(serveTLS(t, roots, "127.0.0.1"), "--timeout", "3")...)
	r := connect(t, RedisOptions{URL: tlsURL(server, "127.0.0.1"), RootCAs: roots})
	const writes = 20
	server.Do("client", "pause", 30) // so that the pool grows
	var filling sync.WaitGroup
	for range writes {
		filling.Go(func() { r.Get(t.Context(), "key") })
	}
	filling.Wait()
	waitUntil(t, r, true)
	server.WaitToSay("connected_clients:2\r", "info", "clients") // the prober, and the one who asks
	for i := range writes {
		if swapped, _, err := r.Swap(t.Context(), fmt.Sprint("key:", i), nil, []byte("x"), time.Hour); !swapped {
			t.Errorf("write %d: %v", i, err)
		}
	}
}

// The nodes give each other's addresses as 127.0.0.1, and the URL says localhost.
func TestAClustersCertificatesMayBeSharedOrEachNodesOwn(t *testing.T) {
	t.Parallel()
	for name, hosts := range map[string][][]string{
		"shared": {{"localhost"}, {"localhost"}, {"localhost"}},
		"own":    {{"localhost", "127.0.0.1"}, {"127.0.0.1"}, {"127.0.0.1"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			roots := x509.NewCertPool()
			var args [][]string
			for _, own := range hosts {
				port := ports.Reserve(t)
				args = append(args, append(serveTLS(t, roots, own...), "--tls-port", port, "--cluster-announce-port", port))
			}
			nodes := redistest.StartCluster(t, args...)
			r := connect(t, RedisOptions{URL: tlsURL(nodes[0], "localhost"), RootCAs: roots})
			for i := range 30 {
				set(t, r, fmt.Sprint(i), "x", time.Hour)
			}
			for _, node := range nodes {
				if held, _ := node.Do("dbsize").Int(); held == 0 {
					t.Errorf("%s holds no key", node.Addr)
				}
			}
		})
	}
}

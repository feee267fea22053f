package config

import (
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
)

const defaultListen = "127.0.0.1:8080"

// ListenAddress returns the address that a config file gives, or else the
// default. It looks at no other key, so it needs none of their variables.
func ListenAddress(path string) string {
	l, root, err := open(path)
	if err != nil {
		return defaultListen
	}
	return readListen(l.tree(takeKeys(root, func(key string) bool { return key == "listen" })).get("listen"))
}

func readListen(v value) string {
	return parseAs(v, defaultListen, "an address such as 127.0.0.1:8080 or :8080", func(address string) (string, bool) {
		_, port, err := net.SplitHostPort(WithHost(address))
		return WithHost(address), err == nil && isPort(port)
	})
}

// WithHost puts a bare port on loopback. Any other address stays as it is.
func WithHost(address string) string {
	if isPort(address) {
		return "127.0.0.1:" + address
	}
	return address
}

func isPort(text string) bool {
	_, err := strconv.ParseUint(text, 10, 16)
	return err == nil
}

// IsLoopback reports whether a host, with or without a port, can only mean this
// machine. Any other name could be one that a web page has pointed here.
func IsLoopback(host string) bool {
	if name, _, err := net.SplitHostPort(host); err == nil {
		host = name
	}
	if address, err := netip.ParseAddr(strings.Trim(host, "[]")); err == nil {
		return address.IsLoopback()
	}
	return strings.EqualFold(strings.TrimSuffix(host, "."), "localhost")
}

// SkipOwnAddress drops each mcpServers entry that points at this proxy, which
// listens on the given address. It would list its own tools again, without end.
func (c *Config) SkipOwnAddress(listen string) {
	host, port, err := net.SplitHostPort(listen)
	c.Upstreams = slices.DeleteFunc(c.Upstreams, func(u *Upstream) bool {
		if err != nil || u.MCP == nil || !u.MCP.Transparent || u.URL == nil || u.URL.Port() != port {
			return false
		}
		name := u.URL.Hostname()
		own := name == host || IsLoopback(name) || net.ParseIP(name).IsUnspecified()
		if own {
			c.Warnings = append(c.Warnings, u.Origin.Mistake("skipped, as it is toolproxy itself"))
		}
		return own
	})
}

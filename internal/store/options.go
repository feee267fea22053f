package store

import (
	"crypto/x509"
	"errors"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/maintnotifications"
)

// DefaultPrefix starts the name of every key, unless RedisOptions gives another.
const DefaultPrefix = "toolproxy:"

// RedisOptions say how to reach Redis or Valkey.
type RedisOptions struct {
	URL     string
	Prefix  string
	RootCAs *x509.CertPool // the authorities to trust; nil means the system's
	Cluster bool           // needed only when the server will not answer INFO
}

// clientOptions are RedisOptions as go-redis takes them.
type clientOptions struct {
	*redis.Options
	sentinel *redis.FailoverOptions // nil unless the URL has a master_name
}

// CheckURL says what is wrong with a store's URL, without quoting any of it.
func CheckURL(address string) error {
	_, err := parseURL(address)
	return err
}

// parseURL drops the parsers' own errors: they quote the URL, and a password
// with a slash in it can turn up in any part.
func parseURL(address string) (clientOptions, error) {
	u, err := url.Parse(strings.TrimSpace(address))
	if err != nil || u.Fragment != "" || strings.Contains(u.RawQuery, "@") {
		return clientOptions{}, errors.New("the store's URL does not parse; check its port, and percent-encode any of / ? # % in its password")
	}
	u.Scheme = strings.Replace(u.Scheme, "valkey", "redis", 1)
	switch {
	case u.Scheme != "redis" && u.Scheme != "rediss" && u.Scheme != "unix":
		return clientOptions{}, errors.New("the store's URL must start with redis://, rediss:// (TLS), valkey://, valkeys:// or unix://")
	case u.Scheme != "unix" && u.Hostname() == "":
		return clientOptions{}, errors.New("the store's URL has no host")
	}
	if u.Query().Has("master_name") {
		return parseSentinelURL(u)
	}
	options, err := redis.ParseURL(u.String())
	if err != nil {
		return clientOptions{}, errors.New("the store's URL has a bad path or query; write redis://user:password@host:port/0, where 0 is the database")
	}
	return clientOptions{Options: options}, nil
}

func parseSentinelURL(u *url.URL) (clientOptions, error) {
	s, err := redis.ParseFailoverURL(u.String())
	if err != nil || s.MasterName == "" || s.ReplicaOnly || s.RouteByLatency || s.RouteRandomly {
		return clientOptions{}, errors.New("the store's URL has a bad path or query; for Sentinel, write redis://:password@host:26379/0?master_name=NAME&addr=host2:26379")
	}
	if !u.Query().Has("password") {
		s.Username, s.Password = s.SentinelUsername, s.SentinelPassword
	}
	options := &redis.Options{Addr: s.SentinelAddrs[0], Username: s.Username, Password: s.Password, TLSConfig: s.TLSConfig, PoolSize: s.PoolSize, ConnMaxIdleTime: s.ConnMaxIdleTime}
	return clientOptions{Options: options, sentinel: s}, nil
}

func (o clientOptions) forSentinel() *redis.FailoverOptions {
	s := *o.sentinel
	s.SentinelAddrs = slices.Clone(s.SentinelAddrs)
	s.MaxRetries, s.DialerRetries, s.PoolSize = o.MaxRetries, o.DialerRetries, o.PoolSize
	s.ContextTimeoutEnabled, s.Protocol, s.DisableIdentity = o.ContextTimeoutEnabled, o.Protocol, o.DisableIdentity
	s.Dialer, s.ConnMaxIdleTime = o.Dialer, o.ConnMaxIdleTime
	return &s
}

func (o clientOptions) passwords() []string {
	if o.sentinel != nil {
		return []string{o.Password, o.sentinel.SentinelPassword}
	}
	return []string{o.Password}
}

func (o RedisOptions) forClient() (clientOptions, error) {
	options, err := parseURL(o.URL)
	if err != nil {
		return clientOptions{}, err
	}
	// A command that is sent again may be applied twice.
	options.MaxRetries, options.DialerRetries = -1, 1
	options.ContextTimeoutEnabled = true
	options.Protocol, options.DisableIdentity = 2, true
	options.MaintNotificationsConfig = &maintnotifications.Config{Mode: maintnotifications.ModeDisabled}
	if options.PoolSize <= 0 {
		options.PoolSize = 64
	}
	// A load balancer may forget an idle connection without closing it.
	if options.ConnMaxIdleTime == 0 {
		options.ConnMaxIdleTime = time.Minute
	}
	if options.TLSConfig != nil {
		options.TLSConfig.RootCAs = o.RootCAs
		options.Dialer = dialTLS(options.Options)
	} else if o.RootCAs != nil {
		return clientOptions{}, errors.New("the store has a ca_file, but its URL does not ask for TLS: start it with rediss://")
	}
	return options, nil
}

package store

import (
	"cmp"
	"crypto/x509"
	"errors"
	"net/url"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/maintnotifications"
)

const defaultPrefix = "toolproxy:"

// RedisOptions say how to reach Redis or Valkey.
type RedisOptions struct {
	URL     string
	Prefix  string         // starts the name of every key
	RootCAs *x509.CertPool // the authorities to trust; nil means the system's
	Cluster bool           // needed only when the server will not answer INFO
}

// CheckURL says what is wrong with a store's URL, without quoting any of it.
func CheckURL(address string) error {
	_, err := parseURL(address)
	return err
}

// parseURL drops the parsers' own errors: they quote the URL, and a password
// with a slash in it can turn up in any part.
func parseURL(address string) (*redis.UniversalOptions, error) {
	u, err := url.Parse(strings.TrimSpace(address))
	if err != nil || u.Fragment != "" || strings.Contains(u.RawQuery, "@") {
		return nil, errors.New("the store's URL does not parse; check its port, and percent-encode any of / ? # % in its password")
	}
	u.Scheme = strings.Replace(u.Scheme, "valkey", "redis", 1)
	switch {
	case u.Scheme != "redis" && u.Scheme != "rediss" && u.Scheme != "unix":
		return nil, errors.New("the store's URL must start with redis://, rediss:// (TLS), valkey://, valkeys:// or unix://")
	case u.Scheme != "unix" && u.Hostname() == "":
		return nil, errors.New("the store's URL has no host")
	case u.Query().Has("master_name"):
		return parseSentinelURL(u)
	}
	o, err := redis.ParseURL(u.String())
	if err != nil {
		return nil, errors.New("the store's URL has a bad path or query; write redis://user:password@host:port/0, where 0 is the database")
	}
	return &redis.UniversalOptions{
		Addrs: []string{o.Addr}, DB: o.DB, Username: o.Username, Password: o.Password, TLSConfig: o.TLSConfig,
		ClientName: o.ClientName, PoolSize: o.PoolSize, ConnMaxIdleTime: o.ConnMaxIdleTime, ConnMaxLifetime: o.ConnMaxLifetime,
	}, nil
}

func parseSentinelURL(u *url.URL) (*redis.UniversalOptions, error) {
	o, err := redis.ParseFailoverURL(u.String())
	if err != nil || o.MasterName == "" || o.ReplicaOnly || o.RouteByLatency || o.RouteRandomly {
		return nil, errors.New("the store's URL has a bad path or query; for Sentinel, write redis://:password@host:26379/0?master_name=NAME&addr=host2:26379")
	}
	if !u.Query().Has("password") {
		o.Username, o.Password = o.SentinelUsername, o.SentinelPassword
	}
	return &redis.UniversalOptions{
		MasterName: o.MasterName, SentinelUsername: o.SentinelUsername, SentinelPassword: o.SentinelPassword,
		Addrs: o.SentinelAddrs, DB: o.DB, Username: o.Username, Password: o.Password, TLSConfig: o.TLSConfig,
		ClientName: o.ClientName, PoolSize: o.PoolSize, ConnMaxIdleTime: o.ConnMaxIdleTime, ConnMaxLifetime: o.ConnMaxLifetime,
	}, nil
}

func (o RedisOptions) forClient() (*redis.UniversalOptions, error) {
	options, err := parseURL(o.URL)
	if err != nil {
		return nil, err
	}
	options.IsClusterMode = o.Cluster && options.MasterName == ""
	// A command that is sent again may be applied twice.
	options.MaxRetries, options.DialerRetries = -1, 1
	options.ContextTimeoutEnabled = true
	options.Protocol, options.DisableIdentity = 2, true
	options.MaintNotificationsConfig = &maintnotifications.Config{Mode: maintnotifications.ModeDisabled}
	options.PoolSize = cmp.Or(max(options.PoolSize, 0), 64)
	// A load balancer may forget an idle connection without closing it.
	options.ConnMaxIdleTime = cmp.Or(options.ConnMaxIdleTime, time.Minute)
	if options.TLSConfig != nil {
		options.TLSConfig.RootCAs = o.RootCAs
		options.Dialer = dialTLS(options.TLSConfig)
	} else if o.RootCAs != nil {
		return nil, errors.New("the store has a ca_file, but its URL does not ask for TLS: start it with rediss://")
	}
	return options, nil
}

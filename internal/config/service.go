package config

import (
	"cmp"
	"crypto/x509"
	"net"
	"net/url"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"toolproxy/internal/store"
	"toolproxy/internal/textfile"
)

const (
	defaultListen = "127.0.0.1:8080"
	maxCABytes    = 4 << 20
)

// Limits bounds what callers and upstreams can make the proxy hold.
type Limits struct {
	MaxRequestBytes       int64
	MaxJSONDepth          int
	MaxBatchCalls         int
	MaxReplyBytes         int64 // after decompression
	MaxIDBytes            int
	MaxSessions           int
	SessionIdle           time.Duration
	MaxQueue              int // calls waiting for one upstream
	MaxCacheBytes         int64
	MaxKeysPerClient      int   // idempotency keys
	MaxKeyBytesPerClient  int64 // the replies stored under them
	MaxKeptBytes          int64 // kept results, and the outcomes of pending calls
	MaxKeptBytesPerClient int64
	MaxPendingCalls       int   // of one client
	MaxBufferedBytes      int64 // all request and reply bodies held at one time
	MaxLocalTools         int   // names that metrics and /debug show
	MaxConnections        int
	MaxMCPChildren        int // of one upstream, for one client
	MaxMCPConnections     int // likewise, to a server with a URL
	MCPIdle               time.Duration
	RequestTimeout        time.Duration // for a client to send its request, or to take its reply
}

// DefaultLimits returns the limits of a config that sets none.
func DefaultLimits() Limits { return readLimits(value{}) }

func readLimits(v value) Limits {
	v.checkKeys(limitsKeys)
	sessionIdle := v.get("session_idle").duration(time.Hour)
	return Limits{
		MaxRequestBytes:       v.get("max_request_bytes").bytes(4 << 20),
		MaxJSONDepth:          v.get("max_json_depth").count(64),
		MaxBatchCalls:         v.get("max_batch_calls").count(128),
		MaxReplyBytes:         v.get("max_reply_bytes").bytes(16 << 20),
		MaxIDBytes:            v.get("max_id_bytes").smallBytes(256),
		MaxSessions:           v.get("max_sessions").count(100_000),
		SessionIdle:           sessionIdle,
		MaxQueue:              v.get("max_queue").count(10_000),
		MaxCacheBytes:         v.get("max_cache_bytes").bytes(64 << 20),
		MaxKeysPerClient:      v.get("max_keys_per_client").count(100_000),
		MaxKeyBytesPerClient:  v.get("max_key_bytes_per_client").bytes(64 << 20),
		MaxKeptBytes:          v.get("max_kept_bytes").bytes(256 << 20),
		MaxKeptBytesPerClient: v.get("max_kept_bytes_per_client").bytes(64 << 20),
		MaxPendingCalls:       v.get("max_pending_calls").count(100),
		MaxBufferedBytes:      v.get("max_buffered_bytes").bytes(128 << 20),
		MaxLocalTools:         v.get("max_local_tools").count(200),
		MaxConnections:        v.get("max_connections").count(20_000),
		MaxMCPChildren:        v.get("max_mcp_children").count(50),
		MaxMCPConnections:     v.get("max_mcp_connections").count(1000),
		MCPIdle:               v.get("mcp_idle").duration(sessionIdle),
		RequestTimeout:        v.get("request_timeout").duration(10 * time.Second),
	}
}

// ListenAddress returns the address that a config file gives, or else the
// default. It looks at no other key, so it needs none of their variables.
func ListenAddress(path string) string {
	l := newLoader(filepath.Dir(path))
	data, _ := readFile(path, maxConfigBytes) // a missing file gives no address, like an empty one
	root := l.parse(data)
	if root == nil {
		return defaultListen
	}
	top := value{Value: l.tree(takeKeys(root, func(key string) bool { return key == "listen" })), loader: l}
	return readListen(top.get("listen"))
}

func readListen(v value) string {
	return parseAs(v, defaultListen, "an address such as 127.0.0.1:8080 or :8080", func(address string) (string, bool) {
		if !strings.Contains(address, ":") {
			address = "127.0.0.1:" + address // a bare port
		}
		_, port, err := net.SplitHostPort(address)
		return address, err == nil && isPort(port)
	})
}

func isPort(text string) bool {
	_, err := strconv.ParseUint(text, 10, 16)
	return err == nil
}

// StoreFile is an embedded database, for one replica.
type StoreFile struct {
	Path     string
	MaxBytes int64
}

// readStore takes an empty url or file for none, so that ${REDIS_URL:-} can
// stand for "Redis, if there is one".
func (c *Config) readStore(v value) {
	address, file := v, v.get("file")
	if v.is(mapping) {
		address = v.checkKeys(storeKeys).get("url")
		if !address.given() && !file.given() {
			v.fail("url or file is missing")
		}
	}
	redis := store.RedisOptions{URL: strings.TrimSpace(address.noteSecrets().textOrEmpty()), Prefix: v.get("prefix").textOrEmpty(), Cluster: v.get("cluster").boolean()}
	redis.RootCAs, _ = readCA(v.get("ca_file"))
	path, maxBytes := strings.TrimSpace(file.textOrEmpty()), v.get("max_bytes").bytes(1<<30)
	switch hasRedis := redis.URL != "" && !address.says("memory"); {
	case hasRedis && path != "":
		file.fail("a store is either a url or a file; keep one")
	case hasRedis:
		if err := store.CheckURL(redis.URL); err != nil {
			address.fail("%v", err)
		} else if parsed, err := url.Parse(redis.URL); err == nil {
			v.loader.keepSecret(parsed.Query().Get("password")) // as Sentinel's URLs have it
		}
		c.Store = redis
	case path != "":
		c.StoreFile = StoreFile{Path: v.loader.resolve(path), MaxBytes: maxBytes}
	}
}

// readCA returns the system's certificate authorities with those of the file
// that v names, and the file's text.
func readCA(v value) (*x509.CertPool, string) {
	path, ok := v.scalar()
	if !ok {
		return nil, ""
	}
	data, err := v.loader.read(path, maxCABytes)
	if err != nil {
		v.fail("cannot read %.200q: %v", v.Written(), err)
		return nil, ""
	}
	system, _ := x509.SystemCertPool() // a system without any is no reason to refuse the file's
	pool, text := cmp.Or(system, x509.NewCertPool()), string(textfile.Decode(data))
	if !pool.AppendCertsFromPEM([]byte(text)) {
		v.fail("%.200q holds no PEM certificate", v.Written())
	}
	return pool, text
}

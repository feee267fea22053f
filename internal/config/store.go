package config

import (
	"net/url"
	"strings"

	"toolproxy/internal/store"
)

// StoreFile is an embedded database, for one replica.
type StoreFile struct {
	Path     string
	MaxBytes int64
}

// readStore takes an empty url or file for none, so that ${REDIS_URL:-} can
// stand for "Redis, if there is one".
func (c *Config) readStore(v value) {
	address, file := v, v.get("file")
	if v.Is(mapping) {
		address = v.checkKeys(storeKeys).get("url")
		if !address.given() && !file.given() {
			v.fail("url or file is missing")
		}
	}
	redis := store.RedisOptions{URL: strings.TrimSpace(address.noteSecrets().textOrEmpty()), Prefix: v.get("prefix").textOrEmpty(), Cluster: v.get("cluster").boolean(false)}
	redis.RootCAs, _ = readCA(v.get("ca_file"))
	path, maxBytes := strings.TrimSpace(file.textOrEmpty()), v.get("max_bytes").bytes(1<<30)
	switch hasRedis := redis.URL != "" && !address.says("memory"); {
	case hasRedis && path != "":
		file.fail("a store is either a url or a file; keep one")
	case hasRedis:
		address.check(store.CheckURL(redis.URL))
		if parsed, err := url.Parse(redis.URL); err == nil {
			v.loader.keepSecret(parsed.Query().Get("password")) // as Sentinel's URLs have it
		}
		c.Store = redis
	case path != "":
		c.StoreFile = StoreFile{Path: v.loader.resolve(path), MaxBytes: maxBytes}
	}
}

package config

import (
	"os"
	"strings"
	"unicode"

	"toolproxy/internal/redact"
	"toolproxy/internal/tool"
)

// KeyVariable gives one admin client, which goes by the same name.
const KeyVariable = "TOOLPROXY_API_KEY"

// Client is a caller and the key by which it is known.
type Client struct {
	tool.Client
	Key Secret
}

func (c *Config) readClients(all value) {
	owners := map[Secret]string{}
	for name, v := range all.named() {
		v.checkKeys(clientKeys)
		key := v.require("key")
		client := Client{tool.Client{Name: name, Tools: v.get("tools").globs(), Admin: v.get("admin").boolean(false)}, key.secret()}
		if owner, taken := owners[client.Key]; taken && client.Key != "" {
			key.fail("the client %q has the same key; each client needs its own", owner)
		}
		if name == KeyVariable {
			v.fail("this name is kept for the client of $%s", KeyVariable)
		}
		if strings.ContainsRune(name, 0) {
			v.fail("a client's name cannot hold a NUL")
		}
		checkKey(key, client.Key)
		owners[client.Key] = name
		c.Clients = append(c.Clients, client)
		for _, glob := range client.Tools {
			c.ToolGlobs = append(c.ToolGlobs, Reference{Name: glob, Origin: v.get("tools").origin})
		}
	}
	key := Secret(strings.TrimSpace(os.Getenv(KeyVariable)))
	// If a client in the file has the same key, the file decides what that key may do.
	if _, taken := owners[key]; key != "" && !taken {
		all.loader.keepSecret(string(key))
		checkKey(value{origin: Origin{Path: "$" + KeyVariable}, loader: all.loader}, key)
		c.Clients = append(c.Clients, Client{tool.Client{Name: KeyVariable, Admin: true}, key})
	}
}

func checkKey(v value, key Secret) {
	if strings.ContainsFunc(string(key), unicode.IsControl) {
		v.fail("it holds a line break or a control character, which no header can carry")
	} else if key != "" && len(key) < redact.MinLength {
		v.warn("a key under %d characters is easy to guess, and is not masked in results", redact.MinLength)
	}
}

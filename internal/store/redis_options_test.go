package store

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"toolproxy/internal/testutil/redistest"
)

func observe(t *testing.T, o RedisOptions) (*Redis, *observer.ObservedLogs) {
	t.Helper()
	core, logs := observer.New(zap.DebugLevel)
	r, err := NewRedis(o, zap.New(core))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(r.Close)
	return r, logs
}

func TestCheckURL(t *testing.T) {
	for url, says := range map[string]string{
		"redis://localhost":                   "",
		" REDIS://localhost:6379/2\r\n":       "",
		"valkeys://user:hunter%2F2@[::1]:1/0": "",
		"unix:///run/redis.sock?db=1":         "",
		"":                                    "must start with",
		"localhost:6379":                      "must start with",
		"http://:hunter2@host":                "must start with",
		"redis://:hunter2@":                   "no host",
		"redis://:hunter/2@host":              "percent-encode",
		"redis://:hunter%2@host":              "percent-encode",
		"redis://user:1#hunter@host":          "percent-encode",
		"redis://user:1?hunter@host":          "percent-encode",
		"redis://user:1/hunter@host":          "bad path",
		"redis://:hunter2@a:26379/1?master_name=m&addr=b:26379": "",
		"redis://:hunter2@a:26379?master_name=m&addr=hunter":    "for Sentinel",
		"redis://a:26379?master_name=m&replica_only=true":       "for Sentinel",
		"redis://host?hunter=2":                                 "bad path or query",
	} {
		err := CheckURL(url)
		if text := fmt.Sprint(err); (err == nil) != (says == "") || !strings.Contains(text, says) || strings.Contains(text, "hunter") {
			t.Errorf("CheckURL(%q) = %v, want %q", url, err, says)
		}
	}
}

func TestPasswords(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t, "--requirepass", "hunter/2",
		"--user", "proxy", "on", ">hunter3", "~toolproxy:*", "+get", "+set", "+del", "+eval")
	for _, login := range []string{":hunter%2F2", "proxy:hunter3"} {
		r := connect(t, RedisOptions{URL: "redis://" + login + "@" + server.Addr})
		if swapped, _, err := r.Swap(t.Context(), login, nil, []byte("x"), 1e9); !swapped {
			t.Errorf("%s: %v", login, err)
		}
	}

	echoes := redistest.Start(t, "--rename-command", "auth", "", "--rename-command", "hello", "")
	for address, says := range map[string]string{
		":hunter4@" + server.Addr: "WRONGPASS",
		server.Addr:               "NOAUTH",
		":hunter" + strings.Repeat("5", 200) + "@" + echoes.Addr: "unknown command",
	} {
		r, logs := observe(t, RedisOptions{URL: "redis://" + address})
		redistest.WaitFor(t, "a third try", func() bool { return r.Status().Errors >= 3 })
		shown := fmt.Sprint(r.Status(), logs.All()[0].ContextMap())
		if r.Status().Up || logs.Len() != 1 || !strings.Contains(shown, says) || strings.Contains(shown, "hunter") {
			t.Errorf("want one log line, with %s and no password; got %d: %s", says, logs.Len(), shown)
		}
	}
}

func TestTheDocumentedUserCanUseAnyDatabase(t *testing.T) {
	t.Parallel()
	page, _ := os.ReadFile("../../docs/scaling.md")
	_, rules, _ := strings.Cut(string(page), "ACL SETUSER toolproxy on >PASSWORD ")
	rules, _, _ = strings.Cut(rules, "\n")
	server := redistest.Start(t, append([]string{"--appendonly", "yes", "--user", "toolproxy", "on", ">secret"}, strings.Fields(rules)...)...)
	one := connect(t, RedisOptions{URL: "redis://toolproxy:secret@" + server.Addr + "/1"})
	two := connect(t, RedisOptions{URL: "redis://toolproxy:secret@" + server.Addr + "/2"})
	if set(t, one, "key", "x", time.Hour); get(t, one, "key") == nil || get(t, two, "key") != nil || len(one.Status().Warnings) > 0 {
		t.Errorf("the databases are not apart, or %+v", one.Status())
	}
}

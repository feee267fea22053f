package config

import (
	"fmt"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
)

func TestWhatCountsAsACredential(t *testing.T) {
	const token = "sk-4f9a8b7c6d"
	base := func(url string) string { return "upstreams: {a: {url: '" + url + "', tools: {}}}" }
	child := func(keys string) string { return "upstreams: {a: {mcp: {command: x, " + keys + "}}}" }
	dir := t.TempDir()
	for _, c := range []struct {
		text, variable string
		want           []string
	}{
		{withUpstream("headers: {x-key: '${V}'}"), token + "\n", []string{token}},
		{withUpstream("headers: {x-key: '${file:key}'}"), "", []string{"from-a-file"}},
		{withUpstream("headers: {authorization: 'Bearer ${V}'}"), token, []string{token}},
		{withUpstream("headers: {authorization: '${V}'}"), "Bearer " + token, []string{"Bearer " + token, token}},
		{withUpstream("headers: {authorization: Basic bWU6bG9uZy1wYXNzd29yZA==}"), "", []string{"bWU6bG9uZy1wYXNzd29yZA==", "long-password"}},
		{withUpstream("query: {key: ['${V}']}"), token, []string{token}},
		{withUpstream("oauth2: {token_url: 'http://localhost', client_id: id, client_secret: in-the-file}"), "", []string{"aWQ6aW4tdGhlLWZpbGU=", "in-the-file"}},
		{"clients: {a: {key: in-the-file}}", "", []string{"in-the-file"}},
		{"store: ${V}", "redis://default:" + token + "@redis.internal:6379/0", []string{token}},
		{"store: {url: 'redis://:in-the-file@redis.internal'}", "", []string{"in-the-file"}},
		{base("https://example.com/bot${V}"), "plainwords", []string{"plainwords"}},
		{base("${V}"), "https://hooks.example.com/services/v1beta1/" + token + "?key=a%2Fb-12345", []string{"a%2Fb-12345", "a/b-12345", token}},
		{base("https://${V}@example.com"), token, []string{"c2stNGY5YThiN2M2ZDo=", token}},
		{"upstreams: {a: {mcp: {url: 'https://example.com/mcp?key=${V}'}}}", token, []string{token}},
		{withTool("path: '/bot${V}/send'"), token, []string{token}},
		{withTool("path: /, fixed_arguments: {auth: {key: '${V}'}}"), token, []string{token}},
		{withTool("path: /, default_arguments: {key: '${V}'}"), token, []string{token}},
		{child("env: {KEY: '${V}'}"), "/k9Zr/x7Qw+abc", []string{"/k9Zr/x7Qw+abc"}},
		{child("args: ['--key=${V}']"), token, []string{token}},
		{child("args: ['${V}']"), "postgres://postgres:" + token + "@db.internal/customers", []string{token}},
		{"x-key: &key ${V}\n" + withUpstream("headers: {a: *key}"), token, []string{token}},

		{base("${V}"), "https://api.example.com:8443/services/v1beta1/2024-01-01", nil},
		{base("https://${V}/v1"), "api.example.com:8443", nil},
		{base("https://example.com${V}"), "/services/search", nil},
		{withUpstream("headers: {referer: '${V}', accept: application/json}"), "https://www.example.com/", nil},
		{withUpstream("headers: {x-key: '${UNSET_ONE:-in-the-file}'}"), "", nil},
		{withUpstream("headers: {x-key: '${V}'}"), "short", nil},
		{"listen: ${V}", "127.0.0.1:9000", nil},
		{withTool("path: /, timeout: '${V}', description: '${V}'"), "10000000ms", nil},
		{child("args: ['${V}'], env: {DB: '${V}/new.db'}"), dir, nil},
		{child("env: {DB: '${V}'}"), dir + "/new.db", nil},
	} {
		t.Setenv("V", c.variable)
		equal(t, c.text+" with "+c.variable, mustParse(t, c.text, "key", "from-a-file\n").Secrets, c.want)
	}
}

func TestMistakesQuoteNoCredential(t *testing.T) {
	const token = "sk-4f9a8b7c6d"
	t.Setenv("V", token)
	for _, text := range []string{
		withUpstream("timeout: ${V}"), withUpstream("ca_file: ${V}"), withUpstream("headers: " + token),
		withUpstream(`headers: {a: "` + token + `\nb"}`), withUpstream("headers: {x-key:" + token + "}"), withUpstream("query: {key=" + token + "}"),
		withTool("path: '/${V}/{'"),
		"upstreams: {a: {url: 'ftp://me:" + token + "@host', tools: {}}}", "upstreams: {a: {url: 'http://me:" + token + "/@host', tools: {}}}",
		"store: redis://:" + token + "@host:port", "clients: {a: " + token + "}", "clients: {a: {key:" + token + "}}", "clients: {a: {key: *" + token + "}}",
		"clients: {a: {key: " + token + "}, b: {key: " + token + "}}", "upstreams: {a: {mcp: {command: x, env: {KEY=" + token + "}}}}",
	} {
		if got := mistakesOf(t, text).Error(); strings.Contains(got, token) {
			t.Errorf("in:\n%s\ngot: %s", text, got)
		}
	}
}

func TestASecretPrintsMasked(t *testing.T) {
	client := Client{Key: "hunter2hunter2"}
	encoded, _ := json.Marshal(client)
	if got := fmt.Sprintf("%v %+[1]v %#[1]v %q %s", client, client.Key, encoded); strings.Contains(got, "hunter2") {
		t.Error(got)
	}
}

func TestAClientsFileAndWrapMaskCredentialsWhereverTheyStand(t *testing.T) {
	const token = "sk-4f9a8b7c6d"
	t.Setenv("V", token)
	t.Setenv("PROGRAM", "python3.11")
	equal(t, "in a whole command line", mustParse(t, withServer(`"command": "${PROGRAM} server.py --key ${V}"`)).Secrets, []string{token})

	dir := t.TempDir()
	envFile := "API_KEY=" + token + "\nTITLE=The name of the shop\nTOKEN_FILE=" + dir + "\nDB=postgres://me:long-password@db/shop\n"
	equal(t, "in an envFile", mustParse(t, withServer(`"command": "x", "envFile": ".env"`), ".env", envFile).Secrets, []string{"long-password", token})

	const address = "https://mcp.example.com/mcp?region=eu-central-1&apiKey=" + token
	equal(t, "in an entry's URL", mustParse(t, withServer(`"url": "`+address+`"`)).Secrets, []string{token})
	wrapped, _ := Wrapped{Command: []string{address}}.Config()
	equal(t, "in wrap's URL", wrapped.Secrets, []string{token})
}

func TestACallersHeaderIsRefusedWhereAnAliasCarriesIt(t *testing.T) {
	const upstream = "upstreams:\n  a:\n    url: http://localhost:1\n    headers: &h {Authorization: 'token ${header:X-Token}'}\n"
	equal(t, "on the upstream", mustParse(t, upstream+"    tools: {}").CallerHeaders, []string{"X-Token"})
	for _, keys := range []string{"headers: {<<: *h, Accept: text/plain}", "fixed_arguments: *h", "description: '${header:X-Token}'"} {
		contains(t, mistakesOf(t, upstream+"    tools: {t: {path: /, "+keys+"}}").Error(), "works only in an upstream's headers")
	}
}

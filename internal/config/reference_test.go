package config

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

const schemaFile = "../../api/config.schema.json"

type definition struct {
	Description string                `json:"description"`
	Default     jsontext.Value        `json:"default"`
	Ref         string                `json:"$ref"`
	Properties  map[string]definition `json:"properties"`
	Defs        map[string]definition `json:"$defs"`
}

func read(t testing.TB, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

// places has each section's definition in the schema, and a config in which %s
// stands for one more key of that section.
var places = map[string]struct {
	section
	config string
}{
	"":                {topKeys, "%s"},
	"defaults":        {defaultsKeys, smallest + "defaults: {%s}"},
	"upstream":        {upstreamKeys, "upstreams: {a: {<<: {url: 'http://localhost:1', tools: {}}, %s}}"},
	"tool":            {toolKeys, withTool("<<: {path: /}, %s")},
	"local_tool":      {localToolKeys, "local_tools: {a: {%s}}"},
	"client":          {clientKeys, "clients: {a: {<<: {key: 12345678}, %s}}"},
	"store":           {storeKeys, "store: {<<: {url: 'redis://localhost'}, %s}"},
	"mcp":             {mcpKeys, "upstreams: {a: {mcp: {<<: {command: x}, %s}}}"},
	"oauth2":          {oauth2Keys, withUpstream("oauth2: {<<: {token_url: 'http://localhost:1', client_id: a, client_secret: b}, %s}")},
	"confirm":         {confirmKeys, withTool("path: /, method: POST, effect: write, confirm: {<<: {tool: a, found: .}, %s}")},
	"retry_settings":  {retryKeys, withUpstream("retry: {%s}")},
	"repair_settings": {repairKeys, withUpstream("repair: {%s}")},
	"cache_settings":  {cacheKeys, withUpstream("cache: {%s}")},
	"breaker":         {breakerKeys, withUpstream("breaker: {%s}")},
	"rule":            {ruleKeys, withUpstream("errors: [{<<: {when: ., type: ok}, %s}]")},
	"limits":          {limitsKeys, "limits: {%s}"},
}

func TestTheSchemaHasTheKeysAndDefaultsOfTheCode(t *testing.T) {
	var root definition
	if err := json.Unmarshal([]byte(read(t, schemaFile)), &root); err != nil {
		t.Fatal(err)
	}
	equal(t, "sections", len(places), len(sections))
	root.Defs[""] = root
	for name, place := range places {
		equal(t, "keys "+place.where, sortedKeys(root.Defs[name].Properties), slices.Sorted(slices.Values(place.keys)))
	}
	for name, d := range root.Defs {
		for key, property := range d.Properties {
			target := root.Defs[strings.TrimPrefix(property.Ref, "#/$defs/")]
			if property.Description == "" && (property.Ref == "" || target.Description == "") {
				t.Errorf("%s.%s has no description", name, key)
			}
			if property.Default == nil {
				property.Default = target.Default
			}
			if place, ok := places[name]; !ok {
				t.Errorf("the code has no section for %s", name)
			} else if property.Default != nil {
				stated := mustParse(t, fmt.Sprintf(place.config, key+": "+string(property.Default)))
				for _, e := range toolsOf(stated) {
					delete(e.keys, key) // where it stands is all that may differ
				}
				equal(t, "with the schema's default for "+key, stated, mustParse(t, fmt.Sprintf(place.config, "<<: {}")))
			}
		}
	}
}

func TestEveryKeyIsRead(t *testing.T) {
	for _, place := range places {
		for _, key := range place.keys {
			if key != "$schema" {
				contains(t, mistakesOf(t, fmt.Sprintf(place.config, key+": [[]]")).Error(), key)
			}
		}
	}
}

func TestTheManualHasEveryKey(t *testing.T) {
	manual := read(t, "../../docs/configuration.md")
	for _, s := range sections {
		for _, key := range s.keys {
			if !regexp.MustCompile("[`.]" + regexp.QuoteMeta(key) + "[`.]").MatchString(manual) {
				t.Errorf("docs/configuration.md lacks the key %s %s", key, s.where)
			}
		}
	}
}

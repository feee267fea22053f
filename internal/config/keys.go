package config

import (
	"fmt"
	"slices"
	"strings"
)

// section is a kind of map in the file, with the keys that it may have.
// api/config.schema.json lists the same keys, and a test compares the two.
type section struct {
	where string
	keys  []string
}

func newSection(where string, keys ...string) section {
	return section{where, strings.Fields(strings.Join(keys, " "))}
}

const (
	policyKeys = "timeout deadline retry repair effect idempotency_header errors max_result_bytes cache fallback hedge_after validate keep_results respond_within"
	// requestKeys describe the request of a hand-written tool.
	requestKeys = "method path body body_argument query_arguments header_arguments file_arguments"
	// sharedKeys are the policy keys that all the tools of an upstream share.
	sharedKeys = "breaker rate_limit shared_rate_limit max_concurrency tool_search isolate"
)

// ownKeys are the top-level keys that no MCP client's file has.
var ownKeys = strings.Fields("listen store clients limits defaults upstreams local_tools $schema")

var (
	topKeys       = newSection("at the top level", strings.Join(ownKeys, " "), "mcpServers servers")
	defaultsKeys  = newSection("in defaults", policyKeys, sharedKeys)
	upstreamKeys  = newSection("on an upstream", "url headers query oauth2 ca_file mcp openapi include exclude prefix passthrough tools select result_headers", policyKeys, sharedKeys)
	toolKeys      = newSection("on a tool", "description input_schema default_arguments fixed_arguments headers keep_slashes select result_headers listed confirm", requestKeys, policyKeys)
	localToolKeys = newSection("on a local tool", "repair")
	clientKeys    = newSection("on a client", "key tools admin")
	storeKeys     = newSection("under store", "url prefix ca_file cluster file max_bytes")
	mcpKeys       = newSection("under mcp", "command args env url")
	oauth2Keys    = newSection("under oauth2", "token_url client_id client_secret scopes params")
	confirmKeys   = newSection("under confirm", "tool arguments found")
	retryKeys     = newSection("under retry", "max_attempts base_delay max_delay")
	repairKeys    = newSection("under repair", "mode max_retries cooldown note ignore")
	cacheKeys     = newSection("under cache", "ttl stale")
	breakerKeys   = newSection("under breaker", "failure_threshold reset_timeout")
	ruleKeys      = newSection("in a rule under errors", "when type")
	limitsKeys    = newSection("under limits",
		"max_request_bytes max_json_depth max_batch_calls max_reply_bytes max_id_bytes max_sessions session_idle max_queue",
		"max_cache_bytes max_keys_per_client max_key_bytes_per_client max_buffered_bytes max_local_tools max_connections request_timeout",
		"max_kept_bytes max_kept_bytes_per_client max_pending_calls max_mcp_children max_mcp_connections mcp_idle")

	sections = []section{
		topKeys, defaultsKeys, upstreamKeys, toolKeys, localToolKeys, clientKeys, storeKeys, mcpKeys,
		oauth2Keys, confirmKeys, retryKeys, repairKeys, cacheKeys, breakerKeys, ruleKeys, limitsKeys,
	}
)

// otherNames holds what other programs call our keys.
var otherNames = map[string]string{
	"base_url": "url", "endpoint": "url", "port": "listen", "redis": "store",
	"parameters": "input_schema", "schema": "input_schema", "spec": "openapi", "jq": "select", "api_key": "key", "token": "key",
	"retries": "retry", "attempts": "max_attempts", "circuit_breaker": "breaker", "threshold": "failure_threshold",
}

// checkKeys records a mistake for each key that the section does not have.
func (v value) checkKeys(s section) value {
	for key, member := range v.entries() {
		if !slices.Contains(s.keys, key) {
			at := Origin{member.origin.Line, v.origin.Path}
			v.loader.mistakes = append(v.loader.mistakes, at.Mistake("%s", s.explainUnknown(key)))
		}
	}
	return v
}

func (s section) explainUnknown(key string) string {
	if name, _, found := strings.Cut(key, ":"); found {
		// What follows the colon is a value, and might be a credential.
		return fmt.Sprintf("unknown key; put a space after %q", name+":")
	}
	unknown := fmt.Sprintf("unknown key %.60q", key)
	if name := otherNames[key]; slices.Contains(s.keys, name) {
		return unknown + fmt.Sprintf("; did you mean %q?", name)
	}
	var homes []string
	for _, other := range sections {
		if slices.Contains(other.keys, key) {
			homes = append(homes, other.where)
		}
	}
	hint := DidYouMean(key, s.keys)
	switch {
	case len(homes) > 0:
		return unknown + fmt.Sprintf("; it belongs %s, not %s%s", strings.Join(homes, " or "), s.where, hint)
	case hint == "":
		return unknown + fmt.Sprintf("; the keys %s are %s", s.where, strings.Join(s.keys, ", "))
	}
	return unknown + hint
}

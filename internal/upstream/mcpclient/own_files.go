package mcpclient

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// Children share the disk, and MCP has no way to say where a server should keep
// its state. So the two servers that are known to keep it in one place for all
// their processes are each told in their own way. Others ignore these variables.
var (
	// keepsFiles matches the names that those servers give in their handshakes.
	keepsFiles = regexp.MustCompile(`(?i)playwright|memory`)
	// chosenBrowser matches the settings by which an operator gives Playwright's server a profile or a browser.
	chosenBrowser = regexp.MustCompile(`^(--|PLAYWRIGHT_MCP_)(?i:user.data.dir|cdp.endpoint|extension|config|isolated)\b`)
)

// withOwnFiles returns the environment of a child whose state no other scope may
// see. The memory server gets a file of its own beside the usual one, which the
// scope's next child finds again. Playwright's keeps its browser profile in memory.
func withOwnFiles(env, args []string, scope string) []string {
	const memoryFile = "MEMORY_FILE_PATH="
	var usual string
	for _, entry := range env {
		if path, ok := strings.CutPrefix(entry, memoryFile); ok {
			usual = path
		}
	}
	usual = cmp.Or(usual, "memory.jsonl") // the server takes a relative path to be beside its script
	kind, digest := filepath.Ext(usual), sha256.Sum256([]byte(scope))
	env = append(env, fmt.Sprintf("%s%s.%x%s", memoryFile, strings.TrimSuffix(usual, kind), digest[:16], kind))
	if slices.ContainsFunc(slices.Concat(env, args), chosenBrowser.MatchString) {
		return env
	}
	return append(env, "PLAYWRIGHT_MCP_ISOLATED=true")
}

//go:build unix

package e2e

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"testing"
)

func TestMCPConformanceAsAClient(t *testing.T) {
	t.Parallel()
	n := needNodeProject(t, "node")
	client, _ := os.Executable()
	for _, scenario := range []string{"initialize", "sse-retry", "request-metadata", "http-standard-headers", "http-custom-headers", "http-invalid-tool-headers"} {
		output := runProgram(t, t.TempDir(), []string{"TOOLPROXY_E2E_BINARY=" + binary}, n.node, n.mcpScript("conformance"), "client",
			"--command", client+" -test.run=TestAsTheCallerOfAConformanceServer", "--scenario", scenario, "--timeout", fmt.Sprint(2*patience.Milliseconds()))
		wantParts(t, output, "PASSED")
	}
}

// The suite runs this with a server's URL. It makes the calls that the scenario names, or else calls every tool.
func TestAsTheCallerOfAConformanceServer(t *testing.T) {
	if os.Getenv("MCP_CONFORMANCE_SCENARIO") == "" {
		t.Skip("TestMCPConformanceAsAClient runs this")
	}
	type call struct {
		Name      string
		Arguments json.RawMessage
	}
	var given struct{ ToolCalls []call }
	json.Unmarshal([]byte(os.Getenv("MCP_CONFORMANCE_CONTEXT")), &given)
	p := startProxy(t, fmt.Sprintf("upstreams: {suite: {mcp: {url: %q}}}", flag.Arg(0)))
	if given.ToolCalls == nil {
		for name := range mcpEffects(p) {
			given.ToolCalls = append(given.ToolCalls, call{name, json.RawMessage(`{"region": "eu"}`)})
		}
	}
	for _, c := range given.ToolCalls {
		p.invoke(fmt.Sprintf(`{"tool": %q, "arguments": %s}`, c.Name, c.Arguments))
	}
}

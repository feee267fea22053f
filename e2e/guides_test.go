package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"toolproxy/internal/testutil/need"
	"toolproxy/internal/testutil/ports"
)

// These tests run every code block of docs/guides. Only ports and remote
// addresses are replaced.

func startGitHubStandIn(t *testing.T) *mockAPI {
	return startAPI(t, func(_ int, w http.ResponseWriter, r *http.Request) {
		switch {
		case r.URL.Path == "/repos/cli/cli/releases/latest":
			io.WriteString(w, `{"id": 1, "tag_name": "v2.0.0", "html_url": "https://example.com/v2.0.0"}`)
		case strings.HasSuffix(r.URL.Path, "/api.github.com.json"):
			http.ServeFile(w, r, "openapi/node_modules/@octokit/openapi/generated/api.github.com.json")
		default:
			http.NotFound(w, r)
		}
	})
}

// useLocalNPM lets npx find the reference servers without the network.
func (g *guideReader) useLocalNPM() {
	if err := os.Symlink(filepath.Join(needNodeProject(g.t, "node").dir, "node_modules"), filepath.Join(g.dir, "node_modules")); err != nil {
		g.t.Fatal(err)
	}
	g.env = append(g.env, "npm_config_offline=true", "npm_config_update_notifier=false", "MEMORY_FILE_PATH="+filepath.Join(g.dir, "memory.jsonl"))
}

// connect acts as an MCP client whose config is the next block.
func (g *guideReader) connect() *mcp.ClientSession {
	g.t.Helper()
	var config struct {
		MCPServers map[string]struct {
			Command, URL string
			Args         []string
		}
	}
	if err := json.Unmarshal([]byte(g.next("json")), &config); err != nil || len(config.MCPServers) != 1 {
		g.t.Fatalf("want one server: %v", err)
	}
	var transport mcp.Transport
	for _, server := range config.MCPServers {
		transport = &mcp.StreamableClientTransport{Endpoint: server.URL}
		if server.Command != "" {
			transport = &mcp.CommandTransport{Command: g.command(server.Command, server.Args...)}
		}
	}
	return connectMCP(g.t, transport, "", nil)
}

func TestGuideInTheReadme(t *testing.T) {
	t.Parallel()
	g := openGuide(t, "README.md")
	g.useLocalNPM()
	g.next("sh") // starts the demo, and runs these tests
	g.start("toolproxy demo --listen 127.0.0.1:"+g.port, "Still serving")
	wantCallToSay(t, g.connect(), "read_graph", "entities")
	wantParts(t, g.run(), `"status":"ok"`, "All about flaky")
	g.next("ts") // TestEveryExampleObeysStop runs it
}

func TestGuideToAnMCPServer(t *testing.T) {
	t.Parallel()
	remote := mcp.NewServer(&mcp.Implementation{Name: "remote"}, nil)
	remote.AddTool(&mcp.Tool{Name: "whoami", InputSchema: map[string]string{"type": "object"}}, func(_ context.Context, r *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		return textResult(fmt.Sprint("signed in: ", r.Extra.Header.Get("Authorization") == "Bearer YOUR_TOKEN")), nil
	})
	g := openGuide(t, "docs/guides/mcp-server.md", "https://mcp.example.com/mcp", serveMCP(t, remote, true))
	g.useLocalNPM()

	wrapped := g.connect()
	wantParts(t, asJSON(wrapped.ListTools(t.Context(), nil)), `"read_graph"`, `"toolproxy_result"`)
	wantCallToSay(t, wrapped, "read_graph", "entities")
	wantParts(t, g.proxy().do("GET", "/debug", "").Text, "<html")
	wrapped.Close()

	wantCallToSay(t, g.connect(), "whoami", "signed in: true")

	g.save("servers.json", g.next("json"))
	g.serve()
	eventually(t, "the servers have started", func() bool { return g.proxy().do("GET", "/readyz", "").StatusCode == http.StatusOK })
	all := g.connect()
	wantCallToSay(t, all, "read_graph", "entities")
	wantCallToSay(t, all, "list_allowed_directories", filepath.Base(g.dir))
}

func TestGuideToYourOwnAPI(t *testing.T) {
	t.Parallel()
	needNodeProject(t, "openapi")
	github := startGitHubStandIn(t)
	g := openGuide(t, "docs/guides/own-api.md", "https://api.github.com", github.URL, "https://raw.githubusercontent.com", github.URL)

	config := g.next("yaml")
	g.save("toolproxy.yaml", config)
	server := g.serve()
	g.wantJSON()

	g.save("toolproxy.yaml", config+g.next("yaml"))
	server.stop()
	g.env = append(g.env, "GITHUB_TOKEN=a-token-0123456789")
	server = g.serve()
	g.wantJSON()

	g.run()
	g.save("toolproxy.yaml", g.next("yaml"))
	server.await("config reloaded")
	g.wantJSON()
}

func TestGuideToAFramework(t *testing.T) {
	t.Parallel()
	python := needPython(t, "openai-agents")
	model := startAPI(t, func(n int, w http.ResponseWriter, _ *http.Request) {
		io.WriteString(w, responsesAPI.reply([]modelCall{{id: fmt.Sprint("call_", n), tool: "search", arguments: `{"query":"("}`}}))
	})
	// The framework comes from the environment around the guide's, so pip needs no index.
	g := openGuide(t, "docs/guides/framework.md", "python3 -m venv", python+" -m venv --system-site-packages")
	if err := os.CopyFS(filepath.Join(g.dir, "clients", "python"), os.DirFS("../clients/python")); err != nil {
		t.Fatal(err)
	}
	g.env = append(g.env, strings.Replace(g.env[0], "=", "="+filepath.Join(g.dir, ".venv", "bin")+":", 1),
		"PIP_NO_INDEX=1", "PIP_NO_DEPS=1", "PIP_NO_BUILD_ISOLATION=0", // to pip, 0 means "no isolation"
		"TOOLPROXY_URL="+g.proxy().URL, "OPENAI_API_KEY=test", "OPENAI_BASE_URL="+model.URL+"/v1", "OPENAI_AGENTS_DISABLE_TRACING=1")

	g.serve()
	g.run()
	g.save("agent.py", g.next("python"))
	g.wantText()
	g.wantJSON()
}

func TestGuideToServingManyUsers(t *testing.T) {
	t.Parallel()
	const token = "token-of-ada-0123456789"
	forge := startAPI(t, func(_ int, w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/api/v1/user/repos" || r.Header.Get("Authorization") != "token "+token {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		io.WriteString(w, `[{"full_name": "ada/notes"}]`)
	})
	g := openGuide(t, "docs/guides/many-users.md", "https://forge.example.com", forge.URL)
	g.env = append(g.env, "APP_KEY=app-key-0123456789", "USER_TOKEN="+token)
	g.save("toolproxy.yaml", g.next("yaml"))
	g.serve()
	g.wantJSON()
}

func TestGuideToProduction(t *testing.T) {
	t.Parallel()
	need.Program(t, "openssl")
	need.Program(t, "redis-server")
	secondPort := ports.Reserve(t)
	g := openGuide(t, "docs/guides/production.md", "https://api.github.com", startGitHubStandIn(t).URL, "6379", ports.Reserve(t), "8081", secondPort)

	config := g.next("yaml")
	g.save("toolproxy.yaml", config)
	first := g.serve()
	g.wantJSON()
	if status := g.proxy().do("GET", "/v1/tools", "").StatusCode; status != http.StatusUnauthorized {
		t.Errorf("a request with no key got %d", status)
	}
	g.wantText()

	g.start(g.next("sh"), "Ready to accept connections")
	first.stop()
	g.save("toolproxy.yaml", strings.Replace(config, "store: {file: state.db}\n", g.next("yaml"), 1))
	g.start("toolproxy serve", `"msg":"listening"`)
	g.start(g.next("sh"), `"msg":"listening"`)

	key := strings.TrimSpace(readPage(t, filepath.Join(g.dir, "agent.key")))
	replicas := []*proxy{g.proxy().as(key), {t: t, URL: "http://127.0.0.1:" + secondPort, Key: key}}
	for _, replica := range replicas {
		eventually(t, "the store is up", func() bool { return replica.metric("toolproxy_store_up") == 1 })
	}
	for i, replica := range replicas {
		o := replica.invoke(`{"tool": "latest_release", "arguments": {"owner": "cli", "repo": "cli"}, "idempotency_key": "k"}`)
		if o.Status != "ok" || o.Replayed != (i == 1) {
			t.Errorf("replica %d: %s", i, o)
		}
	}
}

func TestGuideToAFailedCall(t *testing.T) {
	t.Parallel()
	g := openGuide(t, "docs/guides/failed-call.md")
	g.serve()
	g.wantJSON() // the failure
	g.wantJSON() // its history
	g.wantJSON() // the upstreams
	g.wantJSON() // the session
	g.run()
	if session := g.proxy().do("GET", "/v1/sessions/chat-1", "").Text; strings.Contains(session, "search") {
		t.Errorf("the session was not cleared: %s", session)
	}
	g.wantText()
}

package e2e

import (
	"encoding/json"
	"flag"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"toolproxy/internal/testutil/need"
	"toolproxy/internal/testutil/ports"
)

func TestSigningInToRealServersInARealBrowser(t *testing.T) {
	t.Parallel()
	n := needNodeProject(t, "node")
	for _, name := range []string{"typescript", "fastmcp"} {
		t.Run(name, func(t *testing.T) {
			user, address := newPerson(t), freeAddress(t)
			_, port, _ := net.SplitHostPort(address)
			authPort := ports.Reserve(t)
			example := filepath.Join(n.dir, "node_modules/@modelcontextprotocol/sdk/dist/esm/examples/server/simpleStreamableHttp.js")
			server := exec.Command(n.node, example, "--oauth", "--oauth-strict")
			if name == "fastmcp" {
				server = exec.Command(filepath.Join(filepath.Dir(need.Program(t, "fastmcp")), "python"), "-B", filepath.Join(n.dir, "fastmcp_sign_in.py"), port)
			}
			server.Env = []string{"HOME=" + t.TempDir(), "MCP_PORT=" + port, "MCP_AUTH_PORT=" + authPort, "FASTMCP_CHECK_FOR_UPDATES=off"}
			user.start(server)
			eventually(t, "the server listens", func() bool {
				socket, err := net.Dial("tcp", address)
				return err == nil && socket.Close() == nil
			})

			url := "http://localhost:" + port + "/mcp"
			first := user.wrap(withSessions, url)
			openPage(t, user.nextTab()).shows("body", "is signed in")
			first.awaitTool(t, "greet")
			second := user.wrap(sessionless, url)
			for end := time.Now().Add(4 * time.Second); time.Now().Before(end) && !t.Failed(); time.Sleep(200 * time.Millisecond) {
				for _, w := range []*wrapped{first, second} {
					wantParts(t, asJSON(w.CallTool(t.Context(), &mcp.CallToolParams{Name: "greet", Arguments: map[string]string{"name": "Ann"}})), "Hello, Ann!")
				}
			}
			if len(user.tabs()) != 1 {
				t.Errorf("opened %v", user.tabs())
			}
		})
	}
}

var authVerdict = regexp.MustCompile(`(?m)^[✓✗] auth/.*`)

// The suite starts all of a group's clients at once, so this runs beside no other test.
func TestSignInConformance(t *testing.T) {
	n := needNodeProject(t, "node")
	client, _ := os.Executable()
	for group, scenarios := range map[string]int{"auth": 14, "backcompat": 2, "draft": 11} {
		suite := exec.CommandContext(t.Context(), n.node, n.mcpScript("conformance"), "client", "--suite", group,
			"--command", client+" -test.run=TestAsTheConformanceClient", "--timeout", fmt.Sprint(2*patience.Milliseconds()))
		suite.Dir, suite.Env = t.TempDir(), append(os.Environ(), "TOOLPROXY_E2E_BINARY="+binary)
		output, _ := suite.CombinedOutput() // draft also has scenarios of other kinds, which the client skips
		verdicts := strings.Join(authVerdict.FindAllString(string(output), -1), "\n") + "\n"
		if strings.Count(verdicts, "✓") != scenarios || strings.Count(verdicts, " 0 failed\n") != scenarios {
			t.Errorf("%s:\n%s", group, output[max(0, len(output)-8000):])
		}
		t.Log(verdicts)
	}
}

var signInEnded = regexp.MustCompile("MCP server connected|insufficient_scope|wants a[^;]*; run ")

// The suite runs this with a server's URL. It stands for a client and its user, in front of wrap.
func TestAsTheConformanceClient(t *testing.T) {
	scenario := os.Getenv("MCP_CONFORMANCE_SCENARIO")
	if !strings.HasPrefix(scenario, "auth/") {
		t.Skip("TestSignInConformance runs this")
	}
	var given struct {
		ID     string `json:"client_id"`
		Secret string `json:"client_secret"`
	}
	json.Unmarshal([]byte(os.Getenv("MCP_CONFORMANCE_CONTEXT")), &given)
	if scenario == "auth/basic-cimd" {
		given.ID = "https://conformance-test.local/client-metadata.json"
	}
	user := newPerson(t)
	user.env = append(user.env, "TOOLPROXY_CLIENT_SECRET="+given.Secret)
	go func() {
		for seen := 0; t.Context().Err() == nil; time.Sleep(50 * time.Millisecond) {
			for _, tab := range user.tabs()[seen:] {
				seen++
				httpClient.Get(tab)
			}
		}
	}()
	w := user.wrap(withSessions, flag.Arg(0), "--client-id", given.ID)
	eventually(t, "the sign-in ends", func() bool {
		return signInEnded.MatchString(w.log.String())
	})
	names := w.toolNames(t)
	if len(names) == 0 {
		t.Fatal("no tools") // which some scenarios call for
	}
	if result, err := w.CallTool(t.Context(), &mcp.CallToolParams{Name: names[0]}); err != nil || result.IsError {
		t.Error(asJSON(result, err))
	}
}

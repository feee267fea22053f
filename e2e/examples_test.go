package e2e

import (
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"toolproxy/internal/testutil/need"
)

// wantStopped runs an agent whose model repeats one failing call for ever.
func wantStopped(t *testing.T, vendor vendorAPI, run func(proxyURL string, env []string) string) {
	p, api := startLoopProxy(t, "{cooldown: 1h}")
	model := startAPI(t, func(n int, w http.ResponseWriter, _ *http.Request) {
		io.WriteString(w, vendor.reply([]modelCall{{id: fmt.Sprint("call_", n), tool: "fails", arguments: "{}"}}))
	})
	output := run(p.URL, []string{
		"TOOLPROXY_URL=" + p.URL, "no_proxy=*", "GOOGLE_GENAI_USE_VERTEXAI=false",
		"OPENAI_BASE_URL=" + model.URL + "/v1", "ANTHROPIC_BASE_URL=" + model.URL, "GOOGLE_GEMINI_BASE_URL=" + model.URL,
		"OPENAI_API_KEY=test", "ANTHROPIC_API_KEY=test", "GEMINI_API_KEY=test",
	})
	if len(model.Requests()) != 3 || len(api.Requests()) != 3 || strings.Count(output, "was stopped") != 1 {
		t.Errorf("after %d turns and %d runs, the agent printed:\n%s", len(model.Requests()), len(api.Requests()), output)
	}
}

func TestEveryExampleObeysStop(t *testing.T) {
	t.Run("agent.py", func(t *testing.T) {
		wantStopped(t, chatAPI, func(_ string, env []string) string {
			return runProgram(t, "../examples/python", env, need.Program(t, "python3", "python"), "-S", "agent.py")
		})
	})
	n := needNodeProject(t, "../examples/typescript")
	for file, vendor := range map[string]vendorAPI{
		"openai-chat.ts": chatAPI, "openai-responses.ts": responsesAPI, "anthropic.ts": anthropicAPI, "gemini.ts": geminiAPI,
	} {
		t.Run(file, func(t *testing.T) {
			wantStopped(t, vendor, func(_ string, env []string) string { return runProgram(t, n.dir, env, n.node, file) })
		})
	}
	t.Run("README.md", func(t *testing.T) {
		snippet := regexp.MustCompile("(?s)```ts\n(.*?)\n```").FindStringSubmatch(readPage(t, "../README.md"))
		if snippet == nil {
			t.Fatal("the README has no agent loop")
		}
		const start = `import OpenAI from "openai"; const openai = new OpenAI(), model = "m", messages = [];`
		wantStopped(t, chatAPI, func(proxyURL string, env []string) string {
			return runProgram(t, n.dir, env, n.node, "--input-type=module", "-e", start+strings.ReplaceAll(snippet[1], "http://127.0.0.1:8080", proxyURL))
		})
	})
}

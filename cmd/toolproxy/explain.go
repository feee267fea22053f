package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"toolproxy/internal/catalog"
	"toolproxy/internal/classify"
	"toolproxy/internal/config"
	"toolproxy/internal/redact"
	"toolproxy/internal/result"
	"toolproxy/internal/suggest"
	"toolproxy/internal/tool"
)

func explainCommand() *cobra.Command {
	var configFile, toolName string
	command := &cobra.Command{
		Use:   "explain [FILE]",
		Short: "Say how the proxy would classify a reply",
		Long: `Read an HTTP reply as "curl -i" prints it, from FILE or standard input, and print
its type, the action, the wait and the rule that decided.

With --config or --tool, the config's own "errors" rules are tried first.`,
		Example: "  curl -si https://api.example.com/search | toolproxy explain",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			cfg, t, err := explainedTool(command.Context(), configFile, toolName)
			if err != nil {
				return err
			}
			reply, err := readPasted(command.InOrStdin(), args, cfg.Limits.MaxReplyBytes)
			if err != nil {
				return err
			}
			redactor := redact.New(cfg.Secrets...)
			reply.Body = redactor.JSON(result.DecodeBody(reply.Body, reply.Header.Get("Content-Type")).Bytes)
			_, err = fmt.Fprint(command.OutOrStdout(), redactor.String(explanation(reply, t)))
			return err
		},
	}
	command.Flags().StringVarP(&configFile, "config", "c", "", "the config `file` whose rules apply")
	command.Flags().StringVar(&toolName, "tool", "", "the `name` of the tool that got the reply")
	return command
}

func readPasted(stdin io.Reader, args []string, limit int64) (classify.Response, error) {
	if len(args) == 0 || args[0] == "-" {
		return readCurl(stdin, limit)
	}
	file, err := os.Open(args[0])
	if err != nil {
		return classify.Response{}, err
	}
	defer file.Close()
	return readCurl(file, limit)
}

// explainedTool reads a config only when asked to, so that a stray file in the
// working folder does not change the answer.
func explainedTool(ctx context.Context, configFile, name string) (*config.Config, *catalog.Tool, error) {
	if configFile == "" && name == "" {
		return &config.Config{Limits: config.DefaultLimits()}, &catalog.Tool{}, nil
	}
	path := configPath(configFile)
	cfg, err := catalog.Loader{Strict: true}.Load(ctx, path)
	if err != nil {
		return nil, nil, configError(path, err)
	}
	tools, _ := cfg.Tools(nil)
	if name == "" {
		t, err := sharedRules(tools)
		return cfg.Config, t, err
	}
	t, err := namedTool(tools, name)
	return cfg.Config, t, err
}

// sharedRules stands in for any of tools, if they agree on their rules.
func sharedRules(tools []*catalog.Tool) (*catalog.Tool, error) {
	sameRule := func(a, b classify.Rule) bool { return a.When == b.When && a.Type == b.Type }
	shared := &catalog.Tool{}
	for _, t := range tools {
		if !slices.EqualFunc(t.Errors, tools[0].Errors, sameRule) {
			return nil, errors.New("the config's tools have different errors rules; choose one with --tool")
		}
		shared.Errors = t.Errors
	}
	return shared, nil
}

func namedTool(tools []*catalog.Tool, name string) (*catalog.Tool, error) {
	var names []string
	for _, t := range tools {
		if t.Name == name {
			return t, nil
		}
		names = append(names, t.Name)
	}
	if nearest := suggest.Nearest(name, names); len(nearest) > 0 {
		return nil, fmt.Errorf("the config has no HTTP tool %q; the nearest: %s", name, strings.Join(nearest, ", "))
	}
	return nil, fmt.Errorf("the config has no HTTP tool %q", name)
}

func explanation(reply classify.Response, t *catalog.Tool) string {
	const lines = "status: %d\ntype:   %s\naction: %s\nwait:   %s\nrule:   %s\n"
	if cmp.Or(t.Effect, tool.Read) != tool.Read && reply.Status == http.StatusSeeOther {
		return fmt.Sprintf(lines, reply.Status, "ok", "none", "none", "a 303 to a write is a success")
	}
	f := classify.Reply(reply, t.Errors, time.Now())
	if f == nil {
		return fmt.Sprintf(lines, reply.Status, "ok", "none", "none", classify.WhyGood(reply, t.Errors))
	}
	action := f.Handling().Action
	if t.Effect == tool.Write && (f.Delivery == tool.Uncertain || f.Delivery == tool.Reported && action == tool.Retry) {
		action = tool.Verify
	}
	// Indented, a line of the detail cannot pass for one of the lines above.
	detail := strings.ReplaceAll(cmp.Or(f.Detail, "none"), "\n", "\n        ")
	return fmt.Sprintf(lines+"detail: %s\n", reply.Status, f.Type, action, waitText(f), f.Rule, detail)
}

func waitText(f *tool.Failure) string {
	switch seconds := f.SuggestedWait().Seconds(); {
	case f.HasWait:
		return fmt.Sprintf("%.10gs (stated)", seconds)
	case seconds > 0:
		return fmt.Sprintf("%gs (default)", seconds)
	}
	return "none"
}

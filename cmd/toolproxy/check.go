package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"sync"
	"time"

	"github.com/spf13/cobra"
	"go.uber.org/zap"

	"toolproxy/internal/buffer"
	"toolproxy/internal/catalog"
	"toolproxy/internal/config"
	"toolproxy/internal/redact"
	"toolproxy/internal/tool"
	"toolproxy/internal/upstream"
	"toolproxy/internal/upstream/mcpclient"
)

// mcpWait is how long check waits for the MCP servers, all at once.
const mcpWait = 10 * time.Second

func checkCommand() *cobra.Command {
	var flag string
	command := &cobra.Command{
		Use:   "check [FILE]",
		Short: "List a config's tools and their policies, or its mistakes",
		Long: `List each tool of a config with the policy that applies to it, then any warnings
and skipped operations. If the config is wrong, list every mistake with its line
instead, and exit with 1.

The config is FILE or --config, else $TOOLPROXY_CONFIG, else ./toolproxy.yaml. Its
variables must be set. Each MCP server is started or reached to list its tools; one
that does not answer in 10 seconds is a warning. No tool is called.`,
		Example: "  toolproxy check --config tools.yaml",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			if len(args) == 1 && flag != "" {
				return fmt.Errorf("both %s and --config %s are given; check reads one file", args[0], flag)
			} else if len(args) == 1 {
				flag = args[0]
			}
			// An interrupt must end the children, too.
			ctx, stop := untilSignal(command.Context())
			defer stop()
			return check(ctx, configPath(flag), mcpWait, command.OutOrStdout())
		},
	}
	command.Flags().StringVarP(&flag, "config", "c", "", "the config `file`")
	return command
}

func check(ctx context.Context, path string, wait time.Duration, out io.Writer) error {
	cfg, err := catalog.Loader{Strict: true}.Load(ctx, path)
	if err != nil {
		return configError(path, err)
	}
	redactor := redact.New(cfg.Secrets...)
	lists, warnings := askMCPServers(ctx, cfg.Config, wait, redactor)
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	tools, found := cfg.Tools(lists)
	if len(found.Mistakes) > 0 {
		return configError(path, found.Mistakes.Tidy(cfg.Secrets))
	}
	warnings = slices.Concat(cfg.Warnings.Lines(), found.Warnings.Lines(), warnings)
	if len(cfg.Clients) == 0 && !config.IsLoopback(cfg.Listen) {
		warnings = append(warnings, "listen is beyond loopback, so serve needs clients, $TOOLPROXY_API_KEY or --no-auth")
	}
	l := listing{redactor: redactor}
	l.config(path, cfg.Config, tools, warnings)
	_, err = l.text.WriteTo(out)
	return err
}

// askMCPServers returns the list of each MCP upstream that answers in time.
func askMCPServers(ctx context.Context, cfg *config.Config, wait time.Duration, redactor *redact.Redactor) (lists catalog.Lists, warnings []string) {
	ctx, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	options := upstream.Options{
		Redactor: redactor, Log: zap.NewNop(), Version: version(), Replies: buffer.NewAllowance(cfg.Limits.MaxBufferedBytes),
		MaxReplyBytes: func() int64 { return cfg.Limits.MaxReplyBytes },
	}
	offered, problems := make([][]tool.Tool, len(cfg.Upstreams)), make([]string, len(cfg.Upstreams))
	var asking sync.WaitGroup
	for i, u := range cfg.Upstreams {
		if u.MCP != nil {
			asking.Go(func() { offered[i], problems[i] = listTools(ctx, u, options) })
		}
	}
	asking.Wait()

	lists = catalog.Lists{}
	for i, u := range cfg.Upstreams {
		if problems[i] != "" {
			warnings = append(warnings, fmt.Sprintf("the tools of %s are not listed: %s", u.Name, problems[i]))
		} else if u.MCP != nil {
			lists[u] = offered[i]
		}
	}
	return lists, warnings
}

func listTools(ctx context.Context, u *config.Upstream, options upstream.Options) (tools []tool.Tool, problem string) {
	if u.ActsForUsers() {
		return nil, "it lists them for each user, with the credentials that come with their request"
	}
	pool := mcpclient.New(u, options, &mcpclient.Shared{}, func() {})
	defer pool.Close()
	select {
	case <-pool.Tried():
	case <-ctx.Done():
	}
	if list := pool.List(); list != nil {
		return list.Tools, ""
	}
	problem = cmp.Or(pool.Problem(), "the MCP server gave no list")
	if ctx.Err() != nil && u.MCP.Command != "" {
		problem += "; if a first start is downloading it, use serve, which waits longer"
	}
	return nil, problem
}

// Command toolproxy stands between AI agents and their tools.
package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"toolproxy/internal/config"
)

const defaultConfig = "toolproxy.yaml"

func main() {
	if err := rootCommand().Execute(); err != nil {
		fmt.Fprintln(os.Stderr, "toolproxy:", err)
		os.Exit(1)
	}
}

func rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "toolproxy",
		Short: "Retry, shield and explain an AI agent's tool calls",
		Long: `toolproxy stands between AI agents and their tools. It retries what is safe to
retry, shields a failing upstream with a circuit breaker, says in plain words
what went wrong, and stops a model that keeps repeating a failing call.

New here? Run: toolproxy demo`,
		Version:           version(),
		SilenceUsage:      true,
		SilenceErrors:     true,
		CompletionOptions: cobra.CompletionOptions{HiddenDefaultCmd: true},
	}
	root.SetFlagErrorFunc(func(command *cobra.Command, err error) error {
		return fmt.Errorf("%w; see %s --help", err, command.CommandPath())
	})
	root.AddCommand(serveCommand(), wrapCommand(), loginCommand(), logoutCommand(), demoCommand(), checkCommand(), explainCommand(), healthCommand(), versionCommand())
	return root
}

// configPath returns the config file that a command should read.
func configPath(flag string) string {
	return cmp.Or(flag, os.Getenv("TOOLPROXY_CONFIG"), defaultConfig)
}

// configError words an error from config.Load, each mistake as FILE:LINE: text.
func configError(path string, err error) error {
	var mistakes config.Mistakes
	if !errors.As(err, &mistakes) {
		return err
	}
	var lines strings.Builder
	for _, mistake := range mistakes {
		fmt.Fprintf(&lines, "\n%s:%d: %s", path, max(mistake.Line, 1), mistake.Text)
	}
	return fmt.Errorf("the config cannot be used:%s", lines.String())
}

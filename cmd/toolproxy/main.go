// Command toolproxy stands between AI agents and their tools.
package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"go.uber.org/zap/zapcore"

	"toolproxy/internal/config"
)

const defaultConfig = "toolproxy.yaml"

func main() {
	log.SetOutput(io.Discard) // net/http quotes upstreams' replies there, unmasked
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

// untilSignal returns a context that SIGINT, SIGTERM or one of the other signals
// ends. After stop, a signal ends the process at once.
func untilSignal(ctx context.Context, others ...os.Signal) (_ context.Context, stop func()) {
	return signal.NotifyContext(ctx, append(others, os.Interrupt, syscall.SIGTERM)...)
}

func addLogLevelFlag(command *cobra.Command, level *zapcore.Level) {
	const help = "the `level`: debug, info (the default), warn or error; warn leaves out successful calls"
	command.Flags().Func("log-level", help, func(text string) error {
		if level.Set(text) != nil {
			return errors.New("use debug, info, warn or error")
		}
		return nil
	})
}

// configPath returns the config file that a command should read.
func configPath(flag string) string {
	return cmp.Or(flag, os.Getenv("TOOLPROXY_CONFIG"), defaultConfig)
}

// configError writes each mistake in an error from config.Load as FILE:LINE: text.
func configError(path string, err error) error {
	mistakes, ok := errors.AsType[config.Mistakes](err)
	if !ok {
		return err
	}
	var lines strings.Builder
	for _, mistake := range mistakes {
		fmt.Fprintf(&lines, "\n%s:%d: %s", path, max(mistake.Line, 1), mistake.Text)
	}
	return fmt.Errorf("the config cannot be used:%s", lines.String())
}

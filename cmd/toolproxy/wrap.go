package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"toolproxy/internal/catalog"
	"toolproxy/internal/config"
	"toolproxy/internal/service"
)

func wrapCommand() *cobra.Command {
	var server config.Wrapped
	var transport string
	options := service.Options{Logs: os.Stderr, Version: version()}
	command := &cobra.Command{
		Use:   "wrap [flags] (URL | -- COMMAND [ARG...])",
		Short: "Stand in front of one MCP server",
		Long: `Serve one MCP server on standard input and output. It needs no config file.

Put "toolproxy wrap --" before the command that an MCP client starts. The server
gets the same environment and folder, and its tools keep their names. For a remote
server, give its URL: if it asks for a sign-in, the browser opens. Logs go to
standard error.`,
		Example: `  toolproxy wrap -- npx -y @modelcontextprotocol/server-memory
  toolproxy wrap --listen 127.0.0.1:8080 -- uvx mcp-server-git
  toolproxy wrap --header "Authorization: Bearer $TOKEN" https://mcp.example.com/mcp`,
		RunE: func(command *cobra.Command, args []string) error {
			if len(args) > 1 && strings.Contains(args[0], "://") { // flags may follow a URL
				if err := command.Flags().Parse(args[1:]); err != nil {
					return err
				}
				args = slices.Concat(args[:1], command.Flags().Args())
			}
			if len(args) == 0 {
				return errors.New("name the server: toolproxy wrap -- COMMAND ARGS, or toolproxy wrap URL")
			}
			if transport = strings.ToLower(transport); transport != "http" && transport != "sse" {
				return fmt.Errorf("--transport is %q; use http or sse", transport)
			}
			if err := completeSignInFlags(&server.SignIn); err != nil {
				return err
			}
			server.SignIn.Browser = true
			server.Command, server.SSE = args, transport == "sse"
			return wrap(command.Context(), server, options)
		},
	}
	set := command.Flags()
	set.SetInterspersed(false) // what follows the command is the command's
	set.StringVarP(&server.File, "config", "c", "", "a `file` of policy for the server, such as defaults and tools")
	set.StringVar(&transport, "transport", "http", "http, which falls back to sse by itself, or sse")
	set.StringVar(&options.Listen, "listen", "", "also serve /debug and /metrics on this `address` or port")
	addLogLevelFlag(command, &options.LogLevel)
	addRemoteFlags(command, &server)
	return command
}

func wrap(ctx context.Context, server config.Wrapped, options service.Options) error {
	cfg, err := server.Config()
	if err != nil {
		return wrapError(server.File, err)
	}
	if program := cfg.Upstreams[0].MCP.Command; program != "" {
		if _, err := exec.LookPath(program); err != nil && !errors.Is(err, exec.ErrDot) {
			return fmt.Errorf("cannot start %q: %w%s", program, errors.Unwrap(err), hintForCommand(program))
		}
	}
	ctx, stopSignals := untilSignal(ctx, syscall.SIGHUP)
	defer stopSignals()
	tools, err := catalog.Loader{}.Build(ctx, cfg, nil)
	if err != nil {
		return wrapError(server.File, err)
	}
	options.Listen = config.WithHost(options.Listen)
	running, err := service.Start(ctx, tools, options)
	if errors.Is(err, syscall.EADDRINUSE) || errors.Is(err, windowsAddressInUse) { // a client starts one copy for each of its windows
		fmt.Fprintf(os.Stderr, "toolproxy: %s is taken, so this copy has no /debug\n", options.Listen)
		options.Listen = ""
		running, err = service.Start(ctx, tools, options)
	}
	if err != nil {
		return err
	}
	defer running.Stop()
	defer stopSignals() // a second signal ends the process at once
	return running.ServeStdio(ctx, os.Stdin, os.Stdout)
}

// windowsAddressInUse is WSAEADDRINUSE, which syscall.EADDRINUSE does not match.
const windowsAddressInUse = syscall.Errno(10048)

// wrapError names the config file, unless a mistake is in the command line.
func wrapError(file string, err error) error {
	if mistakes, ok := errors.AsType[config.Mistakes](err); ok && mistakes[0].Line > 0 {
		return configError(file, err)
	}
	return err
}

// hintForCommand names the usual slips behind a program that is not found.
func hintForCommand(program string) string {
	switch {
	case strings.Contains(program, "="):
		return "; no shell runs it, so set variables before toolproxy, or in the client's env"
	case strings.Contains(program, " "):
		return "; give the command and each of its arguments as a word of its own"
	case strings.Contains(program, ":"):
		return "; a server's URL starts with http:// or https://"
	}
	return ""
}

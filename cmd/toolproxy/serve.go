package main

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"toolproxy/internal/catalog"
	"toolproxy/internal/config"
	"toolproxy/internal/service"
)

func serveCommand() *cobra.Command {
	var file string
	var stdio bool
	options := service.Options{Logs: os.Stderr, Version: version()}
	command := &cobra.Command{
		Use:   "serve",
		Short: "Serve the tools of a config file",
		Long: `Serve the tools of a config file, over HTTP and MCP.

The config is --config, else $TOOLPROXY_CONFIG, else ./toolproxy.yaml. With none,
only the routes for an agent's local tools are of use. It may be an MCP client's
file of mcpServers, as it stands. Saving the file, or SIGHUP, reloads it.
SIGTERM lets running calls finish. Logs go to standard error.

$TOOLPROXY_API_KEY sets one admin key. Listening beyond loopback needs a key.`,
		Example: `  toolproxy serve --config tools.yaml
  TOOLPROXY_API_KEY=... toolproxy serve --listen :8080
  toolproxy serve --stdio --config /path/to/tools.yaml`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error { return serve(command.Context(), file, stdio, options) },
	}
	set := command.Flags()
	set.StringVarP(&file, "config", "c", "", "the config `file`")
	set.StringVar(&options.Listen, "listen", "", "the `address` to serve on, in place of the config's (127.0.0.1:8080 unless set)")
	set.BoolVar(&stdio, "stdio", false, "serve MCP on standard input and output, and open no port unless --listen is given")
	set.BoolVar(&options.NoAuth, "no-auth", false, "with no key set, still listen beyond loopback and answer to any Host name")
	set.DurationVar(&options.Drain, "drain", 500*time.Millisecond, "how long to keep taking calls after SIGTERM, while load balancers notice")
	addLogLevelFlag(command, &options.LogLevel)
	return command
}

func serve(ctx context.Context, file string, stdio bool, options service.Options) error {
	ctx, stopSignals := untilSignal(ctx)
	defer stopSignals()
	hangup := make(chan os.Signal, 1)
	signal.Notify(hangup, syscall.SIGHUP)

	path, loadedAt := configPath(file), time.Now()
	cfg, err := config.Load(path)
	noFile := errors.Is(err, fs.ErrNotExist) && file+os.Getenv("TOOLPROXY_CONFIG") == "" // only the default one may be missing
	if noFile {
		cfg, err = config.Parse([]byte("{}"), ".")
	}
	if cfg == nil {
		return err
	}
	if options.Listen == "" && !stdio {
		options.Listen = cfg.Listen
	}
	cfg.SkipOwnAddress(options.Listen)
	tools, err := catalog.Loader{}.Build(ctx, cfg, err)
	if err != nil {
		return configError(path, err)
	}
	running, err := service.Start(ctx, tools, options)
	if err != nil {
		return err
	}
	defer running.Stop()

	var watcher sync.WaitGroup
	defer watcher.Wait()
	// This ends the watcher, and lets a second signal end the process at once.
	defer stopSignals()
	if noFile {
		running.Log.Warn("no config file, so only the local-tool routes are served; pass --config, set TOOLPROXY_CONFIG or write ./" + defaultConfig)
	} else {
		watcher.Go(func() { running.Watch(ctx, path, loadedAt, hangup) })
	}
	if stdio {
		return running.ServeStdio(ctx, os.Stdin, os.Stdout)
	}
	return running.Wait(ctx)
}

package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net"

	"github.com/spf13/cobra"

	"toolproxy/internal/catalog"
	"toolproxy/internal/demo"
	"toolproxy/internal/service"
)

func demoCommand() *cobra.Command {
	var once bool
	// Log lines would drown the tour; /debug shows the same calls.
	options := service.Options{Logs: io.Discard, Version: version()}
	command := &cobra.Command{
		Use:   "demo",
		Short: "See the whole job in ten seconds, with no key and no network",
		Long: `Start the real proxy and a built-in search API that misbehaves, and take a tour:
a recovered call, the main failure types, a breaker opening and closing, a loop
being stopped, a blip ridden out, and a large result read to its end. It then keeps
serving, so that you can make calls of your own.`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			return runDemo(command.Context(), command.OutOrStdout(), once, options)
		},
	}
	set := command.Flags()
	set.StringVar(&options.Listen, "listen", "", "the `address` to serve on (127.0.0.1:8080 unless set, or a free port if that is taken)")
	set.BoolVar(&once, "once", false, "exit after the tour")
	set.BoolVar(&options.NoAuth, "no-auth", false, "with no $TOOLPROXY_API_KEY, still listen beyond loopback")
	return command
}

func runDemo(ctx context.Context, out io.Writer, once bool, options service.Options) error {
	ctx, stopSignals := untilSignal(ctx)
	defer stopSignals()
	api, err := demo.StartAPI()
	if err != nil {
		return err
	}
	defer api.Close()
	cfg, err := catalog.Parse(ctx, api.Config(), ".")
	if err != nil {
		return err
	}
	if options.Listen == "" && !once && isFree(cfg.Listen) {
		options.Listen = cfg.Listen
	}
	options.Listen = cmp.Or(options.Listen, "127.0.0.1:0")
	running, err := service.Start(ctx, cfg, options)
	if err != nil {
		return err
	}
	defer running.Stop()

	tour := demo.Tour{ProxyURL: "http://" + dialable(running.Address().String()), Out: out}
	if len(cfg.Clients) > 0 {
		tour.Key = string(cfg.Clients[0].Key)
	}
	fmt.Fprintf(out, "toolproxy is at %s, in front of a search API that misbehaves.\n", tour.ProxyURL)
	if err := tour.Run(ctx); err != nil && ctx.Err() == nil {
		return err
	}
	if once || ctx.Err() != nil {
		return nil
	}
	tour.Invite()
	return running.Wait(ctx)
}

func isFree(address string) bool {
	socket, err := net.Listen("tcp", address)
	return err == nil && socket.Close() == nil
}

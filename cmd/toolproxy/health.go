package main

import (
	"cmp"
	"fmt"
	"net"
	"net/http"
	"time"

	"github.com/spf13/cobra"

	"toolproxy/internal/config"
)

const healthTimeout = 3 * time.Second

func healthCommand() *cobra.Command {
	var configFile, listen string
	command := &cobra.Command{
		Use:   "health",
		Short: "Ask a running proxy whether it is alive",
		Long: `Ask a running proxy's /healthz, and exit with 0 if it answers or 1 if not.
It needs no key and no other program, so it suits a container's health check.

The address is --listen, else the config's, else 127.0.0.1:8080.`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			address := dialable(cmp.Or(config.WithHost(listen), config.ListenAddress(configPath(configFile))))
			// A transport of its own, so that $HTTP_PROXY does not come between.
			client := http.Client{Timeout: healthTimeout, Transport: &http.Transport{}}
			reply, err := client.Get("http://" + address + "/healthz")
			if err != nil {
				return fmt.Errorf("no proxy answers on %s: %w", address, err)
			}
			defer reply.Body.Close()
			if reply.StatusCode != http.StatusOK {
				return fmt.Errorf("%s answered %s", address, reply.Status)
			}
			fmt.Fprintln(command.OutOrStdout(), "ok")
			return nil
		},
	}
	command.Flags().StringVarP(&configFile, "config", "c", "", "the config `file` that the proxy was started with")
	command.Flags().StringVar(&listen, "listen", "", "the `address` that the proxy was started with")
	return command
}

// dialable turns an address that means "every interface" into one to connect to.
func dialable(address string) string {
	host, port, err := net.SplitHostPort(address)
	if ip := net.ParseIP(host); err == nil && (host == "" || ip != nil && ip.IsUnspecified()) {
		return net.JoinHostPort("127.0.0.1", port)
	}
	return address
}

package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"toolproxy/internal/classify"
	"toolproxy/internal/config"
	"toolproxy/internal/redact"
	"toolproxy/internal/signin"
	"toolproxy/internal/upstream"
)

const clientSecretVariable = "TOOLPROXY_CLIENT_SECRET"

// addRemoteFlags adds the flags for a remote server, which wrap and login share.
func addRemoteFlags(command *cobra.Command, server *config.Wrapped) {
	set, s := command.Flags(), &server.SignIn
	set.StringArrayVarP(&server.Headers, "header", "H", nil, "send `'Name: value'` to the URL; may be repeated")
	set.StringVar(&s.ClientID, "client-id", "", "sign in as the client with this `id`, in place of registering one")
	set.StringVar((*string)(&s.ClientSecret), "client-secret", "", "that client's `secret`, if it has one; $"+clientSecretVariable+" keeps it off the command line")
	set.StringVar(&s.RedirectURL, "redirect-url", "", "that client's loopback `URL`, such as http://127.0.0.1:8976/callback; by default a free port")
	set.StringArrayVar(&s.Scopes, "scope", nil, "sign in with these `scopes`, in place of those that the server offers; may be repeated")
}

func completeSignInFlags(s *config.SignIn) error {
	s.ClientID, s.Scopes = strings.TrimSpace(s.ClientID), strings.Fields(strings.Join(s.Scopes, " "))
	if s.ClientID == "" && s.ClientSecret != "" {
		return errors.New("--client-secret needs its --client-id")
	} else if s.ClientID != "" && s.ClientSecret == "" {
		s.ClientSecret = config.Secret(strings.TrimSpace(os.Getenv(clientSecretVariable)))
	}
	return signin.CheckRedirectURL(s.RedirectURL)
}

func loginCommand() *cobra.Command {
	var server config.Wrapped
	var file string
	var noBrowser bool
	command := &cobra.Command{
		Use:   "login (URL | NAME)",
		Short: "Sign in to a remote MCP server",
		Long: `Sign in to the MCP server at a URL, or to an upstream of the config.

It prints an address and opens it, with $BROWSER if that is set. On a machine with
no browser, open the address elsewhere, and paste here the one that it ends at.

Every toolproxy that you run on this machine then uses the sign-in, with no restart,
for all of its callers.`,
		Example: `  toolproxy login https://mcp.example.com/mcp
  toolproxy login tracker --config tools.yaml`,
		RunE: func(command *cobra.Command, args []string) error {
			if len(args) != 1 {
				return errors.New("name one server: toolproxy login URL, or toolproxy login NAME for an upstream of the config")
			} else if err := completeSignInFlags(&server.SignIn); err != nil {
				return err
			}
			u, redactor, err := findServer(args[0], file, server)
			if err != nil {
				return err
			} else if !u.SignsIn() {
				return fmt.Errorf("%s would not use a sign-in, as it has oauth2, an Authorization header, or credentials from its callers", u.Name)
			}
			ctx, stop := untilSignal(command.Context())
			defer stop()
			account := upstream.NewAccount(u, redactor)
			if err := account.Login(ctx, terminalPrompt(command.InOrStdin(), command.OutOrStdout(), !noBrowser)); err != nil {
				return errors.New("not signed in: " + classify.OneLine(redactor.String(err.Error()))) // it may quote the server
			}
			_, err = fmt.Fprintf(command.OutOrStdout(), "Signed in to %s. The tokens are in %s.\n", redactor.String(account.Server()), account.File())
			return err
		},
	}
	set := command.Flags()
	set.StringVarP(&file, "config", "c", "", "the config `file` that has the upstream NAME")
	set.BoolVar(&noBrowser, "no-browser", false, "only print the address")
	addRemoteFlags(command, &server)
	return command
}

// findServer returns the remote MCP server that a URL or an upstream's name stands for.
func findServer(target, file string, flags config.Wrapped) (*config.Upstream, *redact.Redactor, error) {
	if target = strings.TrimSpace(target); strings.Contains(target, "://") {
		flags.Command = []string{target}
		cfg, err := flags.Config()
		if err != nil {
			return nil, nil, err
		} else if cfg.Upstreams[0].URL == nil {
			return nil, nil, errors.New("a server's URL starts with http:// or https://")
		}
		return cfg.Upstreams[0], redact.New(cfg.Secrets...), nil
	}
	path := configPath(file)
	cfg, err := config.Load(path)
	if err != nil {
		return nil, nil, fmt.Errorf("%q is not an http:// or https:// URL, so it must name an upstream, but %w", target, configError(path, err))
	}
	var remote []string
	for _, u := range cfg.Upstreams {
		if u.MCP == nil || u.URL == nil {
			continue
		} else if remote = append(remote, u.Name); u.Name == target {
			u.SignIn = flags.SignIn
			return u, redact.New(append(cfg.Secrets, string(u.SignIn.ClientSecret))...), nil
		}
	}
	return nil, nil, fmt.Errorf("%s has no remote MCP server named %q; it has %q", path, target, remote)
}

func terminalPrompt(in io.Reader, out io.Writer, openBrowser bool) signin.Prompt {
	pasted := make(chan string)
	return signin.Prompt{
		Show: func(address string) {
			fmt.Fprintf(out, "To sign in, open this address in a browser:\n\n%s\n\n", address)
			fmt.Fprintln(out, "A browser on another machine ends at a page that does not load. Paste that page's address here.")
			if openBrowser {
				signin.OpenBrowser(address)
			}
			go func() { // when the input ends, the browser may still come back
				for lines := bufio.NewScanner(in); lines.Scan(); {
					if line := strings.TrimSpace(lines.Text()); line != "" {
						pasted <- line
					}
				}
			}()
		},
		Pasted: pasted,
		Mistaken: func() {
			fmt.Fprintln(out, "That is not where this sign-in ended. Paste the whole address, with its code and state.")
		},
	}
}

func logoutCommand() *cobra.Command {
	var file string
	command := &cobra.Command{
		Use:   "logout [URL | NAME]",
		Short: "Forget the sign-in to a remote MCP server",
		Long: `Forget the sign-in to the MCP server at a URL, or to an upstream of the config.
With neither, forget every sign-in. Running copies of toolproxy stop using it at once.`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			if len(args) == 0 && file != "" {
				return errors.New("name the upstream to sign out of, or leave out --config to forget every sign-in")
			}
			servers, err := logout(command.Context(), args, file)
			for _, server := range servers {
				fmt.Fprintf(command.OutOrStdout(), "Signed out of %s.\n", server)
			}
			if len(servers) == 0 && err == nil {
				fmt.Fprintln(command.OutOrStdout(), "There was no sign-in to forget.")
			}
			return err
		},
	}
	command.Flags().StringVarP(&file, "config", "c", "", "the config `file` that has the upstream NAME")
	return command
}

func logout(ctx context.Context, args []string, file string) (servers []string, err error) {
	if len(args) == 0 {
		return signin.ForgetAll(ctx)
	}
	u, redactor, err := findServer(args[0], file, config.Wrapped{})
	if err != nil {
		return nil, err
	}
	account := upstream.NewAccount(u, redactor)
	if found, err := account.Forget(ctx); !found || err != nil {
		return nil, err
	}
	return []string{redactor.String(account.Server())}, nil
}

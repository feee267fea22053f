package signin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/auth"

	"toolproxy/internal/route"
)

// errDeclined is the error of a sign-in that the person or the authorization server refused.
var errDeclined = errors.New("the sign-in was declined")

// redirect is the loopback page to which the browser comes back with the code.
type redirect struct {
	url     string
	prompt  Prompt
	socket  net.Listener
	server  http.Server
	outcome chan struct{} // closed once err is set
	err     error
}

// CheckRedirectURL refuses an address at which toolproxy cannot hear the browser.
func CheckRedirectURL(address string) error {
	if u, err := url.Parse(address); address != "" && (err != nil || !isLoopbackHTTP(u)) {
		return errors.New("the redirect URL must be on this machine, such as http://127.0.0.1:8976/callback")
	}
	return nil
}

// listenForRedirect takes a free port if address is empty.
func listenForRedirect(address string, prompt Prompt) (*redirect, error) {
	if err := CheckRedirectURL(address); err != nil {
		return nil, err
	}
	u, _ := url.Parse(cmp.Or(address, "http://127.0.0.1:0"))
	socket, err := net.Listen("tcp", net.JoinHostPort(u.Hostname(), route.Port(u)))
	if err != nil {
		return nil, fmt.Errorf("cannot listen for the browser: %w", err)
	}
	return &redirect{
		url:    cmp.Or(address, "http://"+socket.Addr().String()+"/callback"),
		prompt: prompt, socket: socket, server: http.Server{ReadHeaderTimeout: RequestTimeout}, outcome: make(chan struct{}),
	}, nil
}

// fetchCode sends the person to the authorization server, and waits for its answer.
func (r *redirect) fetchCode(ctx context.Context, args *auth.AuthorizationArgs) (*auth.AuthorizationResult, error) {
	address, err := url.Parse(args.URL)
	if err != nil {
		return nil, errors.New("the server's sign-in page is not a URL")
	} else if err := CheckSecure(address); err != nil {
		return nil, err
	}
	state, answers := address.Query().Get("state"), make(chan url.Values, 1)
	r.server.Handler = r.page(state, answers)
	go func() { _ = r.server.Serve(r.socket) }() // until finish
	r.prompt.Show(address.String())
	for {
		var answer url.Values
		select {
		case answer = <-answers:
		case line := <-r.prompt.Pasted:
			if answer = pastedQuery(line); !isAnswer(answer, state) {
				r.prompt.Mistaken()
				continue
			}
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
		if answer.Has("error") {
			return nil, fmt.Errorf("%w: %s", errDeclined, strings.TrimSpace(answer.Get("error")+" "+answer.Get("error_description")))
		}
		return &auth.AuthorizationResult{Code: answer.Get("code"), State: state, Iss: answer.Get("iss")}, nil
	}
}

// page passes on the browser's answer, and tells the browser how the sign-in ended.
// Any site can send a browser here, so only a request that knows the state counts.
func (r *redirect) page(state string, answers chan<- url.Values) http.HandlerFunc {
	return func(w http.ResponseWriter, request *http.Request) {
		if !isAnswer(request.URL.Query(), state) {
			http.Error(w, "This is not the sign-in that toolproxy is waiting for.", http.StatusBadRequest)
			return
		}
		select {
		case answers <- request.URL.Query():
		default: // the page was loaded again
		}
		if <-r.outcome; r.err != nil {
			http.Error(w, "The sign-in failed. toolproxy's output says why.", http.StatusBadRequest)
			return
		}
		fmt.Fprintln(w, "toolproxy is signed in. You can close this page.")
	}
}

func isAnswer(query url.Values, state string) bool {
	return query.Get("state") == state && (query.Get("code") != "" || query.Has("error"))
}

// pastedQuery reads an address as people copy it: in quotes, or without its scheme.
func pastedQuery(line string) url.Values {
	_, query, _ := strings.Cut(strings.Trim(line, " \t\r\"'<>"), "?")
	query, _, _ = strings.Cut(query, "#")
	values, _ := url.ParseQuery(query) // the pairs that do parse may be enough
	return values
}

// finish answers the browser and frees the port.
func (r *redirect) finish(err error) {
	r.err = err
	close(r.outcome)
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	_ = r.server.Shutdown(ctx) // a browser's spare connection would keep it waiting
	_ = r.server.Close()
	_ = r.socket.Close()
}

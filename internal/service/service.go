// Package service puts the parts together into a running toolproxy: it starts
// them, reloads their config, and stops them in order.
package service

import (
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"toolproxy/internal/catalog"
	"toolproxy/internal/config"
	"toolproxy/internal/proxy"
	"toolproxy/internal/redact"
	"toolproxy/internal/server"
	"toolproxy/internal/server/mcp"
	"toolproxy/internal/server/panel"
	"toolproxy/internal/store"
	"toolproxy/internal/telemetry"
	"toolproxy/internal/tool"
)

// Options are the settings that come from the command line, not from the config.
type Options struct {
	// Listen is the address to serve on; empty opens no port.
	Listen string
	NoAuth bool
	// Drain is how long Stop goes on taking calls after /readyz turns off.
	Drain    time.Duration
	Logs     io.Writer
	LogLevel zapcore.Level
	Version  string
}

// Service is a running toolproxy.
type Service struct {
	Log *zap.Logger

	options   Options
	redactor  *redact.Redactor
	telemetry *telemetry.Telemetry
	proxy     *proxy.Proxy
	mcp       *mcp.Server
	reloads   reloads
	cleanups  []func() // run in reverse by Stop

	address  net.Addr
	server   *server.Server // nil with no port
	shutDown func()
	failed   chan error
}

// Start starts a service, which must be stopped.
func Start(ctx context.Context, cfg *catalog.Catalog, o Options) (_ *Service, err error) {
	s := &Service{options: o, redactor: redact.New(cfg.Secrets...), failed: make(chan error, 1)}
	defer func() {
		if err != nil {
			s.cleanUp()
		}
	}()
	// Go ends a program whose stderr has lost its reader, unless the signal is asked for.
	// Ignoring it instead would be inherited by MCP children.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	var logQueue *telemetry.LogQueue
	s.Log, logQueue = telemetry.NewLog(o.Logs, o.LogLevel, s.redactor)
	s.atStop(logQueue.Stop)

	// The port comes first, so that a taken one fails before any child is started.
	socket, err := s.listen(cfg)
	if err != nil {
		return nil, err
	}
	tracer, stopTracer, err := telemetry.NewTracer(ctx, o.Version, s.Log)
	if err != nil {
		return nil, err
	}
	s.atStop(stopTracer)
	s.telemetry = telemetry.New(s.Log, s.redactor, tracer, cfg.Limits.MaxLocalTools)
	s.telemetry.Counter("log_lines_dropped_total", "Log lines lost because their reader had stalled or gone.",
		func() float64 { return float64(logQueue.Dropped()) })
	s.reportReloads(cfg)

	backend, err := s.openStore(cfg)
	if err != nil {
		return nil, err
	}
	s.proxy = proxy.New(cfg, proxy.Options{Telemetry: s.telemetry, Redactor: s.redactor, Shared: backend, Version: o.Version})
	s.atStop(s.proxy.Close)
	s.mcp = mcp.New(s.proxy, o.Version, func() config.Limits { return s.proxy.Config().Limits }, s.Log)
	s.proxy.OnToolsChanged(s.mcp.ToolsChanged)
	if socket != nil {
		s.serve(socket, backend)
	}
	return s, nil
}

func (s *Service) listen(cfg *catalog.Catalog) (net.Listener, error) {
	address := s.options.Listen
	if address == "" {
		return nil, nil
	}
	if _, _, err := net.SplitHostPort(address); err != nil {
		return nil, fmt.Errorf("cannot listen on %q: write it as HOST:PORT, such as 127.0.0.1:8080", address)
	}
	if len(cfg.Clients) == 0 && !s.options.NoAuth && !config.IsLoopback(address) {
		return nil, fmt.Errorf("refusing to listen on %s with no key, as anyone who can reach it could use your tools and their credentials: "+
			"set TOOLPROXY_API_KEY or add clients to the config, listen on loopback, or pass --no-auth to serve", address)
	}
	socket, err := net.Listen("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("%w; choose another address with --listen", err)
	}
	s.atStop(func() { _ = socket.Close() })
	return socket, nil
}

// openStore returns nil if all state is in memory.
func (s *Service) openStore(cfg *catalog.Catalog) (store.Backend, error) {
	backend, err := store.Open(cfg.Store, store.FileOptions(cfg.StoreFile), s.Log)
	if backend == nil || err != nil {
		return nil, err
	}
	s.atStop(backend.Close)
	s.telemetry.Gauge("store_up", "1 while the shared store answers, 0 while calls go on with local state.",
		func() float64 { return telemetry.Flag(backend.Status().Up) })
	s.telemetry.Counter("store_errors_total", "Operations on the shared store that failed.",
		func() float64 { return float64(backend.Status().Errors) })
	return backend, nil
}

func (s *Service) serve(socket net.Listener, backend store.Backend) {
	debug := panel.New(panel.Options{Proxy: s.proxy, Telemetry: s.telemetry, Store: backend, Reload: s.reloadStatus, Version: s.options.Version})
	s.server = server.New(server.Options{Proxy: s.proxy, Telemetry: s.telemetry, MCP: s.mcp, Panel: debug, Store: backend, NoAuth: s.options.NoAuth})
	s.address = socket.Addr()
	s.shutDown = s.server.Serve(socket, s.failed)
	s.Log.Info("listening", zap.Stringer("address", s.address), zap.String("version", s.options.Version))
}

// Address is where the service listens, or nil.
func (s *Service) Address() net.Addr { return s.address }

// Wait returns nil when ctx ends, or the error that made the service stop listening.
func (s *Service) Wait(ctx context.Context) error {
	select {
	case <-ctx.Done():
		return nil
	case err := <-s.failed:
		return err
	}
}

// ServeStdio serves MCP on in and out, until in or ctx ends. Whoever started the
// process can read its config, so it needs no key.
func (s *Service) ServeStdio(ctx context.Context, in io.ReadCloser, out io.WriteCloser) error {
	return s.mcp.ServeStdio(ctx, tool.Anonymous, in, out)
}

// Stop lets running calls finish, and frees everything.
func (s *Service) Stop() {
	if s.server != nil {
		s.server.Drain()
		s.Log.Info("stopping; running calls finish first")
		time.Sleep(s.options.Drain)
	}
	s.mcp.Close()
	if s.server != nil {
		s.shutDown()
	}
	s.cleanUp()
}

func (s *Service) atStop(cleanup func()) { s.cleanups = append(s.cleanups, cleanup) }

func (s *Service) cleanUp() {
	for _, cleanup := range slices.Backward(s.cleanups) {
		cleanup()
	}
}

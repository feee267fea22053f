package server

import (
	"context"
	"errors"
	"net"
	"net/http"
	"time"

	"go.uber.org/zap"
)

const (
	maxRequestHeaders = 64 << 10
	idleTimeout       = 10 * time.Minute // longer than load balancers keep theirs
)

// Serve starts to serve a TCP socket. Failed, which must have room, gets the error
// if that stops by itself. ShutDown ends it, and waits for the running requests.
func (s *Server) Serve(socket net.Listener, failed chan<- error) (shutDown func()) {
	descriptors, cfg := descriptorLimit(), s.Proxy.Config()
	if fitted := maxConnections(cfg, descriptors); fitted < cfg.Limits.MaxConnections {
		s.Telemetry.Log.Info("max_connections is lowered to fit the limit on open files (ulimit -n)",
			zap.Int("max_connections", fitted), zap.Int("open_files", descriptors))
	}
	limited := &limitedListener{Listener: socket, server: s, descriptors: descriptors, refusing: make(chan struct{}, refusalsAtOnce(descriptors))}
	server := &http.Server{
		Handler:        s,
		ReadTimeout:    cfg.Limits.RequestTimeout,
		IdleTimeout:    idleTimeout,
		MaxHeaderBytes: maxRequestHeaders,
		ErrorLog:       s.errorLog,
		ConnState:      limited.track,
	}
	server.RegisterOnShutdown(limited.closeSilent)

	go func() {
		if err := server.Serve(limited); !errors.Is(err, http.ErrServerClosed) {
			failed <- err
		}
	}()
	return func() {
		// Each call has a deadline, and each connection a timeout, so these end. A stream has neither.
		defer time.AfterFunc(cfg.Limits.RequestTimeout, s.endStreams).Stop()
		_ = server.Shutdown(context.Background())
	}
}

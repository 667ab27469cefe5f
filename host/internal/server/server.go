package server

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/motley/motley/host/internal/diagnose"
	"github.com/motley/motley/host/internal/externalgrpc"
	"github.com/motley/motley/host/internal/ledger"
	"github.com/motley/motley/host/internal/nodeview"
	"github.com/motley/motley/host/internal/source"
)

// startPatience is how long one slow plugin may keep the others from scaling.
const startPatience = 30 * time.Second

// Server is a running Motley.
type Server struct {
	// GRPCAddr and HTTPAddr are what was bound.
	GRPCAddr, HTTPAddr net.Addr

	*core
	certs *externalgrpc.Certificates
	// These are nil where the flags give none.
	nodes    *nodeview.Client
	requests ledger.Store
	// lookedUp holds the problems that take a file or a request to find.
	lookedUp atomic.Pointer[[]diagnose.Problem]
	failure  error
}

// Start listens and returns; plugins load in the background. End it by ending ctx and calling Wait.
func Start(ctx context.Context, opts Options) (*Server, error) {
	c, err := newCore(opts)
	if err != nil {
		return nil, err
	}
	s := &Server{core: c}
	s.lookedUp.Store(&[]diagnose.Problem{})
	if opts.TLSCert+opts.TLSKey+opts.TLSClientCA != "" {
		if s.certs, err = externalgrpc.LoadCertificates(opts.TLSCert, opts.TLSKey, opts.TLSClientCA); err != nil {
			return nil, err
		}
	}
	grpcListener, err := externalgrpc.Listen(opts.Listen, s.certs != nil)
	if err != nil {
		return nil, fmt.Errorf("--listen: %w", err)
	}
	httpListener, err := net.Listen("tcp", opts.HTTP)
	if err != nil {
		return nil, errors.Join(fmt.Errorf("--http: %w", err), grpcListener.Close())
	}
	s.GRPCAddr, s.HTTPAddr = grpcListener.Addr(), httpListener.Addr()
	config, err := s.prepareGuard()
	if err != nil {
		return nil, errors.Join(err, grpcListener.Close(), httpListener.Close())
	}
	opts.Log.Info("listening", "grpc", s.GRPCAddr.String(), "http", s.HTTPAddr.String(), "version", opts.Version)

	ctx, stop := context.WithCancelCause(ctx)
	c.start(ctx, config)
	if s.nodes != nil {
		c.work.Go(func() { s.nodes.Watch(ctx, c.provider) })
	}
	c.manager.Cache = source.NewCache(opts.CacheDir, opts.Namespace, opts.PluginsDir)
	grpcServer := externalgrpc.NewServer(c.provider, s.certs)
	httpServer := &http.Server{Handler: s.handler(), ReadHeaderTimeout: 10 * time.Second, WriteTimeout: time.Minute, IdleTimeout: time.Minute}
	c.work.Go(func() { stop(listenError{grpcServer.Serve(grpcListener)}) })
	c.work.Go(func() { stop(listenError{httpServer.Serve(httpListener)}) })
	c.work.Go(func() {
		c.watcher.Run(ctx, opts.Clock.After, func(snapshot source.Snapshot) { c.manager.Apply(ctx, snapshot) })
	})
	timeout := opts.Clock.After(startPatience)
	c.work.Go(func() { s.becomeReady(ctx, timeout) })
	c.work.Go(func() { s.keepWatch(ctx) })
	c.work.Go(func() { s.followPauses(ctx, config.Pauses) })
	c.work.Go(func() {
		<-ctx.Done()
		if failed := (listenError{}); errors.As(context.Cause(ctx), &failed) {
			s.failure = failed.error
		}
		// No call takes longer than a few seconds, but a client can keep a connection from draining.
		force := time.AfterFunc(5*time.Second, grpcServer.Stop)
		defer force.Stop()
		grpcServer.GracefulStop()
		s.failure = errors.Join(s.failure, httpServer.Close())
	})
	return s, nil
}

type listenError struct{ error }

func (s *Server) becomeReady(ctx context.Context, timeout <-chan time.Time) {
	if !s.settle(ctx, timeout) {
		if ctx.Err() != nil {
			return
		}
		s.opts.Log.Warn("some plugins are still loading; going on without them for now", "after", startPatience)
	}
	s.opts.Log.Info("ready")
	s.provider.MarkReady()
	signal(s.republish)
}

// Busy reports whether a plugin is at work for the provider.
func (s *Server) Busy() bool { return s.provider.Busy() }

// Wait returns when the server has stopped, with an error if a listener failed.
func (s *Server) Wait() error {
	s.wait()
	return s.failure
}

package server

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/motley/motley/host/internal/diagnose"
	"github.com/motley/motley/host/internal/ledger"
	"github.com/motley/motley/host/internal/nodeview"
	"github.com/motley/motley/host/internal/provider"
	"github.com/motley/motley/host/internal/requests"
	"github.com/motley/motley/host/internal/source"
)

// prepareGuard finds the Nodes, the ledger and the operator's requests, as far as the flags give any.
func (s *Server) prepareGuard() (config provider.Config, err error) {
	if err := s.prepareReplacing(&config); err != nil {
		return config, err
	}
	if s.cluster != nil {
		if s.nodes, err = nodeview.New(s.clusterConfig); err != nil {
			return config, err
		}
		configMaps := s.cluster.ConfigMaps(s.opts.Namespace)
		config.Cluster, config.Commands.Flags = s.nodes, []string{"--namespace", s.opts.Namespace}
		config.Ledger = ledger.ConfigMap{Client: configMaps, Name: source.StateConfigMap, Key: ledger.StateKey}
		s.requests, config.Pauses = requests.InConfigMap(configMaps), requests.PausesInConfigMap(configMaps)
	}
	if s.opts.StateDir == "" {
		return config, nil
	}
	dir, err := filepath.Abs(s.opts.StateDir)
	if err != nil {
		return config, fmt.Errorf("--state-dir: %w", err)
	}
	config.Ledger = ledger.File(filepath.Join(dir, ledger.StateKey))
	// With a cluster, the operator may have no way to the folder.
	if s.requests == nil {
		address := s.opts.HTTP
		if s.HTTPAddr != nil { // A dry run does not listen.
			address = s.HTTPAddr.String()
		}
		s.requests, config.Commands.Flags = requests.InFolder(dir), []string{"--state-dir", dir, "--http", address}
		config.Pauses = requests.PausesInFolder(dir)
	}
	return config, nil
}

// grantRequests hands the operator's requests to the provider, and returns a problem if they cannot be read.
func (s *Server) grantRequests(ctx context.Context) *diagnose.Problem {
	if s.requests == nil {
		return nil
	}
	limited, cancel := context.WithTimeout(ctx, watchEvery)
	defer cancel()
	defer s.provider.ReadPauses(limited) // A standby has no loop in which to read them.
	all, err := requests.Read(limited, s.requests)
	for _, r := range all {
		if s.provider.Grant(r) && r.Action == requests.Accept {
			s.manager.Retry(ctx, r.Plugin)
		}
	}
	// An API server that is away is reported already.
	if err == nil || (s.cluster != nil && !errors.Is(err, requests.ErrDamaged) && !apierrors.IsForbidden(err)) {
		return nil
	}
	commands, fix := "`motley pause`, `resume`, `replace`, `release`", "Let Motley read it."
	if errors.Is(err, requests.ErrDamaged) {
		commands, fix = "`motley replace`, `release`", "Delete it, and repeat the command."
	}
	return &diagnose.Problem{
		Severity: diagnose.Warning, Cause: fmt.Sprintf("%s cannot be read, so %s, `thaw` and `plugin accept` have no effect: %v", s.requests, commands, err),
		Fix: fix,
	}
}

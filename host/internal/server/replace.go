package server

import (
	"errors"
	"fmt"
	"time"

	"github.com/motley/motley/host/internal/drainer"
	"github.com/motley/motley/host/internal/provider"
	"github.com/motley/motley/host/internal/replacer"
)

// ReplaceOptions holds the flags that bear on replacing nodes.
type ReplaceOptions struct {
	Overflow      []string
	OverflowDelay time.Duration
	Drain         drainer.Policy
}

func (c *core) prepareReplacing(config *provider.Config) error {
	opts := c.opts.Replace
	rules, err := replacer.ParseRules(opts.Overflow)
	switch {
	case err != nil:
		return fmt.Errorf("--overflow: %w", err)
	case len(rules) > 0 && c.cluster == nil:
		return errors.New("--overflow needs a cluster, to drain its nodes: pass --namespace or --kubeconfig")
	case len(rules) > 0 && opts.OverflowDelay < time.Second:
		return fmt.Errorf("--overflow-delay is at least 1s, not %v", opts.OverflowDelay)
	case c.cluster == nil:
		return nil
	}
	config.Overflow = replacer.Overflow{Rules: rules, Delay: opts.OverflowDelay}
	config.Drainer, err = drainer.New(c.clusterConfig, opts.Drain)
	return err
}

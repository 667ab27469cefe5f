// Package server wires Motley's parts together.
package server

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"
	typedv1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"github.com/motley/motley/host/internal/autobuild"
	"github.com/motley/motley/host/internal/diagnose"
	"github.com/motley/motley/host/internal/egress"
	"github.com/motley/motley/host/internal/journal"
	"github.com/motley/motley/host/internal/ledger"
	"github.com/motley/motley/host/internal/loader"
	"github.com/motley/motley/host/internal/manifest"
	"github.com/motley/motley/host/internal/memory"
	"github.com/motley/motley/host/internal/provider"
	"github.com/motley/motley/host/internal/signature"
	"github.com/motley/motley/host/internal/source"
	"github.com/motley/motley/host/internal/status"
	"github.com/motley/motley/host/internal/wasm/module"
	"github.com/motley/motley/host/internal/wasm/sandbox"
	"github.com/motley/motley/sdk/abi"
)

// Options holds the flags, and what tests replace.
type Options struct {
	Listen, HTTP                 string
	TLSCert, TLSKey, TLSClientCA string
	GPULabel, StateDir           string
	// MaxHourlyCost is nil for no cap.
	MaxHourlyCost *float64

	PluginsDir, CacheDir     string
	AllowOverride, AllowURLs []string
	ClusterName              string
	CloudConfig              string
	// TrustedKeys names files.
	TrustedKeys        []string
	NoConfigMapPlugins bool
	Nodes, Discovery   []string
	// Trace names the plugins whose requests are logged.
	Trace   []string
	Replace ReplaceOptions
	// Problems were found in reading these settings, and stay in status.
	Problems []diagnose.Problem
	// Cluster is nil to run without one.
	Cluster   *rest.Config
	Namespace string

	Bundled fs.FS
	// BuildProgress hears of the builds of modules that Bundled lacks. If it is nil, none is built.
	BuildProgress    io.Writer
	Version, Replica string
	Getenv           func(string) string
	Clock            provider.Clock
	Log              *slog.Logger
}

// core is Motley without its listeners.
type core struct {
	opts          Options
	cluster       typedv1.CoreV1Interface
	clusterConfig *rest.Config
	watcher       *source.Watcher
	budget        *memory.Budget
	metrics       *status.Metrics
	provider      *provider.Provider
	manager       *loader.Manager
	// Each of these gets a signal when the plugins' status changes.
	checkSettled, republish chan struct{}
	work                    sync.WaitGroup
}

// Flags returns the flags that manifests can refer to.
func (opts Options) Flags() map[string][]string {
	flags := map[string][]string{manifest.NodesFlag: opts.Nodes, manifest.DiscoveryFlag: opts.Discovery}
	if opts.CloudConfig != "" {
		flags[manifest.CloudConfigFlag] = []string{opts.CloudConfig}
	}
	return flags
}

// Sources says where plugins are, and what their manifests can refer to. It leaves out the cluster's ConfigMaps and Secrets.
func (opts Options) Sources() (source.Options, error) {
	if faults := validation.IsValidLabelValue(opts.ClusterName); len(faults) > 0 {
		return source.Options{}, fmt.Errorf("--cluster-name %q becomes a label on machines: %s", opts.ClusterName, strings.Join(faults, "; "))
	}
	host := manifest.Host{
		ClusterName: opts.ClusterName, Getenv: opts.Getenv, Cluster: opts.Cluster,
		Flags: opts.Flags(),
	}
	for _, written := range opts.AllowURLs {
		allowed, err := egress.ParsePrefix(written)
		if err != nil {
			return source.Options{}, fmt.Errorf("--allow-url: %w", err)
		}
		host.AllowedURLs = append(host.AllowedURLs, allowed)
	}
	keys, err := signature.ReadKeys(opts.TrustedKeys)
	if err != nil {
		return source.Options{}, fmt.Errorf("--trusted-key: %w", err)
	}
	var builder source.Builder
	if opts.BuildProgress != nil {
		builder = autobuild.New(opts.CacheDir, opts.BuildProgress)
	}
	return source.Options{
		Bundled: opts.Bundled, Builder: builder, Directory: opts.PluginsDir,
		Namespace: opts.Namespace, AllowOverride: opts.AllowOverride, Host: host,
		Keys: keys, NoConfigMaps: opts.NoConfigMapPlugins, Network: egress.SystemNetwork(), UserAgent: "motley/" + opts.Version,
	}, nil
}

func (opts Options) traces(plugin string) bool {
	return slices.ContainsFunc(opts.Trace, func(name string) bool { return name == "*" || strings.EqualFold(name, plugin) })
}

func newCore(opts Options) (*core, error) {
	c := &core{opts: opts, metrics: status.NewMetrics(), checkSettled: make(chan struct{}, 1), republish: make(chan struct{}, 1)}
	sources, err := opts.Sources()
	if err != nil {
		return nil, err
	}
	if c.budget, err = memory.ForProcess(opts.Getenv); err != nil {
		return nil, err
	}
	if opts.Cluster != nil {
		c.clusterConfig = rest.CopyConfig(opts.Cluster)
		c.clusterConfig.QPS, c.clusterConfig.Burst, c.clusterConfig.UserAgent = 50, 100, "motley/"+opts.Version
		if c.cluster, err = typedv1.NewForConfig(c.clusterConfig); err != nil {
			return nil, err
		}
	}
	sources.Cluster, sources.MemoryLimit, sources.Now = c.cluster, c.budget.Limit(), opts.Clock.Now
	c.watcher, err = source.NewWatcher(sources)
	return c, err
}

// start makes the parts that have goroutines. End them by ending ctx and calling wait.
func (c *core) start(ctx context.Context, config provider.Config) {
	gateway := &egress.Gateway{Network: egress.SystemNetwork(), Now: c.opts.Clock.Now, UserAgent: "motley/" + c.opts.Version, Observe: c.metrics.ObserveRequest}
	var events, changes status.Events
	if c.cluster != nil {
		events = status.NewEvents(ctx, c.cluster.Events(c.opts.Namespace), c.opts.Namespace, c.opts.Replica)
		changes = status.NewChangeEvents(ctx, c.cluster.Events(c.opts.Namespace), c.opts.Namespace, c.opts.Replica)
	}
	config.Clock, config.Log, config.Replica, config.GPULabel = c.opts.Clock, c.opts.Log, c.opts.Replica, c.opts.GPULabel
	config.Refused = func(r journal.Refusal) {
		c.metrics.ObserveRefusal(r)
		events.Refused(r)
		signal(c.republish)
	}
	config.MaxHourlyCost = c.opts.MaxHourlyCost
	config.Changed = func(change ledger.Change) {
		changes.Changed(change)
		if action := journal.Action(change.Action); action == journal.Paused || action == journal.Resumed {
			signal(c.republish) // A command waits to see it.
		}
	}
	c.provider = provider.New(config)
	c.manager = &loader.Manager{
		Host: &module.Host{
			Engine: sandbox.NewEngine(c.opts.CacheDir, c.budget, c.opts.Log), Gateway: gateway,
			Now: c.opts.Clock.Now, Log: c.opts.Log, Observe: c.metrics.ObserveCall, Traces: c.opts.traces,
		},
		Provider: c.provider,
		Announce: events.Announce,
		Changed: func() {
			signal(c.checkSettled)
			signal(c.republish)
		},
		Gone: func(name string) {
			gateway.Forget(name)
			c.metrics.Forget(name)
		},
	}
}

func signal(to chan<- struct{}) {
	select {
	case to <- struct{}{}:
	default:
	}
}

// settle waits until every plugin has been tried, and reports false if timeout or ctx came first.
func (c *core) settle(ctx context.Context, timeout <-chan time.Time) bool {
	for !c.manager.Settled() {
		select {
		case <-c.checkSettled:
		case <-timeout:
			return false
		case <-ctx.Done():
			return false
		}
	}
	return true
}

// loadOnce applies only the first snapshot that has its images, so that no revision is swapped while it is looked at.
func (c *core) loadOnce(ctx context.Context) {
	watching, stop := context.WithCancel(ctx)
	defer stop()
	c.watcher.Run(watching, c.opts.Clock.After, func(snapshot source.Snapshot) {
		if !snapshot.Pulling() {
			c.manager.Apply(ctx, snapshot)
			stop()
		}
	})
	c.settle(ctx, nil)
	c.provider.MarkReady()
}

func (c *core) wait() {
	c.work.Wait()
	c.manager.Wait()
	c.provider.Close()
}

// Explain loads the plugins as Start would, and routes nodes through them. It changes nothing in any cloud.
func Explain(ctx context.Context, opts Options, nodes []abi.Node) ([]diagnose.Route, error) {
	c, err := newCore(opts)
	if err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancel(ctx)
	c.start(ctx, provider.Config{})
	defer c.wait()
	defer stop()
	c.loadOnce(ctx)
	routes := c.provider.Explain(ctx, nodes)
	return routes, ctx.Err()
}

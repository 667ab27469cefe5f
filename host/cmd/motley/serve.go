package main

import (
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/utils/clock"

	"github.com/motley/motley/host/internal/autoscaler"
	"github.com/motley/motley/host/internal/manifest"
	"github.com/motley/motley/host/internal/server"
	"github.com/motley/motley/plugins"
)

// gcPercent halves the room that Go leaves for garbage. Most of the heap is modules, which are quick to scan.
const gcPercent = 50

// spareThreads keep Cluster Autoscaler's calls quick while plugins occupy every core.
// With no thread free, Go looks at the network only every 10 ms.
const spareThreads = 4

// serveFlags are the flags of serve, which plan takes too.
type serveFlags struct {
	opts                *server.Options
	cluster             clusterFlags
	logLevel, logFormat string
	follow              string
}

func addServeFlags(cmd *cobra.Command) *serveFlags {
	flags := cmd.Flags()
	opts := pluginFlags(flags)
	f := &serveFlags{opts: opts}
	flags.StringVar(&opts.Listen, "listen", "127.0.0.1:8086", "`address` for gRPC: HOST:PORT or unix:///PATH; beyond loopback it needs mutual TLS")
	flags.StringVar(&opts.HTTP, "http", defaultHTTP, "`address` for /healthz, /readyz, /metrics, /status, /routes and /history")
	allowFlags(flags, opts)
	flags.BoolVar(&opts.NoConfigMapPlugins, "no-configmap-plugins", false, "load no plugin from a ConfigMap; status, pauses, Secrets and the ledger still work")
	flags.StringVar(&opts.StateDir, "state-dir", "", "keep the ledger in this `folder`, and not in the ConfigMap motley-state")
	flags.Var(costCap{&opts.MaxHourlyCost}, "max-hourly-cost", "order no machine that would take the hourly cost of all groups past this `amount`; 0 orders none (default: no cap)")
	flags.StringVar(&opts.GPULabel, "gpu-label", "", "the `label` by which Cluster Autoscaler knows GPU nodes (default: the configured cloud's)")
	replacementFlags(flags, &opts.Replace)
	flags.StringVar(&opts.TLSCert, "tls-cert", "", "the gRPC server's certificate `file`")
	flags.StringVar(&opts.TLSKey, "tls-key", "", "the gRPC server's private key `file`")
	flags.StringVar(&opts.TLSClientCA, "tls-client-ca", "", "`file` with the authority that signs Cluster Autoscaler's certificate")
	flags.StringSliceVar(&opts.Trace, "trace", nil, "log each request of the plugin `NAME`, or of all with *, with secrets masked (repeatable)")
	flags.StringVar(&f.follow, autoscaler.FollowFlag, "", "take --nodes, the discovery and --skip-nodes-with flags, and literal variables from this `container` of Motley's own pod")
	flags.StringVar(&f.logLevel, "log-level", "info", "debug, info, warn or error")
	flags.StringVar(&f.logFormat, "log-format", "text", "text or json")
	f.cluster.add(flags, "the `namespace` of plugin ConfigMaps, the ledger and status; without it or --kubeconfig, Motley uses no cluster")
	cmd.MarkFlagsRequiredTogether("tls-cert", "tls-key", "tls-client-ca")
	return f
}

// options completes the options once the flags are parsed.
func (f *serveFlags) options(log io.Writer) (opts *server.Options, err error) {
	opts = f.opts
	if opts.Log, err = newLogger(log, f.logLevel, f.logFormat); err != nil {
		return nil, err
	}
	opts.BuildProgress = slog.NewLogLogger(opts.Log.Handler(), slog.LevelInfo).Writer()
	if f.cluster != (clusterFlags{}) {
		if opts.Cluster, opts.Namespace, err = f.cluster.load(); err != nil {
			return nil, err
		}
	}
	return opts, nil
}

func serveCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "serve", Short: "Answer Cluster Autoscaler's calls", Args: cobra.NoArgs}
	flags := addServeFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		opts, err := flags.options(cmd.ErrOrStderr())
		if err != nil {
			return err
		}
		if flags.follow != "" {
			if err := follow(cmd.Context(), flags.follow, opts, cmd.Flags()); err != nil {
				return fmt.Errorf("--follow: %w", err)
			}
		}
		if os.Getenv("GOGC") == "" {
			debug.SetGCPercent(gcPercent)
		}
		if os.Getenv("GOMAXPROCS") == "" {
			runtime.GOMAXPROCS(runtime.GOMAXPROCS(0) + spareThreads)
		}
		running, err := server.Start(cmd.Context(), *opts)
		if err != nil {
			return err
		}
		return running.Wait()
	}
	return cmd
}

// allowFlags adds the flags that widen what a ConfigMap may do.
func allowFlags(flags *pflag.FlagSet, opts *server.Options) {
	flags.StringArrayVar(&opts.AllowOverride, "allow-override", nil, "let a ConfigMap replace the module of the plugin `NAME`, and keep its grants and config (repeatable)")
	flags.StringArrayVar(&opts.AllowURLs, "allow-url", nil, "let manifests in ConfigMaps grant this plain HTTP or loopback `URL` (repeatable)")
}

// pluginFlags adds the flags that decide which plugins run, and with what settings.
func pluginFlags(flags *pflag.FlagSet) *server.Options {
	opts := settingsFlags(flags)
	flags.StringVar(&opts.PluginsDir, "plugins", "", "`folder` of modules and manifests")
	flags.StringArrayVar(&opts.TrustedKeys, "trusted-key", nil, "run a module from a ConfigMap or a registry only if cosign signed it with the public key in this `file` (repeatable)")
	return opts
}

// settingsFlags adds the flags that any one plugin runs with.
func settingsFlags(flags *pflag.FlagSet) *server.Options {
	replica, _ := os.Hostname() // It only tells replicas apart in status.
	opts := &server.Options{
		Bundled: plugins.Files, BuildProgress: os.Stderr, Version: buildVersion(), Replica: replica,
		Getenv: os.Getenv, Clock: clock.RealClock{},
	}
	flags.StringVar(&opts.CacheDir, "cache-dir", defaultCacheDir(), "`folder` for compiled modules; empty turns the cache off")
	flags.StringVar(&opts.ClusterName, "cluster-name", "", "`name` with which plugins mark this cluster's machines")
	flags.StringArrayVar(&opts.Nodes, manifest.NodesFlag, nil, "a group, as Cluster Autoscaler's in-tree providers write the `spec` (repeatable)")
	flags.StringArrayVar(&opts.Discovery, manifest.DiscoveryFlag, nil, "a `spec` for finding groups, as Cluster Autoscaler's in-tree providers write it (repeatable)")
	flags.StringVar(&opts.CloudConfig, manifest.CloudConfigFlag, "", "kubeconfig `file` of Cluster API's management cluster, if that is another cluster")
	return opts
}

func defaultCacheDir() string {
	dir, err := os.UserCacheDir()
	if err != nil {
		return ""
	}
	return filepath.Join(dir, "motley")
}

func newLogger(w io.Writer, level, format string) (*slog.Logger, error) {
	var least slog.Level
	if err := least.UnmarshalText([]byte(level)); err != nil {
		return nil, fmt.Errorf("--log-level is debug, info, warn or error, not %q", level)
	}
	switch options := (&slog.HandlerOptions{Level: least}); format {
	case "text":
		return slog.New(slog.NewTextHandler(w, options)), nil
	case "json":
		return slog.New(slog.NewJSONHandler(w, options)), nil
	default:
		return nil, fmt.Errorf("--log-format is text or json, not %q", format)
	}
}

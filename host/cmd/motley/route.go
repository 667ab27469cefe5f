package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"time"

	"github.com/spf13/cobra"
	typedv1 "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/motley/motley/host/internal/diagnose"
	"github.com/motley/motley/host/internal/nodefile"
	"github.com/motley/motley/host/internal/server"
	"github.com/motley/motley/host/internal/status"
	"github.com/motley/motley/sdk/abi"
)

func routeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "route [PROVIDER_ID]...",
		Short: "Show who owns each node, and why",
		Long: "Show who owns each node, and why.\n\n" +
			"Given provider IDs or -f, it asks the bundled plugins and those in --plugins, not those in ConfigMaps.\nNothing changes in any cloud.\n" +
			"Given neither, it shows the cluster's nodes as the running Motley sees them.",
		Example: "  motley route hcloud://42 hrobot://7\n  kubectl get nodes -o json | motley route -f -\n  motley route",
	}
	opts, host, format := pluginFlags(cmd.Flags()), runningHostFlags(cmd), outputFlag(cmd)
	file := cmd.Flags().StringP("filename", "f", "", "`file` with what kubectl get nodes -o json or -o yaml prints; - is standard input")

	cmd.RunE = func(cmd *cobra.Command, providerIDs []string) error {
		var routes []diagnose.Route
		nodes, err := readNodes(cmd.InOrStdin(), *file)
		if err != nil {
			return err
		}
		for _, id := range providerIDs {
			if info, err := os.Stat(id); id == "-" || (err == nil && info.Mode().IsRegular()) {
				return fmt.Errorf("to read nodes from a file, write -f %s", id)
			}
			nodes = append(nodes, abi.Node{ProviderID: id})
		}
		switch local := *file != "" || len(nodes) > 0; {
		case local && *host != (runningHost{}):
			err = errors.New("provider IDs and -f are put to the plugins on this machine, not to a running Motley; leave them out to ask that one")
		case local:
			waiting := startProgress("Loading plugins")
			opts.BuildProgress = waiting
			opts.Log = slog.New(slog.NewTextHandler(waiting, &slog.HandlerOptions{Level: slog.LevelError}))
			routes, err = server.Explain(cmd.Context(), *opts, nodes)
			waiting.end()
		case opts.PluginsDir != "":
			err = errors.New("--plugins needs nodes to try them on: give provider IDs or -f")
		default:
			routes, err = runningRoutes(cmd, host)
		}
		if err != nil {
			return err
		}
		if *format == formatJSON {
			return printJSON(cmd.OutOrStdout(), routes)
		}
		return status.PrintRoutes(cmd.OutOrStdout(), routes)
	}
	return cmd
}

func runningRoutes(cmd *cobra.Command, host *runningHost) ([]diagnose.Route, error) {
	var staleness string
	routes, err := ask(cmd.Context(), host, "/routes", func(ctx context.Context, configMaps typedv1.ConfigMapInterface) ([]diagnose.Route, error) {
		routes, report, err := status.FetchRoutes(ctx, configMaps)
		if err == nil {
			staleness = report.Staleness(time.Now())
		}
		return routes, err
	})
	cmd.PrintErr(staleness)
	if err == nil && len(routes) == 0 {
		cmd.PrintErrln("Motley learns of nodes from Cluster Autoscaler, which has not asked about any yet.")
	}
	return routes, err
}

func readNodes(stdin io.Reader, path string) ([]abi.Node, error) {
	switch path {
	case "":
		return nil, nil
	case "-":
		path = "standard input"
	default:
		file, err := os.Open(path)
		if err != nil {
			return nil, err
		}
		defer file.Close()
		stdin = file
	}
	nodes, err := nodefile.Read(stdin)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return nodes, nil
}

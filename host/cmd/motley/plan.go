package main

import (
	"errors"
	"fmt"
	"log/slog"
	"os"

	"github.com/spf13/cobra"

	"github.com/motley/motley/host/internal/autoscaler"
	"github.com/motley/motley/host/internal/cli/plan"
	"github.com/motley/motley/host/internal/server"
)

func planCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "plan",
		Short: "Show what Motley would see and do, and change nothing",
		Long: "Show what Motley would see and do, and change nothing. It exits 1 on an error, and if no group can grow.\n\n" +
			"It takes its flags, variables and files from Cluster Autoscaler's Deployment, for which it must be able to read\n" +
			"that Deployment's Secrets. Given --nodes, --node-group-auto-discovery or --plugins, it takes them from this shell,\n" +
			"as serve does, unless --deployment is given too. It listens on no address.",
		Example: "  motley plan\n  motley plan --nodes 0:10:cpx32:fsn1:workers -o json",
		Args:    cobra.NoArgs,
	}
	flags, deployment, format := addServeFlags(cmd), &deploymentFlags{}, outputFlag(cmd)
	deployment.add(cmd.Flags())
	cmd.Flags().Lookup("namespace").Usage = "the `namespace` of the Deployment, plugin ConfigMaps and the ledger; by default the Deployment's, or the context's"
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		result, err := makePlan(cmd, flags, deployment)
		if err != nil {
			return err
		}
		if *format == formatJSON {
			err = printJSON(cmd.OutOrStdout(), result)
		} else {
			err = result.Print(cmd.OutOrStdout())
		}
		if err == nil && result.Errors() > 0 {
			err = errors.New("the plan has errors, so do not give Motley control yet")
		}
		return err
	}
	return cmd
}

func makePlan(cmd *cobra.Command, flags *serveFlags, deployment *deploymentFlags) (plan.Plan, error) {
	waiting := startProgress("Reading Cluster Autoscaler's settings")
	defer waiting.end()
	opts, err := flags.options(waiting)
	if err != nil {
		return plan.Plan{}, err
	}
	opts.BuildProgress = waiting
	// The plan has every problem that the log would.
	if !cmd.Flags().Changed("log-level") && len(opts.Trace) == 0 {
		opts.Log = slog.New(slog.DiscardHandler)
	}
	// With only a --state-dir, serve would take its pauses from there, and use no cluster.
	unnamed := opts.Cluster == nil && (opts.StateDir == "" || asksForDeployment(flags, deployment))
	if unnamed {
		if opts.Cluster, opts.Namespace, err = flags.cluster.load(); err != nil && !errors.Is(err, errNoCluster) {
			return plan.Plan{}, err
		}
	}
	source, err := openSource(cmd, flags, deployment)
	if err != nil {
		return plan.Plan{}, err
	}
	if source != nil {
		defer source.Close()
	}
	preview, err := server.DryRun(cmd.Context(), *opts, waiting.rename)
	if errors.Is(err, server.ErrNodes) && unnamed && source == nil {
		err = fmt.Errorf("%w\nThat is the cluster of kubectl's current context. To plan without one, set KUBECONFIG=%s", err, os.DevNull)
	}
	if err != nil {
		return plan.Plan{}, err
	}
	return plan.New(preview, opts, source), nil
}

func asksForDeployment(flags *serveFlags, deployment *deploymentFlags) bool {
	return deployment.name != "" || flags.follow != "" || len(deployment.unset) > 0
}

// openSource returns nil where the settings come from this shell.
func openSource(cmd *cobra.Command, flags *serveFlags, deployment *deploymentFlags) (*plan.Source, error) {
	opts := flags.opts
	asked := asksForDeployment(flags, deployment)
	if !asked && (opts.Cluster == nil || len(opts.Nodes)+len(opts.Discovery) > 0 || opts.PluginsDir != "") {
		return nil, nil
	}
	found, _, err := deployment.find(cmd.Context(), &flags.cluster)
	switch {
	case !asked && errors.Is(err, autoscaler.ErrNotFound):
		return nil, nil // The groups may be those of plugins in ConfigMaps.
	case err != nil:
		return nil, err
	case flags.follow != "" && flags.follow != found.Autoscaler().Name:
		return nil, fmt.Errorf("--follow: Cluster Autoscaler's container in the Deployment %s is %s", found, found.Autoscaler().Name)
	}
	return plan.Open(cmd.Context(), found, opts, cmd.Flags(), deployment.unset)
}

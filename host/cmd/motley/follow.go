package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"time"

	"github.com/spf13/pflag"

	"github.com/motley/motley/host/internal/autoscaler"
	"github.com/motley/motley/host/internal/server"
)

// followPatience ends within the sidecar's startup probe.
const followPatience = time.Minute

// follow takes the groups, the rules for draining and the literal variables of a container in Motley's own pod.
// A pod's flags and variables never change, so once is enough. Motley does not start without them: it would have no groups.
func follow(ctx context.Context, container string, opts *server.Options, flags *pflag.FlagSet) error {
	if opts.Cluster == nil {
		return errors.New("it needs --namespace, with the namespace of Motley's pod")
	}
	ctx, cancel := context.WithTimeout(ctx, followPatience)
	defer cancel()
	pod, err := autoscaler.ReadPod(ctx, opts.Cluster, opts.Namespace, cmp.Or(os.Getenv(autoscaler.PodNameVariable), opts.Replica))
	if err != nil {
		return err
	}
	followed, err := autoscaler.Follow(&pod.Spec, container, opts.Groups(), os.LookupEnv)
	if err != nil {
		return err
	}
	// The clouds' SDKs read the process's environment.
	for name, value := range followed.Env {
		if err := os.Setenv(name, value); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	for _, flag := range followed.DrainFlags {
		if flags.Changed(flag.Name) {
			continue
		}
		if err := flags.Set(flag.Name, flag.Value); err != nil {
			return err
		}
	}
	opts.SetGroups(followed.Groups)
	opts.Problems = followed.Problems
	opts.Log.Info("following Cluster Autoscaler", "container", container, "nodes", opts.Nodes, "discovery", opts.Discovery, "draining", followed.DrainFlags, "variables", slices.Sorted(maps.Keys(followed.Env)))
	for _, problem := range followed.Problems {
		opts.Log.Warn("settings differ from Cluster Autoscaler's", "cause", problem.Cause, "fix", problem.Fix)
	}
	return nil
}

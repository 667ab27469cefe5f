package main

import (
	"context"

	"github.com/spf13/pflag"
	typedappsv1 "k8s.io/client-go/kubernetes/typed/apps/v1"
	"k8s.io/client-go/rest"

	"github.com/motley/motley/host/internal/autoscaler"
)

// deploymentFlags are the flags that plan and migrate share.
type deploymentFlags struct {
	name  string
	unset []string
}

func (f *deploymentFlags) add(flags *pflag.FlagSet) {
	flags.StringVar(&f.name, "deployment", "", "`name` of Cluster Autoscaler's Deployment; by default the only one")
	flags.StringArrayVar(&f.unset, "unset-env", nil, "have Motley do without the Deployment's variable `NAME` (repeatable)")
}

// find looks in the namespace of --namespace, or else in all.
func (f *deploymentFlags) find(ctx context.Context, cluster *clusterFlags) (found autoscaler.Deployment, neighbours []autoscaler.Deployment, _ error) {
	config, current, err := cluster.load()
	if err != nil {
		return found, nil, err
	}
	config = rest.CopyConfig(config)
	config.Timeout = requestTimeout
	client, err := typedappsv1.NewForConfig(config)
	if err != nil {
		return found, nil, err
	}
	return autoscaler.Find(ctx, client, autoscaler.Search{Name: f.name, Namespace: cluster.namespace, Fallback: current})
}

package machines

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/motley/motley/test/harness/controlplane"
)

const poolNameLabel = "cluster.x-k8s.io/pool-name"

// Instance is a running machine of a [Provider]. Its Node has its name.
type Instance struct{ Name, ProviderID, Group string }

// Provider is an infrastructure provider for Cluster API's real controllers. It has the kinds
// SimulatedMachine, SimulatedMachineTemplate and SimulatedMachinePool, and its instances boot at once.
type Provider struct {
	core, infrastructure store

	mu        sync.Mutex
	serial    int
	instances []Instance
}

// StartProvider installs the provider's CRDs, and runs it in one namespace until the test ends.
func StartProvider(tb testing.TB, cluster *controlplane.Cluster, namespace string) *Provider {
	tb.Helper()
	apply(tb, cluster, crd(templateKind, Infrastructure), crd(infraMachineKind, Infrastructure), crd(infraPoolKind, Infrastructure))
	client := cluster.Client.Discovery().RESTClient()
	p := &Provider{core: store{ClusterAPI, namespace, client}, infrastructure: store{Infrastructure, namespace, client}}
	repeat(tb, p.reconcile)
	return p
}

// repeat takes steps until the test ends. An object may be gone by the time that a step changes it.
func repeat(tb testing.TB, step func(context.Context) error) {
	var running sync.WaitGroup
	tb.Cleanup(running.Wait)
	ctx := tb.Context()
	running.Go(func() {
		for range time.Tick(200 * time.Millisecond) {
			if err := step(ctx); ctx.Err() != nil {
				return
			} else if err != nil && !apierrors.IsNotFound(err) {
				tb.Error("machine controller:", err)
				return
			}
		}
	})
}

// Instances returns those that run.
func (p *Provider) Instances() []Instance {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.instances)
}

func (p *Provider) reconcile(ctx context.Context) error {
	// A pool's mark is set before its replicas are lowered, so Machines are read last.
	pools, poolsErr := p.core.list(ctx, "MachinePool")
	instances, instancesErr := p.infrastructure.list(ctx, infraMachineKind)
	machines, machinesErr := p.core.list(ctx, "Machine")
	err := errors.Join(poolsErr, instancesErr, machinesErr)
	if err != nil {
		return err
	}
	var running []Instance
	for _, in := range instances {
		if in.Spec.ProviderID == "" {
			err = errors.Join(err, p.infrastructure.patch(ctx, in.Kind, in.Name,
				fmt.Sprintf(`{"spec": {"providerID": "simulated://%s"}, "status": {"ready": true, "initialization": {"provisioned": true}}}`, in.Name)))
			continue
		}
		group := cmp.Or(in.Labels[poolNameLabel], in.Labels["cluster.x-k8s.io/deployment-name"], in.Labels["cluster.x-k8s.io/set-name"])
		running = append(running, Instance{in.Name, in.Spec.ProviderID, group})
	}
	p.mu.Lock()
	p.instances = running
	p.mu.Unlock()
	for _, pool := range pools {
		members := slices.DeleteFunc(slices.Clone(instances), func(in object) bool { return in.Labels[poolNameLabel] != pool.Name })
		err = errors.Join(err, p.resizePool(ctx, pool, members), p.shrinkPool(ctx, pool, owned(machines, pool)))
	}
	return err
}

// resizePool makes the instances that a pool lacks, and reports those that it has.
func (p *Provider) resizePool(ctx context.Context, pool object, members []object) (err error) {
	for range *pool.Spec.Replicas - len(members) {
		p.serial++
		in := p.infrastructure.child(infraMachineKind, fmt.Sprintf("%s-%03d", pool.Name, p.serial), nil)
		in.Labels = map[string]string{poolNameLabel: pool.Name, "cluster.x-k8s.io/cluster-name": pool.Labels["cluster.x-k8s.io/cluster-name"]}
		err = errors.Join(err, p.infrastructure.create(ctx, in))
	}
	ids := []string{}
	for _, in := range members {
		if in.Spec.ProviderID != "" {
			ids = append(ids, in.Spec.ProviderID)
		}
	}
	list, listErr := json.Marshal(ids)
	return errors.Join(err, listErr, p.infrastructure.patch(ctx, infraPoolKind, pool.Spec.Template.Spec.InfrastructureRef.Name, fmt.Sprintf(
		`{"spec": {"providerIDList": %s}, "status": {"ready": true, "replicas": %d, "infrastructureMachineKind": %q}}`, list, len(ids), infraMachineKind)))
}

// shrinkPool deletes the marked Machines first, as Cluster API asks of providers, and then the oldest.
func (p *Provider) shrinkPool(ctx context.Context, pool object, machines []object) (err error) {
	var marked, others []object
	for _, m := range machines {
		switch {
		case m.DeletionTimestamp != nil:
		case metav1.HasAnnotation(m.ObjectMeta, "cluster.x-k8s.io/delete-machine"):
			marked = append(marked, m)
		default:
			others = append(others, m)
		}
	}
	live := slices.Concat(marked, others)
	for _, m := range live[:max(len(live)-*pool.Spec.Replicas, 0)] {
		err = errors.Join(err, p.core.delete(ctx, m.Kind, m.Name))
	}
	return err
}

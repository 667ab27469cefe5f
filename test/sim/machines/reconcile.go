package machines

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
)

const neverReadyAnnotation = "never-ready"

func (c *Controller) reconcile(ctx context.Context) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := c.reconcileDeployments(ctx); err != nil {
		return err
	}
	owners, ownersErr := c.owners(ctx)
	machines, machinesErr := c.list(ctx, "Machine")
	err := errors.Join(ownersErr, machinesErr)
	for _, owner := range owners {
		err = errors.Join(err, c.reconcileMachines(ctx, owner, owned(machines, owner)), c.observe(ctx, owner))
	}
	machines, machinesErr = c.list(ctx, "Machine")
	c.machines = nil
	for _, owner := range owners {
		for _, m := range owned(machines, owner) {
			if m.DeletionTimestamp == nil {
				c.machines = append(c.machines, c.describe(m, owner))
			}
		}
		err = errors.Join(err, c.listProviderIDs(ctx, owner, owned(machines, owner)))
	}
	return errors.Join(err, machinesErr)
}

// owners returns the MachineSets, and the MachinePools whose provider is the simulated one.
func (c *Controller) owners(ctx context.Context) ([]object, error) {
	sets, setsErr := c.list(ctx, "MachineSet")
	if c.api == KubeOne {
		return sets, setsErr
	}
	pools, poolsErr := c.list(ctx, "MachinePool")
	pools = slices.DeleteFunc(pools, func(pool object) bool { return pool.Spec.Template.Spec.InfrastructureRef.Kind != infraPoolKind })
	return append(sets, pools...), errors.Join(setsErr, poolsErr)
}

func (c *Controller) reconcileDeployments(ctx context.Context) error {
	deployments, deploymentsErr := c.list(ctx, "MachineDeployment")
	allSets, setsErr := c.list(ctx, "MachineSet")
	if err := errors.Join(deploymentsErr, setsErr); err != nil {
		return err
	}
	var err error
	for _, d := range deployments {
		switch sets := owned(allSets, d); {
		case len(sets) == 0:
			err = errors.Join(err, c.addSet(ctx, d, d.Name, *d.Spec.Replicas))
		case *sets[0].Spec.Replicas != *d.Spec.Replicas:
			err = errors.Join(err, c.patch(ctx, "MachineSet", sets[0].Name, fmt.Sprintf(`{"spec": {"replicas": %d}}`, *d.Spec.Replicas)))
		}
		err = errors.Join(err, c.observe(ctx, d))
	}
	return err
}

func (c *Controller) observe(ctx context.Context, o object) error {
	if o.Status.ObservedGeneration == o.Generation {
		return nil
	}
	successor := ""
	if c.recent && c.api == OldClusterAPI {
		successor = `, "v1beta2": {}`
	}
	return c.patch(ctx, o.Kind, o.Name+"/status", fmt.Sprintf(`{"status": {"observedGeneration": %d%s}}`, o.Generation, successor))
}

// addSet copies the MachineDeployment's annotations, its sizes included, as the real controllers do.
func (c *Controller) addSet(ctx context.Context, deployment object, name string, replicas int) error {
	set := c.child("MachineSet", name, &deployment)
	set.Spec.Replicas, set.Annotations = &replicas, deployment.Annotations
	return c.create(ctx, set)
}

func (c *Controller) reconcileMachines(ctx context.Context, owner object, machines []object) (err error) {
	var counted []object
	for _, m := range machines {
		switch {
		case m.DeletionTimestamp == nil:
			counted = append(counted, m)
		case !c.stuck[m.Name]:
			err = errors.Join(err, c.patch(ctx, m.Kind, m.Name, `{"metadata": {"finalizers": null}}`))
		case c.api != KubeOne:
			counted = append(counted, m) // Cluster API makes no replacement until it is gone.
		}
	}
	surplus := len(counted) - *owner.Spec.Replicas
	for range -surplus {
		err = errors.Join(err, c.create(ctx, c.newMachine(owner)))
	}
	slices.SortStableFunc(counted, func(a, b object) int { return cmp.Compare(c.rank(b, owner), c.rank(a, owner)) })
	for _, m := range counted[:max(surplus, 0)] {
		if m.DeletionTimestamp == nil {
			c.deleted = append(c.deleted, m.Name)
			err = errors.Join(err, c.delete(ctx, m.Kind, m.Name))
		}
	}
	return err
}

// rank orders Machines for deletion. Where the real controllers have a tie, the marked Machine loses it.
func (c *Controller) rank(m, owner object) int {
	pooled := owner.Kind == "MachinePool" // Its provider knows only the mark.
	troubled := !pooled && (m.failed() || (c.api != KubeOne && m.unhealthy()))
	switch {
	case m.DeletionTimestamp != nil && !pooled:
		return 5
	case c.marked(m) && c.recent:
		return 4
	case troubled && !c.marked(m):
		return 3
	case c.marked(m):
		return 2
	}
	return 1
}

func (c *Controller) marked(m object) bool { return m.Annotations[c.api.Group+"/delete-machine"] != "" }

func (c *Controller) listProviderIDs(ctx context.Context, pool object, machines []object) error {
	var ids []string
	for _, m := range machines {
		if m.Spec.ProviderID != "" {
			ids = append(ids, m.Spec.ProviderID)
		}
	}
	if pool.Kind != "MachinePool" || slices.Equal(ids, pool.Spec.ProviderIDList) {
		return nil
	}
	list, err := json.Marshal(ids)
	if err != nil {
		return err
	}
	if err := c.patch(ctx, pool.Kind, pool.Name, fmt.Sprintf(`{"spec": {"providerIDList": %s}}`, list)); err != nil {
		return err
	}
	pools, err := c.list(ctx, pool.Kind)
	for _, changed := range pools {
		if changed.Name == pool.Name && *changed.Spec.Replicas == *pool.Spec.Replicas {
			err = c.observe(ctx, changed)
		}
	}
	return err
}

func (c *Controller) newMachine(owner object) object {
	c.serial++
	m := c.child("Machine", fmt.Sprintf("%s-%03d", owner.Name, c.serial), &owner)
	m.Finalizers = []string{c.api.Group + "/machine"}
	switch {
	case c.boot == Hang:
	case c.boot == Fail && c.api == KubeOne:
		m.Status.ErrorMessage = FailureMessage
	case c.boot == Fail:
		m.Status.Phase, m.Status.FailureMessage = "Failed", FailureMessage
	case c.api == KubeOne:
		// With an external cloud controller only the Node has a provider ID.
		m.Status.NodeRef = &nodeRef{m.Name}
	default:
		m.Status.NodeRef, m.Spec.ProviderID = &nodeRef{m.Name}, providerID(m.Name)
	}
	if c.boot == NeverReady {
		m.Annotations = map[string]string{neverReadyAnnotation: "true"}
	}
	return m
}

// providerID is one that the hetzner plugin would claim too.
func providerID(name string) string { return "hcloud://9000" + name[strings.LastIndex(name, "-")+1:] }

func (c *Controller) describe(m, owner object) Machine {
	described := Machine{
		Name: m.Name, Deployment: owner.Name, Joined: m.Status.NodeRef != nil, Marked: c.marked(m),
		Ready: m.Annotations[neverReadyAnnotation] == "", ProviderID: providerID(m.Name),
	}
	if len(owner.OwnerReferences) > 0 {
		described.Deployment = owner.OwnerReferences[0].Name
	}
	if c.api != KubeOne {
		described.NodeAnnotations = map[string]string{
			c.api.Group + "/machine": m.Name, c.api.Group + "/cluster-namespace": c.namespace,
			c.api.Group + "/owner-kind": owner.Kind, c.api.Group + "/owner-name": owner.Name,
		}
		return described
	}
	described.NodeLabels = map[string]string{"machine-controller/owned-by": string(m.UID)}
	if described.Ready {
		described.NodeAnnotations = map[string]string{c.api.Group + "/machine": c.namespace + "/" + m.Name}
	}
	return described
}

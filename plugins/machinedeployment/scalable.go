package main

import (
	"cmp"
	"context"
	"slices"

	"github.com/motley/motley/sdk"
)

const (
	deploymentKind = "MachineDeployment"
	setKind        = "MachineSet"
	poolKind       = "MachinePool"
)

// scalable is a MachineDeployment, a MachineSet that belongs to none, or a MachinePool.
type scalable struct {
	object
	api  api
	kind string
	// owners are the objects that own its Machines: a MachineDeployment's MachineSets, or else itself.
	owners   []object
	machines []machine
}

func (s *scalable) groupName() string { return s.kind + "/" + s.namespace + "/" + s.name }

func (s *scalable) clusterName() string {
	return cmp.Or(s.spec.Get("clusterName").Str, s.labels[s.api.group+"/cluster-name"])
}

// live returns the Machines that are not being deleted.
func (s *scalable) live() []machine {
	return slices.DeleteFunc(slices.Clone(s.machines), func(m machine) bool { return m.deleting })
}

func (s *scalable) frozen() *sdk.Problem {
	switch {
	case s.deleting:
		return &sdk.Problem{Cause: "the " + s.kind + " is being deleted"}
	case s.paused():
		return &sdk.Problem{Cause: "the " + s.kind + " or its Cluster is paused", Fix: "Resume it to let it scale."}
	}
	for _, set := range s.owners {
		if set.replicas() > 0 && set.paused() {
			return &sdk.Problem{Cause: "its MachineSet " + set.name + " is paused", Fix: "Resume it to let it scale."}
		}
	}
	return nil
}

// contents is what an API has in one namespace, or in all.
type contents struct {
	scalables []*scalable
	// others are the Machines of no scalable, such as a control plane's.
	others []machine
	// poolsErr is set if the role or the manifest does not cover MachinePools.
	poolsErr error
}

// read lists owners before what they own, so that their resourceVersion is older than everything else that a change relies on.
// Its error is never NotFound: that would pass for a deleted Machine.
func (a api) read(ctx context.Context, namespace string) (contents, error) {
	r := reading{api: a, namespace: namespace, byOwnerUID: map[string]*scalable{}}
	for _, step := range []func(context.Context) error{r.readSets, r.readPools, r.readMachines} {
		err := step(ctx)
		if sdk.KindOf(err) == sdk.NotFound {
			err = &sdk.Error{Kind: sdk.Misconfigured, Message: err.Error(), Fix: "Check CAPI_GROUP and CAPI_VERSION."}
		}
		if err != nil {
			return contents{}, err
		}
	}
	return r.contents, nil
}

type reading struct {
	contents
	api        api
	namespace  string
	byOwnerUID map[string]*scalable
}

func (r *reading) add(kind string, o object) *scalable {
	s := &scalable{object: o, api: r.api, kind: kind}
	r.scalables = append(r.scalables, s)
	return s
}

func (r *reading) addOwner(s *scalable, owner object) {
	s.owners, r.byOwnerUID[owner.uid] = append(s.owners, owner), s
}

func (r *reading) readSets(ctx context.Context) error {
	deployments := map[string]*scalable{} // by UID
	deploymentsErr := r.api.each(ctx, r.namespace, deploymentKind, func(o object) { deployments[o.uid] = r.add(deploymentKind, o) })
	if deploymentsErr != nil && sdk.KindOf(deploymentsErr) != sdk.NotFound {
		return deploymentsErr
	}
	// Some API groups have only MachineSets. A 404 is believed unless one of those shows otherwise.
	hasDeployments := len(deployments) > 0
	err := r.api.each(ctx, r.namespace, setKind, func(set object) {
		hasDeployments = hasDeployments || set.ownerKind == deploymentKind
		if deployment := deployments[set.ownerUID]; deployment != nil {
			r.addOwner(deployment, set)
		} else if set.ownerKind != deploymentKind {
			r.addOwner(r.add(setKind, set), set)
		}
	})
	if err == nil && hasDeployments {
		return deploymentsErr
	}
	return err
}

func (r *reading) readPools(ctx context.Context) error {
	if r.api.group == kubeOneGroup {
		return nil
	}
	err := r.api.each(ctx, r.namespace, poolKind, func(pool object) { r.addOwner(r.add(poolKind, pool), pool) })
	switch sdk.KindOf(err) {
	case sdk.NotFound, sdk.Unauthorized, sdk.Misconfigured:
		r.poolsErr = err
		return nil
	default:
		return err
	}
}

func (r *reading) readMachines(ctx context.Context) error {
	return r.api.each(ctx, r.namespace, "Machine", func(o object) {
		if s := r.byOwnerUID[o.ownerUID]; s != nil {
			s.machines = append(s.machines, r.api.newMachine(o))
		} else {
			r.others = append(r.others, r.api.newMachine(o))
		}
	})
}

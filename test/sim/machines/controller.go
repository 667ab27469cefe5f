package machines

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/motley/motley/test/harness/controlplane"
)

// Boot is what becomes of new Machines.
type Boot int

// New Machines join by default.
const (
	Join Boot = iota
	Hang
	Fail
)

// FailureMessage is what a Machine that fails to boot says.
const FailureMessage = "the image does not exist"

// Machine is a Machine that is not being deleted.
type Machine struct {
	Name, Deployment string
	Joined, Marked   bool
	// ProviderID and NodeAnnotations are those of its Node, which has its name.
	ProviderID      string
	NodeAnnotations map[string]string
}

// Controller runs the MachineDeployments of one namespace, at each Step or from Run on.
type Controller struct {
	tb        testing.TB
	api       API
	namespace string
	client    rest.Interface

	mu       sync.Mutex
	boot     Boot
	serial   int
	machines []Machine
	deleted  []string
}

// New returns a controller that has taken no step yet. The cluster needs [Install].
func New(tb testing.TB, cluster *controlplane.Cluster, api API, namespace string) *Controller {
	return &Controller{tb: tb, api: api, namespace: namespace, client: cluster.Client.Discovery().RESTClient()}
}

func (c *Controller) must(err error) {
	c.tb.Helper()
	if err != nil {
		c.tb.Fatal(err)
	}
}

// Add makes a MachineDeployment that may be scaled between two sizes, and its Machines.
func (c *Controller) Add(name string, replicas, least, most int) {
	c.tb.Helper()
	deployment := c.child("MachineDeployment", name, nil)
	deployment.Spec.Replicas = &replicas
	deployment.Annotations = map[string]string{
		c.api.Group + "/cluster-api-autoscaler-node-group-min-size": strconv.Itoa(least),
		c.api.Group + "/cluster-api-autoscaler-node-group-max-size": strconv.Itoa(most),
	}
	c.must(c.create(c.tb.Context(), deployment))
	c.Step()
}

// Patch applies a JSON merge patch to a MachineDeployment, MachineSet or Machine.
func (c *Controller) Patch(kind, name, patch string) {
	c.tb.Helper()
	c.must(c.patch(c.tb.Context(), kind, name, patch))
}

// BeginRollout gives a MachineDeployment a second MachineSet, with one replica of surge.
func (c *Controller) BeginRollout(name string) {
	c.tb.Helper()
	c.must(c.addSet(c.tb.Context(), c.deployment(name), name+"-new", 1))
	c.Step()
}

// Replicas returns a MachineDeployment's spec.replicas.
func (c *Controller) Replicas(name string) int {
	c.tb.Helper()
	return *c.deployment(name).Spec.Replicas
}

func (c *Controller) deployment(name string) object {
	c.tb.Helper()
	deployments, err := c.list(c.tb.Context(), "MachineDeployment")
	c.must(err)
	return deployments[slices.IndexFunc(deployments, func(d object) bool { return d.Name == name })]
}

// SetBoot decides the fate of the Machines made from now on.
func (c *Controller) SetBoot(boot Boot) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.boot = boot
}

// Machines returns the Machines as of the last step, oldest first within a MachineSet.
func (c *Controller) Machines() []Machine {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.machines)
}

// Deleted returns the names of the Machines that the controller has chosen to delete, sorted.
func (c *Controller) Deleted() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Sorted(slices.Values(c.deleted))
}

// Step reconciles once. A Machine that one step deletes stays, with a deletion timestamp, until the next.
func (c *Controller) Step() {
	c.tb.Helper()
	c.must(c.reconcile(c.tb.Context()))
}

// Run takes steps until the test ends.
func (c *Controller) Run() {
	var running sync.WaitGroup
	c.tb.Cleanup(running.Wait)
	ctx := c.tb.Context()
	running.Go(func() {
		for range time.Tick(200 * time.Millisecond) {
			if err := c.reconcile(ctx); ctx.Err() != nil {
				return
			} else if err != nil {
				c.tb.Error("machine controller:", err)
				return
			}
		}
	})
}

func (c *Controller) reconcile(ctx context.Context) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := c.reconcileDeployments(ctx); err != nil {
		return err
	}
	sets, setsErr := c.list(ctx, "MachineSet")
	machines, machinesErr := c.list(ctx, "Machine")
	err := errors.Join(setsErr, machinesErr)
	for _, set := range sets {
		err = errors.Join(err, c.reconcileSet(ctx, set, owned(machines, set)))
	}
	machines, machinesErr = c.list(ctx, "Machine")
	c.machines = nil
	for _, set := range sets {
		for _, m := range owned(machines, set) {
			if m.DeletionTimestamp == nil {
				c.machines = append(c.machines, c.describe(m, set))
			}
		}
	}
	return errors.Join(err, machinesErr)
}

func owned(objects []object, owner object) []object {
	return slices.DeleteFunc(slices.Clone(objects), func(o object) bool { return !metav1.IsControlledBy(&o, &owner) })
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
		if d.Status.ObservedGeneration != d.Generation {
			err = errors.Join(err, c.patch(ctx, d.Kind, d.Name+"/status", fmt.Sprintf(`{"status": {"observedGeneration": %d}}`, d.Generation)))
		}
	}
	return err
}

func (c *Controller) addSet(ctx context.Context, deployment object, name string, replicas int) error {
	set := c.child("MachineSet", name, &deployment)
	set.Spec.Replicas = &replicas
	return c.create(ctx, set)
}

func (c *Controller) reconcileSet(ctx context.Context, set object, machines []object) (err error) {
	var live []object
	for _, m := range machines {
		if m.DeletionTimestamp == nil {
			live = append(live, m)
		} else {
			err = errors.Join(err, c.patch(ctx, m.Kind, m.Name, `{"metadata": {"finalizers": null}}`))
		}
	}
	surplus := len(live) - *set.Spec.Replicas
	for range -surplus {
		err = errors.Join(err, c.create(ctx, c.newMachine(set)))
	}
	slices.SortStableFunc(live, func(a, b object) int { return cmp.Compare(c.rank(b), c.rank(a)) })
	for _, m := range live[:max(surplus, 0)] {
		c.deleted = append(c.deleted, m.Name)
		err = errors.Join(err, c.at(c.client.Delete(), m.Kind, m.Name).Do(ctx).Error())
	}
	return err
}

// rank orders Machines for deletion. Where the real controllers have a tie, the marked Machine loses it.
func (c *Controller) rank(m object) int {
	troubled := m.failed() || c.api != KubeOne && m.Status.NodeRef == nil
	switch {
	case c.marked(m) && c.api == ClusterAPI:
		return 4
	case troubled && !c.marked(m):
		return 3
	case c.marked(m):
		return 2
	}
	return 1
}

func (c *Controller) marked(m object) bool { return m.Annotations[c.api.Group+"/delete-machine"] != "" }

func (c *Controller) newMachine(set object) object {
	c.serial++
	m := c.child("Machine", fmt.Sprintf("%s-%03d", set.Name, c.serial), &set)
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
	return m
}

// providerID is one that the hetzner plugin would claim too.
func providerID(name string) string { return "hcloud://9000" + name[strings.LastIndex(name, "-")+1:] }

func (c *Controller) describe(m, set object) Machine {
	annotations := map[string]string{c.api.Group + "/machine": m.Name, c.api.Group + "/cluster-namespace": c.namespace}
	if c.api == KubeOne {
		annotations = map[string]string{c.api.Group + "/machine": c.namespace + "/" + m.Name}
	}
	return Machine{
		Name: m.Name, Deployment: set.OwnerReferences[0].Name, Joined: m.Status.NodeRef != nil, Marked: c.marked(m),
		ProviderID: providerID(m.Name), NodeAnnotations: annotations,
	}
}

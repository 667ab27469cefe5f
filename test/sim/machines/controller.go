package machines

import (
	"slices"
	"strconv"
	"sync"
	"testing"

	"github.com/motley/motley/test/harness/controlplane"
)

// Boot is what becomes of new Machines.
type Boot int

// New Machines join by default.
const (
	Join Boot = iota
	Hang
	Fail
	// NeverReady makes a Node that machine-controller labels, and never annotates.
	NeverReady
)

// FailureMessage is what a Machine that fails to boot says.
const FailureMessage = "the image does not exist"

// Machine is a Machine that is not being deleted.
type Machine struct {
	Name, Deployment string
	Joined, Marked   bool
	// The rest is about its Node, which has its name.
	Ready                       bool
	ProviderID                  string
	NodeLabels, NodeAnnotations map[string]string
}

// Controller runs the MachineDeployments, MachineSets and MachinePools of one namespace, at each Step or from Run on.
type Controller struct {
	store
	tb testing.TB

	mu       sync.Mutex
	boot     Boot
	serial   int
	machines []Machine
	deleted  []string
	stuck    map[string]bool
	// recent is set for Cluster API from 1.9 on, which ranks the mark above ill health.
	recent bool
}

// New returns a controller that has taken no step yet. The cluster needs [Install].
func New(tb testing.TB, cluster *controlplane.Cluster, api API, namespace string) *Controller {
	return &Controller{store: store{api, namespace, cluster.Client.Discovery().RESTClient()}, tb: tb, stuck: map[string]bool{}, recent: api == ClusterAPI}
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
	c.AddKind("MachineDeployment", name, replicas, least, most)
}

// AddKind is Add for any kind that can be scaled.
func (c *Controller) AddKind(kind, name string, replicas, least, most int) {
	c.tb.Helper()
	group := c.child(kind, name, nil)
	group.Spec.Replicas = &replicas
	group.Annotations = map[string]string{
		c.api.Group + "/cluster-api-autoscaler-node-group-min-size": strconv.Itoa(least),
		c.api.Group + "/cluster-api-autoscaler-node-group-max-size": strconv.Itoa(most),
	}
	if kind == "MachinePool" {
		group.Spec.Template.Spec.InfrastructureRef = reference{infraPoolKind, name}
	}
	c.must(c.create(c.tb.Context(), group))
	c.Step()
}

// Upgrade makes a controller of v1beta1 behave like Cluster API 1.9, which writes status.v1beta2.
func (c *Controller) Upgrade() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.recent = true
}

// SetStuck decides whether a Machine's deletion, once it begins, is held up as by a PodDisruptionBudget.
func (c *Controller) SetStuck(name string, stuck bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.stuck[name] = stuck
}

// Remove deletes a Machine as a person or a health check would.
func (c *Controller) Remove(name string) {
	c.tb.Helper()
	c.must(c.delete(c.tb.Context(), "Machine", name))
	c.Step()
}

// Patch applies a JSON merge patch to an object.
func (c *Controller) Patch(kind, name, patch string) {
	c.tb.Helper()
	c.must(c.patch(c.tb.Context(), kind, name, patch))
}

// BeginRollout gives a MachineDeployment a second MachineSet, with one replica of surge.
func (c *Controller) BeginRollout(name string) {
	c.tb.Helper()
	c.must(c.addSet(c.tb.Context(), c.group(name), name+"-new", 1))
	c.Step()
}

// Replicas returns a group's spec.replicas.
func (c *Controller) Replicas(name string) int {
	c.tb.Helper()
	return *c.group(name).Spec.Replicas
}

// group prefers a MachineDeployment to its first MachineSet, which has the same name.
func (c *Controller) group(name string) object {
	c.tb.Helper()
	for _, kind := range []string{"MachineDeployment", "MachineSet", "MachinePool"} {
		groups, err := c.list(c.tb.Context(), kind)
		c.must(err)
		if i := slices.IndexFunc(groups, func(o object) bool { return o.Name == name }); i >= 0 {
			return groups[i]
		}
	}
	c.tb.Fatalf("there is no group %s", name)
	return object{}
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
func (c *Controller) Run() { repeat(c.tb, c.reconcile) }

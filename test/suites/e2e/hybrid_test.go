//go:build e2e

package e2e

import (
	"maps"
	"net/http/httptest"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/motley/motley/test/sim/awssim"
	"github.com/motley/motley/test/sim/machines"
)

const awsRegion = "eu-central-1"

// addAWS adds a region whose instances join the cluster, each under its ID as the name.
func (w *world) addAWS() *awssim.Cloud {
	cloud := awssim.New(awsRegion, time.Now)
	server := httptest.NewServer(cloud)
	w.t.Cleanup(server.Close)
	w.setEnv("AWS_REGION", awsRegion)
	w.setEnv("AWS_ENDPOINT_URL", server.URL)
	w.setEnv("AWS_ACCESS_KEY_ID", awssim.AccessKeyID)
	w.setEnv("AWS_SECRET_ACCESS_KEY", awssim.SecretAccessKey)
	w.setEnv("AWS_EC2_METADATA_DISABLED", "true")
	w.kubelets.watch(func() (running []machine) {
		for _, instance := range cloud.Instances() {
			running = append(running, machine{
				name: instance.ID, providerID: instance.ProviderID(), cpu: "2", memory: "8Gi",
				labels: map[string]string{
					corev1.LabelInstanceTypeStable: instance.Type, corev1.LabelTopologyRegion: awsRegion,
					corev1.LabelTopologyZone: instance.Zone, "topology.ebs.csi.aws.com/zone": instance.Zone,
				},
			})
		}
		return running
	})
	return cloud
}

// hybrid is one cluster of Hetzner, Robot, AWS, MachineDeployment and Azure nodes, in which Hetzner is preferred.
type hybrid struct {
	*world
	hetzner  *hetzner
	aws      *awssim.Cloud
	machines *machines.Controller
}

func startHybrid(t *testing.T) *hybrid {
	h := &hybrid{world: newWorld(t)}
	h.addForeignNodes()
	h.hetzner = h.addHetzner("0:2:cx23:fsn1:pool")
	h.aws = h.addAWS()
	h.aws.AddGroup(awssim.Group{Name: "burst", Max: 5, Tags: map[string]string{"k8s.io/cluster-autoscaler/enabled": "true"}})
	h.values.NodeGroupAutoDiscovery = []string{"asg:tag=k8s.io/cluster-autoscaler/enabled"}
	h.machines = h.addMachineController(machines.ClusterAPI)
	h.machines.Add("database", 1, 1, 3)

	h.values.Autoscaler.Flags["expander"] = "priority"
	h.Apply(t, namespace, `
apiVersion: v1
kind: ConfigMap
metadata: {name: cluster-autoscaler-priority-expander}
data: {priorities: "{30: ['^pool$'], 20: ['^burst$'], 10: ['.*']}"}`)
	h.start()
	h.addPod("database", selecting("deployment", "database"))
	h.awaitRunning("database")
	return h
}

// runIn adds a pod, and returns the node that it got. That must be in the given group.
func (h *hybrid) runIn(group, pod string, changes ...func(*corev1.Pod)) string {
	h.t.Helper()
	h.addPod(pod, changes...)
	node := h.awaitRunning(pod)
	if route := h.awaitRoute(node, "managed"); route.Group != group {
		h.t.Fatalf("pod %s runs on %s of group %s, want group %s", pod, node, route.Group, group)
	}
	return node
}

// expectMachines compares what the three clouds run with the given nodes.
func (h *hybrid) expectMachines(want ...string) {
	h.t.Helper()
	got := h.hetzner.pool("pool")
	for _, instance := range h.aws.Instances() {
		got = append(got, instance.ID)
	}
	for _, m := range h.machines.Machines() {
		got = append(got, m.Name)
	}
	if !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))) {
		h.t.Fatalf("the clouds run %q, want %q", got, want)
	}
}

func TestPodsSpillFromHetznerIntoAWSAndLeaveByName(t *testing.T) {
	h := startHybrid(t)
	nodes := map[string]string{"database": "database-001"}
	for _, step := range [][2]string{{"pool", "hetzner-1"}, {"pool", "hetzner-2"}, {"burst", "aws-1"}, {"burst", "aws-2"}} {
		nodes[step[1]] = h.runIn(step[0], step[1])
	}
	nodes["replica"] = h.runIn("MachineDeployment/kube-system/database", "replica", selecting("deployment", "database"))

	// Left to themselves, AWS and the machine controller would take the oldest.
	for _, pod := range []string{"aws-2", "hetzner-1", "replica"} {
		h.deletePod(pod)
		h.awaitGone(nodes[pod])
		delete(nodes, pod)
		h.expectMachines(slices.Collect(maps.Values(nodes))...)
	}
	h.awaitLoops(3)
	h.expectMachines(nodes["database"], nodes["hetzner-2"], nodes["aws-1"])
	h.expectOrders(h.hetzner, 2, 1)
	if desired, replicas := h.aws.Desired("burst"), h.machines.Replicas("database"); desired != 1 || replicas != 1 {
		t.Errorf("AWS wants %d instances and the MachineDeployment %d, want one each", desired, replicas)
	}
	for _, node := range foreignNodes {
		h.awaitRoute(node.name, node.state)
	}
	h.expectNoFailedCall()
}

func TestAWSTakesOverWhenHetznerSellsOut(t *testing.T) {
	h := startHybrid(t)
	h.hetzner.SetSoldOut("cx23", "fsn1", true)
	node := h.runIn("burst", "work")
	h.awaitProblem("pool", "resource_unavailable")
	h.expectMachines("database-001", node)
	h.expectNoFailedCall()
}

func TestHetznerScalesWhileAWSIsDown(t *testing.T) {
	h := startHybrid(t)
	onAWS := selecting(corev1.LabelTopologyRegion, awsRegion)
	instance := h.runIn("burst", "aws-1", onAWS)

	h.aws.SetDown(true)
	h.addPod("aws-2", onAWS)
	h.awaitProblem("aws-passthrough", "ServiceUnavailable")
	// A pod that fits an AWS placeholder could wait on it for the two minutes that the host retries.
	server := h.runIn("pool", "hetzner", selecting(poolLabel, "pool"))
	h.deletePod("hetzner")
	h.awaitGone(server)
	h.expectMachines("database-001", instance)

	h.aws.SetDown(false)
	h.expectMachines("database-001", instance, h.awaitRunning("aws-2"))
	h.expectNoFailedCall()
}

func TestAnotherGroupTakesOverWhenLaunchesFail(t *testing.T) {
	const soldOut = "We currently do not have sufficient m5.large capacity in the Availability Zone you requested."
	h := startHybrid(t)
	first, second, busy := h.runIn("pool", "hetzner-1"), h.runIn("pool", "hetzner-2"), h.runIn("burst", "aws")

	h.aws.UpdateGroup("burst", func(group *awssim.Group) { group.LaunchError = soldOut })
	fallback := h.runIn("MachineDeployment/kube-system/database", "work")
	h.awaitProblem("burst", soldOut)
	h.expectMachines("database-001", first, second, busy, fallback)
	h.expectNoFailedCall()
}

package cli

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/motley/motley/test/harness/autoscaler"
	"github.com/motley/motley/test/harness/controlplane"
	"github.com/motley/motley/test/harness/install"
	"github.com/motley/motley/test/harness/modules"
	"github.com/motley/motley/test/sim/liarsim"
)

const (
	liarGroup     = "liar/workers"
	deletionTaint = "ToBeDeletedByClusterAutoscaler"
)

// guarded is the binary with the plugin that lies on demand, and a CA that loops whenever the test waits.
type guarded struct {
	*shell
	cloud  *liarsim.Cloud
	url    string
	flags  []string
	nodes  []autoscaler.Node
	motley *install.Motley
	ca     *autoscaler.Client
	// These are set where there is an API server.
	cluster   *controlplane.Cluster
	namespace string
}

func newGuarded(t *testing.T) *guarded {
	t.Parallel()
	g := &guarded{shell: newShell(t), cloud: &liarsim.Cloud{}}
	server := httptest.NewServer(g.cloud)
	t.Cleanup(server.Close)
	g.url, g.flags = server.URL, []string{"--plugins", g.dir}
	g.write("liar.wasm", modules.Build(t, "test/harness/fixtures/liar"))
	g.write("liar.yaml", liarsim.Revision{MaxSize: 5}.Manifest(g.url))
	return g
}

// inCluster gives Motley the chart's RBAC, and the operator all rights.
func (g *guarded) inCluster() *guarded {
	g.cluster = controlplane.Start(g)
	g.namespace = g.cluster.Namespace(g)
	install.Chart(g, g.cluster, g.namespace, install.Values{})
	g.flags = append(g.flags, "--namespace", g.namespace, "--kubeconfig", g.cluster.ServiceAccountKubeconfig(g, g.namespace, g.namespace))
	g.env = []string{"KUBECONFIG=" + g.cluster.Kubeconfig}
	return g
}

func (g *guarded) start() {
	if g.motley != nil {
		g.motley.Kill()
	}
	g.motley, g.ca = g.serve(g.flags...)
	g.until("a loop", func() bool { return true })
}

func (g *guarded) join(machines ...liarsim.Machine) {
	for _, m := range machines {
		g.nodes = append(g.nodes, autoscaler.Node{Name: m.NodeName(), ProviderID: m.ProviderID()})
		if g.cluster != nil {
			g.cluster.Apply(g, g.namespace, fmt.Sprintf(
				`{apiVersion: v1, kind: Node, metadata: {name: %s}, spec: {providerID: %q}, status: {conditions: [{type: Ready, status: "True"}]}}`, m.NodeName(), m.ProviderID()))
		}
	}
}

func (g *guarded) until(what string, done func() bool) {
	g.Helper()
	g.Log("waiting for " + what)
	g.loopUntil(g.ca, done, g.nodes...)
}

func (g *guarded) problem(words ...string) (fix string) {
	g.Helper()
	g.until(fmt.Sprintf("a problem with %q", words), func() bool {
		problem, ok := g.motley.Status().Problem(words...)
		fix = problem.Fix
		return ok
	})
	return fix
}

// follow runs the command that status gives as the next step, once the published status has it too.
func (g *guarded) follow(words ...string) string {
	g.Helper()
	command := regexp.MustCompile("`motley ([^`]*)`").FindStringSubmatch(g.problem(words...))[1]
	if g.cluster != nil {
		g.until("status to be published", func() bool { return strings.Contains(g.run(true, "status"), command) })
	}
	return g.run(true, strings.Fields(command)...)
}

func (g *guarded) announced(reason, rule string) {
	g.Helper()
	if count, err := g.motley.Metric(fmt.Sprintf(`motley_guard_refusals_total{plugin="liar",reason=%q,rule=%q}`, reason, rule)); err != nil || count < 1 {
		g.Errorf("%s is counted %v times: %v", reason, count, err)
	}
	g.until("the Event "+reason, func() bool {
		return strings.Contains(g.cluster.Kubectl(g, "-n", g.namespace, "get", "events", "--field-selector=reason="+reason), liarGroup)
	})
}

func (g *guarded) drain(n autoscaler.Node) {
	g.Helper()
	g.cluster.Kubectl(g, "patch", "node", n.Name, "-p", fmt.Sprintf(`{"spec":{"unschedulable":true,"taints":[{"key":%q,"value":"%d","effect":"NoSchedule"}]}}`, deletionTaint, time.Now().UnixNano()))
	if err := g.ca.Delete(g.Context(), liarGroup, n); err != nil {
		g.Fatal(err)
	}
}

func (g *guarded) spec(n autoscaler.Node) string {
	return g.cluster.Kubectl(g, "get", "node", n.Name, "-o=jsonpath={.spec}")
}

func (g *guarded) awaitMachines(count int) {
	g.Helper()
	g.until(fmt.Sprint(count, " machines"), func() bool { return len(g.cloud.Machines()) == count })
}

func (g *guarded) refusedAsUnregistered(m liarsim.Machine) {
	g.Helper()
	if err := g.ca.Delete(g.Context(), liarGroup, autoscaler.FakeNode(m.ProviderID())); err == nil {
		g.Fatalf("the deletion of %s was accepted", m.Name)
	}
}

func TestDeletionsGoByTheAPIServer(t *testing.T) {
	g := newGuarded(t).inCluster()
	g.join(g.cloud.Add("workers", 3)...)
	g.start()

	g.cloud.SetFaults(liarsim.Faults{DeleteStatus: http.StatusServiceUnavailable})
	g.drain(g.nodes[0])
	g.cluster.Kubectl(g, "taint", "node", g.nodes[0].Name, deletionTaint+"-")
	g.problem("deletion called off", "does not have the taint")
	g.announced("DeletionCalledOff", "drain")

	g.drain(g.nodes[1])
	g.cloud.SetFaults(liarsim.Faults{DeleteStatus: http.StatusForbidden})
	g.until("the taint and the cordon to be lifted", func() bool { return !strings.Contains(g.spec(g.nodes[1]), deletionTaint) })
	if spec := g.spec(g.nodes[1]); strings.Contains(spec, "unschedulable") {
		t.Errorf("the Node is left with %s", spec)
	}

	g.cloud.SetFaults(liarsim.Faults{DeleteStatus: http.StatusServiceUnavailable})
	g.drain(g.nodes[2])
	g.start()
	g.cloud.SetFaults(liarsim.Faults{})
	g.awaitMachines(2)
	if left := g.cloud.Machines(); left[0].ID != 1 || left[1].ID != 2 || strings.Contains(g.motley.Log(), "forbidden") {
		t.Errorf("%v are left, and the log says:\n%s", left, g.motley.Log())
	}
}

func TestAnOperatorOverrulesTheGuard(t *testing.T) {
	g := newGuarded(t).inCluster()
	machines := g.cloud.Add("workers", 3)
	g.join(machines[:2]...)
	g.start()

	g.refusedAsUnregistered(machines[2])
	g.announced("MachineKept", "evidence")
	g.matches(g.follow("kept", "no record"), `^Motley is deleting 1 machine`)
	g.awaitMachines(2)
	g.matches(g.run(false, "release", liarGroup, machines[0].Name), "has no kept machine")
	g.matches(g.run(false, "thaw", liarGroup), "is not frozen")
	g.matches(g.run(false, "plugin", "accept", "liar"), "no revision")

	g.cloud.Add("workers", 6)
	g.problem("frozen", "6 machines without Nodes")
	g.announced("GroupFrozen", "frozen")
	g.matches(g.follow("frozen"), `^The group liar/workers is thawed`)

	g.write("liar.yaml", liarsim.Revision{Version: "2", MaxSize: 5, Respell: true}.Manifest(g.url))
	g.problem("rejected", "loses nodes")
	g.until("the verdict to be recorded", func() bool {
		return strings.Contains(g.cluster.Kubectl(g, "-n", g.namespace, "get", "configmap", "motley-state", "-o=yaml"), "loses nodes")
	})
	g.start()
	g.matches(g.follow("rejected", "loses nodes"), `^liar is accepted`)
}

func TestTheRBACOfTheLastReleaseStillScales(t *testing.T) {
	g := newGuarded(t).inCluster()
	g.cluster.Kubectl(g, "-n", g.namespace, "delete", "configmap", "motley-state")
	g.cluster.Kubectl(g, "delete", "clusterrolebinding", g.namespace+":autoscaler")
	g.join(g.cloud.Add("workers", 1)...)
	g.start()
	g.problem("warning", "the ledger cannot be kept", "motley-state")
	g.problem("warning", "may not watch the Nodes")
	if err := errors.Join(g.ca.Increase(t.Context(), liarGroup, 2), g.ca.Delete(t.Context(), liarGroup, g.nodes[0])); err != nil {
		t.Fatal(err)
	}
	g.until("two machines in the place of one", func() bool { return g.cloud.Made() == 3 && len(g.cloud.Machines()) == 2 })
}

func TestAStateFolderStandsInForTheCluster(t *testing.T) {
	g := newGuarded(t)
	g.flags = append(g.flags, "--state-dir", t.TempDir())
	stranger := g.cloud.Add("workers", 1)[0]
	g.start()
	if err := g.ca.Increase(t.Context(), liarGroup, 1); err != nil {
		t.Fatal(err)
	}
	g.awaitMachines(2)
	g.start()
	if err := g.ca.Delete(t.Context(), liarGroup, autoscaler.FakeNode(g.cloud.Machines()[1].ProviderID())); err != nil {
		t.Fatal(err)
	}
	g.awaitMachines(1)
	g.refusedAsUnregistered(stranger)
	g.matches(g.follow("kept", "no record"), `^Motley is deleting 1 machine`)
	g.awaitMachines(0)
}

//go:build e2e

// Package e2e runs the stock Cluster Autoscaler and the real Motley against a real control plane.
// Only clouds and kubelets are simulated. Both programs run as the Helm chart would run them, under its RBAC.
package e2e

import (
	"fmt"
	"maps"
	"os"
	"os/exec"
	"slices"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/motley/motley/test/harness/controlplane"
	"github.com/motley/motley/test/harness/install"
	"github.com/motley/motley/test/harness/modules"
)

const (
	namespace    = metav1.NamespaceSystem
	pollInterval = 200 * time.Millisecond
	patience     = 90 * time.Second
)

func TestMain(m *testing.M) {
	if _, err := exec.LookPath(os.Getenv("CLUSTER_AUTOSCALER")); err != nil {
		fmt.Fprintf(os.Stderr, `CLUSTER_AUTOSCALER must be the absolute path of a Cluster Autoscaler binary: %v
Take /cluster-autoscaler from the release image, for example:
  docker cp "$(docker create registry.k8s.io/autoscaling/cluster-autoscaler:v1.36.1)":/cluster-autoscaler .
Releases are listed at https://github.com/kubernetes/autoscaler/releases
`, err)
		os.Exit(1)
	}
	m.Run()
}

// A world is one test's cluster. Add clouds, nodes and values to it, then call start.
type world struct {
	*controlplane.Cluster
	t        testing.TB
	values   install.Values
	kubelets *kubelets
	// These are set by start.
	pod        *install.Pod
	motley     *install.Motley
	autoscaler *autoscaler
}

func newWorld(t testing.TB) *world {
	t.Helper()
	w := &world{Cluster: controlplane.Start(t), t: t}
	w.StartScheduler(t)
	w.values.Manifests = map[string]string{}
	w.values.Autoscaler.Flags = maps.Clone(shortTimers)

	w.kubelets = &kubelets{client: w.Client, joined: map[string]bool{}}
	var running sync.WaitGroup
	running.Go(func() { w.kubelets.run(t.Context(), t.Error) })
	t.Cleanup(running.Wait)

	// Cluster Autoscaler does nothing in a cluster without a ready node.
	w.addNodes(machine{name: "control-plane"})
	return w
}

// setEnv gives Motley an environment variable.
func (w *world) setEnv(name, value string) {
	w.values.Env = append(w.values.Env, corev1.EnvVar{Name: name, Value: value})
}

// start installs the chart with w.values and runs one replica. It returns after Cluster Autoscaler's first loop.
func (w *world) start() {
	w.t.Helper()
	w.joinNow()
	install.Chart(w.t, w.Cluster, namespace, w.values)
	w.pod = w.newReplica()
	w.motley = w.startMotley(w.pod)
	w.autoscaler = w.startAutoscaler(w.pod)
	w.awaitLoops(1)
}

func (w *world) newReplica() *install.Pod {
	w.t.Helper()
	return install.NewPod(w.t, w.Cluster, namespace, namespace)
}

func (w *world) startMotley(pod *install.Pod) *install.Motley {
	w.t.Helper()
	return pod.StartMotley("--cache-dir=" + modules.CacheDir())
}

func (w *world) startAutoscaler(pod *install.Pod) *autoscaler {
	w.t.Helper()
	args, env := pod.Container("cluster-autoscaler")
	return w.runAutoscaler(pod.Address("8085"), args, env)
}

// joinNow registers the machines that are running, without waiting for the kubelets' next round.
func (w *world) joinNow() {
	w.t.Helper()
	w.must(w.kubelets.syncNodes(w.t.Context()))
}

// addNodes adds Nodes that no simulated cloud stands behind.
func (w *world) addNodes(machines ...machine) {
	w.t.Helper()
	for _, m := range machines {
		_, err := w.Client.CoreV1().Nodes().Create(w.t.Context(), m.node(), metav1.CreateOptions{})
		w.must(err)
	}
}

func (w *world) nodes() []corev1.Node {
	w.t.Helper()
	nodes, err := w.Client.CoreV1().Nodes().List(w.t.Context(), metav1.ListOptions{})
	w.must(err)
	return nodes.Items
}

func (w *world) hasNode(name string) bool {
	w.t.Helper()
	return slices.ContainsFunc(w.nodes(), func(node corev1.Node) bool { return node.Name == name })
}

// addPod adds a pod that takes most of a two-core machine, and that may be evicted.
func (w *world) addPod(name string, changes ...func(*corev1.Pod)) {
	w.t.Helper()
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: name, Annotations: map[string]string{"cluster-autoscaler.kubernetes.io/safe-to-evict": "true"}},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "work", Image: "work"}}},
	}
	requesting("1200m")(pod)
	for _, change := range changes {
		change(pod)
	}
	_, err := w.Client.CoreV1().Pods(metav1.NamespaceDefault).Create(w.t.Context(), pod, metav1.CreateOptions{})
	w.must(err)
}

// addPods adds pods named PREFIX-0 and so on.
func (w *world) addPods(prefix string, count int) {
	w.t.Helper()
	for i := range count {
		w.addPod(fmt.Sprint(prefix, "-", i))
	}
}

func requesting(cpu string) func(*corev1.Pod) {
	return func(pod *corev1.Pod) {
		pod.Spec.Containers[0].Resources.Requests = corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(cpu)}
	}
}

func selecting(label, value string) func(*corev1.Pod) {
	return func(pod *corev1.Pod) { pod.Spec.NodeSelector = map[string]string{label: value} }
}

func (w *world) deletePod(name string) {
	w.t.Helper()
	w.must(w.Client.CoreV1().Pods(metav1.NamespaceDefault).Delete(w.t.Context(), name, metav1.DeleteOptions{}))
}

// awaitRunning waits until a pod runs, and returns the name of its node.
func (w *world) awaitRunning(name string) (node string) {
	w.t.Helper()
	w.await("pod "+name+" runs", func() bool {
		pod, err := w.Client.CoreV1().Pods(metav1.NamespaceDefault).Get(w.t.Context(), name, metav1.GetOptions{})
		w.must(err)
		node = pod.Spec.NodeName
		return pod.Status.Phase == corev1.PodRunning
	})
	return node
}

// awaitGone waits until a Node has left, which a machine's does once its cloud has deleted it.
func (w *world) awaitGone(node string) {
	w.t.Helper()
	w.await("node "+node+" is gone", func() bool { return !w.hasNode(node) })
}

func (w *world) await(what string, done func() bool) {
	w.t.Helper()
	for deadline := time.Now().Add(patience); !done(); time.Sleep(pollInterval) {
		if w.autoscaler != nil && w.autoscaler.Exited() {
			w.t.Fatalf("Cluster Autoscaler exited before %s", what)
		}
		if time.Now().After(deadline) {
			w.t.Fatalf("waited %s in vain until %s", patience, what)
		}
	}
}

func (w *world) must(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

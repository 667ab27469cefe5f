//go:build e2e

package e2e

import (
	"fmt"
	"os/exec"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/motley/motley/test/harness/controlplane"
	"github.com/motley/motley/test/harness/modules"
	"github.com/motley/motley/test/harness/motleyproc"
)

// run runs a motley command as the cluster's administrator, and returns what it printed.
func (w *world) run(args ...string) string {
	w.t.Helper()
	cmd := exec.Command(modules.Binary(w.t), append(args, "--kubeconfig", w.Kubeconfig, "--namespace", namespace)...)
	cmd.Env = motleyproc.Environment()
	return controlplane.Output(w.t, cmd)
}

// plugin returns a plugin's entry in status, which is empty if it has none.
func (w *world) plugin(name string) motleyproc.Plugin {
	w.t.Helper()
	for _, plugin := range w.motley.Status().Plugins {
		if plugin.Name == name {
			return plugin
		}
	}
	return motleyproc.Plugin{}
}

// awaitProblem waits until Motley's status has one problem whose fields hold all of the words.
func (w *world) awaitProblem(words ...string) (found motleyproc.Problem) {
	w.t.Helper()
	w.await(fmt.Sprintf("status has a problem with %q", words), func() (ok bool) {
		found, ok = w.motley.Status().Problem(words...)
		return ok
	})
	return found
}

// awaitRoute waits until Motley gives a node a state, and returns its route.
func (w *world) awaitRoute(node, state string) (found motleyproc.Route) {
	w.t.Helper()
	w.await("node "+node+" is "+state, func() bool {
		found = w.motley.Routes()[node]
		return found.State == state
	})
	return found
}

// awaitGuardEvent waits for a warning on the ConfigMap motley-status that names the group.
func (w *world) awaitGuardEvent(group string) {
	w.t.Helper()
	w.await("an Event names "+group, func() bool {
		events, err := w.Client.CoreV1().Events(namespace).List(w.t.Context(), metav1.ListOptions{FieldSelector: "involvedObject.name=motley-status"})
		w.must(err)
		return slices.ContainsFunc(events.Items, func(event corev1.Event) bool {
			return event.Type == corev1.EventTypeWarning && strings.Contains(event.Message, group)
		})
	})
}

// refusals sums the counter over its labels.
func (w *world) refusals() (total float64) {
	w.t.Helper()
	metrics, err := w.motley.Get("/metrics")
	w.must(err)
	for line := range strings.Lines(string(metrics)) {
		if fields := strings.Fields(line); strings.HasPrefix(line, "motley_guard_refusals_total") {
			count, err := strconv.ParseFloat(fields[len(fields)-1], 64)
			w.must(err)
			total += count
		}
	}
	return total
}

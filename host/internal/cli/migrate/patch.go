package migrate

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"sigs.k8s.io/yaml"

	"github.com/motley/motley/deploy"
	"github.com/motley/motley/host/internal/autoscaler"
)

func (m Migration) toPatch() (Output, error) {
	if err := m.checkPatchable(); err != nil {
		return Output{}, err
	}
	patch, err := difference(m.Deployment, m.patched())
	if err != nil {
		return Output{}, err
	}
	all, err := m.resources()
	if err != nil {
		return Output{}, err
	}
	resources, err := documents(all)
	if err != nil {
		return Output{}, err
	}
	wayBack, err := m.wayBack()
	if err != nil {
		return Output{}, err
	}
	notes := m.notes()
	if m.Deployment.SetUp() == autoscaler.HcloudK8s {
		notes = append(notes, "Talos may replace the whole Deployment when it next applies its manifests, which brings the in-tree provider back. "+
			"To keep Motley then, put what `motley migrate --to official-chart` prints in cluster_autoscaler_helm_values.")
	}
	s := newScript(fmt.Sprintf("Adds Motley to the Deployment %s.", m.Deployment), notes)
	if m.stopsOldPodsFirst() {
		m.refuseGuess(s)
	}
	s.step("Motley's address, its status and ledger, and its rights.")
	s.runOn(m.kubectl("apply", "--filename", "-"), resources)
	s.step("The sidecar, and the flags that point Cluster Autoscaler at it. They come last, so they win.")
	s.runOn(m.kubectl("patch", m.object(), "--patch-file", "/dev/stdin"), patch)
	s.step("Once the new pod runs, see that it works:")
	s.suggest(m.command("motley", "status", "--check"))
	s.WriteString(wayBack)
	return Output{Script: s.String(), YAML: patch + wayBack, Notes: notes}, nil
}

func (m Migration) checkPatchable() error {
	ca := m.Deployment.Autoscaler()
	if autoscaler.FlagsOf(&corev1.Container{Command: ca.Command}).Last(autoscaler.ProviderFlag) == autoscaler.ExternalGRPC {
		return fmt.Errorf("the Deployment %s has Motley from its chart's values, so change those: --to %s prints them, and without them it goes back", m.Deployment, OfficialChart)
	}
	return nil
}

// ownArgs returns CA's args without those that a patch has appended.
func (m Migration) ownArgs() []string {
	args, added := m.Deployment.Autoscaler().Args, deploy.Pod().Containers[0].Args
	first := slices.Index(args, added[0])
	if first < 0 {
		return args
	}
	return slices.Concat(args[:first], slices.DeleteFunc(slices.Clone(args[first:]), func(arg string) bool { return slices.Contains(added, arg) }))
}

// patched returns the Deployment with Motley in it.
// Generators own CA's command, and apply it server-side. Motley's flags go in args, so both survive.
func (m Migration) patched() autoscaler.Deployment {
	d := autoscaler.Deployment{Deployment: m.Deployment.DeepCopy()}
	pod, ca := d.Pod(), d.Autoscaler()
	ca.Args = slices.Clone(m.ownArgs())
	a := m.additions(autoscaler.FlagsOf(ca))
	for _, flag := range a.flags {
		ca.Args = append(ca.Args, flag.String())
	}
	ca.VolumeMounts = insert(ca.VolumeMounts, mountPath, a.mounts...)
	pod.InitContainers = upsert(pod.InitContainers, func(c corev1.Container) string { return c.Name }, a.sidecar)
	pod.Volumes = insert(pod.Volumes, func(v corev1.Volume) string { return v.Name }, a.volumes...)
	metav1.SetMetaDataAnnotation(&d.Spec.Template.ObjectMeta, evictableAnnotation, m.evictable(a.volumes))
	return d
}

// difference is a strategic merge patch, as YAML. It repeats nothing that stays, and so none of CA's variables.
func difference(before, after autoscaler.Deployment) (string, error) {
	from, err := json.Marshal(before.Deployment)
	if err != nil {
		return "", err
	}
	to, err := json.Marshal(after.Deployment)
	if err != nil {
		return "", err
	}
	encoded, err := strategicpatch.CreateTwoWayMergePatch(from, to, appsv1.Deployment{})
	if err != nil {
		return "", err
	}
	var patch any
	if err := json.Unmarshal(encoded, &patch); err != nil {
		return "", err
	}
	dropOrders(patch)
	encoded, err = yaml.Marshal(patch)
	return string(encoded), err
}

// dropOrders removes the directives that only keep lists in order. That of the init containers matters: an earlier one may write a file for Motley.
func dropOrders(tree any) {
	switch node := tree.(type) {
	case []any:
		for _, item := range node {
			dropOrders(item)
		}
	case map[string]any:
		maps.DeleteFunc(node, func(key string, _ any) bool {
			return strings.HasPrefix(key, "$setElementOrder/") && key != "$setElementOrder/initContainers"
		})
		for _, value := range node {
			dropOrders(value)
		}
	}
}

package drainer

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/motley/motley/host/internal/guard"
	"github.com/motley/motley/host/internal/nodeview"
	"github.com/motley/motley/host/internal/replacer"
	"github.com/motley/motley/test/harness/controlplane"
)

func TestMain(m *testing.M) {
	defer controlplane.StopShared()
	m.Run()
}

var autoscalersDefaults = Policy{SkipLocalStorage: true, SkipSystemPods: true, SkipCustomControllers: true}

// rig is an old and a new Node, and a namespace, in a real API server.
type rig struct {
	*Drainer
	t         *testing.T
	config    *rest.Config
	admin     kubernetes.Interface
	namespace string
	old, new  string
	move      replacer.Move
}

func newRig(t *testing.T) *rig {
	cluster := controlplane.Shared(t)
	r := &rig{t: t, config: rest.CopyConfig(cluster.Config), admin: cluster.Client, namespace: cluster.Namespace(t)}
	r.old, r.new = r.namespace+"-old", r.namespace+"-new"
	var err error
	r.Drainer, err = New(r.config, autoscalersDefaults)
	r.must(err)
	for _, name := range []string{r.new, r.old} {
		room := corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("2"), corev1.ResourcePods: resource.MustParse("110")}
		labels := map[string]string{corev1.LabelHostname: name, corev1.LabelArchStable: "amd64", corev1.LabelTopologyZone: "a"}
		node, err := r.admin.CoreV1().Nodes().Create(t.Context(),
			&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: labels}, Status: corev1.NodeStatus{Capacity: room, Allocatable: room}}, metav1.CreateOptions{})
		r.must(err)
		// A drain that begins in a moment is younger than every pod of the test.
		r.move = replacer.Move{Drain: guard.ReplacementDrain(name, string(node.UID), time.Now().Add(time.Hour)), Onto: r.new}
	}
	return r
}

func (r *rig) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

// says checks that there is no error for no words, and otherwise one with those words.
func (r *rig) says(err error, words string) {
	r.t.Helper()
	if (err == nil) != (words == "") || !strings.Contains(fmt.Sprint(err), words) {
		r.t.Fatalf("got the error %v, want one that says %q", err, words)
	}
}

func (r *rig) check(words string) {
	r.t.Helper()
	r.says(r.Check(r.t.Context(), r.move), words)
}

func (r *rig) evicts(words string) {
	r.t.Helper()
	r.says(r.Evict(r.t.Context(), r.move), words)
}

func (r *rig) getNode(name string) *corev1.Node {
	r.t.Helper()
	node, err := r.admin.CoreV1().Nodes().Get(r.t.Context(), name, metav1.GetOptions{})
	r.must(err)
	return node
}

func (r *rig) editNode(name string, change func(*corev1.Node)) {
	r.t.Helper()
	node := r.getNode(name)
	change(node)
	_, err := r.admin.CoreV1().Nodes().Update(r.t.Context(), node, metav1.UpdateOptions{})
	r.must(err)
}

type change = func(*corev1.Pod)

// addPod runs a Ready pod of a ReplicaSet on the old Node.
func (r *rig) addPod(name string, changes ...change) {
	r.t.Helper()
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: name, Namespace: r.namespace, Labels: map[string]string{"app": "web"}},
		Spec:       corev1.PodSpec{NodeName: r.old, Containers: []corev1.Container{{Name: "work", Image: "work"}}},
		Status:     corev1.PodStatus{Phase: corev1.PodRunning, Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}},
	}
	ownedBy("ReplicaSet")(pod)
	for _, change := range changes {
		change(pod)
	}
	made, err := r.admin.CoreV1().Pods(pod.Namespace).Create(r.t.Context(), pod, metav1.CreateOptions{})
	r.must(err)
	made.Status.Phase, made.Status.Conditions = pod.Status.Phase, pod.Status.Conditions
	_, err = r.admin.CoreV1().Pods(pod.Namespace).UpdateStatus(r.t.Context(), made, metav1.UpdateOptions{})
	r.must(err)
}

func ownedBy(kind string) change {
	return func(pod *corev1.Pod) {
		pod.OwnerReferences = []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: kind, Name: "owner", UID: "1", Controller: new(true)}}
	}
}

func annotated(key, value string) change {
	return func(pod *corev1.Pod) { metav1.SetMetaDataAnnotation(&pod.ObjectMeta, key, value) }
}

func (r *rig) addDaemonSet() {
	r.t.Helper()
	labels := map[string]string{"app": "daemon"}
	template := corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: labels}, Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "work", Image: "work"}}}}
	_, err := r.admin.AppsV1().DaemonSets(r.namespace).Create(r.t.Context(), &appsv1.DaemonSet{
		ObjectMeta: metav1.ObjectMeta{Name: "owner"}, Spec: appsv1.DaemonSetSpec{Selector: &metav1.LabelSelector{MatchLabels: labels}, Template: template},
	}, metav1.CreateOptions{})
	r.must(err)
}

// allow writes a budget's status as its controller would.
func (r *rig) allow(name string, disruptions int32) {
	r.t.Helper()
	budgets := r.admin.PolicyV1().PodDisruptionBudgets(r.namespace)
	budget, err := budgets.Get(r.t.Context(), name, metav1.GetOptions{})
	if err != nil {
		budget, err = budgets.Create(r.t.Context(), &policyv1.PodDisruptionBudget{
			ObjectMeta: metav1.ObjectMeta{Name: name},
			Spec:       policyv1.PodDisruptionBudgetSpec{Selector: &metav1.LabelSelector{MatchLabels: map[string]string{"app": "web"}}},
		}, metav1.CreateOptions{})
	}
	r.must(err)
	budget.Status = policyv1.PodDisruptionBudgetStatus{ObservedGeneration: budget.Generation, DisruptionsAllowed: disruptions, DesiredHealthy: 1, CurrentHealthy: 1 + disruptions}
	_, err = budgets.UpdateStatus(r.t.Context(), budget, metav1.UpdateOptions{})
	r.must(err)
}

// ends checks which pods have been evicted, and ends them as a kubelet would.
func (r *rig) ends(want ...string) {
	r.t.Helper()
	pods := r.admin.CoreV1().Pods(r.namespace)
	list, err := pods.List(r.t.Context(), metav1.ListOptions{})
	r.must(err)
	var got []string
	for _, pod := range list.Items {
		if ending(pod) {
			got = append(got, pod.Name)
			r.must(pods.Delete(r.t.Context(), pod.Name, *metav1.NewDeleteOptions(0)))
		}
	}
	if fmt.Sprint(got) != fmt.Sprint(want) {
		r.t.Fatalf("the pods %q were evicted, want %q", got, want)
	}
}

func (r *rig) isMarked(taints int, cordoned bool) {
	r.t.Helper()
	if spec := r.getNode(r.old).Spec; len(spec.Taints) != taints || spec.Unschedulable != cordoned {
		r.t.Fatalf("the Node has %+v, want %d taints, and cordoned: %v", spec, taints, cordoned)
	}
}

func (r *rig) lift() {
	r.t.Helper()
	nodes, err := nodeview.New(r.config)
	r.must(err)
	lifted, err := nodes.Lift(r.t.Context(), r.move.Drain)
	if !lifted {
		r.t.Fatalf("the taint was not lifted: %v", err)
	}
}

func TestADrainKeepsToTheBudget(t *testing.T) {
	r := newRig(t)
	r.addDaemonSet()
	unbudgeted := func(pod *corev1.Pod) { pod.Labels = nil }
	r.addPod("web-0")
	r.addPod("web-1")
	r.addPod("agent", ownedBy("DaemonSet"), unbudgeted)
	r.addPod("logs", ownedBy("DaemonSet"), unbudgeted, annotated(evictDaemonKey, "true"))
	r.allow("web", 0)
	r.check("the disruption budget web allows no eviction of the pod " + r.namespace + "/web-0")
	r.allow("web", 1)
	r.check("")
	r.isMarked(0, false)

	r.must(r.Taint(t.Context(), r.move.Drain))
	r.isMarked(2, true)
	r.ends()
	r.evicts("waiting for the disruption budget of the pod " + r.namespace + "/web-1")
	r.ends("web-0")
	r.evicts("disruption budget")
	r.ends()
	r.allow("web", 1)
	r.evicts("waiting for 1 pod(s) to end")
	r.evicts("waiting for 1 pod(s) to end")
	r.ends("web-1")
	r.evicts("logs")
	r.ends("logs")
	r.evicts("")
}

func TestNoPodIsEvictedOnceOneMustStay(t *testing.T) {
	r := newRig(t)
	r.addPod("a")
	r.must(r.Taint(t.Context(), r.move.Drain))
	r.addPod("b", annotated(safeToEvictKey, "false"))
	r.evicts("safe-to-evict=false")
	r.ends()
}

func TestEachRoundOfEvictionsLooksAgain(t *testing.T) {
	r := newRig(t)
	occupant := func(want string) {
		t.Helper()
		if got, err := r.Occupant(t.Context(), r.old); got != want || err != nil {
			t.Fatalf("the Node has the pod %q (%v), want %q", got, err, want)
		}
	}
	r.addPod("static", annotated(corev1.MirrorPodAnnotationKey, "x"))
	occupant("")
	r.addPod("a")
	r.check("")
	r.must(r.Taint(t.Context(), r.move.Drain))
	r.addPod("bound", func(pod *corev1.Pod) { pod.Spec.NodeSelector = map[string]string{corev1.LabelHostname: r.old} })
	r.evicts("/bound would not fit the new Node")
	r.move.SkipFitCheck = true
	r.editNode(r.new, func(node *corev1.Node) { node.Spec.Unschedulable = true })
	r.check("is cordoned")
	r.evicts("is cordoned")
	r.ends()
	r.editNode(r.new, func(node *corev1.Node) { node.Spec.Unschedulable = false })
	r.evicts("waiting for 2 pod(s)")
	occupant(r.namespace + "/a")
	r.ends("a", "bound")
	occupant("")
}

func TestTaints(t *testing.T) {
	autoscalers := func(node *corev1.Node) {
		node.Spec.Taints = []corev1.Taint{{Key: guard.DeletionTaint, Value: "1", Effect: corev1.TaintEffectNoSchedule}}
	}
	for name, test := range map[string]func(r *rig){
		"are lifted with the cordon": func(r *rig) {
			r.must(r.Taint(r.t.Context(), r.move.Drain))
			r.lift()
			r.isMarked(0, false)
		},
		"are lifted without an operator's cordon": func(r *rig) {
			r.editNode(r.old, func(node *corev1.Node) { node.Spec.Unschedulable = true })
			r.must(r.Taint(r.t.Context(), r.move.Drain))
			r.lift()
			r.isMarked(0, true)
		},
		"are lifted without those of a drain that CA has begun since": func(r *rig) {
			r.must(r.Taint(r.t.Context(), r.move.Drain))
			r.editNode(r.old, autoscalers)
			r.lift()
			r.isMarked(1, true)
		},
		"are not set on a Node that CA drains": func(r *rig) {
			r.editNode(r.old, autoscalers)
			r.says(r.Taint(r.t.Context(), r.move.Drain), "another drain")
			r.isMarked(1, false)
		},
		"nor on a namesake": func(r *rig) {
			r.move.Drain.UID = "earlier"
			r.says(r.Taint(r.t.Context(), r.move.Drain), "registered anew")
			r.isMarked(0, false)
		},
		"are set again after CA has started": func(r *rig) {
			r.must(r.Taint(r.t.Context(), r.move.Drain))
			r.editNode(r.old, func(node *corev1.Node) { node.Spec.Taints, node.Spec.Unschedulable = node.Spec.Taints[:1], false })
			r.evicts("")
			r.isMarked(2, true)
		},
		"but not after someone has lifted Motley's": func(r *rig) {
			r.addPod("a")
			r.must(r.Taint(r.t.Context(), r.move.Drain))
			r.editNode(r.old, func(node *corev1.Node) { node.Spec.Taints = node.Spec.Taints[1:] })
			r.evicts(replacer.ErrLifted.Error())
			r.ends()
			r.lift()
			r.isMarked(0, false)
		},
	} {
		t.Run(name, func(t *testing.T) { test(newRig(t)) })
	}
}

func TestWhichPodsKeepTheirNode(t *testing.T) {
	bare := func(pod *corev1.Pod) { pod.OwnerReferences = nil }
	system := func(pod *corev1.Pod) { pod.Name, pod.Namespace = pod.Namespace, metav1.NamespaceSystem }
	volumes := func(pod *corev1.Pod) {
		pod.Spec.Volumes = []corev1.Volume{
			{Name: "ram", VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{Medium: corev1.StorageMediumMemory}}},
			{Name: "cache", VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}},
			{Name: "data", VolumeSource: corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: "/data"}}},
		}
	}
	for _, c := range []struct {
		pod []change
		// want is the cause under CA's defaults. always is set if no flag of CA's sets it aside.
		want   string
		always bool
	}{
		{},
		{pod: []change{annotated(safeToEvictKey, "False")}, want: "safe-to-evict=false", always: true},
		{pod: []change{annotated(safeToEvictKey, "on-completion")}, want: "on-completion", always: true},
		{pod: []change{annotated(safeToEvictKey, "on-completion"), func(pod *corev1.Pod) { pod.Status.Phase = corev1.PodSucceeded }}},
		{pod: []change{bare}, want: "no controller", always: true},
		{pod: []change{bare, volumes, system, annotated(safeToEvictKey, "true")}},
		{pod: []change{bare, annotated(corev1.MirrorPodAnnotationKey, "x")}},
		{pod: []change{bare, annotated(daemonSetPodKey, "true")}},
		{pod: []change{ownedBy("Cluster")}, want: "belongs to a Cluster"},
		{pod: []change{system}, want: "system pod"},
		{pod: []change{volumes}, want: "its volume cache"},
		{pod: []change{volumes, annotated(safeVolumesKey, "cache")}, want: "its volume data"},
		{pod: []change{volumes, annotated(safeVolumesKey, "cache, data")}},
	} {
		t.Run(c.want, func(t *testing.T) {
			r := newRig(t)
			r.addPod("a", c.pod...)
			r.check(c.want)
			r.policy = Policy{}
			if !c.always {
				c.want = ""
			}
			r.check(c.want)
		})
	}
	r := newRig(t)
	r.addPod("a", volumes)
	r.move.DeleteLocalData = true
	r.check("")
	r.allow("one", 1)
	r.allow("two", 1)
	r.check("evicts no pod that has two")
	r.editNode(r.old, func(node *corev1.Node) { metav1.SetMetaDataAnnotation(&node.ObjectMeta, scaleDownDisabledKey, "true") })
	r.check("scale-down-disabled")
}

func TestAMissingPermissionIsNamed(t *testing.T) {
	r := newRig(t)
	r.addPod("a")
	r.config.Impersonate.UserName = r.namespace
	var err error
	r.Drainer, err = New(r.config, autoscalersDefaults)
	r.must(err)
	for i, missing := range []struct{ group, verb, resource string }{
		{"", "update", "nodes"}, {"", "create", "pods/eviction"}, {"", "get", "nodes"}, {"", "list", "pods"}, {"policy", "list", "poddisruptionbudgets"},
	} {
		r.eventually(func(err error) bool {
			return errors.Is(err, replacer.ErrForbidden) && strings.Contains(err.Error(), "must let it "+missing.verb+" "+missing.resource+".")
		})
		name := metav1.ObjectMeta{Name: fmt.Sprint(r.namespace, "-", i)}
		_, err := r.admin.RbacV1().ClusterRoles().Create(t.Context(), &rbacv1.ClusterRole{
			ObjectMeta: name, Rules: []rbacv1.PolicyRule{{APIGroups: []string{missing.group}, Verbs: []string{missing.verb}, Resources: []string{missing.resource}}},
		}, metav1.CreateOptions{})
		r.must(err)
		_, err = r.admin.RbacV1().ClusterRoleBindings().Create(t.Context(), &rbacv1.ClusterRoleBinding{
			ObjectMeta: name, RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: name.Name}, Subjects: []rbacv1.Subject{{Kind: rbacv1.UserKind, Name: r.namespace}},
		}, metav1.CreateOptions{})
		r.must(err)
	}
	r.eventually(func(err error) bool { return err == nil })
}

// eventually is for a check under RBAC, which the API server takes in with a delay.
func (r *rig) eventually(wanted func(error) bool) {
	r.t.Helper()
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(20 * time.Millisecond) {
		if err := r.Check(r.t.Context(), r.move); wanted(err) {
			return
		} else if time.Now().After(deadline) {
			r.t.Fatalf("the check still says: %v", err)
		}
	}
}

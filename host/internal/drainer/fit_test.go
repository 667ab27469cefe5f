package drainer

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func requesting(name corev1.ResourceName, amount string) change {
	return func(pod *corev1.Pod) {
		list := corev1.ResourceList{name: resource.MustParse(amount)}
		pod.Spec.Containers[0].Resources = corev1.ResourceRequirements{Requests: list, Limits: list}
	}
}

func among(key string, values ...string) *corev1.NodeSelector {
	return &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{
		MatchExpressions: []corev1.NodeSelectorRequirement{{Key: key, Operator: corev1.NodeSelectorOpIn, Values: values}},
	}}}
}

func needing(key string, values ...string) change {
	return func(pod *corev1.Pod) {
		pod.Spec.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: among(key, values...)}}
	}
}

func apartBy(key string) change {
	return func(pod *corev1.Pod) {
		terms := []corev1.PodAffinityTerm{{TopologyKey: key, LabelSelector: &metav1.LabelSelector{MatchLabels: pod.Labels}}}
		pod.Spec.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: terms}}
	}
}

func (r *rig) labelNew(key, value string) {
	r.editNode(r.new, func(node *corev1.Node) { node.Labels[key] = value })
}

// addVolume adds a pod with a bound claim.
func (r *rig) addVolume(change func(*corev1.PersistentVolume)) {
	r.t.Helper()
	size, modes := corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1Gi")}, []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce}
	pv := &corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: r.namespace}, Spec: corev1.PersistentVolumeSpec{Capacity: size, AccessModes: modes}}
	pv.Spec.NFS = &corev1.NFSVolumeSource{Server: "nfs", Path: "/"}
	change(pv)
	_, err := r.admin.CoreV1().PersistentVolumes().Create(r.t.Context(), pv, metav1.CreateOptions{})
	r.must(err)
	_, err = r.admin.CoreV1().PersistentVolumeClaims(r.namespace).Create(r.t.Context(), &corev1.PersistentVolumeClaim{
		ObjectMeta: metav1.ObjectMeta{Name: "data"},
		Spec:       corev1.PersistentVolumeClaimSpec{VolumeName: pv.Name, AccessModes: modes, Resources: corev1.VolumeResourceRequirements{Requests: size}},
	}, metav1.CreateOptions{})
	r.must(err)
	r.addPod("db", func(pod *corev1.Pod) {
		pod.Spec.Volumes = []corev1.Volume{{Name: "data", VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "data"}}}}
	})
}

func TestWhichPodsFit(t *testing.T) {
	const zone, arch = corev1.LabelTopologyZone, corev1.LabelArchStable
	taintNew := func(r *rig) {
		r.editNode(r.new, func(node *corev1.Node) {
			node.Spec.Taints = []corev1.Taint{{Key: "gpu", Effect: corev1.TaintEffectNoSchedule}}
		})
	}
	for name, c := range map[string]struct {
		arrange func(r *rig)
		// want is why overflow stays. barred is set if that stops an operator's replacement too.
		want   string
		barred bool
	}{
		"no pod": {func(*rig) {}, "left to Cluster Autoscaler", false},
		"two that fill the Node": {func(r *rig) {
			r.addPod("a", requesting("cpu", "1"))
			r.addPod("b", requesting("cpu", "1"))
		}, "", false},
		"no room beside a DaemonSet": {func(r *rig) {
			r.addDaemonSet()
			r.addPod("a", requesting("cpu", "1900m"))
			r.addPod("old-agent", ownedBy("DaemonSet"), requesting("cpu", "200m"), needing(corev1.LabelHostname, r.old))
			r.addPod("new-agent", ownedBy("DaemonSet"), requesting("cpu", "200m"), func(pod *corev1.Pod) { pod.Spec.NodeName = r.new })
		}, "need 2100m of its cpu, which is 2", false},
		"a GPU": {func(r *rig) { r.addPod("a", requesting("nvidia.com/gpu", "1")) }, "nvidia.com/gpu, which is 0", false},
		"a selector": {func(r *rig) {
			r.labelNew(zone, "b")
			r.addPod("a", func(pod *corev1.Pod) { pod.Spec.NodeSelector = map[string]string{zone: "a"} })
		}, "node selector", true},
		"a taint": {func(r *rig) {
			taintNew(r)
			r.addPod("a")
		}, "does not tolerate the taint gpu:NoSchedule", true},
		"a tolerated taint": {func(r *rig) {
			taintNew(r)
			r.addPod("a", func(pod *corev1.Pod) {
				pod.Spec.Tolerations = []corev1.Toleration{{Key: "gpu", Operator: corev1.TolerationOpExists}}
			})
		}, "", false},
		"another architecture": {func(r *rig) {
			r.labelNew(arch, "arm64")
			r.addPod("a")
		}, "its images run on arm64", false},
		"either architecture": {func(r *rig) {
			r.labelNew(arch, "arm64")
			r.addPod("a", needing(arch, "amd64", "arm64"))
		}, "", false},
		"one to a Node": {func(r *rig) { r.addPod("a", apartBy(corev1.LabelHostname)) }, "", false},
		"one to a zone": {func(r *rig) {
			r.labelNew(zone, "b")
			r.addPod("a", apartBy(zone))
		}, "depends on other pods", false},
		"a volume in the same zone": {func(r *rig) {
			r.addVolume(func(pv *corev1.PersistentVolume) {
				pv.Spec.NodeAffinity = &corev1.VolumeNodeAffinity{Required: among(zone, "a")}
			})
		}, "", false},
		"a volume in another zone": {func(r *rig) {
			r.labelNew(zone, "b")
			r.addVolume(func(pv *corev1.PersistentVolume) {
				pv.Spec.NodeAffinity = &corev1.VolumeNodeAffinity{Required: among(zone, "a")}
			})
		}, "its claim data is bound to another zone", true},
		"a volume that names its zones by a label": {func(r *rig) {
			r.labelNew(zone, "b")
			r.addVolume(func(pv *corev1.PersistentVolume) {
				pv.Labels = map[string]string{corev1.LabelFailureDomainBetaZone: "a__c"}
			})
		}, "another zone", true},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			c.arrange(r)
			r.move.Overflow = true
			r.check(c.want)
			r.move.Onto, r.move.Template = "", r.getNode(r.new)
			r.check(c.want)
			r.move.Overflow, r.move.Onto, r.move.Template = false, r.new, nil
			if c.barred {
				r.check(c.want)
				r.move.SkipFitCheck = true
			}
			r.check("")
		})
	}
}

func TestALocalVolumeShowsBeforeAMachineIsBought(t *testing.T) {
	r := newRig(t)
	r.move.Onto = ""
	r.addPod("zoned", needing(corev1.LabelTopologyZone, "a"))
	r.check("")
	r.addVolume(func(pv *corev1.PersistentVolume) {
		pv.Spec.NodeAffinity = &corev1.VolumeNodeAffinity{Required: among(corev1.LabelHostname, r.old)}
	})
	r.check("bound to another zone or Node")
}

func TestADrainWaitsForTheStorageDriver(t *testing.T) {
	r := newRig(t)
	r.addVolume(func(pv *corev1.PersistentVolume) {
		pv.Spec.NFS, pv.Spec.CSI = nil, &corev1.CSIPersistentVolumeSource{Driver: "files.example.com", VolumeHandle: "1"}
	})
	r.check("lacks the storage driver files.example.com")
	_, err := r.admin.StorageV1().CSINodes().Create(t.Context(), &storagev1.CSINode{
		ObjectMeta: metav1.ObjectMeta{Name: r.new}, Spec: storagev1.CSINodeSpec{Drivers: []storagev1.CSINodeDriver{{Name: "files.example.com", NodeID: "1"}}},
	}, metav1.CreateOptions{})
	r.must(err)
	r.check("")
}

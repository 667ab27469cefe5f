package bench

import (
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/motley/motley/test/harness/autoscaler"
	"github.com/motley/motley/test/harness/controlplane"
)

// register starts an API server that holds the cluster's Nodes.
// It creates the first, whose managed fields the others then take straight into etcd, which is far quicker.
func (c *cluster) register() *controlplane.Cluster {
	api, nodes := controlplane.Start(c.b), slices.Concat(c.managed, c.outside)
	client := api.Client.CoreV1().Nodes()
	first, err := client.Create(c.b.Context(), wholeNode(nodes[0], 0), metav1.CreateOptions{FieldManager: "kubelet"})
	must(c.b, err)
	for i := 1; i < len(nodes); i++ {
		node := wholeNode(nodes[i], i)
		node.ManagedFields = first.ManagedFields
		api.CreateOldNode(c.b, node, time.Hour)
	}
	await(c.b, "the API server's cache", func() bool {
		_, err := client.Get(c.b.Context(), nodes[len(nodes)-1].Name, metav1.GetOptions{ResourceVersion: "0"})
		return err == nil
	})
	return api
}

// sendHeartbeats has each Node report its status every five minutes, as a kubelet does, until the benchmark ends.
func (c *cluster) sendHeartbeats(api *controlplane.Cluster) {
	ctx, nodes := c.b.Context(), slices.Concat(c.managed, c.outside)
	var sending sync.WaitGroup
	c.b.Cleanup(sending.Wait)
	sending.Go(func() {
		tick := time.Tick(5 * time.Minute / time.Duration(len(nodes)))
		for i := 0; ctx.Err() == nil; i++ {
			now := <-tick
			patch := fmt.Appendf(nil, `{"status":{"conditions":[{"type":"Ready","lastHeartbeatTime":%q}]}}`, now.Format(time.RFC3339))
			_, err := api.Client.CoreV1().Nodes().Patch(ctx, nodes[i%len(nodes)].Name, types.StrategicMergePatchType, patch, metav1.PatchOptions{FieldManager: "kubelet"}, "status")
			if err != nil && ctx.Err() == nil {
				c.b.Error(err)
				return
			}
		}
	})
}

// wholeNode has all that a Node has in a cluster that has been at work for a while.
func wholeNode(n autoscaler.Node, serial int) *corev1.Node {
	address, unique := fmt.Sprintf("10.0.%d.%d", serial/250, serial%250+1), digest([]byte(n.Name))
	capacity := corev1.ResourceList{
		corev1.ResourceCPU: resource.MustParse("2"), corev1.ResourceMemory: resource.MustParse("3911072Ki"), corev1.ResourcePods: resource.MustParse("110"),
		corev1.ResourceEphemeralStorage: resource.MustParse("39052844Ki"), "hugepages-1Gi": {}, "hugepages-2Mi": {},
	}
	node := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: n.Name, Labels: n.Labels, Annotations: map[string]string{
			"alpha.kubernetes.io/provided-node-ip":   address,
			"csi.volume.kubernetes.io/nodeid":        fmt.Sprintf(`{"csi.hetzner.cloud":"%d"}`, serial),
			"flannel.alpha.coreos.com/backend-data":  fmt.Sprintf(`{"VNI":1,"VtepMAC":%q}`, unique[:17]),
			"flannel.alpha.coreos.com/public-ip":     address,
			"kubeadm.alpha.kubernetes.io/cri-socket": "unix:///var/run/containerd/containerd.sock",
		}},
		Spec: corev1.NodeSpec{ProviderID: n.ProviderID, PodCIDR: fmt.Sprintf("10.%d.%d.0/24", 64+serial/256, serial%256)},
		Status: corev1.NodeStatus{
			Capacity: capacity, Allocatable: capacity,
			Addresses: []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: address}, {Type: corev1.NodeHostName, Address: n.Name}},
			NodeInfo: corev1.NodeSystemInfo{
				MachineID: unique[:32], SystemUUID: unique[14:50], BootID: unique[28:], KernelVersion: "6.8.0-71-generic", OSImage: "Ubuntu 24.04.3 LTS",
				ContainerRuntimeVersion: "containerd://2.1.4", KubeletVersion: "v1.36.1", OperatingSystem: "linux", Architecture: "amd64",
			},
		},
	}
	maps.Copy(node.Annotations, n.Annotations)
	for _, kind := range []corev1.NodeConditionType{corev1.NodeNetworkUnavailable, corev1.NodeMemoryPressure, corev1.NodeDiskPressure, corev1.NodePIDPressure, corev1.NodeReady} {
		condition := corev1.NodeCondition{
			Type: kind, Status: corev1.ConditionFalse, LastHeartbeatTime: metav1.Now(), LastTransitionTime: metav1.Now(),
			Reason: "KubeletHasNo" + string(kind), Message: "kubelet has no " + string(kind),
		}
		if kind == corev1.NodeReady {
			condition.Status, condition.Reason, condition.Message = corev1.ConditionTrue, "KubeletReady", "kubelet is posting ready status"
		}
		node.Status.Conditions = append(node.Status.Conditions, condition)
	}
	for i := range 30 {
		image := fmt.Sprint("registry.example.com/platform/service-", (serial+i)%200)
		node.Status.Images = append(node.Status.Images, corev1.ContainerImage{
			Names: []string{image + "@sha256:" + digest([]byte(image)), image + ":v1.24.3"}, SizeBytes: int64(i+1) << 22,
		})
	}
	return node
}

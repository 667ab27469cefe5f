package autoscaler

import "strings"

// SetUp names what wrote a Deployment.
type SetUp string

// The set-ups that are recognised. Any other is empty.
const (
	HetznerK3s    SetUp = "hetzner-k3s"
	KubeHetzner   SetUp = "kube-hetzner"
	HcloudK8s     SetUp = "hcloud-k8s"
	OfficialChart SetUp = "the official chart"
)

// SetUp recognises a generator by where it keeps the cluster config. It decides only what advice is given.
func (d Deployment) SetUp() SetUp {
	for _, mount := range d.Autoscaler().VolumeMounts {
		switch v := d.Volume(mount.Name); {
		case v == nil:
		case v.ConfigMap != nil && v.ConfigMap.Name == "cluster-autoscaler-config":
			return HetznerK3s
		case mount.MountPath == "/etc/hetzner-autoscaler":
			return KubeHetzner
		case v.Secret != nil && v.Secret.SecretName == "cluster-autoscaler-hetzner-config":
			return HcloudK8s
		}
	}
	if strings.HasPrefix(d.Labels["helm.sh/chart"], "cluster-autoscaler-") {
		return OfficialChart
	}
	return ""
}

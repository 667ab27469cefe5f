package migrate

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/motley/motley/host/internal/autoscaler"
)

// chartValues are those of deploy/chart that a Deployment decides.
type chartValues struct {
	ClusterName            string   `json:"clusterName"`
	Image                  image    `json:"image"`
	Nodes                  []string `json:"nodes,omitempty"`
	NodeGroupAutoDiscovery []string `json:"nodeGroupAutoDiscovery,omitempty"`
	AllowOverride          []string `json:"allowOverride,omitempty"`
	AllowURLs              []string `json:"allowURLs,omitempty"`
	Trace                  []string `json:"trace,omitempty"`
	GPULabel               string   `json:"gpuLabel,omitempty"`
	MaxHourlyCost          string   `json:"maxHourlyCost,omitempty"`
	Overflow               []string `json:"overflow,omitempty"`
	OverflowDelay          string   `json:"overflowDelay,omitempty"`
	ConfigMapPlugins       *bool    `json:"configMapPlugins,omitempty"`

	Env               []corev1.EnvVar      `json:"env,omitempty"`
	EnvFromSecrets    []string             `json:"envFromSecrets,omitempty"`
	ExtraVolumes      []corev1.Volume      `json:"extraVolumes,omitempty"`
	ExtraVolumeMounts []corev1.VolumeMount `json:"extraVolumeMounts,omitempty"`
	Autoscaler        struct {
		Image     *image                      `json:"image,omitempty"`
		Flags     map[string][]string         `json:"flags,omitempty"`
		Env       []corev1.EnvVar             `json:"env,omitempty"`
		Resources corev1.ResourceRequirements `json:"resources,omitzero"`
	} `json:"autoscaler"`
	ServiceAccount *serviceAccount `json:"serviceAccount,omitempty"`

	Replicas          int32                         `json:"replicas"`
	PodLabels         map[string]string             `json:"podLabels,omitempty"`
	PriorityClassName string                        `json:"priorityClassName,omitempty"`
	ImagePullSecrets  []corev1.LocalObjectReference `json:"imagePullSecrets,omitempty"`
	NodeSelector      map[string]string             `json:"nodeSelector,omitempty"`
	Tolerations       []corev1.Toleration           `json:"tolerations,omitempty"`
	Affinity          *corev1.Affinity              `json:"affinity,omitempty"`
	HostNetwork       bool                          `json:"hostNetwork,omitempty"`
	DNSPolicy         corev1.DNSPolicy              `json:"dnsPolicy,omitempty"`
	DNSConfig         *corev1.PodDNSConfig          `json:"dnsConfig,omitempty"`
	HostAliases       []corev1.HostAlias            `json:"hostAliases,omitempty"`
}

type image struct {
	Repository string `json:"repository"`
	Tag        string `json:"tag,omitempty"`
}

type serviceAccount struct {
	Create bool   `json:"create"`
	Name   string `json:"name"`
}

// splitImage leaves a digest with the tag, as the chart takes it.
func splitImage(reference string) image {
	name, digest, _ := strings.Cut(reference, "@")
	parsed := image{Repository: name, Tag: digest}
	if colon := strings.LastIndex(name, ":"); colon > strings.LastIndex(name, "/") {
		parsed = image{Repository: name[:colon], Tag: strings.TrimSuffix(name[colon+1:]+"@"+digest, "@")}
	}
	return parsed
}

func (m Migration) chartValues() (v chartValues, hidden []literal, err error) {
	d, sidecar := m.Deployment, m.sidecar()
	pod, ca := d.Pod(), d.Autoscaler()
	v = chartValues{
		Image: splitImage(sidecar.Image), Replicas: max(ptr.Deref(d.Spec.Replicas, 1), 1),
		PriorityClassName: pod.PriorityClassName, ImagePullSecrets: pod.ImagePullSecrets, NodeSelector: pod.NodeSelector, Tolerations: pod.Tolerations,
		Affinity: pod.Affinity, HostNetwork: pod.HostNetwork, DNSPolicy: pod.DNSPolicy, DNSConfig: pod.DNSConfig, HostAliases: pod.HostAliases,
	}
	v.Autoscaler.Resources = ca.Resources
	// Without a version, the chart picks the one that suits the cluster.
	if running := splitImage(ca.Image); running.Tag != "" && running.Tag != "latest" {
		v.Autoscaler.Image = &running
	}
	// A cloud's identity is bound to the ServiceAccount's name.
	if provider := d.Flags().InTree(); provider == autoscaler.AWS || provider == autoscaler.Azure {
		v.ServiceAccount = &serviceAccount{Name: cmp.Or(pod.ServiceAccountName, "default")}
	}
	const azureIdentity = "azure.workload.identity/use"
	if use := d.Spec.Template.Labels[azureIdentity]; use != "" {
		v.PodLabels = map[string]string{azureIdentity: use}
	}
	if err := v.takeFlags(d.Flags(), autoscaler.FlagsOf(&sidecar)); err != nil {
		return v, nil, err
	}
	if v.ClusterName == "" {
		// The chart needs one. This one is the same at each run, and differs between clusters.
		v.ClusterName = "cluster-" + strings.SplitN(string(d.UID), "-", 2)[0]
	}
	v.takeMounts(d, &sidecar)
	hidden, err = v.takeEnv(ca, &sidecar)
	return v, hidden, err
}

// chartsOwnFlags are the flags of CA that the chart sets itself, or has other values for.
var chartsOwnFlags = []string{
	"nodes", "node-group-auto-discovery", "cluster-name", "cloud-provider", "cloud-config", "namespace", "address",
	"leader-elect", "leader-elect-resource-name", "status-config-map-name",
}

func (v *chartValues) takeFlags(ca, sidecar autoscaler.Flags) error {
	groups, _ := ca.Groups().Under(sidecar.Groups())
	if groups.CloudConfig != "" {
		return errors.New("a management cluster's --cloud-config is not carried over, since the chart takes it from machineDeployments.kubeconfigSecret")
	}
	v.Nodes, v.NodeGroupAutoDiscovery = groups.Nodes, groups.Discovery
	v.Autoscaler.Flags = map[string][]string{}
	for _, flag := range slices.Concat(ca, sidecar) {
		if autoscaler.Expands(flag.Value) {
			return fmt.Errorf("--%s refers to a variable, which is not carried over", flag.Name)
		}
	}
	for _, flag := range ca {
		if !slices.Contains(chartsOwnFlags, flag.Name) {
			v.Autoscaler.Flags[flag.Name] = append(v.Autoscaler.Flags[flag.Name], flag.Value)
		}
	}
	for _, flag := range sidecar {
		switch flag.Name {
		case "listen", "http", "namespace", "cache-dir", "log-level", "log-format", "nodes", "node-group-auto-discovery", autoscaler.FollowFlag:
		case "cluster-name":
			v.ClusterName = flag.Value
		case "allow-override":
			v.AllowOverride = append(v.AllowOverride, flag.Value)
		case "allow-url":
			v.AllowURLs = append(v.AllowURLs, flag.Value)
		case "trace":
			v.Trace = append(v.Trace, flag.Value)
		case "no-configmap-plugins":
			off, err := strconv.ParseBool(flag.Value)
			if err != nil {
				return fmt.Errorf("--%s: %w", flag.Name, err)
			}
			v.ConfigMapPlugins = new(!off)
		case "overflow":
			v.Overflow = append(v.Overflow, flag.Value)
		case "overflow-delay":
			v.OverflowDelay = flag.Value
		case "gpu-label":
			v.GPULabel = flag.Value
		case "max-hourly-cost":
			v.MaxHourlyCost = flag.Value
		default:
			return fmt.Errorf("--%s of Motley's container is not carried over", flag.Name)
		}
	}
	return nil
}

func (v *chartValues) takeMounts(d autoscaler.Deployment, sidecar *corev1.Container) {
	for _, mount := range sidecar.VolumeMounts {
		volume := d.Volume(mount.Name)
		if volume == nil || slices.Contains(ownVolumes, mount.Name) {
			continue
		}
		// The chart has names and a folder of its own, and hetzner-k3s mounts its config on that folder.
		mount.Name = "migrated-" + mount.Name[:min(len(mount.Name), 54)]
		mount.MountPath = moved(mount.MountPath)
		v.ExtraVolumeMounts = append(v.ExtraVolumeMounts, mount)
		v.ExtraVolumes = insert(v.ExtraVolumes, func(v corev1.Volume) string { return v.Name }, corev1.Volume{Name: mount.Name, VolumeSource: volume.VolumeSource})
	}
}

var chartsFolder = regexp.MustCompile(`^/etc/cluster-autoscaler(/|$)`)

func moved(path string) string {
	return chartsFolder.ReplaceAllString(path, "/etc/autoscaler-config$1")
}

// takeEnv returns the literals that it has replaced with references to literalsSecret.
func (v *chartValues) takeEnv(ca, sidecar *corev1.Container) (hidden []literal, _ error) {
	for _, source := range sidecar.EnvFrom {
		if source.SecretRef == nil || source.Prefix != "" {
			return nil, errors.New("the chart takes envFrom only from Secrets, and without a prefix")
		}
		v.EnvFromSecrets = append(v.EnvFromSecrets, source.SecretRef.Name)
	}
	own := autoscaler.Shared(sidecar)
	for i, variable := range insert(slices.Clone(own), variableName, autoscaler.Shared(ca)...) {
		at := literal{"initContainers", sidecar.Name, variable.Name}
		if i >= len(own) {
			at = literal{"containers", ca.Name, variable.Name}
		}
		switch {
		case variable.ValueFrom != nil && variable.ValueFrom.ConfigMapKeyRef != nil:
			return nil, fmt.Errorf("%s comes from a ConfigMap, which the chart does not trust with Motley's environment", variable.Name)
		case autoscaler.Expands(variable.Value):
			return nil, fmt.Errorf("%s refers to another variable, which is not carried over", variable.Name)
		case mayBeSecret(variable):
			hidden = append(hidden, at)
			from := &corev1.SecretKeySelector{LocalObjectReference: corev1.LocalObjectReference{Name: literalsSecret}, Key: variable.Name}
			variable = corev1.EnvVar{Name: variable.Name, ValueFrom: &corev1.EnvVarSource{SecretKeyRef: from}}
		case slices.Contains(apiServerVariables, variable.Name):
			v.Autoscaler.Env = append(v.Autoscaler.Env, variable)
		}
		variable.Value = moved(variable.Value)
		v.Env = append(v.Env, variable)
	}
	return hidden, nil
}

package migrate

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/motley/motley/deploy"
	"github.com/motley/motley/host/internal/autoscaler"
	"github.com/motley/motley/host/internal/manifest"
)

const (
	// addressFile is CA's --cloud-config, in the Secret and volume addressVolume.
	addressFile   = "cloud-config.yaml"
	addressVolume = "motley-cloud-config"
	cacheVolume   = "motley-cache"
	// A pod on the host's network shares its loopback with the node, and whoever reaches gRPC can delete machines.
	socketVolume = "motley-socket"
	socketFolder = "/run/motley"
	socket       = "unix://" + socketFolder + "/grpc.sock"

	evictableAnnotation = "cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes"
)

var ownVolumes = []string{addressVolume, cacheVolume, socketVolume}

// apiServerVariables are literals that Motley needs before it can read its pod.
var apiServerVariables = []string{"KUBERNETES_SERVICE_HOST", "KUBERNETES_SERVICE_PORT"}

// additions is what Motley brings to the pod.
type additions struct {
	sidecar corev1.Container
	// flags and mounts are for CA's container.
	flags   autoscaler.Flags
	mounts  []corev1.VolumeMount
	volumes []corev1.Volume
}

// additions takes CA's flags without those of an earlier migration.
func (m Migration) additions(flags autoscaler.Flags) additions {
	template := deploy.Pod()
	a := additions{sidecar: m.sidecar(), mounts: template.Containers[0].VolumeMounts, volumes: template.Volumes}
	for _, flag := range autoscaler.FlagsOf(&template.Containers[0]) {
		if !slices.Contains(autoscaler.Recommended(), flag) {
			a.flags = append(a.flags, flag)
		}
	}
	a.flags = append(a.flags, flags.Lacking()...)
	if m.Deployment.Pod().HostNetwork {
		mount := corev1.VolumeMount{Name: socketVolume, MountPath: socketFolder}
		a.mounts, a.sidecar.VolumeMounts = append(a.mounts, mount), upsert(a.sidecar.VolumeMounts, mountPath, mount)
		a.volumes = append(a.volumes, corev1.Volume{Name: socketVolume, VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}})
		a.sidecar.Args = setFlag(a.sidecar.Args, "listen", socket)
	}
	return a
}

// sidecar returns Motley's container. It keeps whatever the operator has added to an earlier one.
// It gets CA's references, and none of its literals, which may be secrets: --follow reads those.
func (m Migration) sidecar() corev1.Container {
	d, template := m.Deployment, deploy.Pod().InitContainers[0]
	ca := d.Autoscaler()
	template.Env = slices.DeleteFunc(template.Env, func(v corev1.EnvVar) bool { return !strings.HasPrefix(v.Name, "MOTLEY_") })
	m.runLikeAutoscaler(template.SecurityContext)
	c := *cmp.Or(d.Sidecar(), &template).DeepCopy()
	c.Image = m.image()

	c.Args = setFlag(setFlag(c.Args, "namespace", d.Namespace), autoscaler.FollowFlag, ca.Name)
	if m.ClusterName != "" {
		c.Args = setFlag(c.Args, "cluster-name", m.ClusterName)
	}
	// Copies would hide CA's later changes.
	for _, flag := range d.Flags() {
		if flag.Name == manifest.NodesFlag || flag.Name == manifest.DiscoveryFlag {
			c.Args = slices.DeleteFunc(c.Args, func(arg string) bool { return arg == flag.String() })
		}
	}

	c.Env = insert(c.Env, variableName, template.Env[slices.IndexFunc(template.Env, func(v corev1.EnvVar) bool { return v.Name == autoscaler.PodNameVariable })])
	for _, v := range autoscaler.Shared(ca) {
		i := slices.IndexFunc(c.Env, func(own corev1.EnvVar) bool { return own.Name == v.Name })
		switch {
		case i >= 0 && autoscaler.IsUnset(c.Env[i]):
		case v.ValueFrom != nil || slices.Contains(apiServerVariables, v.Name):
			c.Env = upsert(c.Env, variableName, v)
		case i >= 0 && c.Env[i] == v:
			c.Env = slices.Delete(c.Env, i, i+1)
		}
	}
	for _, name := range m.Unset {
		c.Env = upsert(c.Env, variableName, corev1.EnvVar{Name: name})
	}
	c.EnvFrom = insert(c.EnvFrom, func(source corev1.EnvFromSource) string { return source.String() }, ca.EnvFrom...)
	for _, mount := range d.SharedMounts(ca) {
		if !slices.Contains(ownVolumes, mount.Name) {
			mount.ReadOnly = true
			c.VolumeMounts = upsert(c.VolumeMounts, mountPath, mount)
		}
	}
	return c
}

// runLikeAutoscaler gives Motley CA's user, so that it can read the same files.
func (m Migration) runLikeAutoscaler(own *corev1.SecurityContext) {
	ca := cmp.Or(m.Deployment.Autoscaler().SecurityContext, &corev1.SecurityContext{})
	pod := cmp.Or(m.Deployment.Pod().SecurityContext, &corev1.PodSecurityContext{})
	own.RunAsUser, own.RunAsGroup, own.SeccompProfile = ca.RunAsUser, ca.RunAsGroup, ca.SeccompProfile
	if user := cmp.Or(ca.RunAsUser, pod.RunAsUser); user != nil && *user == 0 {
		own.RunAsNonRoot = nil
	}
}

// evictable lists the volumes that must not keep CA from removing the pod's node, with those that the operator has listed.
func (m Migration) evictable(added []corev1.Volume) string {
	listed := strings.FieldsFunc(m.Deployment.Spec.Template.Annotations[evictableAnnotation], func(r rune) bool { return r == ',' })
	listed = slices.DeleteFunc(listed, func(name string) bool { return slices.Contains(ownVolumes, name) })
	for _, volume := range added {
		if volume.EmptyDir != nil {
			listed = append(listed, volume.Name)
		}
	}
	return strings.Join(listed, ",")
}

// setFlag replaces the first --NAME=…, or adds one.
func setFlag(args []string, name, value string) []string {
	return upsert(args, func(arg string) string { return strings.SplitN(arg, "=", 2)[0] }, autoscaler.Flag{Name: name, Value: value}.String())
}

func mountPath(mount corev1.VolumeMount) string { return mount.MountPath }
func variableName(v corev1.EnvVar) string       { return v.Name }

// upsert puts an item in place of the one with its key, or at the end.
func upsert[T any](list []T, key func(T) string, item T) []T {
	list = insert(slices.Clone(list), key, item)
	list[slices.IndexFunc(list, func(other T) bool { return key(other) == key(item) })] = item
	return list
}

// insert appends the items whose keys the list lacks.
func insert[T any](list []T, key func(T) string, items ...T) []T {
	for _, item := range items {
		if !slices.ContainsFunc(list, func(other T) bool { return key(other) == key(item) }) {
			list = append(list, item)
		}
	}
	return list
}

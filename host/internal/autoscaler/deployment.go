package autoscaler

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	typedappsv1 "k8s.io/client-go/kubernetes/typed/apps/v1"
)

// SidecarName is the name of Motley's container.
const SidecarName = "motley"

// ErrNotFound is for a cluster in which no Deployment runs CA.
var ErrNotFound = errors.New("no Deployment runs Cluster Autoscaler")

// Deployment is one that runs CA.
type Deployment struct{ *appsv1.Deployment }

func (d Deployment) String() string { return d.Namespace + "/" + d.Name }

// Pod is the spec of its pods.
func (d Deployment) Pod() *corev1.PodSpec { return &d.Spec.Template.Spec }

// Autoscaler returns CA's container, or nil.
func (d Deployment) Autoscaler() *corev1.Container {
	for i, c := range d.Pod().Containers {
		line := strings.Join(slices.Concat(c.Command, c.Args), " ")
		if strings.Contains(c.Name+c.Image+line, "autoscaler") && strings.Contains(strings.ReplaceAll(line, "_", "-"), "-"+ProviderFlag) {
			return &d.Pod().Containers[i]
		}
	}
	return nil
}

// Flags returns CA's.
func (d Deployment) Flags() Flags { return FlagsOf(d.Autoscaler()) }

// Sidecar returns Motley's container, or nil.
func (d Deployment) Sidecar() *corev1.Container { return sidecarOf(d.Pod()) }

// Stopped reports whether it is scaled to zero.
func (d Deployment) Stopped() bool { return d.Spec.Replicas != nil && *d.Spec.Replicas == 0 }

// Volume returns the named volume, or nil.
func (d Deployment) Volume(name string) *corev1.Volume { return volumeOf(d.Pod(), name) }

func sidecarOf(spec *corev1.PodSpec) *corev1.Container {
	return named(spec.InitContainers, SidecarName)
}

func named(containers []corev1.Container, name string) *corev1.Container {
	if i := slices.IndexFunc(containers, func(c corev1.Container) bool { return c.Name == name }); i >= 0 {
		return &containers[i]
	}
	return nil
}

func volumeOf(spec *corev1.PodSpec, name string) *corev1.Volume {
	if i := slices.IndexFunc(spec.Volumes, func(v corev1.Volume) bool { return v.Name == name }); i >= 0 {
		return &spec.Volumes[i]
	}
	return nil
}

// SharedMounts returns the mounts of a container that may hold its settings.
// It leaves the others out, since a generator could not drop a volume that Motley's container mounts.
func (d Deployment) SharedMounts(c *corev1.Container) (mounts []corev1.VolumeMount) {
	for _, mount := range c.VolumeMounts {
		v := d.Volume(mount.Name)
		if v != nil && (v.Secret != nil || v.ConfigMap != nil || v.Projected != nil || v.CSI != nil || namesFileIn(c, mount)) {
			mounts = append(mounts, mount)
		}
	}
	return mounts
}

// namesFileIn reports whether a variable, or the in-tree provider's --cloud-config, leads into the mount.
func namesFileIn(c *corev1.Container, mount corev1.VolumeMount) bool {
	return within(FlagsOf(c).Groups().CloudConfig, mount.MountPath) ||
		slices.ContainsFunc(c.Env, func(v corev1.EnvVar) bool { return within(strings.TrimSpace(v.Value), mount.MountPath) })
}

func within(file, folder string) bool {
	return path.IsAbs(file) && strings.HasPrefix(path.Clean(file)+"/", strings.TrimSuffix(path.Clean(folder), "/")+"/")
}

// Check returns why Motley cannot take this autoscaler's place, if it cannot.
func (d Deployment) Check() error {
	if err := checkReadable(d.Autoscaler()); err != nil {
		return fmt.Errorf("the Deployment %s: %w", d, err)
	}
	flags := d.Flags()
	switch provider := flags.InTree(); {
	case provider == "" && d.Sidecar() == nil:
		return fmt.Errorf("the Deployment %s calls an external provider that is not a Motley in its pod", d)
	case provider != "" && !slices.Contains([]string{Hetzner, AWS, Azure, ClusterAPI}, provider):
		return fmt.Errorf("the Deployment %s runs the provider %.40q, and Motley takes the settings of only hetzner, aws, azure and clusterapi", d, provider)
	case flags.Last("kubeconfig") != "":
		return fmt.Errorf("the Deployment %s has --kubeconfig, so it may scale another cluster than this one; give Motley its flags by hand", d)
	}
	return nil
}

func checkReadable(c *corev1.Container) error {
	for _, word := range slices.Concat(c.Command, c.Args) {
		if strings.Contains(strings.Join(strings.Fields(word), " "), " --") {
			return fmt.Errorf("the container %s has several flags in one word, as for a shell, so they cannot be read; give each its own item of command or args", c.Name)
		}
	}
	return nil
}

// Search says where to look. Either field may be empty.
type Search struct {
	Name, Namespace string
	// Fallback is the namespace to try, beside kube-system, for someone who may not list all.
	Fallback string
}

// Find returns the one Deployment that is meant, and the others in its namespace that run CA.
func Find(ctx context.Context, client typedappsv1.AppsV1Interface, search Search) (found Deployment, neighbours []Deployment, err error) {
	all, err := list(ctx, client, search)
	if err != nil {
		return found, nil, fmt.Errorf("looking for Cluster Autoscaler's Deployment: %w", err)
	}
	meant := slices.DeleteFunc(slices.Clone(all), func(d Deployment) bool { return search.Name != "" && d.Name != search.Name })
	if running := slices.DeleteFunc(slices.Clone(meant), Deployment.Stopped); len(running) > 0 {
		meant = running
	}
	switch {
	case len(meant) == 0 && search.Name != "":
		return found, nil, fmt.Errorf("no Deployment named %q runs Cluster Autoscaler with --%s%s", search.Name, ProviderFlag, search.where())
	case len(meant) == 0:
		return found, nil, fmt.Errorf("%w%s", ErrNotFound, search.where())
	case len(meant) > 1:
		return found, nil, fmt.Errorf("the Deployments %v all run Cluster Autoscaler: choose one with --namespace and --deployment", meant)
	}
	found = meant[0]
	return found, slices.DeleteFunc(all, func(d Deployment) bool { return d.Namespace != found.Namespace || d.Name == found.Name }), nil
}

func (s Search) where() string {
	if s.Namespace == "" {
		return ""
	}
	return " in the namespace " + s.Namespace
}

func list(ctx context.Context, client typedappsv1.AppsV1Interface, search Search) ([]Deployment, error) {
	all, err := listIn(ctx, client, search.Namespace)
	if !apierrors.IsForbidden(err) || search.Namespace != "" {
		return all, err
	}
	for _, namespace := range slices.Compact([]string{search.Fallback, metav1.NamespaceSystem}) {
		if some, failure := listIn(ctx, client, namespace); failure == nil {
			all, err = append(all, some...), nil
		}
	}
	return all, err
}

func listIn(ctx context.Context, client typedappsv1.AppsV1Interface, namespace string) (found []Deployment, _ error) {
	for options := (metav1.ListOptions{Limit: 200}); ; {
		page, err := client.Deployments(namespace).List(ctx, options)
		if err != nil {
			return nil, err
		}
		for _, item := range page.Items {
			if d := (Deployment{&item}); d.Autoscaler() != nil {
				found = append(found, d)
			}
		}
		if page.Continue == "" {
			return found, nil
		}
		options.Continue = page.Continue
	}
}

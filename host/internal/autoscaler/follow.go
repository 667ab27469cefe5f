package autoscaler

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	typedv1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"github.com/motley/motley/host/internal/diagnose"
)

// FollowFlag is the flag of serve that names CA's container.
const FollowFlag = "follow"

const migrateAgain = "Run `motley migrate` again, and apply what it prints."

// The in-tree provider reads one API group, and its role covers no other. Motley's plugin would read KubeOne's too.
const (
	capiGroup        = "CAPI_GROUP"
	defaultCAPIGroup = "cluster.x-k8s.io"
)

var drainFlags = []string{"skip-nodes-with-local-storage", "skip-nodes-with-system-pods", "skip-nodes-with-custom-controller-pods"}

// Followed is what Motley takes from the CA in its pod.
type Followed struct {
	Groups Groups
	// DrainFlags say which nodes may be drained. Motley has flags of the same names.
	DrainFlags Flags
	// Env holds the variables that CA has as literals, and Motley lacks.
	Env      map[string]string
	Problems []diagnose.Problem
}

// Follow reads the named container of a pod. own and lookupEnv are Motley's own settings, which win.
func Follow(spec *corev1.PodSpec, container string, own Groups, lookupEnv func(string) (string, bool)) (Followed, error) {
	ca := named(spec.Containers, container)
	if ca == nil {
		return Followed{}, fmt.Errorf("the pod has no container %q", container)
	}
	if err := checkReadable(ca); err != nil {
		return Followed{}, err
	}
	f := Followed{Env: map[string]string{}}
	// The kubelet has resolved the references for Motley's container, which has copies of them.
	literals := environment{}
	find := func(name string) (string, bool) {
		if value, set := literals[name]; set {
			return value, true
		}
		return lookupEnv(name)
	}
	for _, v := range Shared(ca) {
		if v.ValueFrom != nil {
			continue
		}
		literals[v.Name] = expand(v.Value, find)
		if value, set := lookupEnv(v.Name); !set {
			f.Env[v.Name] = literals[v.Name]
		} else if value != "" && value != literals[v.Name] && setsVariable(sidecarOf(spec), v.Name) {
			f.warn("Remove the variable from Motley's container, unless that is meant.", "Motley's own %s wins over Cluster Autoscaler's, which differs", v.Name)
		}
	}
	flags := FlagsOf(ca).expanded(find)
	if _, set := find(capiGroup); !set && flags.InTree() == ClusterAPI {
		f.Env[capiGroup] = defaultCAPIGroup
	}
	for _, name := range drainFlags {
		if value := flags.Last(name); value != "" {
			f.DrainFlags = append(f.DrainFlags, Flag{name, value})
		}
	}
	var lost []string
	f.Groups, lost = flags.Groups().Under(own)
	for _, spec := range lost {
		f.warn("Remove that group's --nodes from Motley's container, unless that is meant.", "Cluster Autoscaler's --nodes=%s loses to Motley's own flag for that group", spec)
	}
	if sidecar := sidecarOf(spec); sidecar != nil {
		f.compareReferences(ca, sidecar)
	}
	return f, nil
}

func (f *Followed) warn(fix, format string, args ...any) {
	f.Problems = append(f.Problems, diagnose.Problem{Severity: diagnose.Warning, Cause: fmt.Sprintf(format, args...), Fix: fix})
}

func setsVariable(c *corev1.Container, name string) bool {
	return c != nil && slices.ContainsFunc(c.Env, func(v corev1.EnvVar) bool { return v.Name == name })
}

// compareReferences reports what only the kubelet can hand over, and CA has been given since the migration.
func (f *Followed) compareReferences(ca, sidecar *corev1.Container) {
	for _, v := range Shared(ca) {
		matches := func(own corev1.EnvVar) bool {
			return own.Name == v.Name && (reflect.DeepEqual(own.ValueFrom, v.ValueFrom) || IsUnset(own))
		}
		if v.ValueFrom != nil && v.ValueFrom.FieldRef == nil && !slices.ContainsFunc(sidecar.Env, matches) {
			f.warn(migrateAgain, "Cluster Autoscaler takes %s from a Secret or ConfigMap, and Motley's container does not take it from the same", v.Name)
		}
	}
	for _, source := range ca.EnvFrom {
		if !slices.ContainsFunc(sidecar.EnvFrom, func(own corev1.EnvFromSource) bool { return reflect.DeepEqual(own, source) }) {
			f.warn(migrateAgain, "Cluster Autoscaler has an envFrom that Motley's container lacks")
		}
	}
	for _, mount := range ca.VolumeMounts {
		same := func(own corev1.VolumeMount) bool { return own.Name == mount.Name && own.MountPath == mount.MountPath }
		if namesFileIn(ca, mount) && !slices.ContainsFunc(sidecar.VolumeMounts, same) {
			f.warn(migrateAgain, "Cluster Autoscaler reads a file in %s, which Motley's container does not mount", mount.MountPath)
		}
	}
}

// IsUnset reports whether a variable is there only to be empty.
func IsUnset(v corev1.EnvVar) bool { return v.Value == "" && v.ValueFrom == nil }

// PodNameVariable names Motley's pod. The host name would not do for a pod on the host's network.
const PodNameVariable = "MOTLEY_POD_NAME"

// ReadPod waits out an API server that is away, for as long as ctx lasts.
func ReadPod(ctx context.Context, config *rest.Config, namespace, name string) (*corev1.Pod, error) {
	config = rest.CopyConfig(config)
	config.Timeout = 10 * time.Second
	client, err := typedv1.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	for {
		pod, err := client.Pods(namespace).Get(ctx, name, metav1.GetOptions{})
		switch {
		case err == nil:
			return pod, nil
		case apierrors.IsForbidden(err):
			return nil, fmt.Errorf("%w; let Motley's service account get pods in its namespace", err)
		case apierrors.IsNotFound(err):
			return nil, fmt.Errorf("%w; check --namespace, and set %s from the field metadata.name", err, PodNameVariable)
		}
		select {
		case <-ctx.Done():
			return nil, err
		case <-time.After(time.Second):
		}
	}
}

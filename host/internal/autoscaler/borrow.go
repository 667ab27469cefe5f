package autoscaler

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	typedv1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/utils/ptr"

	"github.com/motley/motley/host/internal/diagnose"
)

// holdsPath matches the variables that name files. A value alone cannot tell, since a key in base64 may start with a slash.
var holdsPath = regexp.MustCompile(`(_FILE|_PATH|_BUNDLE|^OS_(CACERT|CERT|KEY)|^HOME)$`)

// Borrowed is what Motley would run with in a Deployment's pod, made fit for a process outside it.
type Borrowed struct {
	Groups Groups
	Env    map[string]string
	// SidecarFlags are those of a Motley that is in the pod already.
	SidecarFlags Flags
	Problems     []diagnose.Problem
}

// Borrow resolves a Deployment's variables and files as the kubelet would. It only reads from the cluster.
// The files that the settings name are copied below root, and every path in the result leads there.
// own holds the groups from the command line, which win.
func Borrow(ctx context.Context, client typedv1.CoreV1Interface, d Deployment, own Groups, root string) (b Borrowed, err error) {
	r := &reader{client: client, deployment: d, container: d.Autoscaler(), root: root}
	if sidecar := d.Sidecar(); sidecar != nil {
		r.container = sidecar
	}
	env, err := r.environment(ctx)
	if err != nil {
		return b, err
	}
	flags := FlagsOf(r.container).expanded(env.lookup)
	b.Env, b.Groups = env, flags.Groups()
	if d.Sidecar() != nil {
		if err := b.takeSidecar(d, flags); err != nil {
			return b, err
		}
	} else if flags.InTree() == ClusterAPI {
		b.Env[capiGroup] = cmp.Or(b.Env[capiGroup], defaultCAPIGroup)
	}
	for _, name := range slices.Sorted(maps.Keys(b.Env)) {
		if file := strings.TrimSpace(b.Env[name]); file != "" && (holdsPath.MatchString(name) || r.mountOf(file).Name != "") {
			if b.Env[name], err = r.copyFile(ctx, file); err != nil {
				return b, fmt.Errorf("%s: %w", name, err)
			}
		}
	}
	if b.Groups.CloudConfig != "" && own.CloudConfig == "" {
		if b.Groups.CloudConfig, err = r.copyKubeconfig(ctx, b.Groups.CloudConfig); err != nil {
			return b, fmt.Errorf("--cloud-config: %w", err)
		}
	}
	for i, flag := range b.SidecarFlags {
		if flag.Name == "trusted-key" {
			if b.SidecarFlags[i].Value, err = r.copyFile(ctx, flag.Value); err != nil {
				return b, fmt.Errorf("--%s: %w", flag.Name, err)
			}
		}
	}
	b.Groups, _ = b.Groups.Under(own)
	return b, nil
}

func (b *Borrowed) takeSidecar(d Deployment, flags Flags) error {
	b.SidecarFlags, b.Groups.CloudConfig = flags, flags.Last("cloud-config")
	container := flags.Last(FollowFlag)
	if container == "" {
		return nil
	}
	followed, err := Follow(d.Pod(), container, b.Groups, environment(b.Env).lookup)
	b.Groups, b.Problems = followed.Groups, followed.Problems
	maps.Copy(b.Env, followed.Env)
	return err
}

// reader reads what one container is given.
type reader struct {
	client     typedv1.CoreV1Interface
	deployment Deployment
	container  *corev1.Container
	root       string
}

func (r *reader) environment(ctx context.Context) (environment, error) {
	env := environment{}
	for _, source := range r.container.EnvFrom {
		var from object
		if ref := source.SecretRef; ref != nil {
			from = object{secretKind, ref.Name, ref.Optional}
		} else if ref := source.ConfigMapRef; ref != nil {
			from = object{configMapKind, ref.Name, ref.Optional}
		}
		data, err := r.read(ctx, from)
		if err != nil {
			return nil, fmt.Errorf("envFrom: %w", err)
		}
		for key, value := range data {
			env[source.Prefix+key] = string(value)
		}
	}
	for _, v := range Shared(r.container) {
		if err := r.resolve(ctx, v, env); err != nil {
			return nil, fmt.Errorf("%s: %w", v.Name, err)
		}
	}
	return env, nil
}

// resolve adds a variable to env, unless it is optional and missing, or only a running pod has it.
func (r *reader) resolve(ctx context.Context, v corev1.EnvVar, env environment) error {
	var from object
	var key string
	switch ref := v.ValueFrom; {
	case ref == nil:
		env[v.Name] = expand(v.Value, env.lookup)
		return nil
	case ref.FieldRef != nil && ref.FieldRef.FieldPath == "metadata.namespace":
		env[v.Name] = r.deployment.Namespace
		return nil
	case ref.SecretKeyRef != nil:
		from, key = object{secretKind, ref.SecretKeyRef.Name, ref.SecretKeyRef.Optional}, ref.SecretKeyRef.Key
	case ref.ConfigMapKeyRef != nil:
		from, key = object{configMapKind, ref.ConfigMapKeyRef.Name, ref.ConfigMapKeyRef.Optional}, ref.ConfigMapKeyRef.Key
	default:
		return nil
	}
	data, err := r.read(ctx, from)
	if err != nil {
		return err
	}
	if value, has := data[key]; has {
		env[v.Name] = string(value)
	} else if !ptr.Deref(from.optional, false) {
		return fmt.Errorf("the %s %s has no key %s", from.kind, from.name, key)
	}
	return nil
}

const (
	secretKind    = "Secret"
	configMapKind = "ConfigMap"
)

// object is a Secret or ConfigMap in the Deployment's namespace.
type object struct {
	kind, name string
	optional   *bool
}

func (r *reader) read(ctx context.Context, o object) (data map[string][]byte, err error) {
	data = map[string][]byte{}
	switch o.kind {
	case secretKind:
		var secret *corev1.Secret
		if secret, err = r.client.Secrets(r.deployment.Namespace).Get(ctx, o.name, metav1.GetOptions{}); err == nil {
			maps.Copy(data, secret.Data)
		}
	case configMapKind:
		var configMap *corev1.ConfigMap
		if configMap, err = r.client.ConfigMaps(r.deployment.Namespace).Get(ctx, o.name, metav1.GetOptions{}); err == nil {
			maps.Copy(data, configMap.BinaryData)
			for key, value := range configMap.Data {
				data[key] = []byte(value)
			}
		}
	}
	if apierrors.IsNotFound(err) && ptr.Deref(o.optional, false) {
		return data, nil
	}
	return data, err
}

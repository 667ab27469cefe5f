package install

import (
	"os"
	"path/filepath"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func (p *Pod) fill(volume corev1.Volume) {
	p.tb.Helper()
	switch {
	case volume.Secret != nil:
		p.write(volume.Name, p.secret(volume.Secret.SecretName), volume.Secret.Items)
	case volume.ConfigMap != nil:
		p.write(volume.Name, p.configMap(volume.ConfigMap.Name), volume.ConfigMap.Items)
	case volume.Projected != nil:
		for _, source := range volume.Projected.Sources {
			p.write(volume.Name, p.secret(source.Secret.Name), source.Secret.Items)
		}
	case volume.EmptyDir == nil && volume.HostPath == nil:
		p.tb.Fatalf("volume %s is of a kind that cannot be filled", volume.Name)
	}
}

func (p *Pod) write(volume string, files map[string][]byte, items []corev1.KeyToPath) {
	p.tb.Helper()
	if len(items) == 0 {
		for key := range files {
			items = append(items, corev1.KeyToPath{Key: key, Path: key})
		}
	}
	for _, item := range items {
		if err := os.WriteFile(filepath.Join(p.volumes[volume], item.Path), []byte(p.localizeFile(volume, string(files[item.Key]))), 0o400); err != nil {
			p.tb.Fatal(err)
		}
	}
}

func (p *Pod) resolve(from *corev1.EnvVarSource) string {
	p.tb.Helper()
	switch {
	case from.SecretKeyRef != nil:
		return string(p.secret(from.SecretKeyRef.Name)[from.SecretKeyRef.Key])
	case from.ConfigMapKeyRef != nil:
		return string(p.configMap(from.ConfigMapKeyRef.Name)[from.ConfigMapKeyRef.Key])
	}
	switch from.FieldRef.FieldPath {
	case "metadata.name":
		return p.register()
	case "metadata.namespace":
		return p.namespace
	case "spec.serviceAccountName":
		return p.Spec.ServiceAccountName
	}
	p.tb.Fatalf("the field %s cannot be resolved", from.FieldRef.FieldPath)
	return ""
}

// register puts the Pod on the API server, for a sidecar that reads it, and returns its name.
// The paths in its variables lead where the sidecar's own mounts do, and no scheduler takes it.
func (p *Pod) register() string {
	p.tb.Helper()
	if p.name != "" {
		return p.name
	}
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{GenerateName: "replica-"}, Spec: *p.Spec.DeepCopy()}
	pod.Spec.SchedulerName = "none"
	paths := p.paths(p.ContainerSpec("motley"), "=")
	for _, c := range pod.Spec.Containers {
		for i := range c.Env {
			c.Env[i].Value = strings.TrimPrefix(paths.Replace("="+c.Env[i].Value), "=")
		}
	}
	pod, err := p.cluster.Client.CoreV1().Pods(p.namespace).Create(p.tb.Context(), pod, metav1.CreateOptions{})
	if err != nil {
		p.tb.Fatal(err)
	}
	p.name = pod.Name
	return p.name
}

func (p *Pod) secret(name string) map[string][]byte {
	p.tb.Helper()
	secret, err := p.cluster.Client.CoreV1().Secrets(p.namespace).Get(p.tb.Context(), name, metav1.GetOptions{})
	if err != nil {
		p.tb.Fatal(err)
	}
	return secret.Data
}

func (p *Pod) configMap(name string) map[string][]byte {
	p.tb.Helper()
	configMap, err := p.cluster.Client.CoreV1().ConfigMaps(p.namespace).Get(p.tb.Context(), name, metav1.GetOptions{})
	if err != nil {
		p.tb.Fatal(err)
	}
	files := map[string][]byte{}
	for key, value := range configMap.Data {
		files[key] = []byte(value)
	}
	return files
}

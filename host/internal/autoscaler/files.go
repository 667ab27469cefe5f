package autoscaler

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/clientcmd"
)

// copyFile returns where a file of the container lies below the root. Nothing lies there unless a Secret or ConfigMap holds the file.
// So a Deployment can never name a file of this machine.
func (r *reader) copyFile(ctx context.Context, file string) (string, error) {
	file = path.Clean("/" + file)
	local := filepath.Join(r.root, filepath.FromSlash(file))
	content, found, err := r.readFile(ctx, file)
	if !found {
		return local, err
	}
	if bytes.Contains(content, []byte("credential_process")) {
		return "", fmt.Errorf("%s names a command, which is not run on this machine", file)
	}
	if err := os.MkdirAll(filepath.Dir(local), 0o700); err != nil {
		return "", err
	}
	return local, os.WriteFile(local, content, 0o600)
}

// copyKubeconfig is copyFile for a file that could name commands and further files.
func (r *reader) copyKubeconfig(ctx context.Context, file string) (string, error) {
	const fix = "pass --cloud-config with a kubeconfig of your own for the management cluster"
	local, err := r.copyFile(ctx, file)
	if err != nil {
		return "", err
	}
	config, err := clientcmd.LoadFromFile(local)
	if err != nil {
		return "", fmt.Errorf("no Secret or ConfigMap of the pod holds a kubeconfig at %s; %s", file, fix)
	}
	for _, user := range config.AuthInfos {
		if user.Exec != nil || user.AuthProvider != nil || user.TokenFile+user.ClientKey+user.ClientCertificate != "" {
			return "", fmt.Errorf("%s names a command or a file of the pod; %s", file, fix)
		}
	}
	return local, nil
}

// mountOf returns the innermost mount that has the file. It has no name if there is none.
func (r *reader) mountOf(file string) (mount corev1.VolumeMount) {
	for _, m := range r.container.VolumeMounts {
		if within(file, m.MountPath) && len(m.MountPath) > len(mount.MountPath) {
			mount = m
		}
	}
	return mount
}

func (r *reader) readFile(ctx context.Context, file string) (content []byte, found bool, _ error) {
	mount := r.mountOf(file)
	volume := r.deployment.Volume(mount.Name)
	if volume == nil {
		return nil, false, nil
	}
	inVolume := strings.TrimPrefix(path.Join("/", mount.SubPath, strings.TrimPrefix(file, path.Clean(mount.MountPath))), "/")
	for _, source := range sourcesOf(volume) {
		key := source.keyOf(inVolume)
		if key == "" {
			continue
		}
		data, err := r.read(ctx, source.object)
		if err != nil {
			return nil, false, err
		}
		// Of two sources with one file, the later counts.
		if value, has := data[key]; has {
			content, found = value, true
		}
	}
	return content, found, nil
}

// volumeSource is a Secret or ConfigMap in a volume.
type volumeSource struct {
	object
	items []corev1.KeyToPath
}

func sourcesOf(v *corev1.Volume) (sources []volumeSource) {
	if s := v.Secret; s != nil {
		sources = append(sources, volumeSource{object{secretKind, s.SecretName, s.Optional}, s.Items})
	}
	if c := v.ConfigMap; c != nil {
		sources = append(sources, volumeSource{object{configMapKind, c.Name, c.Optional}, c.Items})
	}
	if v.Projected == nil {
		return sources
	}
	for _, projection := range v.Projected.Sources {
		if s := projection.Secret; s != nil {
			sources = append(sources, volumeSource{object{secretKind, s.Name, s.Optional}, s.Items})
		}
		if c := projection.ConfigMap; c != nil {
			sources = append(sources, volumeSource{object{configMapKind, c.Name, c.Optional}, c.Items})
		}
	}
	return sources
}

// keyOf returns the key that would fill a file of the volume, or nothing.
func (s volumeSource) keyOf(file string) string {
	if len(s.items) == 0 {
		return file
	}
	for _, item := range s.items {
		if path.Clean(item.Path) == file {
			return item.Key
		}
	}
	return ""
}

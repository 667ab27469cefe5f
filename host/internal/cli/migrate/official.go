package migrate

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/motley/motley/host/internal/autoscaler"
)

// officialValues are values of CA's own chart. Helm merges maps with the operator's values and replaces lists, so these are maps where the chart allows.
type officialValues struct {
	ExtraArgs          map[string]string       `json:"extraArgs"`
	ExtraVolumeSecrets map[string]secretVolume `json:"extraVolumeSecrets"`
	PodAnnotations     map[string]string       `json:"podAnnotations"`
	InitContainers     []corev1.Container      `json:"initContainers"`
	ExtraVolumes       []corev1.Volume         `json:"extraVolumes"`
	ExtraVolumeMounts  []corev1.VolumeMount    `json:"extraVolumeMounts,omitempty"`
	ExtraObjects       []resource              `json:"extraObjects"`
}

type secretVolume struct {
	Name      string `json:"name"`
	MountPath string `json:"mountPath"`
}

func (m Migration) toOfficialChart() (Output, error) {
	d := m.Deployment
	if setUp := d.SetUp(); setUp != autoscaler.OfficialChart && setUp != autoscaler.HcloudK8s {
		return Output{}, fmt.Errorf("the official chart did not write the Deployment %s; leave --to out, for a patch", d)
	}
	values, err := m.officialValues()
	if err != nil {
		return Output{}, err
	}
	encoded, err := yaml.Marshal(values)
	if err != nil {
		return Output{}, err
	}
	notes := m.notes()
	lists := "initContainers, extraVolumes or extraObjects"
	if values.ExtraVolumeMounts != nil {
		lists = "extraVolumeMounts, " + lists
	}
	notes = append(notes, "Helm replaces lists. If your values set "+lists+", join them with these.")
	if d.Sidecar() != nil && m.checkPatchable() == nil {
		notes = append(notes, "The patch has made these objects already, so `helm upgrade` needs --take-ownership. The way back then ends with `motley migrate --undo | sh`.")
	}
	s := &script{}
	s.comment(fmt.Sprintf("Values that add Motley to the official chart's Deployment %s.", d))
	s.comment(notes...)
	if d.SetUp() == autoscaler.HcloudK8s {
		s.comment("Save them as motley-values.yaml, and give the module:")
		s.suggest(`cluster_autoscaler_helm_values = yamldecode(file("motley-values.yaml"))`)
		s.comment("The way back, also after later rollouts, is to take that out again.")
	} else {
		release := cmp.Or(d.Annotations["meta.helm.sh/release-name"], d.Labels["app.kubernetes.io/instance"])
		upgrade := m.command("helm", "upgrade", release, "autoscaler/cluster-autoscaler", "--version", strings.TrimPrefix(d.Labels["helm.sh/chart"], "cluster-autoscaler-"))
		s.comment("Save them as motley-values.yaml, and pass them after your own values:")
		s.suggest(upgrade + " --values values.yaml --values motley-values.yaml")
		s.comment("The way back, also after later rollouts, is the same command without them.")
	}
	return Output{YAML: s.String() + string(encoded), Notes: notes}, nil
}

func (m Migration) officialValues() (v officialValues, err error) {
	d := m.Deployment
	// What earlier values have added must be in these too.
	a := m.additions(slices.DeleteFunc(d.Flags(), func(flag autoscaler.Flag) bool { return slices.Contains(autoscaler.Recommended(), flag) }))
	for _, variable := range a.sidecar.Env {
		if mayBeSecret(variable) {
			return v, fmt.Errorf("the variable %s of Motley's container is a literal that may be a secret, and values would show it; take it from a Secret first", variable.Name)
		}
	}
	v = officialValues{
		ExtraArgs: map[string]string{}, InitContainers: []corev1.Container{a.sidecar},
		PodAnnotations: map[string]string{evictableAnnotation: m.evictable(a.volumes)},
	}
	for i, flag := range a.flags {
		// The chart drops a key's end from its first underscore, which is how a flag is repeated.
		if len(a.flags.All(flag.Name)) > 1 {
			flag.Name = fmt.Sprintf("%s_motley%d", flag.Name, i)
		}
		v.ExtraArgs[flag.Name] = flag.Value
	}
	for _, mount := range a.mounts {
		if mount.Name == addressVolume {
			v.ExtraVolumeSecrets = map[string]secretVolume{addressVolume: {Name: addressVolume, MountPath: mount.MountPath}}
		} else {
			v.ExtraVolumeMounts = append(v.ExtraVolumeMounts, mount)
		}
	}
	v.ExtraVolumes = slices.DeleteFunc(a.volumes, func(volume corev1.Volume) bool { return volume.Name == addressVolume })
	v.ExtraObjects, err = m.resources()
	return v, err
}

package migrate

import (
	"encoding/json"
	"fmt"

	"sigs.k8s.io/yaml"

	"github.com/motley/motley/deploy"
	"github.com/motley/motley/host/internal/autoscaler"
)

// removal takes an item out of a list, in a strategic merge patch.
type removal struct {
	Name      string `json:"name,omitempty"`
	MountPath string `json:"mountPath,omitempty"`
	Directive string `json:"$patch"`
}

const remove = "delete"

type containerUndo struct {
	Name string `json:"name"`
	// Args is null for a container that had none.
	Args         []string  `json:"args"`
	VolumeMounts []removal `json:"volumeMounts"`
}

// undoPatch names only what Motley brought, so it holds whatever else has changed since. `kubectl rollout undo` would not.
type undoPatch struct {
	Spec struct {
		Template struct {
			Metadata struct {
				Annotations map[string]*string `json:"annotations"`
			} `json:"metadata"`
			Spec struct {
				InitContainers []removal       `json:"initContainers"`
				Containers     []containerUndo `json:"containers"`
				Volumes        []removal       `json:"volumes"`
			} `json:"spec"`
		} `json:"template"`
	} `json:"spec"`
}

func (m Migration) undoPatch() (patch undoPatch) {
	template := &patch.Spec.Template
	template.Metadata.Annotations = map[string]*string{evictableAnnotation: nil}
	if others := m.evictable(nil); others != "" {
		template.Metadata.Annotations[evictableAnnotation] = &others
	}
	ca := containerUndo{Name: m.Deployment.Autoscaler().Name}
	if args := m.ownArgs(); len(args) > 0 {
		ca.Args = args
	}
	ca.VolumeMounts = []removal{{MountPath: deploy.Pod().Containers[0].VolumeMounts[0].MountPath, Directive: remove}}
	template.Spec.Volumes = []removal{{Name: addressVolume, Directive: remove}, {Name: cacheVolume, Directive: remove}}
	if m.Deployment.Pod().HostNetwork || m.Deployment.Volume(socketVolume) != nil {
		ca.VolumeMounts = append(ca.VolumeMounts, removal{MountPath: socketFolder, Directive: remove})
		template.Spec.Volumes = append(template.Spec.Volumes, removal{Name: socketVolume, Directive: remove})
	}
	template.Spec.InitContainers = []removal{{Name: autoscaler.SidecarName, Directive: remove}}
	template.Spec.Containers = []containerUndo{ca}
	return patch
}

// wayBack is the comments that say how to undo the patch.
func (m Migration) wayBack() (string, error) {
	s := &script{}
	s.step("The way back, also after later rollouts:")
	s.suggest(m.command("motley", "migrate", "--undo", "--deployment", m.Deployment.Name) + " | sh")
	// Otherwise the command would bring back today's args.
	if len(m.ownArgs()) == 0 {
		patch, err := json.Marshal(m.undoPatch())
		if err != nil {
			return "", err
		}
		s.comment("Or with kubectl alone, as long as Cluster Autoscaler's own flags are all in its command:")
		s.suggest(m.kubectl("patch", m.object(), "--patch", string(patch)))
	}
	return s.String(), nil
}

// Undo returns what takes the patch out of the Deployment as it is now.
func (m Migration) Undo() (Output, error) {
	d := m.Deployment
	switch {
	case d.Sidecar() == nil:
		return Output{}, fmt.Errorf("the Deployment %s has no Motley in it, so there is nothing to undo", d)
	case d.Flags().InTree() == "":
		return Output{}, fmt.Errorf("the Deployment %s names no in-tree provider to go back to; if it is Motley's chart, uninstall that and scale your earlier Deployment up", d)
	}
	if err := m.checkPatchable(); err != nil {
		return Output{}, err
	}
	patch, err := yaml.Marshal(m.undoPatch())
	if err != nil {
		return Output{}, err
	}
	all, err := m.resources()
	if err != nil {
		return Output{}, err
	}
	var notes []string
	if own := autoscaler.FlagsOf(d.Sidecar()).Groups(); len(own.Nodes)+len(own.Discovery) > 0 {
		notes = append(notes, "Motley's container has group flags of its own. The in-tree provider goes by Cluster Autoscaler's alone, so compare the two first.")
	}
	s := newScript(fmt.Sprintf("Takes Motley out of the Deployment %s, which then runs the in-tree %s provider.", d, d.Flags().InTree()), notes)
	s.runOn(m.kubectl("patch", m.object(), "--patch-file", "/dev/stdin"), string(patch))
	s.step("The old pod needs these until it has stopped. Delete them afterwards, and with them Motley's ledger:")
	s.suggest(m.kubectl(append([]string{"delete"}, names(all)...)...))
	return Output{Script: s.String(), YAML: string(patch), Notes: notes}, nil
}

package source

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	typedv1 "k8s.io/client-go/kubernetes/typed/core/v1"
)

// A kept revision lacks PluginLabel, so no Motley watches it or takes it for a second module.
const (
	// RevisionOfLabel marks the ConfigMaps of a kept revision, and its value is the plugin's name.
	RevisionOfLabel = "motley/revision-of"
	// RevisionLabel holds the revision's number. A higher one is newer.
	RevisionLabel = "motley/revision"
)

// Revision is the files of one ConfigMap and its parts. Either file may be empty.
type Revision struct {
	ModuleFile       string
	Module, Manifest []byte
	// Signatures are the module's, as cosign wrote them.
	Signatures [][]byte
}

// Equal reports whether both have the same files.
func (r Revision) Equal(other Revision) bool {
	return r.ModuleFile == other.ModuleFile && bytes.Equal(r.Module, other.Module) && bytes.Equal(r.Manifest, other.Manifest) &&
		slices.EqualFunc(r.Signatures, other.Signatures, bytes.Equal)
}

// ReadRevision takes a revision out of its ConfigMap. Its parts, if it has any, must be among others.
func ReadRevision(head *corev1.ConfigMap, others []*corev1.ConfigMap) (r Revision, err error) {
	var d delivery
	d.addConfigMap(head, others)
	if d.module != nil {
		r.ModuleFile, r.Module, r.Signatures = d.module.Name, d.module.Bytes(), d.module.evidence.Blobs
	}
	if d.manifest != nil {
		r.Manifest = d.manifest.Bytes()
	}
	return r, d.err
}

// Kept is a copy of a revision that `motley plugin push` has put aside. One without files stands for a time when the plugin had no ConfigMap.
type Kept struct {
	Revision
	Number int
	KeptAt time.Time
	// ConfigMap is the name of the one that is no part.
	ConfigMap string
}

// ToKeptConfigMaps lays a kept revision out, with its parts first.
func ToKeptConfigMaps(namespace, plugin string, number int, r Revision) []*corev1.ConfigMap {
	configMaps := ToConfigMaps(namespace, fmt.Sprintf("%s-revision-%d", plugin, number), r.ModuleFile, r.Module, r.Manifest, r.Signatures...)
	for _, cm := range configMaps {
		cm.Labels = map[string]string{RevisionOfLabel: plugin, RevisionLabel: strconv.Itoa(number)}
		cm.Immutable = new(true)
	}
	return configMaps
}

// ListConfigMaps returns the ConfigMaps that have a label's value and may hold plugins.
func ListConfigMaps(ctx context.Context, client typedv1.ConfigMapInterface, label, value string) ([]*corev1.ConfigMap, error) {
	list, err := client.List(ctx, metav1.ListOptions{LabelSelector: label + "=" + value})
	if err != nil {
		return nil, err
	}
	var configMaps []*corev1.ConfigMap
	for i := range list.Items {
		if !IsReserved(list.Items[i].Name) {
			configMaps = append(configMaps, &list.Items[i])
		}
	}
	return configMaps, nil
}

// ReadKept returns the revisions that are whole in one plugin's ConfigMaps with RevisionOfLabel, newest first.
func ReadKept(configMaps []*corev1.ConfigMap) []Kept {
	var all []Kept
	for _, cm := range configMaps {
		number, err := strconv.Atoi(cm.Labels[RevisionLabel])
		if err != nil || cm.Annotations[PartOfAnnotation] != "" {
			continue
		}
		if r, err := ReadRevision(cm, configMaps); err == nil || len(Contents(cm)) == 0 {
			all = append(all, Kept{Revision: r, Number: number, KeptAt: cm.CreationTimestamp.Time, ConfigMap: cm.Name})
		}
	}
	slices.SortFunc(all, func(a, b Kept) int { return cmp.Compare(b.Number, a.Number) })
	return all
}

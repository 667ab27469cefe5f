package push

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/motley/motley/host/internal/pack"
	"github.com/motley/motley/host/internal/source"
)

const fieldManager = "motley-push"

// write makes wanted the plugin's ConfigMaps, server-side, and returns the last one as stored. It
// fails if existing has changed since it was read, so that it never undoes what someone else has written.
func (d *Delivery) write(ctx context.Context, plugin string, existing *corev1.ConfigMap, wanted []*corev1.ConfigMap) (head *corev1.ConfigMap, err error) {
	for i, configMap := range wanted {
		if i == len(wanted)-1 {
			head, err = d.applyHead(ctx, existing, configMap)
		} else {
			_, err = d.apply(ctx, configMap)
		}
		if err != nil {
			return nil, fmt.Errorf("applying the ConfigMap %s: %w", configMap.Name, err)
		}
	}
	if len(wanted) == 0 {
		unchanged := metav1.DeleteOptions{Preconditions: &metav1.Preconditions{ResourceVersion: &existing.ResourceVersion}}
		if err := d.ConfigMaps.Delete(ctx, existing.Name, unchanged); err != nil {
			return nil, fmt.Errorf("deleting the ConfigMap %s: %w", existing.Name, err)
		}
	}
	if len(wanted) == 1 && (source.IsSplit(head) || !hasModule(head) && !hasModule(existing)) {
		return head, nil // Only its manifest is new.
	}
	return head, d.deleteOldParts(ctx, plugin, wanted)
}

func (d *Delivery) applyHead(ctx context.Context, existing, wanted *corev1.ConfigMap) (*corev1.ConfigMap, error) {
	// Even an unchanged plugin gets a new resource version, so that its verdict cannot be an old one.
	wanted.Annotations = map[string]string{"motley/pushed-at": time.Now().UTC().Format(time.RFC3339Nano)}
	if existing != nil {
		tidied, err := d.dropStaleKeys(ctx, existing, wanted)
		if err != nil {
			return nil, err
		}
		wanted.ResourceVersion = tidied.ResourceVersion
	}
	return d.apply(ctx, wanted)
}

func (d *Delivery) apply(ctx context.Context, configMap *corev1.ConfigMap) (*corev1.ConfigMap, error) {
	body, err := json.Marshal(configMap)
	if err != nil {
		return nil, err
	}
	return d.ConfigMaps.Patch(ctx, configMap.Name, types.ApplyPatchType, body, metav1.PatchOptions{FieldManager: fieldManager, Force: new(true)})
}

func hasModule(configMap *corev1.ConfigMap) bool {
	return configMap != nil && slices.ContainsFunc(keys(configMap), source.IsModuleKey)
}

func keys(configMap *corev1.ConfigMap) []string {
	return slices.Sorted(maps.Keys(source.Contents(configMap)))
}

// over lays the plugin out with what it keeps of an existing ConfigMap, which may be nil.
func (p *Plugin) over(existing *corev1.ConfigMap, namespace string) []*corev1.ConfigMap {
	if existing == nil {
		return p.ConfigMaps(namespace)
	}
	merged := *p
	// An image takes the module's place.
	moduleStays := p.module == nil && p.image == ""
	if moduleStays {
		merged.signatures = source.Signatures(existing)
	}
	for key, data := range source.Contents(existing) {
		if _, isManifest := source.ManifestName(key); isManifest && p.ManifestPath == "" {
			merged.manifest = data
		} else if _, _, whole := pack.Split(key); whole && moduleStays {
			merged.moduleFile, merged.module = key, data
		}
	}
	wanted := merged.ConfigMaps(namespace)
	for key, index := range existing.Data {
		if source.IsModuleKey(key) && moduleStays && merged.module == nil {
			wanted[len(wanted)-1].Data[key] = index
		}
	}
	return wanted
}

// dropStaleKeys swaps the contents in one step where keys must go. An apply
// cannot remove what another client wrote, such as a module packed another way.
func (d *Delivery) dropStaleKeys(ctx context.Context, existing, wanted *corev1.ConfigMap) (*corev1.ConfigMap, error) {
	updated := existing.DeepCopy()
	ours := func(key string) bool {
		_, isManifest := source.ManifestName(key)
		return isManifest || source.IsModuleKey(key) || source.IsSignatureKey(key)
	}
	stale := false
	for _, key := range slices.DeleteFunc(keys(existing), func(key string) bool { return !ours(key) }) {
		stays := hasKey(existing.Data, key) && hasKey(wanted.Data, key) || hasKey(existing.BinaryData, key) && hasKey(wanted.BinaryData, key)
		stale = stale || !stays
		delete(updated.Data, key)
		delete(updated.BinaryData, key)
	}
	if !stale {
		return existing, nil
	}
	updated.Data, updated.BinaryData = union(updated.Data, wanted.Data), union(updated.BinaryData, wanted.BinaryData)
	return d.ConfigMaps.Update(ctx, updated, metav1.UpdateOptions{FieldManager: fieldManager})
}

func hasKey[V any](m map[string]V, key string) bool {
	_, ok := m[key]
	return ok
}

func union[V any](a, b map[string]V) map[string]V {
	both := maps.Clone(b)
	maps.Copy(both, a)
	return both
}

func (d *Delivery) deleteOldParts(ctx context.Context, plugin string, wanted []*corev1.ConfigMap) error {
	all, err := source.ListConfigMaps(ctx, d.ConfigMaps, source.PluginLabel, plugin)
	if err != nil {
		return fmt.Errorf("looking for old parts: %w", err)
	}
	for _, old := range all {
		inUse := slices.ContainsFunc(wanted, func(configMap *corev1.ConfigMap) bool { return configMap.Name == old.Name })
		if inUse || old.Annotations[source.PartOfAnnotation] == "" {
			continue
		}
		if err := d.ConfigMaps.Delete(ctx, old.Name, metav1.DeleteOptions{}); err != nil && !apierrors.IsNotFound(err) {
			return fmt.Errorf("deleting the old part %s: %w", old.Name, err)
		}
	}
	return nil
}

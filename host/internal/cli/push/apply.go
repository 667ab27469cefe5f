package push

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	typedv1 "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/motley/motley/host/internal/loader"
	"github.com/motley/motley/host/internal/pack"
	"github.com/motley/motley/host/internal/source"
	"github.com/motley/motley/host/internal/status"
)

const (
	fieldManager = "motley-push"
	pollEvery    = 200 * time.Millisecond
)

// Apply writes the plugin server-side, and returns its ConfigMaps as stored. Of the
// module and the manifest, one that is not being pushed stays as it is in the cluster.
func (p *Plugin) Apply(ctx context.Context, client typedv1.ConfigMapInterface, namespace string) ([]*corev1.ConfigMap, error) {
	wanted := p.ConfigMaps(namespace)
	existing, err := client.Get(ctx, wanted[len(wanted)-1].Name, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err):
		existing = nil
	case err != nil:
		return nil, err
	case !p.owns(existing):
		return nil, fmt.Errorf("the ConfigMap %s exists and is not this plugin's; choose another --name", existing.Name)
	default:
		wanted = p.over(existing)
	}

	// Even an unchanged plugin gets a new resource version, so that its verdict cannot be an old one.
	wanted[len(wanted)-1].Annotations = map[string]string{"motley/pushed-at": time.Now().UTC().Format(time.RFC3339Nano)}

	stored := make([]*corev1.ConfigMap, len(wanted))
	for i, configMap := range wanted {
		if existing != nil && configMap.Name == existing.Name {
			if err := dropStaleKeys(ctx, client, existing, configMap); err != nil {
				return nil, err
			}
		}
		body, err := json.Marshal(configMap)
		if err != nil {
			return nil, err
		}
		options := metav1.PatchOptions{FieldManager: fieldManager, Force: new(true)}
		if stored[i], err = client.Patch(ctx, configMap.Name, types.ApplyPatchType, body, options); err != nil {
			return nil, fmt.Errorf("applying the ConfigMap %s: %w", configMap.Name, err)
		}
	}
	if p.module == nil {
		return stored, nil
	}
	return stored, p.deleteOldParts(ctx, client, stored)
}

// owns also takes a ConfigMap that holds a module and has not been labelled yet.
func (p *Plugin) owns(configMap *corev1.ConfigMap) bool {
	label, labelled := configMap.Labels[source.PluginLabel]
	return strings.EqualFold(label, p.Name) || (!labelled && slices.ContainsFunc(keys(configMap), source.IsModuleKey))
}

func keys(configMap *corev1.ConfigMap) []string {
	return slices.Sorted(maps.Keys(source.Contents(configMap)))
}

// over lays the plugin out with what it keeps of an existing ConfigMap.
func (p *Plugin) over(existing *corev1.ConfigMap) []*corev1.ConfigMap {
	merged := *p
	for key, data := range source.Contents(existing) {
		if _, isManifest := source.ManifestName(key); isManifest && p.ManifestPath == "" {
			merged.manifest = data
		} else if _, _, whole := pack.Split(key); whole && p.module == nil {
			merged.moduleFile, merged.module = key, data
		}
	}
	wanted := merged.ConfigMaps(existing.Namespace)
	for key, index := range existing.Data {
		if source.IsModuleKey(key) && merged.module == nil {
			wanted[len(wanted)-1].Data[key] = index
		}
	}
	return wanted
}

// dropStaleKeys swaps the contents in one step where keys must go. An apply
// cannot remove what another client wrote, such as a module packed another way.
func dropStaleKeys(ctx context.Context, client typedv1.ConfigMapInterface, existing, wanted *corev1.ConfigMap) error {
	updated := existing.DeepCopy()
	ours := func(key string) bool {
		_, isManifest := source.ManifestName(key)
		return isManifest || source.IsModuleKey(key)
	}
	stale := false
	for _, key := range slices.DeleteFunc(keys(existing), func(key string) bool { return !ours(key) }) {
		stays := hasKey(existing.Data, key) && hasKey(wanted.Data, key) || hasKey(existing.BinaryData, key) && hasKey(wanted.BinaryData, key)
		stale = stale || !stays
		delete(updated.Data, key)
		delete(updated.BinaryData, key)
	}
	if !stale {
		return nil
	}
	updated.Data, updated.BinaryData = union(updated.Data, wanted.Data), union(updated.BinaryData, wanted.BinaryData)
	_, err := client.Update(ctx, updated, metav1.UpdateOptions{FieldManager: fieldManager})
	return err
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

func (p *Plugin) deleteOldParts(ctx context.Context, client typedv1.ConfigMapInterface, current []*corev1.ConfigMap) error {
	all, err := client.List(ctx, metav1.ListOptions{LabelSelector: source.PluginLabel + "=" + p.Name})
	if err != nil {
		return fmt.Errorf("looking for old parts: %w", err)
	}
	for _, old := range all.Items {
		inUse := slices.ContainsFunc(current, func(configMap *corev1.ConfigMap) bool { return configMap.Name == old.Name })
		if inUse || old.Annotations[source.PartOfAnnotation] == "" {
			continue
		}
		if err := client.Delete(ctx, old.Name, metav1.DeleteOptions{}); err != nil && !apierrors.IsNotFound(err) {
			return fmt.Errorf("deleting the old part %s: %w", old.Name, err)
		}
	}
	return nil
}

// Verdict waits until the running Motley has decided about this version of the plugin's last ConfigMap.
func (p *Plugin) Verdict(ctx context.Context, client typedv1.ConfigMapInterface, head *corev1.ConfigMap) (verdict status.Plugin, report status.Report, err error) {
	why := errors.New("it has not seen the ConfigMap")
	err = wait.PollUntilContextCancel(ctx, pollEvery, true, func(ctx context.Context) (bool, error) {
		latest, err := status.Fetch(ctx, client)
		if err != nil {
			if ctx.Err() == nil {
				why = err
			}
			return false, nil
		}
		for _, candidate := range latest.Plugins {
			if candidate.Name == p.Name && candidate.ConfigMaps[head.Name] == head.ResourceVersion {
				verdict, report, why = candidate, latest, errors.New("it is still loading the plugin")
				return candidate.State != loader.Loading, nil
			}
		}
		return false, nil
	})
	if err != nil {
		return verdict, report, fmt.Errorf("the plugin is applied, but there is no verdict from Motley in the namespace %s: %w", head.Namespace, why)
	}
	return verdict, report, nil
}

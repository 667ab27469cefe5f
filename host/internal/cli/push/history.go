package push

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/motley/motley/host/internal/source"
)

// keptRevisions is the current one and three before it. Each costs etcd as much as the plugin does.
const keptRevisions = 4

// history returns the kept revisions, newest first, and all their ConfigMaps.
func (d *Delivery) history(ctx context.Context, plugin string) ([]source.Kept, []*corev1.ConfigMap, error) {
	configMaps, err := source.ListConfigMaps(ctx, d.ConfigMaps, source.RevisionOfLabel, plugin)
	if err != nil {
		return nil, nil, fmt.Errorf("listing the kept revisions: %w", err)
	}
	return source.ReadKept(configMaps), configMaps, nil
}

// keep makes r the newest kept revision. As with a Deployment, one that comes back gets a new number.
func (d *Delivery) keep(ctx context.Context, plugin string, r source.Revision) error {
	kept, configMaps, err := d.history(ctx, plugin)
	if err != nil || (len(kept) > 0 && kept[0].Equal(r)) {
		return err
	}
	highest := 0
	for _, configMap := range configMaps {
		highest = max(highest, revisionNumber(configMap))
	}
	for _, configMap := range source.ToKeptConfigMaps(d.Namespace, plugin, highest+1, r) {
		if _, err := d.ConfigMaps.Create(ctx, configMap, metav1.CreateOptions{FieldManager: fieldManager}); err != nil {
			return err
		}
	}
	kept = slices.DeleteFunc(kept, func(k source.Kept) bool { return k.Equal(r) })
	kept = kept[:min(len(kept), keptRevisions-1)]
	for _, configMap := range configMaps {
		if slices.ContainsFunc(kept, func(k source.Kept) bool { return k.Number == revisionNumber(configMap) }) {
			continue
		}
		if err := d.ConfigMaps.Delete(ctx, configMap.Name, metav1.DeleteOptions{}); err != nil && !apierrors.IsNotFound(err) {
			return err
		}
	}
	return nil
}

// revisionNumber is 0 for a label that is no number.
func revisionNumber(configMap *corev1.ConfigMap) int {
	number, _ := strconv.Atoi(configMap.Labels[source.RevisionLabel])
	return number
}

package push

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/motley/motley/host/internal/loader"
	"github.com/motley/motley/host/internal/source"
	"github.com/motley/motley/host/internal/status"
)

// current is what the cluster has of a plugin in the ConfigMap that push writes.
type current struct {
	source.Revision
	// head is that ConfigMap, or nil.
	head *corev1.ConfigMap
	// good is set for a state that is worth going back to. Without head, that is one in which another source has the plugin.
	good bool
	// proven is set if Motley has said so. Without its verdict, a state is good for putting back, but must not push proven ones out of the history.
	proven bool
	// verdict is the running Motley's word on the plugin, from whichever source.
	verdict status.Plugin
}

func (d *Delivery) current(ctx context.Context, plugin string) (current, error) {
	name := source.ConfigMapName(plugin)
	if source.IsReserved(name) {
		return current{}, fmt.Errorf("the ConfigMap %s is Motley's or Cluster Autoscaler's own; choose another --name", name)
	}
	// Without a report, nothing is known to be rejected.
	report, _ := status.Fetch(ctx, d.ConfigMaps)
	if report.ConfigMapPluginsOff {
		return current{}, fmt.Errorf("the Motley in the namespace %s runs with --no-configmap-plugins, so it would ignore the plugin; put it in the --plugins directory", d.Namespace)
	}
	var verdict status.Plugin
	if i := slices.IndexFunc(report.Plugins, func(p status.Plugin) bool { return p.Name == plugin }); i >= 0 {
		verdict = report.Plugins[i]
	}
	head, err := d.ConfigMaps.Get(ctx, name, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err):
		good := verdict.ConfigMaps[name] == "" && (verdict.ActiveDigest != "" || verdict.State == loader.Off)
		return current{good: good, proven: good, verdict: verdict}, nil
	case err != nil:
		return current{}, err
	}
	label, labelled := head.Labels[source.PluginLabel]
	// A ConfigMap that holds a module and has not been labelled yet is the plugin's too.
	if !strings.EqualFold(label, plugin) && (labelled || !hasModule(head)) {
		return current{}, fmt.Errorf("the ConfigMap %s exists and is not this plugin's; choose another --name", name)
	}
	var parts []*corev1.ConfigMap
	if labelled && source.IsSplit(head) {
		if parts, err = source.ListConfigMaps(ctx, d.ConfigMaps, source.PluginLabel, label); err != nil {
			return current{}, fmt.Errorf("looking for the module's parts: %w", err)
		}
	}
	revision, broken := source.ReadRevision(head, parts)
	judged := verdict.State != loader.Loading && verdict.ConfigMaps[name] == head.ResourceVersion
	good := labelled && broken == nil && (!judged || verdict.State != loader.Rejected)
	return current{Revision: revision, head: head, good: good, proven: good && judged, verdict: verdict}, nil
}

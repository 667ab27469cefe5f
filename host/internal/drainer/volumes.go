package drainer

import (
	"context"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/storage/volume"

	"github.com/motley/motley/host/internal/replacer"
)

// zoneLabels are how a volume without node affinity names its place, each with the label that a Node has for it today.
var zoneLabels = map[string]string{
	corev1.LabelTopologyZone: corev1.LabelTopologyZone, corev1.LabelFailureDomainBetaZone: corev1.LabelTopologyZone,
	corev1.LabelTopologyRegion: corev1.LabelTopologyRegion, corev1.LabelFailureDomainBetaRegion: corev1.LabelTopologyRegion,
}

// whyVolumesStay says why a volume of the pod cannot follow it, or nothing. A generic ephemeral volume is made anew, so it is no obstacle.
func (d *Drainer) whyVolumesStay(ctx context.Context, pod corev1.Pod, onto *corev1.Node, move replacer.Move) (string, error) {
	for _, v := range pod.Spec.Volumes {
		if v.PersistentVolumeClaim == nil {
			continue
		}
		claim, err := d.client.CoreV1().PersistentVolumeClaims(pod.Namespace).Get(ctx, v.PersistentVolumeClaim.ClaimName, metav1.GetOptions{})
		if err != nil {
			return "", failure("get persistentvolumeclaims", err)
		}
		if claim.Spec.VolumeName == "" {
			return "its claim " + claim.Name + " has no volume yet", nil
		}
		pv, err := d.client.CoreV1().PersistentVolumes().Get(ctx, claim.Spec.VolumeName, metav1.GetOptions{})
		if err != nil {
			return "", failure("get persistentvolumes", err)
		}
		if !reachable(pv, onto) {
			return "the volume of its claim " + claim.Name + " is bound to another zone or Node", nil
		}
		if pv.Spec.CSI == nil || move.Onto == "" {
			continue
		}
		if has, err := d.hasDriver(ctx, move.Onto, pv.Spec.CSI.Driver); !has {
			return "that Node lacks the storage driver " + pv.Spec.CSI.Driver, err
		}
	}
	return "", nil
}

func reachable(pv *corev1.PersistentVolume, onto *corev1.Node) bool {
	for onVolume, onNode := range zoneLabels {
		// A volume that is in several zones has two underscores between them.
		if places, ok := pv.Labels[onVolume]; ok && !slices.Contains(strings.Split(places, "__"), onto.Labels[onNode]) {
			return false
		}
	}
	return volume.CheckNodeAffinity(pv, onto.Labels) == nil
}

func (d *Drainer) hasDriver(ctx context.Context, node, driver string) (bool, error) {
	registered, err := d.client.StorageV1().CSINodes().Get(ctx, node, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return false, nil
	} else if err != nil {
		return false, failure("get csinodes", err)
	}
	return slices.ContainsFunc(registered.Spec.Drivers, func(d storagev1.CSINodeDriver) bool { return d.Name == driver }), nil
}

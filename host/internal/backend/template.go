package backend

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/motley/motley/sdk/abi"
)

const (
	templateName     = "motley-template"
	defaultPods      = "110"
	maxTemplateItems = 256
)

// ParseQuantity would spend minutes on an exponent like 1e999999999.
var plainQuantity = regexp.MustCompile(`^[0-9.]{1,20}([a-zA-Z]{0,2}|[eE][0-9]{1,2})$`)

// BlankNode is a template that fits no pod.
func BlankNode() *corev1.Node {
	none := corev1.ResourceList{corev1.ResourceCPU: {}, corev1.ResourceMemory: {}, corev1.ResourcePods: {}}
	node := &corev1.Node{Status: corev1.NodeStatus{
		Capacity:    none,
		Allocatable: maps.Clone(none),
		Conditions:  []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}},
	}}
	node.Name = templateName
	node.Labels = map[string]string{corev1.LabelHostname: templateName, corev1.LabelOSStable: "linux", corev1.LabelArchStable: "amd64"}
	return node
}

func templateNode(t *abi.Template) (*corev1.Node, error) {
	if len(t.Capacity)+len(t.Allocatable)+len(t.Labels)+len(t.Taints) > maxTemplateItems {
		return nil, fmt.Errorf("it has more than %d resources, labels and taints", maxTemplateItems)
	}
	if t.Capacity["cpu"] == "" || t.Capacity["memory"] == "" {
		return nil, errors.New("capacity needs cpu and memory")
	}
	node := BlankNode()
	node.Status.Capacity[corev1.ResourcePods] = resource.MustParse(defaultPods)
	if err := addResources(node.Status.Capacity, t.Capacity); err != nil {
		return nil, fmt.Errorf("capacity: %w", err)
	}
	node.Status.Allocatable = node.Status.Capacity.DeepCopy()
	if err := addResources(node.Status.Allocatable, t.Allocatable); err != nil {
		return nil, fmt.Errorf("allocatable: %w", err)
	}
	for _, key := range slices.Sorted(maps.Keys(t.Labels)) {
		if err := checkLabel(key, t.Labels[key]); err != nil {
			return nil, fmt.Errorf("label %w", err)
		}
		node.Labels[key] = t.Labels[key]
	}
	for _, taint := range t.Taints {
		if err := checkLabel(taint.Key, taint.Value); err != nil {
			return nil, fmt.Errorf("taint %w", err)
		}
		effect := corev1.TaintEffect(taint.Effect)
		if effect != corev1.TaintEffectNoSchedule && effect != corev1.TaintEffectPreferNoSchedule && effect != corev1.TaintEffectNoExecute {
			return nil, fmt.Errorf("taint %s: the effect %.40q is not NoSchedule, PreferNoSchedule or NoExecute", taint.Key, taint.Effect)
		}
		node.Spec.Taints = append(node.Spec.Taints, corev1.Taint{Key: taint.Key, Value: taint.Value, Effect: effect})
	}
	return node, nil
}

func addResources(list corev1.ResourceList, quantities map[string]string) error {
	for _, name := range slices.Sorted(maps.Keys(quantities)) {
		if err := checkLabel(name, ""); err != nil {
			return fmt.Errorf("resource %w", err)
		}
		text := quantities[name]
		if plainQuantity.MatchString(text) {
			if quantity, err := resource.ParseQuantity(text); err == nil {
				list[corev1.ResourceName(name)] = quantity
				continue
			}
		}
		return fmt.Errorf("%s: %.40q is not a quantity such as 2, 500m or 4Gi", name, text)
	}
	return nil
}

func checkLabel(key, value string) error {
	if len(validation.IsQualifiedName(key)) > 0 {
		return fmt.Errorf("%.80q is not a valid Kubernetes name", key)
	}
	if len(validation.IsValidLabelValue(value)) > 0 {
		return fmt.Errorf("%s: %.80q is not a valid Kubernetes label value", key, value)
	}
	return nil
}

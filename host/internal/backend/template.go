package backend

import (
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strings"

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

// gpuResources are those that Cluster Autoscaler takes for GPUs.
var gpuResources = []corev1.ResourceName{"nvidia.com/gpu", "amd.com/gpu", "gpu.intel.com/xe", "habana.ai/gaudi", "microsoft.com/directx"}

// HasGPUs reports whether a node with these resources offers any.
func HasGPUs(resources corev1.ResourceList) bool {
	return slices.ContainsFunc(gpuResources, func(name corev1.ResourceName) bool { return !resources.Name(name, resource.DecimalSI).IsZero() })
}

// HighestPrice is beyond a machine's in any currency. It keeps every sum of prices finite.
const HighestPrice = 1e12

// dropInvalid takes out of g's template, options and price what Kubernetes or Cluster Autoscaler would not take. It changes nothing that g points to.
func dropInvalid(g *abi.Group, dropped *Dropped) {
	switch {
	case g.HourlyPrice < 0:
		dropped.add("hourlyPrice", "%v is negative", g.HourlyPrice)
		g.HourlyPrice = 0
	case math.IsNaN(g.HourlyPrice) || g.HourlyPrice > HighestPrice:
		dropped.add("hourlyPrice", "%v is no machine's price", g.HourlyPrice)
		g.HourlyPrice = 0
	}
	if g.Options != nil {
		g.Options = validOptions(*g.Options, dropped)
	}
	switch t := g.Template; {
	case t == nil:
	case len(t.Capacity)+len(t.Allocatable)+len(t.Labels)+len(t.Taints) > maxTemplateItems:
		dropped.add("template", "it has more than %d resources, labels and taints", maxTemplateItems)
		g.Template = nil
	default:
		g.Template = &abi.Template{
			Capacity:    validEntries(t.Capacity, "template.capacity", checkResource, dropped),
			Allocatable: validEntries(t.Allocatable, "template.allocatable", checkResource, dropped),
			Labels:      validEntries(t.Labels, "template.labels", checkLabel, dropped),
			Taints:      validTaints(t.Taints, dropped),

			OptionalLabels: t.OptionalLabels, Partial: t.Partial,
		}
	}
}

func validEntries(entries map[string]string, where string, check func(key, value string) error, dropped *Dropped) map[string]string {
	valid := make(map[string]string, len(entries))
	for _, key := range slices.Sorted(maps.Keys(entries)) {
		value := strings.TrimSpace(entries[key])
		if err := check(key, value); err != nil {
			dropped.add(where+"."+key, "%v", err)
			continue
		}
		valid[key] = value
	}
	return valid
}

func validTaints(taints []abi.Taint, dropped *Dropped) (valid []abi.Taint) {
	effects := []string{string(corev1.TaintEffectNoSchedule), string(corev1.TaintEffectPreferNoSchedule), string(corev1.TaintEffectNoExecute)}
	for _, taint := range taints {
		i := slices.IndexFunc(effects, func(effect string) bool { return strings.EqualFold(effect, taint.Effect) })
		switch err := checkLabel(taint.Key, taint.Value); {
		case err != nil:
			dropped.add("template.taints."+taint.Key, "%v", err)
		case i < 0:
			dropped.add("template.taints."+taint.Key, "the effect %.40q is not NoSchedule, PreferNoSchedule or NoExecute", taint.Effect)
		default:
			taint.Effect = effects[i]
			valid = append(valid, taint)
		}
	}
	return valid
}

func incomplete(t *abi.Template) bool {
	return t != nil && (t.Capacity["cpu"] == "" || t.Capacity["memory"] == "")
}

// templateNode takes a template that dropInvalid has seen.
func templateNode(t *abi.Template) *corev1.Node {
	node := BlankNode()
	node.Status.Capacity[corev1.ResourcePods] = resource.MustParse(defaultPods)
	addResources(node.Status.Capacity, t.Capacity)
	node.Status.Allocatable = node.Status.Capacity.DeepCopy()
	addResources(node.Status.Allocatable, t.Allocatable)
	maps.Copy(node.Labels, t.Labels)
	for _, taint := range t.Taints {
		node.Spec.Taints = append(node.Spec.Taints, corev1.Taint{Key: taint.Key, Value: taint.Value, Effect: corev1.TaintEffect(taint.Effect)})
	}
	return node
}

func addResources(list corev1.ResourceList, quantities map[string]string) {
	for name, text := range quantities {
		list[corev1.ResourceName(name)] = resource.MustParse(text)
	}
}

func checkResource(name, text string) error {
	if plainQuantity.MatchString(text) {
		if _, err := resource.ParseQuantity(text); err == nil {
			return checkLabel(name, "")
		}
	}
	return fmt.Errorf("%.40q is not a quantity such as 2, 500m or 4Gi", text)
}

func checkLabel(key, value string) error {
	if len(validation.IsQualifiedName(key)) > 0 {
		return fmt.Errorf("%.80q is not a valid Kubernetes name", key)
	}
	if len(validation.IsValidLabelValue(value)) > 0 {
		return fmt.Errorf("%.80q is not a valid Kubernetes label value", value)
	}
	return nil
}

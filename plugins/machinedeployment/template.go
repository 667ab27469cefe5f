package main

import (
	"context"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/motley/motley/sdk"
)

const (
	capacityPrefix = "capacity.cluster-autoscaler.kubernetes.io/"
	archLabel      = "kubernetes.io/arch"
)

// addTemplate lets annotations override the Machine template, and that the infrastructure template.
func (p *plugin) addTemplate(ctx context.Context, group *sdk.Group, d *deployment) {
	template := sdk.Template{Capacity: map[string]string{}, Labels: map[string]string{archLabel: p.defaultArch}}
	infrastructure, err := d.infrastructure(ctx)
	maps.Copy(template.Capacity, infrastructure.Capacity)
	maps.Copy(template.Labels, infrastructure.Labels)
	maps.DeleteFunc(template.Labels, func(_, value string) bool { return value == "" })
	d.addMachineSpec(&template)
	d.addAnnotations(&template, group)

	if template.Capacity["cpu"] != "" && template.Capacity["memory"] != "" {
		group.Template = &template
		return
	}
	// With a node to copy, Cluster Autoscaler needs no template.
	if len(d.live()) == 0 {
		group.CannotGrow = &sdk.Problem{
			Cause: "it has no Machine, and the capacity of one is unknown",
			Fix:   "Annotate it with " + capacityPrefix + "cpu and " + capacityPrefix + "memory.",
		}
		if err != nil {
			group.CannotGrow.Cause += ": " + err.Error()
		}
	}
}

// infrastructure returns what Cluster API's infrastructure provider says of the Machines that it would make.
func (d *deployment) infrastructure(ctx context.Context) (found sdk.Template, err error) {
	ref := texts(d.spec.Get("template.spec.infrastructureRef"))
	key := strings.Join([]string{"infrastructure", d.namespace, ref["kind"], ref["name"]}, "/")
	resource := strings.ToLower(ref["kind"]) + "s"
	if ref["name"] == "" || !isName(ref["name"]) || !isName(resource) || sdk.Recall(ctx, key, &found) {
		return found, nil
	}
	group, version, _ := strings.Cut(ref["apiVersion"], "/")
	versions := []string{version}
	if version == "" {
		group = ref["apiGroup"]
		versions, err = versionsOf(ctx, group)
	}
	// Providers share one API group, so its preferred version may lack this kind.
	for _, version := range versions {
		reply, getErr := get(ctx, api{group, version}.path(d.namespace, resource, ref["name"]), "")
		if err = getErr; err == nil {
			status := reply.Get("status")
			found.Capacity, found.Labels = texts(status.Get("capacity")), map[string]string{}
			for label, field := range map[string]string{archLabel: "architecture", "kubernetes.io/os": "operatingSystem"} {
				if value := status.Get("nodeInfo." + field).Str; value != "" {
					found.Labels[label] = value
				}
			}
			sdk.Remember(ctx, key, found, time.Minute)
		}
		if sdk.KindOf(err) != sdk.NotFound {
			break
		}
	}
	return found, err
}

// addMachineSpec adds the labels and taints that the controller puts on each Node.
func (d *deployment) addMachineSpec(template *sdk.Template) {
	machine := d.spec.Get("template")
	for key, value := range texts(machine.Get("metadata.labels")) {
		if d.api.group != kubeOneGroup && reachesNode(key) {
			template.Labels[key] = value
		}
	}
	maps.Copy(template.Labels, texts(machine.Get("spec.metadata.labels")))
	for _, taint := range machine.Get("spec.taints").Array() {
		template.Taints = append(template.Taints, sdk.Taint{Key: taint.Get("key").Str, Value: taint.Get("value").Str, Effect: taint.Get("effect").Str})
	}
}

// reachesNode reports whether Cluster API copies a Machine's label to its Node.
func reachesNode(label string) bool {
	domain, _, _ := strings.Cut(label, "/")
	return domain == "node-role.kubernetes.io" ||
		strings.HasSuffix("."+domain, ".node-restriction.kubernetes.io") || strings.HasSuffix("."+domain, ".node.cluster.x-k8s.io")
}

func (d *deployment) addAnnotations(template *sdk.Template, group *sdk.Group) {
	annotation := func(name string) string { return strings.TrimSpace(d.annotations[capacityPrefix+name]) }
	resources := map[string]string{"cpu": "cpu", "memory": "memory", "ephemeral-disk": "ephemeral-storage", "maxPods": "pods", "gpu-count": annotation("gpu-type")}
	for name, resource := range resources {
		if annotation(name) != "" && resource != "" {
			template.Capacity[resource] = annotation(name)
		}
	}
	if annotation("gpu-count") != "" && annotation("gpu-type") == "" {
		warnOf(group, capacityPrefix+"gpu-count", "the count has no gpu-type to go with")
	}
	for _, pair := range commaList(annotation("labels")) {
		if key, value, ok := strings.Cut(pair, "="); ok {
			template.Labels[strings.TrimSpace(key)] = strings.TrimSpace(value)
		} else {
			warnOf(group, capacityPrefix+"labels", strconv.Quote(pair)+" is not KEY=VALUE")
		}
	}
	for _, text := range commaList(annotation("taints")) {
		taint, err := sdk.ParseTaint(text)
		if err != nil {
			warnOf(group, capacityPrefix+"taints", err.Error())
			continue
		}
		template.Taints = slices.DeleteFunc(template.Taints, func(t sdk.Taint) bool { return t.Key == taint.Key && t.Effect == taint.Effect })
		template.Taints = append(template.Taints, taint)
	}
}

package main

import (
	"context"
	"errors"
	"maps"
	"strconv"
	"strings"

	"github.com/motley/motley/sdk"
)

const templateTags = "k8s.io/cluster-autoscaler/node-template/"

func addTemplate(ctx context.Context, group *sdk.Group, from autoScalingGroup) {
	template := sdk.Template{Capacity: map[string]string{}, Labels: from.placeLabels()}
	hardware, err := from.hardware(ctx)
	if err == nil {
		hardware.describe(&template)
	}
	for _, entry := range from.list("Tags") {
		tag := tag{entry.text("Key"), entry.text("Value")}
		if err := tag.apply(&template, group); err != nil {
			group.Warnings = append(group.Warnings, problem("the tag "+tag.key+" is ignored", err))
		}
	}
	switch {
	case template.Capacity["cpu"] != "" && template.Capacity["memory"] != "":
		group.Template = &template
		if err != nil {
			group.Warnings = append(group.Warnings, problem("the template comes from tags alone", err))
		}
	case from.filled() == 0:
		group.CannotGrow = new(problem("the group cannot grow from zero", err))
	default:
		// Cluster Autoscaler copies a running node instead.
		group.Warnings = append(group.Warnings, problem("the group could not grow from zero", err))
	}
}

func (g autoScalingGroup) placeLabels() map[string]string {
	labels := map[string]string{}
	// arn:PARTITION:autoscaling:REGION:…
	if arn := strings.Split(g.text("AutoScalingGroupARN"), ":"); len(arn) > 3 {
		labels["topology.kubernetes.io/region"] = arn[3]
	}
	if zones := g.texts("AvailabilityZones"); len(zones) > 0 {
		labels["topology.kubernetes.io/zone"] = zones[0]
		labels["topology.ebs.csi.aws.com/zone"] = zones[0]
	}
	return labels
}

func (h hardware) describe(template *sdk.Template) {
	template.Capacity["cpu"] = strconv.Itoa(h.VCPUs)
	template.Capacity["memory"] = strconv.Itoa(h.MemoryMiB) + "Mi"
	for resource, count := range h.GPUs {
		template.Capacity[resource] = strconv.Itoa(count)
	}
	template.Labels["kubernetes.io/arch"] = h.Arch
	template.Labels["node.kubernetes.io/instance-type"] = h.Type
	maps.DeleteFunc(template.Labels, func(_, value string) bool { return value == "" })
}

func (t tag) apply(template *sdk.Template, group *sdk.Group) error {
	path, ok := strings.CutPrefix(t.key, templateTags)
	if !ok {
		return nil
	}
	kind, name, _ := strings.Cut(path, "/")
	value := strings.TrimSpace(t.value)
	switch {
	case name == "":
	case kind == "label":
		template.Labels[name] = value
		return nil
	case kind == "resources" && value == "":
		return errors.New("it has no value")
	case kind == "resources":
		template.Capacity[name] = value
		return nil
	case kind == "taint":
		taint, err := sdk.ParseTaint(name + "=" + value)
		if err == nil {
			template.Taints = append(template.Taints, taint)
		}
		return err
	case kind == "autoscaling-options":
		return group.SetOption(name, value)
	}
	return errors.New("it is none of label/KEY, taint/KEY, resources/NAME and autoscaling-options/NAME")
}

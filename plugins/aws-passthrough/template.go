package main

import (
	"cmp"
	"context"
	"errors"
	"strconv"
	"strings"

	"github.com/motley/motley/sdk"
)

const (
	templateTags = "k8s.io/cluster-autoscaler/node-template/"
	osLabel      = "kubernetes.io/os"
	storage      = "ephemeral-storage"
)

func addTemplate(ctx context.Context, group *sdk.Group, from autoScalingGroup) {
	template := &sdk.Template{Capacity: map[string]string{}, Labels: from.placeLabels()}
	group.Template = template
	spec, specErr := from.launchSpec(ctx)
	image, imageErr := spec.image(ctx)
	hardware, hardwareErr := spec.hardware(ctx, image)
	if !spec.choosesType() {
		hardwareErr, specErr = cmp.Or(specErr, hardwareErr), nil
	}
	managed, managedErr := from.nodeGroup(ctx)

	if hardware.VCPUs > 0 {
		hardware.describe(template)
	}
	if image.Windows {
		template.Labels[osLabel] = "windows"
	}
	for _, entry := range from.list("Tags") {
		tag{entry.text("Key"), entry.text("Value")}.apply(group)
	}
	managed.apply(group)
	if template.Capacity[storage] == "" {
		addStorage(template, cmp.Or(spec.diskGiB(image), managed.DiskSize))
	}

	warn := func(effect string, err error) {
		if err != nil {
			group.Warnings = append(group.Warnings, sdk.ProblemOf(effect, err))
		}
	}
	warn("the template lacks the labels, taints and resources that EKS holds", managedErr)
	if template.Capacity[storage] == "" {
		warn("the template has no ephemeral storage", cmp.Or(specErr, imageErr))
	}
	if spec.Type == "" && spec.Requirements != nil && template.Labels["kubernetes.io/arch"] == "" {
		warn("the template is taken to be amd64", cmp.Or(specErr, imageErr))
	}
	// An incomplete one stays, since an override may complete it and must not lose its labels and taints.
	complete := template.Capacity["cpu"] != "" && template.Capacity["memory"] != ""
	switch {
	case complete && hardware.VCPUs > 0:
		warn("the template has only the least that the group's requirements state", hardwareErr)
	case complete:
		warn("the template comes from tags alone", hardwareErr)
	case from.filled() == 0:
		group.CannotGrow = new(sdk.ProblemOf("the group cannot grow from zero", cmp.Or(hardwareErr, errNoType)))
	default:
		// Cluster Autoscaler copies a running node instead.
		warn("the group could not grow from zero", hardwareErr)
	}
}

var errNoType error = &sdk.Error{
	Kind:    sdk.Misconfigured,
	Message: "the group names neither an instance type nor instance requirements",
	Fix:     "Set one in its launch template or mixed instances policy.",
}

func (s launchSpec) hardware(ctx context.Context, from image) (hardware, error) {
	switch {
	case s.Type != "":
		return ofInstanceType(ctx, s.Type)
	case s.Requirements != nil:
		return s.Requirements.hardware(ctx, from)
	}
	return hardware{}, errNoType
}

// addStorage leaves pods what EKS's images do: the volume, less a tenth for eviction and 1 GiB for the kubelet.
func addStorage(template *sdk.Template, diskGiB int) {
	if diskGiB > 1 {
		template.Capacity[storage] = strconv.Itoa(diskGiB) + "Gi"
		template.Allocatable = map[string]string{storage: strconv.Itoa(diskGiB*1024*9/10-1024) + "Mi"}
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

func (t tag) apply(group *sdk.Group) {
	path, ok := strings.CutPrefix(t.key, templateTags)
	if !ok {
		return
	}
	set := sdk.Set(group, "the tag "+t.key)
	switch kind, name, _ := strings.Cut(path, "/"); kind {
	case "label":
		set.Label(name, t.value)
	case "taint":
		value, effect, hasEffect := strings.Cut(t.value, ":")
		if !hasEffect {
			set.Ignore(errors.New(strconv.Quote(t.value) + " is not VALUE:EFFECT, such as true:NoSchedule"))
			return
		}
		set.Taint(sdk.Taint{Key: name, Value: value, Effect: effect})
	case "resources":
		set.Capacity(name, t.value)
	case "autoscaling-options":
		set.Option(name, t.value)
	default:
		set.Ignore(errors.New("it is none of label/KEY, taint/KEY, resources/NAME and autoscaling-options/NAME"))
	}
}

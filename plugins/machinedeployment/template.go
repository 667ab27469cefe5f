package main

import (
	"cmp"
	"context"
	"errors"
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
func (p *plugin) addTemplate(ctx context.Context, group *sdk.Group, s *scalable) {
	if p.defaultArch != "" {
		sdk.Set(group, "defaultArch (CAPI_SCALE_ZERO_DEFAULT_ARCH)").Label(archLabel, p.defaultArch)
	}
	err := s.addInfrastructure(ctx, group)
	s.addMachineSpec(group)
	s.addCapacityAnnotations(group)
	s.addNodeAnnotations(group)
	known := cmp.Or(group.Template, &sdk.Template{})
	sdk.DropIncompleteTemplate(group)
	if group.Template != nil {
		return
	}
	// A manifest's overrides may complete it, and must not lose its labels and taints.
	group.Template, known.Partial = known, true
	// With a node to copy, Cluster Autoscaler needs no template.
	if len(s.live())+len(s.bareInstances()) > 0 {
		return
	}
	group.CannotGrow = &sdk.Problem{
		Cause: "it has no Machine, and the capacity of one is unknown",
		Fix:   "Annotate it with " + capacityPrefix + "cpu and " + capacityPrefix + "memory.",
	}
	if err != nil {
		group.CannotGrow.Cause += ": " + err.Error()
	}
	if sdk.KindOf(err) == sdk.Unauthorized {
		group.CannotGrow.Fix += " Or let Motley get that resource, as the chart does with machineDeployments.infrastructureGroups."
	}
}

// infrastructureStatus is what Cluster API's infrastructure provider says of the Machines that it would make.
type infrastructureStatus struct{ Capacity, NodeInfo map[string]string }

var infrastructureCache = sdk.Cache[infrastructureStatus]{MaxAge: time.Minute}

func (s *scalable) addInfrastructure(ctx context.Context, group *sdk.Group) error {
	ref := texts(s.spec.Get("template.spec.infrastructureRef"))
	apiGroup, version, _ := strings.Cut(cmp.Or(ref["apiVersion"], ref["apiGroup"]), "/")
	resource, name := resourceOf(ref["kind"]), ref["name"]
	if name == "" || apiGroup == "" || !isName(apiGroup) || !isName(version) || !isName(resource) || !isName(name) {
		return nil
	}
	key := "infrastructure" + api{apiGroup, version}.path(s.namespace, resource, name)
	status, err := infrastructureCache.Get(ctx, key, func() (infrastructureStatus, error) {
		return api{apiGroup, version}.readInfrastructure(ctx, s.namespace, resource, name)
	})
	source := " of " + ref["kind"] + " " + name
	for _, resource := range slices.Sorted(maps.Keys(status.Capacity)) {
		sdk.Set(group, "status.capacity."+resource+source).Capacity(resource, status.Capacity[resource])
	}
	for _, pair := range [][2]string{{"architecture", archLabel}, {"operatingSystem", "kubernetes.io/os"}} {
		if field, label := pair[0], pair[1]; status.NodeInfo[field] != "" {
			sdk.Set(group, "status.nodeInfo."+field+source).Label(label, status.NodeInfo[field])
		}
	}
	return err
}

// readInfrastructure tries each version if a has none: providers share one API group, so its preferred version may lack the kind.
func (a api) readInfrastructure(ctx context.Context, namespace, resource, name string) (_ infrastructureStatus, err error) {
	versions := []string{a.version}
	if a.version == "" {
		versions, err = versionsOf(ctx, a.group)
	}
	for _, version := range versions {
		reply, getErr := get(ctx, api{a.group, version}.path(namespace, resource, name))
		if sdk.KindOf(getErr) != sdk.NotFound {
			return infrastructureStatus{texts(reply.Get("status.capacity")), texts(reply.Get("status.nodeInfo"))}, getErr
		}
		err = getErr
	}
	return infrastructureStatus{}, cmp.Or(err, sdk.Errorf(sdk.NotFound, "the cluster does not serve %s", a.group))
}

// addMachineSpec adds the labels and taints that the controller puts on each Node.
func (s *scalable) addMachineSpec(group *sdk.Group) {
	template := s.spec.Get("template")
	addLabels := func(path string, wanted func(string) bool) {
		labels := texts(template.Get(path))
		for _, key := range slices.Sorted(maps.Keys(labels)) {
			if wanted(key) {
				sdk.Set(group, "the label "+key+" in spec.template."+path).Label(key, labels[key])
			}
		}
	}
	if s.api.group != kubeOneGroup {
		addLabels("metadata.labels", reachesNode)
	}
	addLabels("spec.metadata.labels", func(string) bool { return true })
	for _, written := range template.Get("spec.taints").Array() {
		taint := sdk.Taint{Key: written.Get("key").Str, Value: written.Get("value").Str, Effect: written.Get("effect").Str}
		sdk.Set(group, "the taint "+taint.Key+" in spec.template.spec.taints").Taint(taint)
	}
}

// reachesNode reports whether Cluster API copies a Machine's label to its Node.
func reachesNode(label string) bool {
	domain, _, _ := strings.Cut(label, "/")
	return domain == "node-role.kubernetes.io" ||
		strings.HasSuffix("."+domain, ".node-restriction.kubernetes.io") || strings.HasSuffix("."+domain, ".node.cluster.x-k8s.io")
}

func (s *scalable) capacityAnnotation(name string) string {
	return strings.TrimSpace(s.annotations[capacityPrefix+name])
}

func (s *scalable) addCapacityAnnotations(group *sdk.Group) {
	setter := func(name string) sdk.Setter { return sdk.Set(group, "the annotation "+capacityPrefix+name) }
	// As in the in-tree provider, zero means unset.
	isSet := func(name string) bool { return s.capacityAnnotation(name) != "" && s.capacityAnnotation(name) != "0" }
	for _, pair := range [][2]string{{"cpu", "cpu"}, {"memory", "memory"}, {"ephemeral-disk", "ephemeral-storage"}, {"maxPods", "pods"}} {
		if name, resource := pair[0], pair[1]; isSet(name) {
			setter(name).Capacity(resource, s.capacityAnnotation(name))
		}
	}
	gpuType := s.capacityAnnotation("gpu-type")
	switch err := sdk.CheckLabel(gpuType, ""); {
	case !isSet("gpu-count"):
	case gpuType == "":
		setter("gpu-count").Ignore(errors.New("it has no gpu-type to go with"))
	case err != nil:
		setter("gpu-type").Ignore(err)
	default:
		setter("gpu-count").Capacity(gpuType, s.capacityAnnotation("gpu-count"))
	}
	for _, name := range []string{"dra-driver", "csi-driver"} {
		if isSet(name) {
			setter(name).Ignore(errors.New("the autoscaler's gRPC protocol cannot carry it"))
		}
	}
}

func (s *scalable) addNodeAnnotations(group *sdk.Group) {
	setter := func(name, entry string) sdk.Setter {
		return sdk.Set(group, strconv.Quote(entry)+" in the annotation "+capacityPrefix+name)
	}
	for _, pair := range commaList(s.capacityAnnotation("labels")) {
		if key, value, ok := strings.Cut(pair, "="); ok {
			setter("labels", pair).Label(key, value)
		} else {
			setter("labels", pair).Ignore(errors.New("it is not KEY=VALUE"))
		}
	}
	for _, taint := range commaList(s.capacityAnnotation("taints")) {
		setter("taints", taint).TaintText(taint)
	}
}

package main

import (
	"cmp"
	"context"
	"slices"
	"strconv"

	"github.com/motley/motley/sdk"
)

// source is the launch template or configuration, which holds an instance's type, image and user data.
type source struct {
	// name is a template's ID or a configuration's name. It is empty if the group's instances may come from several.
	name    string
	version int
	// floats is set for $Latest and $Default, whose number may be stale.
	floats bool
}

func sourceName(template, owner *element) string {
	return cmp.Or(template.text("LaunchTemplateId"), owner.text("LaunchConfigurationName"))
}

func (g autoScalingGroup) source(ctx context.Context) source {
	policy := g.at("MixedInstancesPolicy", "LaunchTemplate")
	if slices.ContainsFunc(policy.list("Overrides"), func(override *element) bool { return override.at("LaunchTemplateSpecification") != nil }) {
		return source{}
	}
	template := cmp.Or(policy.at("LaunchTemplateSpecification"), g.at("LaunchTemplate"))
	current := source{name: sourceName(template, g.element), version: template.number("Version")}
	if template != nil && current.version == 0 {
		spec, _ := ofLaunchTemplate(ctx, template) // Without the number, nothing is marked.
		current.version, current.floats = spec.Version, true
	}
	return current
}

func (s source) markOutdated(in *sdk.Instance, m member) {
	template := m.entry.at("LaunchTemplate")
	name, version := sourceName(template, m.entry), template.number("Version")
	switch {
	case name != s.name:
		sdk.MarkOutdated(in, "launch template or configuration", name, s.name)
	case version == 0 || s.version == 0 || version == s.version || (s.floats && version > s.version):
	default:
		sdk.MarkOutdated(in, "launch template's version", strconv.Itoa(version), strconv.Itoa(s.version))
	}
}

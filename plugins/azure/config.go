package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/motley/motley/sdk"
)

type config struct {
	Subscription  string   `doc:"The ID of the subscription."`
	ResourceGroup string   `doc:"The resource group that holds the scale sets."`
	Nodes         []string `doc:"Scale sets by name, each as MIN:MAX:NAME."`
	Discovery     []string `doc:"Each is label:KEY=VALUE,KEY=VALUE. A scale set is discovered if it has all the tags of all. The keys min and max give default bounds."`
	ForceDelete   string   `doc:"The text \"true\" deletes VMs without shutting them down."`
}

// namedSet is a --nodes spec.
type namedSet struct {
	name string
	bounds
}

type bounds struct {
	min, max int
	// invalid freezes this group alone.
	invalid *sdk.Problem
}

func parseBounds(least, most string, invalid sdk.Problem) bounds {
	lower, minErr := strconv.Atoi(strings.TrimSpace(least))
	upper, maxErr := strconv.Atoi(strings.TrimSpace(most))
	if minErr != nil || maxErr != nil || lower < 0 || upper < lower {
		return bounds{invalid: &invalid}
	}
	return bounds{min: lower, max: upper}
}

func (p *plugin) Configure(_ context.Context, settings sdk.Settings) error {
	var c config
	if err := sdk.DecodeConfig(settings, &c); err != nil {
		return err
	}
	*p = plugin{subscription: strings.TrimSpace(c.Subscription), resourceGroup: strings.TrimSpace(c.ResourceGroup), cluster: settings.ClusterName}
	if len(c.Nodes)+len(c.Discovery) > 0 && (p.subscription == "" || p.resourceGroup == "") {
		p.warn("Set ARM_SUBSCRIPTION_ID and ARM_RESOURCE_GROUP, or config.subscription and config.resourceGroup in a manifest.",
			"no scale set is scaled, because the subscription or the resource group is not set")
		return nil
	}
	for _, spec := range c.Nodes {
		p.addNamed(spec)
	}
	var err error
	if p.discovery, err = parseDiscovery(c.Discovery); err != nil {
		p.warn("Write label:KEY=VALUE,KEY=VALUE, with at least one key besides min and max.", "no scale set is discovered: %v", err)
	}
	if p.forceDelete, err = strconv.ParseBool(cmp.Or(strings.TrimSpace(c.ForceDelete), "false")); err != nil {
		p.warn("Write true or false.", "AZURE_ENABLE_FORCE_DELETE, or config.forceDelete, is ignored: it is %.40q", c.ForceDelete)
	}
	return nil
}

func (p *plugin) warn(fix, format string, args ...any) {
	p.warnings = append(p.warnings, sdk.Problem{Cause: fmt.Sprintf(format, args...), Fix: fix})
}

func (p *plugin) addNamed(spec string) {
	const fix = "Write MIN:MAX:NAME with 0 <= MIN <= MAX."
	parts := strings.Split(spec, ":")
	if len(parts) != 3 || strings.TrimSpace(parts[2]) == "" {
		p.warn(fix, "the nodes spec %q is ignored: it is not MIN:MAX:NAME", spec)
		return
	}
	set := namedSet{
		name:   strings.TrimSpace(parts[2]),
		bounds: parseBounds(parts[0], parts[1], sdk.Problem{Cause: fmt.Sprintf("the nodes spec %q has no valid bounds", spec), Fix: fix}),
	}
	switch earlier := p.spec(set.name); {
	case earlier == nil:
		p.named = append(p.named, set)
	case earlier.bounds != set.bounds:
		earlier.invalid = &sdk.Problem{Cause: "two nodes specs give the scale set different bounds", Fix: "Remove one of them."}
	}
}

func (p *plugin) spec(name string) *namedSet {
	if i := slices.IndexFunc(p.named, func(set namedSet) bool { return strings.EqualFold(set.name, name) }); i >= 0 {
		return &p.named[i]
	}
	return nil
}

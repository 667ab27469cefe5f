package main

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/motley/motley/sdk"
)

type config struct {
	Nodes     []string `doc:"Auto Scaling groups by name, each as MIN:MAX:NAME."`
	Discovery []string `doc:"Each is asg:tag=KEY,KEY=VALUE. A group is discovered if it has all the tags of all."`
}

// namedGroup is a --nodes spec.
type namedGroup struct {
	name     string
	min, max int
	// invalid freezes this group alone.
	invalid *sdk.Problem
}

type tag struct{ key, value string }

func (p *plugin) Configure(_ context.Context, settings sdk.Settings) error {
	var config config
	if err := sdk.DecodeConfig(settings, &config); err != nil {
		return err
	}
	*p = plugin{}
	for _, spec := range config.Nodes {
		if err := p.addNamed(spec); err != nil {
			return err
		}
	}
	for _, spec := range config.Discovery {
		if err := p.addTags(spec); err != nil {
			return err
		}
	}
	return nil
}

func (p *plugin) addNamed(spec string) error {
	parts := strings.Split(spec, ":")
	if len(parts) != 3 || strings.TrimSpace(parts[2]) == "" {
		return sdk.Errorf(sdk.Misconfigured, "the nodes spec %q is not MIN:MAX:NAME", spec)
	}
	least, minErr := strconv.Atoi(strings.TrimSpace(parts[0]))
	most, maxErr := strconv.Atoi(strings.TrimSpace(parts[1]))
	group := namedGroup{name: strings.TrimSpace(parts[2]), min: least, max: most}
	if minErr != nil || maxErr != nil || least < 0 || most < least {
		group.invalid = &sdk.Problem{Cause: "the nodes spec " + strconv.Quote(spec) + " has no valid bounds", Fix: "Write MIN:MAX:NAME with 0 <= MIN <= MAX."}
	}
	switch earlier := p.spec(group.name); {
	case earlier == nil:
		p.named = append(p.named, group)
	case *earlier != group:
		earlier.invalid = &sdk.Problem{Cause: "two nodes specs give the group different bounds", Fix: "Remove one of them."}
	}
	return nil
}

func (p *plugin) spec(name string) *namedGroup {
	if i := slices.IndexFunc(p.named, func(group namedGroup) bool { return group.name == name }); i >= 0 {
		return &p.named[i]
	}
	return nil
}

// addTags refuses what it cannot read, since a dropped tag would discover another cluster's groups.
func (p *plugin) addTags(spec string) error {
	kind, pairs, _ := strings.Cut(spec, "=")
	for pair := range strings.SplitSeq(pairs, ",") {
		key, value, _ := strings.Cut(pair, "=")
		if !strings.EqualFold(strings.TrimSpace(kind), "asg:tag") || strings.TrimSpace(key) == "" {
			return sdk.Errorf(sdk.Misconfigured, "the discovery spec %q is not asg:tag=KEY,KEY=VALUE", spec)
		}
		p.tags = append(p.tags, tag{strings.TrimSpace(key), strings.TrimSpace(value)})
	}
	return nil
}

package backend

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/motley/motley/sdk/abi"
)

// WrittenOverride is what a manifest says of one group, in place of its plugin.
type WrittenOverride struct {
	MinSize *int `json:"minSize"`
	MaxSize *int `json:"maxSize"`
	Details
}

// Override is a WrittenOverride without its bad entries.
type Override struct {
	minSize, maxSize *int
	// details has the template, the options, the price, and a warning for each entry that was left out.
	details abi.Group
}

// Check drops bad entries. Bad bounds are an error, since a group must never lose its maximum to a slip.
func (w WrittenOverride) Check(where string) (Override, error) {
	o := Override{minSize: w.MinSize, maxSize: w.MaxSize}
	for _, size := range []*int{w.MinSize, w.MaxSize} {
		if size != nil && (*size < 0 || *size > math.MaxInt32) {
			return o, fmt.Errorf("%d is not a size", *size)
		}
	}
	if w.MinSize != nil && w.MaxSize != nil && *w.MinSize > *w.MaxSize {
		return o, errors.New("its minSize is above its maxSize")
	}
	dropped := w.Decode(&o.details)
	dropInvalid(&o.details, &dropped)
	for _, entry := range dropped {
		o.details.Warnings = append(o.details.Warnings, abi.Problem{Cause: where + "." + entry, Fix: "Correct it in the plugin's manifest."})
	}
	return o, nil
}

// Overrides holds a manifest's, by a group's name or ID.
type Overrides map[string]Override

// Apply changes the listed groups, whose IDs have this prefix or, where such an ID is taken, the plugin's name.
func (all Overrides) Apply(listing *Listing, groupPrefix, plugin string) {
	listing.Overridden = map[int]string{}
	listed, applied := slices.Clone(listing.Groups), map[int]string{}
	for _, name := range slices.Sorted(maps.Keys(all)) {
		i := slices.IndexFunc(listing.Groups, func(g abi.Group) bool {
			return g.Name == name || groupPrefix+"/"+g.Name == name || plugin+"/"+g.Name == name
		})
		if i >= 0 {
			g := &listing.Groups[i]
			if earlier, twice := applied[i]; twice {
				g.Warnings = append(g.Warnings, abi.Problem{
					Cause: fmt.Sprintf("its manifest has overrides for both %q and %q, and where they differ the second counts", earlier, name),
					Fix:   "Merge them into one.",
				})
			}
			applied[i] = name
			least, most := listed[i].MinSize, listed[i].MaxSize
			delete(listing.Overridden, i)
			all[name].apply(g, "overrides."+name)
			if g.MinSize != least || g.MaxSize != most {
				listing.Overridden[i] = fmt.Sprintf("its plugin gives it %d to %d machines, and the overrides in the manifest make that %d to %d", least, most, g.MinSize, g.MaxSize)
			}
			continue
		}
		listing.Warnings = append(listing.Warnings, abi.Problem{
			Cause: fmt.Sprintf("its manifest has overrides for %.260q, and it lists no such group", name),
			Fix:   "Write the group's name as `motley status` shows it, in the same letter case.",
		})
	}
}

func (o Override) apply(g *abi.Group, where string) {
	g.Warnings = append(g.Warnings, o.details.Warnings...)
	g.HourlyPrice = cmp.Or(o.details.HourlyPrice, g.HourlyPrice)
	if o.maxSize != nil {
		g.MinSize, g.MaxSize = min(g.MinSize, *o.maxSize), *o.maxSize
	}
	if o.minSize != nil {
		g.MinSize = min(*o.minSize, g.MaxSize)
		if g.MinSize < *o.minSize {
			g.Warnings = append(g.Warnings, abi.Problem{
				Cause: fmt.Sprintf("%s.minSize is %d, above the group's maximum of %d, which holds", where, *o.minSize, g.MaxSize),
				Fix:   "Lower it, or override maxSize too.",
			})
		}
	}
	if o.details.Template != nil {
		merged := mergeTemplates(*cmp.Or(g.Template, &abi.Template{}), *o.details.Template)
		// Beside an incomplete template, CannotGrow says what that lacks.
		if incomplete(g.Template) && !incomplete(merged) {
			g.CannotGrow = nil
		}
		g.Template = merged
	}
	if over := o.details.Options; over != nil {
		base := cmp.Or(g.Options, &abi.Options{})
		g.Options = &abi.Options{
			ScaleDownUtilizationThreshold:    cmp.Or(over.ScaleDownUtilizationThreshold, base.ScaleDownUtilizationThreshold),
			ScaleDownGPUUtilizationThreshold: cmp.Or(over.ScaleDownGPUUtilizationThreshold, base.ScaleDownGPUUtilizationThreshold),
			ScaleDownUnneededTime:            cmp.Or(over.ScaleDownUnneededTime, base.ScaleDownUnneededTime),
			ScaleDownUnreadyTime:             cmp.Or(over.ScaleDownUnreadyTime, base.ScaleDownUnreadyTime),
			MaxNodeProvisionTime:             cmp.Or(over.MaxNodeProvisionTime, base.MaxNodeProvisionTime),
			IgnoreDaemonSetsUtilization:      cmp.Or(over.IgnoreDaemonSetsUtilization, base.IgnoreDaemonSetsUtilization),
		}
	}
}

func mergeTemplates(base, over abi.Template) *abi.Template {
	merged := func(under, above map[string]string) map[string]string {
		both := map[string]string{}
		maps.Copy(both, under)
		maps.Copy(both, above)
		return both
	}
	// What the plugin holds back of a resource goes by the capacity that it assumed.
	allocatable := maps.Clone(base.Allocatable)
	maps.DeleteFunc(allocatable, func(name, _ string) bool { return over.Capacity[name] != "" })
	taints := slices.DeleteFunc(slices.Clone(base.Taints), func(t abi.Taint) bool {
		return slices.ContainsFunc(over.Taints, func(other abi.Taint) bool { return other.Key == t.Key && other.Effect == t.Effect })
	})
	return &abi.Template{
		Capacity: merged(base.Capacity, over.Capacity), Allocatable: merged(allocatable, over.Allocatable),
		Labels: merged(base.Labels, over.Labels), Taints: append(taints, over.Taints...),
		// A label that the operator wrote is one that pods need.
		OptionalLabels: slices.DeleteFunc(slices.Clone(base.OptionalLabels), func(key string) bool { return over.Labels[key] != "" }),
	}
}

package main

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/motley/motley/sdk"
)

func (p *plugin) List(ctx context.Context) (listing sdk.Listing, _ error) {
	apis, err := p.apis(ctx)
	if err != nil {
		return sdk.Listing{}, err
	}
	for _, api := range apis {
		for _, namespace := range p.namespaces() {
			found, err := api.read(ctx, namespace)
			if err != nil {
				return sdk.Listing{}, err
			}
			for _, s := range found.scalables {
				p.add(ctx, &listing, s)
			}
			addOthers(&listing, found)
		}
	}
	if listing.Groups == nil {
		listing.Warnings = []sdk.Problem{{
			Cause: "no MachineDeployment, MachineSet or MachinePool is both selected and annotated with a maximum size",
			Fix:   "Check the discovery spec, and the annotation " + apis[0].sizeKey("max") + ".",
		}}
	}
	return listing, nil
}

// addOthers reports MachinePools that cannot be read only at their nodes, since most clusters have none.
func addOthers(listing *sdk.Listing, found contents) {
	var unreadable *sdk.Problem
	if found.poolsErr != nil {
		unreadable = new(sdk.ProblemOf("MachinePools cannot be read, so a node of one is not scaled", found.poolsErr))
	}
	if found.poolsErr != nil && sdk.KindOf(found.poolsErr) != sdk.NotFound {
		listing.Unlisted = unreadable
	}
	for _, m := range found.others {
		fixed := sdk.Fixed{Note: "it belongs to no MachineDeployment, MachineSet or MachinePool"}
		if m.ownerKind == poolKind {
			fixed = sdk.Fixed{Note: "its MachinePool is not listed", Warning: unreadable}
		}
		addFixed(listing, fixed, m.id(), m.alias)
	}
}

func addFixed(listing *sdk.Listing, fixed sdk.Fixed, ids ...string) {
	for _, id := range ids {
		if id != "" {
			fixed.ID = id
			listing.Fixed = append(listing.Fixed, fixed)
		}
	}
}

func (a api) sizeKey(bound string) string {
	return a.group + "/cluster-api-autoscaler-node-group-" + bound + "-size"
}

func (p *plugin) add(ctx context.Context, listing *sdk.Listing, s *scalable) {
	least, most, invalid := s.bounds()
	var fixed sdk.Fixed
	switch {
	case !slices.ContainsFunc(p.selectors, func(spec selector) bool { return spec.selects(s) }):
		fixed.Note = "no discovery spec selects " + s.groupName()
	case most == 0 && invalid == nil:
		fixed.Note = s.groupName() + " has no maximum size"
	default:
		group := sdk.Group{Name: s.groupName(), MinSize: least, MaxSize: most, Size: new(s.size()), Frozen: cmp.Or(s.frozen(), invalid)}
		s.addMachines(&group)
		s.addObstacles(&group)
		s.addOptions(&group)
		p.addTemplate(ctx, &group, s)
		listing.Groups = append(listing.Groups, group)
		return
	}
	for _, m := range s.machines {
		addFixed(listing, fixed, m.id(), m.alias)
	}
	addFixed(listing, fixed, s.withoutMachine()...)
}

// bounds has no default for an invalid annotation, since any would risk deleting or buying machines.
func (s *scalable) bounds() (least, most int, invalid *sdk.Problem) {
	minKey, maxKey := s.api.sizeKey("min"), s.api.sizeKey("max")
	least, minErr := strconv.Atoi(strings.TrimSpace(cmp.Or(s.annotations[minKey], "0")))
	most, maxErr := strconv.Atoi(strings.TrimSpace(cmp.Or(s.annotations[maxKey], "0")))
	if minErr != nil || maxErr != nil || least < 0 || most < least {
		return 0, 0, &sdk.Problem{
			Cause: "its minimum size " + strconv.Quote(s.annotations[minKey]) + " and maximum size " + strconv.Quote(s.annotations[maxKey]) + " are not a range",
			Fix:   "Correct the annotations " + minKey + " and " + maxKey + ".",
		}
	}
	return least, most, nil
}

func (s *scalable) addMachines(group *sdk.Group) {
	paid, stuck := s.marksPaidFor(), s.stuck()
	for _, m := range s.machines {
		instance := sdk.Instance{
			ID: m.id(), Alias: m.alias, ProviderID: m.providerID, Name: cmp.Or(m.nodeName, m.name), State: sdk.Running,
			// A management cluster also holds Machines that joined other clusters.
			Adopted:    m.joined(),
			HoldsPlace: m.stuck && slices.Contains(stuck, m),
		}
		switch {
		case m.deleting || (m.markedByUs && paid):
			instance.State = sdk.Deleting
		case !m.joined():
			instance.State, instance.Error = sdk.Creating, m.createError()
		case m.failure != "":
			group.Warnings = append(group.Warnings, sdk.Problem{Cause: "Machine " + m.name + " has failed: " + m.failure, Fix: "Repair or delete it."})
		}
		group.Instances = append(group.Instances, instance)
	}
	group.Instances = append(group.Instances, s.bareInstances()...)
}

// addObstacles keeps Cluster Autoscaler from draining a node that Delete would refuse, or would wait for without end.
func (s *scalable) addObstacles(group *sdk.Group) {
	obstacles, short := s.obstacles(), s.short()
	for i, m := range s.machines {
		in := &group.Instances[i]
		in.Pinned = in.State != sdk.Deleting && (short || firstAgainst(obstacles, m.name) != nil)
	}
	if len(obstacles) > 0 {
		group.Warnings = append(group.Warnings, obstacles[0].Problem)
	}
	if len(obstacles) > 1 || (len(obstacles) == 1 && obstacles[0].machine == "") {
		group.MinSize = max(group.MinSize, min(len(s.live())+len(s.bareInstances()), group.MaxSize))
	}
	if held := s.held(); held > 0 {
		group.Warnings = append(group.Warnings, sdk.Problem{
			Cause: "its MachineSet makes no Machine in place of " + s.leaving()[0].name + " until that one's deletion ends", Fix: whyItStays,
		})
		// The next deletion gives up those of the replicas that are still in the size.
		if group.MinSize > 0 {
			group.MinSize = max(group.MinSize, min(group.MinSize+max(held-len(s.stuck()), 0), s.size(), group.MaxSize))
		}
	}
}

func (m machine) createError() *sdk.Error {
	if m.failure == "" {
		return nil
	}
	failure := &sdk.Error{Kind: sdk.Failed, Message: "Machine " + m.name + ": " + m.failure, Fix: "See the log of the machine controller."}
	switch reason, _, _ := strings.Cut(m.failure, ":"); reason {
	case "InsufficientResources":
		failure.Kind = sdk.OverQuota
	case "InvalidConfiguration":
		failure.Kind = sdk.Misconfigured
	}
	return failure
}

func (s *scalable) addOptions(group *sdk.Group) {
	// The host logs warnings whenever they change, so their order is fixed.
	for _, key := range slices.Sorted(maps.Keys(s.annotations)) {
		if name, ok := strings.CutPrefix(key, s.api.group+"/autoscaling-options-"); ok {
			sdk.Set(group, "the annotation "+key).Option(name, s.annotations[key])
		}
	}
}

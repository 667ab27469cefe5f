package main

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/motley/motley/sdk"
)

const unlockFix = "Run `openstack server unlock` on it, if it may be deleted."

func (p *plugin) List(ctx context.Context) (sdk.Listing, error) {
	listing := sdk.Listing{Groups: []sdk.Group{}}
	if !p.lists {
		return listing, nil
	}
	servers, err := p.servers(ctx, "")
	if err != nil {
		return sdk.Listing{}, err
	}
	addFaults(ctx, servers)
	members := map[string][]server{}
	for _, s := range servers {
		name := s.pool()
		members[name] = append(members[name], s)
	}
	for _, pool := range p.Pools {
		group, want := p.group(ctx, pool)
		fill(&group, pool, want, members[pool.Name])
		listing.Groups = append(listing.Groups, group)
		delete(members, pool.Name)
	}
	for _, s := range servers {
		if name := s.pool(); members[name] != nil {
			listing.Add(name, s.instance(pool{}))
		}
	}
	return listing, nil
}

// addFaults asks for each fault that Nova's list leaves out: that of a server in another cell, as all are for which it found no host.
// What it does not learn now, a later listing does.
func addFaults(ctx context.Context, servers []server) {
	requestsLeft := 20
	for i := range slices.Backward(servers) {
		s := &servers[i]
		if !s.hasFailed() || s.Fault.Message != "" {
			continue
		}
		key := "fault/" + s.ID
		known := sdk.Recall(ctx, key, &s.Fault)
		if known || requestsLeft == 0 {
			continue
		}
		requestsLeft--
		whole, err := fetchServer(ctx, s.ID)
		if sdk.KindOf(err) == sdk.Transient {
			requestsLeft = 0
		}
		if err == nil && whole.Fault.Message != "" {
			s.Fault = whole.Fault
			sdk.Remember(ctx, key, s.Fault, time.Hour)
		}
	}
}

// fill takes the servers oldest first.
func fill(group *sdk.Group, pool pool, want spec, servers []server) {
	group.Instances = make([]sdk.Instance, 0, len(servers))
	firstNamed := make(map[string]string, len(servers))
	var locked []string
	for _, s := range servers {
		instance := s.instance(pool)
		want.markOutdated(&instance, s)
		switch first := firstNamed[s.Name]; {
		case s.isGoing() || s.hasFailed():
		case first == "":
			firstNamed[s.Name] = s.ID
		default:
			// Nova has no idempotency key, so a request that was long on its way can arrive after its repeat.
			instance.Error = &sdk.Error{
				Kind: sdk.Failed, Message: fmt.Sprintf("the older server %s has the same name, and only one of them can be the Node %s", first, s.Name),
				Fix: "Run `openstack server delete` on the one whose ID the Node does not have.",
			}
			// The guard deletes no machine that has a Node's name, so an operator has to.
			group.Warnings = append(group.Warnings, sdk.Problem{Cause: fmt.Sprintf("the servers %s and %s are both named %q", first, s.ID, s.Name), Fix: instance.Error.Fix})
		}
		if instance.Pinned {
			locked = append(locked, s.Name)
		}
		group.Instances = append(group.Instances, instance)
	}
	slices.Sort(locked)
	for _, name := range locked[:min(len(locked), 5)] {
		group.Warnings = append(group.Warnings, sdk.Problem{Cause: fmt.Sprintf("server %q is locked, so it is not scaled down", name), Fix: unlockFix})
	}
}

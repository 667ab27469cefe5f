package main

import (
	"context"
	"fmt"
	"maps"
	"strings"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"

	"github.com/motley/motley/sdk"
	"github.com/motley/motley/sdk/abi"
)

// soldOutLife is how long one pool's refusal spares others of its type and location the attempt.
const soldOutLife = 2 * time.Minute

func (p *plugin) Create(ctx context.Context, req sdk.CreateRequest) (sdk.Instance, error) {
	pool, err := p.pool(req.Group)
	if err != nil {
		return sdk.Instance{}, err
	}
	if req.Retry {
		if instance, found, err := p.earlierAttempt(ctx, pool, req.Name); found || err != nil {
			return instance, err
		}
	}
	// Cluster Autoscaler backs off from the pool that was refused, but would try each of its twins.
	if refusedPool := ""; sdk.Recall(ctx, soldOutKey(pool), &refusedPool) && refusedPool != "" && refusedPool != pool.name {
		return sdk.Instance{}, sdk.Errorf(sdk.SoldOut, "%s in %s was sold out for pool %q moments ago", pool.serverType, pool.location, refusedPool)
	}

	l := newLookups(ctx)
	plan := l.plan(pool)
	if err := plan.err(pool); err != nil {
		return sdk.Instance{}, err
	}
	body, err := send(ctx, "POST", "/servers", p.order(pool, plan, req.Name))
	if hasCode(err, "uniqueness_error") {
		instance, found, err := p.earlierAttempt(ctx, pool, req.Name)
		if !found && err == nil {
			err = sdk.Errorf(sdk.Transient, "the name %s is taken by a server that is not listed yet", req.Name)
		}
		return instance, err
	}
	if err != nil {
		return sdk.Instance{}, fmt.Errorf("create %s in %s: %w", pool.serverType, pool.location, pool.withoutUserData(explainRefusal(l, pool, plan, err)))
	}

	s := parseServer(body.Get("server"))
	if s.id <= 0 {
		return sdk.Instance{}, malformed("server")
	}
	watch(ctx, s.id, append(body.Get("next_actions").Items(), body.Get("action")))
	sdk.Remember(ctx, soldOutKey(pool), "", soldOutLife)
	return pool.instance(s, underWay), nil
}

// withoutUserData masks the longer words of the cloud-init, such as a join token, in a refusal that quotes it.
// The host knows only the encoded setting that they are part of.
func (p *pool) withoutUserData(err error) error {
	const shortestSecret = 12
	refused := abi.ErrorFrom(err)
	for _, word := range strings.FieldsFunc(string(p.cloudInit), func(r rune) bool { return r <= ' ' || strings.ContainsRune(`"'=\`, r) }) {
		if len(word) >= shortestSecret {
			refused.Message = strings.ReplaceAll(refused.Message, word, "[masked]")
		}
	}
	return refused
}

func soldOutKey(p *pool) string { return "sold-out/" + p.serverType + "/" + p.location }

func (p *plugin) order(pool *pool, plan *plan, name string) schema.ServerCreateRequest {
	labels := maps.Clone(pool.serverLabels)
	labels[poolLabel] = pool.name
	labels[userDataLabel] = sdk.Checksum(string(pool.cloudInit))
	if p.cluster != "" {
		labels[clusterLabel] = p.cluster
	}
	order := schema.ServerCreateRequest{
		Name: name, Labels: &labels, ServerType: schema.IDOrName{Name: pool.serverType}, Location: pool.location,
		Image: schema.IDOrName{ID: plan.image}, UserData: string(pool.cloudInit), SSHKeys: plan.sshKeys, PlacementGroup: plan.placement.ID,
		PublicNet: &schema.ServerCreatePublicNet{EnableIPv4: pool.publicIPv4, EnableIPv6: pool.publicIPv6},
		// Only attach_to_network can choose a subnet, and that must come before the first boot.
		StartAfterCreate: new(pool.subnet == ""),
	}
	if pool.network != "" && pool.subnet == "" {
		order.Networks = []int64{plan.network.ID}
	}
	for _, id := range plan.firewalls {
		order.Firewalls = append(order.Firewalls, schema.ServerCreateFirewalls{Firewall: id})
	}
	return order
}

// earlierAttempt finds the server that a request without a reply may have made.
func (p *plugin) earlierAttempt(ctx context.Context, pool *pool, name string) (instance sdk.Instance, found bool, err error) {
	s, found, err := findServer(ctx, name)
	if !found {
		return instance, false, err
	}
	if s.pool != pool.name || s.cluster != p.cluster {
		return instance, false, sdk.Errorf(sdk.Misconfigured, "the name %s belongs to server %d, which is not in pool %q of this cluster", name, s.id, pool.name)
	}
	return pool.instance(s, underWay), true, nil
}

// explainRefusal sharpens a failed create's error, and notes what other calls should learn from it.
func explainRefusal(l *lookups, pool *pool, plan *plan, err error) error {
	// A full placement group has no code of its own, and would be retried as a passing fault.
	if plan.placement.ID != 0 && (hasCode(err, "service_error") || hasCode(err, "placement_error")) {
		group, lookupErr := fetch(l.ctx, "/placement_groups/"+decimal(plan.placement.ID), "placement_group")
		if lookupErr == nil && len(group.Get("servers").Items()) >= placementGroupSize {
			return &sdk.Error{
				Kind: sdk.OverQuota, Message: fmt.Sprintf("placementGroup %q is full: it holds at most %d servers", pool.placementGroup, placementGroupSize),
				Fix: "Lower the pool's maximum size, or give it another placement group.",
			}
		}
	}
	if hasCode(err, "resource_unavailable") {
		sdk.Remember(l.ctx, soldOutKey(pool), pool.name, soldOutLife)
	}
	if kind := sdk.KindOf(err); kind == sdk.Misconfigured || kind == sdk.NotFound {
		l.doubt() // An image, a network or the type itself may have gone since it was looked up.
		refused := abi.ErrorFrom(err)
		refused.Kind = sdk.Misconfigured
		return refused
	}
	return err
}

package main

import (
	"context"
	"fmt"

	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"

	"github.com/motley/motley/sdk"
	"github.com/motley/motley/sdk/skim"
)

// Finish takes a server that was created stopped one step further: into its subnet, then on.
func (p *plugin) Finish(ctx context.Context, ref sdk.InstanceRef) (sdk.Instance, error) {
	pool, err := p.pool(ref.Group)
	if err != nil {
		return sdk.Instance{}, err
	}
	s, err := p.fetchOwn(ctx, ref)
	if sdk.KindOf(err) == sdk.NotFound {
		return sdk.Instance{}, whyGone(ctx, s.id)
	}
	if err != nil {
		return sdk.Instance{}, err
	}

	// Listings follow the actions of a server that is on its way.
	made := underWay
	made.ran = p.isAdopted(s) || recallRoster(ctx).ran(s.id)
	if s.status == "off" && !made.ran {
		if made, err = fetchProgress(ctx, s); err != nil {
			return sdk.Instance{}, err
		}
	}
	instance := pool.instance(s, made)
	instance.Adopted = p.isAdopted(s)
	switch {
	case instance.Error != nil:
		return sdk.Instance{}, instance.Error
	case !instance.Unfinished || made.busy:
		return instance, nil
	case !s.isAttached():
		return instance, attach(ctx, pool, s)
	}
	instance.Unfinished = false
	return instance, act(ctx, s, "poweron", struct{}{})
}

func attach(ctx context.Context, pool *pool, s server) error {
	l, plan := newLookups(ctx), &plan{}
	network := plan.resolve(l, pool, "networks", reference{"network", pool.network})
	if err := plan.err(pool); err != nil {
		return err
	}
	err := act(ctx, s, "attach_to_network", schema.ServerActionAttachToNetworkRequest{Network: network.ID, IPRange: &pool.subnet})
	if hasCode(err, "server_already_attached") {
		return nil
	}
	if err != nil && sdk.KindOf(err) != sdk.Transient {
		l.doubt()
	}
	return err
}

func act(ctx context.Context, s server, action string, body any) error {
	reply, err := send(ctx, "POST", serverPath(s.id)+"/actions/"+action, body)
	if err == nil {
		watch(ctx, s.id, []skim.Value{reply.Get("action")})
	}
	return err
}

// whyGone returns the error of the action that took a new server with it.
func whyGone(ctx context.Context, id int64) error {
	actions, err := fetchActions(ctx, watched(ctx, id))
	if failure := judge(actions).failure; err == nil && failure != nil {
		return failure
	}
	return &sdk.Error{
		Kind: sdk.Failed, Message: fmt.Sprintf("server %d vanished before it ran", id),
		Fix: "See the project's activity in the Hetzner Console for what removed it.",
	}
}

package main

import (
	"context"

	"github.com/motley/motley/sdk"
)

func (p *plugin) Delete(ctx context.Context, ref sdk.InstanceRef) error {
	s, err := p.fetchOwn(ctx, ref)
	// A delete that is under way is sent again: if the server's host has died since, only that makes Nova finish it.
	if err != nil || (s.isGoing() && (!s.isBeingDeleted() || s.Locked)) {
		return err
	}
	// An administrator's token would pass Nova's own check of the lock.
	if s.Locked {
		return &sdk.Error{Kind: sdk.Misconfigured, Message: "server " + s.ID + " is locked", Fix: unlockFix}
	}
	_, err = nova.Do(ctx, sdk.Request{Method: "DELETE", URL: "/servers/" + s.ID})
	return err
}

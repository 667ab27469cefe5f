package main

import (
	"context"
	"fmt"

	"github.com/motley/motley/sdk"
)

func (p *plugin) Delete(ctx context.Context, ref sdk.InstanceRef) error {
	s, err := p.fetchOwn(ctx, ref)
	if err != nil || s.status == "deleting" {
		return err
	}
	_, err = send(ctx, "DELETE", serverPath(s.id), nil)
	return err
}

// fetchOwn reads a server before it is changed, since its labels may have changed after the last listing.
// The server has its ID even if it is gone.
func (p *plugin) fetchOwn(ctx context.Context, ref sdk.InstanceRef) (server, error) {
	id, ok := serverID(ref.ID)
	if !ok {
		return server{}, sdk.Errorf(sdk.Misconfigured, "%q is not a Hetzner Cloud server", ref.ID)
	}
	s, err := fetchServer(ctx, id)
	if err != nil {
		return server{id: id}, err
	}
	if s.pool == "" || s.pool != ref.Group || p.isForeign(s) {
		return s, &sdk.Error{
			Kind: sdk.Misconfigured, Message: fmt.Sprintf("server %s is left alone: its labels no longer put it in pool %q of this cluster", s.name, ref.Group),
			Fix: "Restore its labels " + poolLabel + " and " + clusterLabel + " if it does belong there.",
		}
	}
	return s, nil
}

package sdk

import (
	"context"
	"errors"
)

// errBare404 is the cause of a NotFound error that rests on the status alone.
var errBare404 = errors.New("HTTP 404")

// deleteMachine calls Delete, and believes a bare 404 only if the listing agrees that the machine is gone or going.
// No body or header tells a cloud's 404 from a proxy's.
func deleteMachine(ctx context.Context, p Deleter, ref InstanceRef) error {
	err := p.Delete(ctx, ref)
	lister, lists := p.(Lister)
	if !lists || KindOf(err) != NotFound || !errors.Is(err, errBare404) {
		return err
	}
	listing, listErr := lister.List(ctx)
	if listErr != nil {
		return unconfirmed(err, "the listing that would confirm it fails: "+listErr.Error())
	}
	for _, group := range listing.Groups {
		for _, machine := range group.Instances {
			if machine.ID == ref.ID && machine.State != Deleting {
				return unconfirmed(err, "the machine is still listed")
			}
		}
	}
	return err
}

// unconfirmed is Transient because a listing may lag, and a proxy may recover.
func unconfirmed(notFound error, why string) error {
	return &Error{
		Kind: Transient, Message: notFound.Error() + ", but " + why,
		Fix: "If this lasts, check the URL of the plugin's grant, and any proxy on the way to it.",
	}
}

package main

import (
	"context"
	"encoding/json"
	"slices"
	"strings"

	"github.com/motley/motley/sdk"
)

const deletedKey = "deleted/"

func justShrunk(ctx context.Context, set *scaleSet) bool {
	return sdk.Recall(ctx, deletedKey+set.Name, new(bool))
}

// Delete goes through the scale set, which lowers its own capacity. If the operation fails later, the VM stays listed and the host calls again.
func (p *plugin) Delete(ctx context.Context, ref sdk.InstanceRef) error {
	// Azure allows only 12 reads of one scale set a minute, and many more lists.
	sets, err := p.readSets(ctx)
	if err != nil {
		return err
	}
	i := slices.IndexFunc(sets, func(set *scaleSet) bool { return strings.EqualFold(set.Name, ref.Group) })
	if i < 0 {
		return sdk.Errorf(sdk.NotFound, "there is no scale set named %s", ref.Group)
	}
	set := sets[i]
	if err := p.checkOurs(set); err != nil {
		return err
	}

	instanceID, uniqueID := splitID(ref.ID)
	if instanceID == "" || uniqueID == "" {
		return sdk.Errorf(sdk.NotFound, "%s is not the ID of a listed VM", ref.ID)
	}
	path := p.setPath(set.Name, "virtualMachines", instanceID)
	if set.flexible() {
		path = p.path("virtualMachines", instanceID)
	}
	vm := &virtualMachine{}
	if err := reads.JSON(ctx, "GET", path+apiVersion, nil, vm); err != nil {
		return err
	}
	switch {
	case vm.Properties.VMID == "":
		return sdk.Errorf(sdk.Transient, "Azure does not say which VM %s is", instanceID)
	case vm.state() == sdk.Deleting:
		return nil
	case vm.id() != ref.ID || !set.holds(vm):
		return sdk.Errorf(sdk.NotFound, "%s is no longer in the scale set %s", ref.ID, set.Name)
	case vm.Properties.ProtectionPolicy.ProtectFromScaleSetActions:
		// Azure itself would delete it, since the request names it.
		return &sdk.Error{Kind: sdk.Misconfigured, Message: vm.Name + " is protected from scale set actions", Fix: "Lift its protectFromScaleSetActions to let it go."}
	case set.flexible():
		instanceID = vm.Name
	}

	err = p.deleteInstance(ctx, set, instanceID, p.forceDelete)
	if p.forceDelete && sdk.CodeOf(err) == notAllowed && sdk.KindOf(err) == sdk.Misconfigured {
		// Isolated sizes and dedicated hosts refuse force.
		err = p.deleteInstance(ctx, set, instanceID, false)
	}
	if err == nil {
		sdk.Remember(ctx, deletedKey+set.Name, true, readLag)
	}
	return err
}

func (p *plugin) deleteInstance(ctx context.Context, set *scaleSet, instanceID string, force bool) error {
	body, err := json.Marshal(struct {
		InstanceIDs []string `json:"instanceIds"`
	}{[]string{instanceID}})
	if err != nil {
		return err
	}
	path := p.setPath(set.Name, "delete") + apiVersion
	if force {
		path += "&forceDeletion=true"
	}
	_, err = writes.Do(ctx, sdk.Request{Method: "POST", URL: path, Body: body})
	return err
}

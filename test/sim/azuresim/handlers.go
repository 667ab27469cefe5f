package azuresim

import (
	"context"
	"net/http"
	"slices"
	"strings"

	azfake "github.com/Azure/azure-sdk-for-go/sdk/azcore/fake"
	arm "github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/compute/armcompute/v6"
)

func notFound(name string) *refusal {
	return refuse(http.StatusNotFound, "ResourceNotFound", "The Resource '%s' under resource group '%s' was not found.", name, ResourceGroup)
}

// seen is what a read sees, given the snapshot that it may lag at.
func (c call) seen(stale []*scaleSet) []*scaleSet {
	if stale != nil {
		return stale
	}
	return c.cloud.sets
}

func (c call) listSets(string, *arm.VirtualMachineScaleSetsClientListOptions) (res azfake.PagerResponder[arm.VirtualMachineScaleSetsClientListResponse]) {
	sets, next := page(c, c.seen(c.cloud.staleSets))
	list := arm.VirtualMachineScaleSetListResult{NextLink: next, Value: []*arm.VirtualMachineScaleSet{}}
	for _, s := range sets {
		list.Value = append(list.Value, s.model())
	}
	res.AddPage(http.StatusOK, arm.VirtualMachineScaleSetsClientListResponse{VirtualMachineScaleSetListResult: list}, nil)
	return res
}

func (c call) getSet(_ context.Context, _, name string, _ *arm.VirtualMachineScaleSetsClientGetOptions) (
	res azfake.Responder[arm.VirtualMachineScaleSetsClientGetResponse], failed azfake.ErrorResponder,
) {
	if s := find(c.seen(c.cloud.staleSets), name); s != nil {
		res.SetResponse(http.StatusOK, arm.VirtualMachineScaleSetsClientGetResponse{VirtualMachineScaleSet: *s.model()}, nil)
	} else {
		failed.SetError(notFound(name))
	}
	return res, failed
}

func (c call) getSetView(_ context.Context, _, name string, _ *arm.VirtualMachineScaleSetsClientGetInstanceViewOptions) (
	res azfake.Responder[arm.VirtualMachineScaleSetsClientGetInstanceViewResponse], failed azfake.ErrorResponder,
) {
	switch s := find(c.seen(c.cloud.staleSets), name); {
	case s == nil:
		failed.SetError(notFound(name))
	case s.Flexible:
		failed.SetError(refuse(http.StatusBadRequest, "OperationNotAllowed", "The operation is not allowed on a scale set in flexible orchestration mode."))
	default:
		res.SetResponse(http.StatusOK, arm.VirtualMachineScaleSetsClientGetInstanceViewResponse{VirtualMachineScaleSetInstanceView: s.view()}, nil)
	}
	return res, failed
}

func (c call) updateSet(_ context.Context, _, name string, update arm.VirtualMachineScaleSetUpdate, options *arm.VirtualMachineScaleSetsClientBeginUpdateOptions) (
	res azfake.PollerResponder[arm.VirtualMachineScaleSetsClientUpdateResponse], failed azfake.ErrorResponder,
) {
	switch s, quota := find(c.cloud.sets, name), c.cloud.behavior.Quota; {
	case s == nil:
		failed.SetError(notFound(name))
	case update.SKU == nil || update.SKU.Capacity == nil || *update.SKU.Capacity < 0:
		failed.SetError(refuse(http.StatusBadRequest, "InvalidParameter", "The value of parameter sku.capacity is invalid."))
	case options != nil && options.IfMatch != nil && *options.IfMatch != s.etag():
		failed.SetError(refuse(http.StatusPreconditionFailed, "PreconditionFailed",
			"Etag provided in if-match header %s does not match etag %s of resource.", *options.IfMatch, s.etag()))
	case quota > 0 && int(*update.SKU.Capacity) > quota:
		failed.SetError(refuse(http.StatusConflict, "OperationNotAllowed",
			"Operation could not be completed as it results in exceeding approved standardDSv5Family Cores quota."))
	default:
		c.accepted(c.cloud.setCapacityLocked(s, int(*update.SKU.Capacity)))
		res.SetTerminalResponse(http.StatusOK, arm.VirtualMachineScaleSetsClientUpdateResponse{VirtualMachineScaleSet: *s.model()}, nil)
	}
	return res, failed
}

func (c call) deleteInstances(_ context.Context, _, name string, ids arm.VirtualMachineScaleSetVMInstanceRequiredIDs, options *arm.VirtualMachineScaleSetsClientBeginDeleteInstancesOptions) (
	res azfake.PollerResponder[arm.VirtualMachineScaleSetsClientDeleteInstancesResponse], failed azfake.ErrorResponder,
) {
	switch s := find(c.cloud.sets, name); {
	case s == nil:
		failed.SetError(notFound(name))
	case len(ids.InstanceIDs) == 0 || slices.ContainsFunc(ids.InstanceIDs, func(id *string) bool { return s.index(*id) < 0 }):
		failed.SetError(refuse(http.StatusBadRequest, "InvalidParameter", "The provided instanceId is not an active Virtual Machine Scale Set VM instanceId."))
	case c.cloud.behavior.NoForce && options != nil && options.ForceDeletion != nil && *options.ForceDeletion:
		failed.SetError(refuse(http.StatusConflict, "OperationNotAllowed", "Operation 'ForceDelete' is not allowed on resource '%s'.", name))
	default:
		for _, id := range ids.InstanceIDs {
			c.cloud.deleteLocked(s, &s.vms[s.index(*id)])
		}
		c.accepted(c.cloud.beginLocked(s, c.cloud.behavior.DeleteFailure))
		res.AddNonTerminalResponse(http.StatusAccepted, nil)
	}
	return res, failed
}

func (c call) listSetVMs(_, name string, options *arm.VirtualMachineScaleSetVMsClientListOptions) (res azfake.PagerResponder[arm.VirtualMachineScaleSetVMsClientListResponse]) {
	s := find(c.seen(c.cloud.staleVMs), name)
	if s != nil && s.Flexible {
		// These are only names, which come from the scale set and not from the VMs.
		s = find(c.seen(c.cloud.staleSets), name)
	}
	if s == nil {
		res.AddError(notFound(name))
		return res
	}
	vms, next := page(c, s.vms)
	list := arm.VirtualMachineScaleSetVMListResult{NextLink: next, Value: []*arm.VirtualMachineScaleSetVM{}}
	for _, vm := range vms {
		model := s.uniformVM(vm, options != nil && options.Expand != nil)
		if s.Flexible {
			model.Properties = nil
		}
		list.Value = append(list.Value, model)
	}
	res.AddPage(http.StatusOK, arm.VirtualMachineScaleSetVMsClientListResponse{VirtualMachineScaleSetVMListResult: list}, nil)
	return res
}

func (c call) getSetVM(_ context.Context, _, name, instanceID string, _ *arm.VirtualMachineScaleSetVMsClientGetOptions) (
	res azfake.Responder[arm.VirtualMachineScaleSetVMsClientGetResponse], failed azfake.ErrorResponder,
) {
	if s := find(c.seen(c.cloud.staleVMs), name); s != nil && !s.Flexible && s.index(instanceID) >= 0 {
		res.SetResponse(http.StatusOK, arm.VirtualMachineScaleSetVMsClientGetResponse{VirtualMachineScaleSetVM: *s.uniformVM(s.vms[s.index(instanceID)], false)}, nil)
	} else {
		failed.SetError(notFound(instanceID))
	}
	return res, failed
}

func (c call) listVMs(_ string, options *arm.VirtualMachinesClientListOptions) (res azfake.PagerResponder[arm.VirtualMachinesClientListResponse]) {
	sets := c.seen(c.cloud.staleVMs)
	i := slices.IndexFunc(sets, func(s *scaleSet) bool {
		return s.Flexible && options != nil && options.Filter != nil && strings.EqualFold(*options.Filter, "'virtualMachineScaleSet/id' eq '"+s.id()+"'")
	})
	if i < 0 {
		res.AddError(refuse(http.StatusBadRequest, "InvalidParameter", "The $filter does not name a flexible scale set."))
		return res
	}
	vms, next := page(c, sets[i].vms)
	list := arm.VirtualMachineListResult{NextLink: next, Value: []*arm.VirtualMachine{}}
	for _, vm := range vms {
		list.Value = append(list.Value, sets[i].flexibleVM(vm, options.Expand != nil))
	}
	res.AddPage(http.StatusOK, arm.VirtualMachinesClientListResponse{VirtualMachineListResult: list}, nil)
	return res
}

func (c call) getVM(_ context.Context, _, name string, _ *arm.VirtualMachinesClientGetOptions) (
	res azfake.Responder[arm.VirtualMachinesClientGetResponse], failed azfake.ErrorResponder,
) {
	for _, s := range c.seen(c.cloud.staleVMs) {
		if i := s.index(name); s.Flexible && i >= 0 {
			res.SetResponse(http.StatusOK, arm.VirtualMachinesClientGetResponse{VirtualMachine: *s.flexibleVM(s.vms[i], false)}, nil)
			return res, failed
		}
	}
	failed.SetError(notFound(name))
	return res, failed
}

func (c call) listSKUs(options *arm.ResourceSKUsClientListOptions) (res azfake.PagerResponder[arm.ResourceSKUsClientListResponse]) {
	var all []*arm.ResourceSKU
	if options == nil || options.Filter == nil || *options.Filter == "location eq '"+Region+"'" {
		all = catalogue(c.cloud.behavior.Restricted)
	}
	var list arm.ResourceSKUsResult
	list.Value, list.NextLink = page(c, all)
	res.AddPage(http.StatusOK, arm.ResourceSKUsClientListResponse{ResourceSKUsResult: list}, nil)
	return res
}

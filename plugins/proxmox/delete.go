package main

import (
	"cmp"
	"context"
	"fmt"
	"strconv"

	"github.com/motley/motley/sdk"
)

// Delete stops the machine, tags it and destroys it. Each call first proves that the VMID still is the machine that was named.
func (p *plugin) Delete(ctx context.Context, ref sdk.InstanceRef) error {
	vmid, err := p.vmidOf(ref)
	if err != nil {
		return err
	}
	r, err := readResources(ctx)
	if err != nil {
		return err
	}
	g := r.guest(vmid)
	if g == nil {
		return confirmGone(ctx, vmid, ref.Name)
	}
	if g.Type != "qemu" {
		return nil
	}
	c, err := r.config(ctx, g)
	if err != nil {
		return err
	}
	if c.isBlank() {
		return lockError(vmid, c.get("lock"))
	}
	recallOrders(ctx).forget(ctx, vmid, ref.Name)
	m, ours := p.markerOf(vmid, c)
	tags := c.get("tags")
	tagged, begun := findTag(tags, clusterTagPrefix(p.cluster)) != "", findTag(tags, deletingTag) != ""
	switch {
	case !ours && tagged && (ref.Name == "" || c.get("name") == ref.Name):
		return refusal("Restore the line, or delete the machine in Proxmox.", "the description of %d lacks Motley's line, so it may be a copy", vmid)
	case !ours || m.Pool != ref.Group || (ref.Name != "" && ref.Name != m.Name && ref.Name != c.get("name")):
		return nil // The VMID has been reused, so the machine that was named is gone.
	case ref.Name == "" && tagged && !begun:
		return refusal("Wait until the machine's host reports its name.", "the VMID %d alone does not tell which machine is meant", vmid)
	case c.isSet("protection") && (tagged || c.isConfigured(vmid)):
		return refusal("Turn its protection off in Proxmox.", "the virtual machine %d is protected", vmid)
	case c.get("lock") != "":
		return lockError(vmid, c.get("lock"))
	}
	err = tearDown(ctx, g, c, m.Name)
	if pl, _ := p.pool(m.Pool); sdk.KindOf(err) == sdk.Unauthorized && !tagged && pl != nil && pl.mayBeCloning(ctx, r) {
		return sdk.Errorf(sdk.Transient, "the clone %d may have yet to join its resource pool", vmid)
	}
	return err
}

// destroyAction also takes the VMID out of backup jobs and high availability, which its next owner would inherit.
const destroyAction = "?purge=1"

func tearDown(ctx context.Context, g *guest, c vmConfig, name string) error {
	if c.isSet("protection") {
		return cmp.Or(c.update(ctx, g, sdk.Form{"protection": "0"}), sdk.Errorf(sdk.InProgress, "the clone %d no longer has its template's protection", g.VMID))
	}
	running, err := isRunning(ctx, g)
	if err != nil {
		return err
	}
	// The host never calls off the delete of a machine that is listed as deleting, so one that still works gets no tag.
	if tags := c.get("tags"); !running && findTag(tags, deletingTag) == "" {
		// A token that may not set tags must still be able to remove the clones that it could not finish.
		err := c.update(ctx, g, sdk.Form{"tags": withTag(tags, deletingTag)})
		if err != nil && sdk.KindOf(err) != sdk.Unauthorized {
			return err
		}
	}
	step, method, action := "destroying", "DELETE", destroyAction
	if running {
		step, method, action = "stopping", "POST", "/status/stop"
	}
	failure, err := runOnce(ctx, g, name, method, action)
	switch {
	case err != nil:
		return err
	case failure != nil:
		return sdk.Errorf(sdk.Transient, "%s %d failed: %w", step, g.VMID, failure)
	}
	return sdk.Errorf(sdk.InProgress, "Proxmox is %s %d", step, g.VMID)
}

// confirmGone tells a machine that is gone from one that is about to appear, or that the token may not see.
func confirmGone(ctx context.Context, vmid int, name string) error {
	ordered := recallOrders(ctx)
	if o, remembered := ordered[vmid]; remembered && o.Marker.Name == name {
		if running, _, _ := o.Task.outcome(ctx); running { // A worker whose host does not answer has died with it.
			return lockError(vmid, "clone")
		}
		ordered.forget(ctx, vmid, name)
	}
	// Only the destroy's task tells of a disk that is left.
	key := taskKey(vmid, name, destroyAction)
	if last := task(""); sdk.Recall(ctx, key, &last) {
		if running, _, _ := last.outcome(ctx); running {
			return lockError(vmid, "destroyed")
		}
		sdk.Remember(ctx, key, "", 0)
	}
	_, err := get[sdk.Text](ctx, "/cluster/nextid?vmid="+strconv.Itoa(vmid))
	if mentions(err, "already exists") {
		return &sdk.Error{Kind: sdk.Transient, Message: fmt.Sprintf("the VMID %d is in use, but the API token does not see it", vmid), Fix: permissionFix}
	}
	return err
}

func lockError(vmid int, lock string) error {
	kind := sdk.Transient
	if lock == "destroyed" {
		kind = sdk.InProgress
	}
	return &sdk.Error{
		Kind: kind, Message: fmt.Sprintf("the virtual machine %d is locked (%s)", vmid, lock),
		Fix: fmt.Sprintf("If no task works on it, run `qm unlock %d` on its host. If it has no name then, run `qm destroy %[1]d --destroy-unreferenced-disks`.", vmid),
	}
}

func refusal(fix, format string, args ...any) error {
	return &sdk.Error{Kind: sdk.Misconfigured, Message: fmt.Sprintf(format, args...), Fix: fix}
}

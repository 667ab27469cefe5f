package main

import (
	"cmp"
	"context"
	"encoding/base64"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/motley/motley/sdk"
)

// Finish waits for the clone, configures it, starts it, and tags it. The machine's state in Proxmox says which step is next.
func (p *plugin) Finish(ctx context.Context, ref sdk.InstanceRef) (sdk.Instance, error) {
	in := sdk.Instance{ID: ref.ID, Name: ref.Name, State: sdk.Creating, Unfinished: true}
	vmid, err := p.vmidOf(ref)
	if err != nil {
		return in, err
	}
	pl, err := p.pool(ref.Group)
	if err != nil {
		return in, err
	}
	r, err := readResources(ctx)
	if err != nil {
		return in, err
	}
	ordered, g := recallOrders(ctx), r.guest(vmid)
	if g == nil {
		in.Error, err = explainAbsence(ctx, ordered, vmid)
		return in, err
	}
	c, err := r.config(ctx, g)
	if err != nil || c.isBlank() {
		return in, err
	}
	m, ours := p.markerOf(vmid, c)
	if !ours || m.Pool != ref.Group || (ref.Name != "" && m.Name != ref.Name) {
		ordered.forget(ctx, vmid, cmp.Or(ref.Name, m.Name))
		in.Error = &sdk.Error{Kind: sdk.Failed, Message: fmt.Sprintf("another machine has taken the VMID %d", vmid), Fix: "Give the pool vmids that nothing else uses."}
		return in, nil
	}
	in.Name = m.Name
	switch {
	case findTag(c.get("tags"), deletingTag) != "":
		in.State, in.Unfinished = sdk.Deleting, false
	case findTag(c.get("tags"), pl.tag) != "":
		in.State, in.Unfinished = sdk.Running, false
	case c.get("lock") == "":
		if running, failure := ordered.cloneOutcome(ctx, m); running || failure != nil {
			in.Error = failure
			return in, nil //nolint:nilerr // The machine has failed, not this call.
		}
		err = pl.bringUp(ctx, r, g, c, m, &in)
	}
	// A clone is unlocked before it joins the resource pool that gives the token its privileges.
	if sdk.KindOf(err) == sdk.Unauthorized && pl.mayBeCloning(ctx, r) {
		in.State, in.Unfinished = sdk.Creating, true
		return in, nil
	}
	return in, err
}

// mayBeCloning reports whether a clone runs on the host of one of the pool's templates.
func (pl *pool) mayBeCloning(ctx context.Context, r *resources) bool {
	templates, _ := pl.usableTemplates(r) // The listing warns of the others.
	return slices.ContainsFunc(templates, func(g *guest) bool {
		if r.unreachable[g.Node] != nil {
			return false
		}
		cloning, _ := isCloning(ctx, g.Node) // Without an answer, the caller's own error stands.
		return cloning
	})
}

// explainAbsence returns neither a failure nor an error while the clone's worker has yet to write anything.
func explainAbsence(ctx context.Context, ordered orders, vmid int) (*sdk.Error, error) {
	o, remembered := ordered[vmid]
	if remembered {
		running, failure, err := o.Task.outcome(ctx)
		if failure != nil {
			ordered.forget(ctx, vmid, o.Marker.Name)
		}
		if running || failure != nil || err != nil {
			return failure, err
		}
	}
	return nil, &sdk.Error{
		Kind: sdk.Transient, Message: fmt.Sprintf("the virtual machine %d is not listed", vmid),
		Fix: "Look for a failed clone in Proxmox's task log, and check that the API token has VM.Audit on /vms.",
	}
}

func (pl *pool) bringUp(ctx context.Context, r *resources, g *guest, c vmConfig, m marker, in *sdk.Instance) error {
	running, err := isRunning(ctx, g)
	if err != nil {
		return err
	}
	if running {
		// A listing takes a tagged machine's name and memory from the statistics, so those must have caught up.
		if g.Status != "running" || g.Name != c.get("name") {
			return nil
		}
		in.State, in.Unfinished = sdk.Running, false
		return pl.setTags(ctx, g, c, m)
	}
	h, err := pl.hardware(ctx, r)
	if err != nil {
		return err
	}
	if changes := pl.changesTo(c, m, h.CPUs); len(changes) > 0 {
		if err := c.update(ctx, g, changes); err != nil {
			return err
		}
	}
	in.Error, err = runOnce(ctx, g, m.Name, "POST", "/status/start")
	// A start from before a restart may hold the lock, or have won.
	if in.Error != nil && (mentions(in.Error, "already running") || mentions(in.Error, "can't lock file")) {
		in.Error = nil
	}
	return err
}

func (pl *pool) setTags(ctx context.Context, g *guest, c vmConfig, m marker) error {
	tags := withTag(c.get("tags"), pl.tag)
	if tag := specTag(c, m); tag != "" && findTag(tags, specTagPrefix) == "" {
		// A datacenter that allows only listed tags cannot list this one, and the machine works without it.
		if err := c.update(ctx, g, sdk.Form{"tags": withTag(tags, tag)}); sdk.KindOf(err) != sdk.Unauthorized {
			return err
		}
	}
	return c.update(ctx, g, sdk.Form{"tags": tags})
}

// changesTo returns the settings that a clone does not have yet.
func (pl *pool) changesTo(c vmConfig, m marker, cpus int64) sdk.Form {
	changes := pl.CloudInit.form()
	changes["smbios1"] = withSKU(c.get("smbios1"), strconv.Itoa(m.VMID))
	maps.DeleteFunc(changes, func(key, value string) bool { return c.get(key) == value })
	if c.cpus() != cpus {
		changes["sockets"], changes["cores"] = "1", strconv.FormatInt(cpus, 10)
		if c.get("vcpus") != "" {
			changes["delete"] = "vcpus"
		}
	}
	// A clone inherits its template's protection, under which it could never be deleted.
	if c.isSet("protection") && !c.isConfigured(m.VMID) {
		changes["protection"] = "0"
	}
	if c.memoryMiB() != m.MemoryMiB {
		changes["memory"] = strconv.FormatInt(m.MemoryMiB, 10)
	}
	// The pool's settings have changed since the clone was ordered.
	if current := pl.CloudInit.checksum(); m.CloudInit != current {
		outdated := m.String()
		m.CloudInit = current
		changes["description"] = strings.Replace(c.get("description"), outdated, m.String(), 1)
	}
	return changes
}

// withSKU lets the guest read its VMID, and so its provider ID, which Proxmox's cloud-init data does not have.
func withSKU(smbios, sku string) string {
	if property(smbios, "base64") == "1" {
		sku = base64.StdEncoding.EncodeToString([]byte(sku))
	}
	if property(smbios, "sku") == sku {
		return smbios
	}
	fields := slices.DeleteFunc(strings.Split(smbios, ","), func(field string) bool { return field == "" || strings.HasPrefix(field, "sku=") })
	return strings.Join(append(fields, "sku="+sku), ",")
}

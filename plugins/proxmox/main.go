// Command proxmox is the plugin that scales pools of Proxmox VE virtual machines, which it clones from templates.
package main

import (
	"context"
	"strconv"
	"strings"

	"github.com/motley/motley/sdk"
)

const prefix = "proxmox://"

type plugin struct {
	region  string
	cluster string
	pools   []*pool
}

var (
	_ sdk.Lister   = (*plugin)(nil)
	_ sdk.Creator  = (*plugin)(nil)
	_ sdk.Finisher = (*plugin)(nil)
	_ sdk.Deleter  = (*plugin)(nil)
)

func init() { sdk.Register(&plugin{}) }

func main() {}

func (*plugin) Describe() sdk.Info {
	return sdk.Info{
		Name: "proxmox", Version: "0.1.0", Prefixes: []string{prefix},
		// Proxmox reserves neither a VMID nor memory, so each create must see the one before it.
		MaxParallelChanges: 1,
		Config:             sdk.SchemaOf(config{}),
		Grants: []sdk.Grant{{
			Name: "api", Methods: []string{"GET", "POST", "PUT", "DELETE"}, Optional: true,
			Description: "https://HOST:8006/api2/json, with an API token in the header Authorization. Without it the plugin only claims nodes.",
		}},
	}
}

func (*plugin) Claim(_ context.Context, node sdk.Node) sdk.Claim {
	region, vmid, ok := parseProviderID(node.ProviderID)
	if !ok {
		return sdk.Claim{}
	}
	return sdk.Claim{Claimed: true, Instance: providerID(region, vmid), Reason: "Proxmox VE virtual machine " + strconv.Itoa(vmid) + " in " + region}
}

func providerID(region string, vmid int) string { return prefix + region + "/" + strconv.Itoa(vmid) }

func parseProviderID(id string) (region string, vmid int, ok bool) {
	rest, ours := strings.CutPrefix(id, prefix)
	region, digits, _ := strings.Cut(rest, "/")
	vmid, ok = parseVMID(digits)
	return region, vmid, ok && ours && region != ""
}

// parseVMID accepts the range that Proxmox does.
func parseVMID(text string) (int, bool) {
	vmid, err := strconv.ParseUint(text, 10, 31)
	return int(vmid), err == nil && vmid >= 100 && vmid <= 999_999_999
}

// vmidOf refuses a machine of another region, where the same VMID is another machine.
func (p *plugin) vmidOf(ref sdk.InstanceRef) (int, error) {
	region, vmid, ok := parseProviderID(ref.ID)
	if !ok || region != p.region {
		return 0, sdk.Errorf(sdk.Misconfigured, "%q is no machine of the region %q", ref.ID, p.region)
	}
	return vmid, nil
}

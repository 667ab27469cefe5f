package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/motley/motley/sdk"
)

const mebibyte = 1 << 20

type config struct {
	Region string                   `json:"region" pattern:"^[^/\\s]+$" doc:"The REGION in the Nodes' provider IDs, proxmox://REGION/VMID. Pools need it."`
	Pools  sdk.Groups[poolSettings] `json:"pools" doc:"The groups to scale."`
}

type poolSettings struct {
	sdk.GroupSettings
	Templates      []sdk.Text `json:"templates" doc:"The VMIDs of the templates to clone. A host uses its own if it has one."`
	Hosts          []sdk.Text `json:"hosts" doc:"The hosts that may run the machines. By default, those that have one of the templates."`
	VMIDs          sdk.Text   `json:"vmids" doc:"The pool's own VMIDs, as FIRST-LAST. By default, 10,000 that follow from the cluster's and the pool's names."`
	ResourcePool   string     `json:"resourcePool" doc:"The Proxmox resource pool that new machines join."`
	FullClone      bool       `json:"fullClone" doc:"Copies the template's disks. By default a clone is linked to them."`
	Storage        string     `json:"storage" doc:"Where a full clone's disks go. By default, beside the template's."`
	ReservedMemory sdk.Text   `json:"reservedMemory" doc:"The memory to leave free on a host. The default is 1Gi."`
	CloudInit      cloudInit  `json:"cloudInit" doc:"Replaces the template's cloud-init settings."`
}

type cloudInit struct {
	Custom       string   `json:"custom" doc:"Snippets, as in qm set --cicustom: vendor=STORAGE:snippets/FILE."`
	User         string   `json:"user" doc:"The user to create."`
	SSHKeys      string   `json:"sshKeys" doc:"That user's public keys, one a line."`
	IPConfig     []string `json:"ipConfig" doc:"One for each network device, such as ip=dhcp."`
	Nameserver   string   `json:"nameserver" doc:"DNS servers, separated by spaces."`
	SearchDomain string   `json:"searchDomain" doc:"DNS search domains, separated by spaces."`
}

// pool is a group's checked settings.
type pool struct {
	poolSettings
	tag       string
	vmids     vmidRange
	templates []int
	hosts     []string
	reserved  int64
	// invalid keeps the pool from growing.
	invalid error
}

func (p *plugin) Configure(_ context.Context, settings sdk.Settings) error {
	var c config
	if err := cmp.Or(sdk.DecodeConfig(settings, &c), c.Pools.Validate()); err != nil {
		return err
	}
	if c.Region == "" && len(c.Pools) > 0 {
		return sdk.Errorf(sdk.Misconfigured, "config: pools need a region, the REGION in the Nodes' provider IDs proxmox://REGION/VMID")
	}
	*p = plugin{region: c.Region, cluster: settings.ClusterName}
	for _, s := range c.Pools {
		added := &pool{poolSettings: s, tag: clusterTagPrefix(p.cluster) + escapeTag(s.Name)}
		added.invalid = cmp.Or(p.assignVMIDs(added), added.parse())
		p.pools = append(p.pools, added)
	}
	return nil
}

// assignVMIDs leaves the range empty if it is invalid, or an earlier pool's.
func (p *plugin) assignVMIDs(added *pool) error {
	vmids, err := parseVMIDRange(string(added.VMIDs), added.tag)
	if err != nil {
		return err
	}
	for _, other := range p.pools {
		if vmids.overlaps(other.vmids) {
			return fmt.Errorf("vmids %s overlap those of the pool %q", vmids, other.Name)
		}
	}
	added.vmids = vmids
	return nil
}

func (pl *pool) parse() error {
	for i, text := range pl.Templates {
		vmid, ok := parseVMID(strings.TrimSpace(string(text)))
		if !ok {
			return fmt.Errorf("templates[%d]: %q is not a VMID", i, text)
		}
		pl.templates = append(pl.templates, vmid)
	}
	for _, name := range pl.Hosts {
		pl.hosts = append(pl.hosts, strings.TrimSpace(string(name)))
	}
	reserved, err := sdk.ParseQuantity(cmp.Or(strings.TrimSpace(string(pl.ReservedMemory)), "1Gi"))
	switch {
	case err != nil:
		return fmt.Errorf("reservedMemory: %w", err)
	case len(pl.templates) == 0:
		return errors.New("templates is empty")
	case pl.Storage != "" && !pl.FullClone:
		return errors.New("storage needs fullClone: true, because a linked clone stays beside its template")
	}
	pl.reserved = int64(min(reserved, math.MaxInt64/4))
	for i, device := range pl.CloudInit.IPConfig {
		if isFixedAddress(device) && pl.MaxSize > 1 {
			return fmt.Errorf("cloudInit.ipConfig[%d] would give every machine the same address", i)
		}
	}
	return nil
}

// form returns the settings under Proxmox's names.
func (c cloudInit) form() sdk.Form {
	keys := strings.TrimSpace(strings.NewReplacer("\r", "", "\ufeff", "").Replace(c.SSHKeys))
	form := sdk.Form{
		"cicustom": c.Custom, "ciuser": c.User, "nameserver": c.Nameserver, "searchdomain": c.SearchDomain,
		"sshkeys": sdk.Escape(keys), // Proxmox wants these escaped once more than the form does.
	}
	for i, device := range c.IPConfig {
		form["ipconfig"+strconv.Itoa(i)] = device
	}
	for key, value := range form {
		form[key] = strings.TrimSpace(value)
		if form[key] == "" {
			delete(form, key)
		}
	}
	return form
}

func (p *plugin) pool(name string) (*pool, error) {
	for _, pl := range p.pools {
		if pl.Name == name {
			return pl, nil
		}
	}
	return nil, sdk.Errorf(sdk.Misconfigured, "the config has no pool %q", name)
}

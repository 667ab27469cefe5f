package main

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/motley/motley/sdk"
)

const (
	regionLabel = "topology.kubernetes.io/region"
	zoneLabel   = "topology.kubernetes.io/zone"
)

// hardware is what a pool's machines have.
type hardware struct {
	CPUs, MemoryMiB int64
	Disk, Arch      string
	CloudInitDrive  bool
	// FixedAddresses holds the keys, such as ipconfig0, under which the template has one.
	FixedAddresses []string
	// Created is the template's time of creation, in Unix seconds.
	Created int64
}

var templateCache = sdk.Cache[hardware]{MaxAge: time.Minute}

func badPool(format string, args ...any) error {
	return &sdk.Error{Kind: sdk.Misconfigured, Message: fmt.Sprintf(format, args...), Fix: "Correct the pool in the plugin's manifest, or its template in Proxmox."}
}

// usableTemplates returns the pool's templates that exist. The error is that of the first one that does not.
func (pl *pool) usableTemplates(r *resources) (usable []*guest, err error) {
	for _, vmid := range pl.templates {
		switch g := r.guest(vmid); {
		case g == nil || g.Type != "qemu":
			err = cmp.Or(err, badPool("the template %d does not exist, or the API token may not see it", vmid))
		case !g.Template && g.Status != "unknown":
			err = cmp.Or(err, badPool("the virtual machine %d is not a template", vmid))
		case findTag(g.Tags, tagPrefix) != "" || findTag(g.Tags, deletingTag) != "" || findTag(g.Tags, specTagPrefix) != "":
			err = cmp.Or(err, badPool("the template %d has a tag of Motley's, which its clones would inherit", vmid))
		default:
			usable = append(usable, g)
		}
	}
	return usable, err
}

// hardware returns that of the first template that can be read, with the pool's own cpu and memory.
func (pl *pool) hardware(ctx context.Context, r *resources) (hardware, error) {
	if pl.invalid != nil {
		return hardware{}, badPool("%v", pl.invalid)
	}
	templates, err := pl.usableTemplates(r)
	for _, g := range templates {
		var h hardware
		h, err = r.template(ctx, g)
		if err != nil {
			continue
		}
		if err := pl.checkCloudInit(h, g.VMID); err != nil {
			return h, err
		}
		if host := r.hosts[g.Node]; host != nil {
			h.Arch = cmp.Or(h.Arch, host.Arch)
		}
		h.CPUs = cmp.Or(wholeUnits(pl.CPU, 1), h.CPUs)
		h.MemoryMiB = cmp.Or(wholeUnits(pl.Memory, mebibyte), h.MemoryMiB)
		return h, nil
	}
	return hardware{}, err
}

func (r *resources) template(ctx context.Context, g *guest) (hardware, error) {
	return templateCache.Get(ctx, "template "+strconv.Itoa(g.VMID), func() (hardware, error) {
		c, err := r.config(ctx, g)
		return hardware{c.cpus(), c.memoryMiB(), c.bootDiskSize(), c.get("arch"), c.hasCloudInitDrive(), c.fixedAddresses(), c.created()}, err
	})
}

func (pl *pool) checkCloudInit(h hardware, template int) error {
	own := pl.CloudInit.form()
	if !h.CloudInitDrive && len(own) > 0 {
		return badPool("the pool has cloudInit settings, but the template %d has no cloud-init drive", template)
	}
	for _, key := range h.FixedAddresses {
		if h.CloudInitDrive && pl.MaxSize > 1 && own[key] == "" && !hasNetworkSnippet(own["cicustom"]) {
			return badPool("the %s of the template %d would give every machine the same address: set cloudInit.ipConfig", key, template)
		}
	}
	return nil
}

// wholeUnits rounds a quantity up. It is 0 for one that is unset or invalid, of which the SDK warns.
func wholeUnits(quantity sdk.Text, unit float64) int64 {
	value, err := sdk.ParseQuantity(strings.TrimSpace(string(quantity)))
	if err != nil {
		return 0
	}
	return int64(min(math.Ceil(value/unit), math.MaxInt32))
}

// eligibleHosts returns the hosts that the pool may use, online or not.
func (pl *pool) eligibleHosts(templates []*guest) []string {
	hosts := slices.Clone(pl.hosts)
	if len(hosts) == 0 {
		for _, g := range templates {
			hosts = append(hosts, g.Node)
		}
	}
	slices.Sort(hosts)
	return slices.Compact(hosts)
}

// group describes a pool without its machines.
func (p *plugin) group(ctx context.Context, pl *pool, r *resources) sdk.Group {
	templates, missing := pl.usableTemplates(r)
	hosts := pl.eligibleHosts(templates)
	h, err := pl.hardware(ctx, r)
	group := pl.Group(p.nodeTemplate(h, hosts))
	if group.Template != nil {
		// Only a cluster with Proxmox's cloud controller manager has these.
		for _, key := range []string{regionLabel, zoneLabel} {
			if _, own := pl.Labels[key]; !own && group.Template.Labels[key] != "" {
				group.Template.OptionalLabels = append(group.Template.OptionalLabels, key)
			}
		}
	}
	if err != nil {
		problem := sdk.ProblemOf("no machine can be cloned", err)
		group.CannotGrow = &problem
	} else if missing != nil {
		group.Warnings = append(group.Warnings, sdk.ProblemOf("a template is not used", missing))
	}
	for _, host := range hosts {
		if r.hosts[host] == nil {
			group.Warnings = append(group.Warnings, sdk.ProblemOf("a host is not used", badPool("hosts: the Proxmox cluster has no host %q", host)))
		}
	}
	return group
}

func (p *plugin) nodeTemplate(h hardware, hosts []string) sdk.Template {
	t := sdk.Template{Capacity: map[string]string{}, Labels: map[string]string{}}
	if h.CPUs > 0 {
		t.Capacity["cpu"] = strconv.FormatInt(h.CPUs, 10)
		t.Capacity["memory"] = strconv.FormatInt(h.MemoryMiB, 10) + "Mi"
	}
	if h.Disk != "" {
		t.Capacity["ephemeral-storage"] = h.Disk
	}
	if h.Arch == "aarch64" {
		t.Labels["kubernetes.io/arch"] = "arm64"
	}
	if sdk.CheckLabel(regionLabel, p.region) == nil {
		t.Labels[regionLabel] = p.region
	}
	if len(hosts) == 1 && sdk.CheckLabel(zoneLabel, hosts[0]) == nil {
		t.Labels[zoneLabel] = hosts[0]
	}
	return t
}

package main

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/motley/motley/sdk"
)

const permissionFix = "Give the API token the privileges that docs/guides/clouds/proxmox.md lists."

// rules go by text, because Proxmox answers nearly every refusal with 500, and a failed task has no code.
var rules = sdk.ErrorRules{
	{Status: 401, Fix: "Check the API token. The header must read PVEAPIToken=USER@REALM!ID=SECRET."},
	{Status: 403, Fix: permissionFix},
	{Status: 501, Kind: sdk.Misconfigured, Fix: "Check that the grant's URL ends in /api2/json."},
	{Mentions: []string{"quota exceeded"}, Kind: sdk.OverQuota, Fix: "Raise the storage's quota."},
	{
		Mentions: []string{"no space left", "out of space", "not enough free space", "insufficient free space", "free space in thin pool"},
		Kind:     sdk.SoldOut, Fix: "Free some space on the storage.",
	},
	{Mentions: []string{"cannot allocate memory", "out of memory", "hugepage allocation failed"}, Kind: sdk.SoldOut, Fix: "Free some memory on the host, or raise the pool's reservedMemory."},
	{
		Mentions: []string{"could not find a free device", "could not create mediated device", "in use by vmid", "in use by running vmid", "reserved for use by vmid"},
		Kind:     sdk.SoldOut, Fix: "Add devices to the template's PCI mapping, or lower the pool's maxSize.",
	},
	{
		Mentions: []string{"uses local storage", "non-shared storage"},
		Kind:     sdk.Misconfigured, Fix: "Put the template on shared storage, or give each of the pool's hosts a template of its own.",
	},
	{Mentions: []string{"clone feature is not supported"}, Kind: sdk.Misconfigured, Fix: "Set fullClone: true, or move the template to a storage that has linked clones."},
	// The machine has moved or gone since it was listed. The next look tells which.
	{Status: 500, Mentions: []string{"configuration file"}, Kind: sdk.Transient},
	{
		Mentions: []string{
			"does not exist", "no such cluster node", "is not available on node", "is disabled", "vcpus allowed", "balloon value too large", "only root can", "ssh public key validation",
			"total memory for numa nodes", "must be aligned to", "minimum memory must be", "numa needs to be enabled", "doesn't support hugepages",
			"doesn't exist", "is not a multiple of", "total memory is bigger than", "cannot enable memory hotplugging", "numa hostnodes need to be defined",
			"not in the snippets directory", "snippets too big", "mapping not found", "mapping invalid", "iommu not present",
			"kvm virtualisation configured, but not available", "too old to run machine type", "custom cputype",
		},
		Kind: sdk.Misconfigured, Fix: "Correct the pool's settings, or its template.",
	},
}

var api = sdk.API{URL: "grant://api", Err: func(res sdk.Response) error {
	var reply struct {
		Message string
		Errors  map[string]string
	}
	_ = json.Unmarshal(res.Body, &reply) // Older releases have the message only in the status line.
	message := strings.TrimSpace(cmp.Or(reply.Message, res.StatusText()))
	for _, parameter := range slices.Sorted(maps.Keys(reply.Errors)) {
		message += " " + parameter + ": " + strings.TrimSpace(reply.Errors[parameter])
	}
	return rules.Err(res, "", message)
}}

func get[T any](ctx context.Context, path string) (data T, err error) {
	var reply struct{ Data *T }
	if err := api.JSON(ctx, "GET", path, nil, &reply); err != nil {
		return data, err
	}
	if reply.Data == nil {
		return data, sdk.Errorf(sdk.Transient, "GET %s: the reply has no data", path)
	}
	return *reply.Data, nil
}

func hostPath(host string) string { return "/nodes/" + sdk.Escape(host) }

func mentions(err error, phrase string) bool {
	return err != nil && strings.Contains(strings.ToLower(err.Error()), phrase)
}

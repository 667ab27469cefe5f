package main

import (
	"slices"

	"github.com/motley/motley/sdk"
	"github.com/motley/motley/sdk/skim"
)

// decodeResources reads the reply of /cluster/resources, which grows with the cluster.
func decodeResources(body string) ([]resource, error) {
	const bytesPerEntry = 300
	entries := make([]resource, 0, len(body)/bytesPerEntry)
	c, whole := skim.NewCursor(body), true
	c.Object(func(key string) {
		if key != "data" {
			return
		}
		c.Array(func() {
			entry := decodeResource(c)
			whole = whole && entry.Type != "" && (entry.Type != "qemu" || (entry.VMID != 0 && entry.Node != ""))
			entries = append(entries, entry)
		})
	})
	// Proxmox shows every token the hosts.
	if c.Broken() || !whole || !slices.ContainsFunc(entries, func(entry resource) bool { return entry.Type == "node" }) {
		return nil, sdk.Errorf(sdk.Transient, "GET /cluster/resources: the reply is not a whole list of resources")
	}
	return entries, nil
}

func decodeResource(c *skim.Cursor) (entry resource) {
	c.Object(func(key string) {
		switch key {
		case "type":
			entry.Type = c.Value().Text()
		case "node":
			entry.Node = c.Value().Text()
		case "tags":
			entry.Tags = c.Value().Text()
		case "lock":
			entry.Lock = c.Value().Text()
		case "vmid":
			entry.VMID = int(c.Value().Int())
		case "name":
			entry.Name = c.Value().Text()
		case "status":
			entry.Status = c.Value().Text()
		case "template":
			entry.Template = c.Value() == "1"
		case "mem":
			entry.Mem = c.Value().Int()
		case "memhost":
			entry.MemHost = c.Value().Int()
		case "host-arch":
			entry.Arch = c.Value().Text()
		case "maxmem":
			entry.MaxMem = c.Value().Int()
		}
	})
	return entry
}

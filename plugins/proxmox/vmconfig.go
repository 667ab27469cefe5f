package main

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/motley/motley/sdk"
)

// vmConfig is a machine's configuration. Its keys are open, as in scsi0 to scsi30, and releases differ in which numbers they quote.
type vmConfig map[string]sdk.Text

func (c vmConfig) get(key string) string { return string(c[key]) }

func (c vmConfig) isSet(key string) bool { return c[key] == "1" }

func (c vmConfig) number(key string, fallback int64) int64 {
	n, _ := strconv.ParseInt(c.get(key), 10, 64) // An absent key has the fallback.
	return cmp.Or(n, fallback)
}

// isBlank reports whether this is the stand-in that Proxmox writes at the start of a clone, or at the end of a destroy.
func (c vmConfig) isBlank() bool {
	return c.get("name") == "" && (c.get("lock") == "clone" || c.get("lock") == "destroyed")
}

func (c vmConfig) cpus() int64 {
	return c.number("vcpus", c.number("sockets", 1)*c.number("cores", 1))
}

func (c vmConfig) memoryMiB() int64 {
	current, _ := strconv.ParseInt(property(c.get("memory"), "current"), 10, 64) // It is usually a bare number.
	return cmp.Or(current, c.number("memory", 512))
}

// created is in Unix seconds, or 0. A clone has its template's.
func (c vmConfig) created() int64 {
	seconds, _ := strconv.ParseInt(property(c.get("meta"), "ctime"), 10, 64) // Older machines have none.
	return seconds
}

// bootDiskSize returns a Kubernetes quantity, or "".
func (c vmConfig) bootDiskSize() string {
	for _, device := range append(strings.Split(property(c.get("boot"), "order"), ";"), c.get("bootdisk")) {
		size := property(c.get(device), "size")
		if size == "" || property(c.get(device), "media") == "cdrom" {
			continue
		}
		if strings.ContainsAny(size, "KMGT") {
			size += "i"
		}
		return size
	}
	return ""
}

func (c vmConfig) hasCloudInitDrive() bool {
	for _, value := range c {
		if strings.Contains(string(value), "cloudinit") && property(string(value), "media") == "cdrom" {
			return true
		}
	}
	return false
}

// fixedAddresses returns the keys that give the machine an address of its own.
func (c vmConfig) fixedAddresses() (keys []string) {
	for key := range c {
		if strings.HasPrefix(key, "ipconfig") && isFixedAddress(c.get(key)) && !hasNetworkSnippet(c.get("cicustom")) {
			keys = append(keys, key)
		}
	}
	slices.Sort(keys)
	return keys
}

func isFixedAddress(ipconfig string) bool {
	return strings.Contains(property(ipconfig, "ip")+property(ipconfig, "ip6"), "/")
}

// hasNetworkSnippet reports whether a snippet takes the place of every ipconfig.
func hasNetworkSnippet(cicustom string) bool { return property(cicustom, "network") != "" }

// isConfigured reports whether a clone has got its pool's settings, which come in one request with its SKU.
func (c vmConfig) isConfigured(vmid int) bool {
	return withSKU(c.get("smbios1"), strconv.Itoa(vmid)) == c.get("smbios1")
}

// update changes the machine only if its configuration is still c.
func (c vmConfig) update(ctx context.Context, g *guest, changes sdk.Form) error {
	changes["digest"] = c.get("digest")
	return api.Form(ctx, "PUT", g.path()+"/config", changes, nil)
}

// property reads a value out of text such as "local:vm-100-disk-0,size=8G".
func property(text, key string) string {
	for part := range strings.SplitSeq(text, ",") {
		if value, found := strings.CutPrefix(strings.TrimSpace(part), key+"="); found {
			return value
		}
	}
	return ""
}

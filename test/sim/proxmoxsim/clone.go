package proxmoxsim

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

var (
	cloneParameters = []string{"newid", "name", "description", "pool", "snapname", "storage", "format", "full", "target", "bwlimit"}
	dnsName         = regexp.MustCompile(`^[a-zA-Z0-9]([a-zA-Z0-9.-]*[a-zA-Z0-9])?$`)
	isShared        = map[string]bool{"ceph": true, "local-lvm": false}
)

const unknownProperty = "property is not defined in schema and the schema does not allow additional properties"

func (c *Cluster) cloneLocked(req request) (any, error) {
	for name := range req.params {
		if !slices.Contains(cloneParameters, name) {
			return nil, badParameter(name, unknownProperty)
		}
	}
	newID, err := strconv.Atoi(req.params["newid"])
	if err != nil || newID < 100 || newID > 999_999_999 {
		return nil, badParameter("newid", "invalid format - value does not look like a valid VM ID")
	}
	if name := req.params["name"]; name != "" && !dnsName.MatchString(name) {
		return nil, badParameter("name", "invalid format - value does not look like a valid DNS name")
	}
	if _, err := c.checkCloneLocked(req, newID); err != nil {
		return nil, err
	}
	var config Config
	vm := &VM{ID: newID, Host: req.host, Config: Config{"description": " qmclone temporary file\n", "lock": "clone"}}
	begin := func(t *task) error {
		source, err := c.checkCloneLocked(req, newID)
		if err != nil {
			return err
		}
		if other := c.vms[newID]; other != nil {
			return fmt.Errorf("close (rename) atomic file '/etc/pve/nodes/%s/qemu-server/%d.conf' failed: File exists", req.host, newID)
		}
		config, c.vms[newID] = clonedConfig(source, req, newID, t.pid), vm
		return nil
	}
	// Drives are copied in the order of their names, so the cloud-init drive, ide2, comes before the disk that may not fit.
	copyCloudInitDrive := func(*task) error {
		vm.Config = config
		return nil
	}
	copyDisk := func(t *task) error {
		if err := t.orderedFailure(); err != nil {
			delete(c.vms, newID)
			return fmt.Errorf("clone failed: %w", err)
		}
		delete(vm.Config, "lock")
		vm.awaitsPool = req.params["pool"] != ""
		return nil
	}
	end := func(*task) error {
		vm.Host = cmp.Or(req.params["target"], req.host)
		if vm.awaitsPool && c.poolsLocked {
			// The cleanup looks for the configuration only on the template's host.
			if vm.Host == req.host {
				delete(c.vms, newID)
			}
			return fmt.Errorf("clone failed: can't add VM %d to pool '%s': cfs-lock 'file-user_cfg' error: got lock request timeout", newID, req.params["pool"])
		}
		vm.awaitsPool, vm.Pool = false, req.params["pool"]
		return nil
	}
	return c.forkLocked(req, "qmclone", newID, begin, copyCloudInitDrive, copyDisk, end), nil
}

// checkCloneLocked sees only this host's machines, so a VMID that is taken on another fails in the worker.
func (c *Cluster) checkCloneLocked(req request, newID int) (*VM, error) {
	target, storage, pool := cmp.Or(req.params["target"], req.host), req.params["storage"], req.params["pool"]
	shared, storageExists := isShared[storage]
	switch {
	case pool != "" && pool != "k8s":
		return nil, fmt.Errorf("pool '%s' does not exist", pool)
	case c.hosts[target] == nil:
		return nil, fmt.Errorf("no such cluster node '%s'", target)
	case storage != "" && !storageExists:
		return nil, fmt.Errorf("storage '%s' does not exist", storage)
	case storage != "" && target != req.host && !shared:
		return nil, fmt.Errorf("can't clone to non-shared storage '%s'", storage)
	case c.noQuorum:
		return nil, errors.New("cluster not ready - no quorum?")
	}
	source, err := c.unlockedVMLocked(req)
	if err != nil {
		return nil, err
	}
	sourceStorage, _, _ := strings.Cut(source.Config["scsi0"], ":")
	switch other := c.vms[newID]; {
	case storage != "" && req.params["full"] != "1" && source.isTemplate():
		return nil, errors.New("parameter 'storage' not allowed for linked clones")
	case target != req.host && !isShared[sourceStorage]:
		return nil, fmt.Errorf("can't clone VM to node '%s' (VM uses local storage)", target)
	case other != nil && other.Host == req.host:
		return nil, fmt.Errorf("unable to create VM %d: config file already exists", newID)
	}
	return source, nil
}

// clonedConfig keeps the source's tags, protection and description.
func clonedConfig(source *VM, req request, newID, serial int) Config {
	config := maps.Clone(source.Config)
	delete(config, "template")
	config["lock"] = "clone"
	config["name"] = cmp.Or(req.params["name"], "Copy-of-VM-"+source.Config["name"])
	config["smbios1"] = strings.Replace(source.Config["smbios1"], uuid(source.ID), uuid(serial), 1)
	if description := req.params["description"]; description != "" {
		config["description"] = description
	}
	storage, _, _ := strings.Cut(source.Config["scsi0"], ":")
	config["scsi0"] = fmt.Sprintf("%s:vm-%d-disk-0,size=20G", cmp.Or(req.params["storage"], storage), newID)
	return config
}

package proxmoxsim

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// settings holds the format of each setting that the simulator can change.
var settings = map[string]*regexp.Regexp{
	"cores": regexp.MustCompile(`^[1-9]\d*$`), "sockets": regexp.MustCompile(`^[1-9]\d*$`), "memory": regexp.MustCompile(`^[1-9]\d+$`),
	"tags":        regexp.MustCompile(`(?i)^([a-z0-9_][a-z0-9_+.-]*[;, ]*)*$`),
	"smbios1":     regexp.MustCompile(`^((uuid=[0-9a-f-]{36}|base64=[01]|(family|manufacturer|product|serial|sku|version)=[A-Za-z0-9+/]+={0,2})(,|$))+$`),
	"sshkeys":     regexp.MustCompile(`^[-%a-zA-Z0-9_.!~*'()]*$`),
	"cicustom":    regexp.MustCompile(`^((meta|network|user|vendor)=[^:,]+:[^,]+(,|$))+$`),
	"ipconfig0":   regexp.MustCompile(`^((ip|ip6|gw|gw6)=[^,]+(,|$))+$`),
	"description": regexp.MustCompile(`.`),
	"protection":  regexp.MustCompile(`^[01]$`),
	"ciuser":      regexp.MustCompile(`.`), "nameserver": regexp.MustCompile(`.`), "searchdomain": regexp.MustCompile(`.`),
}

func (c *Cluster) vmLocked(req request) (*VM, error) {
	if vm := c.vms[req.vmid]; vm != nil && vm.Host == req.host {
		return vm, nil
	}
	return nil, fmt.Errorf("Configuration file 'nodes/%s/qemu-server/%d.conf' does not exist", req.host, req.vmid) //nolint:staticcheck // It is Proxmox's text.
}

func (c *Cluster) unlockedVMLocked(req request) (*VM, error) {
	vm, err := c.vmLocked(req)
	if err == nil && vm.Config["lock"] != "" {
		return nil, fmt.Errorf("VM is locked (%s)", vm.Config["lock"])
	}
	return vm, err
}

func (c *Cluster) configLocked(req request) (any, error) {
	vm, err := c.vmLocked(req)
	if err != nil {
		return nil, err
	}
	config := map[string]any{"digest": vm.Config.digest()}
	for key, value := range vm.Config {
		config[key] = value
		if slices.Contains([]string{"cores", "sockets", "vcpus", "template", "protection"}, key) {
			config[key] = vm.Config.number(key, 0)
		}
	}
	return config, nil
}

func (c *Cluster) updateLocked(req request) (any, error) {
	changes := maps.Clone(req.params)
	delete(changes, "digest")
	delete(changes, "delete")
	for key, value := range changes {
		if settings[key] == nil {
			return nil, badParameter(key, unknownProperty)
		}
		if !settings[key].MatchString(value) {
			return nil, badParameter(key, "invalid format - format error")
		}
	}
	vm, err := c.unlockedVMLocked(req)
	if err != nil {
		return nil, err
	}
	if vm.awaitsPool {
		return nil, forbidden(vm.ID, "VM.Config.Options")
	}
	if err := c.checkFileLockLocked(req.host, req.vmid); err != nil {
		return nil, err
	}
	if digest := req.params["digest"]; digest != "" && digest != vm.Config.digest() {
		return nil, errors.New("checksum mismatch (file change by other user?)")
	}
	if tags, changed := changes["tags"]; changed {
		changes["tags"] = strings.Join(slices.Compact(slices.Sorted(strings.SplitSeq(strings.ToLower(tags), ";"))), ";")
	}
	maps.Copy(vm.Config, changes)
	delete(vm.Config, req.params["delete"])
	return nil, nil
}

func (c *Cluster) statusLocked(req request) (any, error) {
	vm, err := c.vmLocked(req)
	if err != nil {
		return nil, err
	}
	return struct {
		VMID   int    `json:"vmid"`
		Name   string `json:"name,omitempty"`
		Status string `json:"status"`
		Lock   string `json:"lock,omitempty"`
	}{vm.ID, vm.Config["name"], vm.status(), vm.Config["lock"]}, nil
}

// startLocked checks nothing before it forks, and nor does stopLocked.
func (c *Cluster) startLocked(req request) (any, error) {
	return c.forkLocked(req, "qmstart", req.vmid, c.powerStep(req, true)), nil
}

func (c *Cluster) stopLocked(req request) (any, error) {
	return c.forkLocked(req, "qmstop", req.vmid, c.powerStep(req, false)), nil
}

func (c *Cluster) powerStep(req request, on bool) func(*task) error {
	return func(t *task) error {
		vm, err := c.unlockedVMLocked(req)
		if err != nil {
			return err
		}
		if on && vm.Running {
			return fmt.Errorf("VM %d already running", vm.ID)
		}
		if err := t.orderedFailure(); err != nil {
			return err
		}
		vm.Running = on
		return nil
	}
}

// destroyLocked leaves the check of the machine's lock to the worker.
func (c *Cluster) destroyLocked(req request) (any, error) {
	check := func() error {
		vm, err := c.vmLocked(req)
		switch {
		case err != nil:
			return err
		case vm.awaitsPool:
			return forbidden(vm.ID, "VM.Allocate")
		case vm.Config["protection"] == "1":
			return fmt.Errorf("can't remove VM %d - protection mode enabled", vm.ID)
		case vm.Running:
			return fmt.Errorf("VM %d is running - destroy failed", vm.ID)
		}
		return nil
	}
	if err := check(); err != nil {
		return nil, err
	}
	removeDisks := func(t *task) error {
		vm, err := c.unlockedVMLocked(req)
		if err := errors.Join(check(), err, t.orderedFailure()); err != nil {
			return err
		}
		vm.Config, vm.Pool = Config{"lock": "destroyed"}, ""
		return nil
	}
	removeConfig := func(*task) error {
		delete(c.vms, req.vmid)
		return nil
	}
	return c.forkLocked(req, "qmdestroy", req.vmid, removeDisks, removeConfig), nil
}

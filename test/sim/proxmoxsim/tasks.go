package proxmoxsim

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
)

const (
	user      = "motley@pve"
	tokenName = "autoscaler"
	startTime = 1_790_000_000
)

// task is a worker. It holds the file lock of one machine from its first step to its last.
type task struct {
	upid, host, kind string
	pid, id          int
	locks            int
	steps            []func(*task) error
	wait             int
	begun            bool
	// failure is the log that a test has ordered.
	failure []string
	warning string
	log     []string
	exit    string
}

// forkLocked names the task after the machine id, which for a clone is the template and not the machine that it locks.
func (c *Cluster) forkLocked(req request, kind string, locks int, steps ...func(*task) error) string {
	t := &task{host: req.host, kind: kind, pid: 1000 + len(c.tasks), id: req.vmid, locks: locks, steps: steps, wait: c.opts.Lag, failure: c.failures[kind]}
	t.upid = fmt.Sprintf("UPID:%s:%08X:%08X:%08X:%s:%d:%s!%s:", t.host, t.pid, c.ticks, startTime, kind, t.id, user, tokenName)
	t.warning = c.warnings[kind]
	delete(c.failures, kind)
	delete(c.warnings, kind)
	c.tasks = append(c.tasks, t)
	return t.upid
}

func (c *Cluster) advanceLocked(t *task) {
	if t.exit != "" {
		return
	}
	if t.wait > 0 {
		t.wait--
		return
	}
	var err error
	if !t.begun {
		err = c.checkFileLockLocked(t.host, t.locks)
	}
	if err == nil {
		t.begun = true
		err = t.steps[0](t)
	}
	t.steps, t.wait = t.steps[1:], c.opts.Lag
	switch {
	case err != nil:
		t.exit, t.log = err.Error(), append(t.log, "TASK ERROR: "+err.Error())
	case len(t.steps) == 0 && t.warning != "":
		t.exit, t.log = "WARNINGS: 1", append(t.log, "WARN: "+t.warning, "TASK WARNINGS: 1")
	case len(t.steps) == 0:
		t.exit, t.log = "OK", append(t.log, "TASK OK")
	}
}

// checkFileLockLocked is of the lock that is local to a host, unlike the one in a machine's configuration.
func (c *Cluster) checkFileLockLocked(host string, vmid int) error {
	if slices.ContainsFunc(c.tasks, func(t *task) bool { return t.begun && t.exit == "" && t.host == host && t.locks == vmid }) {
		return fmt.Errorf("can't lock file '/var/lock/qemu-server/lock-%d.conf' - got timeout", vmid)
	}
	return nil
}

func (t *task) orderedFailure() error {
	if len(t.failure) == 0 {
		return nil
	}
	last := len(t.failure) - 1
	t.log = append(t.log, t.failure[:last]...)
	return errors.New(t.failure[last])
}

type taskStatus struct {
	UPID       string `json:"upid"`
	Node       string `json:"node"`
	PID        int    `json:"pid"`
	Type       string `json:"type"`
	ID         string `json:"id"`
	User       string `json:"user"`
	TokenID    string `json:"tokenid"`
	StartTime  int64  `json:"starttime"`
	Status     string `json:"status"`
	ExitStatus string `json:"exitstatus,omitempty"`
}

func (t *task) status(status string) taskStatus {
	return taskStatus{t.upid, t.host, t.pid, t.kind, strconv.Itoa(t.id), user, tokenName, startTime, status, t.exit}
}

func (c *Cluster) taskLocked(req request) (*task, error) {
	for _, t := range c.tasks {
		if t.upid == req.upid && t.host == req.host {
			return t, nil
		}
	}
	return nil, badParameter("upid", "no such task")
}

func (c *Cluster) taskStatusLocked(req request) (any, error) {
	t, err := c.taskLocked(req)
	if err != nil {
		return nil, err
	}
	if t.exit == "" {
		return t.status("running"), nil
	}
	return t.status("stopped"), nil
}

func (c *Cluster) taskLogLocked(req request) (any, error) {
	t, err := c.taskLocked(req)
	if err != nil {
		return nil, err
	}
	type line struct {
		N int    `json:"n"`
		T string `json:"t"`
	}
	lines := []line{}
	for i, text := range t.log[:min(len(t.log), int(Config(req.params).number("limit", 50)))] {
		lines = append(lines, line{i + 1, text})
	}
	return lines, nil
}

func (c *Cluster) activeTasksLocked(req request) (any, error) {
	if req.params["source"] != "active" {
		return nil, badParameter("source", "the simulator lists only active tasks")
	}
	active, kind := []taskStatus{}, req.params["typefilter"]
	for _, t := range c.tasks {
		if t.exit == "" && t.host == req.host && (kind == "" || kind == t.kind) {
			active = append(active, t.status("RUNNING"))
		}
	}
	return active, nil
}

package main

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/motley/motley/sdk"
)

// task is the UPID of a worker. Proxmox answers a change with one, and most failures show only in its outcome.
type task string

func startTask(ctx context.Context, method, path string, form sdk.Form) (task, error) {
	var reply struct{ Data task }
	var err error
	if form == nil {
		err = api.JSON(ctx, method, path, nil, &reply)
	} else {
		err = api.Form(ctx, method, path, form, &reply)
	}
	if err == nil && !strings.HasPrefix(string(reply.Data), "UPID:") {
		err = sdk.Errorf(sdk.Transient, "%s %s: the reply names no task", method, path)
	}
	return reply.Data, err
}

func (t task) host() string {
	host, _, _ := strings.Cut(strings.TrimPrefix(string(t), "UPID:"), ":")
	return host
}

// outcome returns neither running nor a failure for a task that succeeded.
func (t task) outcome(ctx context.Context) (running bool, failure *sdk.Error, err error) {
	path := hostPath(t.host()) + "/tasks/" + sdk.Escape(string(t))
	status, err := get[struct{ Status, ExitStatus string }](ctx, path+"/status")
	if err != nil || status.Status == "running" {
		return err == nil, nil, err
	}
	switch status.ExitStatus {
	case "":
		return false, nil, sdk.Errorf(sdk.Transient, "the task %s neither runs nor has an exit status", t)
	case "OK":
		return false, nil, nil
	}
	log, _ := get[[]struct{ T string }](ctx, path+"/log?limit=5000") // The exit status must do without it.
	if strings.HasPrefix(status.ExitStatus, "WARNINGS") {
		// A destroy that cannot remove a disk only warns of it.
		for _, line := range log {
			if warning, found := strings.CutPrefix(line.T, "WARN: "); found {
				sdk.Warnf(ctx, "the Proxmox task %s warns: %s", t, warning)
			}
		}
		return false, nil, nil
	}
	// The exit status often says only that QEMU or qemu-img failed, and the end of the log says why.
	const lastLines = 4
	message := status.ExitStatus
	log = slices.DeleteFunc(log, func(line struct{ T string }) bool { return isRoutine(line.T) })
	for _, line := range log[max(0, len(log)-lastLines):] {
		message += "; " + line.T
	}
	return false, rules.Failure("", message), nil
}

// routinePhrases are in the lines of a task's log that repeat its exit status, or tell of progress or of the cleanup after a failure.
// The last three are LVM's advice for an overcommitted thin pool, which would pass for a full one.
var routinePhrases = []string{
	"TASK ERROR", "transferred ", "% complete", "successfully removed",
	"protection against thin pools", "thin_pool_autoextend_threshold", "Sum of all thin volume sizes",
}

func isRoutine(line string) bool {
	return slices.ContainsFunc(routinePhrases, func(phrase string) bool { return strings.Contains(line, phrase) })
}

// runOnce starts a task for a machine, unless the last one of that kind still runs. If that one failed, it returns the failure, and the next call starts anew.
// After a restart the task is started again, which Proxmox's lock on the machine makes harmless.
func runOnce(ctx context.Context, g *guest, name, method, action string) (failure *sdk.Error, err error) {
	key := taskKey(g.VMID, name, action)
	var last task
	if sdk.Recall(ctx, key, &last) && last.host() == g.Node {
		running, failure, err := last.outcome(ctx)
		if running || sdk.KindOf(err) == sdk.Transient {
			return nil, err
		}
		// After a success the caller looks at the machine again before anything is repeated.
		sdk.Remember(ctx, key, "", 0)
		return failure, nil
	}
	started, err := startTask(ctx, method, g.path()+action, nil)
	if err == nil {
		sdk.Remember(ctx, key, started, time.Hour)
	}
	return nil, err
}

func taskKey(vmid int, name, action string) string {
	return "task " + action + " " + strconv.Itoa(vmid) + " " + name
}

// isCloning reports whether any clone runs on a host. A clone's task names the template, and not the new machine.
func isCloning(ctx context.Context, host string) (bool, error) {
	tasks, err := get[[]struct{ EndTime int64 }](ctx, hostPath(host)+"/tasks?source=active&typefilter=qmclone")
	for _, t := range tasks {
		if t.EndTime == 0 {
			return true, nil
		}
	}
	return false, err
}

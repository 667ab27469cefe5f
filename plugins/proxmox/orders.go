package main

import (
	"context"
	"fmt"
	"maps"
	"time"

	"github.com/motley/motley/sdk"
)

const (
	ordersKey = "orders"
	// orderLifetime outlasts the copying of any disk.
	orderLifetime = 6 * time.Hour
	// A clone's worker writes the machine's first configuration within workerDelay, or has failed.
	workerDelay = time.Minute
)

// order is a clone that has been asked for, and is not known to have succeeded.
type order struct {
	Marker marker
	Task   task
	At     time.Time
}

// orders is a cache by VMID. Without it a create may have to wait, and a failed clone has no cause.
// Changes run one at a time, so none overwrites another's entry.
type orders map[int]order

func recallOrders(ctx context.Context) orders {
	all := orders{}
	sdk.Recall(ctx, ordersKey, &all)
	maps.DeleteFunc(all, func(_ int, o order) bool { return time.Since(o.At) > orderLifetime })
	return all
}

func (all orders) add(ctx context.Context, o order) {
	all[o.Marker.VMID] = o
	sdk.Remember(ctx, ordersKey, all, orderLifetime)
}

// cloneOutcome reports whether a machine's clone is at work or has failed, and forgets one that has succeeded.
// A clone shows its marker after its first drive and can fail on a later one, of which only its task tells.
func (all orders) cloneOutcome(ctx context.Context, m marker) (running bool, failure *sdk.Error) {
	o, found := all[m.VMID]
	if !found || o.Marker.Name != m.Name {
		return false, nil
	}
	running, failure, _ = o.Task.outcome(ctx) // A worker whose host does not answer has died with it.
	if !running && failure == nil {
		all.forget(ctx, m.VMID, m.Name)
	}
	// A worker that failed in other words never began: it was a repeat, and another has made the machine.
	if failure == nil || !mentions(failure, "clone failed") {
		return running, nil
	}
	failure.Fix = fmt.Sprintf("Proxmox has removed its disks. If the machine stays, run `qm destroy %d` on its host.", m.VMID)
	return false, failure
}

// forget leaves an order alone that has the VMID for another machine.
func (all orders) forget(ctx context.Context, vmid int, name string) {
	if o, found := all[vmid]; found && o.Marker.Name == name {
		delete(all, vmid)
		sdk.Remember(ctx, ordersKey, all, orderLifetime)
	}
}

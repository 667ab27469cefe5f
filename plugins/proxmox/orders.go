package main

import (
	"context"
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

// order is a clone that has been asked for, and does not show its marker yet.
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

// forget leaves an order alone that has the VMID for another machine.
func (all orders) forget(ctx context.Context, vmid int, name string) {
	if o, found := all[vmid]; found && o.Marker.Name == name {
		delete(all, vmid)
		sdk.Remember(ctx, ordersKey, all, orderLifetime)
	}
}

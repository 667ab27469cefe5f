package inventory

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/motley/motley/host/internal/guard"
	"github.com/motley/motley/sdk/abi"
)

const maxMachineName = 63

// Order is a create. Its name is the machine's, and makes a repeat harmless.
type Order struct {
	Name string
	// InFlight is set while an attempt is under way.
	InFlight bool

	reason       string
	sent, filled bool
	firstSeq     Seq
	// firstAt is the earliest that its machine can date from, and lastAt the latest.
	firstAt, lastAt time.Time
	// doubtedAt is when an attempt last ended without saying whether it made a machine.
	doubtedAt time.Time
}

var notInHostname = regexp.MustCompile(`[^a-z0-9]+`)

// namePrefix begins the name of every machine that Motley orders for the group. A token follows it.
func (g *Group) namePrefix() string {
	stem := notInHostname.ReplaceAllString(strings.ToLower(g.Entry.Name), "-")
	stem = strings.Trim(stem[:min(len(stem), maxMachineName-2*tokenBytes-1)], "-")
	return strings.TrimPrefix(stem+"-", "-")
}

var endsInToken = regexp.MustCompile(`^(.*)[0-9a-f]{16}$`)

// namePrefixOf returns what comes before the token in a name that Motley gave, or else something that is no group's namePrefix.
func namePrefixOf(name string) string {
	if match := endsInToken.FindStringSubmatch(name); match != nil {
		return match[1]
	}
	return "."
}

// takeOrder repeats an order whose outcome is unknown before it makes a new one.
func (g *Group) takeOrder(token string, now time.Time) *Order {
	if i := slices.IndexFunc(g.unconfirmed, func(o *Order) bool { return !o.InFlight }); i >= 0 {
		o := g.unconfirmed[i]
		g.unconfirmed = slices.Delete(g.unconfirmed, i, i+1)
		return o
	}
	return &Order{Name: g.namePrefix() + token, firstSeq: g.changedSeq, firstAt: now, lastAt: now}
}

// Send returns the request for an attempt that starts now.
func (g *Group) Send(o *Order, now time.Time) abi.CreateRequest {
	req := abi.CreateRequest{Group: g.Entry.Name, Name: o.Name, Retry: o.sent}
	o.sent, o.lastAt = true, now
	return req
}

// openOrders holds the orders whose machines are not known, by name.
func (g *Group) openOrders() map[string]*Order {
	orders := map[string]*Order{}
	for _, ph := range g.Placeholders {
		if ph.Order != nil {
			orders[ph.Order.Name] = ph.Order
		}
	}
	for _, o := range g.unconfirmed {
		orders[o.Name] = o
	}
	return orders
}

// fill puts a machine in the place of the order that made it.
func (g *Group) fill(o *Order, in *Instance) {
	g.Placeholders = slices.DeleteFunc(g.Placeholders, func(ph *Placeholder) bool { return ph.Order == o })
	g.unconfirmed = slices.DeleteFunc(g.unconfirmed, func(other *Order) bool { return other == o })
	in.order, in.orderedFor, in.unexplained = o, g.Entry.Name, false
	if !o.filled {
		o.filled, in.Birth = true, &Birth{o.reason}
	}
	if !in.Joined {
		in.Evidence, in.Since = guard.Ordered, o.firstAt
	}
}

// Created takes in a create's answer. It returns the machine if that is new, and an error if the answer names another's.
func (g *Group) Created(o *Order, made abi.Instance, now time.Time) (*Instance, *abi.Error) {
	known := g.Plugin.instances[made.ID]
	_, fixed := g.Plugin.Fixed[made.ID]
	switch {
	case known != nil && known.Deletion != nil && known.Deletion.Sent && known.order != o:
		// Some clouds give an ID out again as soon as it is free.
		known.Group.dropInstances(now, func(in *Instance) bool { return in == known })
		known.Group.Recount()
	case known != nil && (known.order == o || known.Name == o.Name || known.order == nil && known.seenSeq > o.firstSeq):
		// A listing was quicker than the answer, and knows at least as much.
		g.fill(o, known)
		return nil, nil
	case known != nil:
		return nil, Duplicate(o, made.ID, "the machine "+known.Label())
	case fixed:
		return nil, Duplicate(o, made.ID, "a machine in no group")
	}
	in := g.add(made, now)
	in.fresh, in.changedSeq = true, g.changedSeq
	g.fill(o, in)
	return in, nil
}

// Duplicate is the error for a create that answered with an ID that is taken.
func Duplicate(o *Order, id, owner string) *abi.Error {
	return &abi.Error{
		Kind: abi.Failed, Message: fmt.Sprintf("the create of %s returned the duplicate ID %s, which belongs to %s", o.Name, id, owner),
		Fix: "Look in the cloud for a machine of that name, and report this to the plugin's author: its creates may race for an ID.",
	}
}

// OrderedApartFrom reports whether the machine is known to come from another create than other does.
func (in *Instance) OrderedApartFrom(other *Instance) bool {
	return in.Name != other.Name && (in.order != nil || namePrefixOf(in.Name) == in.Group.namePrefix())
}

// Made reports whether in is the machine of this order.
func (o *Order) Made(in *Instance) bool { return in.order == o || in.Name == o.Name }

// YoungerThan reports whether something that dates from then cannot be the order's machine.
func (o *Order) YoungerThan(born time.Time) bool { return born.Before(o.firstAt) }

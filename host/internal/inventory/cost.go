package inventory

import (
	"cmp"
	"slices"
	"time"

	"github.com/motley/motley/host/internal/backend"
	"github.com/motley/motley/host/internal/ledger"
	"github.com/motley/motley/sdk/abi"
)

// costState is what a group's cost rests on, beside its orders. Its prices are the plugin's, before priceFactor.
type costState struct {
	// lastPrice outlasts a listing without one, and formerPrice is the highest that its outdated machines may have been bought at.
	lastPrice, formerPrice float64
	// billed counts its machines in any state, and outdated those of them that its plugin calls so.
	billed, outdated int
	// recorded is how many machines a predecessor counted.
	recorded int
	// raisingTo is the size that a resize in flight asks for, and raisedTo that of one whose outcome has been unknown since doubtedAt.
	raisingTo, raisedTo int
	doubtedAt           time.Time
}

// Cost is what a group is billed for.
type Cost struct {
	// Machines exist, in any state. Ordered are on their way, or may be.
	Machines, Ordered int
	Hourly            float64
}

// factored returns zero in place of a price that could make a sum meaningless.
func (g *Group) factored(price float64) float64 {
	if price *= g.Plugin.Rev.PriceFactor; price > 0 && price <= backend.HighestPrice {
		return price
	}
	return 0
}

// Price is what one more machine would cost an hour, or zero if that is not known.
func (g *Group) Price() float64 { return g.factored(g.Entry.HourlyPrice) }

// Cost counts every machine that may be billed, and every order that may become one.
func (g *Group) Cost(now time.Time) Cost {
	ordered := g.writtenOff
	for _, ph := range g.Placeholders {
		if ph.Failure == nil || ph.requestedSeq != 0 || (ph.Order != nil && g.mayExist(ph.Order, now)) {
			ordered++
		}
	}
	for _, o := range g.unconfirmed {
		if g.mayExist(o, now) {
			ordered++
		}
	}
	count := max(g.billed+ordered, g.size, g.raisingTo, g.raisedTo)
	if g.Plugin.Outdated() {
		count = max(count, g.recorded)
	}
	price := g.factored(g.lastPrice)
	surcharge := float64(g.outdated) * max(g.factored(g.formerPrice)-price, 0)
	return Cost{Machines: g.billed, Ordered: count - g.billed, Hourly: float64(count)*price + surcharge}
}

func (g *Group) listedWellAfter(then time.Time) bool { return g.Plugin.ListedAt.Sub(then) > listingLag }

// mayExist reports whether an order may have made a machine that no listing is new enough to show.
func (g *Group) mayExist(o *Order, now time.Time) bool {
	// A machine that an unreachable cloud did make would have joined within the provision time.
	return o.InFlight || (now.Sub(o.doubtedAt) < g.ProvisionTime() && !g.listedWellAfter(o.doubtedAt))
}

// turnedAway reports whether an error says that the cloud has not taken the request at all.
func turnedAway(err *abi.Error) bool {
	return err != nil && (err.Kind == abi.Misconfigured || err.Kind == abi.Unauthorized)
}

// Failed notes an attempt's error. The machine counts towards the cost if the cloud may have made it all the same.
func (o *Order) Failed(err *abi.Error, now time.Time) {
	if !turnedAway(err) && err.Kind != abi.SoldOut && err.Kind != abi.OverQuota {
		o.doubtedAt = now
	}
}

// BeginRaise notes that a resize upwards is in flight, until EndRaise.
func (g *Group) BeginRaise(to int) { g.raisingTo = to }

// EndRaise is the counterpart of BeginRaise. known is set if the cloud answered with a size, and Motley goes by that.
func (g *Group) EndRaise(known bool, err *abi.Error, now time.Time) {
	// A cloud may keep a size that it has no stock or quota for, and fill it later.
	if !known && !turnedAway(err) {
		g.raisedTo, g.doubtedAt = max(g.raisedTo, g.raisingTo), now
	}
	g.raisingTo = 0
}

// notePrice takes in a listing's, once its machines are merged.
func (g *Group) notePrice() {
	g.formerPrice, g.lastPrice = max(g.formerPrice, g.lastPrice), cmp.Or(g.Entry.HourlyPrice, g.lastPrice)
	if !slices.ContainsFunc(g.Instances, (*Instance).isOutdated) {
		g.formerPrice = 0
	}
}

func (in *Instance) isOutdated() bool { return in.Outdated != "" }

func (g *Group) costRecord(now time.Time) *ledger.Cost {
	cost := g.Cost(now)
	if cost.Hourly == 0 {
		return nil
	}
	return &ledger.Cost{Machines: cost.Machines + cost.Ordered, Hourly: cost.Hourly, Price: g.lastPrice, FormerPrice: g.formerPrice}
}

func (g *Group) restoreCost(record *ledger.Cost) {
	if record == nil {
		return
	}
	g.recorded = record.Machines
	g.lastPrice = cmp.Or(g.lastPrice, record.Price)
	g.formerPrice = max(g.formerPrice, record.Price, record.FormerPrice)
}

// HourlyCost is that of all groups, listed or not.
func (inv *Inventory) HourlyCost(now time.Time) (total float64) {
	for _, p := range inv.Plugins {
		for _, g := range p.Groups {
			total += g.Cost(now).Hourly
		}
	}
	for _, absent := range inv.absentCosts {
		total += absent.Hourly
	}
	return total
}

// CostsPending reports whether a takeover still waits for a listing that bears on the cost.
func (inv *Inventory) CostsPending() bool {
	return slices.ContainsFunc(inv.Plugins, func(p *PluginState) bool {
		return p.Outdated() && p.ListFailure == nil && !p.Removed && slices.ContainsFunc(p.Groups, func(g *Group) bool { return g.lastPrice > 0 })
	})
}

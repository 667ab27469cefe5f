package diagnose

import (
	"fmt"
	"time"

	"github.com/motley/motley/host/internal/guard"
	"github.com/motley/motley/host/internal/inventory"
)

const raiseCap = "Raise --max-hourly-cost if the machines are wanted. `motley cost` shows what each group costs."

// Cost is what `motley cost -o json` prints. Amounts are per hour, after each plugin's priceFactor.
type Cost struct {
	Hourly float64 `json:"hourlyCost"`
	// Cap is nil if there is none.
	Cap    *float64    `json:"maxHourlyCost,omitempty"`
	Groups []GroupCost `json:"groups"`
	// Uncounted names a plugin that has Nodes whose cost is not known.
	Uncounted string `json:"uncounted,omitempty"`
}

// GroupCost is one group's share.
type GroupCost struct {
	ID string `json:"id"`
	// Machines exist, in any state. Ordered are on their way, or may be.
	Machines int `json:"machines"`
	Ordered  int `json:"ordered"`
	// Price is that of one more machine. It is zero if there is none.
	Price  float64 `json:"hourlyPrice,omitempty"`
	Hourly float64 `json:"hourlyCost"`
	// Unlisted is set for a group that no plugin lists now, and whose machines are still there.
	Unlisted bool `json:"unlisted,omitempty"`
	// Capped is set if only the cap keeps it from growing.
	Capped bool `json:"capped,omitempty"`
}

func (s *Sources) cost(now time.Time) Cost {
	inv := s.Inventory
	c := Cost{Hourly: guard.Rounded(inv.HourlyCost(now)), Cap: s.Scaler.MaxHourlyCost, Groups: []GroupCost{}, Uncounted: inv.Uncounted()}
	share := func(id string, cost inventory.Cost) GroupCost {
		return GroupCost{ID: id, Machines: cost.Machines, Ordered: cost.Ordered, Hourly: guard.Rounded(cost.Hourly)}
	}
	for _, g := range inv.Groups() {
		row := share(g.ID, g.Cost(now))
		row.Price, row.Capped = guard.Rounded(g.Price()), s.capped(g) != ""
		c.Groups = append(c.Groups, row)
	}
	for _, absent := range inv.AbsentCosts() {
		row := share(absent.Plugin+"/"+absent.Name, absent.Cost)
		row.Unlisted = true
		c.Groups = append(c.Groups, row)
	}
	return c
}

// capped says why the cap keeps a group from growing that has room otherwise, or nothing.
func (s *Sources) capped(g *inventory.Group) string {
	if refusal := s.Scaler.Budget(g).With(1).Check(); refusal != nil && g.Target() < g.Bounds().MaxSize {
		if g.Price() > 0 && s.Inventory.Uncounted() == "" {
			return "with one more machine, " + refusal.Cause
		}
		return refusal.Cause
	}
	return ""
}

func (s *Sources) findCosts(list *[]Problem, now time.Time) {
	limit, uncounted := s.Scaler.MaxHourlyCost, s.Inventory.Uncounted()
	if limit == nil {
		return
	}
	if s.Ledger.Store == nil {
		findings{list: list}.add(Warning, "cap without a ledger", "",
			"Motley has no ledger, so after a restart it can pass --max-hourly-cost by the machines that a listing lacks", "Run it with --namespace or --state-dir.")
	}
	if uncounted != "" {
		findings{list, Problem{Plugin: uncounted}}.add(Error, "cost is not known", "",
			"no group grows under --max-hourly-cost: this plugin has Nodes, and neither a listing nor the ledger says what they cost",
			"See why its listing fails. To leave its Nodes out of the cost, label them "+guard.IgnoreKey+"=true.")
	}
	if total := guard.Rounded(s.Inventory.HourlyCost(now)); total > *limit {
		findings{list: list}.add(Warning, "cost is past the cap", "",
			fmt.Sprintf("all groups cost %s an hour, which is past the --max-hourly-cost of %s; Motley buys nothing, and deletes nothing for that", guard.Amount(total), guard.Amount(*limit)), raiseCap)
	}
	for _, g := range s.Inventory.Groups() {
		f, why := findings{list, Problem{Plugin: g.Plugin.Name, Group: g.ID}}, s.capped(g)
		givePrice := fmt.Sprintf("Set overrides.%s.hourlyPrice in the plugin's manifest.", g.Entry.Name)
		switch cost := g.Cost(now); {
		case g.Price() == 0 && why != "":
			f.add(Error, "group has no price", "cannot grow", "cannot grow: "+why, givePrice)
		case cost.Hourly == 0 && cost.Machines > 0:
			f.add(Warning, "group has no price", "", "it has no price, so its machines do not count against --max-hourly-cost", givePrice)
		case why != "" && uncounted == "":
			f.add(Warning, "group is at the cap", "", "cannot grow: "+why, raiseCap)
		}
	}
}

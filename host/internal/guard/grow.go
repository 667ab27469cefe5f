package guard

// Group is a group as Motley counts it.
type Group struct {
	// Count is its machines and the orders for more, those about to be sent included.
	Count, Max int
	// Frozen is the cause, if it is frozen.
	Frozen string
	// PausedUp and PausedDown are nil unless a pause applies.
	PausedUp, PausedDown *Refusal
	// Budget has the orders that Count has.
	Budget Budget
}

// Excess is how many orders must be dropped for the rest to be within the maximum and the cap.
func (g Group) Excess() int {
	if g.PausedUp != nil && !g.PausedUp.Wait {
		return unlimited
	}
	return max(g.Count-g.Max, -g.Budget.Room())
}

// MayGrow returns nil if a create, or a resize upwards, may start now.
func MayGrow(g Group) *Refusal {
	switch {
	case g.PausedUp != nil:
		return g.PausedUp
	case g.Count > g.Max:
		return Refuse(Maximum, "it would have %d machines, which is past its maximum of %d", g.Count, g.Max)
	case g.Frozen != "":
		return Refuse(Frozen, "the group is frozen: %s", g.Frozen).forNow()
	}
	return g.Budget.Check()
}

// MayResize returns nil if a group that the cloud runs may be given a new size now. A cloud answers too low a size by picking
// machines to delete, undrained. working counts those that must stay, which a surge's do not: the cloud means to end that anyway.
func MayResize(g Group, from, to, working int) *Refusal {
	if to > from {
		if to < working {
			return Refuse(Minimum, "its size is said to be %d while it has %d machines, so a size of %d could cost one", from, working, to)
		}
		g.Count = max(g.Count, to)
		return MayGrow(g)
	}
	switch {
	case g.Frozen != "":
		return Refuse(Frozen, "the group is frozen: %s", g.Frozen).forNow()
	case to < working:
		return Refuse(Minimum, "it has %d machines, so a size of %d would cost one", working, to)
	}
	return g.PausedDown
}

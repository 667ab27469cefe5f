package abi

import "strconv"

// Add puts a machine of this cluster into the named group. If there is no such group,
// the machine is listed as fixed, and the listing warns that it is still billed.
func (l *Listing) Add(group string, machine Instance) {
	for i := range l.Groups {
		if g := &l.Groups[i]; g.Name == group {
			g.Instances = append(g.Instances, machine)
			return
		}
	}
	switch {
	case machine.State == Deleting:
	case group == "":
		l.Fixed = append(l.Fixed, Fixed{ID: machine.ID})
	default:
		l.Fixed = append(l.Fixed, Fixed{ID: machine.ID, Note: "its group " + strconv.Quote(group) + " is not configured"})
		l.warnOnce(Problem{
			Cause: "the group " + strconv.Quote(group) + " is not configured, and its machines are still billed",
			Fix:   "Restore the group, or drain and delete its machines; Motley never deletes them.",
		})
	}
}

func (l *Listing) warnOnce(warning Problem) {
	for _, other := range l.Warnings {
		if other.Cause == warning.Cause {
			return
		}
	}
	l.Warnings = append(l.Warnings, warning)
}

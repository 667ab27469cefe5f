package inventory

import "strings"

// SampleName has the form of the names that Motley gives the group's machines.
func (g *Group) SampleName() string { return g.namePrefix() + strings.Repeat("0", 2*tokenBytes) }

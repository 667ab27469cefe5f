package diagnose

import (
	"time"

	"github.com/motley/motley/host/internal/guard"
	"github.com/motley/motley/host/internal/inventory"
)

func (s *Sources) findPauses(list *[]Problem, now time.Time) {
	if why := s.Scaler.Pauses.Unknown; why != "" {
		findings{list: list}.add(Error, "pauses cannot be read", "", "Motley changes no group, since any may be paused: "+why,
			"Make that readable. "+s.Commands.advise("To clear it if it is damaged", "remove it", "resume"))
	}
	for _, pause := range s.Scaler.Pauses.Current(now) {
		f, args := findings{list, Problem{Group: pause.Group}}, []string{}
		if pause.Group != "" {
			args = append(args, pause.Group)
		}
		fix := s.Commands.advise("To end the pause", "remove it", "resume", args...)
		if pause.Group != "" && s.Inventory.Group(pause.Group) == nil {
			fix = "No group has this ID now, so the pause stops nothing until one does. " + fix
		}
		f.add(Warning, "paused", pause.String(), pause.String(), fix)
	}
}

// paused says why the group does not change in a direction, or nothing.
func (s *Sources) paused(g *inventory.Group, d guard.Direction) string {
	if refusal := s.Scaler.Paused(g, d); refusal != nil {
		return refusal.Cause
	}
	return ""
}

// stillPaused keeps status from calling a group paused, in an old refusal, after it has been resumed.
func (s *Sources) stillPaused(id string) bool {
	g := s.Inventory.Group(id)
	return g != nil && s.paused(g, guard.Up)+s.paused(g, guard.Down) != ""
}

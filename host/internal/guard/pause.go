package guard

import (
	"slices"
	"strings"
	"time"
)

// Direction is which way a group changes.
type Direction int

// The directions.
const (
	Up Direction = iota
	Down
)

// Pause is an operator's order to leave a group, or all groups, as they are.
type Pause struct {
	// Group is empty for all groups.
	Group  string    `json:"group,omitempty"`
	Up     bool      `json:"up"`
	Down   bool      `json:"down"`
	Reason string    `json:"reason,omitempty"`
	Since  time.Time `json:"since"`
	// Until is zero for one that lasts until `motley resume`.
	Until time.Time `json:"until,omitzero"`
}

// Ended reports whether its time is up.
func (p Pause) Ended(now time.Time) bool { return !p.Until.IsZero() && !now.Before(p.Until) }

// Stops reports whether it applies to a group and a direction, for as long as it lasts.
func (p Pause) Stops(group string, d Direction) bool {
	return (p.Group == "" || p.Group == group) && (d == Up && p.Up || d == Down && p.Down)
}

// Equal compares times by their instants.
func (p Pause) Equal(other Pause) bool { return p.Covers(other) && other.Covers(p) }

// Covers reports whether other is the same pause, in all or some of its directions.
func (p Pause) Covers(other Pause) bool {
	return p.Group == other.Group && (p.Up || !other.Up) && (p.Down || !other.Down) && p.Reason == other.Reason &&
		p.Since.Equal(other.Since) && p.Until.Equal(other.Until)
}

// Subject names what it stops.
func (p Pause) Subject() string {
	what := "scaling"
	switch {
	case !p.Down:
		what = "scale-up"
	case !p.Up:
		what = "scale-down"
	}
	if p.Group == "" {
		return what + " of all groups"
	}
	return what
}

func (p Pause) String() string {
	var s strings.Builder
	s.WriteString(p.Subject() + " is paused")
	if !p.Until.IsZero() {
		s.WriteString(" until " + p.Until.UTC().Format(time.RFC3339))
	}
	if p.Reason != "" {
		s.WriteString(": " + p.Reason)
	}
	return s.String()
}

// Pauses is what Motley knows of them.
type Pauses struct {
	List []Pause
	// Unknown says why there may be others. Nothing changes meanwhile.
	Unknown string
}

// Current returns those that have not ended.
func (ps Pauses) Current(now time.Time) []Pause {
	return slices.DeleteFunc(slices.Clone(ps.List), func(p Pause) bool { return p.Ended(now) })
}

// Check returns nil if no pause keeps the group from changing in this direction now. It runs for every Node, so it reads the clock only if it must.
func (ps Pauses) Check(group string, d Direction, now func() time.Time) *Refusal {
	for _, p := range ps.List {
		if p.Stops(group, d) && !p.Ended(now()) {
			return Refuse(Paused, "%s", p)
		}
	}
	if ps.Unknown != "" {
		return Refuse(Paused, "it may be paused: %s", ps.Unknown).forNow()
	}
	return nil
}

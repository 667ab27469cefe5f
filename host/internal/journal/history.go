package journal

import (
	"slices"
	"time"

	"github.com/motley/motley/host/internal/guard"
	"github.com/motley/motley/host/internal/ledger"
	"github.com/motley/motley/host/internal/text"
)

const (
	mostChanges   = 500
	longestReason = 300
)

// Changed notes a change to a group, or to a Node.
func (j *Journal) Changed(action Action, group, machine, reason string) {
	j.Note(ledger.Change{Action: string(action), Group: group, Machine: machine, Reason: reason})
}

// Note adds a change to the history, as of now.
func (j *Journal) Note(c ledger.Change) {
	if repeats(j.history, c) {
		return
	}
	c.At, c.Reason = j.Now(), text.Line(c.Reason, longestReason)
	j.history = append(j.history, c)
	j.history = j.history[max(len(j.history)-mostChanges, 0):]
	if j.Announce != nil {
		j.Announce(c)
	}
}

// repeats reports whether the history already has this machine's creation. Two replicas can each learn of it around a failover.
func repeats(history []ledger.Change, c ledger.Change) bool {
	if c.Action != string(Created) {
		return false
	}
	for _, old := range slices.Backward(history) {
		if old.ID == c.ID && old.Group == c.Group {
			return old.Action == c.Action && old.Machine == c.Machine
		}
	}
	return false
}

// History returns the last changes, oldest first.
func (j *Journal) History() []ledger.Change { return j.history }

// Pauses returns those whose beginning the history has, and whose end it has not.
func (j *Journal) Pauses() []guard.Pause { return j.pauses }

// Restore puts a predecessor's history before what this process has noted since.
func (j *Journal) Restore(earlier []ledger.Change, pauses []guard.Pause) {
	j.pauses = pauses
	if len(earlier) == 0 {
		return
	}
	last := earlier[len(earlier)-1].At
	j.history = slices.Concat(earlier, slices.DeleteFunc(j.history, func(c ledger.Change) bool { return !c.At.After(last) || repeats(earlier, c) }))
	j.history = j.history[max(len(j.history)-mostChanges, 0):]
}

// NotePauses records which pauses have begun or ended since it was last called, and reports whether any have.
func (j *Journal) NotePauses(all guard.Pauses) bool {
	now := j.Now()
	current := all.Current(now)
	if slices.EqualFunc(current, j.pauses, guard.Pause.Equal) {
		return false
	}
	for _, old := range j.pauses {
		j.noteEnd(old, current, now)
	}
	for _, pause := range current {
		// What is left of a pause after `resume --up` is no new one.
		if !slices.ContainsFunc(j.pauses, func(old guard.Pause) bool { return old.Covers(pause) }) {
			j.Changed(Paused, pause.Group, "", pause.String())
		}
	}
	j.pauses = current
	return true
}

func (j *Journal) noteEnd(old guard.Pause, current []guard.Pause, now time.Time) {
	for _, pause := range current {
		if pause.Group == old.Group {
			old.Up, old.Down = old.Up && !pause.Up, old.Down && !pause.Down
		}
	}
	switch {
	case !old.Up && !old.Down:
	case old.Ended(now):
		j.noteResumed(old.Group, "the pause of "+old.Subject()+" has run out")
	default:
		j.noteResumed(old.Group, "an operator resumed "+old.Subject())
	}
}

// noteResumed logs it too. A pause's beginning is logged as a problem.
func (j *Journal) noteResumed(group, why string) {
	j.Log.Info("resumed", "group", group, "reason", why)
	j.Changed(Resumed, group, "", why)
}

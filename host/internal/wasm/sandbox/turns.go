package sandbox

import "time"

// turnLength is how long a guest runs before it lets those go first that wait.
const turnLength = 5 * time.Millisecond

// Turns lets only some of the instances that share it use the CPU at a time, each in its turn.
// A guest that sleeps or waits for a reply uses none. A nil Turns limits nothing.
type Turns chan struct{}

// NewTurns lets so many instances run side by side.
func NewTurns(running int) Turns { return make(Turns, running) }

// takeTurn is called at every pause, so a guest never runs for long without a turn.
func (in *Instance) takeTurn() {
	if in.env.Turns == nil || time.Now().Before(in.turnEnds) {
		return
	}
	in.endTurn()
	select {
	case in.env.Turns <- struct{}{}:
		in.turnEnds = time.Now().Add(turnLength)
	case <-in.ctx.Done():
	}
}

func (in *Instance) endTurn() {
	if !in.turnEnds.IsZero() {
		in.turnEnds = time.Time{}
		<-in.env.Turns
	}
}

// Package threads fits Go's scheduler to Cluster Autoscaler's (CA's) calls.
package threads

import (
	"os"
	"runtime"
	"sync"
	"time"
)

// narrowAfter spans the gaps in a run of claims, since each change of the number stops the world.
const narrowAfter = 50 * time.Millisecond

// Governor sets how many threads run Go code in this process.
//
// While no crew is at work it is one. CA's calls come one after another, and each passes
// through three goroutines: with a thread to spare, Go would wake that at every handover.
//
// Otherwise there is at least one more than the crews could occupy. With all threads busy,
// Go looks at the network only every 10 ms, and each call would wait that long.
type Governor struct {
	ordinary int

	mu       sync.Mutex
	occupied int
	narrow   *time.Timer
}

// New returns nil, which changes nothing, where the operator has chosen the number of threads.
func New() *Governor {
	if os.Getenv("GOMAXPROCS") != "" {
		return nil
	}
	g := &Governor{ordinary: runtime.GOMAXPROCS(0)}
	g.narrow = time.AfterFunc(narrowAfter, func() {
		g.mu.Lock()
		defer g.mu.Unlock()
		runtime.GOMAXPROCS(g.wanted())
	})
	return g
}

func (g *Governor) wanted() int {
	if g.occupied == 0 {
		return 1
	}
	return max(g.ordinary, g.occupied+1)
}

// Crew is work of one kind, of which only so much can be on the CPU at a time.
type Crew struct {
	governor      *Governor
	most, working int
}

// NewCrew returns a crew that occupies at most so many threads.
func (g *Governor) NewCrew(most int) *Crew { return &Crew{governor: g, most: most} }

// Begin announces a piece of work. Call End after it.
func (c *Crew) Begin() { c.add(1) }

// End is the counterpart of Begin.
func (c *Crew) End() { c.add(-1) }

func (c *Crew) add(work int) {
	g := c.governor
	if g == nil {
		return
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	g.occupied += min(c.working+work, c.most) - min(c.working, c.most)
	c.working += work
	switch now := runtime.GOMAXPROCS(0); {
	case g.wanted() > now:
		runtime.GOMAXPROCS(g.wanted())
	case g.wanted() < now:
		g.narrow.Reset(narrowAfter)
	}
}

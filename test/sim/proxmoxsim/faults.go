package proxmoxsim

import "strings"

type faults struct {
	down, paused, staleStats, noQuorum bool
	poolsLocked                        bool
	hidden                             map[int]bool
	// failures holds the log of the next task of each type.
	failures map[string][]string
	warnings map[string]string
	refusals []Refusal
}

// Refusal answers the next requests of a route in its place.
type Refusal struct {
	Route   string
	Status  int
	Message string
	// Times is how many. Zero is all.
	Times int
}

func (c *Cluster) set(flag *bool, value bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	*flag = value
}

// SetDown has every request answered with 503.
func (c *Cluster) SetDown(down bool) { c.set(&c.down, down) }

// SetPaused keeps tasks from taking their next step.
func (c *Cluster) SetPaused(paused bool) { c.set(&c.paused, paused) }

// SetStaleStats keeps the statistics as they are.
func (c *Cluster) SetStaleStats(stale bool) { c.set(&c.staleStats, stale) }

// SetNoQuorum has the answering host say that it has none.
func (c *Cluster) SetNoQuorum(lost bool) { c.set(&c.noQuorum, lost) }

// SetPoolsLocked makes a clone fail in its last step, as it joins its resource pool.
func (c *Cluster) SetPoolsLocked(locked bool) { c.set(&c.poolsLocked, locked) }

// SetOffline takes a host away. Its workers die and leave their locks, and its machines stay listed without statistics.
func (c *Cluster) SetOffline(name string, offline bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.hosts[name].offline = offline
	for _, t := range c.tasks {
		if offline && t.host == name && t.exit == "" {
			t.exit = "unexpected status"
		}
	}
}

// Hide takes the token's VM.Audit on a machine away.
func (c *Cluster) Hide(id int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.hidden[id] = true
}

// FailTask has the next task of a type, such as qmstart, write lines to its log and fail with the last.
func (c *Cluster) FailTask(kind string, lines ...string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.failures[kind] = lines
}

// WarnInTask has the next task of a type succeed with a warning.
func (c *Cluster) WarnInTask(kind, warning string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.warnings[kind] = warning
}

// Refuse adds a refusal.
func (c *Cluster) Refuse(r Refusal) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.refusals = append(c.refusals, r)
}

func (c *Cluster) refusalLocked(route string) error {
	for i := range c.refusals {
		r := &c.refusals[i]
		if r.Times < 0 || !strings.HasPrefix(route, r.Route) {
			continue
		}
		switch r.Times {
		case 0:
		case 1:
			r.Times = -1
		default:
			r.Times--
		}
		return &apiError{status: r.Status, message: r.Message}
	}
	return nil
}

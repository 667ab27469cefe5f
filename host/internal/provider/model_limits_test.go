package provider

import (
	"maps"
	"slices"
	"time"

	"github.com/motley/motley/host/internal/guard"
	"github.com/motley/motley/host/internal/requests"
)

// From firstLimitedSeed on, an operator pauses and resumes, and there is a cap on the cost.
const firstLimitedSeed = 1 << 20

var modelPrices = map[string]float64{"a": 1, "b": 3, "s": 2}

// limits is what the operator has set. It is zero for the other seeds, and the model's mutex guards it.
type limits struct {
	pauseStore *store
	// pauses are those stored. While the store is damaged, one of all groups stands for them.
	pauses  []guard.Pause
	maxCost float64
	// removed holds the plugins that a replica has been without, and sizeForgotten is set once the ledger may have lacked a size.
	removed       map[string]bool
	sizeForgotten bool
	// answered holds the names of the machines whose creates have returned them.
	answered map[string]bool
}

func (m *model) setLimits(seed uint64) {
	m.pauseStore, m.removed, m.answered = &store{}, map[string]bool{}, map[string]bool{}
	if seed < firstLimitedSeed {
		return
	}
	m.maxCost = float64(6 + m.random.IntN(20))
	for _, c := range m.clouds {
		for _, g := range c.groups {
			g.HourlyPrice = modelPrices[g.Name]
		}
	}
}

// operate now and then pauses, resumes, or damages the pauses.
func (m *model) operate() {
	if m.maxCost == 0 || !m.oneIn(10) {
		return
	}
	group, _ := pick(m, []string{"", "a", "b", "s"})
	directions := 1 + m.random.IntN(3)
	pause := guard.Pause{Group: group, Up: directions&1 != 0, Down: directions&2 != 0, Since: time.Now()}
	switch roll := m.random.IntN(12); {
	case roll == 0:
		m.tell("the pauses are damaged")
		m.pauseStore.with(func() { m.pauseStore.data = []byte(`[{"group":`) })
		m.with(func() { m.pauses = []guard.Pause{{Up: true, Down: true, Since: time.Now()}} })
		return
	case roll < 6:
		if m.oneIn(3) {
			pause.Until = time.Now().Add(time.Duration(m.random.IntN(300)) * time.Second)
		}
		m.tell("%q: %s: %v", group, pause, requests.Pause(m.t.Context(), m.pauseStore, pause))
	case roll < 8:
		_, _, err := requests.Resume(m.t.Context(), m.pauseStore, time.Now(), group, pause.Up, pause.Down)
		m.tell("resume %q of %q: %v", pause.Subject(), group, err)
	default:
		m.resumeAll()
	}
	if stored, err := requests.ReadPauses(m.t.Context(), m.pauseStore); err == nil {
		m.with(func() { m.pauses = stored })
	}
}

func (m *model) resumeAll() {
	_, _, err := requests.Resume(m.t.Context(), m.pauseStore, time.Now(), "", true, true)
	m.tell("resume everything: %v", err)
	m.with(func() { m.pauses = nil })
}

// bind holds a replica to the pauses that are stored now: it has just begun a loop, or must take over before it does anything.
func (m *model) bind(r *replica) { m.with(func() { r.pauses = m.pauses }) }

func (m *model) checkPausesLocked(r *replica, group string, d guard.Direction, what string) {
	for _, pause := range m.pauses {
		known := slices.ContainsFunc(r.pauses, func(bound guard.Pause) bool { return bound.Since.Equal(pause.Since) })
		applies := (pause.Group == "" || pause.Group == group) && [...]bool{guard.Up: pause.Up, guard.Down: pause.Down}[d]
		if known && applies && (pause.Until.IsZero() || time.Now().Before(pause.Until)) {
			m.breachLocked(rulePaused, "%s starts in %s, though %s", what, group, pause)
		}
	}
}

// checkCostLocked is for a call that buys: a create of this name, or else a resize to this size.
func (m *model) checkCostLocked(r *replica, group, name string, size int) {
	if m.maxCost == 0 {
		return
	}
	counts, cost := map[string]int{}, 0.0
	for _, c := range m.clouds {
		c.with(func() {
			for _, g := range c.groups {
				names := map[string]bool{}
				for _, machine := range c.in(g.Name) {
					names[machine.Name] = m.mustPayFor(r, c.scheme, machine.Name)
				}
				for creating, in := range r.creating {
					names[creating] = names[creating] || in == g.Name
				}
				if g.Name == group && name != "" {
					names[name] = true
				}
				maps.DeleteFunc(names, func(_ string, counts bool) bool { return !counts })
				counts[g.Name] = len(names)
				if g.Size != nil && !m.sizeForgotten && !m.removed[c.scheme] {
					counts[g.Name] = max(counts[g.Name], *g.Size)
				}
			}
		})
	}
	counts[group] = max(counts[group], size)
	for name, count := range counts {
		cost += float64(count) * modelPrices[name]
	}
	if cost > m.maxCost {
		m.breachLocked(ruleCap, "%s grows, and %v would cost %v, past %v", group, counts, cost, m.maxCost)
	}
}

// mustPayFor reports whether the replica can know of a machine, even while the machine's own cloud cannot be listed.
func (m *model) mustPayFor(r *replica, plugin, name string) bool {
	t := m.truthOf(name)
	proven := t.proven && m.watched
	return m.mustCount(r, t) && !t.forgotten && (proven || (m.answered[name] && !t.everJoined && !m.removed[plugin]))
}

package provider

import (
	"context"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/utils/clock"

	"github.com/motley/motley/host/internal/backend"
	"github.com/motley/motley/host/internal/guard"
	"github.com/motley/motley/sdk/abi"
)

// TestModel drives two replicas through random interleavings of CA's calls, failovers, restarts, lying plugins and a ledger that gets lost.
// model_rules_test.go has what must hold throughout.
func TestModel(t *testing.T) {
	plain, limited := uint64(120), uint64(30)
	if testing.Short() { // As under the race detector, where a seed costs ten times as much.
		plain, limited = 25, 10
	}
	runModel(t, 0, plain, 300)
	runModel(t, firstLimitedSeed, limited, 300)
}

func TestModelWithReplacements(t *testing.T) {
	if replaced := runModel(t, firstReplacingSeed, 20, 250); replaced < 3 && !t.Failed() {
		t.Errorf("only %d replacements came to a deletion, which is too few to show anything", replaced)
	}
}

// runModel returns how often a machine was deleted after a drain of Motley's own.
func runModel(t *testing.T, firstSeed, seeds uint64, steps int) (replaced int) {
	for seed := firstSeed; seed < firstSeed+seeds; seed++ {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				m := newModel(t, seed)
				defer m.close()
				for range steps {
					m.step()
					synctest.Wait()
					m.check()
				}
				m.settle()
				m.with(func() { replaced += m.emptied })
			})
		})
	}
	return replaced
}

type model struct {
	t      *testing.T
	random *rand.Rand
	// watched is false for the seeds in which Motley has no API server.
	watched  bool
	api      *cluster
	ledger   *store
	clouds   []*liar
	replicas [2]*replica
	ca       *autoscaler

	// mu guards the rest, which plugin calls use too. Take it before a cloud's.
	mu     sync.Mutex
	story  []string
	breach string
	gates  []chan fate       // plugin calls that wait for the model
	steady bool              // no call waits or fails
	truths map[string]*truth // by machine name
	// protecting is set while the clouds refuse to delete the machines of drained Nodes.
	protecting bool
	// ledgerDown is set while the ledger cannot be used.
	ledgerDown bool
	increases  int
	limits
	replacing
}

// replica is one Motley process.
type replica struct {
	*Provider
	// maximums holds the largest maximum of each group that it may still believe in.
	maximums map[string]int
	// shown holds the Nodes that CA has asked it about, and heard the group IDs that it has named.
	shown, heard map[string]bool
	// inChargeSince is when its CA's connection first called.
	inChargeSince time.Time
	// creating holds the group of each create in flight, by machine name.
	creating map[string]string
	// pauses are those that it must know of.
	pauses []guard.Pause
}

// truth is what the model knows of a machine, or of an order for one.
type truth struct {
	node abi.Node // without a name while it has none
	// ordered holds the drains under which CA asked for its deletion, and by which connection.
	ordered map[guard.Drain]*Connection
	// stranger is set for another cluster's machine, and stopped once a deletion in two steps has begun.
	stranger, stopped bool
	// refused is set once a delete has been answered with an error that Motley gives up on, whatever the cloud did.
	refused bool

	orderedAt time.Time
	// visibleSince is when listings last began to have it. It is zero while they leave it out.
	visibleSince time.Time
	everHidden   bool
	everJoined   bool
	// proven is set once a replica has seen it both listed and joined.
	proven bool
	// forgotten is set if the ledger may lack it.
	forgotten bool
}

// fate is what happens to a call at a gate: an error, or nil to go on.
type fate = *abi.Error

func newModel(t *testing.T, seed uint64) *model {
	m := &model{
		t: t, random: rand.New(rand.NewPCG(seed, 0)), watched: seed%4 != 3, steady: true,
		api: newCluster(), ledger: &store{}, truths: map[string]*truth{},
	}
	m.clouds = []*liar{
		{cloud: newCloud("made", pool("a", 0, 12), pool("b", 1, 4)), model: m, slowDeletes: seed%3 == 0},
		{cloud: newCloud("run", sizedPool("s", 12)), model: m},
	}
	m.clouds[0].twoSteps = seed%2 == 0
	for _, c := range m.clouds {
		c.around = m.gated
	}
	m.setLimits(seed)
	m.setReplacing(seed)
	for i := range m.replicas {
		m.boot(i)
	}
	m.startAutoscaler(0)
	m.steady = false
	return m
}

func (m *model) boot(i int) {
	config := Config{Clock: clock.RealClock{}, Log: slog.New(slog.DiscardHandler), Replica: fmt.Sprint("replica-", i), Ledger: m.ledger}
	config.Pauses = m.pauseStore
	if m.maxCost > 0 {
		config.MaxHourlyCost = new(m.maxCost)
	}
	if m.watched {
		config.Cluster = m.api
	}
	r := &replica{maximums: map[string]int{}, shown: map[string]bool{}, heard: map[string]bool{}, creating: map[string]string{}}
	m.configureReplacing(&config, r)
	r.Provider = New(config)
	m.replicas[i] = r
	if m.watched {
		m.api.sync(r.Provider)
	}
	for _, c := range m.clouds {
		m.tell("load %s: %v", c.scheme, m.load(r, c))
	}
	r.MarkReady()
}

// load installs a revision that no earlier verdict is about.
func (m *model) load(r *replica, c *liar) error {
	rev := c.revision()
	rev.Plugin, rev.Fingerprint = plugin{c, r}, fmt.Sprint(m.random.Uint64())
	err := r.Install(context.WithValue(m.t.Context(), ungated{}, true), rev)
	if err == nil {
		m.with(func() {
			for _, g := range c.groups {
				r.maximums[g.Name] = g.MaxSize
			}
		})
	}
	return err
}

func (m *model) close() {
	m.calm()
	for _, r := range m.replicas {
		r.Close()
	}
}

func (m *model) with(change func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	change()
}

// gated stops a call before its effect and again before its reply, which makes slow and stale listings and lost replies.
func (m *model) gated(ctx context.Context, _ string, effect func() error) error {
	if failure := m.wait(ctx); failure != nil {
		return failure
	}
	err := effect()
	if failure := m.wait(ctx); failure != nil {
		return failure
	}
	return err
}

type ungated struct{}

func (m *model) wait(ctx context.Context) fate {
	gate := make(chan fate, 1)
	m.with(func() {
		if m.steady || ctx.Value(ungated{}) != nil {
			gate <- nil
		} else {
			m.gates = append(m.gates, gate)
		}
	})
	select {
	case failure := <-gate:
		return failure
	case <-ctx.Done():
		return &abi.Error{Kind: abi.Failed, Message: "killed"}
	}
}

func (m *model) calm() {
	m.with(func() {
		for _, gate := range m.gates {
			gate <- nil
		}
		m.gates, m.steady = nil, true
	})
	synctest.Wait()
}

func pick[T any](m *model, from []T) (item T, ok bool) {
	if len(from) == 0 {
		return item, false
	}
	return from[m.random.IntN(len(from))], true
}

func (m *model) oneIn(n int) bool { return m.random.IntN(n) == 0 }

func (m *model) tell(format string, args ...any) { m.with(func() { m.tellLocked(format, args...) }) }

func (m *model) tellLocked(format string, args ...any) {
	m.story = append(m.story, time.Now().UTC().Format("15:04:05 ")+fmt.Sprintf(format, args...))
}

func (m *model) step() {
	time.Sleep(time.Millisecond)
	m.operate()
	m.replace()
	c, _ := pick(m, m.clouds)
	group, _ := pick(m, c.groups)
	switch roll := m.random.IntN(200); {
	case roll < 60:
		m.openGates()
	case roll < 96:
		m.ca.loop()
	case roll < 112:
		m.ca.increase(group.Name, 1+m.random.IntN(4))
	case roll < 115:
		m.tell("decrease %s: %v", group.Name, m.ca.replica().DecreaseTargetSize(group.Name, -1-m.random.IntN(3)))
	case roll < 131:
		m.ca.drain()
	case roll < 138:
		m.ca.deleteFromStaleCache(group.Name)
	case roll < 168:
		m.cloudMoves(c, group)
	case roll < 175:
		c.changeLie(group)
		if c.lie != honest && m.oneIn(4) {
			m.keepAsking(group.Name)
		}
	case roll < 179:
		pause := time.Duration(m.random.IntN(400)) * time.Second
		m.tell("pause %v", pause)
		time.Sleep(pause)
	case roll < 182:
		m.tell("reload %s: %v", c.scheme, m.load(m.ca.replica(), c))
	case roll < 184:
		m.changeMaximum(c, group)
	case roll < 185:
		m.tell("remove %s", c.scheme)
		m.with(func() { m.removed[c.scheme] = true })
		m.ca.replica().Remove(c.scheme)
	case roll < 192:
		m.failOver()
	case roll < 195:
		m.restart(m.random.IntN(len(m.replicas)))
	case roll < 198:
		m.troubleLedger()
	default:
		m.api.with(func() { m.api.away = m.watched && !m.api.away })
		m.tell("the API server is away: %v", m.api.isAway())
	}
	m.syncViews()
}

// keepAsking plays pods that stay pending, so that a group reaches its maximum while a lie lasts.
func (m *model) keepAsking(group string) {
	for range 8 {
		m.ca.loop()
		m.ca.increase(group, 2)
		m.openGates()
		m.openGates()
	}
}

func (m *model) syncViews() {
	for _, r := range m.replicas {
		if m.watched {
			m.api.sync(r.Provider)
		}
	}
}

func (m *model) openGates() {
	for range 1 + m.random.IntN(4) {
		m.with(func() {
			if len(m.gates) == 0 {
				return
			}
			i := m.random.IntN(len(m.gates))
			var failure fate
			if m.oneIn(7) {
				kind, _ := pick(m, []abi.Kind{abi.Transient, abi.Transient, abi.Transient, abi.SoldOut, abi.Failed, backend.Crashed})
				failure = &abi.Error{Kind: kind, Message: string(kind)}
				m.tellLocked("a call fails: %v", failure)
			}
			m.gates[i] <- failure
			m.gates = slices.Delete(m.gates, i, i+1)
		})
		synctest.Wait()
	}
}

// failOver moves the lease. The old CA exits or, with a ledger to fence its replica, may hang with its connection open.
func (m *model) failOver() {
	hangs := m.watched && m.oneIn(4) && !m.ledgerDown
	if !hangs {
		m.ca.connection.Close()
		synctest.Wait()
	}
	next := m.random.IntN(len(m.replicas))
	m.tell("the lease goes from replica %d to %d; the old CA hangs: %v", m.ca.index, next, hangs)
	time.Sleep(2 * time.Second)
	m.startAutoscaler(next)
}

// restart ends a Motley. Its CA, if it has one, lives on and redials.
func (m *model) restart(i int) {
	m.tell("restart replica %d", i)
	m.replicas[i].Close()
	m.boot(i)
	if m.ca.index == i {
		m.ca.dial()
	}
}

func (m *model) troubleLedger() {
	roll := m.random.IntN(4)
	if m.ledgerDown {
		roll = 0
	}
	m.tell("the ledger is %s", [...]string{"emptied", "emptied", "damaged", "unwritable"}[roll])
	m.ledger.with(func() {
		m.ledger.saveErr = nil
		switch roll {
		case 2:
			m.ledger.data = []byte(`{"version":1,"holder":"x","groups":[{"mach`)
		case 3:
			m.ledger.saveErr = errAway
		default:
			m.ledger.data = nil
		}
	})
	// Without the ledger, nothing would stop a replica whose CA hangs.
	m.ca.endHungOnes()
	m.with(func() {
		m.ledgerDown, m.sizeForgotten = roll >= 2, true
		for _, t := range m.truths {
			t.forgotten = true
		}
	})
}

func (m *model) changeMaximum(c *liar, g *abi.Group) {
	size := 2 + m.random.IntN(11)
	c.with(func() { g.MaxSize = size })
	m.with(func() {
		for _, r := range m.replicas {
			r.maximums[g.Name] = max(r.maximums[g.Name], size)
		}
		// An order whose outcome is unknown was within the old maximum.
		for _, t := range m.truths {
			t.forgotten = t.forgotten || !t.proven
		}
	})
	m.tell("the maximum of %s becomes %d: %v", g.Name, size, m.load(m.ca.replica(), c))
}

func (m *model) cloudMoves(c *liar, g *abi.Group) {
	m.mu.Lock()
	defer m.mu.Unlock()
	c.mu.Lock()
	defer c.mu.Unlock()
	machine, ok := pick(m, c.in(g.Name))
	switch roll := m.random.IntN(20); {
	case g.Size != nil && *g.Size > len(c.in(g.Name)) && roll < 10:
		m.tellLocked("the cloud launches %s", c.make(g.Name, "").ID)
	case g.Size != nil && roll < 2:
		g.Failure, _ = pick(m, []*abi.Error{nil, {Kind: abi.SoldOut}})
		m.tellLocked("launches fail: %v", g.Failure != nil)
	case !ok:
	case roll == 19:
		m.tellLocked("%s dies", machine.ID)
		c.drop(machine.ID)
	case roll == 18:
		m.tellLocked("the cloud calls %s failed", machine.ID)
		machine.Error = &abi.Error{Kind: abi.Failed}
	case roll == 17 && m.truthOf(machine.Name).node.Name != "":
		m.tellLocked("someone deletes the Node of %s", machine.ID)
		m.removeNodeLocked(m.truthOf(machine.Name))
	case m.truthOf(machine.Name).node.Name == "" && !m.truthOf(machine.Name).stopped:
		m.joinLocked(machine, g)
	}
}

func (m *model) joinLocked(machine *machine, g *abi.Group) {
	machine.State = abi.Running
	n := machine.node()
	forms := []abi.Node{
		n, n, n, n, {Name: "node-" + n.Name, ProviderID: n.ProviderID}, labelled(n, guard.IgnoreKey, "true"), labelled(n, "poison", "yes"),
		{Name: n.Name, ProviderID: "k3s://" + n.Name}, {Name: n.Name},
	}
	// Only its age can protect such a Node, and only Motley's own order dates a machine for certain.
	if g.Size == nil {
		forms = append(forms, abi.Node{Name: "other-" + strings.TrimPrefix(n.ProviderID, "made://"), ProviderID: "k3s://" + n.ProviderID})
	}
	t := m.truthOf(machine.Name)
	t.node, _ = pick(m, forms)
	t.everJoined = true
	m.api.add(t.node)
	m.tellLocked("%s joins as %+v", machine.ID, t.node)
}

func (m *model) removeNodeLocked(t *truth) {
	m.api.remove(t.node.Name)
	for _, r := range m.replicas {
		delete(r.shown, t.node.Name)
	}
	t.node, t.proven = abi.Node{}, false
}

func (m *model) truthOf(name string) *truth {
	if m.truths[name] == nil {
		m.truths[name] = &truth{ordered: map[guard.Drain]*Connection{}, forgotten: m.ledgerDown}
	}
	return m.truths[name]
}

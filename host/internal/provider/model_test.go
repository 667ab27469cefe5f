package provider

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/motley/motley/sdk/abi"
)

// The rules that the model checks. soak_test.go breaks each in the provider, and looks for its name in the failure.
const (
	ruleReads   = "no read fails"
	ruleTarget  = "each target equals its listed instances"
	ruleListed  = "no unlisted group is named"
	ruleDeleted = "nothing is deleted that was not asked for"
	ruleJoined  = "no joined machine carries a create error"
	ruleDoubled = "no more is ordered than was asked for"
	ruleAgree   = "the cloud and Motley agree in the end"
)

// TestModel drives the provider through random interleavings of CA's calls and every kind of trouble.
func TestModel(t *testing.T) { runModel(t, 0, 60, 300) }

func runModel(t *testing.T, firstSeed, seeds uint64, steps int) {
	for seed := firstSeed; seed < firstSeed+seeds && !t.Failed(); seed++ {
		inBubble(t, fmt.Sprint("seed=", seed), func(r *rig) {
			m := newModel(r, seed)
			defer m.calm()
			for range steps {
				m.step()
				synctest.Wait()
				m.check()
			}
			m.settle()
		})
	}
}

type model struct {
	*rig
	random *rand.Rand
	clouds []*cloud
	story  []string

	gatesMu sync.Mutex
	gates   []chan fate // plugin calls that wait for the model
	steady  bool        // no call waits or fails

	cluster   map[string]abi.Node // by machine ID
	shown     map[string]bool     // machines whose Node this provider has been asked about
	heard     map[string]bool     // group IDs that this provider has named
	known     []string            // every instance ID that CA has heard of
	mayDelete map[string]bool
	increases int
}

// fate is what happens to a call at a gate: an error, or nil to go on.
type fate = *abi.Error

func newModel(r *rig, seed uint64) *model {
	m := &model{
		rig: r, random: rand.New(rand.NewPCG(seed, 0)), steady: true,
		clouds:  []*cloud{newCloud("made", pool("a", 0, 12), pool("b", 1, 6)), newCloud("run", sizedPool("s", 12))},
		cluster: map[string]abi.Node{}, shown: map[string]bool{}, heard: map[string]bool{}, mayDelete: map[string]bool{},
	}
	m.clouds[0].twoSteps = seed%2 == 0
	for _, c := range m.clouds {
		c.around = m.gated
		c.claim = func(n abi.Node) (abi.Claim, error) {
			if n.Labels["poison"] != "" {
				return abi.Claim{}, errTrap
			}
			return abi.Claim{Claimed: true}, nil
		}
	}
	r.start(m.clouds)
	m.steady = false
	return m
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
	m.gatesMu.Lock()
	if m.steady || ctx.Value(ungated{}) != nil {
		gate <- nil
	} else {
		m.gates = append(m.gates, gate)
	}
	m.gatesMu.Unlock()
	select {
	case failure := <-gate:
		return failure
	case <-ctx.Done():
		return &abi.Error{Kind: abi.Failed, Message: "killed"}
	}
}

func (m *model) calm() {
	m.gatesMu.Lock()
	defer m.gatesMu.Unlock()
	for _, gate := range m.gates {
		gate <- nil
	}
	m.gates, m.steady = nil, true
}

func pick[T any](m *model, from []T) (item T, ok bool) {
	if len(from) == 0 {
		return item, false
	}
	return from[m.random.IntN(len(from))], true
}

func (m *model) tell(format string, args ...any) {
	m.story = append(m.story, fmt.Sprintf(format, args...))
}

func (m *model) broken(rule, format string, args ...any) {
	m.t.Fatalf("broken rule: %s: %s\nthe last steps:\n%s", rule, fmt.Sprintf(format, args...), strings.Join(m.story[max(len(m.story)-40, 0):], "\n"))
}

func (m *model) step() {
	c, _ := pick(m, m.clouds)
	group, _ := pick(m, c.groups)
	switch roll := m.random.IntN(100); {
	case roll < 42:
		m.openGate()
	case roll < 60:
		m.autoscalerLoop()
	case roll < 68:
		delta := 1 + m.random.IntN(3)
		err := m.IncreaseSize(group.Name, delta)
		if m.tell("increase %s by %d: %v", group.Name, delta, err); err == nil {
			m.increases += delta
		}
	case roll < 70:
		m.tell("decrease %s: %v", group.Name, m.DecreaseTargetSize(group.Name, -1-m.random.IntN(3)))
	case roll < 75:
		if id, ok := pick(m, slices.Sorted(maps.Keys(m.shown))); ok {
			m.askToDelete(group.Name, m.cluster[id], id)
		}
	case roll < 79:
		// CA's cache is stale, so it can take any instance that it ever heard of for unregistered.
		if id, ok := pick(m, m.known[max(len(m.known)-20, 0):]); ok {
			m.askToDelete(group.Name, fake(id), id)
		}
	case roll < 94:
		c.with(func() { m.cloudMoves(c, group) })
	case roll < 96:
		pause := time.Duration(m.random.IntN(400)) * time.Second
		m.tell("pause %v", pause)
		time.Sleep(pause)
	case roll < 98:
		m.tell("reload %s: %v", c.scheme, m.load(c))
	case roll < 99:
		m.tell("remove %s", c.scheme)
		m.Remove(c.scheme)
	default:
		m.tell("restart")
		m.Close()
		m.boot()
		clear(m.shown)
		clear(m.heard)
		for _, c := range m.clouds {
			m.must(m.load(c))
		}
		m.MarkReady()
	}
}

func (m *model) load(c *cloud) error {
	return m.Install(context.WithValue(m.t.Context(), ungated{}, true), c.revision())
}

func (m *model) openGate() {
	m.gatesMu.Lock()
	defer m.gatesMu.Unlock()
	if len(m.gates) == 0 {
		return
	}
	i := m.random.IntN(len(m.gates))
	var failure fate
	if m.random.IntN(6) == 0 {
		kind, _ := pick(m, []abi.Kind{abi.Transient, abi.Transient, abi.SoldOut, abi.Failed, Crashed})
		failure = &abi.Error{Kind: kind, Message: string(kind)}
	}
	m.tell("call %d of %d goes on: %v", i, len(m.gates), failure)
	m.gates[i] <- failure
	m.gates = slices.Delete(m.gates, i, i+1)
}

func (m *model) cloudMoves(c *cloud, g *abi.Group) {
	machine, ok := pick(m, c.in(g.Name))
	switch roll := m.random.IntN(10); {
	case g.Size != nil && *g.Size > len(c.in(g.Name)) && roll < 5:
		m.tell("the cloud launches %s", c.make(g.Name, "").ID)
	case g.Size != nil && roll < 6:
		if g.Failure = nil; m.random.IntN(2) == 0 {
			g.Failure = &abi.Error{Kind: abi.SoldOut}
		}
		m.tell("launches fail: %v", g.Failure != nil)
	case !ok:
	case roll == 9:
		m.tell("%s dies", machine.ID)
		c.drop(machine.ID)
	case roll == 8:
		m.tell("the cloud calls %s failed", machine.ID)
		machine.Error = &abi.Error{Kind: abi.Failed}
	case m.cluster[machine.ID].Name == "":
		machine.State = abi.Running
		n := machine.node()
		m.cluster[machine.ID], _ = pick(m, []abi.Node{
			n, n, n, labelled(n, ignoreKey, "true"), labelled(n, "poison", "yes"), {Name: n.Name, ProviderID: "k3s://" + n.Name}, {Name: n.Name},
		})
		m.tell("%s joins as %+v", machine.ID, m.cluster[machine.ID])
	}
}

// askToDelete notes whether the machine may now go: if it is in that group, and is
// either an ordinary node that CA drained or one of which Motley knows no Node.
func (m *model) askToDelete(group string, n abi.Node, id string) {
	ordinary := n.ProviderID == id && n.Labels == nil
	for _, c := range m.clouds {
		c.with(func() {
			if machine := c.find(id); machine != nil && machine.group == group && ordinary && (!isFake(n) || !m.shown[id]) {
				m.mayDelete[id] = true
			}
		})
	}
	m.tell("delete %s (fake: %v) from %s: %v", id, isFake(n), group, m.delete(group, n))
}

func (m *model) autoscalerLoop() {
	m.tell("loop")
	m.nodes = nil
	for _, id := range slices.Sorted(maps.Keys(m.cluster)) {
		m.nodes, m.shown[id] = append(m.nodes, m.cluster[id]), true
	}
	m.loop()
	m.check()
	for _, g := range m.NodeGroups() {
		for _, in := range m.instances(g.ID) {
			if in.Error != nil {
				m.askToDelete(g.ID, fake(in.ID), in.ID)
			}
		}
	}
}

func (m *model) check() {
	listed := map[string]bool{}
	for _, g := range m.NodeGroups() {
		listed[g.ID], m.heard[g.ID] = true, true
	}
	holder := map[string]string{}
	for _, id := range slices.Sorted(maps.Keys(m.heard)) {
		m.checkGroup(id, holder)
	}
	for _, id := range m.known[max(len(m.known)-40, 0):] {
		if g, ok := m.NodeGroupForNode(m.t.Context(), fake(id)); ok && !listed[g.ID] {
			m.broken(ruleListed, "the fake node %s is in %q", id, g.ID)
		}
	}
	for id := range m.shown {
		n := m.cluster[id]
		g, ok := m.NodeGroupForNode(m.t.Context(), n)
		if ok && !listed[g.ID] {
			m.broken(ruleListed, "the node %s is in %q", id, g.ID)
		}
		if want := holder[cmp.Or(n.ProviderID, id)]; g.ID != want {
			m.broken(ruleTarget, "the node %s is in %q, but its instance in %q", id, g.ID, want)
		}
	}
	ordered := 0
	for _, c := range m.clouds {
		c.with(func() {
			ordered += c.ordered
			if i := slices.IndexFunc(c.deleted, func(id string) bool { return !m.mayDelete[id] }); i >= 0 {
				m.broken(ruleDeleted, "%s is gone", c.deleted[i])
			}
		})
	}
	if ordered > m.increases {
		m.broken(ruleDoubled, "%d ordered, %d asked for", ordered, m.increases)
	}
}

func (m *model) checkGroup(id string, holder map[string]string) {
	target, sizeErr := m.TargetSize(id)
	instances, listErr := m.Instances(id)
	_, templateErr := m.TemplateNode(id)
	_, optionsErr := m.Options(id)
	if err := cmp.Or(sizeErr, listErr, templateErr, optionsErr); err != nil {
		m.broken(ruleReads, "%v", err)
	}
	for _, in := range instances {
		if holder[in.ID] != "" {
			m.broken(ruleTarget, "%s is listed twice", in.ID)
		}
		if holder[in.ID] = id; in.State != abi.Deleting {
			target--
		}
		if !slices.Contains(m.known, in.ID) {
			m.known = append(m.known, in.ID)
		}
		if in.Error != nil && (m.shown[in.ID] || strings.HasPrefix(in.ID, "k3s://")) {
			m.broken(ruleJoined, "%s has %v", in.ID, in.Error.Kind)
		}
	}
	if target != 0 {
		m.broken(ruleTarget, "the target of %s is off by %d", id, target)
	}
}

// settle ends the trouble, and then expects each group to list exactly the cloud's machines.
func (m *model) settle() {
	m.calm()
	for _, c := range m.clouds {
		synctest.Wait()
		// A reload can be refused while the inventory is stale.
		for m.load(c) != nil {
			m.autoscalerLoop()
		}
	}
	for range (rememberFor + 3*time.Minute) / scanInterval {
		for _, c := range m.clouds {
			c.with(func() {
				for _, g := range c.groups {
					for g.Failure = nil; g.Size != nil && *g.Size > len(c.in(g.Name)); {
						c.make(g.Name, "")
					}
				}
			})
		}
		m.autoscalerLoop()
	}
	for _, c := range m.clouds {
		for _, g := range c.groups {
			var want, got []string
			for _, machine := range c.in(g.Name) {
				if want = append(want, cmp.Or(m.cluster[machine.ID].ProviderID, machine.ID)); machine.Unfinished && !m.shown[machine.ID] {
					m.broken(ruleAgree, "%s is still half made", machine.ID)
				}
			}
			for _, in := range m.instances(g.Name) {
				got = append(got, in.ID)
			}
			slices.Sort(want)
			if slices.Sort(got); !slices.Equal(got, want) {
				m.broken(ruleAgree, "%s lists %q, the cloud has %q", g.Name, got, want)
			}
		}
	}
}

package ledger

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/motley/motley/host/internal/backend"
	"github.com/motley/motley/host/internal/guard"
	"github.com/motley/motley/host/internal/text"
	"github.com/motley/motley/sdk/abi"
)

const (
	// version rises when an older Motley would misread the format. New fields that it can ignore leave it as it is.
	version = 1
	// largest leaves room in a ConfigMap.
	largest = 900 << 10
	// marksLikeAMachine is how many bytes of Members take the room of a Machine.
	marksLikeAMachine = 100
)

// A ledger with one of these errors is neither used nor overwritten.
var (
	ErrDamaged = errors.New("it is damaged")
	ErrNewer   = errors.New("a newer Motley wrote it")
)

// decode takes no data for a ledger that was never written.
func decode(data []byte) (State, error) {
	if len(data) > largest {
		return State{}, fmt.Errorf("%w: it is over %d KiB", ErrDamaged, largest>>10)
	}
	if len(bytes.TrimSpace(text.WithoutBOM(data))) == 0 {
		return State{}, nil
	}
	// A newer format may give other types to the same keys.
	var header struct{ Version int }
	if Unmarshal(data, &header) == nil && header.Version > version {
		return State{}, fmt.Errorf("%w, in format %d; this one reads format %d", ErrNewer, header.Version, version)
	}
	var state State
	err := Unmarshal(data, &state)
	if err == nil {
		err = state.check()
	}
	if err != nil {
		return State{}, fmt.Errorf("%w: %w", ErrDamaged, err)
	}
	return state, nil
}

func (s *State) check() error {
	if s.Version != version || s.Holder == "" {
		return errors.New("it has no format version, or no holder")
	}
	for _, g := range s.Groups {
		for _, m := range g.Machines {
			if err := backend.CheckReply(&abi.Instance{ID: m.ID, ProviderID: m.ProviderID, Name: m.Name}); err != nil {
				return fmt.Errorf("a machine of group %.80q has an invalid ID or name", g.Name)
			}
			if !slices.Contains([]guard.Evidence{guard.NoEvidence, guard.Ordered, guard.Launched, guard.NodeDeleted, guard.Released}, m.Evidence) {
				return fmt.Errorf("machine %.80q has the unknown evidence %.40q", m.ID, m.Evidence)
			}
		}
		if c := g.Cost; c != nil && (c.Machines <= 0 || min(c.Hourly, c.Price, c.FormerPrice) < 0 || c.Hourly > float64(c.Machines)*backend.HighestPrice) {
			return fmt.Errorf("group %.80q has an invalid cost", g.Name)
		}
		for _, o := range g.Orders {
			if len(validation.IsDNS1123Label(o.Name)) > 0 {
				return fmt.Errorf("an order of group %.80q has the invalid name %.80q", g.Name, o.Name)
			}
		}
	}
	return nil
}

// encode leaves out as much as it must, starting with what matters least.
func encode(s State, holder string) ([]byte, error) {
	s.Version, s.Holder, s.Groups = version, holder, slices.Clone(s.Groups)
	for round := 0; ; round++ {
		data, err := json.Marshal(s)
		if err != nil || len(data) <= largest {
			return data, err
		}
		s.History, s.Nodes, s.Outlived, s.Abandoned = nil, nil, nil, s.Abandoned[:len(s.Abandoned)/2]
		if round > 0 && !s.halve() {
			return nil, fmt.Errorf("it does not fit %d KiB", largest>>10)
		}
	}
}

// halve reports whether there was anything to leave out.
func (s *State) halve() (cut bool) {
	rank := func(m Machine) int {
		switch {
		case m.Deletion != nil:
			return 0
		case m.Missing || m.Evidence != guard.NoEvidence:
			return 1
		default:
			return 2
		}
	}
	most := 0
	for _, g := range s.Groups {
		most = max(most, len(g.Machines), len(g.Orders), (len(g.Members)+len(g.Disowned))/marksLikeAMachine)
	}
	// The largest groups give way first, so that one wild listing costs no other group its records.
	for i := range s.Groups {
		g := &s.Groups[i]
		g.Machines = slices.SortedStableFunc(slices.Values(g.Machines), func(a, b Machine) int { return rank(a) - rank(b) })
		g.Machines, g.Orders = g.Machines[:min(len(g.Machines), most/2)], g.Orders[:min(len(g.Orders), most/2)]
		g.Members, g.Disowned = g.Members[:min(len(g.Members), most/2*marksLikeAMachine)], g.Disowned[:min(len(g.Disowned), most/4*marksLikeAMachine)]
	}
	return most > 0
}

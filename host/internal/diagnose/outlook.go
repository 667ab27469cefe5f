package diagnose

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/motley/motley/host/internal/guard"
	"github.com/motley/motley/host/internal/inventory"
	"github.com/motley/motley/sdk/abi"
)

// Outlook is what would become of a group under a Motley that took over now.
type Outlook struct {
	// Family is the name of the plugin whose module runs it.
	Family string `json:"module"`
	// BelowMinimum is how many machines Cluster Autoscaler could buy to reach the minimum, and Room how many in all.
	BelowMinimum int `json:"belowMinimum"`
	Room         int `json:"room"`
	// HourlyPrice is one machine's, or zero if it is not known.
	HourlyPrice float64 `json:"hourlyPrice,omitempty"`
	// Capacity and Allocatable are those of its template, if it has one.
	Capacity    corev1.ResourceList `json:"capacity,omitempty"`
	Allocatable corev1.ResourceList `json:"allocatable,omitempty"`
	// WithoutNode is empty where the Nodes are not known.
	WithoutNode []Fate `json:"machinesWithoutNode,omitempty"`
}

// Fate is what would happen to a machine that has no Node, if none joins.
type Fate struct {
	ProviderID string    `json:"providerID"`
	Name       string    `json:"name,omitempty"`
	State      abi.State `json:"state"`
	// Outcome is one of the constants below.
	Outcome string `json:"outcome"`
	Reason  string `json:"reason"`
}

// The outcomes of a Fate.
const (
	FateKept    = "kept"
	FateDeleted = "deleted"
)

// Outlook puts the group's machines to the guard as Cluster Autoscaler's requests would.
// spent is the hourly cost of what other groups would buy first.
func (s *Sources) Outlook(g *inventory.Group, spent float64) Outlook {
	bounds, budget := s.Scaler.Bounds(g), s.Scaler.Budget(g)
	budget.Cost += spent
	o := Outlook{
		Family: g.Plugin.Rev.Family, HourlyPrice: g.Price(),
		BelowMinimum: max(min(bounds.MinSize-g.Target(), budget.Room()), 0), Room: max(bounds.MaxSize-g.Target(), 0),
	}
	if g.Template != nil {
		o.Capacity, o.Allocatable = g.Template.Status.Capacity, g.Template.Status.Allocatable
	}
	for _, in := range g.Instances {
		if s.Router.Known() && in.ShadowedBy == nil && len(s.Router.NodesOf(in)) == 0 {
			o.WithoutNode = append(o.WithoutNode, s.fateOf(in))
		}
	}
	return o
}

func (s *Sources) fateOf(in *inventory.Instance) Fate {
	fate := Fate{ProviderID: in.ProviderID, Name: in.Name, State: in.State, Outcome: FateDeleted}
	facts := s.Router.Facts(in, nil, true)
	// The question is what happens once that time is up.
	facts.Frozen, facts.Provisioning = in.Group.FrozenCause(), false
	switch refusal := guard.MayDelete(guard.Order{SameCaller: true}, facts); {
	case in.State == abi.Deleting || in.Deletion != nil:
		fate.Reason = "its deletion has begun"
	case refusal != nil:
		fate.Outcome, fate.Reason = FateKept, refusal.Cause
	default:
		fate.Reason = "the ledger shows that it is this cluster's, so it goes when its provision time ends"
	}
	return fate
}

// Package guard holds the rules that a change must pass just before a plugin is called, on every attempt.
//
// The rules are functions of plain facts, so they can be read and tested alone:
// delete.go has those for deleting a machine, grow.go those for buying one, and surprise.go those for freezing a group.
// pause.go and cost.go have the limits that an operator sets.
package guard

import "fmt"

// Rule names why a change was refused. It is a label of metrics, so there are few.
type Rule string

// The rules.
const (
	// InCharge lets only the replica that Cluster Autoscaler calls change anything.
	InCharge Rule = "in-charge"
	// UnderDrain deletes a Node's machine only under the drain that ordered it.
	UnderDrain Rule = "drain"
	// OnEvidence deletes a machine without a Node only if it is known to be this cluster's.
	OnEvidence Rule = "evidence"
	// Maximum buys no machine past a group's maximum.
	Maximum Rule = "maximum"
	// Minimum drains no group below its minimum, and gives no cloud a size that would cost a machine.
	Minimum Rule = "minimum"
	// Frozen changes nothing in a frozen group.
	Frozen Rule = "frozen"
	// Paused changes nothing that an operator has paused.
	Paused Rule = "paused"
	// Cap buys no machine past --max-hourly-cost.
	Cap Rule = "cost"
	// Identity changes only a machine that is exactly the one meant.
	Identity Rule = "identity"
	// Cloud is not the guard's refusal, but the cloud's.
	Cloud Rule = "cloud"
	// Trial loads no revision that loses, respells or adds machines.
	Trial Rule = "trial"
)

// Refusal says why a change must not be made now.
type Refusal struct {
	Rule  Rule   `json:"rule"`
	Cause string `json:"cause"`
	// Wait is set if the facts are about to change, so an accepted order should be tried again and not called off.
	Wait bool `json:"-"`
}

func (r *Refusal) Error() string { return r.Cause }

// Refuse returns a refusal under a rule.
func Refuse(rule Rule, format string, args ...any) *Refusal {
	return &Refusal{Rule: rule, Cause: fmt.Sprintf(format, args...)}
}

func (r *Refusal) forNow() *Refusal {
	r.Wait = true
	return r
}

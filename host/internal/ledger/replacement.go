package ledger

import (
	"time"

	"github.com/motley/motley/host/internal/guard"
)

// Replacements is what is recorded of the replacement of Nodes.
type Replacements struct {
	// Taken holds the times of the requests that List has, or once had, by their IDs.
	Taken map[string]time.Time `json:"taken,omitempty"`
	List  []Replacement        `json:"list,omitempty"`
	// Overflow is by preferred group.
	Overflow map[string]Overflow `json:"overflow,omitempty"`
}

// Step is how far a replacement has come.
type Step string

// The steps. A replacement ends in one of the second block.
const (
	Waiting  Step = "waiting"
	Adding   Step = "adding"
	Draining Step = "draining"
	Deleting Step = "deleting"

	Replaced Step = "replaced"
	// Skipped is for one that has become needless, as when its Node has left.
	Skipped   Step = "skipped"
	Cancelled Step = "cancelled"
	Failed    Step = "failed"
)

// UnderWay reports whether a replacement at this step is changing something.
func (s Step) UnderWay() bool { return s == Adding || s == Draining || s == Deleting }

// Open reports whether it has yet to end.
func (s Step) Open() bool { return s == Waiting || s.UnderWay() }

// ReplaceOptions is what an operator has allowed.
type ReplaceOptions struct {
	// Outdated is set if the Nodes were chosen for being outdated.
	Outdated        bool `json:"outdated,omitempty"`
	DrainFirst      bool `json:"drainFirst,omitempty"`
	DeleteLocalData bool `json:"deleteLocalData,omitempty"`
	SkipFitCheck    bool `json:"skipFitCheck,omitempty"`
	// DrainSeconds is zero for the default.
	DrainSeconds int `json:"drainSeconds,omitempty"`
}

// Replacement is that of one Node.
type Replacement struct {
	// Request is the ID of the operator's request, or one that Motley made up for overflow.
	Request  string         `json:"request"`
	Overflow bool           `json:"overflow,omitempty"`
	Options  ReplaceOptions `json:"options,omitzero"`
	AskedAt  time.Time      `json:"askedAt"`
	Node     string         `json:"node"`
	UID      string         `json:"uid,omitempty"`

	// Step holds as of Since. Detail says what it waits for, or why it ended.
	Step   Step      `json:"step"`
	Since  time.Time `json:"since"`
	Detail string    `json:"detail,omitempty"`

	// Group has the old machine, whose ID is Machine, and had the target Size at the start. To gets the new one.
	Group   string `json:"group,omitempty"`
	Machine string `json:"machine,omitempty"`
	Size    int    `json:"size,omitempty"`
	To      string `json:"to,omitempty"`
	// DrainsFirst is set if the old machine goes before the new one is ordered.
	DrainsFirst bool `json:"drainsFirst,omitempty"`

	// The new machine dates from after OrderedAt. Order is its name, where Motley gives one, and Target is To's with it.
	OrderedAt time.Time `json:"orderedAt,omitzero"`
	Order     string    `json:"order,omitempty"`
	Orders    int       `json:"orders,omitempty"`
	Target    int       `json:"target,omitempty"`
	NewNode   string    `json:"newNode,omitempty"`
	// Earlier holds the marks of the machines that To had by then, while the replacement is open.
	Earlier []byte `json:"earlier,omitempty"`

	// Drain is recorded before its taint is set. Tainted is set after that, and Drained once no pod is left to evict.
	Drain   guard.Drain `json:"drain,omitzero"`
	Tainted bool        `json:"tainted,omitempty"`
	Drained bool        `json:"drained,omitempty"`
}

// Overflow paces the moves back to one preferred group.
type Overflow struct {
	// Failures counts those in a row. Wasted counts those among them that cost a machine. Cause is the last one's.
	Failures  int       `json:"failures,omitempty"`
	Wasted    int       `json:"wasted,omitempty"`
	Cause     string    `json:"cause,omitempty"`
	NotBefore time.Time `json:"notBefore,omitzero"`
	// Left is how many machines the fallbacks should have after the last move. MovedAt is set while that is watched.
	Left    int       `json:"left,omitempty"`
	MovedAt time.Time `json:"movedAt,omitzero"`
}

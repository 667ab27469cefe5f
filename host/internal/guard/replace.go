package guard

import (
	"strconv"
	"strings"
	"time"
)

const (
	// ReplacementTaint is what Motley puts on a Node before it drains it. Its value is the time.
	// The prefix keeps Cluster Autoscaler from copying it into the template of a new node.
	ReplacementTaint = "status-taint.cluster-autoscaler.kubernetes.io/motley-replacing"
	// CordonedKey is the annotation on a Node that Motley cordoned, with the taint's value. An operator's own cordon is never lifted.
	CordonedKey = "motley/cordoned"
)

// ReplacementDrain returns a drain of Motley's own that begins now.
func ReplacementDrain(node, uid string, now time.Time) Drain {
	return Drain{Node: node, UID: uid, Taint: ReplacementTaint + "=" + strconv.FormatInt(now.Unix(), 10)}
}

// Replacing reports whether the drain is Motley's own, and not Cluster Autoscaler's.
func (d Drain) Replacing() bool { return d.Key() == ReplacementTaint }

// Key is its taint's.
func (d Drain) Key() string {
	key, _, _ := strings.Cut(d.Taint, "=")
	return key
}

// Value is its taint's.
func (d Drain) Value() string {
	_, value, _ := strings.Cut(d.Taint, "=")
	return value
}

// Began is zero if the taint's value is no time.
func (d Drain) Began() time.Time {
	seconds, err := strconv.ParseInt(d.Value(), 10, 64)
	if err != nil {
		return time.Time{}
	}
	return time.Unix(seconds, 0)
}

package scaler

import (
	"context"
	"slices"
	"time"

	"github.com/motley/motley/host/internal/guard"
	"github.com/motley/motley/host/internal/journal"
	"github.com/motley/motley/sdk/abi"
)

const (
	// drainPatience outlasts a drain under CA's default flags.
	drainPatience = 15 * time.Minute
	// longestDrain is the most that any Motley gives a drain of its own.
	longestDrain = 24 * time.Hour
	// outlivedPatience is how long a Node may stay Ready after its machine was said to be deleted.
	outlivedPatience = 10 * time.Minute
)

// lift is a drain that may have come to nothing. Once Motley has acknowledged a deletion, CA never lifts that taint itself.
type lift struct {
	attempts
	drain guard.Drain
	// certain is set if the deletion was given up. Otherwise it depends on the Node, when the time comes.
	certain bool
	// outlived is set if its machine was said to be deleted.
	outlived bool
}

// abandon lifts the taint of a drain whose deletion is given up.
func (s *Scaler) abandon(drain *guard.Drain) {
	if l := s.watchDrain(drain, time.Time{}); l != nil {
		l.certain = true
		s.Ledger.Changed()
		s.startLifts()
	}
}

// outlive watches the drain of a Node whose machine is said to be deleted.
func (s *Scaler) outlive(drain *guard.Drain) {
	if l := s.watchDrain(drain, s.Runner.Now().Add(outlivedPatience)); l != nil {
		l.outlived = true
	}
}

func (s *Scaler) watchDrain(drain *guard.Drain, until time.Time) *lift {
	if drain == nil || drain.UID == "" {
		return nil
	}
	i := slices.IndexFunc(s.lifts, func(l *lift) bool { return l.drain == *drain })
	if i < 0 {
		i, s.lifts = len(s.lifts), append(s.lifts, &lift{drain: *drain})
	}
	if l := s.lifts[i]; !l.certain {
		l.notBefore = until
	}
	return s.lifts[i]
}

// sweep watches the drains that were under way at the takeover. A predecessor whose ledger is lost may have acknowledged their deletions.
func (s *Scaler) sweep(now time.Time) {
	if s.Router.ViewCurrent() {
		s.lifts = slices.DeleteFunc(s.lifts, func(l *lift) bool { return !l.certain && s.Router.UnderDrain(l.drain) == nil })
	}
	if s.term == nil || s.term.swept {
		return
	}
	s.term.swept = s.Router.ViewCurrent()
	for _, drain := range s.Router.Drains() {
		if !slices.ContainsFunc(s.lifts, func(l *lift) bool { return l.drain == drain }) {
			s.watchDrain(&drain, now.Add(drainPatience))
		}
	}
}

// stranded reports whether a Node is still under a drain that no deletion will end.
// A Node in no group may be under another autoscaler's.
func (s *Scaler) stranded(l *lift) bool {
	n := s.Router.UnderDrain(l.drain)
	if n == nil {
		return false
	}
	if n.Instance == nil {
		forgotten := l.drain.Replacing() && s.Runner.Now().Sub(l.drain.Began()) > longestDrain
		return forgotten || (l.outlived && n.Object.Ready)
	}
	return n.Instance.Deletion == nil && (n.Object.Ready || n.Instance.State != abi.Deleting)
}

func (s *Scaler) startLifts() {
	if s.term == nil || !s.term.started || !s.Router.Watched() {
		return
	}
	for _, l := range slices.Clone(s.lifts) {
		if l.running == 0 && s.due(&l.attempts) && (l.certain || s.stranded(l)) {
			s.lift(l)
		}
	}
}

func (s *Scaler) lift(l *lift) {
	l.running++
	var lifted bool
	var err error
	s.Runner.Go(nil, func(ctx context.Context) {
		ctx, cancel := context.WithTimeout(ctx, clusterTimeout)
		defer cancel()
		lifted, err = s.Cluster.Lift(ctx, l.drain)
	}, func() {
		l.running--
		if err != nil {
			l.failed(&abi.Error{Kind: abi.Transient, Message: err.Error()}, s.Runner.Now())
			s.wakeAt(l.notBefore)
			return
		}
		if lifted {
			s.Journal.Log.Info("lifted the taint and the cordon of a node whose deletion came to nothing", "node", l.drain.Node)
			s.Journal.Changed(journal.Lifted, "", l.drain.Node, "its deletion came to nothing")
		}
		s.dropLift(l)
	})
}

func (s *Scaler) dropLift(l *lift) {
	s.lifts = slices.DeleteFunc(s.lifts, func(other *lift) bool { return other == l })
	s.Ledger.Changed()
}

// Drains returns, for the ledger, those whose taints are to be lifted, and those whose machines are said to be deleted.
func (s *Scaler) Drains() (abandoned, outlived []guard.Drain) {
	for _, l := range s.lifts {
		if l.certain {
			abandoned = append(abandoned, l.drain)
		} else if l.outlived {
			outlived = append(outlived, l.drain)
		}
	}
	return abandoned, outlived
}

// RestoreDrains takes in a predecessor's Drains.
func (s *Scaler) RestoreDrains(abandoned, outlived []guard.Drain) {
	for _, drain := range outlived {
		s.outlive(&drain)
	}
	for _, drain := range abandoned {
		s.abandon(&drain)
	}
}

// FailedLifts holds, by Node, why its taint could not be lifted.
func (s *Scaler) FailedLifts() map[string]string {
	failed := map[string]string{}
	for _, l := range s.lifts {
		if l.last != nil {
			failed[l.drain.Node] = l.last.Message
		}
	}
	return failed
}

package loader

import (
	"errors"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/motley/motley/host/internal/backend"
	"github.com/motley/motley/host/internal/source"
	"github.com/motley/motley/host/internal/text"
)

const (
	firstRetrial   = 5 * time.Second
	longestRetrial = time.Minute
	longestCause   = 4000
)

// rejection is a revision that failed its trial.
type rejection struct {
	// compiled is kept while there is room, so that another trial or a corrected manifest needs no compile.
	compiled
	cause string
	// overrule is set if an operator can accept the revision all the same.
	overrule string
	pause    time.Duration // zero if another trial would end the same way
	retryAt  time.Time
	told     []corev1.ObjectReference
}

func (r *rejection) isDue(now time.Time) bool { return r.pause > 0 && !now.Before(r.retryAt) }

func (l *Loader) reject(c source.Candidate, r *rejection, err error) {
	first := r.cause == ""
	objection, _ := errors.AsType[backend.Objection](err)
	r.cause, r.overrule = causeOf(err), objection.Overrule
	r.pause = min(max(2*r.pause, firstRetrial), longestRetrial)
	if !errors.Is(err, backend.ErrTryAgain) {
		r.pause = 0
	}
	r.retryAt = l.manager.Host.Now().Add(r.pause)
	if l.rejections == nil {
		l.rejections = map[string]*rejection{}
	}
	l.rejections[c.Fingerprint] = r
	if first {
		l.manager.Host.Log.Error("plugin rejected", "plugin", l.name, "source", c.Source, "cause", r.cause)
	}
}

func causeOf(err error) string {
	return text.Line(strings.ReplaceAll(err.Error(), "\n", "; "), longestCause)
}

// releaseRejectedIfShort gives up the code of rejected revisions where it takes from the room for updates.
func (l *Loader) releaseRejectedIfShort() {
	budget := l.manager.Host.Engine.Budget
	for _, r := range l.rejections {
		if r.code != nil && budget.Free() < budget.UpdateRoom() {
			r.release()
		}
	}
}

// dropRejections forgets the revisions that can no longer be tried.
func (l *Loader) dropRejections(candidates []source.Candidate) {
	for fingerprint, r := range l.rejections {
		current := slices.ContainsFunc(candidates, func(c source.Candidate) bool { return c.Fingerprint == fingerprint })
		if !current && fingerprint != l.lastGood.fingerprint {
			r.release()
			delete(l.rejections, fingerprint)
		}
	}
}

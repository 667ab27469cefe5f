package replacer

import (
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/motley/motley/host/internal/guard"
	"github.com/motley/motley/host/internal/ledger"
	"github.com/motley/motley/host/internal/scaler"
)

const callTimeout = 20 * time.Second

// These errors of a Cluster end a replacement. After any other it waits, and shows the error as the cause.
var (
	ErrForbidden = errors.New("a permission is missing")
	ErrLifted    = errors.New("someone has lifted Motley's taint")
)

// Cluster is the API server. No method waits for a pod.
type Cluster interface {
	scaler.Pods
	// Check says why the Node must not be drained now, or is nil. It changes nothing.
	Check(ctx context.Context, move Move) error
	// Taint puts the Node under the drain, unless it is under another.
	Taint(ctx context.Context, drain guard.Drain) error
	// Evict asks the pods to leave, and returns nil only if none was left. Otherwise the error says which are.
	Evict(ctx context.Context, move Move) error
}

// Move is that of one Node's pods.
type Move struct {
	// Drain has no taint before the drain begins.
	Drain guard.Drain
	// Onto is the new Node. Until there is one, Template describes it, for overflow.
	Onto     string
	Template *corev1.Node
	// Overflow asks for certainty that all the pods fit there.
	Overflow bool
	ledger.ReplaceOptions
}

// answer is what a call came to. It is good for the next loop only.
type answer struct {
	about *replacement
	err   error
}

func (a *answer) allows(x *replacement) bool { return a != nil && a.about == x && a.err == nil }

func (x *replacement) move() Move {
	return Move{Drain: guard.Drain{Node: x.Node, UID: x.UID, Taint: x.Drain.Taint}, Onto: x.NewNode, Overflow: x.Overflow, ReplaceOptions: x.Options}
}

// ask makes a call once the ledger has the replacement as it is now, and still names this process as its holder.
func (r *Replacer) ask(x *replacement, call func(context.Context) error) {
	t := r.term
	t.calling, x.calledAt = true, r.Runner.Now()
	r.Ledger.Ordered()
	r.Ledger.Then(func() {
		if r.term != t || r.Ledger.Failure() != nil {
			t.calling = false
			return
		}
		var err error
		r.Runner.Go(nil, func(context.Context) {
			ctx, cancel := context.WithTimeout(t.ctx, callTimeout)
			defer cancel()
			err = call(ctx)
		}, func() { t.calling, t.answer = false, &answer{x, err} })
	})
}

func (r *Replacer) askToCheck(x *replacement, move Move) {
	r.ask(x, func(ctx context.Context) error { return r.Cluster.Check(ctx, move) })
}

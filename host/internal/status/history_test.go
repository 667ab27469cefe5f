package status

import (
	"context"
	"fmt"
	"testing"
	"testing/synctest"

	corev1 "k8s.io/api/core/v1"
	typedv1 "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/motley/motley/host/internal/journal"
	"github.com/motley/motley/host/internal/ledger"
)

// eventSink takes only new Events, so one that is merged into another panics.
type eventSink struct {
	typedv1.EventInterface
	messages []string
}

func (s *eventSink) CreateWithEventNamespace(e *corev1.Event) (*corev1.Event, error) {
	s.messages = append(s.messages, e.Reason+" "+e.Message)
	return e, nil
}

func TestEachMachineOfALargeScaleUpGetsAnEvent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, stop := context.WithCancel(t.Context())
		defer stop()
		sink := &eventSink{}
		events := NewChangeEvents(ctx, sink, "ns", "replica")
		events.Changed(ledger.Change{Action: string(journal.ScaleUpRefused), Group: "w"})
		for i := range 600 {
			events.Changed(ledger.Change{Action: string(journal.Created), Group: "w", Machine: "m", ID: fmt.Sprint("id-", i), ProviderID: "c://0", Reason: "one\ntwo"})
		}
		synctest.Wait()
		if len(sink.messages) != 600 || sink.messages[599] != "MachineCreated Group w, machine m (c://0, id-599) was created: one two" {
			t.Errorf("there are %d Events, which end with %q", len(sink.messages), sink.messages[max(len(sink.messages)-1, 0):])
		}
	})
}

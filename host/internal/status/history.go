package status

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	typedv1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/record"

	"github.com/motley/motley/host/internal/journal"
	"github.com/motley/motley/host/internal/ledger"
)

// changeReasons has the lines of the history that are Events too. Refusals have their own.
var changeReasons = map[journal.Action]string{
	journal.Created: "MachineCreated",
	journal.Deleted: "MachineDeleted",
	journal.Paused:  "ScalingPaused",
	journal.Resumed: "ScalingResumed",
}

// NewChangeEvents is NewEvents for Changed. It has a queue of its own, and merges nothing, so that each machine of a large scale-up gets an Event.
func NewChangeEvents(ctx context.Context, events typedv1.EventInterface, namespace, replica string) Events {
	return newEvents(ctx, events, namespace, replica, record.CorrelatorOptions{
		BurstSize: 2000, QPS: 2,
		KeyFunc: func(e *corev1.Event) (string, string) { return e.Reason + e.Message, e.Message },
	})
}

// Changed puts a machine's creation or deletion, or the beginning or end of a pause, on the status ConfigMap. It does not wait.
func (e Events) Changed(c ledger.Change) {
	reason, ok := changeReasons[journal.Action(c.Action)]
	if !ok {
		return
	}
	subject := "All groups"
	if c.Group != "" {
		subject = "Group " + c.Group
	}
	if c.ID != "" {
		ids := cmp.Or(c.ProviderID, c.ID)
		if !strings.Contains(ids, c.ID) {
			ids += ", " + c.ID
		}
		subject += fmt.Sprintf(", machine %s (%s) was %s", c.Machine, ids, c.Action)
	}
	e.record(e.status, corev1.EventTypeNormal, reason, subject+": "+c.Reason)
}

// PrintHistory writes a table of changes.
func PrintHistory(w io.Writer, history []ledger.Change) error {
	rows := [][]string{{"TIME", "ACTION", "GROUP", "MACHINE", "ID", "REASON"}}
	for _, c := range history {
		rows = append(rows, []string{c.At.UTC().Format(time.RFC3339), c.Action, c.Group, c.Machine, cmp.Or(c.ProviderID, c.ID), c.Reason})
	}
	_, err := io.WriteString(w, Table(rows))
	return err
}

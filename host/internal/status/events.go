package status

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes/scheme"
	typedv1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/record"

	"github.com/motley/motley/host/internal/journal"
	"github.com/motley/motley/host/internal/loader"
	"github.com/motley/motley/host/internal/text"
)

const longestEvent = 1000

// Events records Kubernetes Events. The zero value records none.
type Events struct {
	recorder record.EventRecorder
	// status is what Events about groups and machines are put on.
	status corev1.ObjectReference
}

// NewEvents records until ctx ends.
func NewEvents(ctx context.Context, events typedv1.EventInterface, namespace, replica string) Events {
	// The defaults would merge the messages of an author's quick tries, and drop them after 25. One kind of Event must not use up another's share.
	return newEvents(ctx, events, namespace, replica, record.CorrelatorOptions{
		BurstSize: 100, QPS: 0.2, MaxEvents: 100,
		SpamKeyFunc: func(e *corev1.Event) string { return e.InvolvedObject.Name + "/" + e.Reason },
	})
}

func newEvents(ctx context.Context, events typedv1.EventInterface, namespace, replica string, limits record.CorrelatorOptions) Events {
	broadcaster := record.NewBroadcaster(record.WithContext(ctx), record.WithCorrelatorOptions(limits))
	broadcaster.StartRecordingToSink(&typedv1.EventSinkImpl{Interface: events})
	return Events{
		recorder: broadcaster.NewRecorder(scheme.Scheme, corev1.EventSource{Component: "motley", Host: replica}),
		status:   corev1.ObjectReference{APIVersion: "v1", Kind: "ConfigMap", Namespace: namespace, Name: ConfigMapName},
	}
}

// Announce puts a verdict on the plugin's ConfigMaps.
func (e Events) Announce(v loader.Verdict) {
	kind, reason := corev1.EventTypeWarning, "PluginRejected"
	if v.Accepted {
		kind, reason = corev1.EventTypeNormal, "PluginLoaded"
	}
	for _, object := range v.Objects {
		e.record(object, kind, reason, v.Message)
	}
}

// Refused puts a refusal or a freeze on the status ConfigMap. It does not wait.
func (e Events) Refused(r journal.Refusal) {
	subject := "Group " + r.Group
	switch {
	case r.Group == "":
		subject = "Plugin " + r.Plugin
	case r.Machine != "":
		subject += ", machine " + r.Machine
	}
	e.record(e.status, corev1.EventTypeWarning, string(r.Action), subject+": "+r.Cause+". `motley status` has the next step.")
}

func (e Events) record(object corev1.ObjectReference, kind, reason, message string) {
	if e.recorder != nil {
		e.recorder.Event(&object, kind, reason, text.Line(message, longestEvent))
	}
}

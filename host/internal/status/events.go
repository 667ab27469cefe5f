package status

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes/scheme"
	typedv1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/record"

	"github.com/motley/motley/host/internal/loader"
	"github.com/motley/motley/host/internal/text"
)

const longestEvent = 1000

// Announcer returns a function that puts each verdict on the plugin's ConfigMaps as an Event, until ctx ends.
func Announcer(ctx context.Context, events typedv1.EventInterface, replica string) func(loader.Verdict) {
	// The defaults would merge the messages of an author's quick tries, and drop them after 25.
	broadcaster := record.NewBroadcaster(record.WithContext(ctx), record.WithCorrelatorOptions(record.CorrelatorOptions{BurstSize: 100, QPS: 0.2, MaxEvents: 100}))
	broadcaster.StartRecordingToSink(&typedv1.EventSinkImpl{Interface: events})
	recorder := broadcaster.NewRecorder(scheme.Scheme, corev1.EventSource{Component: "motley", Host: replica})
	return func(v loader.Verdict) {
		kind, reason := corev1.EventTypeWarning, "PluginRejected"
		if v.Accepted {
			kind, reason = corev1.EventTypeNormal, "PluginLoaded"
		}
		for _, object := range v.Objects {
			recorder.Event(&object, kind, reason, text.Line(v.Message, longestEvent))
		}
	}
}

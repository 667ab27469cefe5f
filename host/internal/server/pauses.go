package server

import (
	"bytes"
	"context"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/motley/motley/host/internal/ledger"
	"github.com/motley/motley/host/internal/source"
)

// followPauses has the pauses read as soon as they change, so that queued orders stop then and not at the next loop.
// It reports no failure: the loops and keepWatch read them too, and do.
func (s *Server) followPauses(ctx context.Context, store ledger.Store) {
	const lookEvery = 200 * time.Millisecond
	switch store := store.(type) {
	case ledger.ConfigMap:
		wait.UntilWithContext(ctx, func(ctx context.Context) { s.watchPauses(ctx, store) }, watchEvery)
	case ledger.File:
		var last []byte
		wait.UntilWithContext(ctx, func(ctx context.Context) {
			if stored, _, err := store.Load(ctx); err == nil && !bytes.Equal(stored, last) {
				last = stored
				s.provider.ReadPauses(ctx)
			}
		}, lookEvery)
	}
}

func (s *Server) watchPauses(ctx context.Context, store ledger.ConfigMap) {
	// Without a version, an API server may wait for its cache to catch up, and then fail the watch.
	changes, err := store.Client.Watch(ctx, metav1.ListOptions{FieldSelector: "metadata.name=" + source.RequestsConfigMap, ResourceVersion: "0"})
	if err != nil {
		return
	}
	defer changes.Stop()
	for change := range changes.ResultChan() {
		if change.Type != watch.Error {
			s.provider.ReadPauses(ctx)
			signal(s.republish) // A standby records no pause, and a command waits to see it.
		}
	}
}

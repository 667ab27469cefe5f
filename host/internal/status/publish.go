package status

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"reflect"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	applyv1 "k8s.io/client-go/applyconfigurations/core/v1"
	typedv1 "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/motley/motley/host/internal/diagnose"
	"github.com/motley/motley/host/internal/pack"
	"github.com/motley/motley/host/internal/source"
)

// ConfigMapName is where the report is published.
const ConfigMapName = source.StatusConfigMap

const (
	reportKey = "status.json"
	routesKey = "routes.json.gz"

	heartbeat = 15 * time.Second
	validity  = 3 * heartbeat
)

// Publisher writes the report to the cluster when it changes, and now and then to show that it is current.
type Publisher struct {
	ConfigMaps typedv1.ConfigMapInterface
	Namespace  string

	// The report as last written, without the times that always change.
	written   Report
	writtenAt time.Time
	// sentAt is the time of the last report that may have been written.
	sentAt time.Time
	routes []diagnose.Route
	// zipped holds routes. It is nil until they are written.
	zipped []byte
}

// Publish leaves the ConfigMap alone while it holds the report of another replica that Cluster Autoscaler calls.
func (p *Publisher) Publish(ctx context.Context, r Report, routes []diagnose.Route) error {
	steady := r
	steady.Time, steady.LastRefresh, steady.Plugins = time.Time{}, time.Time{}, slices.Clone(r.Plugins)
	for i := range steady.Plugins {
		steady.Plugins[i].LastListing = time.Time{}
	}
	if !slices.Equal(routes, p.routes) {
		p.routes, p.zipped = routes, nil
	}
	if p.zipped != nil && reflect.DeepEqual(steady, p.written) && r.Time.Sub(p.writtenAt) < heartbeat {
		return nil
	}
	configMap := applyv1.ConfigMap(ConfigMapName, p.Namespace)
	if other, stored, err := fetch(ctx, p.ConfigMaps); err == nil {
		if p.isRival(other, r) {
			return nil
		}
		if !r.Active {
			// The active replica may write between this read and the write.
			configMap.WithResourceVersion(stored.ResourceVersion)
		}
	}

	r.ValidUntil = r.Time.Add(validity)
	report, err := r.fitted()
	if err != nil {
		return err
	}
	zipped := p.zipped
	if zipped == nil {
		if zipped, err = zip(routes); err != nil {
			return err
		}
	}
	configMap.WithData(map[string]string{reportKey: string(report)})
	if len(report)+len(zipped) <= pack.ConfigMapSize {
		configMap.WithBinaryData(map[string][]byte{routesKey: zipped})
	}
	p.sentAt = r.Time
	if _, err := p.ConfigMaps.Apply(ctx, configMap, applyOptions); apierrors.IsConflict(err) {
		return nil
	} else if err != nil {
		return err
	}
	p.written, p.writtenAt, p.zipped = steady, r.Time, zipped
	return nil
}

// Stop marks the published report as that of a stopped Motley, unless another process wrote it.
func (p *Publisher) Stop(ctx context.Context, replica string, now time.Time) error {
	last, stored, err := fetch(ctx, p.ConfigMaps)
	if err != nil || !p.wrote(last, replica) {
		return err
	}
	report, err := json.Marshal(last.stopped(now))
	if err != nil {
		return err
	}
	configMap := applyv1.ConfigMap(ConfigMapName, p.Namespace).WithResourceVersion(stored.ResourceVersion).
		WithData(map[string]string{reportKey: string(report)}).WithBinaryData(stored.BinaryData)
	if _, err := p.ConfigMaps.Apply(ctx, configMap, applyOptions); !apierrors.IsConflict(err) {
		return err
	}
	return nil
}

var applyOptions = metav1.ApplyOptions{FieldManager: "motley", Force: true}

// wrote goes by the time too, since pods on the host's network may share a name.
func (p *Publisher) wrote(r Report, replica string) bool {
	return r.Replica == replica && (r.Time.Equal(p.writtenAt) || r.Time.Equal(p.sentAt))
}

// isRival reports whether another process that is active and alive wrote a report.
// A replica whose Cluster Autoscaler hangs still takes itself for active, so of two the one that was called last counts.
func (p *Publisher) isRival(other, own Report) bool {
	return other.Active && !p.wrote(other, own.Replica) && !other.expired(own.Time) && (!own.Active || other.LastRefresh.After(own.LastRefresh))
}

func zip(routes []diagnose.Route) ([]byte, error) {
	var zipped bytes.Buffer
	zipper := gzip.NewWriter(&zipped)
	err := errors.Join(json.NewEncoder(zipper).Encode(routes), zipper.Close())
	return zipped.Bytes(), err
}

// fitted encodes as much as leaves room in a ConfigMap, so that one wordy plugin cannot silence the report for all.
func (r Report) fitted() ([]byte, error) {
	cut := diagnose.Problem{Severity: diagnose.Notice, Cause: "this report is cut short to fit a ConfigMap", Fix: "Forward Motley's HTTP port and pass --http."}
	for {
		encoded, err := json.Marshal(r)
		if err != nil || len(encoded) <= pack.ConfigMapSize/2 || len(r.Groups)+len(r.Problems)+len(r.Kept) <= 2 {
			return encoded, err
		}
		r.Kept, r.Cost.Groups = r.Kept[:len(r.Kept)/2], r.Cost.Groups[:len(r.Cost.Groups)/2]
		r.Groups, r.Problems = r.Groups[:len(r.Groups)/2], append(slices.Clone(r.Problems[:len(r.Problems)/2]), cut)
	}
}

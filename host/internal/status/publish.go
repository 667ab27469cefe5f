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

	heartbeat  = 30 * time.Second
	staleAfter = 3 * heartbeat
)

// Publisher writes the report to the cluster when it changes, and now and then to show that it is current.
type Publisher struct {
	ConfigMaps typedv1.ConfigMapInterface
	Namespace  string
	// Started tells this process's reports from those of a namesake.
	Started time.Time

	// The report as last written, without the times that always change.
	written   Report
	writtenAt time.Time
	routes    []diagnose.Route
	// zipped holds routes. It is nil until they are written.
	zipped []byte
}

// Publish leaves the ConfigMap alone if this replica stands by while another is active.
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
	if !r.Active {
		if other, stored, err := fetch(ctx, p.ConfigMaps); err == nil {
			if p.isRival(other, r) {
				return nil
			}
			// The active replica may write between this read and the write.
			configMap.WithResourceVersion(stored.ResourceVersion)
		}
	}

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
	if _, err := p.ConfigMaps.Apply(ctx, configMap, metav1.ApplyOptions{FieldManager: "motley", Force: true}); apierrors.IsConflict(err) {
		return nil
	} else if err != nil {
		return err
	}
	p.written, p.writtenAt, p.zipped = steady, r.Time, zipped
	return nil
}

// isRival reports whether another process that is active and alive wrote a report. Pods on the host's network may share a name.
func (p *Publisher) isRival(other, own Report) bool {
	mine := other.Replica == own.Replica && (!other.Time.After(p.Started) || other.Time.Equal(p.writtenAt))
	return other.Active && !mine && own.Time.Sub(other.Time) < staleAfter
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
		r.Kept = r.Kept[:len(r.Kept)/2]
		r.Groups, r.Problems = r.Groups[:len(r.Groups)/2], append(slices.Clone(r.Problems[:len(r.Problems)/2]), cut)
	}
}

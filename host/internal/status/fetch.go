package status

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	typedv1 "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/motley/motley/host/internal/diagnose"
)

const largestRoutes = 64 << 20

// ErrNoReport is for a namespace in which no Motley has published.
var ErrNoReport = errors.New("no Motley has published its status there")

// Fetch reads the published report.
func Fetch(ctx context.Context, configMaps typedv1.ConfigMapInterface) (Report, error) {
	r, _, err := fetch(ctx, configMaps)
	return r, err
}

// FetchRoutes reads the published routes, and the report that they were published with.
func FetchRoutes(ctx context.Context, configMaps typedv1.ConfigMapInterface) ([]diagnose.Route, Report, error) {
	r, configMap, err := fetch(ctx, configMaps)
	if err != nil {
		return nil, r, err
	}
	zipped, ok := configMap.BinaryData[routesKey]
	if !ok {
		return nil, r, errors.New("the cluster's routes do not fit a ConfigMap; forward Motley's HTTP port and pass --http")
	}
	var routes []diagnose.Route
	reader, err := gzip.NewReader(bytes.NewReader(zipped))
	if err == nil {
		err = json.NewDecoder(io.LimitReader(reader, largestRoutes)).Decode(&routes)
	}
	if err != nil {
		return nil, r, fmt.Errorf("%s in the ConfigMap %s: %w", routesKey, ConfigMapName, err)
	}
	return routes, r, nil
}

func fetch(ctx context.Context, configMaps typedv1.ConfigMapInterface) (r Report, _ *corev1.ConfigMap, _ error) {
	configMap, err := configMaps.Get(ctx, ConfigMapName, metav1.GetOptions{})
	if apierrors.IsNotFound(err) || (err == nil && configMap.Data[reportKey] == "") {
		return r, nil, ErrNoReport
	}
	if err != nil {
		return r, nil, err
	}
	if err := json.Unmarshal([]byte(configMap.Data[reportKey]), &r); err != nil {
		return r, nil, fmt.Errorf("%s in the ConfigMap %s: %w", reportKey, ConfigMapName, err)
	}
	return r, configMap, nil
}

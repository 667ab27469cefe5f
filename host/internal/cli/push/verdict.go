package push

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/motley/motley/host/internal/loader"
	"github.com/motley/motley/host/internal/status"
)

const pollEvery = 200 * time.Millisecond

// verdict waits until the running Motley has decided about this version of the plugin's last ConfigMap.
func (d *Delivery) verdict(ctx context.Context, plugin string, head *corev1.ConfigMap) (verdict status.Plugin, report status.Report, err error) {
	defer d.Waiting("Waiting for Motley's verdict")()
	ctx, cancel := context.WithTimeout(ctx, d.Timeout)
	defer cancel()
	why := errors.New("it is not running, or has not seen the ConfigMap")
	err = wait.PollUntilContextCancel(ctx, pollEvery, true, func(ctx context.Context) (bool, error) {
		latest, err := status.Fetch(ctx, d.ConfigMaps)
		if err != nil {
			// The client gives up by itself on a request that would outlast the deadline.
			if deadline, _ := ctx.Deadline(); time.Until(deadline) > time.Second {
				why = err
			}
			return false, nil
		}
		for _, candidate := range latest.Plugins {
			if candidate.Name == plugin && candidate.ConfigMaps[head.Name] == head.ResourceVersion {
				verdict, report, why = candidate, latest, errors.New("it is still loading the plugin")
				return candidate.State != loader.Loading, nil
			}
		}
		return false, nil
	})
	if err != nil {
		return verdict, report, fmt.Errorf("the plugin is applied, but there is no verdict from Motley in the namespace %s: %w", head.Namespace, why)
	}
	return verdict, report, nil
}

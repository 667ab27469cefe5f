package server

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/motley/motley/host/internal/diagnose"
	"github.com/motley/motley/host/internal/status"
)

const (
	watchEvery        = 5 * time.Second
	certificateNotice = 14 * 24 * time.Hour
)

// Report is the server's state now.
func (s *Server) Report() status.Report {
	plugins, problems := s.manager.Report()
	r := status.NewReport(s.provider.Report(), plugins, slices.Concat(problems, s.opts.Problems, *s.lookedUp.Load()))
	r.Version, r.Replica, r.Time = s.opts.Version, s.opts.Replica, s.opts.Clock.Now()
	r.ExpectGroups(len(s.opts.Nodes)+len(s.opts.Discovery) > 0)
	r.ConfigMapPluginsOff = s.opts.NoConfigMapPlugins
	if s.certs != nil {
		r.CertificateExpiry, _ = s.certs.Expiry() // keepWatch reports a fault.
	}
	return r
}

// keepWatch looks for problems outside the process, and publishes the report to the cluster.
func (s *Server) keepWatch(ctx context.Context) {
	var publisher *status.Publisher
	if s.cluster != nil {
		publisher = &status.Publisher{ConfigMaps: s.cluster.ConfigMaps(s.opts.Namespace), Namespace: s.opts.Namespace}
		defer s.publishStop(ctx, publisher)
	}
	logged := map[string]bool{}
	for tick := s.opts.Clock.After(watchEvery); ; {
		found := map[string]*diagnose.Problem{"certificate": s.checkCertificate(), "requests cannot be read": s.grantRequests(ctx)}
		if publisher != nil {
			limited, cancel := context.WithTimeout(ctx, watchEvery)
			report := s.Report()
			found["status is not published"] = unpublished(publisher.Publish(limited, report, s.provider.Routes()))
			if report.Active {
				found["autoscaler halted"] = status.AutoscalerHalt(limited, publisher.ConfigMaps)
			}
			cancel()
		}
		if ctx.Err() != nil {
			return
		}
		var problems []diagnose.Problem
		for _, topic := range slices.Sorted(maps.Keys(found)) {
			problem := found[topic]
			if problem != nil {
				problems = append(problems, *problem)
				if !logged[topic] {
					s.opts.Log.Warn(topic, "cause", problem.Cause, "fix", problem.Fix)
				}
			}
			logged[topic] = problem != nil
		}
		s.lookedUp.Store(&problems)

		select {
		case <-ctx.Done():
			return
		case <-s.republish:
		case <-tick:
			tick = s.opts.Clock.After(watchEvery)
		}
	}
}

// publishStop runs when ctx has ended.
func (s *Server) publishStop(ctx context.Context, publisher *status.Publisher) {
	const patience = 2 * time.Second
	limited, cancel := context.WithTimeout(context.WithoutCancel(ctx), patience)
	defer cancel()
	if err := publisher.Stop(limited, s.opts.Replica, s.opts.Clock.Now()); err != nil && !errors.Is(err, status.ErrNoReport) {
		s.opts.Log.Warn("the stop is not published", "cause", err)
	}
}

func unpublished(err error) *diagnose.Problem {
	if err == nil {
		return nil
	}
	return &diagnose.Problem{
		Severity: diagnose.Warning, Cause: fmt.Sprintf("the ConfigMap %s cannot be written, so `motley status` needs --http: %v", status.ConfigMapName, err),
		Fix: "Check the API server, and that Motley may patch that ConfigMap.",
	}
}

func (s *Server) checkCertificate() *diagnose.Problem {
	if s.certs == nil {
		return nil
	}
	const renew = "Put a new one in the same files. Cluster Autoscaler reads its own only at start."
	switch expiry, err := s.certs.Expiry(); {
	case err != nil:
		return &diagnose.Problem{Severity: diagnose.Warning, Cause: "the last good TLS files are still in use: " + err.Error(), Fix: renew}
	case expiry.Sub(s.opts.Clock.Now()) < certificateNotice:
		return &diagnose.Problem{Severity: diagnose.Warning, Cause: "the TLS certificate expires at " + expiry.UTC().Format(time.RFC3339), Fix: renew}
	}
	return nil
}

package integration

import (
	"errors"
	"strings"
	"testing"

	"github.com/motley/motley/host/internal/diagnose"
	"github.com/motley/motley/host/internal/hosttest"
	"github.com/motley/motley/host/internal/loader"
	"github.com/motley/motley/host/internal/status"
	"github.com/motley/motley/test/harness/autoscaler"
)

func must(tb testing.TB, errs ...error) {
	tb.Helper()
	if err := errors.Join(errs...); err != nil {
		tb.Fatal(err)
	}
}

func runs(version string) func(status.Plugin) bool {
	return func(p status.Plugin) bool { return p.State == loader.Active && p.Version == version }
}

func rejectedFor(cause string) func(status.Plugin) bool {
	return func(p status.Plugin) bool { return p.State == loader.Rejected && strings.Contains(p.Rejection, cause) }
}

func gone(p status.Plugin) bool { return p.Name == "" }

func node(name, providerID string, labels ...string) autoscaler.Node {
	n := autoscaler.Node{Name: name, ProviderID: providerID, Labels: map[string]string{}}
	for i := 0; i < len(labels); i += 2 {
		n.Labels[labels[i]] = labels[i+1]
	}
	return n
}

func wantRoute(t *testing.T, h *hosttest.Host, name, plugin string, state diagnose.State, reason string) {
	t.Helper()
	if got := h.Routes()[name]; got.Plugin != plugin || got.State != state || !strings.Contains(got.Reason, reason) {
		t.Errorf("%s is routed as %+v, want %q, %s and a reason with %q", name, got, plugin, state, reason)
	}
}

func metricLines(h *hosttest.Host, prefix string) string {
	var lines strings.Builder
	for line := range strings.Lines(h.Get("/metrics")) {
		if strings.HasPrefix(line, prefix) {
			lines.WriteString(line)
		}
	}
	return lines.String()
}

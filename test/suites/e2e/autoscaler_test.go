//go:build e2e

package e2e

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"

	"github.com/motley/motley/test/harness/controlplane"
)

// shortTimers are the flags that every test adds to the chart's.
var shortTimers = map[string]string{
	"scan-interval":                    "1s",
	"scale-down-unneeded-time":         "2s",
	"scale-down-delay-after-add":       "2s",
	"scale-down-delay-after-failure":   "2s",
	"unremovable-node-recheck-timeout": "1s",
	"node-delete-delay-after-taint":    "1s",
	"kube-client-qps":                  "100",
	"kube-client-burst":                "100",
	// Failed gRPC calls are logged from this level on.
	"v": "1",
}

// autoscaler is a running Cluster Autoscaler.
type autoscaler struct {
	*controlplane.Process
	address string
}

// runAutoscaler runs the binary with exactly these arguments and variables. address is that of --address.
func (w *world) runAutoscaler(address string, args, env []string) *autoscaler {
	w.t.Helper()
	cmd := exec.Command(os.Getenv("CLUSTER_AUTOSCALER"), args...)
	cmd.Env = env
	return &autoscaler{Process: controlplane.StartProcess(w.t, cmd), address: address}
}

// loops returns how many loops have ended, which is none until the process answers.
func (a *autoscaler) loops() int {
	count, _ := a.loopTime()
	return count
}

// metrics is empty until the process answers.
func (a *autoscaler) metrics() string {
	reply, err := http.Get("http://" + a.address + "/metrics")
	if err != nil {
		return ""
	}
	defer reply.Body.Close()
	metrics, err := io.ReadAll(reply.Body)
	if err != nil {
		return ""
	}
	return string(metrics)
}

var loopMetrics = regexp.MustCompile(`function_duration_seconds_sum\{function="main"\} (\S+)\n\S+ (\d+)\n`)

// loopTime returns how many loops have ended, and the seconds that they took in all.
func (a *autoscaler) loopTime() (count int, seconds float64) {
	match := loopMetrics.FindStringSubmatch(a.metrics())
	if match == nil {
		return 0, 0
	}
	// Prometheus wrote both numbers.
	seconds, _ = strconv.ParseFloat(match[1], 64)
	count, _ = strconv.Atoi(match[2])
	return count, seconds
}

// awaitLoops lets Cluster Autoscaler end n more loops.
func (w *world) awaitLoops(n int) {
	w.t.Helper()
	target := w.autoscaler.loops() + n
	w.await(fmt.Sprintf("loop %d ends", target), func() bool { return w.autoscaler.loops() >= target })
}

var (
	// A line starts with its severity and the date.
	complaint  = regexp.MustCompile(`(?m)^[WEF]\d{4} .*$`)
	failedCall = regexp.MustCompile(`(?m)^.*(Error on gRPC call|rpc error|is forbidden).*$`)
)

// expectNoFailedCall fails the test if Motley or RBAC has refused Cluster Autoscaler anything.
func (w *world) expectNoFailedCall() {
	w.t.Helper()
	if lines := failedCall.FindAllString(w.autoscaler.Log(), 5); lines != nil {
		w.t.Errorf("calls of Cluster Autoscaler failed:\n%s", strings.Join(lines, "\n"))
	}
}

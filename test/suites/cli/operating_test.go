package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/motley/motley/test/harness/autoscaler"
	"github.com/motley/motley/test/sim/liarsim"
)

func (g *guarded) expectMaximum(maxSize int) {
	g.Helper()
	view, err := g.ca.Loop(g.Context(), g.nodes...)
	if want := (autoscaler.Bounds{ID: liarGroup, Max: maxSize}); err != nil || view.Groups[liarGroup].Bounds != want {
		g.Fatalf("CA hears %+v (%v), want %+v", view.Groups[liarGroup].Bounds, err, want)
	}
}

func (g *guarded) expectMetric(series string, want float64) {
	g.Helper()
	if got, err := g.motley.Metric(series); err != nil || got != want {
		g.Errorf("%s is %v (%v), want %v", series, got, err, want)
	}
}

func (g *guarded) awaitEvent(reason, message string) {
	g.Helper()
	g.until("the Event "+reason, func() bool {
		return regexp.MustCompile(message).MatchString(g.cluster.Kubectl(g, "-n", g.namespace, "get", "events", "--field-selector=reason="+reason))
	})
}

// whileLooping runs a command that waits for Motley, which reads the pauses in each of CA's loops.
func (g *guarded) whileLooping(args ...string) (output string) {
	g.Helper()
	ctx, stop := context.WithCancel(g.Context())
	var loops sync.WaitGroup
	defer loops.Wait()
	defer stop()
	loops.Go(func() {
		for ; ctx.Err() == nil; time.Sleep(200 * time.Millisecond) {
			_, _ = g.ca.Loop(g.Context(), g.nodes...) // The checks that follow would show a failure.
		}
	})
	return g.run(true, args...)
}

func TestAnOperatorPausesCapsAndAudits(t *testing.T) {
	g := newGuarded(t).inCluster()
	g.flags = append(g.flags, "--max-hourly-cost=1")
	g.join(g.cloud.Add("workers", 2)...)
	g.start()

	g.problem("error", "no price", "overrides.workers.hourlyPrice")
	g.expectMaximum(2)
	g.matches(g.run(true, "cost", "--http", g.motley.HTTP), `liar/workers +2 +0 +- +unknown +no price\n\nTotal: 0 an hour, without the machines of liar/workers. The cap is 1.\n$`)
	g.write("liar.yaml", append(liarsim.Revision{MaxSize: 5}.Manifest(g.url), "overrides: {workers: {hourlyPrice: 0.3}}\n"...))
	g.until("the price", func() bool { return strings.Contains(g.run(true, "cost", "--http", g.motley.HTTP), "0.6") })
	g.expectMaximum(3)
	if err := g.ca.Increase(t.Context(), liarGroup, 1); err != nil {
		t.Fatal(err)
	}
	g.awaitMachines(3)
	g.awaitEvent("MachineCreated", `Group liar/workers, machine workers-\w+ \(`+g.cloud.Machines()[2].ProviderID()+`.*\) was created: Cluster Autoscaler scaled the group up`)
	for series, want := range map[string]float64{
		`motley_hourly_cost`: 0.9, `motley_max_hourly_cost`: 1, `motley_group_hourly_cost{group="liar/workers"}`: 0.9,
		`motley_group_hourly_price{group="liar/workers"}`: 0.3, `motley_group_cannot_grow{group="liar/workers",reason="cost"}`: 1,
	} {
		g.expectMetric(series, want)
	}

	g.matches(g.run(false, "pause", "workers"), "there is liar/workers")
	g.cloud.SetFaults(liarsim.Faults{DeleteStatus: http.StatusServiceUnavailable})
	g.drain(g.nodes[0])
	g.matches(g.whileLooping("pause", liarGroup, "--namespace", g.namespace, "--state-dir", t.TempDir(), "--down", "--reason", "ticket\x1b[2J 7", "--for", "1h"),
		`^Group liar/workers: scale-down is paused until \S+Z: ticket \[2J 7\nMotley has confirmed it.\n$`)
	g.cloud.SetFaults(liarsim.Faults{})
	g.until("the taint to be lifted", func() bool { return !strings.Contains(g.spec(g.nodes[0]), deletionTaint) })
	g.awaitEvent("ScalingPaused", "ticket")
	g.matches(g.run(true, "status"), `liar/workers +liar +0 +\d +5 +0 +.*scale-down is paused until`)
	g.matches(g.run(true, "cost", "-o", "json"), `"hourlyCost": 0.9,\s+"maxHourlyCost": 1,.*"machines": 3,`)

	g.until("the ledger to be written", func() bool { return strings.Contains(g.run(true, "history"), "untainted") })
	g.start()
	g.expectMetric(`motley_group_paused{direction="down",group="liar/workers"}`, 1)
	g.expectMetric(`motley_group_paused{direction="up",group="liar/workers"}`, 0)
	g.matches(g.whileLooping("resume"), `^Group liar/workers: scale-down is resumed\nMotley has confirmed it.\n$`)
	g.drain(g.nodes[1])
	g.awaitMachines(2)
	g.awaitEvent("MachineDeleted", g.nodes[1].ProviderID+`.* was deleted: Cluster Autoscaler drained its Node`)

	g.until("the ledger to be written", func() bool { return strings.Contains(g.run(true, "history"), "drained its Node") })
	g.motley.Kill()
	var history []struct{ Action, Group, ID string }
	if err := json.Unmarshal([]byte(g.run(true, "history", "-o", "json")), &history); err != nil {
		t.Fatal(err)
	}
	g.matches(fmt.Sprint(history), `^\[{created liar/workers \S+} {paused liar/workers } {DeletionCalledOff liar/workers } {untainted  } {resumed liar/workers } {deleted liar/workers \S+}\]$`)
}

func TestPausesAndTheHistoryInAStateFolder(t *testing.T) {
	g, dir := newGuarded(t), t.TempDir()
	g.flags = append(g.flags, "--state-dir", dir)
	absent := httptest.NewServer(http.NotFoundHandler())
	defer absent.Close()
	reach := []string{"--state-dir", dir, "--http", absent.URL}
	with := func(args ...string) []string { return append(args, reach...) }

	g.matches(g.run(true, with("pause")...), `^Scaling of all groups is paused\nNo running Motley has answered`)
	g.start()
	g.expectMaximum(0)
	reach[3] = g.motley.HTTP
	g.matches(g.run(false, with("resume", liarGroup)...), "stays paused, because scaling of all groups is paused")
	g.matches(g.whileLooping(with("resume", "--up")...), "^Scale-up of all groups is resumed\nMotley has confirmed it")
	g.expectMaximum(5)

	if err := os.WriteFile(filepath.Join(dir, "pauses.json"), []byte("paused: no"), 0o600); err != nil {
		t.Fatal(err)
	}
	command := regexp.MustCompile("`motley ([^`]*)`").FindStringSubmatch(g.problem("error", "changes no group"))[1]
	g.expectMaximum(0)
	g.matches(g.run(false, with("pause")...), "not a JSON list of pauses.*`motley resume`")
	g.matches(g.run(true, strings.Fields(command)...), "^The damaged pauses are cleared")
	g.until("the group to grow", func() bool { return g.ca.Increase(t.Context(), liarGroup, 1) == nil })
	g.awaitMachines(1)
	g.until("the ledger to be written", func() bool { return strings.Contains(g.run(true, "history", "--state-dir", dir), "created") })
	g.matches(g.run(true, "history", liarGroup, "--http", g.motley.HTTP),
		`^TIME +ACTION +GROUP +MACHINE +ID +REASON\n\S+Z +paused +- +- +- +scaling of all groups is paused\n.*created +liar/workers +workers-\w+ +`+g.cloud.Machines()[0].ProviderID())
}

func TestWithoutAStoreACapIsWarnedOfAndNoPauseConfirmed(t *testing.T) {
	g := newGuarded(t)
	g.flags = append(g.flags, "--max-hourly-cost=0")
	g.start()
	g.problem("warning", "no ledger", "--max-hourly-cost")
	g.expectMetric("motley_max_hourly_cost", 0)
	g.matches(g.run(false, "pause", "--for", "200ms", "--state-dir", t.TempDir(), "--http", g.motley.HTTP), "has not confirmed it")
}

func TestAReportIsNeitherObeyedNorBelievedEarly(t *testing.T) {
	const name = "a\u009b2J\u202e\x7f\U000e0041é"
	motley := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `{"replica": "%s", "cost": {"groups": []}}`, name)
	}))
	defer motley.Close()
	s := newShell(t)
	output := s.run(true, "status", "-o", "json", "--http", motley.URL)
	s.matches(output, regexp.QuoteMeta(`a\u009b2J\u202e\u007f\udb40\udc41é`))
	var report struct{ Replica string }
	if err := json.Unmarshal([]byte(output), &report); err != nil || report.Replica != name {
		t.Errorf("the name comes back as %q: %v", report.Replica, err)
	}
	s.matches(s.run(false, "cost", "--http", motley.URL), "still starting")
}

func TestMistakesInPausesAndCapsNameTheirCause(t *testing.T) {
	s := newShell(t)
	for args, cause := range map[string]string{
		"serve --max-hourly-cost NaN":                "a positive number",
		"serve --max-hourly-cost -1":                 "a positive number",
		"serve --max-hourly-cost 1,50":               "such as 12.50",
		"pause --for -1h":                            "--for must be positive",
		"pause --reason " + strings.Repeat("x", 201): "may have 200",
		"pause --state-dir missing":                  "no such file",
		"history --state-dir missing":                "no such file",
		"pause":                                      "pass its --state-dir",
	} {
		s.matches(s.run(false, strings.Fields(args)...), "^motley: .*"+regexp.QuoteMeta(cause))
	}
	s.matches(s.run(false, "resume", " "), "leave it out to mean all groups")
}

package authoring

import (
	"fmt"
	"net/http"
	"os"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/motley/motley/sdk/sdktest"
	cloner "github.com/motley/motley/test/harness/fixtures/cloner/plugin"
	"github.com/motley/motley/test/sim/clonesim"
)

const (
	raceFound     = `creates race for an ID: \S+ got clone://100, and \S+ asked for the same in POST grant://api/template/clone, which failed: .*already exists(?s:.*)MaxParallelChanges`
	leakFound     = `a create was cut off after POST grant://api/template/clone, and its retry made another machine, clone://101. That leaks clone://100.*\n.*remove it yourself: clone://100, which POST`
	notResumed    = `a delete was cut off after POST grant://api/vms/100/stop, and does not resume: `
	clonersGroups = `[{"name": "small", "maxSize": 5, "cpu": 2, "memory": "4Gi"}]`
)

// verdict stands in for an author's test, and keeps what it would print.
type verdict struct {
	testing.TB
	text strings.Builder
}

func (v *verdict) Logf(format string, args ...any) { fmt.Fprintf(&v.text, format+"\n", args...) }

func (v *verdict) Fatal(args ...any) {
	v.Logf("FAIL %s", fmt.Sprint(args...))
	runtime.Goexit()
}

func rehearse(t *testing.T, r sdktest.Rehearsal, p *cloner.Plugin, cloud http.Handler) printed {
	v, done := &verdict{TB: t}, make(chan struct{})
	go func() {
		defer close(done)
		r.Run(v, p, cloud, "small")
		v.Logf("PASS")
	}()
	<-done
	return printed{t, v.text.String()}
}

// wantNamed makes sure that the cloud has so many machines left, and that the output tells of each.
func wantNamed(output printed, cloud *clonesim.Cloud, count int) {
	output.Helper()
	left, _ := cloud.VMs()
	if len(left) != count || strings.Contains(output.text, "remove it yourself") != (count > 0) {
		output.Errorf("it left %+v, and printed:\n%s", left, output.text)
	}
	for _, vm := range left {
		output.has(fmt.Sprintf(`(?s)remove it yourself.*clone://%d`, vm.ID))
	}
}

func TestTheTestKitsRehearsalFindsRacesAndLeaks(t *testing.T) {
	t.Parallel()
	for _, test := range []struct {
		flaw        string
		limit, left int
		want        string
	}{
		{"none", 1, 0, `(?s)added 3 machines, 1 at a time.*a create was cut off.*a delete was cut off after POST.*a delete was cut off after DELETE.*PASS`},
		{"tags before it returns", 1, 0, `(?s)cut off after PUT.*listed without a retry.*PASS`},
		{"none", 0, 0, "FAIL " + raceFound},
		{"none", 2, 0, "FAIL " + raceFound},
		{"misses unnamed clones", 1, 1, "FAIL " + leakFound},
		{"lists by tag", 1, 0, `FAIL a create was cut off after POST \S+/clone, and clone://100 was then in no listing`},
		{"stops again", 1, 1, "FAIL " + notResumed + ".*in that state already"},
		{"takes stopped for gone", 1, 1, "FAIL " + notResumed + "its retry succeeds without the step .* DELETE"},
	} {
		t.Run(fmt.Sprint(test.flaw, " ", test.limit), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				p, cloud := &cloner.Plugin{Limit: test.limit}, clonesim.New(2*time.Second)
				sdktest.Configure(t, p, fmt.Sprintf(`{"flaw": %q, "groups": %s}`, test.flaw, clonersGroups))
				output := rehearse(t, sdktest.Rehearsal{}, p, cloud)
				output.has(test.want)
				wantNamed(output, cloud, test.left)
			})
		})
	}
}

func TestARehearsalStaysWithinItsRoom(t *testing.T) {
	t.Parallel()
	for _, test := range []struct {
		machines, maxSize, quota, most int
		want                           string
	}{
		{5, 9, 9, 5, "added 5 machines"},
		{0, 2, 9, 2, "added 2 machines"},
		{1, 9, 9, 1, "a create was cut off"},
		{0, 1, 9, 1, "skipped several machines at once"},
		{0, 9, 2, 2, "skipped the rest, as the cloud has no further machine"},
	} {
		synctest.Test(t, func(t *testing.T) {
			p, cloud := &cloner.Plugin{Limit: 1}, clonesim.New(time.Second)
			sdktest.Configure(t, p, fmt.Sprintf(`{"groups": [{"name": "small", "maxSize": %d}]}`, test.maxSize))
			output := rehearse(t, sdktest.Rehearsal{Machines: test.machines}, p, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if vms, _ := cloud.VMs(); len(vms) == test.quota && strings.HasSuffix(r.URL.Path, "/clone") {
					http.Error(w, "over quota", http.StatusForbidden)
					return
				}
				cloud.ServeHTTP(w, r)
			}))
			output.has(test.want, "PASS")
			wantNamed(output, cloud, 0)
			if _, most := cloud.VMs(); most != test.most {
				t.Errorf("%+v: there were %d machines at once", test, most)
			}
		})
	}
}

func TestTheModulesRehearsalFindsRacesAndLeaks(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	module := s.module("test/harness/fixtures/cloner")
	for _, test := range []struct {
		flaw, flags string
		limit, left int
		copyTime    time.Duration
		want        string
	}{
		{"none", "--hold 1ms", 1, 0, 300 * time.Millisecond, `(?s)leaving clone://100 .* to run.*added 3 machines, 1 at a time.*a create was cut off.*a delete was cut off.*cloner passes`},
		{"none", "", 0, 0, 0, `FAIL +scaling +` + raceFound},
		{"misses unnamed clones", "--machines 1", 0, 1, 300 * time.Millisecond, `FAIL +scaling +` + leakFound},
		{"remembers its step", "--machines 1 --timeout 1s", 0, 1, 0, `FAIL +scaling +` + notResumed},
	} {
		t.Run(test.flaw, func(t *testing.T) {
			s, cloud := s, clonesim.New(test.copyTime)
			s.T = t
			s.write("plugin.yaml", fmt.Sprintf("config: {flaw: %s, groups: %s}\nlimits: {claimTimeout: 10s, maxParallelChanges: %d}\nhttp: [{name: api, url: %q, methods: [GET, POST, PUT, DELETE]}]",
				test.flaw, clonersGroups, test.limit, serve(t, cloud)))
			args := check(append(strings.Fields(test.flags), module, "--rehearse", "small")...)
			var output printed
			if strings.HasPrefix(test.want, "FAIL") {
				output = s.fails(args...)
			} else {
				output = s.run("motley", args...)
			}
			output.has(test.want)
			wantNamed(output, cloud, test.left)
		})
	}
}

func TestCtrlCLeavesNoMachineAtAnyStep(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	module := s.module("test/harness/fixtures/cloner")
	// The third clone is one of several at once, and the fifth is the one that the rehearsal cuts off.
	for _, stopAt := range []int32{3, 5} {
		cloud, reached := clonesim.New(100*time.Millisecond), make(chan struct{})
		var clones atomic.Int32
		signalled := make(chan struct{})
		api := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if strings.HasSuffix(r.URL.Path, "/clone") && clones.Add(1) == stopAt {
				close(reached)
				<-signalled
			}
			cloud.ServeHTTP(w, r)
		}))
		s.write("plugin.yaml", fmt.Sprintf("config: {groups: %s}\nlimits: {claimTimeout: 10s, maxParallelChanges: 1}\nhttp: [{name: api, url: %q, methods: [GET, POST, PUT, DELETE]}]", clonersGroups, api))
		var output strings.Builder
		cmd := s.command("motley", check(module, "--rehearse", "small")...)
		cmd.Stdout = &output
		if err := cmd.Start(); err != nil {
			t.Fatal(err)
		}
		go func() {
			defer close(signalled)
			select {
			case <-reached:
				_ = cmd.Process.Signal(os.Interrupt)
			case <-t.Context().Done():
			}
		}()
		if err := cmd.Wait(); err == nil || clones.Load() < stopAt {
			t.Errorf("it ended with %v after %d clones:\n%s", err, clones.Load(), &output)
		}
		wantNamed(printed{t, output.String()}, cloud, 0)
	}
}

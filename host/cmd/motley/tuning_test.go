package main

import (
	"runtime"
	"testing"
	"testing/synctest"
	"time"
)

func TestGoHasOneThreadExactlyWhileNoPluginWorks(t *testing.T) {
	runtime.SetDefaultGOMAXPROCS()
	defer runtime.SetDefaultGOMAXPROCS()
	all := runtime.GOMAXPROCS(0)
	synctest.Test(t, func(t *testing.T) {
		expect := func(after time.Duration, want int, when string) {
			t.Helper()
			time.Sleep(after)
			if synctest.Wait(); runtime.GOMAXPROCS(0) != want {
				t.Errorf("%s there are %d threads, want %d", when, runtime.GOMAXPROCS(0), want)
			}
		}
		var tuner threads
		first, second := tuner.widen(), tuner.widen()
		first()
		expect(time.Hour, all, "while one of two calls goes on")
		second()
		expect(narrowAfter/2, all, "between two claims")
		expect(narrowAfter, 1, "at rest")
		third := tuner.widen()
		expect(0, all, "as soon as the next call begins")
		third()
		expect(narrowAfter, 1, "after it")
	})
}

func TestTheOperatorsThreadCountStands(t *testing.T) {
	t.Setenv("GOGC", "100")
	if t.Setenv("GOMAXPROCS", "3"); tuneRuntime() != nil {
		t.Error("GOMAXPROCS is set, and Motley would change it")
	}
	if t.Setenv("GOMAXPROCS", ""); tuneRuntime() == nil {
		t.Error("GOMAXPROCS is not set, and Motley would not change it")
	}
}

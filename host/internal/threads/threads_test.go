package threads

import (
	"runtime"
	"testing"
	"testing/synctest"
	"time"
)

func TestGoHasOneThreadAtRestAndOneToSpareWhilePluginsWork(t *testing.T) {
	t.Setenv("GOMAXPROCS", "")
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(2))
	synctest.Test(t, func(t *testing.T) {
		expect := func(after time.Duration, want int, when string) {
			t.Helper()
			time.Sleep(after)
			if synctest.Wait(); runtime.GOMAXPROCS(0) != want {
				t.Errorf("%s there are %d threads, want %d", when, runtime.GOMAXPROCS(0), want)
			}
		}
		g := New()
		claims, changes := g.NewCrew(3), g.NewCrew(2)
		expect(narrowAfter, 1, "at rest")
		claims.Begin()
		expect(0, 2, "as soon as a claim begins")
		for range 16 {
			changes.Begin()
		}
		expect(time.Hour, 4, "with a claim, and changes of which two can run")
		for range 16 {
			changes.End()
		}
		expect(narrowAfter, 2, "when only the claim is left")
		claims.End()
		expect(narrowAfter/2, 2, "between two claims")
		expect(narrowAfter/2, 1, "after the last")
	})
}

func TestTheOperatorsNumberOfThreadsStands(t *testing.T) {
	t.Setenv("GOMAXPROCS", "3")
	before, crew := runtime.GOMAXPROCS(0), New().NewCrew(1000)
	for range 1000 {
		crew.Begin()
	}
	if now := runtime.GOMAXPROCS(0); now != before {
		t.Errorf("it went from %d to %d", before, now)
	}
}

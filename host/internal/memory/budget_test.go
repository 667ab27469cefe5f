package memory

import (
	"errors"
	"runtime"
	"runtime/debug"
	"testing"

	"pgregory.net/rapid"
)

func fill(a *Account) (taken int64) {
	for a.Take(1) == nil {
		taken++
	}
	return taken
}

func TestGreedyAccountsLeaveRoomForOthers(t *testing.T) {
	budget := NewBudget(1000)
	modest := budget.NewAccount(1000)
	if err := modest.Reserve(200); err != nil {
		t.Fatal(err)
	}
	modest.Allow(200)
	for _, want := range []int64{400, 200, 100} {
		if got := fill(budget.NewAccount(1000)); got != want {
			t.Errorf("a greedy account got %d, want %d", got, want)
		}
	}
	if got := fill(modest); got != 250 {
		t.Errorf("the modest one got %d, want its 200 and half of what was left", got)
	}
	var shortage *Shortage
	if err := budget.NewAccount(1000).Reserve(26); !errors.As(err, &shortage) || *shortage != (Shortage{Needed: 52, Free: 50, Limit: 1000}) {
		t.Errorf("reserving over half of what is free gives %#v", err)
	}
	if err := budget.NewAccount(10).NewAccount().Take(11); !errors.Is(err, ErrAccountLimit) {
		t.Errorf("passing the account's own limit gives %v", err)
	}
}

func TestReservationsHoldAndTheLimitIsNeverPassed(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		budget := NewBudget(1000)
		tops := []*Account{budget.NewAccount(600), budget.NewAccount(600), budget.NewAccount(600)}
		var accounts []*Account
		for _, top := range tops {
			accounts = append(accounts, top.NewAccount(), top.NewAccount())
		}
		size, account := rapid.Int64Range(0, 300), rapid.SampledFrom(accounts)
		t.Repeat(map[string]func(*rapid.T){
			"share":   func(t *rapid.T) { _ = rapid.SampledFrom(tops).Draw(t, "top").Reserve(size.Draw(t, "size")) },
			"reserve": func(t *rapid.T) { _ = account.Draw(t, "account").Reserve(size.Draw(t, "size")) },
			"allow":   func(t *rapid.T) { rapid.SampledFrom(tops).Draw(t, "top").Allow(size.Draw(t, "size")) },
			"close":   func(t *rapid.T) { account.Draw(t, "account").Close() },
			"take": func(t *rapid.T) {
				a, bytes := account.Draw(t, "account"), size.Draw(t, "size")
				promised := a.used+bytes <= a.reserved || a.parent.used+bytes <= a.parent.reserved
				if err := a.Take(bytes); err != nil && promised {
					t.Fatalf("reserved memory was refused: %v", err)
				}
			},
			"": func(t *rapid.T) {
				var used int64
				for _, a := range accounts {
					used += a.used
				}
				if used > budget.held || budget.held > budget.limit {
					t.Fatalf("%d are used and %d held", used, budget.held)
				}
			},
		})
		for _, a := range append(accounts, tops...) {
			a.Close()
		}
		if budget.held != 0 {
			t.Fatalf("%d stay held", budget.held)
		}
	})
}

func TestTheHeapAndTheBudgetMakeRoomForEachOther(t *testing.T) {
	defer debug.SetMemoryLimit(operatorLimit)
	budget, err := ForProcess(func(string) string { return "1Gi" })
	if err != nil {
		t.Fatal(err)
	}
	runtime.GC()
	before, nodes := budget.Free(), make([]byte, 100<<20)
	runtime.GC()
	if less := before - budget.Free(); less < 95<<20 || less > 105<<20 {
		t.Errorf("100 MiB of heap took %d MiB of the budget", less>>20)
	}
	runtime.KeepAlive(nodes)

	if _, err := budget.Hold(600<<20, 0); err != nil {
		t.Fatal(err)
	}
	if limit := debug.SetMemoryLimit(-1); limit > 400<<20 {
		t.Errorf("with 600 MiB held outside it, the heap may grow to %d MiB", limit>>20)
	}
}

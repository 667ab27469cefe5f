package sandbox

import (
	"context"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/motley/motley/host/internal/memory"
	"github.com/motley/motley/test/harness/tinywasm"
)

const mib = 1 << 20

// growing has exports that grow its memory to 56 MiB, or trap, and some that do nothing. It touches none of it.
func growing(t *testing.T) *Module {
	// if memory.size == 1 && memory.grow(895) < 0 { unreachable }
	grow := slices.Concat([]byte{0x3f, 0, 0x41, 1, 0x46, 0x04, 0x40}, tinywasm.Const64(895), []byte{0xa7, 0x40, 0, 0x41, 0, 0x48, 0x04, 0x40, 0, 0x0b, 0x0b})
	return mustCompile(t, "", tinywasm.Module{Functions: []tinywasm.Function{
		{Name: "groups", NoResult: true}, {Name: "claim", Code: grow, NoResult: true}, {Name: "create", Code: grow, NoResult: true},
	}}.Bytes())
}

// plugin is a pool whose listing takes as much memory as a test says.
type plugin struct{ *Pool }

func newPlugin(t *testing.T, module *Module, share *Share) plugin {
	t.Helper()
	pool := NewPool(3, spareFor, share, func(ctx context.Context, account *memory.Account) (*Instance, error) {
		env := testEnv()
		env.Account, env.MemoryLimit = account, 128*mib
		return module.Instantiate(ctx, env, ample)
	})
	t.Cleanup(pool.Close)
	first, err := pool.start(t.Context(), share.NewAccount())
	if err == nil {
		err = share.Reserve(first)
	}
	if err != nil {
		t.Fatal(err)
	}
	pool.Put(first)
	return plugin{pool}
}

func workersOn(budget *memory.Budget) *Share { return NewShare(budget.NewAccount(plenty), 2, 0) }

func (p plugin) call(t *testing.T, export string, decodingMiB int64) error {
	call := callOf(export)
	call.Decode = func(_ []byte, take func(int64) error) error { return take(decodingMiB * mib) }
	_, err := p.Call(t.Context(), call)
	return err
}

func (p plugin) mustCall(t *testing.T, export string, decodingMiB int64) {
	t.Helper()
	if err := p.call(t, export, decodingMiB); err != nil {
		t.Fatalf("%s: %v", export, err)
	}
}

// leaveFree takes all but so much of the budget, as a compile does.
func leaveFree(t *testing.T, budget *memory.Budget, freeMiB int64) {
	t.Helper()
	budget.Reclaim()
	if _, err := budget.Hold(budget.Free()-freeMiB*mib, 0); err != nil {
		t.Fatal(err)
	}
}

func TestWhatACallHasHadStaysItsPlugins(t *testing.T) {
	module := growing(t)
	for export, decodingMiB := range map[string]int64{"groups": 90, "create": 34} {
		budget := memory.NewBudget(1024 * mib)
		p := newPlugin(t, module, workersOn(budget))
		leaveFree(t, budget, 181) // It just fits.
		p.mustCall(t, export, decodingMiB)
		p.closeSpares()
		leaveFree(t, budget, 0)
		p.mustCall(t, export, decodingMiB)
		wantCrash(t, p.call(t, export, decodingMiB+5), "past its share")
		p.mustCall(t, export, decodingMiB)
	}
}

func TestUnusedInstancesPastAShareMakeRoom(t *testing.T) {
	module, budget := growing(t), memory.NewBudget(256*mib)
	for range 8 {
		newPlugin(t, module, NewShare(budget.NewAccount(plenty), 1, 2)).mustCall(t, "claim", 0)
	}
	newPlugin(t, module, workersOn(budget)).mustCall(t, "groups", 110)
}

func TestAnUpdateMayTakeAllThatIsFreeToMatchTheServingRevision(t *testing.T) {
	module, budget := growing(t), memory.NewBudget(1024*mib)
	serving := newPlugin(t, module, workersOn(budget))
	serving.mustCall(t, "groups", 90)
	leaveFree(t, budget, 95)
	wantCrash(t, newPlugin(t, module, workersOn(budget)).call(t, "groups", 90), "past its share")

	share := workersOn(budget)
	share.Inherit(serving.Pool)
	newPlugin(t, module, share).mustCall(t, "groups", 90)
	serving.mustCall(t, "groups", 90)
}

func TestAShareShrinksToWhatIsStillNeeded(t *testing.T) {
	module := growing(t)
	synctest.Test(t, func(t *testing.T) {
		budget := memory.NewBudget(1024 * mib)
		p := newPlugin(t, module, workersOn(budget))
		// Listings this often keep an instance in use, however large it has become.
		listFor := func(d time.Duration, decodingMiB int64) (heldMiB int64) {
			for range d / (10 * time.Second) {
				time.Sleep(10 * time.Second)
				_ = p.call(t, "groups", decodingMiB)
			}
			return (budget.Limit() - budget.Free()) / mib
		}
		p.mustCall(t, "create", 0)
		p.mustCall(t, "groups", 30)
		if held := listFor(reviewEvery, 10); held < 86 {
			t.Errorf("soon after a call of 86 MiB, its share is %d MiB", held)
		}
		if held := listFor(reviewEvery, 10); held < 10 || held > 13 {
			t.Errorf("long after it, with listings of 10 MiB, its share is %d MiB", held)
		}
		if held := listFor(3*reviewEvery, 2000); held < 10 || held > 13 {
			t.Errorf("after listings that failed, its share is %d MiB", held)
		}
	})
}

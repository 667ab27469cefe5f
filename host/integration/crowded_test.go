package integration

import (
	"fmt"
	"slices"
	"testing"

	"github.com/motley/motley/host/internal/hosttest"
	"github.com/motley/motley/host/internal/status"
	"github.com/motley/motley/test/harness/tinywasm"
)

// taking returns a plugin whose listings and claims grow its memory by so much, and trap if they cannot.
// The memory is never touched, so it costs the test nothing.
func taking(mib uint64, prefix, version string) []byte {
	m := tinywasm.Answering("describe", `{"abi":1,"version":"`+version+`","prefixes":["`+prefix+`"]}`, "claim", `{"claimed":true}`, "groups", `{"groups":[]}`)
	// if memory.size == 1 && memory.grow(pages) < 0 { unreachable }
	grow := slices.Concat([]byte{0x3f, 0, 0x41, 1, 0x46, 0x04, 0x40}, tinywasm.Const64(mib<<4), []byte{0xa7, 0x40, 0, 0x41, 0, 0x48, 0x04, 0x40, 0, 0x0b, 0x0b})
	for i := 1; i < len(m.Functions); i++ {
		m.Functions[i].Code = slices.Concat(grow, m.Functions[i].Code)
	}
	return m.Bytes()
}

func TestAPluginGrowsAndTakesUpdatesBesideOthersThatHaveGrown(t *testing.T) {
	h := hosttest.Start(t, hosttest.Options{Env: limitedTo(t, "8Gi")})
	put := func(name string, mib uint64, version string) {
		h.Write(name+".yaml", []byte("limits: {memoryMiB: 1024}"))
		h.Write(name+".wasm", taking(mib, name+"://", version))
		p := h.AwaitPlugin(name, func(p status.Plugin) bool { return runs(version)(p) || rejectedFor("limit of 8192 MiB")(p) })
		if p.Version != version {
			t.Fatalf("%s is rejected: %s", name, p.Rejection)
		}
	}
	put("cloud", 1, "small")
	for i := range 8 {
		name := fmt.Sprint("grown", i)
		put(name, 600, "1")
		h.Loop(node(name, name+"://1"))
		wantRoute(t, h, name, name, "fixed", "")
	}
	for _, version := range []string{"large", "updated"} {
		put("cloud", 750, version)
		h.Loop()
		h.Loop()
	}
	if problem, found := h.Problem("out of memory"); found {
		t.Error(problem.Cause)
	}
}

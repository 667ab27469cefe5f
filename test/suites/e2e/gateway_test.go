//go:build e2e

package e2e

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/motley/motley/test/sim/openstacksim"
	"github.com/motley/motley/test/sim/proxmoxsim"
)

// gateway stands before a cloud, and loses, delays, refuses and garbles its requests in turn.
type gateway struct {
	// listing is the end of the path that lists machines, and empty a well-formed reply without any.
	listing, empty   string
	writes, listings atomic.Int32
	late             sync.WaitGroup
}

func (g *gateway) serve(w http.ResponseWriter, r *http.Request, cloud http.Handler) {
	switch {
	case strings.HasSuffix(r.URL.Path, g.listing):
		g.list(w, r, cloud)
	case r.Method == http.MethodGet || strings.HasPrefix(r.URL.Path, "/identity"):
		cloud.ServeHTTP(w, r)
	default:
		g.write(w, r, cloud)
	}
}

func (g *gateway) list(w http.ResponseWriter, r *http.Request, cloud http.Handler) {
	switch g.listings.Add(1) % 11 {
	case 5:
		fmt.Fprint(w, "<html>Maintenance</html>")
	case 9:
		w.Header().Set("OpenStack-API-Version", r.Header.Get("OpenStack-API-Version"))
		fmt.Fprint(w, g.empty)
	default:
		cloud.ServeHTTP(w, r)
	}
}

func (g *gateway) write(w http.ResponseWriter, r *http.Request, cloud http.Handler) {
	switch g.writes.Add(1) % 5 {
	case 1:
		body, _ := io.ReadAll(r.Body)
		delayed := r.Clone(context.WithoutCancel(r.Context()))
		delayed.Body = io.NopCloser(bytes.NewReader(body))
		g.late.Go(func() {
			time.Sleep(5 * time.Second)
			cloud.ServeHTTP(httptest.NewRecorder(), delayed)
		})
		w.WriteHeader(http.StatusGatewayTimeout)
	case 2:
		cloud.ServeHTTP(httptest.NewRecorder(), r)
		w.WriteHeader(http.StatusBadGateway)
	case 4:
		w.WriteHeader(http.StatusTooManyRequests)
	default:
		cloud.ServeHTTP(w, r)
	}
}

func TestOpenStackAndProxmoxScaleBehindABadGateway(t *testing.T) {
	const maxSize = 5
	w := newWorld(t)
	w.values.Autoscaler.Flags["max-node-provision-time"] = "5m"
	beforeNova := &gateway{listing: "/servers/detail", empty: `{"servers": []}`}
	beforeProxmox := &gateway{listing: "/cluster/resources", empty: `{"data": [
		{"type": "node", "node": "pve1", "status": "online", "maxmem": 34359738368}, {"type": "qemu", "vmid": 9000, "node": "pve1", "template": 1}
	]}`}
	nova, pve := w.addOpenStack(), w.addProxmoxBehind(beforeProxmox.serve)
	nova.Intercept(beforeNova.serve)
	// These look like the pools' machines, but are another cluster's.
	foreign := nova.Add("workers-0123456789abcdef", "motley-cluster=other", "motley-pool=workers")
	nova.Change(foreign, func(s *openstacksim.Server) { s.Status = "SHUTOFF" })
	pve.Put(proxmoxsim.VM{ID: 100, Host: "pve1", Config: proxmoxsim.Config{"name": "workers-0123456789abcdef", "tags": "motley+other+workers"}})
	counts := map[string]func() int{"openstack": func() int { return nova.count() - 1 }, "proxmox": func() int { return pve.count() - 1 }}
	awaitSize := func(size int) {
		t.Helper()
		for cloud, count := range counts {
			// Each step gets its own time, since every other request fails.
			for last := count(); last != size; last = count() {
				w.await(fmt.Sprint(cloud, " has another size than ", last), func() bool { return count() != last })
				if count() > maxSize {
					t.Fatalf("%s has %d machines", cloud, count())
				}
			}
		}
	}

	w.start()
	for cloud := range counts {
		for i := range maxSize {
			w.addPod(fmt.Sprint(cloud, i), selecting("cloud", cloud))
		}
	}
	w.await("orders are on their way", func() bool { return beforeNova.writes.Load() > 0 && beforeProxmox.writes.Load() > 0 })
	w.restartMotley()
	awaitSize(maxSize)
	var busy []string
	for cloud := range counts {
		for i := range maxSize {
			w.awaitRunning(fmt.Sprint(cloud, i))
		}
		busy = append(busy, w.awaitRunning(cloud+"0"))
	}

	for cloud := range counts {
		for i := 1; i < maxSize; i++ {
			w.deletePod(fmt.Sprint(cloud, i))
		}
	}
	w.await("a machine has gone", func() bool { return counts["proxmox"]() < maxSize })
	w.restartMotley()
	awaitSize(1)
	beforeNova.late.Wait()
	beforeProxmox.late.Wait()
	w.awaitLoops(3)
	for _, m := range append(nova.machines(), pve.machines()...) {
		busy = slices.DeleteFunc(busy, func(name string) bool { return name == m.name })
	}
	if len(busy) > 0 || nova.Servers()[0].ID != foreign || pve.VMs()[0].ID != 100 {
		t.Errorf("a busy or foreign machine has gone: Nova has %+v, and Proxmox %+v", nova.Servers(), pve.VMs())
	}
	if creates := nova.Count("POST /compute/v2.1/servers"); creates != maxSize {
		t.Errorf("Nova got %d creates for %d servers", creates, maxSize)
	}
}

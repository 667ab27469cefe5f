// Command cloud is the toy cloud of hack/vm. It answers in the ABI's own messages, which its plugin only relays.
// No machine of its one group ever boots.
package main

import (
	"encoding/json"
	"flag"
	"fmt"
	"log"
	"net"
	"net/http"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/motley/motley/sdk/abi"
	"github.com/motley/motley/test/harness/tinywasm"
)

const prefix = "acme://"

type cloud struct {
	// While holding is set, a pod that has never listed gets no answer. served has the addresses of those that have.
	holding atomic.Bool
	served  sync.Map

	mu       sync.Mutex
	machines []abi.Instance
}

func main() {
	address := flag.String("listen", "127.0.0.1:8080", "the `address` to serve on")
	plugin := flag.Bool("plugin", false, "print the plugin's module, and exit")
	flag.Parse()
	if *plugin {
		if _, err := os.Stdout.Write(tinywasm.Relay(prefix)); err != nil {
			log.Fatal(err)
		}
		return
	}
	c := &cloud{machines: []abi.Instance{}}
	http.HandleFunc("POST /groups", c.list)
	http.HandleFunc("POST /create", c.create)
	http.HandleFunc("POST /delete", func(http.ResponseWriter, *http.Request) { log.Fatal("cloud: no machine should be deleted") })
	http.HandleFunc("GET /machines", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, len(c.instances())) })
	http.HandleFunc("PUT /hold", func(http.ResponseWriter, *http.Request) { c.holding.Store(true) })
	http.HandleFunc("DELETE /hold", func(http.ResponseWriter, *http.Request) { c.holding.Store(false) })
	log.Fatal(http.ListenAndServe(*address, nil))
}

func (c *cloud) instances() []abi.Instance {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.machines)
}

func (c *cloud) list(w http.ResponseWriter, r *http.Request) {
	pod, _, _ := net.SplitHostPort(r.RemoteAddr) // A TCP peer has a port.
	_, known := c.served.Load(pod)
	for !known && c.holding.Load() {
		time.Sleep(time.Second)
	}
	c.served.Store(pod, true)
	template := &abi.Template{Capacity: map[string]string{"cpu": "8", "memory": "16Gi"}}
	reply(w, abi.Listing{Groups: []abi.Group{{Name: "small", MaxSize: 5, Instances: c.instances(), Template: template}}})
}

func (c *cloud) create(w http.ResponseWriter, r *http.Request) {
	var order abi.CreateRequest
	if err := json.NewDecoder(r.Body).Decode(&order); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	machine := abi.Instance{ID: prefix + order.Name, Name: order.Name, State: abi.Running}
	if !slices.ContainsFunc(c.machines, func(m abi.Instance) bool { return m.ID == machine.ID }) {
		c.machines = append(c.machines, machine)
	}
	reply(w, machine)
}

func reply(w http.ResponseWriter, message any) {
	_ = json.NewEncoder(w).Encode(message) // The client has gone.
}

// Package openstacksim simulates one project of an OpenStack cloud: Keystone, Nova, Glance and Neutron.
//
// It starts with what hack/openstack gives the real one, and `make test-openstack` runs the same cases against that.
// Time plays no part: servers move on as they are read.
package openstacksim

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"time"
)

// The user, its password and its project have the name Demo.
const (
	Demo   = "demo"
	Region = "RegionOne"
)

// Options shape a [Cloud].
type Options struct {
	// PageSize is Nova's max_limit. The default is 1,000.
	PageSize int
	// Lag is how many reads of servers see a build or a delete still under way.
	Lag int
	// IgnoresMicroversions makes it the old /v2 endpoint, which knows no tags.
	IgnoresMicroversions bool
	// IgnoresFilters lists the whole project, whatever is asked for.
	IgnoresFilters bool
}

// Flavor is a size of server. RAM is in MiB, and Disk in GiB.
type Flavor struct {
	ID    string `json:"id"`
	Name  string `json:"name"`
	VCPUs int    `json:"vcpus"`
	RAM   int    `json:"ram"`
	Disk  int    `json:"disk"`
}

// Image is one of Glance's.
type Image struct {
	ID           string `json:"id"`
	Name         string `json:"name"`
	Status       string `json:"status"`
	Architecture string `json:"architecture,omitempty"`
	MinDisk      int    `json:"min_disk"`
}

// Network is one of Neutron's.
type Network struct {
	ID   string `json:"id"`
	Name string `json:"name"`
}

// Fault is why a server has the status ERROR.
type Fault struct {
	Code    int    `json:"code"`
	Message string `json:"message"`
}

// Server is one of Nova's.
type Server struct {
	Order
	ID, Status                 string
	Flavor                     Flavor
	Launched, Locked, Deleting bool
	Fault                      *Fault

	created time.Time
	// reads counts those since the build or the delete began.
	reads int
}

// ProviderID is what the cloud controller gives the server's Node.
func (s Server) ProviderID() string { return "openstack:///" + s.ID }

// Cloud is an http.Handler. Change its exported fields only while it serves no request.
type Cloud struct {
	Options
	Flavors  []Flavor
	Images   []Image
	Networks []Network
	// Cores is the project's quota.
	Cores int
	// BuildFault, if set, ends every build.
	BuildFault *Fault

	mux *http.ServeMux

	mu        sync.Mutex
	servers   []*Server
	made      int
	counts    map[string]int
	intercept Interceptor
}

// An Interceptor gets each request in place of the cloud, which it may pass the request on to.
type Interceptor func(w http.ResponseWriter, r *http.Request, cloud http.Handler)

// New returns a project without servers.
func New(options Options) *Cloud {
	options.PageSize = cmp.Or(options.PageSize, 1000)
	c := &Cloud{
		Options: options, Cores: 20, counts: map[string]int{},
		Flavors: []Flavor{
			{NewID(), "fits-nowhere", 1, 512, 9000000}, {NewID(), "over-quota", 64, 512, 1}, {NewID(), "small", 2, 4096, 20},
		},
		Images:   []Image{{ID: NewID(), Name: "debian", Status: "active"}, {ID: NewID(), Name: "debian:13", Status: "active"}},
		Networks: []Network{{NewID(), "private"}},
	}
	c.route()
	return c
}

// NewID returns a UUID.
func NewID() string {
	var b [16]byte
	_, _ = rand.Read(b[:])
	return fmt.Sprintf("%x-%x-%x-%x-%x", b[:4], b[4:6], b[6:8], b[8:10], b[10:])
}

// Intercept replaces the interceptor. Nil removes it.
func (c *Cloud) Intercept(with Interceptor) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.intercept = with
}

// SetDown makes every request answer 503, or work again.
func (c *Cloud) SetDown(down bool) {
	c.Intercept(func(w http.ResponseWriter, r *http.Request, cloud http.Handler) {
		if down {
			http.Error(w, "<html><body><h1>503 Service Unavailable</h1></body></html>", http.StatusServiceUnavailable)
		} else {
			cloud.ServeHTTP(w, r)
		}
	})
}

// Count returns how many requests a route has had, such as "POST /compute/v2.1/servers".
func (c *Cloud) Count(route string) int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.counts[route]
}

// Servers returns those that exist, oldest first.
func (c *Cloud) Servers() (all []Server) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, s := range c.servers {
		all = append(all, *s)
	}
	return all
}

// Add adds a small server that runs, and returns its ID.
func (c *Cloud) Add(name string, tags ...string) string {
	c.mu.Lock()
	defer c.mu.Unlock()
	s := c.addLocked(Order{Name: name, Tags: tags, ImageRef: c.Images[0].ID, SecurityGroups: []Reference{{Name: "default"}}}, c.Flavors[2])
	s.Status, s.Launched = "ACTIVE", true
	return s.ID
}

// Change edits a server.
func (c *Cloud) Change(id string, edit func(*Server)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	edit(c.findLocked(id))
}

func (c *Cloud) addLocked(order Order, flavor Flavor) *Server {
	c.made++
	s := &Server{Order: order, ID: NewID(), Status: "BUILD", Flavor: flavor, created: time.Date(2026, 1, 1, 0, 0, c.made, 0, time.UTC)}
	c.servers = append(c.servers, s)
	return s
}

func (c *Cloud) findLocked(id string) *Server {
	if i := slices.IndexFunc(c.servers, func(s *Server) bool { return s.ID == id }); i >= 0 {
		return c.servers[i]
	}
	return nil
}

// advanceLocked precedes each read of servers.
func (c *Cloud) advanceLocked() {
	const largestDisk = 600000
	for _, s := range c.servers {
		s.reads++
		switch {
		case s.Status != "BUILD" || s.Deleting || s.reads <= c.Lag:
		case c.BuildFault != nil:
			s.Status, s.Fault = "ERROR", c.BuildFault
		case s.Flavor.Disk > largestDisk:
			s.Status, s.Fault = "ERROR", &Fault{500, "No valid host was found. "}
		default:
			s.Status, s.Launched = "ACTIVE", true
		}
	}
	c.servers = slices.DeleteFunc(c.servers, func(s *Server) bool { return s.Deleting && s.reads > c.Lag })
}

package hetznersim

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"
	"k8s.io/apimachinery/pkg/labels"
)

// Server is a server, with everything that its create request said.
type Server struct {
	ID                     int64
	Name                   string
	Status, Type, Location string
	Created                time.Time
	Labels                 map[string]string
	Image, PlacementGroup  int64
	SSHKeys, Firewalls     []int64
	Networks               []Attachment
	UserData               string
	NoIPv4, NoIPv6         bool
	// Protected refuses deletion.
	Protected bool
	// Locked refuses every change, as an action under way does.
	Locked bool

	attaching []Attachment
}

// Attachment is a server's place in a private network.
type Attachment struct {
	Network    int64
	Subnet, IP string
}

// ProviderID returns the spec.providerID of the server's Node.
func (s Server) ProviderID() string { return fmt.Sprintf("hcloud://%d", s.ID) }

// Pool returns the server's hcloud/node-group label.
func (s Server) Pool() string { return s.Labels["hcloud/node-group"] }

// AddServer adds a server that has no action history, and returns it with the blanks
// filled in: the next ID, a name, and a running cx23 with ubuntu-24.04 in fsn1.
func (c *Cloud) AddServer(server Server) Server {
	defer c.lock()()
	server.Status = cmp.Or(server.Status, "running")
	server.Type = c.typeNamed(cmp.Or(server.Type, "cx23")).Name
	server.Image = cmp.Or(server.Image, c.images[0].ID)
	return c.add(server).clone()
}

// AddPoolServer adds a running server with the label that makes it a member of a pool.
func (c *Cloud) AddPoolServer(pool string) Server {
	return c.AddServer(Server{Labels: map[string]string{"hcloud/node-group": pool}})
}

// Servers returns every server, by ID.
func (c *Cloud) Servers() []Server {
	defer c.lock()()
	servers := make([]Server, len(c.servers))
	for i, server := range c.servers {
		servers[i] = server.clone()
	}
	return servers
}

// UpdateServer changes a server without an action. It panics if there is none with that ID.
func (c *Cloud) UpdateServer(id int64, change func(*Server)) {
	defer c.lock()()
	server, _ := c.server(id)
	change(server)
}

// RemoveServer makes a server vanish at once.
func (c *Cloud) RemoveServer(id int64) {
	defer c.lock()()
	if server, ok := c.server(id); ok {
		c.cancelActions(server)
		c.servers = without(c.servers, server)
	}
}

func (c *Cloud) add(server Server) *Server {
	server = server.clone()
	server.ID = cmp.Or(server.ID, c.nextServerID)
	c.nextServerID = max(c.nextServerID, server.ID+1)
	server.Name = cmp.Or(server.Name, fmt.Sprintf("server-%d", server.ID))
	server.Location = cmp.Or(server.Location, locations[0].Name)
	server.Created = cmp.Or(server.Created, c.now())
	at, _ := slices.BinarySearchFunc(c.servers, server.ID, func(s *Server, id int64) int { return cmp.Compare(s.ID, id) })
	c.servers = slices.Insert(c.servers, at, &server)
	return &server
}

func (s Server) clone() Server {
	s.Labels, s.Networks, s.attaching = cloneLabels(s.Labels), slices.Clone(s.Networks), nil
	return s
}

// cloneLabels never returns nil, which the API would spell null.
func cloneLabels(from map[string]string) map[string]string {
	to := map[string]string{}
	maps.Copy(to, from)
	return to
}

func (c *Cloud) server(id int64) (*Server, bool) {
	return find(c.servers, func(server *Server) bool { return server.ID == id })
}

func (c *Cloud) locked(server *Server) bool { return server.Locked || len(c.queued(server)) > 0 }

type serverHandler func(*http.Request, *Server) reply

func (c *Cloud) onServer(handle serverHandler) handler {
	return func(r *http.Request) reply {
		server, ok := c.server(pathID(r))
		if !ok {
			return notFound("server")
		}
		if r.Method != http.MethodGet && c.locked(server) {
			return failure(http.StatusLocked, "locked", "server is locked by another action")
		}
		return handle(r, server)
	}
}

func (c *Cloud) listServers(r *http.Request) reply {
	selected, err := selector(r)
	if err != nil {
		return invalid("label_selector", err.Error())
	}
	query := r.URL.Query()
	return page(r, "servers", filter(c.servers, func(server *Server) bool {
		return selected.Matches(labels.Set(server.Labels)) &&
			(!query.Has("name") || query.Get("name") == server.Name) &&
			(!query.Has("status") || slices.Contains(query["status"], server.Status))
	}), c.render)
}

func (c *Cloud) getServer(_ *http.Request, server *Server) reply {
	return reply{http.StatusOK, envelope{"server": c.render(server)}}
}

func (c *Cloud) deleteServer(_ *http.Request, server *Server) reply {
	if server.Protected {
		return failure(http.StatusLocked, "protected", "server is protected")
	}
	return reply{http.StatusOK, schema.ServerDeleteResponse{Action: c.begin(server, "delete_server")}}
}

func (c *Cloud) powerOn(_ *http.Request, server *Server) reply {
	return reply{http.StatusCreated, schema.ActionGetResponse{Action: c.begin(server, "start_server")}}
}

func (c *Cloud) attachServer(r *http.Request, server *Server) reply {
	var req schema.ServerActionAttachToNetworkRequest
	if err := json.NewDecoder(r.Body).Decode(&req); err != nil {
		return failure(http.StatusBadRequest, "json_error", "%v", err)
	}
	if slices.ContainsFunc(server.Networks, func(a Attachment) bool { return a.Network == req.Network }) {
		return failure(http.StatusUnprocessableEntity, "server_already_attached", "server is already attached to the network")
	}
	attachment, refusal := c.freeAddress(req.Network, *cmp.Or(req.IPRange, new("")))
	if refusal != nil {
		return *refusal
	}
	server.attaching = append(server.attaching, attachment)
	return reply{http.StatusCreated, schema.ActionGetResponse{Action: c.begin(server, "attach_to_network")}}
}

// wireServer differs from the schema in spelling absent addresses as null.
type wireServer struct {
	schema.Server
	PublicNet struct {
		IPv4        *schema.ServerPublicNetIPv4 `json:"ipv4"`
		IPv6        *schema.ServerPublicNetIPv6 `json:"ipv6"`
		FloatingIPs []int64                     `json:"floating_ips"`
		Firewalls   []schema.ServerFirewall     `json:"firewalls"`
	} `json:"public_net"`
}

func (c *Cloud) render(s *Server) wireServer {
	serverType := c.typeNamed(s.Type)
	out := wireServer{Server: schema.Server{
		ID: s.ID, Name: s.Name, Status: s.Status, Created: s.Created, Labels: s.Labels,
		ServerType: serverType.render(), PrimaryDiskSize: serverType.DiskGB, IncludedTraffic: 20 << 40,
		Locked: c.locked(s), Protection: schema.ServerProtection{Delete: s.Protected, Rebuild: s.Protected},
		PrivateNet: []schema.ServerPrivateNet{}, Volumes: []int64{}, LoadBalancers: []int64{},
	}}
	out.Location, _ = find(locations, func(l schema.Location) bool { return l.Name == s.Location })
	if image, ok := c.image(s.Image); ok {
		out.Image = &image
	}
	if s.PlacementGroup != 0 {
		group, _ := c.placementGroup(s.PlacementGroup)
		out.PlacementGroup = &group
	}
	for _, a := range s.Networks {
		out.PrivateNet = append(out.PrivateNet, schema.ServerPrivateNet{Network: a.Network, IP: a.IP, AliasIPs: []string{}, MACAddress: "86:00:00:2a:7d:e0"})
	}
	public := &out.PublicNet
	public.FloatingIPs, public.Firewalls = []int64{}, []schema.ServerFirewall{}
	for _, id := range s.Firewalls {
		public.Firewalls = append(public.Firewalls, schema.ServerFirewall{ID: id, Status: "applied"})
	}
	if !s.NoIPv4 {
		ip := fmt.Sprintf("198.18.%d.%d", byte(s.ID>>8), byte(s.ID))
		public.IPv4 = &schema.ServerPublicNetIPv4{ID: 2 * s.ID, IP: ip, DNSPtr: "static." + ip + ".clients.example"}
	}
	if !s.NoIPv6 {
		public.IPv6 = &schema.ServerPublicNetIPv6{ID: 2*s.ID + 1, IP: fmt.Sprintf("2001:db8:%x::/64", uint16(s.ID)), DNSPtr: []schema.ServerPublicNetIPv6DNSPtr{}}
	}
	return out
}

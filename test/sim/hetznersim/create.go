package hetznersim

import (
	"cmp"
	"encoding/json"
	"net/http"
	"slices"
	"strings"

	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"
)

const (
	maxUserData       = 32 << 10
	placementGroupMax = 10
)

func (c *Cloud) createServer(r *http.Request) reply {
	var req schema.ServerCreateRequest
	if err := json.NewDecoder(r.Body).Decode(&req); err != nil {
		return failure(http.StatusBadRequest, "json_error", "%v", err)
	}
	draft := Server{
		Name: req.Name, Location: cmp.Or(req.Location, locations[0].Name), UserData: req.UserData,
		SSHKeys: req.SSHKeys, PlacementGroup: req.PlacementGroup,
		NoIPv4: req.PublicNet != nil && !req.PublicNet.EnableIPv4, NoIPv6: req.PublicNet != nil && !req.PublicNet.EnableIPv6,
	}
	if req.Labels != nil {
		draft.Labels = *req.Labels
	}
	for _, firewall := range req.Firewalls {
		draft.Firewalls = append(draft.Firewalls, firewall.Firewall)
	}
	for _, check := range []func(*Server, schema.ServerCreateRequest) *reply{checkFields, c.chooseHardware, c.checkReferences, c.checkRoom} {
		if refusal := check(&draft, req); refusal != nil {
			return *refusal
		}
	}

	server := c.add(draft)
	server.attaching = draft.attaching
	created, next := c.begin(server, "create_server"), []schema.Action{}
	for range server.attaching {
		next = append(next, c.begin(server, "attach_to_network"))
	}
	if starts(req) {
		next = append(next, c.begin(server, "start_server"))
	}
	var password *string
	if len(req.SSHKeys) == 0 {
		password = new("simulated-root-password")
	}
	return reply{http.StatusCreated, envelope{"server": c.render(server), "action": created, "next_actions": next, "root_password": password}}
}

func starts(req schema.ServerCreateRequest) bool {
	return req.StartAfterCreate == nil || *req.StartAfterCreate
}

func checkFields(draft *Server, req schema.ServerCreateRequest) *reply {
	if _, err := labels.ValidatedSelectorFromSet(draft.Labels); err != nil {
		return new(invalid("labels", err.Error()))
	}
	switch {
	case len(validation.IsDNS1123Subdomain(strings.ToLower(draft.Name))) > 0:
		return new(invalid("name", "must be a valid hostname"))
	case len(draft.UserData) > maxUserData:
		return new(invalid("user_data", "must be at most 32768 bytes"))
	case draft.NoIPv4 && draft.NoIPv6 && len(req.Networks) == 0 && starts(req):
		return new(invalid("public_net", "a server needs a public or a private network to start"))
	}
	return nil
}

func (c *Cloud) chooseHardware(draft *Server, req schema.ServerCreateRequest) *reply {
	serverType, ok := find(c.types, func(t model) bool {
		return !t.unlisted && (t.id == req.ServerType.ID || t.Name == req.ServerType.Name)
	})
	if !ok {
		return new(invalid("server_type", "unknown server type"))
	}
	offer, ok := serverType.Offers[draft.Location]
	if !ok || !offer.RetiredAfter.IsZero() && c.now().After(offer.RetiredAfter) {
		return new(invalid("server_type", "unsupported location for server type"))
	}
	image, ok := find(c.images, func(image schema.Image) bool {
		return image.Architecture == serverType.Architecture && (image.ID == req.Image.ID || image.Name != nil && *image.Name == req.Image.Name)
	})
	if !ok {
		return new(invalid("image", "no such image for the server type's architecture"))
	}
	draft.Type, draft.Image = serverType.Name, image.ID
	return nil
}

func (c *Cloud) checkReferences(draft *Server, req schema.ServerCreateRequest) *reply {
	for _, id := range draft.SSHKeys {
		if !slices.ContainsFunc(c.sshKeys, func(key schema.SSHKey) bool { return key.ID == id }) {
			return new(notFound("SSH key"))
		}
	}
	for i, id := range draft.Firewalls {
		if slices.Index(draft.Firewalls, id) != i || !slices.ContainsFunc(c.firewalls, func(f schema.Firewall) bool { return f.ID == id }) {
			return new(invalid("firewalls", "unknown or repeated firewall"))
		}
	}
	for _, id := range req.Networks {
		attachment, refusal := c.freeAddress(id, "")
		if refusal != nil {
			return refusal
		}
		draft.attaching = append(draft.attaching, attachment)
	}
	return nil
}

func (c *Cloud) checkRoom(draft *Server, _ schema.ServerCreateRequest) *reply {
	group, groupExists := c.placementGroup(draft.PlacementGroup)
	switch {
	case slices.ContainsFunc(c.servers, func(s *Server) bool { return s.Name == draft.Name }):
		return new(failure(http.StatusConflict, "uniqueness_error", "server name is already used"))
	case draft.PlacementGroup != 0 && !groupExists:
		return new(notFound("placement group"))
	case groupExists && len(group.Servers) >= placementGroupMax:
		return new(failure(http.StatusInternalServerError, "service_error", "error within a service"))
	case c.quota >= 0 && len(c.servers) >= c.quota:
		return &reply{http.StatusForbidden, schema.ErrorResponse{Error: schema.Error{
			Code: "resource_limit_exceeded", Message: "server limit reached", DetailsRaw: []byte(`{"limits":[{"name":"server_limit"}]}`),
		}}}
	case c.soldOut[[2]string{draft.Type, draft.Location}]:
		return new(failure(http.StatusPreconditionFailed, "resource_unavailable", "error during placement"))
	}
	return nil
}

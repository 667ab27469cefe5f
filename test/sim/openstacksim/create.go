package openstacksim

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"
)

// Order is what a server was created with.
type Order struct {
	Name           string            `json:"name"`
	Tags           []string          `json:"tags"`
	FlavorRef      string            `json:"flavorRef"`
	ImageRef       string            `json:"imageRef"`
	Volumes        []Volume          `json:"block_device_mapping_v2"`
	Networks       []Reference       `json:"networks"`
	SecurityGroups []Reference       `json:"security_groups"`
	KeyName        string            `json:"key_name"`
	Zone           string            `json:"availability_zone"`
	UserData       []byte            `json:"user_data"`
	ConfigDrive    bool              `json:"config_drive"`
	Metadata       map[string]string `json:"metadata"`
	ServerGroup    string            `json:"-"`
}

// Reference names a network by its UUID, or a security group by its name.
type Reference struct {
	UUID string `json:"uuid,omitempty"`
	Name string `json:"name,omitempty"`
}

// Volume is a block device mapping.
type Volume struct {
	BootIndex           *int   `json:"boot_index"`
	UUID                string `json:"uuid"`
	Source              string `json:"source_type"`
	Destination         string `json:"destination_type"`
	Size                int    `json:"volume_size"`
	Type                string `json:"volume_type"`
	DeleteOnTermination bool   `json:"delete_on_termination"`
}

// Names are not unique, so each request makes a server.
func (c *Cloud) createServerLocked(r *http.Request) (int, any) {
	var request struct {
		Server Order
		Hints  struct{ Group string } `json:"os:scheduler_hints"`
	}
	body, _ := io.ReadAll(r.Body)
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&request); err != nil {
		return refuse(http.StatusBadRequest, "Invalid input for field/attribute server. Value: %s. %v", body, err)
	}
	order := request.Server
	order.ServerGroup = request.Hints.Group
	if !knowsTags(r) {
		order.Tags = nil
	}
	if len(order.SecurityGroups) == 0 {
		order.SecurityGroups = []Reference{{Name: "default"}}
	}
	if problem := c.problemLocked(order); problem != "" {
		return refuse(http.StatusBadRequest, "%s", problem)
	}
	i := slices.IndexFunc(c.Flavors, func(f Flavor) bool { return f.ID == order.FlavorRef })
	if i < 0 {
		return refuse(http.StatusBadRequest, "Flavor %s could not be found.", order.FlavorRef)
	}
	flavor, used := c.Flavors[i], 0
	for _, s := range c.servers {
		used += s.Flavor.VCPUs
	}
	switch {
	case flavor.Disk == 0 && len(order.Volumes) == 0:
		return refuse(http.StatusForbidden, "Only volume-backed servers are allowed for flavors with zero disk.")
	case used+flavor.VCPUs > c.Cores:
		return refuse(http.StatusForbidden, "Quota exceeded for cores: Requested %d, but already used %d of %d cores", flavor.VCPUs, used, c.Cores)
	}
	return http.StatusAccepted, object{"server": object{"id": c.addLocked(order, flavor).ID, "adminPass": "FoYs6PhwZW4g"}}
}

var metadataKey = regexp.MustCompile(`^[a-zA-Z0-9-_:. ]{1,255}$`)

func (c *Cloud) problemLocked(order Order) string {
	image := order.ImageRef
	if len(order.Volumes) > 0 && order.Volumes[0].BootIndex != nil {
		image = order.Volumes[0].UUID
	}
	switch {
	case slices.ContainsFunc(order.Tags, func(tag string) bool { return len(tag) > 60 || strings.ContainsAny(tag, "/,") }):
		return "Invalid input for field/attribute tags."
	case len(order.Networks) == 0:
		return "Invalid input for field/attribute server. 'networks' is a required property"
	case !slices.ContainsFunc(c.Images, func(i Image) bool { return i.ID == image }):
		return "Can not find requested image"
	case order.KeyName != "" && order.KeyName != "operator":
		return "Invalid key_name provided."
	case order.Zone != "" && order.Zone != "nova":
		return "The requested availability zone is not available"
	}
	for key := range order.Metadata {
		if !metadataKey.MatchString(key) {
			return "Invalid input for field/attribute metadata. Value: {'" + key + "': …}. It does not match any of the regexes"
		}
	}
	for _, network := range order.Networks {
		if !slices.ContainsFunc(c.Networks, func(n Network) bool { return n.ID == network.UUID }) {
			return "Network " + network.UUID + " could not be found."
		}
	}
	for _, group := range order.SecurityGroups {
		if group.Name != "default" && group.Name != "nodes" {
			return "Unable to find security_group with name or id '" + group.Name + "'"
		}
	}
	return ""
}

package openstacksim

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"
)

func knowsTags(r *http.Request) bool {
	var minor int
	_, _ = fmt.Sscanf(r.Header.Get(versionHeader), "compute 2.%d", &minor)
	return minor >= 52
}

func (c *Cloud) listServersLocked(r *http.Request) (int, any) {
	query := r.URL.Query()
	if !query.Has("marker") {
		c.advanceLocked()
	}
	name, err := regexp.Compile(query.Get("name"))
	if err != nil {
		return refuse(http.StatusBadRequest, "Invalid input for query parameters name.")
	}
	var newestFirst []*Server
	for _, s := range slices.Backward(c.servers) {
		lacksTag := query.Has("tags") && knowsTags(r) &&
			slices.ContainsFunc(strings.Split(query.Get("tags"), ","), func(tag string) bool { return !slices.Contains(s.Tags, tag) })
		if c.IgnoresFilters || (name.MatchString(s.Name) && !lacksTag) {
			newestFirst = append(newestFirst, s)
		}
	}
	return page(r, c.PageSize, "servers", newestFirst, func(s *Server) string { return s.ID }, func(s *Server) any { return s.view(r) })
}

func (c *Cloud) showServerLocked(r *http.Request) (int, any) {
	c.advanceLocked()
	return c.withServerLocked(r, func(s *Server) (int, any) { return http.StatusOK, object{"server": s.view(r)} })
}

func (c *Cloud) deleteServerLocked(r *http.Request) (int, any) {
	return c.withServerLocked(r, func(s *Server) (int, any) {
		if s.Locked {
			return refuse(http.StatusConflict, "Instance %s is locked", s.ID)
		}
		if !s.Deleting {
			s.Deleting, s.reads = true, 0
		}
		return http.StatusNoContent, nil
	})
}

func (c *Cloud) lockServerLocked(r *http.Request) (int, any) {
	return c.withServerLocked(r, func(s *Server) (int, any) {
		var action struct{ Lock, Unlock json.RawMessage }
		if json.NewDecoder(r.Body).Decode(&action) != nil || (action.Lock == nil && action.Unlock == nil) {
			return refuse(http.StatusBadRequest, "There is no such action")
		}
		s.Locked = action.Lock != nil
		return http.StatusAccepted, nil
	})
}

func (c *Cloud) withServerLocked(r *http.Request, handle func(*Server) (int, any)) (int, any) {
	s := c.findLocked(r.PathValue("id"))
	if s == nil {
		return refuse(http.StatusNotFound, "Instance %s could not be found.", r.PathValue("id"))
	}
	return handle(s)
}

// view has every field that Nova 26 shows a member in microversion 2.67, so that a listing has its real size.
func (s *Server) view(r *http.Request) object {
	base := "http://" + r.Host + "/compute"
	v := object{
		"id": s.ID, "name": s.Name, "status": s.Status, "metadata": s.Metadata, "description": nil, "locked": s.Locked,
		"tenant_id": "5c33ece435394d31a9ae5055dc2330bf", "user_id": "7a715d74461d414799a010949bc6c977",
		"hostId": "3370d44b632d39be889a9718aaafa26b6ff40ca20c0b0536363ec219",
		"image":  "",
		"flavor": object{"vcpus": s.Flavor.VCPUs, "ram": s.Flavor.RAM, "disk": s.Flavor.Disk, "ephemeral": 0, "swap": 0, "original_name": s.Flavor.Name, "extra_specs": object{}},
		"links":  []object{{"rel": "self", "href": base + "/v2.1/servers/" + s.ID}, {"rel": "bookmark", "href": base + "/servers/" + s.ID}},
		"addresses": object{"private": []object{
			{"version": 4, "addr": "192.0.2.17", "OS-EXT-IPS:type": "fixed", "OS-EXT-IPS-MAC:mac_addr": "fa:16:3e:4c:2c:30"},
		}},
		"created": s.created, "updated": s.created, "accessIPv4": "", "accessIPv6": "", "progress": 0, "config_drive": "", "key_name": s.KeyName,
		"OS-DCF:diskConfig": "MANUAL", "OS-EXT-AZ:availability_zone": cmp.Or(s.Zone, "nova"), "OS-SRV-USG:launched_at": nil, "OS-SRV-USG:terminated_at": nil,
		"OS-EXT-STS:task_state": nil, "OS-EXT-STS:vm_state": strings.ToLower(s.Status), "OS-EXT-STS:power_state": 1,
		"os-extended-volumes:volumes_attached": []object{}, "trusted_image_certificates": nil, "security_groups": s.SecurityGroups,
	}
	if s.ImageRef != "" {
		v["image"] = object{"id": s.ImageRef, "links": []object{{"rel": "bookmark", "href": base + "/images/" + s.ImageRef}}}
	}
	if s.Launched {
		v["OS-SRV-USG:launched_at"] = s.created.Add(time.Minute).Format("2006-01-02T15:04:05.000000")
	}
	if s.Deleting {
		v["OS-EXT-STS:task_state"] = "deleting"
	}
	// A server without a host is in cell0, whose faults Nova's list does not have.
	if s.Fault != nil && (r.PathValue("id") != "" || !strings.HasPrefix(s.Fault.Message, "No valid host")) {
		v["fault"] = s.Fault
	}
	if knowsTags(r) {
		v["tags"] = s.Tags
	}
	return v
}

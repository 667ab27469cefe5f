package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/motley/motley/sdk"
)

type server struct {
	ID         string       `json:"id"`
	Name       string       `json:"name"`
	Status     string       `json:"status"`
	Task       string       `json:"OS-EXT-STS:task_state"`
	Created    string       `json:"created"`
	LaunchedAt string       `json:"OS-SRV-USG:launched_at"`
	Locked     bool         `json:"locked"`
	Tags       []string     `json:"tags"`
	Fault      fault        `json:"fault"`
	Flavor     serverFlavor `json:"flavor"`
	Image      serverImage  `json:"image"`
}

type fault struct {
	Code    int    `json:"code"`
	Message string `json:"message"`
}

// isGoing looks at the task, since a server keeps its status while it is deleted.
func (s server) isGoing() bool {
	return s.isBeingDeleted() || s.Task == "soft-deleting" || s.Status == "DELETED" || s.Status == "SOFT_DELETED"
}

func (s server) isBeingDeleted() bool { return s.Task == "deleting" }

func (s server) isBuilding() bool { return s.Status == "BUILD" }

// hasFailed looks at the launch too. A server that has run also gets this status, such as from a failed migration, and may well work on.
func (s server) hasFailed() bool { return s.Status == "ERROR" && s.LaunchedAt == "" && !s.isGoing() }

func (s server) instance(owner pool) sdk.Instance {
	instance := sdk.Instance{ID: instanceID(s.ID), Name: s.Name, State: sdk.Running}
	switch {
	case s.isGoing():
		instance.State = sdk.Deleting
	case s.isBuilding():
		instance.State = sdk.Creating
	case s.hasFailed():
		instance.State, instance.Error = sdk.Creating, s.failure(owner)
	default:
		instance.Pinned = s.Locked
	}
	return instance
}

// failure waits for the fault, which Nova records after the status. If none comes, the pool's provision time ends the wait.
func (s server) failure(owner pool) *sdk.Error {
	if s.Fault.Message == "" {
		return nil
	}
	failure := faultRules.Failure(strconv.Itoa(s.Fault.Code), s.Fault.Message)
	failure.Message = owner.withoutUserData(failure.Message)
	return failure
}

func olderFirst(a, b server) int {
	return cmp.Or(cmp.Compare(a.Created, b.Created), cmp.Compare(a.ID, b.ID))
}

// servers returns this cluster's servers, oldest first. If name is set, it returns those of that name.
func (p *plugin) servers(ctx context.Context, name string) ([]server, error) {
	query := sdk.Form{"tags": p.clusterTag}
	if name != "" {
		query["name"] = name // A pattern, in which a DNS label has nothing special.
	}
	all, err := sdk.AllPages(func(s server) string { return s.ID }, func(marker string) ([]server, string, error) {
		return serverPage(ctx, marker, query)
	})
	all = slices.DeleteFunc(all, func(s server) bool {
		return !slices.Contains(s.Tags, p.clusterTag) || (name != "" && s.Name != name)
	})
	slices.SortFunc(all, olderFirst)
	return all, err
}

func serverPage(ctx context.Context, marker string, query sdk.Form) (_ []server, next string, _ error) {
	var page struct {
		Servers []server `json:"servers"`
		Links   links    `json:"servers_links"`
	}
	if err := readNova(ctx, "/servers/detail", after(marker, query), &page); err != nil {
		return nil, "", err
	}
	if page.Servers == nil || slices.ContainsFunc(page.Servers, func(s server) bool { return !isUUID(s.ID) }) {
		return nil, "", malformed("list of servers with their IDs")
	}
	if len(page.Servers) == 0 {
		return nil, "", nil
	}
	// A new server is briefly in two of Nova's databases. Nova drops one copy from a full page, and then takes that page for the last.
	last := page.Servers[len(page.Servers)-1].ID
	if page.Links.hasNext() || (last != marker && slices.ContainsFunc(page.Servers, server.isBuilding)) {
		next = last
	}
	return page.Servers, next, nil
}

func fetchServer(ctx context.Context, id string) (server, error) {
	var reply struct{ Server server }
	err := readNova(ctx, "/servers/"+id, nil, &reply)
	if err == nil && reply.Server.ID != id {
		err = malformed("server " + id)
	}
	return reply.Server, err
}

// fetchOwn reads a server, and makes sure that it is still the machine that the host means.
func (p *plugin) fetchOwn(ctx context.Context, ref sdk.InstanceRef) (server, error) {
	id, ok := serverID(ref.ID)
	if !ok {
		return server{}, sdk.Errorf(sdk.Misconfigured, "%q is not an OpenStack server", ref.ID)
	}
	s, err := fetchServer(ctx, id)
	switch {
	case err != nil || (s.isGoing() && !s.isBeingDeleted()):
		return s, err
	case !slices.Contains(s.Tags, p.clusterTag) || s.pool() == "" || s.pool() != ref.Group:
		return s, &sdk.Error{
			Kind: sdk.Misconfigured, Message: fmt.Sprintf("server %s is left alone: its tags no longer put it in pool %q of this cluster", id, ref.Group),
			Fix: fmt.Sprintf("If it does belong there, give it the tags %s and %s.", p.clusterTag, poolTagPrefix+ref.Group),
		}
	case ref.Name != "" && s.Name != ref.Name:
		return s, &sdk.Error{
			Kind: sdk.Misconfigured, Message: fmt.Sprintf("server %s is left alone: its name is now %q, not %q", id, s.Name, ref.Name),
			Fix: "If it is the same machine, give it its name back.",
		}
	}
	return s, nil
}

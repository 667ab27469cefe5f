package hetznersim

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"
)

// maxActionIDs is the most that GET /actions takes. That route has no pages.
const maxActionIDs = 25

type action struct {
	schema.Action
	server *Server
	due    time.Time
	fault  *ActionFault
}

// begin queues an action behind those that the server already has.
func (c *Cloud) begin(server *Server, command string) schema.Action {
	takes := c.options.ActionTime
	if command == "create_server" {
		takes = c.options.CreateTime
	}
	start := c.now()
	if queued := c.queued(server); len(queued) > 0 {
		start = queued[len(queued)-1].due
	}
	a := &action{server: server, due: start.Add(takes), fault: c.takeActionFault(command), Action: schema.Action{
		ID: c.newID(), Command: command, Status: "running", Started: c.now(),
		Resources: []schema.ActionResourceReference{{ID: server.ID, Type: "server"}},
	}}
	c.actions = append(c.actions, a)
	c.pending = append(c.pending, a)
	slices.SortStableFunc(c.pending, func(a, b *action) int { return a.due.Compare(b.due) })
	c.showProgress(server)
	return a.Action
}

func (c *Cloud) queued(server *Server) []*action {
	return filter(c.pending, func(a *action) bool { return a.server == server })
}

// showProgress gives the server the status of the action that is under way.
func (c *Cloud) showProgress(server *Server) {
	if queued := c.queued(server); len(queued) > 0 {
		during := map[string]string{"create_server": "initializing", "start_server": "starting", "delete_server": "deleting"}
		server.Status = cmp.Or(during[queued[0].Command], server.Status)
	}
}

func (c *Cloud) completeActions() {
	for len(c.pending) > 0 && !c.pending[0].due.After(c.now()) {
		a := c.pending[0]
		if a.fault != nil {
			c.fail(a)
		} else {
			c.succeed(a)
		}
		c.showProgress(a.server)
	}
}

func (c *Cloud) end(a *action, failure *schema.ActionError) {
	c.pending = without(c.pending, a)
	a.Status, a.Progress, a.Finished, a.Error = "success", 100, &a.due, failure
	if failure != nil {
		a.Status = "error"
	}
}

func (c *Cloud) succeed(a *action) {
	c.end(a, nil)
	switch server := a.server; a.Command {
	case "create_server":
		server.Status = "off"
	case "start_server":
		server.Status = "running"
	case "attach_to_network":
		server.Networks, server.attaching = append(server.Networks, server.attaching[0]), server.attaching[1:]
	case "delete_server":
		c.servers = without(c.servers, server)
	}
}

func (c *Cloud) fail(a *action) {
	c.end(a, &schema.ActionError{Code: cmp.Or(a.fault.Code, "action_failed"), Message: cmp.Or(a.fault.Message, "Action failed")})
	c.cancelActions(a.server)
	a.server.Status = "off"
	if a.fault.Vanish {
		c.servers = without(c.servers, a.server)
	}
}

func (c *Cloud) cancelActions(server *Server) {
	for _, a := range c.queued(server) {
		c.end(a, &schema.ActionError{Code: "canceled", Message: "canceled"})
	}
	server.attaching = nil
}

func (a *action) render() schema.Action { return a.Action }

func (c *Cloud) listActions(r *http.Request) reply {
	ids := r.URL.Query()["id"]
	if len(ids) == 0 || len(ids) > maxActionIDs {
		return invalid("id", fmt.Sprintf("must be given 1 to %d times", maxActionIDs))
	}
	found := []schema.Action{}
	for _, a := range c.actions {
		if slices.Contains(ids, strconv.FormatInt(a.ID, 10)) {
			found = append(found, a.Action)
		}
	}
	return reply{http.StatusOK, envelope{"actions": found}}
}

func (c *Cloud) getAction(r *http.Request) reply {
	if a, ok := find(c.actions, func(a *action) bool { return a.ID == pathID(r) }); ok {
		return reply{http.StatusOK, schema.ActionGetResponse{Action: a.Action}}
	}
	return notFound("action")
}

func (c *Cloud) listServerActions(r *http.Request, server *Server) reply {
	return page(r, "actions", filter(c.actions, func(a *action) bool {
		return a.server == server && wanted(r, "status", a.Status)
	}), (*action).render)
}

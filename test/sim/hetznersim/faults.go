package hetznersim

import (
	"slices"
	"time"
)

// Fault disturbs requests. The first one injected that matches a request applies to it.
type Fault struct {
	// Route is a method and pattern, such as "POST /servers" or "GET /servers/{id}". Empty matches all.
	Route string
	// Skip lets this many matching requests pass first.
	Skip int
	// Times is how many requests it hits; zero means all until it is removed.
	Times int

	// Status, if set, is answered with Code (by default server_error) and Message.
	Status        int
	Code, Message string
	// AfterEffect carries the request out before answering Status, like a gateway that timed out.
	AfterEffect bool
	// LoseReply carries the request out and then breaks the connection.
	LoseReply bool
	// Latency is slept, on the real clock, before the request is carried out.
	Latency time.Duration
	// Before runs when the request has been counted. It may block, and may call the Cloud's methods.
	Before func()
}

// ActionFault makes actions that start from now on end in an error.
type ActionFault struct {
	// Command is create_server, start_server, attach_to_network or delete_server.
	Command       string
	Code, Message string
	// Vanish removes the server when the action fails. Otherwise it lingers.
	Vanish bool
	// Times is how many actions it hits; zero means all until it is removed.
	Times int
}

// Inject adds a fault and returns the function that removes it.
func (c *Cloud) Inject(fault Fault) (remove func()) { return enlist(c, &c.faults, &fault) }

// FailActions adds a fault and returns the function that removes it.
func (c *Cloud) FailActions(fault ActionFault) (remove func()) {
	return enlist(c, &c.actionFaults, &fault)
}

// SetSoldOut makes creates of a type in a location fail, whatever the catalogue says.
func (c *Cloud) SetSoldOut(serverType, location string, soldOut bool) {
	defer c.lock()()
	c.soldOut[[2]string{serverType, location}] = soldOut
}

// SetQuota limits the number of servers. A negative one lifts the limit.
func (c *Cloud) SetQuota(servers int) {
	defer c.lock()()
	c.quota = servers
}

// SetRemaining sets what is left of the rate limit, as if other clients had used the rest.
func (c *Cloud) SetRemaining(requests int) {
	defer c.lock()()
	c.allowance, c.refilled = float64(requests), c.now()
}

func enlist[T any](c *Cloud, list *[]*T, entry *T) (remove func()) {
	defer c.lock()()
	*list = append(*list, entry)
	return func() {
		defer c.lock()()
		*list = without(*list, entry)
	}
}

func without[T any](list []*T, entry *T) []*T {
	return slices.DeleteFunc(list, func(other *T) bool { return other == entry })
}

func (c *Cloud) takeFault(route string) Fault {
	for _, fault := range c.faults {
		if fault.Route != "" && fault.Route != route {
			continue
		}
		if fault.Skip > 0 {
			fault.Skip--
			continue
		}
		fault.Times--
		if fault.Times == 0 {
			c.faults = without(c.faults, fault)
		}
		return *fault
	}
	return Fault{}
}

func (c *Cloud) takeActionFault(command string) *ActionFault {
	for _, fault := range c.actionFaults {
		if fault.Command == command {
			fault.Times--
			if fault.Times == 0 {
				c.actionFaults = without(c.actionFaults, fault)
			}
			return fault
		}
	}
	return nil
}

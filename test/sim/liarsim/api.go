package liarsim

import (
	"encoding/json"
	"net/http"
	"slices"
	"strconv"
	"strings"
)

// ServeHTTP serves GET and POST on /machines, and GET and DELETE on /machines/ID.
func (c *Cloud) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var status int
	var body any
	id, single := strings.CutPrefix(r.URL.Path, "/machines/")
	switch {
	case single && r.Method == http.MethodDelete:
		status = c.delete(id)
	case single:
		status, body = c.get(id)
	case r.Method == http.MethodPost:
		status, body = c.create(r)
	default:
		status, body = http.StatusOK, c.list(r.URL.Query().Get("group"))
	}
	w.WriteHeader(status)
	if body != nil {
		_ = json.NewEncoder(w).Encode(body) // The client may have been killed.
	}
}

// list returns every machine for an empty group.
func (c *Cloud) list(group string) []Machine {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.requests.Lists++
	if c.faults.EmptyListings > 0 {
		c.faults.EmptyListings--
		return []Machine{}
	}
	return slices.DeleteFunc(slices.Clone(c.machines), func(m Machine) bool {
		return m.State == Starting || (group != "" && m.Group != group && !c.faults.IgnoreFilter)
	})
}

func (c *Cloud) indexLocked(id string) int {
	return slices.IndexFunc(c.machines, func(m Machine) bool { return strconv.Itoa(m.ID) == id })
}

func (c *Cloud) get(id string) (status int, body any) {
	c.mu.Lock()
	defer c.mu.Unlock()
	at := c.indexLocked(id)
	if at < 0 {
		return http.StatusNotFound, nil
	}
	return http.StatusOK, c.machines[at]
}

// create takes the name as its idempotency key.
func (c *Cloud) create(r *http.Request) (status int, body any) {
	var order Machine
	if err := json.NewDecoder(r.Body).Decode(&order); err != nil {
		return http.StatusBadRequest, err.Error()
	}
	faults := c.admitCreate()
	if faults.CreateStatus != 0 {
		return faults.CreateStatus, nil
	}
	if faults.HoldCreates != nil {
		select {
		case <-faults.HoldCreates:
		case <-r.Context().Done():
		}
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	for _, m := range c.machines {
		if m.Name == order.Name || faults.SameID {
			return http.StatusOK, m
		}
	}
	order.State = Running
	if c.faults.SlowCreates {
		order.State = Starting
	}
	return http.StatusCreated, c.addLocked(order)
}

func (c *Cloud) admitCreate() Faults {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.requests.Creates++
	return c.faults
}

func (c *Cloud) delete(id string) (status int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.requests.Deletes++
	at := c.indexLocked(id)
	switch {
	case c.faults.DeleteStatus != 0:
		return c.faults.DeleteStatus
	case at < 0:
		return http.StatusNotFound
	case c.faults.SlowDeletes:
		c.machines[at].State = Stopped
		return http.StatusAccepted
	}
	c.machines = slices.Delete(c.machines, at, at+1)
	return http.StatusNoContent
}

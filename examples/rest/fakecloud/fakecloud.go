// Package fakecloud is a toy REST API for machines. Make it answer as the real one does.
package fakecloud

import (
	"encoding/json"
	"net/http"
	"slices"
	"strconv"
	"sync"
)

type machine struct {
	ID      int    `json:"id"`
	Name    string `json:"name"`
	Cluster string `json:"cluster"`
	Group   string `json:"group"`
	Status  string `json:"status"`
}

type cloud struct {
	inSteps bool

	mu       sync.Mutex
	machines []*machine
	lastID   int
}

// New returns a cloud without machines.
func New() http.Handler { return (&cloud{}).handler() }

// NewInSteps returns one that makes its machines switched off, and deletes only those that are.
func NewInSteps() http.Handler { return (&cloud{inSteps: true}).handler() }

func (c *cloud) handler() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /machines", c.list)
	mux.HandleFunc("POST /machines", c.create)
	mux.HandleFunc("GET /machines/{id}", c.withMachine(get))
	mux.HandleFunc("POST /machines/{id}/start", c.withMachine(start))
	mux.HandleFunc("POST /machines/{id}/stop", c.withMachine(stop))
	mux.HandleFunc("DELETE /machines/{id}", c.withMachine(c.delete))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		c.mu.Lock()
		defer c.mu.Unlock()
		mux.ServeHTTP(w, r)
	})
}

func (c *cloud) withMachine(handle func(http.ResponseWriter, *machine)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		at := slices.IndexFunc(c.machines, func(m *machine) bool { return strconv.Itoa(m.ID) == r.PathValue("id") })
		if at < 0 {
			http.Error(w, "no such machine", http.StatusNotFound)
			return
		}
		handle(w, c.machines[at])
	}
}

// read returns the machine as it is. A start or a stop lasts until it has been read once.
func (m *machine) read() machine {
	now := *m
	switch m.Status {
	case "starting":
		m.Status = "running"
	case "stopping":
		m.Status = "stopped"
	}
	return now
}

func (m *machine) isOff() bool { return m.Status == "new" || m.Status == "stopped" }

// list takes an optional ?name=.
func (c *cloud) list(w http.ResponseWriter, r *http.Request) {
	found := []machine{}
	for _, m := range c.machines {
		if name := r.URL.Query().Get("name"); name == "" || name == m.Name {
			found = append(found, m.read())
		}
	}
	_ = json.NewEncoder(w).Encode(found)
}

// create lets two machines have the same name, as many clouds do.
func (c *cloud) create(w http.ResponseWriter, r *http.Request) {
	m := &machine{}
	if err := json.NewDecoder(r.Body).Decode(m); err != nil || m.Name == "" {
		http.Error(w, "a machine needs a name", http.StatusBadRequest)
		return
	}
	c.lastID++
	m.ID, m.Status = c.lastID, "starting"
	if c.inSteps {
		m.Status = "new"
	}
	c.machines = append(c.machines, m)
	w.WriteHeader(http.StatusCreated)
	_ = json.NewEncoder(w).Encode(m)
}

func get(w http.ResponseWriter, m *machine) { _ = json.NewEncoder(w).Encode(m.read()) }

// start runs no user data: nothing boots here.
func start(w http.ResponseWriter, m *machine) {
	if !m.isOff() {
		http.Error(w, "the machine is on already", http.StatusConflict)
		return
	}
	m.Status = "starting"
	_ = json.NewEncoder(w).Encode(m)
}

func stop(w http.ResponseWriter, m *machine) {
	if m.isOff() || m.Status == "stopping" {
		http.Error(w, "the machine is not running", http.StatusConflict)
		return
	}
	m.Status = "stopping"
	_ = json.NewEncoder(w).Encode(m)
}

func (c *cloud) delete(w http.ResponseWriter, m *machine) {
	if c.inSteps && !m.isOff() {
		http.Error(w, "stop the machine first", http.StatusConflict)
		return
	}
	c.machines = slices.DeleteFunc(c.machines, func(other *machine) bool { return other == m })
	w.WriteHeader(http.StatusNoContent)
}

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
	mu       sync.Mutex
	machines []*machine
	lastID   int
}

// New returns a cloud without machines.
func New() http.Handler {
	c, mux := &cloud{}, http.NewServeMux()
	mux.HandleFunc("GET /machines", c.list)
	mux.HandleFunc("POST /machines", c.create)
	mux.HandleFunc("DELETE /machines/{id}", c.delete)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		c.mu.Lock()
		defer c.mu.Unlock()
		mux.ServeHTTP(w, r)
	})
}

// list takes an optional ?name=. A machine is starting until it has been listed once.
func (c *cloud) list(w http.ResponseWriter, r *http.Request) {
	found := []machine{}
	for _, m := range c.machines {
		if name := r.URL.Query().Get("name"); name == "" || name == m.Name {
			found = append(found, *m)
			m.Status = "running"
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
	c.machines = append(c.machines, m)
	w.WriteHeader(http.StatusCreated)
	_ = json.NewEncoder(w).Encode(m)
}

func (c *cloud) delete(w http.ResponseWriter, r *http.Request) {
	at := slices.IndexFunc(c.machines, func(m *machine) bool { return strconv.Itoa(m.ID) == r.PathValue("id") })
	if at < 0 {
		http.Error(w, "no such machine", http.StatusNotFound)
		return
	}
	c.machines = slices.Delete(c.machines, at, at+1)
	w.WriteHeader(http.StatusNoContent)
}

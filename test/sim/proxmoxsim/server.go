package proxmoxsim

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"

	"github.com/motley/motley/sdk/abi"
)

// apiError is an exception of Proxmox's. Any other error is a plain die, which is a 500.
type apiError struct {
	status     int
	message    string
	parameters map[string]string
}

func (e *apiError) Error() string { return e.message }

func badParameter(name, message string) error {
	return &apiError{http.StatusBadRequest, "Parameter verification failed.", map[string]string{name: message}}
}

func forbidden(vmid int, privilege string) error {
	return &apiError{status: http.StatusForbidden, message: fmt.Sprintf("Permission check failed (/vms/%d, %s)", vmid, privilege)}
}

// request has the parameters of the query and the body together.
type request struct {
	host, upid string
	vmid       int
	params     map[string]string
}

func (c *Cluster) route() {
	const vm = "/nodes/{node}/qemu/{vmid}"
	c.mux = http.NewServeMux()
	for route, handle := range map[string]func(request) (any, error){
		"GET /cluster/resources":                c.resourcesLocked,
		"GET /cluster/status":                   c.clusterStatusLocked,
		"GET /cluster/nextid":                   c.nextIDLocked,
		"GET /nodes/{node}/tasks":               c.activeTasksLocked,
		"GET /nodes/{node}/tasks/{upid}/status": c.taskStatusLocked,
		"GET /nodes/{node}/tasks/{upid}/log":    c.taskLogLocked,
		"GET " + vm + "/config":                 c.configLocked,
		"PUT " + vm + "/config":                 c.updateLocked,
		"GET " + vm + "/status/current":         c.statusLocked,
		"POST " + vm + "/clone":                 c.cloneLocked,
		"POST " + vm + "/status/start":          c.startLocked,
		"POST " + vm + "/status/stop":           c.stopLocked,
		"DELETE " + vm:                          c.destroyLocked,
		"/":                                     func(request) (any, error) { return nil, errNotImplemented },
	} {
		handler := func(w http.ResponseWriter, r *http.Request) {
			data, err := c.serve(route, handle, r)
			c.reply(w, data, err)
		}
		c.mux.HandleFunc(route, handler)
		if route != "/" {
			c.mux.HandleFunc(strings.Replace(route, " ", " /api2/json", 1), handler)
		}
	}
}

// ServeHTTP takes a request to grant://api, from package sdktest, to have had the token attached.
func (c *Cluster) ServeHTTP(w http.ResponseWriter, r *http.Request) { c.mux.ServeHTTP(w, r) }

func (c *Cluster) serve(route string, handle func(request) (any, error), r *http.Request) (any, error) {
	params, err := parameters(r)
	req := request{host: r.PathValue("node"), upid: r.PathValue("upid"), params: params}
	req.vmid, _ = strconv.Atoi(r.PathValue("vmid")) // No machine has the ID 0.

	c.mu.Lock()
	defer c.mu.Unlock()
	c.counts[""]++
	c.counts[route]++
	c.tickLocked()
	switch {
	case c.down:
		return nil, &apiError{status: http.StatusServiceUnavailable, message: "Service Unavailable"}
	case r.URL.Scheme != "grant" && r.Header.Get("Authorization") != "PVEAPIToken="+Token:
		return nil, &apiError{status: http.StatusUnauthorized, message: "invalid token value!"}
	case err != nil:
		return nil, err
	case c.hidden[req.vmid]:
		return nil, forbidden(req.vmid, "VM.Audit")
	case req.host != "" && c.hosts[req.host] == nil:
		return nil, fmt.Errorf("hostname lookup '%s' failed", req.host)
	case req.host != "" && c.hosts[req.host].offline:
		return nil, &apiError{status: 595, message: "No route to host"}
	}
	if err := c.refusalLocked(route); err != nil {
		return nil, err
	}
	return handle(req)
}

func parameters(r *http.Request) (map[string]string, error) {
	if r.Method == http.MethodDelete && r.ContentLength > 0 {
		return nil, &apiError{status: http.StatusNotImplemented, message: "Unexpected content for method 'DELETE'"}
	}
	if err := r.ParseForm(); err != nil {
		return nil, err
	}
	params := map[string]string{}
	for name := range r.Form {
		params[name] = r.Form.Get(name)
	}
	if !strings.HasPrefix(r.Header.Get("Content-Type"), "application/json") {
		return params, nil
	}
	var fields map[string]json.RawMessage
	if err := json.NewDecoder(r.Body).Decode(&fields); err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	for name, raw := range fields {
		text := string(raw)
		_ = json.Unmarshal(raw, &text) // A number stays as it is written.
		params[name] = text
	}
	return params, nil
}

func (c *Cluster) reply(w http.ResponseWriter, data any, err error) {
	const contentType = "application/json;charset=UTF-8"
	w.Header().Set("Content-Type", contentType)
	reply := struct {
		Data    any               `json:"data"`
		Message string            `json:"message,omitempty"`
		Errors  map[string]string `json:"errors,omitempty"`
	}{Data: data}
	if err == nil {
		_ = json.NewEncoder(w).Encode(reply)
		return
	}
	refusal := &apiError{status: http.StatusInternalServerError, message: err.Error()}
	errors.As(err, &refusal)
	reply.Data, reply.Errors = nil, refusal.parameters
	if !c.opts.Legacy {
		reply.Message = refusal.message + "\n"
	}
	var body bytes.Buffer
	_ = json.NewEncoder(&body).Encode(reply)

	// Package http cannot write a status text of one's own.
	conn, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		w.Header().Set(abi.StatusTextHeader, refusal.message)
		w.WriteHeader(refusal.status)
		_, _ = body.WriteTo(w)
		return
	}
	defer conn.Close()
	fmt.Fprintf(conn, "HTTP/1.1 %d %s\r\nContent-Type: %s\r\nContent-Length: %d\r\nConnection: close\r\n\r\n%s", refusal.status, refusal.message, contentType, body.Len(), &body)
}

var errNotImplemented = &apiError{status: http.StatusNotImplemented, message: "Method not implemented"}

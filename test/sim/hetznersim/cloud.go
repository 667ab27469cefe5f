// Package hetznersim is a stateful stand-in for one Hetzner Cloud project.
//
// A Cloud is an http.Handler that serves the API under /v1. A new one sells the server types
// cx23, cx33, cx43, cpx22, cpx32, ccx13, cax11 and cax21 in fsn1, nbg1 and hel1, lists cx22 as
// retired, and has the images ubuntu-20.04, ubuntu-24.04 and debian-12 for both architectures.
package hetznersim

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"
)

// Options sets up a Cloud. The zero value works.
type Options struct {
	// Token is the bearer token to demand. Empty lets every request in.
	Token string
	// Now is the clock that completes actions and refills the rate limit. It defaults to time.Now.
	Now func() time.Time
	// CreateTime is how long create_server takes, and ActionTime any other action.
	// With zero, an action is running in the reply that starts it and done by the next request.
	CreateTime, ActionTime time.Duration
	// RateLimit is the requests allowed in an hour, by default 3600.
	RateLimit int
	// FirstID is the ID of the first server, by default 1001. It keeps two projects apart.
	FirstID int64
}

// Cloud is one project. Its methods are safe for concurrent use.
type Cloud struct {
	options Options
	mux     *http.ServeMux

	mu           sync.Mutex
	nextServerID int64
	lastID       int64
	servers      []*Server // By ID.
	actions      []*action // By ID.
	pending      []*action // By due time.
	types        []model
	images       []schema.Image
	networks     []schema.Network
	firewalls    []schema.Firewall
	sshKeys      []schema.SSHKey
	placements   []schema.PlacementGroup

	faults       []*Fault
	actionFaults []*ActionFault
	soldOut      map[[2]string]bool
	quota        int
	arrived      map[string]int // By route, and in all under "".
	allowance    float64
	refilled     time.Time
}

// New returns a project without servers.
func New(options Options) *Cloud {
	if options.Now == nil {
		options.Now = time.Now
	}
	options.RateLimit = cmp.Or(options.RateLimit, 3600)
	c := &Cloud{
		options:      options,
		mux:          http.NewServeMux(),
		nextServerID: cmp.Or(options.FirstID, 1001),
		lastID:       5_000_000_000, // Real IDs outgrow 32 bits.
		soldOut:      map[[2]string]bool{},
		quota:        -1,
		arrived:      map[string]int{},
		allowance:    float64(options.RateLimit),
		refilled:     options.Now(),
	}
	c.stock()
	for route, handle := range map[string]handler{
		"GET /servers":              c.listServers,
		"POST /servers":             c.createServer,
		"GET /servers/{id}":         c.onServer(c.getServer),
		"DELETE /servers/{id}":      c.onServer(c.deleteServer),
		"GET /servers/{id}/actions": c.onServer(c.listServerActions),

		"POST /servers/{id}/actions/poweron":           c.onServer(c.powerOn),
		"POST /servers/{id}/actions/attach_to_network": c.onServer(c.attachServer),

		"GET /actions":      c.listActions,
		"GET /actions/{id}": c.getAction,
		"GET /images":       c.listImages,
		"GET /images/{id}":  c.getImage,
		"GET /datacenters": func(*http.Request) reply {
			return failure(http.StatusGone, "deprecated_api_endpoint", "API functionality was removed")
		},
	} {
		c.route(route, handle)
	}
	c.routeResources()
	c.mux.Handle("/", c.serve("unknown", func(*http.Request) reply { return notFound("route") }))
	return c
}

// ServeHTTP answers the API below /v1.
func (c *Cloud) ServeHTTP(w http.ResponseWriter, r *http.Request) { c.mux.ServeHTTP(w, r) }

// SetToken changes the bearer token that the project demands.
func (c *Cloud) SetToken(token string) {
	defer c.lock()()
	c.options.Token = token
}

// Count returns how many requests have arrived, refused ones included, for a route
// such as "DELETE /servers/{id}", or for any if it is empty.
func (c *Cloud) Count(route string) int {
	defer c.lock()()
	return c.arrived[route]
}

// lock also brings the state up to the clock.
func (c *Cloud) lock() (unlock func()) {
	c.mu.Lock()
	c.completeActions()
	return c.mu.Unlock
}

func (c *Cloud) now() time.Time { return c.options.Now().UTC() }

func (c *Cloud) newID() int64 {
	c.lastID++
	return c.lastID
}

type handler func(*http.Request) reply

type reply struct {
	status int
	body   any
}

func failure(status int, code, format string, args ...any) reply {
	return reply{status, schema.ErrorResponse{Error: schema.Error{Code: code, Message: fmt.Sprintf(format, args...)}}}
}

func notFound(what string) reply {
	return failure(http.StatusNotFound, "not_found", "%s not found", what)
}

func invalid(field, message string) reply {
	return reply{http.StatusUnprocessableEntity, schema.ErrorResponse{Error: schema.Error{
		Code:       "invalid_input",
		Message:    fmt.Sprintf("invalid input in field '%s'", field),
		DetailsRaw: fmt.Appendf(nil, `{"fields":[{"name":%q,"messages":[%q]}]}`, field, message),
	}}}
}

func (c *Cloud) route(route string, handle handler) {
	c.mux.Handle(strings.Replace(route, " ", " /v1", 1), c.serve(route, handle))
}

func (c *Cloud) serve(route string, handle handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		fault := c.arrive(route)
		time.Sleep(fault.Latency)
		if fault.Before != nil {
			fault.Before()
		}
		if fault.LoseReply {
			c.answer(httptest.NewRecorder(), r, fault, handle)
			panic(http.ErrAbortHandler)
		}
		c.answer(w, r, fault, handle)
	}
}

func (c *Cloud) arrive(route string) Fault {
	defer c.lock()()
	c.arrived[route]++
	c.arrived[""]++
	return c.takeFault(route)
}

func (c *Cloud) answer(w http.ResponseWriter, r *http.Request, fault Fault, handle handler) {
	unlock := c.lock()
	var res reply
	switch {
	case c.options.Token != "" && r.Header.Get("Authorization") != "Bearer "+c.options.Token:
		res = failure(http.StatusUnauthorized, "unauthorized", "unable to authenticate")
	case !c.spend(w.Header()):
		res = failure(http.StatusTooManyRequests, "rate_limit_exceeded", "limit of %d requests per hour reached", c.options.RateLimit)
	case fault.Status == 0:
		res = handle(r)
	default:
		if fault.AfterEffect {
			handle(r)
		}
		res = failure(fault.Status, cmp.Or(fault.Code, "server_error"), "%s", cmp.Or(fault.Message, "injected fault"))
	}
	body, err := json.MarshalIndent(res.body, "", " ")
	unlock()
	if err != nil {
		panic(err)
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(res.status)
	_, _ = w.Write(body) // A client that hung up is no fault of the cloud.
}

// spend takes one request from the hourly allowance, which refills evenly.
func (c *Cloud) spend(header http.Header) bool {
	limit, now := float64(c.options.RateLimit), c.now()
	c.allowance = min(limit, c.allowance+max(0, now.Sub(c.refilled).Hours())*limit)
	c.refilled = now
	allowed := c.allowance >= 1
	if allowed {
		c.allowance--
	}
	full := now.Add(time.Duration((limit - c.allowance) / limit * float64(time.Hour)))
	header.Set("RateLimit-Limit", strconv.Itoa(c.options.RateLimit))
	header.Set("RateLimit-Remaining", strconv.Itoa(int(c.allowance)))
	header.Set("RateLimit-Reset", strconv.FormatInt(full.Unix(), 10))
	return allowed
}

// Package robotsim is a stand-in for the part of Hetzner's Robot webservice that reads servers.
package robotsim

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"time"
)

const (
	requestsPerHour = 200
	loginAttempts   = 3
	blockTime       = 10 * time.Minute
)

// Server is a dedicated server.
type Server struct {
	Number            int
	Name, Product, DC string
	// CancellationDate, such as "2027-03-31", marks it as cancelled.
	CancellationDate string
}

// Robot is one account, served as an http.Handler. Its methods are safe for concurrent use.
type Robot struct {
	user, password string
	now            func() time.Time
	mux            *http.ServeMux

	mu           sync.Mutex
	servers      []Server
	requests     []string
	served       []time.Time
	failedLogins int
	blockedUntil time.Time
	maintenance  bool
}

// New returns an account without servers. The clock drives its rate limit and its login block.
func New(user, password string, now func() time.Time) *Robot {
	r := &Robot{user: user, password: password, now: now, mux: http.NewServeMux()}
	r.mux.HandleFunc("GET /server", r.list)
	r.mux.HandleFunc("GET /server/{number}/cancellation", r.cancellation)
	r.mux.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) { refuse(w, http.StatusNotFound, "NOT_FOUND") })
	return r
}

// SetServers replaces the account's servers.
func (r *Robot) SetServers(servers ...Server) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.servers = slices.Clone(servers)
}

// SetMaintenance turns the answer 503 on or off.
func (r *Robot) SetMaintenance(on bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.maintenance = on
}

// Requests returns the method and path of every request that has arrived.
func (r *Robot) Requests() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.requests)
}

// ServeHTTP drops the connection for ten minutes after three failed logins, as a blocked address sees it.
func (r *Robot) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	r.mu.Lock()
	defer r.mu.Unlock()
	now := r.now()
	r.requests = append(r.requests, req.Method+" "+req.URL.Path)
	r.served = slices.DeleteFunc(r.served, func(at time.Time) bool { return now.Sub(at) >= time.Hour })
	switch user, password, _ := req.BasicAuth(); {
	case now.Before(r.blockedUntil):
		panic(http.ErrAbortHandler)
	case r.maintenance:
		refuse(w, http.StatusServiceUnavailable, "SERVICE_UNAVAILABLE")
	case user != r.user || password != r.password:
		r.failedLogins++
		if r.failedLogins%loginAttempts == 0 {
			r.blockedUntil = now.Add(blockTime)
		}
		refuse(w, http.StatusUnauthorized, "UNAUTHORIZED")
	case len(r.served) >= requestsPerHour:
		answer(w, http.StatusForbidden, "error", failure{
			Status: http.StatusForbidden, Code: "RATE_LIMIT_EXCEEDED", Message: "Rate limit exceeded", MaxRequest: requestsPerHour, Interval: 3600,
		})
	default:
		r.served = append(r.served, now)
		r.mux.ServeHTTP(w, req)
	}
}

type wireServer struct {
	Number    int      `json:"server_number"`
	Name      string   `json:"server_name"`
	IP        string   `json:"server_ip"`
	IPv6Net   string   `json:"server_ipv6_net"`
	Product   string   `json:"product"`
	DC        string   `json:"dc"`
	Status    string   `json:"status"`
	Cancelled bool     `json:"cancelled"`
	PaidUntil string   `json:"paid_until"`
	Subnet    []string `json:"subnet"`
}

func (r *Robot) list(w http.ResponseWriter, _ *http.Request) {
	if len(r.servers) == 0 {
		refuse(w, http.StatusNotFound, "SERVER_NOT_FOUND")
		return
	}
	var entries []map[string]wireServer
	for _, s := range r.servers {
		entries = append(entries, map[string]wireServer{"server": {
			Number: s.Number, Name: s.Name, Product: s.Product, DC: s.DC, Status: "ready", Cancelled: s.CancellationDate != "",
			IP: fmt.Sprintf("192.0.2.%d", byte(s.Number)), IPv6Net: "2001:db8::", PaidUntil: r.now().Format(time.DateOnly),
		}})
	}
	write(w, http.StatusOK, entries)
}

func (r *Robot) cancellation(w http.ResponseWriter, req *http.Request) {
	i := slices.IndexFunc(r.servers, func(s Server) bool { return strconv.Itoa(s.Number) == req.PathValue("number") })
	if i < 0 {
		refuse(w, http.StatusNotFound, "SERVER_NOT_FOUND")
		return
	}
	s := r.servers[i]
	reply := struct {
		Number    int     `json:"server_number"`
		Cancelled bool    `json:"cancelled"`
		Date      *string `json:"cancellation_date"`
	}{Number: s.Number}
	if s.CancellationDate != "" {
		reply.Cancelled, reply.Date = true, &s.CancellationDate
	}
	answer(w, http.StatusOK, "cancellation", reply)
}

type failure struct {
	Status     int    `json:"status"`
	Code       string `json:"code"`
	Message    string `json:"message"`
	MaxRequest int    `json:"max_request,omitempty"`
	Interval   int    `json:"interval,omitempty"`
}

func refuse(w http.ResponseWriter, status int, code string) {
	answer(w, status, "error", failure{Status: status, Code: code, Message: http.StatusText(status)})
}

// answer wraps an object under its kind, as Robot does.
func answer[T any](w http.ResponseWriter, status int, kind string, object T) {
	write(w, status, map[string]T{kind: object})
}

func write(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // A client that hung up is no fault of the cloud.
}

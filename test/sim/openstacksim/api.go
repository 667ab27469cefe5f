package openstacksim

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"
)

const (
	token         = "gAAAAAB-a-simulated-token"
	versionHeader = "OpenStack-API-Version"
	novaRoot      = "/compute/v2.1"
)

// object is a part of a reply.
type object = map[string]any

// roots has each service's path, as the catalog gives it.
var roots = map[string]string{"compute": novaRoot, "image": "/image", "network": "/network"}

func (c *Cloud) route() {
	c.mux = http.NewServeMux()
	for route, handle := range map[string]func(*http.Request) (int, any){
		"POST /identity/v3/auth/tokens":             logIn,
		"GET " + novaRoot + "/flavors/detail":       c.listFlavorsLocked,
		"GET " + novaRoot + "/servers/detail":       c.listServersLocked,
		"GET " + novaRoot + "/servers/{id}":         c.showServerLocked,
		"POST " + novaRoot + "/servers":             c.createServerLocked,
		"DELETE " + novaRoot + "/servers/{id}":      c.deleteServerLocked,
		"POST " + novaRoot + "/servers/{id}/action": c.lockServerLocked,
		"GET /image/v2/images":                      c.listImagesLocked,
		"GET /image/v2/images/{id}":                 c.showImageLocked,
		"GET /network/v2.0/networks":                c.listNetworksLocked,
	} {
		c.mux.HandleFunc(route, func(w http.ResponseWriter, r *http.Request) {
			c.mu.Lock()
			defer c.mu.Unlock()
			c.counts[route]++
			c.answerLocked(w, r, handle)
		})
	}
}

func (c *Cloud) answerLocked(w http.ResponseWriter, r *http.Request, handle func(*http.Request) (int, any)) {
	if strings.HasPrefix(r.URL.Path, "/identity/") {
		w.Header().Set("X-Subject-Token", token)
	} else if r.Header.Get("X-Auth-Token") != token {
		handle = func(*http.Request) (int, any) { return unauthorized() }
	}
	if c.IgnoresMicroversions {
		r.Header.Del(versionHeader)
	}
	if version := r.Header.Get(versionHeader); version != "" {
		w.Header().Set(versionHeader, version)
	}
	status, body := handle(r)
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	if body != nil {
		_ = json.NewEncoder(w).Encode(body)
	}
}

// ServeHTTP has Keystone below /identity.
func (c *Cloud) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	c.mu.Lock()
	intercept := c.intercept
	c.mu.Unlock()
	if intercept != nil {
		intercept(w, r, c.mux)
		return
	}
	c.mux.ServeHTTP(w, r)
}

// Grants stands in for the host under sdktest: it is logged in, and takes a request's host for the service.
func (c *Cloud) Grants() http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		r.URL.Path = roots[r.URL.Host] + r.URL.Path
		r.Header.Set("X-Auth-Token", token)
		c.ServeHTTP(w, r)
	})
}

func refuse(status int, format string, args ...any) (int, any) {
	name := map[int]string{400: "badRequest", 401: "error", 403: "forbidden", 404: "itemNotFound", 409: "conflictingRequest"}[status]
	return status, object{name: Fault{status, fmt.Sprintf(format, args...)}}
}

func unauthorized() (int, any) {
	return refuse(http.StatusUnauthorized, "The request you have made requires authentication.")
}

func logIn(r *http.Request) (int, any) {
	var request struct {
		Auth struct {
			Identity struct {
				Password struct {
					User struct{ Name, Password string }
				}
			}
			Scope struct{ Project struct{ Name string } }
		}
	}
	err := json.NewDecoder(r.Body).Decode(&request)
	if user := request.Auth.Identity.Password.User; err != nil || user.Name != Demo || user.Password != Demo || request.Auth.Scope.Project.Name != Demo {
		return unauthorized()
	}
	var catalog []object
	for service, root := range roots {
		endpoint := object{"interface": "public", "region": Region, "region_id": Region, "url": "http://" + r.Host + root}
		catalog = append(catalog, object{"type": service, "endpoints": []object{endpoint}})
	}
	return http.StatusCreated, object{"token": object{"expires_at": time.Now().Add(time.Hour).UTC().Format(time.RFC3339), "catalog": catalog}}
}

// page gives a full page a link even if nothing follows, as Nova does.
func page[Item any](r *http.Request, size int, key string, items []Item, id func(Item) string, view func(Item) any) (int, any) {
	query := r.URL.Query()
	if marker := query.Get("marker"); marker != "" {
		i := slices.IndexFunc(items, func(item Item) bool { return id(item) == marker })
		if i < 0 {
			return refuse(http.StatusBadRequest, "marker [%s] not found", marker)
		}
		items = items[i+1:]
	}
	views := []any{}
	for _, item := range items[:min(len(items), size)] {
		views = append(views, view(item))
	}
	reply := object{key: views}
	if len(views) == size {
		query.Set("marker", id(items[size-1]))
		reply[key+"_links"] = []object{{"rel": "next", "href": "http://" + r.Host + r.URL.Path + "?" + query.Encode()}}
	}
	return http.StatusOK, reply
}

func (c *Cloud) listFlavorsLocked(r *http.Request) (int, any) {
	return page(r, c.PageSize, "flavors", c.Flavors, func(f Flavor) string { return f.ID }, func(f Flavor) any { return f })
}

func matches(r *http.Request, key, value string) bool {
	return !r.URL.Query().Has(key) || r.URL.Query().Get(key) == value
}

func (c *Cloud) listImagesLocked(r *http.Request) (int, any) {
	name := r.URL.Query().Get("name")
	if operator, value, found := strings.Cut(name, ":"); found {
		if operator != "eq" {
			return http.StatusBadRequest, "Unable to filter by unknown operator '" + operator + "'."
		}
		name = value
	}
	return http.StatusOK, object{"images": slices.DeleteFunc(slices.Clone(c.Images), func(i Image) bool {
		return (name != "" && i.Name != name) || !matches(r, "status", i.Status)
	})}
}

func (c *Cloud) showImageLocked(r *http.Request) (int, any) {
	if i := slices.IndexFunc(c.Images, func(i Image) bool { return i.ID == r.PathValue("id") }); i >= 0 {
		return http.StatusOK, c.Images[i]
	}
	return http.StatusNotFound, "No image found with ID " + r.PathValue("id")
}

func (c *Cloud) listNetworksLocked(r *http.Request) (int, any) {
	return http.StatusOK, object{"networks": slices.DeleteFunc(slices.Clone(c.Networks), func(n Network) bool {
		return !matches(r, "name", n.Name) || !matches(r, "id", n.ID)
	})}
}

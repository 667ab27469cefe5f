package awssim

import (
	"cmp"
	"encoding/xml"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
)

// Request is a call that reached the simulator.
type Request struct {
	Action string
	// Source is where its credentials came from: static, web-identity, container,
	// the name given to AddKey, or empty if it had no good signature.
	Source string
}

type faults struct {
	down      bool
	pageSize  int
	denied    map[string]bool
	before    map[string]func()
	lose      map[string]bool
	throttled map[string]int
	// stale holds groups by name, and lagging instances by ID, as they are still shown.
	stale    map[string]groupXML
	lagging  map[string]Instance
	requests []Request
}

// SetDown makes every call answer 503.
func (c *Cloud) SetDown(down bool) { c.locked(func() { c.down = down }) }

// SetDenied takes away or gives back the permission for an action.
func (c *Cloud) SetDenied(action string, denied bool) { c.locked(func() { c.denied[action] = denied }) }

// Throttle refuses the next n calls of an action for their rate.
func (c *Cloud) Throttle(action string, n int) { c.locked(func() { c.throttled[action] = n }) }

// SetStale has reads go on showing the groups as they are now, or ends that. Changes still take effect.
func (c *Cloud) SetStale(stale bool) {
	c.locked(func() {
		c.stale = map[string]groupXML{}
		if stale {
			for _, group := range c.groups {
				c.stale[group.Name] = c.groupXML(group)
			}
		}
	})
}

// SetLifecycleLag has instances that are terminated from now on keep their lifecycle state in reads, or ends that.
func (c *Cloud) SetLifecycleLag(lag bool) {
	c.locked(func() {
		c.lagging = nil
		if lag {
			c.lagging = map[string]Instance{}
		}
	})
}

// SetPageSize cuts pages shorter than callers ask for, as AWS may.
func (c *Cloud) SetPageSize(size int) { c.locked(func() { c.pageSize = size }) }

// Before runs race once, just before the next call of action is carried out.
func (c *Cloud) Before(action string, race func()) { c.locked(func() { c.before[action] = race }) }

// LoseReply carries out the next call of action, and then breaks the connection.
func (c *Cloud) LoseReply(action string) { c.locked(func() { c.lose[action] = true }) }

// Requests returns the calls of the given actions, or all calls.
func (c *Cloud) Requests(actions ...string) (found []Request) {
	c.locked(func() {
		found = slices.DeleteFunc(slices.Clone(c.requests), func(r Request) bool {
			return len(actions) > 0 && !slices.Contains(actions, r.Action)
		})
	})
	return found
}

type failure struct {
	status        int
	code, message string
}

func invalid(code, format string, args ...any) *failure {
	return &failure{http.StatusBadRequest, code, fmt.Sprintf(format, args...)}
}

var throttling = map[string]*failure{
	"autoscaling": {http.StatusBadRequest, "Throttling", "Rate exceeded"},
	"ec2":         {http.StatusServiceUnavailable, "RequestLimitExceeded", "Request limit exceeded."},
	"eks":         {http.StatusTooManyRequests, "TooManyRequestsException", "Too Many Requests"},
}

type action func(*Cloud, url.Values) (any, *failure)

// services are told apart by API version, since they share one endpoint here.
var services = map[string]struct {
	name    string
	actions map[string]action
}{
	"2011-01-01": {"autoscaling", map[string]action{
		"DescribeAutoScalingGroups":           (*Cloud).describeGroups,
		"DescribeLaunchConfigurations":        (*Cloud).describeLaunchConfigurations,
		"DescribeScalingActivities":           (*Cloud).describeActivities,
		"SetDesiredCapacity":                  (*Cloud).setDesiredCapacity,
		"TerminateInstanceInAutoScalingGroup": (*Cloud).terminateInstance,
	}},
	"2016-11-15": {"ec2", map[string]action{
		"DescribeImages": (*Cloud).describeImages,
		"GetInstanceTypesFromInstanceRequirements": (*Cloud).matchInstanceTypes,
		"DescribeInstances":                        (*Cloud).describeInstances,
		"DescribeInstanceTypes":                    (*Cloud).describeInstanceTypes,
		"DescribeLaunchTemplateVersions":           (*Cloud).describeLaunchTemplateVersions,
	}},
	eksVersion: {"eks", map[string]action{
		"DescribeNodegroup": (*Cloud).describeNodeGroup,
	}},
	"2011-06-15": {"sts", map[string]action{
		"AssumeRoleWithWebIdentity": (*Cloud).assumeRoleWithWebIdentity,
	}},
}

// ServeHTTP answers signed API calls, and container credentials at [ContainerCredentialsPath].
func (c *Cloud) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.URL.Path == ContainerCredentialsPath {
		c.serveContainerCredentials(w, r)
		return
	}
	c.serve(w, r, c.verify)
}

// Unsigned returns a handler that asks for no signature, for plugins that run without the host.
func (c *Cloud) Unsigned() http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		c.serve(w, r, func(*http.Request, []byte, string) (string, *failure) { return "", nil })
	})
}

type verifier func(r *http.Request, body []byte, service string) (source string, _ *failure)

func (c *Cloud) serve(w http.ResponseWriter, r *http.Request, verify verifier) {
	body, readErr := io.ReadAll(r.Body)
	form, parseErr := url.ParseQuery(string(body))
	if err := cmp.Or(readErr, parseErr); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	if r.Method == http.MethodGet {
		form = eksCall(r.URL.Path)
	}
	name, service := form.Get("Action"), services[form.Get("Version")]

	var race func()
	c.locked(func() { race, c.before[name] = c.before[name], nil })
	if race != nil {
		race()
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	var source string
	var fault *failure
	if service.name != "sts" {
		source, fault = verify(r, body, service.name)
	}
	c.requests = append(c.requests, Request{Action: name, Source: source})
	var result any
	switch {
	case c.down:
		fault = &failure{http.StatusServiceUnavailable, "ServiceUnavailable", "The service is unavailable. Please try again shortly."}
	case fault != nil:
	case service.actions[name] == nil:
		fault = invalid("InvalidAction", "Could not find operation %s for version %s", name, form.Get("Version"))
	case c.throttled[name] > 0:
		c.throttled[name]--
		fault = throttling[service.name]
	case c.denied[name] && service.name == "ec2":
		fault = &failure{http.StatusForbidden, "UnauthorizedOperation", "You are not authorized to perform this operation."}
	case c.denied[name]:
		fault = &failure{http.StatusForbidden, "AccessDenied", "User is not authorized to perform this action"}
	default:
		result, fault = service.actions[name](c, form)
	}
	if c.lose[name] {
		c.lose[name] = false
		panic(http.ErrAbortHandler)
	}
	if service.name == "eks" {
		replyJSON(w, result, fault)
		return
	}
	c.reply(w, service.name, name, result, fault)
}

// reply writes EC2's envelope or the one that the other Query services share.
func (c *Cloud) reply(w http.ResponseWriter, service, action string, result any, fault *failure) {
	type problem struct{ Code, Message string }
	root, inner := action+"Response", action+"Result"
	w.Header().Set("Content-Type", "text/xml")
	switch {
	case fault != nil && service == "ec2":
		w.WriteHeader(fault.status)
		root, inner, result = "Response", "", struct {
			Error     problem `xml:"Errors>Error"`
			RequestID int
		}{problem{fault.code, fault.message}, len(c.requests)}
	case fault != nil:
		w.WriteHeader(fault.status)
		root, inner, result = "ErrorResponse", "Error", problem{fault.code, fault.message}
	case service == "ec2":
		inner = ""
	}
	start := xml.StartElement{Name: xml.Name{Space: "http://" + service + ".amazonaws.com/doc/", Local: root}}
	out := xml.NewEncoder(w)
	out.Indent("", "  ")
	// Only a caller that has hung up makes these fail.
	_, _ = io.WriteString(w, xml.Header)
	if inner == "" {
		_ = out.EncodeElement(result, start)
		return
	}
	_ = cmp.Or(out.EncodeToken(start), out.EncodeElement(result, xml.StartElement{Name: xml.Name{Local: inner}}), out.EncodeToken(start.End()), out.Close())
}

// list reads the parameters PREFIX.1, PREFIX.2 and so on.
func list(form url.Values, prefix string) (values []string) {
	for n := 1; form.Has(prefix + "." + strconv.Itoa(n)); n++ {
		values = append(values, form.Get(prefix+"."+strconv.Itoa(n)))
	}
	return values
}

// page cuts items to the page that NextToken and the size parameter ask for.
func page[T any](c *Cloud, items []T, form url.Values, sizeKey string, usual, most int) ([]T, string, *failure) {
	size, err := strconv.Atoi(cmp.Or(form.Get(sizeKey), strconv.Itoa(usual)))
	if err != nil || size < 1 || size > most {
		return nil, "", invalid("ValidationError", "%s must be from 1 to %d", sizeKey, most)
	}
	// Real tokens are base64, so this one also breaks if it is not escaped.
	const tokenFormat = "at+/%d=="
	start := 0
	if token := form.Get("NextToken"); token != "" {
		if _, err := fmt.Sscanf(token, tokenFormat, &start); err != nil || start < 0 || start > len(items) {
			return nil, "", invalid("InvalidNextToken", "The token %q is invalid", token)
		}
	}
	end := start + min(size, c.pageSize)
	if end >= len(items) {
		return items[start:], "", nil
	}
	return items[start:end], fmt.Sprintf(tokenFormat, end), nil
}

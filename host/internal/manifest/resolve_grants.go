package manifest

import (
	"cmp"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/motley/motley/host/internal/egress"
)

const mostGrants = 32

var (
	grantableMethods = []string{http.MethodGet, http.MethodHead, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete, http.MethodOptions}
	hostLabel        = regexp.MustCompile(`^[a-z0-9-]{1,63}$`)
)

func (r *resolver) grants(written []grant) {
	if len(written) > mostGrants {
		r.problem("http", "a manifest can have at most %d grants", mostGrants)
		return
	}
	for i, g := range written {
		r.spec.Grants = append(r.spec.Grants, r.grant(fmt.Sprintf("http[%d]", i), g))
	}
	// What the plugin can read, it can send through any of its grants.
	for _, secret := range slices.Compact(r.readable) {
		for i, g := range r.spec.Grants {
			if err := checkDestination(secret, g.URL); err != nil {
				r.problem(fmt.Sprintf("http[%d]", i), "%w", err)
			}
		}
	}
}

func (r *resolver) grant(where string, g grant) egress.Grant {
	out := egress.Grant{Name: strings.ToLower(g.Name), Paths: g.Paths, Budget: g.Budget, StopOnUnauthorized: g.StopOnUnauthorized}
	if out.Name != "" && !hostLabel.MatchString(out.Name) {
		r.problem(where+".name", "%.80q is not letters, digits and hyphens", g.Name)
	}
	for _, method := range g.Methods {
		out.Methods = append(out.Methods, strings.ToUpper(method))
		if !slices.Contains(grantableMethods, strings.ToUpper(method)) {
			r.problem(where+".methods", "%.40q is not one of %s", method, strings.Join(grantableMethods, ", "))
		}
	}
	if len(out.Methods) == 0 {
		out.Methods = []string{http.MethodGet}
	}
	if b := &out.Budget; b.PerHour < 0 || b.Burst < 0 || b.ReservePercent < 0 || b.ReservePercent > 90 {
		r.problem(where+".budget", "perHour and burst cannot be negative, and reservePercent is from 0 to 90")
	}
	out.Budget.Burst = burst(out.Budget)

	address := r.optionalText(where+".url", g.URL)
	out.CABundle = r.optionalText(where+".caBundle", g.CABundle)
	r.destination(where, g, address, &out)
	if r.credential(where, g, &out) && out.Name != "" && !slices.Contains(r.spec.Settings.Grants, out.Name) {
		r.spec.Settings.Grants = append(r.spec.Settings.Grants, out.Name)
	}
	return out
}

func burst(b egress.Budget) int { return cmp.Or(b.Burst, max(b.PerHour/10, 1)) }

func (r *resolver) optionalText(where string, v *value) string {
	if v == nil {
		return ""
	}
	f := r.readableValue(where, v)
	if f.secret != nil && !strings.HasSuffix(where, ".caBundle") {
		r.problem(where, "it is shown in status and Events, so it cannot come from a Secret")
		return ""
	}
	text := strings.TrimSpace(f.text)
	r.inputs = append(r.inputs, text)
	return text
}

func (r *resolver) destination(where string, g grant, address string, out *egress.Grant) {
	if address == "" && g.ownDestination() == "" {
		r.problem(where+".url", "it is not set")
	}
	out.Operator = r.operator
	if address == "" {
		return
	}
	var err error
	if out.URL, err = egress.ParsePrefix(address); err != nil {
		r.problem(where+".url", "%w", err)
		return
	}
	out.Operator = r.operator || slices.ContainsFunc(r.host.AllowedURLs, func(allowed *url.URL) bool { return egress.Below(out.URL, allowed) })
	if !out.Operator && (out.URL.Scheme == "http" || egress.IsLoopback(out.URL)) {
		r.problem(where+".url", "%s is plain HTTP or loopback, which only the operator can grant: start Motley with --allow-url %s", out.URL, out.URL)
	}
}

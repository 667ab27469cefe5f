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

const (
	mostGrants = 32
	mostURLs   = 16
)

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
			// Such a grant leads nowhere, or checks its endpoint when the catalog gives one.
			if g.URL == nil && (written[i].ownDestination() == "" || written[i].OpenStack != nil) {
				continue
			}
			if err := checkDestinations(secret, g.URLs()); err != nil {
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

	hasURL := r.destination(where, g, &out)
	r.resolveTrust(where, g, &out)
	usable := r.credential(where, g, &out)
	// A plugin that nobody has configured has neither.
	if waits := !usable && (g.URL != nil || g.URLs != nil); !hasURL && !waits && g.ownDestination() == "" {
		r.problem(where+".url", "it is not set")
	}
	if usable && out.Name != "" && !slices.Contains(r.spec.Settings.Grants, out.Name) {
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
	if f.secret != nil {
		r.problem(where, "it is shown in status and Events, so it cannot come from a Secret")
		return ""
	}
	text := strings.TrimSpace(f.text)
	r.inputs = append(r.inputs, text)
	return text
}

// destination reports whether the grant names a URL, valid or not.
func (r *resolver) destination(where string, g grant, out *egress.Grant) (hasURL bool) {
	if g.URL != nil && g.URLs != nil {
		r.problem(where, "a grant takes url or urls, not both")
	}
	var addresses []string
	key := where + ".url"
	if address := r.optionalText(key, g.URL); address != "" {
		addresses = []string{address}
	}
	for i := range g.URLs {
		key = where + ".urls"
		addresses = append(addresses, splitList(r.optionalText(key, &g.URLs[i]))...)
	}
	if len(addresses) > mostURLs {
		r.problem(key, "a grant can have at most %d", mostURLs)
		return true
	}
	out.Operator = r.operator
	for _, address := range addresses {
		r.addURL(key, address, out)
	}
	return len(addresses) > 0
}

func (r *resolver) addURL(where, address string, out *egress.Grant) {
	parsed, err := egress.ParsePrefix(address)
	if err != nil {
		r.problem(where, "%w", err)
		return
	}
	operator, err := r.host.allow(parsed, r.operator)
	switch {
	case err != nil:
		r.problem(where, "%w", err)
	case out.URL != nil && operator != out.Operator:
		r.problem(where, "either all of them or none must lie below --allow-url")
	}
	if out.URL == nil {
		out.URL, out.Operator = parsed, operator
	} else {
		out.Fallbacks = append(out.Fallbacks, parsed)
	}
}

// allow reports whether u counts as the operator's, and refuses one that must and does not.
func (h *Host) allow(u *url.URL, operatorManifest bool) (operator bool, err error) {
	operator = operatorManifest || slices.ContainsFunc(h.AllowedURLs, func(allowed *url.URL) bool { return egress.Below(u, allowed) })
	if !operator && (u.Scheme != "https" || egress.IsLoopback(u)) {
		return false, operatorOnly{fmt.Errorf("%s is plain HTTP or loopback, which only the operator can grant: start Motley with --allow-url %s", u, u)}
	}
	return operator, nil
}

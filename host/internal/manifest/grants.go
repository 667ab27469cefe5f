package manifest

import (
	"cmp"
	"errors"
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
	switch {
	case g.Kubernetes && (address != "" || len(g.Paths) == 0 || g.Name == ""):
		r.problem(where, "a kubernetes grant takes a name and paths, and no url")
	case address == "" && g.AWS != nil && g.Name == "":
		r.problem(where, "an aws grant without a url needs a name")
	case address == "" && g.AWS == nil && !g.Kubernetes:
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

// credential reports whether the grant can be used as things stand.
func (r *resolver) credential(where string, g grant, out *egress.Grant) (usable bool) {
	kinds := slices.DeleteFunc([]bool{g.Bearer != nil, g.Basic != nil, g.AWS != nil, g.Kubernetes}, func(set bool) bool { return !set })
	switch {
	case len(kinds) > 1:
		r.problem(where, "a grant takes one of bearer, basic, aws and kubernetes")
	case (g.AWS != nil || g.Kubernetes) && !r.operator:
		r.problem(where, "only a manifest in the --plugins directory can use the host's AWS or Kubernetes identity")
	case g.Bearer != nil:
		token, set := r.secret(where+".bearer", g.Bearer, out)
		out.Credential = egress.Bearer{Token: token}
		return set
	case g.Basic != nil:
		username, hasUsername := r.secret(where+".basic.username", &g.Basic.Username, out)
		password, hasPassword := r.secret(where+".basic.password", &g.Basic.Password, out)
		out.Credential = egress.Basic{Username: username, Password: password}
		return hasUsername && hasPassword
	case g.AWS != nil:
		region := r.optionalText(where+".aws.region", g.AWS.Region)
		if !hostLabel.MatchString(g.AWS.Service) || (region != "" && !hostLabel.MatchString(region)) {
			r.problem(where+".aws", "service and region are names such as autoscaling and eu-west-1")
		}
		out.Credential = &egress.AWS{Service: g.AWS.Service, Region: region}
	case g.Kubernetes && r.host.Cluster == nil:
		r.problem(where, "a kubernetes grant needs a cluster: pass --namespace or --kubeconfig")
	case g.Kubernetes:
		out.Credential = egress.Kubernetes{Config: r.host.Cluster}
	}
	return true
}

// secret looks a credential up again for every request, so that both a new
// value and a withdrawn opt-in take effect without a reload.
func (r *resolver) secret(where string, v *value, grant *egress.Grant) (_ egress.Secret, set bool) {
	host, plugin, operator := r.host, r.plugin, r.operator
	destination, ownCA := grant.URL, grant.CABundle != "" && !operator
	allowed := func(f found) error {
		switch {
		case f.secret == nil:
			return nil
		case ownCA:
			// With its own CA, whoever can intercept the connection could pose as the allowed URL.
			return errors.New("a ConfigMap's manifest cannot send a Secret under a caBundle of its own; move it to the --plugins directory")
		default:
			return checkDestination(f.secret.Secret, destination)
		}
	}
	f := r.lookUp(where, v)
	if err := allowed(f); err != nil && destination != nil {
		r.problem(where, "%w", err)
	}
	return func() (string, error) {
		f, err := v.find(host, plugin, operator)
		if err = cmp.Or(err, allowed(f)); err != nil {
			return "", err
		}
		if strings.TrimSpace(f.text) == "" {
			return "", fmt.Errorf("%s is not set", cmp.Or(v.origin(), where))
		}
		return f.text, nil
	}, strings.TrimSpace(f.text) != ""
}

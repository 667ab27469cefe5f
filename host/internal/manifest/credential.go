package manifest

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/motley/motley/host/internal/egress"
)

// credential reports whether the grant can be used as things stand.
func (r *resolver) credential(where string, g grant, out *egress.Grant) (usable bool) {
	written := g.credentials()
	if len(written) > 1 {
		r.problem(where, "a grant takes one of %s", credentialKeys)
		return false
	}
	usable = len(written) == 0 || written[0].resolve(r, where, out)
	if g.ClientCertificate == nil {
		return usable
	}
	if _, cluster := out.Credential.(egress.Kubernetes); cluster {
		r.problem(where, "a kubernetes grant takes no clientCertificate")
	}
	return g.ClientCertificate.resolve(r, where, out) && usable
}

func (r *resolver) mayUseHostIdentity(where, kind string) bool {
	if !r.operator {
		r.problem(where, "%w", operatorOnly{fmt.Errorf("only a manifest in the --plugins directory can use the host's %s identity", kind)})
	}
	return r.operator
}

// secret looks a credential up again for every request, so that both a new
// value and a withdrawn opt-in take effect without a reload.
func (r *resolver) secret(where string, v *value, grant *egress.Grant) (_ egress.Secret, set bool) {
	host, plugin, operator := r.host, r.plugin, r.operator
	destinations, trust := grant.URLs(), r.trust
	allowed := func(f found) error {
		if err := trust.check(f); err != nil || f.secret == nil {
			return err
		}
		return checkDestinations(f.secret.Secret, destinations)
	}
	f := r.lookUp(where, v)
	if err := allowed(f); err != nil {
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

package manifest

import "github.com/motley/motley/host/internal/egress"

type bearerCredential struct{ value }

func (c *bearerCredential) resolve(r *resolver, where string, out *egress.Grant) bool {
	token, set := r.secret(where+".bearer", &c.value, out)
	out.Credential = egress.Bearer{Token: token}
	return set
}

func (c *bearerCredential) describe() egress.Description {
	return egress.Description{Credential: "a token from " + c.value.describe()}
}

package manifest

import "github.com/motley/motley/host/internal/egress"

type certificateCredential struct {
	Certificate *value `json:"certificate"`
	Key         *value `json:"key"`
}

func (c *certificateCredential) resolve(r *resolver, where string, out *egress.Grant) bool {
	where += ".clientCertificate"
	if c.Certificate == nil || c.Key == nil {
		r.problem(where, "it takes a certificate and a key")
		return false
	}
	certificate, hasCertificate := r.secret(where+".certificate", c.Certificate, out)
	key, hasKey := r.secret(where+".key", c.Key, out)
	out.Certificate = &egress.ClientCertificate{Certificate: certificate, Key: key}
	return hasCertificate && hasKey
}

func (c *certificateCredential) describe() egress.Description {
	return egress.Description{Credential: "a client certificate from " + c.Certificate.describe() + " and its key from " + c.Key.describe()}
}

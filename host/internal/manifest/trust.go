package manifest

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/motley/motley/host/internal/egress"
)

// trust is how a ConfigMap's grant departs from the system's checks of a server. With a CA or a name of
// the manifest's choosing, whoever can intercept the connection could pose as a URL that a Secret allows.
type trust struct {
	caBundle     string
	caFromSecret bool
	serverName   string
}

func (r *resolver) resolveTrust(where string, g grant, out *egress.Grant) {
	var bundle found
	if g.CABundle != nil {
		bundle = r.lookUp(where+".caBundle", g.CABundle)
		r.size += len(bundle.text)
		if r.size > largestConfig {
			r.problem(where+".caBundle", "the manifest's references add up to more than %d MiB", largestConfig>>20)
			bundle = found{}
		}
		r.inputs = append(r.inputs, strings.TrimSpace(bundle.text))
	}
	if !bundle.standIn {
		out.CABundle = strings.TrimSpace(bundle.text)
	}
	out.ServerName = r.optionalText(where+".serverName", g.ServerName)
	r.trust = trust{}
	if !r.operator {
		r.trust = trust{caBundle: out.CABundle, caFromSecret: bundle.secret != nil, serverName: out.ServerName}
	}
}

// check refuses a value from a Secret that does not vouch for the CA and the server name.
func (t trust) check(f found) error {
	switch {
	case f.secret == nil && !f.standIn:
		return nil
	// Were such text compared with the Secret's, the verdict would confirm a guess at a password.
	case t.caBundle != "" && !t.caFromSecret:
		return errors.New("a ConfigMap's manifest cannot send a Secret under a caBundle of its own: put the certificate into that Secret, and write caBundle: {$secret: NAME/ca.crt}")
	case f.standIn:
		return nil
	case t.caBundle != "" && !f.secret.holds(t.caBundle):
		return fmt.Errorf("the Secret %s does not vouch for this caBundle: copy the certificate into it", f.secret.Name)
	case t.serverName != "" && !slices.ContainsFunc(annotationList(f.secret.Secret, serverNamesAnnotation), func(name string) bool { return strings.EqualFold(name, t.serverName) }):
		return fmt.Errorf("the Secret %s does not vouch for the server name %.80q: add it to its annotation %s", f.secret.Name, t.serverName, serverNamesAnnotation)
	}
	return nil
}

func (s *secretKey) holds(certificates string) bool {
	for _, data := range s.Data {
		text, err := decodeText(bytes.NewReader(data))
		if err == nil && slices.Equal(strings.Fields(text), strings.Fields(certificates)) {
			return true
		}
	}
	return false
}

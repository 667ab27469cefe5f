package egress

import "net/http"

// Transport is for the host's own requests on a manifest's behalf. It reaches the addresses that a grant would.
func (n Network) Transport(operator bool, caBundle string) (*http.Transport, error) {
	return n.transport(Grant{Operator: operator, CABundle: caBundle})
}

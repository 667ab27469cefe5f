package manifest

import "github.com/motley/motley/host/internal/egress"

// grant is one entry of a manifest's http list, as written.
type grant struct {
	Name    string   `json:"name"`
	URL     *value   `json:"url"`
	URLs    []value  `json:"urls"`
	Paths   []string `json:"paths"`
	Methods []string `json:"methods"`

	Bearer     *bearerCredential    `json:"bearer"`
	Basic      *basicCredential     `json:"basic"`
	AWS        *awsCredential       `json:"aws"`
	Kubernetes bool                 `json:"kubernetes"`
	Kubeconfig *value               `json:"kubeconfig"`
	Headers    headersCredential    `json:"headers"`
	OAuth2     *oauth2Credential    `json:"oauth2"`
	Login      *loginCredential     `json:"login"`
	Azure      *azureCredential     `json:"azure"`
	OpenStack  *openstackCredential `json:"openstack"`
	// ClientCertificate may stand beside one of the others.
	ClientCertificate *certificateCredential `json:"clientCertificate"`

	CABundle           *value        `json:"caBundle"`
	ServerName         *value        `json:"serverName"`
	Budget             egress.Budget `json:"budget"`
	StopOnUnauthorized bool          `json:"stopOnUnauthorized"`
}

// credential is one kind of credential, as written. Each kind has a file of its own.
type credential interface {
	// resolve sets out.Credential, and reports whether the credential is set. The rest of out is filled in already.
	resolve(r *resolver, where string, out *egress.Grant) (set bool)
	// describe says where the credential comes from, and never what it is.
	// It gives a Destination if the grant needs no url.
	describe() egress.Description
}

const credentialKeys = "bearer, basic, headers, oauth2, login, aws, azure, openstack and kubernetes"

// credentials returns those that are written, apart from a client certificate. A valid grant has at most one.
func (g grant) credentials() (written []credential) {
	add := func(c credential, isWritten bool) {
		if isWritten {
			written = append(written, c)
		}
	}
	add(g.Bearer, g.Bearer != nil)
	add(g.Basic, g.Basic != nil)
	add(g.AWS, g.AWS != nil)
	add(kubernetesCredential{g.Kubeconfig}, g.Kubernetes || g.Kubeconfig != nil)
	add(g.Headers, g.Headers != nil)
	add(g.OAuth2, g.OAuth2 != nil)
	add(g.Login, g.Login != nil)
	add(g.Azure, g.Azure != nil)
	add(g.OpenStack, g.OpenStack != nil)
	return written
}

// ownDestination describes where the grant leads without a url, or is empty if it needs one.
func (g grant) ownDestination() string {
	for _, c := range g.credentials() {
		if destination := c.describe().Destination; destination != "" {
			return destination
		}
	}
	return ""
}

package manifest

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"

	"oras.land/oras-go/v2/registry/remote/auth"
	"oras.land/oras-go/v2/registry/remote/credentials"
	"sigs.k8s.io/yaml"

	"github.com/motley/motley/host/internal/egress"
	"github.com/motley/motley/host/internal/registry"
)

// imagePull says how to get the manifest's image.
type imagePull struct {
	Username     *value `json:"username"`
	Password     *value `json:"password"`
	DockerConfig *value `json:"dockerConfig"`
	CABundle     *value `json:"caBundle"`
	Every        string `json:"every"`
}

// ResolveImage says where the module of a manifest with an image is, under the address rules of its grants.
// No module is known yet, so a Secret must admit the plugin by its name.
func (m *Manifest) ResolveImage(host *Host, plugin string, operator bool) (registry.Source, error) {
	r := &resolver{host: host, plugin: plugin, operator: operator, secrets: map[string]bool{}}
	ref, err := registry.ParseReference(m.Image)
	if err != nil {
		return registry.Source{}, fmt.Errorf("image: %w", err)
	}
	// The operator has named loopback only if the registry itself is there.
	local := operator && egress.IsLoopback(ref.URL("http"))
	_, httpRefused := host.allow(ref.URL("http"), local)
	if _, err := host.allow(ref.URL("https"), operator); err != nil && httpRefused != nil {
		r.problem("image", "%w", httpRefused)
	}
	pull := cmp.Or(m.ImagePull, &imagePull{})
	var trusted egress.Grant
	r.resolveTrust("imagePull", grant{CABundle: pull.CABundle}, &trusted)
	x := &reading{host: host, operator: operator, trust: r.trust}
	x.find = func(key string, v *value) (found, error) { return r.lookUp("imagePull."+key, v), nil }
	source := registry.Source{
		Reference: ref, PlainHTTP: httpRefused == nil, CABundle: trusted.CABundle, Credential: pull.credential(x, ref),
		Every: r.duration("imagePull.every", pull.Every, time.Minute, 5*time.Second, 24*time.Hour),
	}
	if x.err != nil && len(r.problems) == 0 {
		r.problem("imagePull", "%w", x.err)
	}
	source.Allow = func(u *url.URL, withCredential bool) (bool, error) {
		allowed, err := host.allow(u, local && egress.IsLoopback(u))
		for _, secret := range x.secrets {
			if withCredential {
				err = cmp.Or(err, checkDestination(secret, u))
			}
		}
		return allowed || operator, err
	}
	return source, errors.Join(r.problems...)
}

func (p *imagePull) credential(x *reading, ref registry.Reference) auth.Credential {
	switch basic := p.Username != nil || p.Password != nil; {
	case basic && p.DockerConfig != nil:
		x.fail("it takes dockerConfig, or username and password, not both")
	case basic && (p.Username == nil || p.Password == nil):
		x.fail("username and password go together")
	case basic:
		return auth.Credential{Username: strings.TrimSpace(x.secret("username", p.Username)), Password: x.secret("password", p.Password)}
	case p.DockerConfig != nil:
		return dockerCredential(x, x.secret("dockerConfig", p.DockerConfig), ref.Registry())
	}
	return auth.EmptyCredential
}

// dockerCredential reads the logins that stand in the file. It runs no credential helper.
func dockerCredential(x *reading, config, host string) auth.Credential {
	if x.standIn || x.err != nil {
		return auth.EmptyCredential
	}
	store, err := dockerLogins(config)
	if err != nil {
		x.fail("dockerConfig is not in the form of Docker's config.json") // The error could quote it.
		return auth.EmptyCredential
	}
	names := []string{host}
	if host == "docker.io" {
		names = append(names, "index.docker.io")
	}
	for _, name := range names {
		if credential, err := store.Get(context.Background(), name); err == nil && credential != auth.EmptyCredential {
			credential.Password = strings.TrimRight(credential.Password, "\r\n") // As `echo USER:PASSWORD | base64` leaves it.
			return credential
		}
	}
	x.fail("dockerConfig has no login for %s", host)
	return auth.EmptyCredential
}

// dockerLogins puts the registries' names into lower case, as a Reference has them.
func dockerLogins(config string) (credentials.Store, error) {
	var file struct {
		Auths map[string]json.RawMessage `json:"auths"`
	}
	if err := json.Unmarshal([]byte(config), &file); err != nil {
		return nil, err
	}
	written := file.Auths
	file.Auths = map[string]json.RawMessage{}
	for _, name := range slices.Sorted(maps.Keys(written)) {
		file.Auths[strings.ToLower(name)] = written[name]
	}
	lowered, _ := json.Marshal(file) // It has just been decoded.
	return credentials.NewMemoryStoreFromDockerConfig(lowered)
}

// WithoutImage returns a manifest that has been parsed in a form that says nothing of where its module is.
func WithoutImage(data []byte) []byte {
	var keys map[string]json.RawMessage
	if yaml.Unmarshal(data, &keys) != nil {
		return data
	}
	maps.DeleteFunc(keys, func(key string, _ json.RawMessage) bool {
		return strings.EqualFold(key, "image") || strings.EqualFold(key, "imagePull")
	})
	rest, _ := json.Marshal(keys) // It has just been decoded.
	return rest
}

func (m *Manifest) checkImageKeys() error {
	switch {
	case m.Image != "" && m.Module != "":
		return errors.New("image and module both say which module to run; remove one")
	case m.Image == "" && m.ImagePull != nil:
		return errors.New("imagePull needs an image")
	}
	return nil
}

// pullAccess says which credentials go to which registry, if any.
func (m *Manifest) pullAccess() (lines []string) {
	if m.ImagePull == nil {
		return nil
	}
	where := "a registry that is not valid"
	if ref, err := registry.ParseReference(m.Image); err == nil {
		where = ref.Registry()
	}
	for _, v := range []*value{m.ImagePull.Password, m.ImagePull.DockerConfig} {
		if v != nil {
			lines = append(lines, "imagePull: logs in at "+where+" with "+v.describe())
		}
	}
	return lines
}

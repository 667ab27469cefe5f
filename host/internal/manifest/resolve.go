package manifest

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/utils/ptr"

	"github.com/motley/motley/host/internal/backend"
	"github.com/motley/motley/host/internal/egress"
	"github.com/motley/motley/sdk/abi"
)

const defaultOrder = 100

// The flags that a manifest can refer to.
const (
	NodesFlag       = "nodes"
	DiscoveryFlag   = "node-group-auto-discovery"
	CloudConfigFlag = "cloud-config"
)

// Host is what manifests can refer to.
type Host struct {
	ClusterName string
	Flags       map[string][]string
	Getenv      func(string) string
	// AllowedURLs may be plain HTTP or loopback, and still be named by a ConfigMap's manifest.
	AllowedURLs []*url.URL
	// Secret and Cluster are nil without a cluster.
	Secret  func(name string) (*corev1.Secret, error)
	Cluster *rest.Config
	// StandIn, if set, gives the value of each $secret, for trying a manifest away from its cluster.
	StandIn func(reference string) string
	// Module is nil where none is known. A Secret then opts in only by the plugin's name.
	Module Module
}

// Spec is a manifest with its defaults and references filled in.
type Spec struct {
	// Off is set for a plugin that is disabled, or waits for its `when`. Nothing else is set then.
	Off         bool
	Order       int
	GroupPrefix string
	ListEvery   time.Duration
	PriceFactor float64
	Limits      Limits
	Overrides   backend.Overrides
	Settings    abi.Settings
	Grants      []egress.Grant
	// ListRequestsPerHour is zero where listings are not paced.
	ListRequestsPerHour int
	// Sensitive holds the values in Settings that must not be shown.
	Sensitive []string
	// TakenFlags holds the flag values that it refers to.
	TakenFlags []string
	// Ignored says which variables are set, and lose to another.
	Ignored []string
	// Configured is set if any of its references has a value other than a default.
	Configured bool
	// Fingerprint changes with anything that the plugin could notice. Credentials are not part of it.
	Fingerprint string
}

// resolver collects every problem, so that they can be mended in one go.
type resolver struct {
	host     *Host
	plugin   string
	operator bool

	spec     Spec
	secrets  map[string]bool // the Secrets named so far
	readable []*corev1.Secret
	size     int
	trust    trust    // of the grant that is being resolved
	inputs   []string // what went into the grants, for the fingerprint
	problems []error
}

func (r *resolver) problem(where, format string, args ...any) {
	const mostShown = 20
	if len(r.problems) < mostShown {
		r.problems = append(r.problems, fmt.Errorf("%s: %w", where, fmt.Errorf(format, args...)))
	}
}

var (
	validDigest = regexp.MustCompile(`^([0-9a-f]{64})?$`)
	validPrefix = regexp.MustCompile(`^([A-Za-z0-9][A-Za-z0-9._/-]{0,62})?$`)
)

// Resolve fills m in for the named plugin. Only an operator's manifest may name the host's environment, files or identity.
func (m *Manifest) Resolve(host *Host, plugin string, operator bool) (Spec, error) {
	r := &resolver{host: host, plugin: plugin, operator: operator, secrets: map[string]bool{}}
	if m.Name != "" && m.Name != plugin {
		r.problem("name", "%.80q differs from %q, the name of its file or its motley/plugin label", m.Name, plugin)
	}
	if m.Disabled || (m.When != nil && r.lookUp("when", m.When).empty()) {
		return Spec{Off: true}, errors.Join(r.problems...)
	}
	if !validDigest.MatchString(m.SHA256) {
		r.problem("sha256", "%.80q is not 64 hex digits", m.SHA256)
	}
	s := &r.spec
	s.Order = ptr.Deref(m.Order, defaultOrder)
	s.GroupPrefix = ptr.Deref(m.GroupPrefix, plugin)
	if !validPrefix.MatchString(s.GroupPrefix) {
		r.problem("groupPrefix", "%.80q is not up to 63 letters, digits and . _ / -", s.GroupPrefix)
	}
	// Groups freeze when their listing is five minutes old.
	s.ListEvery = r.duration("listEvery", m.ListEvery, time.Minute, time.Second, 4*time.Minute)
	s.ListRequestsPerHour = r.number("listRequestsPerHour", m.ListRequestsPerHour, 0, 1_000_000)
	s.PriceFactor = ptr.Deref(m.PriceFactor, 1)
	if s.PriceFactor <= 0 {
		r.problem("priceFactor", "%v is not positive", s.PriceFactor)
	}
	s.Limits = m.Limits.resolve(r)
	s.Overrides = r.overrides(m.Overrides)
	s.Settings = abi.Settings{Config: r.config(m.Config), ClusterName: host.ClusterName}
	r.grants(m.HTTP)

	fingerprint := sha256.New()
	fmt.Fprintf(fingerprint, "%q %q %q %v", s.Settings.Config, s.Settings.Grants, r.inputs, operator)
	s.Fingerprint = hex.EncodeToString(fingerprint.Sum(nil))
	return *s, errors.Join(r.problems...)
}

func (r *resolver) number(where string, n, fallback, most int) int {
	if n < 0 || n > most {
		r.problem(where, "%d is not between 1 and %d", n, most)
	}
	return cmp.Or(n, fallback)
}

func (r *resolver) duration(where, text string, fallback, least, most time.Duration) time.Duration {
	if text == "" {
		return fallback
	}
	d, err := time.ParseDuration(text)
	if err != nil || d < least || d > most {
		r.problem(where, "%.40q is not a duration from %v to %v, such as %v", text, least, most, fallback)
	}
	return d
}

func (r *resolver) config(written json.RawMessage) json.RawMessage {
	if len(written) == 0 || string(written) == "null" {
		return json.RawMessage("{}")
	}
	// Only the plugin knows the shape. Numbers stay text, since IDs can be too large for a float.
	var tree any
	decoder := json.NewDecoder(bytes.NewReader(written))
	decoder.UseNumber()
	if err := decoder.Decode(&tree); err != nil {
		r.problem("config", "%w", err)
	}
	if object, ok := tree.(map[string]any); !ok || isReference(object) {
		r.problem("config", "it must be a mapping of keys to values")
	}
	filled, _ := r.fill("config", tree)
	encoded, err := json.Marshal(filled)
	if err != nil {
		r.problem("config", "%w", err)
	}
	return encoded
}

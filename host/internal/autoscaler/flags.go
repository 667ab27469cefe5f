// Package autoscaler reads the settings of a Cluster Autoscaler (CA) from its Deployment or its pod.
package autoscaler

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/motley/motley/deploy"
	"github.com/motley/motley/host/internal/manifest"
)

// CA's names for the providers that Motley stands in for, and for the one through which it calls Motley.
const (
	Hetzner      = "hetzner"
	AWS          = "aws"
	Azure        = "azure"
	ClusterAPI   = "clusterapi"
	ExternalGRPC = "externalgrpc"
)

// ProviderFlag names CA's provider.
const ProviderFlag = "cloud-provider"

// Flag is one flag without its dashes. A bare one has the value "true".
type Flag struct{ Name, Value string }

// Flags is a command line, in its order.
type Flags []Flag

// FlagsOf parses a container's command and arguments. It leaves $(NAME) as it is.
func FlagsOf(c *corev1.Container) Flags { return parseFlags(slices.Concat(c.Command, c.Args)) }

func parseFlags(words []string) (flags Flags) {
	for i, word := range words {
		if !strings.HasPrefix(word, "-") {
			continue
		}
		name, value, joined := strings.Cut(strings.TrimLeft(word, "-"), "=")
		if !joined {
			value = "true"
			if i+1 < len(words) && !strings.HasPrefix(words[i+1], "-") {
				value = words[i+1]
			}
		}
		// CA takes underscores for dashes.
		flags = append(flags, Flag{strings.ReplaceAll(name, "_", "-"), value})
	}
	return flags
}

// All returns every value of a flag.
func (f Flags) All(name string) (values []string) {
	for _, flag := range f {
		if flag.Name == name {
			values = append(values, flag.Value)
		}
	}
	return values
}

// Last returns the value that counts, or nothing.
func (f Flags) Last(name string) string { return last(f.All(name)) }

func last(values []string) string {
	if len(values) == 0 {
		return ""
	}
	return values[len(values)-1]
}

// InTree names the provider that CA runs, or would run without Motley's flags.
func (f Flags) InTree() string {
	return last(slices.DeleteFunc(f.All(ProviderFlag), func(name string) bool { return name == ExternalGRPC }))
}

// inTreeConfig is the --cloud-config that is meant for the in-tree provider.
func (f Flags) inTreeConfig() string {
	paths := f.All(manifest.CloudConfigFlag)
	if address := last(paths); f.Last(ProviderFlag) == ExternalGRPC {
		paths = slices.DeleteFunc(paths, func(path string) bool { return path == address })
	}
	return last(paths)
}

// Groups holds the flags that say which node groups there are, as Motley takes them.
type Groups struct {
	Nodes, Discovery []string
	CloudConfig      string
}

const azurePrefix = Azure + ":"

// Groups translates CA's flags.
func (f Flags) Groups() Groups {
	g := Groups{Nodes: f.All(manifest.NodesFlag), Discovery: f.All(manifest.DiscoveryFlag)}
	for i, spec := range g.Nodes {
		// Motley gives MIN:MAX:NAME to AWS as soon as that has any setting.
		if f.InTree() == Azure && strings.Count(spec, ":") == 2 {
			g.Nodes[i] = azurePrefix + spec
		}
	}
	if f.InTree() == ClusterAPI {
		g.CloudConfig = f.inTreeConfig()
		// Without a spec the in-tree provider takes every group, and Motley's plugin stays off.
		if len(g.Discovery) == 0 {
			g.Discovery = []string{ClusterAPI + ":"}
		}
	}
	return g
}

// Under adds CA's groups to Motley's own. Where both name a group, Motley's spec holds, and CA's is returned as lost.
func (g Groups) Under(own Groups) (all Groups, lost []string) {
	all = Groups{Nodes: slices.Clone(own.Nodes), Discovery: slices.Clone(own.Discovery), CloudConfig: own.CloudConfig}
	for _, spec := range g.Nodes {
		if !slices.ContainsFunc(own.Nodes, func(other string) bool { return SameGroup(spec, other) }) {
			all.Nodes = append(all.Nodes, spec)
		} else if !slices.Contains(own.Nodes, spec) && !slices.Contains(own.Nodes, strings.TrimPrefix(spec, azurePrefix)) {
			lost = append(lost, spec)
		}
	}
	for _, spec := range g.Discovery {
		if !slices.Contains(all.Discovery, spec) {
			all.Discovery = append(all.Discovery, spec)
		}
	}
	if all.CloudConfig == "" {
		all.CloudConfig = g.CloudConfig
	}
	return all, lost
}

// SameGroup reports whether two --nodes specs have one form and one name.
func SameGroup(a, b string) bool {
	a, b = strings.TrimPrefix(a, azurePrefix), strings.TrimPrefix(b, azurePrefix)
	return strings.Count(a, ":") == strings.Count(b, ":") && last(strings.Split(a, ":")) == last(strings.Split(b, ":"))
}

// The flags whose defaults do not suit Motley.
const (
	EnforceMinimumFlag = "enforce-node-group-min-size"
	UnreadyFlag        = "max-total-unready-percentage"
	ignoreLabelFlag    = "balancing-ignore-label"
)

// Recommended returns the flags that the patch gives CA, beside those that point it at Motley.
func Recommended() Flags {
	return slices.DeleteFunc(FlagsOf(&deploy.Pod().Containers[0]), func(f Flag) bool { return f.Name == ProviderFlag || f.Name == manifest.CloudConfigFlag })
}

// Lacking returns the recommended flags that apply here, and on which the operator has not decided.
func (f Flags) Lacking() Flags {
	return slices.DeleteFunc(Recommended(), func(wanted Flag) bool {
		if wanted.Name != ignoreLabelFlag {
			return f.Last(wanted.Name) != ""
		}
		// They are AWS's labels, and CA refuses them beside --balancing-label.
		return f.InTree() != AWS || f.Last("balancing-label") != "" || slices.Contains(f, wanted)
	})
}

func (f Flag) String() string { return "--" + f.Name + "=" + f.Value }

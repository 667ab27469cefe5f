package source

import (
	"maps"
	"slices"
	"strings"

	"github.com/motley/motley/host/internal/manifest"
)

// The in-tree providers for both write --nodes as MIN:MAX:NAME.
const (
	awsPlugin   = "aws-passthrough"
	azurePlugin = "azure"
)

var (
	pluginOfPrefix = map[string]string{"aws": awsPlugin, "azure": azurePlugin}

	// The in-tree provider can learn the subscription from the metadata service, but always needs the resource group.
	azureVariables = []string{"ARM_SUBSCRIPTION_ID", "AZURE_SUBSCRIPTION_ID", "ARM_RESOURCE_GROUP"}
	awsVariables   = []string{
		"AWS_REGION", "AWS_DEFAULT_REGION", "AWS_ACCESS_KEY_ID", "AWS_PROFILE", "AWS_ROLE_ARN", "AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE",
		"AWS_CONTAINER_CREDENTIALS_FULL_URI", "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI", "AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_AUTO_SCALING",
	}
)

// addressee returns the plugin that a spec such as azure:1:5:pool names, if any, and the spec without that.
func addressee(spec string) (plugin, rest string) {
	prefix, rest, _ := strings.Cut(spec, ":")
	if plugin := pluginOfPrefix[strings.ToLower(strings.TrimSpace(prefix))]; plugin != "" {
		return plugin, rest
	}
	return "", spec
}

func hasThreeParts(spec string) bool { return strings.Count(spec, ":") == 2 }

// runsBundled reports whether a plugin would run on its bundled manifest, with overrides at most.
func (s stack) runsBundled(name string, opts *Options) bool {
	c, found := s.candidate(name, opts)
	return found && c.bundledManifest
}

func (o *Options) anySet(variables []string) bool {
	return o.Host.Getenv != nil && slices.ContainsFunc(variables, func(name string) bool { return strings.TrimSpace(o.Host.Getenv(name)) != "" })
}

// configuresAWS reports whether the operator has done anything to have AWS take MIN:MAX:NAME.
func (s stack) configuresAWS(opts *Options) bool {
	if c, found := s.candidate(awsPlugin, opts); found && c.Err == nil && !c.bundledManifest {
		return !c.Spec.Off && slices.ContainsFunc(c.Spec.TakenFlags, hasThreeParts)
	}
	return opts.anySet(awsVariables) || slices.ContainsFunc(opts.Host.Flags[manifest.DiscoveryFlag], func(spec string) bool {
		return strings.HasPrefix(strings.ToLower(strings.TrimSpace(spec)), "asg:")
	})
}

// threePartOwner names the bundled plugin that gets MIN:MAX:NAME. It is AWS's, which needs no variable, unless only Azure is configured.
func (o *Options) threePartOwner() (plugin string, ambiguous bool) {
	if o.azureIsConfigured && !o.awsIsConfigured {
		return azurePlugin, false
	}
	return awsPlugin, o.azureIsConfigured
}

// hostFor is the host as a candidate's manifest sees it. A user's own module sees --nodes as it was written.
func (o *Options) hostFor(c *Candidate) *manifest.Host {
	bundledModule := c.Module != nil && c.Module.Bundled()
	if !bundledModule && !c.bundledManifest {
		return &o.Host
	}
	owner, _ := o.threePartOwner()
	competes := c.bundledManifest && (c.Family == awsPlugin || c.Family == azurePlugin)
	var specs []string
	for _, written := range o.Host.Flags[manifest.NodesFlag] {
		switch plugin, spec := addressee(written); {
		case plugin != "" && plugin != c.Family:
		case plugin == "" && competes && c.Family != owner && hasThreeParts(spec):
		default:
			specs = append(specs, spec)
		}
	}
	host := o.Host
	host.Flags = map[string][]string{}
	maps.Copy(host.Flags, o.Host.Flags)
	host.Flags[manifest.NodesFlag] = specs
	return &host
}

// checkNodes reports the specs that could be meant for either cloud.
func (s *Snapshot) checkNodes(opts *Options) {
	if _, ambiguous := opts.threePartOwner(); !ambiguous {
		return
	}
	for _, spec := range opts.Host.Flags[manifest.NodesFlag] {
		if plugin, _ := addressee(spec); plugin == "" && hasThreeParts(spec) {
			s.problem("Put aws: before it to say so, or azure: for a scale set.", "--nodes=%q is ambiguous, since both AWS and Azure are configured; it goes to AWS", spec)
		}
	}
}

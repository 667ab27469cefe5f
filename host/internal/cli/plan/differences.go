package plan

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/motley/motley/host/internal/autoscaler"
	"github.com/motley/motley/host/internal/diagnose"
	"github.com/motley/motley/host/internal/server"
)

const hetznerModule = "hetzner"

// always holds, by module, what differs whatever the settings are.
var always = map[string][]string{
	hetznerModule: {
		`The metrics hcloud_api_* end. Motley's port 8087 has motley_plugin_http_requests_total{plugin="hetzner"} in their place.`,
	},
	"aws-passthrough": {
		"Motley cancels unfilled capacity only where AWS cannot end a running instance for it. The in-tree provider always cancels it.",
		"Motley has no built-in list of instance types, so its role needs ec2:DescribeInstanceTypes.",
		"The metric cluster_autoscaler_aws_request_duration_seconds ends. Motley's port 8087 has motley_plugin_http_requests_total.",
	},
	"azure": {
		"Only template tags become labels of an empty group's template. The in-tree provider turns every tag into one.",
		"Motley does not read azure.json or the variables for caches, back-off and rate limits.",
	},
	"machinedeployment": {
		"The annotations dra-driver, csi-driver and maxnodestartuptime have no effect, since Cluster Autoscaler's gRPC protocol cannot carry them.",
		"A paused group is shown as frozen. The in-tree provider leaves it out.",
	},
}

// differences says how Motley would treat these groups differently. source may be nil.
func differences(groups []server.GroupPreview, opts *server.Options, source *Source) []string {
	lines := []string{}
	var modules []string
	kept := 0
	for _, g := range groups {
		if _, inTree := always[g.Outlook.Family]; !inTree {
			continue
		}
		if !slices.Contains(modules, g.Outlook.Family) {
			modules = append(modules, g.Outlook.Family)
		}
		for _, fate := range g.Outlook.WithoutNode {
			if fate.Outcome == diagnose.FateKept {
				kept++
			}
		}
	}
	if source != nil {
		lines = append(lines, source.differences(groups)...)
	}
	if kept > 0 {
		lines = append(lines, fmt.Sprintf("Motley would keep and report %s without a Node. The in-tree provider deletes such a machine after the provision time.", machines(kept)))
	}
	if slices.Contains(modules, hetznerModule) {
		lines = append(lines, hetznerDifferences(groups, opts)...)
	}
	for _, module := range modules {
		lines = append(lines, always[module]...)
	}
	return lines
}

func (s *Source) differences(groups []server.GroupPreview) (lines []string) {
	if s.Deployment.Sidecar() != nil {
		return nil
	}
	for _, flag := range s.Deployment.Flags().Lacking() {
		switch flag.Name {
		case autoscaler.EnforceMinimumFlag:
			lines = append(lines, "Cluster Autoscaler gets --"+flag.Name+", so it fills a group to its minimum without waiting for pending pods.")
		case autoscaler.UnreadyFlag:
			lines = append(lines, "Cluster Autoscaler gets --"+flag.Name+"="+flag.Value+", so unready nodes no longer halt all scaling.")
		}
	}
	for _, reported := range s.running {
		i := slices.IndexFunc(groups, func(g server.GroupPreview) bool { return strings.EqualFold(g.ID, reported.Name) })
		if i < 0 {
			continue
		}
		if g, h := groups[i], reported.Health; g.MinSize != h.MinSize || g.Target != h.CloudProviderTarget || g.MaxSize != h.MaxSize {
			lines = append(lines, fmt.Sprintf("Group %s would have minimum %d, size %d and maximum %d. The running autoscaler last reported %d, %d and %d.",
				g.ID, g.MinSize, g.Target, g.MaxSize, h.MinSize, h.CloudProviderTarget, h.MaxSize))
		}
	}
	if s.Deployment.SetUp() == autoscaler.KubeHetzner {
		lines = append(lines, "kube-hetzner's kubelets reserve CPU and memory that its cluster config does not show, so both providers overrate an empty pool's nodes. Motley takes `reserved` in a manifest.")
	}
	return lines
}

var missingResource = regexp.MustCompile(`(HCLOUD_(?:NETWORK|FIREWALL|SSH_KEY))[^:;]*: "[^"]*" does not exist`)

func hetznerDifferences(groups []server.GroupPreview, opts *server.Options) (lines []string) {
	var unset, smaller []string
	for _, g := range groups {
		if g.Outlook.Family != hetznerModule {
			continue
		}
		for _, match := range missingResource.FindAllStringSubmatch(g.CannotGrow, -1) {
			if flag := "--unset-env " + match[1]; !slices.Contains(unset, flag) {
				unset = append(unset, flag)
			}
		}
		if whole, usable := g.Outlook.Capacity.Memory().Value(), g.Outlook.Allocatable.Memory().Value(); usable < whole {
			smaller = append(smaller, fmt.Sprintf("%s has %dMi of %dMi", g.ID, usable>>20, whole>>20))
		}
	}
	if len(unset) > 0 {
		lines = append(lines, "The in-tree provider creates servers without a network, firewall or SSH key that does not exist. Motley creates none. "+
			"If the servers should do without, give plan and migrate "+strings.Join(unset, " ")+".")
	}
	if len(smaller) > 0 {
		lines = append(lines, "For an empty pool Motley counts the memory that pods can use, and the in-tree provider all of it: "+strings.Join(smaller, ", ")+".")
	}
	if opts.Getenv("HCLOUD_SERVER_CREATION_TIMEOUT") == "" {
		lines = append(lines, "A new server has Cluster Autoscaler's whole provision time to start. The in-tree provider deletes it after five minutes.")
	}
	if opts.ClusterName != "" {
		lines = append(lines, "New servers also get the label motley/cluster="+opts.ClusterName+".")
	}
	return lines
}

func machines(count int) string {
	if count == 1 {
		return "1 machine"
	}
	return fmt.Sprintf("%d machines", count)
}

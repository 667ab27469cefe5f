package plan

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/pflag"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	typedv1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/motley/motley/host/internal/autoscaler"
	"github.com/motley/motley/host/internal/diagnose"
	"github.com/motley/motley/host/internal/server"
	"github.com/motley/motley/host/internal/source"
)

// podOnlyFlags are those of a sidecar that mean nothing on this machine, or that Borrow has dealt with.
var podOnlyFlags = []string{
	"listen", "http", "tls-cert", "tls-key", "tls-client-ca", "cache-dir", "state-dir", "log-level", "log-format", "trace",
	"kubeconfig", "context", "namespace", "n", "plugins", "nodes", "node-group-auto-discovery", "cloud-config", autoscaler.FollowFlag,
}

// Source is the Deployment from which a plan takes its settings.
type Source struct {
	Deployment autoscaler.Deployment
	// root holds copies of the pod's files.
	root     string
	problems []diagnose.Problem
	// running holds the groups that the autoscaler last reported.
	running []reportedGroup
}

// Open gives opts the Deployment's settings, beneath those in flags, which opts is bound to. Close the result when done.
// unset names variables to do without.
func Open(ctx context.Context, d autoscaler.Deployment, opts *server.Options, flags *pflag.FlagSet, unset []string) (*Source, error) {
	if err := d.Check(); err != nil {
		return nil, err
	}
	client, err := typedv1.NewForConfig(opts.Cluster)
	if err != nil {
		return nil, err
	}
	s := &Source{Deployment: d, running: readRunning(ctx, client, d)}
	if s.root, err = os.MkdirTemp("", "motley-plan-"); err != nil {
		return nil, err
	}
	if err := s.borrow(ctx, client, opts, flags, unset); err != nil {
		s.Close()
		return nil, fmt.Errorf("the Deployment %s: %w", d, err)
	}
	return s, nil
}

// Close removes the copies of the pod's files.
func (s *Source) Close() { os.RemoveAll(s.root) }

func (s *Source) asInPod(text string) string { return strings.ReplaceAll(text, s.root, "") }

func (s *Source) borrow(ctx context.Context, client typedv1.CoreV1Interface, opts *server.Options, flags *pflag.FlagSet, unset []string) error {
	addsGroups := len(opts.Nodes)+len(opts.Discovery) > 0 || opts.PluginsDir != ""
	b, err := autoscaler.Borrow(ctx, client, s.Deployment, opts.Groups(), s.root)
	if err != nil {
		return err
	}
	opts.Namespace, s.problems = s.Deployment.Namespace, b.Problems
	opts.SetGroups(b.Groups)
	for _, name := range unset {
		b.Env[name] = ""
	}
	if opts.Getenv, err = s.environment(b.Env, addsGroups); err != nil {
		return err
	}
	return s.takeFlags(b.SidecarFlags, flags)
}

// takeFlags applies the flags of a Motley that is in the pod already, unless the command line has them too.
func (s *Source) takeFlags(sidecar autoscaler.Flags, flags *pflag.FlagSet) error {
	if sidecar.Last("plugins") != "" && !flags.Changed("plugins") {
		s.problems = append(s.problems, diagnose.Problem{
			Severity: diagnose.Notice, Cause: "the pod's --plugins folder is not read, because its manifests could name this machine's files",
			Fix: "If it holds any, pass --deployment, and --plugins with a copy.",
		})
	}
	taken := slices.DeleteFunc(slices.Clone(sidecar), func(f autoscaler.Flag) bool { return flags.Changed(f.Name) || slices.Contains(podOnlyFlags, f.Name) })
	for _, f := range taken {
		if err := flags.Set(f.Name, f.Value); err != nil {
			return fmt.Errorf("the flags of Motley's container: %w", err)
		}
	}
	return nil
}

// flagsAfter returns the flags that Cluster Autoscaler has once Motley is in its pod.
func (s *Source) flagsAfter() autoscaler.Flags {
	flags := s.Deployment.Flags()
	if s.Deployment.Sidecar() != nil {
		return flags
	}
	return append(flags, flags.Lacking()...)
}

// reportedGroup is a group in Cluster Autoscaler's status.
type reportedGroup struct {
	Name   string
	Health struct{ MinSize, MaxSize, CloudProviderTarget int }
}

// readRunning returns nothing where the status is missing, unreadable, or in the text format of releases before 1.30.
func readRunning(ctx context.Context, client typedv1.CoreV1Interface, d autoscaler.Deployment) []reportedGroup {
	flags := d.Flags()
	configMap, err := client.ConfigMaps(cmp.Or(flags.Last("namespace"), metav1.NamespaceSystem)).
		Get(ctx, cmp.Or(flags.Last("status-config-map-name"), source.AutoscalerConfigMap), metav1.GetOptions{})
	var status struct{ NodeGroups []reportedGroup }
	if err != nil || yaml.Unmarshal([]byte(configMap.Data["status"]), &status) != nil {
		return nil
	}
	// Older Hetzner providers add a pool of size zero.
	return slices.DeleteFunc(status.NodeGroups, func(g reportedGroup) bool { return g.Health.MaxSize == 0 })
}

func (s *Source) lostGroups(groups []server.GroupPreview) (problems []diagnose.Problem) {
	for _, reported := range s.running {
		if len(groups) > 0 && !slices.ContainsFunc(groups, func(g server.GroupPreview) bool { return strings.EqualFold(g.ID, reported.Name) }) {
			problems = append(problems, diagnose.Problem{
				Severity: diagnose.Warning, Group: reported.Name, Cause: "the running autoscaler reports this group, and Motley would not have it",
				Fix: "Nothing if you have just removed it. Otherwise its nodes would no longer be scaled.",
			})
		}
	}
	return problems
}

package install_test

import (
	"regexp"
	"strings"
	"testing"

	"github.com/motley/motley/test/harness/controlplane"
	"github.com/motley/motley/test/harness/install"
)

func TestChartMatchesTheAutoscalerToTheCluster(t *testing.T) {
	const refusal = "resource.k8s.io/v1, which Kubernetes"
	for _, c := range []struct{ cluster, tag, want string }{
		{"1.29.0", "", `:v1.29.5"`},
		{"v1.33.4-eks-5e0fdde", "", `:v1.33.6"`},
		{"v1.32.1+k3s1", "", `:v1.32.7"`},
		{"v1.35.0-gke.1200", "", `:v1.35.2"`},
		{"1.40", "", `:v1.36.1"`},
		{"1.34.3", "v1.36.1", `:v1.36.1"`},
		{"1.36.0", "v1.31.2", `:v1.31.2"`},
		{"1.33.0", "v1.33.1@sha256:ab12", `:v1.33.1@sha256:ab12"`},
		{"1.33.0", "sha256:ab12", `@sha256:ab12"`},
		{"1.33.0", "ours", `:ours"`},
		{"v1.33.4-eks-5e0fdde", "v1.36.1", refusal},
		{"1.29.0", "1.34.0@sha256:ab12", refusal},
	} {
		out, err := install.Helm(t, "template", "motley", "--kube-version", c.cluster, "--set-string", "autoscaler.image.tag="+c.tag).CombinedOutput()
		if c.want != refusal {
			c.want = "autoscaling/cluster-autoscaler" + c.want
		}
		if (err != nil) != (c.want == refusal) || !strings.Contains(string(out), c.want) {
			t.Errorf("the tag %q on %s: want %s, got %v: %.400s", c.tag, c.cluster, c.want, err, out)
		}
	}
}

func TestChartWarnsOfAnAutoscalerThatMayNotMatch(t *testing.T) {
	cluster := controlplane.Shared(t)
	namespace := cluster.Namespace(t)
	for tag, want := range map[string]string{"": "", "v1.30.7": "v1.30.7 is not the release", "ours": "names no version"} {
		out := controlplane.Output(t, install.Helm(t, "install", namespace, "--dry-run=server",
			"--namespace", namespace, "--kubeconfig", cluster.Kubeconfig, "--set-string", "autoscaler.image.tag="+tag))
		if _, notes, _ := strings.Cut(out, "NOTES:"); !strings.Contains(notes, want) || strings.Contains(notes, "WARNING") != (want != "") {
			t.Errorf("with the tag %q the notes are %q, want the warning %q", tag, notes, want)
		}
	}
}

// awsLabels are those that Cluster Autoscaler 1.36.1 ignores under its own AWS provider.
const awsLabels = "alpha.eksctl.io/instance-id alpha.eksctl.io/nodegroup-name eks.amazonaws.com/nodegroup " +
	"k8s.amazonaws.com/eniConfig lifecycle topology.ebs.csi.aws.com/zone topology.k8s.aws/zone-id"

func ignoredLabels(args string) string {
	var labels []string
	for _, match := range regexp.MustCompile(`--balancing-ignore-label=([^"\s]+)`).FindAllStringSubmatch(args, -1) {
		labels = append(labels, match[1])
	}
	return strings.Join(labels, " ")
}

func TestChartIgnoresAWSLabelsInBalancing(t *testing.T) {
	for flag, want := range map[string]string{
		"balance-similar-node-groups=true": awsLabels,
		"balancing-ignore-label={rack}":    awsLabels + " rack",
		"balancing-label=team":             "",
	} {
		out := controlplane.Output(t, install.Template(t, "motley", "--set", "autoscaler.flags."+flag))
		if got := ignoredLabels(out); got != want {
			t.Errorf("with %s it ignores %q, want %q", flag, got, want)
		}
	}
}

package install_test

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/motley/motley/test/harness/controlplane"
	"github.com/motley/motley/test/harness/install"
)

func TestMain(m *testing.M) {
	defer controlplane.StopShared()
	m.Run()
}

func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	err := wait.PollUntilContextTimeout(t.Context(), 100*time.Millisecond, 2*time.Minute, true,
		func(context.Context) (bool, error) { return done(), nil })
	if err != nil {
		t.Fatalf("waited in vain until %s", what)
	}
}

// release installs the chart through Helm itself, with values as YAML, or upgrades it.
func release(t *testing.T, namespace, values string) {
	t.Helper()
	cmd := install.Helm(t, "upgrade", namespace, "--install", "--namespace", namespace, "--kubeconfig", controlplane.Shared(t).Kubeconfig, "--values", "-")
	cmd.Stdin = strings.NewReader(values)
	controlplane.Output(t, cmd)
}

func TestChartRefusesBadValuesByName(t *testing.T) {
	for _, c := range []struct{ setting, want string }{
		{`clusterName=`, "clusterName"},
		{`clusterName=my cluster`, "clusterName"},
		{`image.repository=`, "repository"},
		{`allowOverrides={hetzner}`, "allowOverrides"},
		{`readableSecrets[0]=`, "readableSecrets"},
		{`env[0].name=HCLOUD_ENDPOINT,env[0].valueFrom.configMapKeyRef.name=settings`, "configMapKeyRef"},
		{`autoscaler.flags.node-group-auto-discovery=asg:tag=a`, "nodeGroupAutoDiscovery"},
		{`autoscaler.flags.leader-elect=false`, "autoscaler.flags.leader-elect"},
		{`autoscaler.flags.--expander=price`, "--expander"},
		{`autoscaler.securityContext.runAsUser=1000`, "podSecurityContext.runAsUser"},
		{`extraVolumes[0].name=socket`, "extraVolumes"},
		{`extraVolumeMounts[0].name=a,extraVolumeMounts[0].mountPath=/etc/motley/./plugins/a.yaml`, "extraVolumeMounts"},
		{`cacheVolume.claimName=cache`, "cacheVolume"},
		{`maxHourlyCost=ten`, "maxHourlyCost"},
		{`trustedKeys.team=cosign.pub`, "--set-file trustedKeys.team"},
		{`dnsPolicy=default`, "dnsPolicy"},
	} {
		out, err := install.Template(t, "motley", "--set", c.setting).CombinedOutput()
		if err == nil || !strings.Contains(string(out), c.want) {
			t.Errorf("%s: want a refusal that names %s, got %v: %.300s", c.setting, c.want, err, out)
		}
	}
}

func TestChartPassesValuesOn(t *testing.T) {
	cluster := controlplane.Shared(t)
	namespace := cluster.Namespace(t)
	release(t, namespace, `
nodes: ["0:3:CX23:FSN1:a", "1:2:b"]
nodeGroupAutoDiscovery: ["asg:tag=a,b=c"]
allowOverride: [hetzner]
trace: [robot]
envFromSecrets: [aws]
secretMounts: [{secretName: pools, mountPath: /etc/pools}]
pluginsSecret: plugins
manifests: {acme: {config: {image: 123456789}}}
serviceAccount: {annotations: {eks.amazonaws.com/role-arn: role}}
autoscaler:
  flags: {max-nodes-total: 10000000, scale-down-enabled: false, startup-taint: [a, b], enforce-node-group-min-size: null}
`)
	spec := podSpec(t, namespace)
	motley, autoscaler := spec.InitContainers[0], spec.Containers[0]
	for _, want := range []string{
		"--listen=unix:///run/motley/grpc.sock", "--cluster-name=test", "--nodes=0:3:CX23:FSN1:a", "--nodes=1:2:b",
		"--node-group-auto-discovery=asg:tag=a,b=c", "--allow-override=hetzner", "--trace=robot",
	} {
		if !slices.Contains(motley.Args, want) {
			t.Errorf("Motley lacks %s: %q", want, motley.Args)
		}
	}
	if limit := motley.Env[0]; limit.Name != "MOTLEY_MEMORY_LIMIT" || limit.ValueFrom.ResourceFieldRef.Resource != "limits.memory" {
		t.Errorf("Motley is not told its container's limit: %v", limit)
	}
	wantFlags := []string{
		"--max-nodes-total=10000000", "--max-total-unready-percentage=100", "--scale-down-enabled=false",
		"--startup-taint=a", "--startup-taint=b", "--write-status-configmap=true",
	}
	if flags := autoscaler.Args[slices.Index(autoscaler.Args, "--address=:8085")+1:]; !slices.Equal(flags, wantFlags) {
		t.Errorf("Cluster Autoscaler's flags are %q, want %q", flags, wantFlags)
	}
	if got := motley.EnvFrom[0].SecretRef.Name + " " + motley.VolumeMounts[2].MountPath + " " + spec.Volumes[0].Projected.Sources[1].Secret.Name; got != "aws /etc/pools plugins" {
		t.Errorf("the Secret references are %q", got)
	}
	if got := cluster.Kubectl(t, "-n", namespace, "get", "secret", namespace+"-manifests", `-o=go-template={{index .data "acme.yaml" | base64decode}}`); got != "config:\n  image: 123456789" {
		t.Errorf("the manifest is %q", got)
	}
	if got := cluster.Kubectl(t, "-n", namespace, "get", "serviceaccount", namespace, `-o=jsonpath={.metadata.annotations.eks\.amazonaws\.com/role-arn}`); got != "role" {
		t.Errorf("the ServiceAccount's role is %q", got)
	}
}

func TestChartSetsTheMemoryLimitOnceAndOnlyIfThereIsOne(t *testing.T) {
	for setting, want := range map[string]int{"replicas=1": 1, "env[0].name=MOTLEY_MEMORY_LIMIT,env[0].value=2Gi": 1, "resources.limits=null": 0} {
		out := controlplane.Output(t, install.Template(t, "motley", "--set", setting))
		if got := strings.Count(out, "MOTLEY_MEMORY_LIMIT"); got != want {
			t.Errorf("with %s it is set %d times, want %d", setting, got, want)
		}
	}
}

func podSpec(t *testing.T, namespace string) corev1.PodSpec {
	t.Helper()
	deployment, err := controlplane.Shared(t).Client.AppsV1().Deployments(namespace).Get(t.Context(), namespace, metav1.GetOptions{})
	if err != nil {
		t.Fatal(err)
	}
	return deployment.Spec.Template.Spec
}

func TestPodMeetsTheRestrictedSecurityStandard(t *testing.T) {
	cluster := controlplane.Shared(t)
	namespace := cluster.Namespace(t)
	cluster.Kubectl(t, "label", "namespace", namespace, "pod-security.kubernetes.io/enforce=restricted")
	install.Chart(t, cluster, namespace, install.Values{})

	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "replica"}, Spec: podSpec(t, namespace)}
	if _, err := cluster.Client.CoreV1().Pods(namespace).Create(t.Context(), pod, metav1.CreateOptions{}); err != nil {
		t.Fatal(err)
	}
	for _, container := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		if !*container.SecurityContext.ReadOnlyRootFilesystem {
			t.Errorf("%s can write to its root", container.Name)
		}
	}
}

// permitted asks the API server about the release's ServiceAccount. A request is "VERB RESOURCE[.GROUP] [NAME]".
func permitted(t *testing.T, release, namespace, request string) bool {
	t.Helper()
	words := append(strings.Fields(request), "")
	resource, group, _ := strings.Cut(words[1], ".")
	review, err := controlplane.Shared(t).Client.AuthorizationV1().SubjectAccessReviews().Create(t.Context(), &authorizationv1.SubjectAccessReview{
		Spec: authorizationv1.SubjectAccessReviewSpec{
			User: "system:serviceaccount:" + release + ":" + release,
			ResourceAttributes: &authorizationv1.ResourceAttributes{
				Namespace: namespace, Verb: words[0], Group: group, Resource: resource, Name: words[2],
			},
		},
	}, metav1.CreateOptions{})
	if err != nil {
		t.Fatal(err)
	}
	return review.Status.Allowed
}

func TestServiceAccountHasOnlyWhatItsValuesAskFor(t *testing.T) {
	const markMachine = "patch machines.cluster.x-k8s.io a"
	for name, c := range map[string]struct {
		values                         string
		allowed, denied, deniedOutside []string
	}{
		"defaults": {
			allowed: []string{"watch configmaps", "patch configmaps motley-status", "update configmaps cluster-autoscaler-status"},
			denied: []string{
				"create configmaps", "update configmaps acme", "patch configmaps acme", "delete configmaps acme",
				"get secrets acme", "delete nodes a", "create pods", "list machinedeployments.cluster.k8s.io", markMachine,
			},
			deniedOutside: []string{"list configmaps", "create leases.coordination.k8s.io"},
		},
		"a Secret": {
			values:        "readableSecrets: [acme]",
			allowed:       []string{"get secrets acme"},
			denied:        []string{"get secrets other", "list secrets", "watch secrets", "update secrets acme"},
			deniedOutside: []string{"get secrets acme"},
		},
		"discovery of MachineDeployments": {
			values:  `nodeGroupAutoDiscovery: ["clusterapi:clusterName=a"]`,
			allowed: []string{"list machinedeployments.cluster.k8s.io", markMachine},
			denied:  []string{"patch machinedeployments.cluster.x-k8s.io a", "delete machines.cluster.x-k8s.io a", "get kubeadmconfigs.bootstrap.cluster.x-k8s.io a"},
		},
		"MachineSets, MachinePools and another provider's templates": {
			values:  "machineDeployments: {enabled: true, infrastructureGroups: [infra.example.com]}",
			allowed: []string{"list machinepools.cluster.x-k8s.io", "get acmemachinetemplates.infra.example.com a"},
			denied:  []string{"patch machinepools.cluster.x-k8s.io a", "patch machinesets.cluster.x-k8s.io a", "get secrets a"},
		},
		"values that lack infrastructureGroups": {
			values:  "machineDeployments: {enabled: true, infrastructureGroups: null}",
			allowed: []string{"get acmemachinetemplates.infrastructure.cluster.x-k8s.io a"},
		},
		"a separate management cluster": {
			values:  "machineDeployments: {enabled: true, kubeconfigSecret: management}",
			allowed: []string{"watch configmaps"},
			denied:  []string{markMachine, "get secrets management"},
		},
		"MachineDeployments of one namespace": {
			values:        "machineDeployments: {enabled: true, namespaces: [NAMESPACE]}",
			allowed:       []string{markMachine},
			deniedOutside: []string{markMachine},
		},
	} {
		t.Run(name, func(t *testing.T) {
			namespace := controlplane.Shared(t).Namespace(t)
			release(t, namespace, strings.ReplaceAll(c.values, "NAMESPACE", namespace))
			for _, request := range c.allowed {
				eventually(t, "it may "+request, func() bool { return permitted(t, namespace, namespace, request) })
			}
			for where, requests := range map[string][]string{namespace: c.denied, metav1.NamespaceDefault: c.deniedOutside} {
				for _, request := range requests {
					if permitted(t, namespace, where, request) {
						t.Errorf("it may %s in %s", request, where)
					}
				}
			}
		})
	}
}

func TestUpgradeKeepsWhatThePodWroteToItsStatus(t *testing.T) {
	cluster := controlplane.Shared(t)
	namespace := cluster.Namespace(t)
	release(t, namespace, "")
	cluster.Kubectl(t, "-n", namespace, "patch", "configmap", "motley-status", "--patch", `{"data":{"report":"kept"}}`)
	release(t, namespace, "replicas: 3")
	if got := cluster.Kubectl(t, "-n", namespace, "get", "configmap", "motley-status", "-o=jsonpath={.data.report}"); got != "kept" {
		t.Errorf("the report is now %q", got)
	}
}

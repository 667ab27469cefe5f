package install_test

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/motley/motley/test/harness/controlplane"
	"github.com/motley/motley/test/harness/install"
	"github.com/motley/motley/test/harness/modules"
)

const (
	podPath        = ".spec.template.spec"
	motleyPath     = podPath + ".initContainers[0]"
	autoscalerPath = podPath + ".containers[0]"
	cachePath      = podPath + `.volumes[?(@.name=="cache")]`
	evictablePath  = `.spec.template.metadata.annotations.cluster-autoscaler\.kubernetes\.io/safe-to-evict-local-volumes`
)

// expectFields compares fields of the release's object of one kind, by their JSONPath, with what the API server has.
func expectFields(t *testing.T, namespace, kind string, want map[string]string) {
	t.Helper()
	var paths []string
	template := "-o=jsonpath="
	for path := range want {
		paths = append(paths, path)
		template += "<{" + path + "}>"
	}
	printed := controlplane.Shared(t).Kubectl(t, "-n", namespace, "get", kind, namespace, template)
	for i, got := range strings.Split(printed[1:len(printed)-1], "><") {
		if got != want[paths[i]] {
			t.Errorf("%s %s is %q, want %q", kind, paths[i], got, want[paths[i]])
		}
	}
}

func TestChartFitsThePodToACluster(t *testing.T) {
	cluster := controlplane.Shared(t)
	namespace := cluster.Namespace(t)
	release(t, namespace, "")
	expectFields(t, namespace, "deployment", map[string]string{
		".spec.strategy.rollingUpdate":                `{"maxSurge":1,"maxUnavailable":0}`,
		evictablePath:                                 "cache,socket",
		podPath + ".tolerations[0].key":               "node-role.kubernetes.io/control-plane",
		podPath + ".dnsPolicy":                        "ClusterFirst",
		cachePath:                                     `{"emptyDir":{},"name":"cache"}`,
		motleyPath + ".startupProbe.httpGet.path":     "/readyz",
		motleyPath + ".readinessProbe.httpGet.path":   "/readyz?plugins=all",
		autoscalerPath + ".startupProbe.httpGet.path": "/health-check",
	})

	release(t, namespace, `
image: {tag: "sha256:ab12"}
maxHourlyCost: 12.5
hostNetwork: true
cacheVolume: {persistentVolumeClaim: {claimName: copies}}
dnsConfig: {searches: [example.com]}
tolerations: []
strategy: {rollingUpdate: {maxUnavailable: 1, maxSurge: 0}}
topologySpreadConstraints: [{maxSkew: 1, topologyKey: zone, whenUnsatisfiable: DoNotSchedule}]
podSecurityContext: {runAsUser: null, runAsGroup: null, fsGroup: 1000660000}
securityContext: {readOnlyRootFilesystem: false}
extraVolumes: [{name: scratch, emptyDir: {}}, {name: roots, secret: {secretName: roots}}]
extraVolumeMounts: [{name: roots, mountPath: /etc/roots}]
serviceAccount: {create: false, name: ours}
rbac: {create: false}
networkPolicy: {enabled: true}
autoscaler:
  env: [{name: GOGC, value: "200"}]
  envFromSecrets: [tuning]
  startupProbe: {failureThreshold: 200}
  extraVolumeMounts: [{name: scratch, mountPath: /tmp}]
`)
	expectFields(t, namespace, "deployment", map[string]string{
		".spec.strategy.rollingUpdate":  `{"maxSurge":0,"maxUnavailable":1}`,
		evictablePath:                   "cache,socket,scratch",
		cachePath:                       `{"name":"cache","persistentVolumeClaim":{"claimName":"copies"}}`,
		podPath + ".hostNetwork":        "true",
		podPath + ".dnsPolicy":          "ClusterFirstWithHostNet",
		podPath + ".dnsConfig.searches": `["example.com"]`,
		podPath + ".tolerations[*].key": "",
		podPath + ".serviceAccountName": "ours",
		podPath + ".securityContext":    `{"fsGroup":1000660000,"runAsNonRoot":true,"seccompProfile":{"type":"RuntimeDefault"}}`,
		podPath + `.topologySpreadConstraints[?(@.topologyKey=="zone")].labelSelector.matchLabels.app\.kubernetes\.io/instance`: namespace,
		motleyPath + ".image":                                            "example.com/motley@sha256:ab12",
		motleyPath + `.args[?(@=="--max-hourly-cost=12.5")]`:             "--max-hourly-cost=12.5",
		motleyPath + ".securityContext":                                  `{"allowPrivilegeEscalation":false,"capabilities":{"drop":["ALL"]},"readOnlyRootFilesystem":false}`,
		motleyPath + `.volumeMounts[?(@.name=="roots")].mountPath`:       "/etc/roots",
		autoscalerPath + ".env":                                          `[{"name":"GOGC","value":"200"}]`,
		autoscalerPath + ".envFrom[0].secretRef.name":                    "tuning",
		autoscalerPath + ".startupProbe.failureThreshold":                "200",
		autoscalerPath + ".securityContext.readOnlyRootFilesystem":       "true",
		autoscalerPath + `.volumeMounts[?(@.name=="scratch")].mountPath`: "/tmp",
	})
	expectFields(t, namespace, "networkpolicy", map[string]string{".spec.policyTypes": `["Ingress"]`, ".spec.ingress": ""})
	if left := cluster.Kubectl(t, "get", "-A", "serviceaccounts,roles,clusterroles", "-l", "app.kubernetes.io/instance="+namespace, "-o=name"); left != "" {
		t.Errorf("the chart still made %s", left)
	}

	release(t, namespace, `
rbac: {extraRules: [{apiGroups: [autoscaling.x-k8s.io], resources: [provisioningrequests], verbs: [list]}]}
networkPolicy: {enabled: true, ingressFrom: [{podSelector: {matchLabels: {app: prometheus}}}], egress: [{ports: [{port: 443}]}]}
`)
	expectFields(t, namespace, "networkpolicy", map[string]string{
		".spec.policyTypes": `["Ingress","Egress"]`,
		".spec.ingress[0].from[0].podSelector.matchLabels.app": "prometheus",
		".spec.ingress[0].ports[*].port":                       "8085 8087",
		".spec.egress[0].ports[*].port":                        "443",
	})
	eventually(t, "the extra rule holds", func() bool { return permitted(t, namespace, "", "list provisioningrequests.autoscaling.x-k8s.io") })
}

func TestChartInstallsBesideWhatThePatchLeft(t *testing.T) {
	cluster := controlplane.Shared(t)
	namespace := cluster.Namespace(t)
	cluster.Kubectl(t, "-n", namespace, "create", "secret", "generic", namespace+"-cloud-config")
	cluster.Kubectl(t, "-n", namespace, "create", "configmap", "motley-state", "--from-literal=ledger=kept")
	release(t, namespace, "")
	if got := cluster.Kubectl(t, "-n", namespace, "get", "configmap", "motley-state", "-o=jsonpath={.data.ledger}"); got != "kept" {
		t.Errorf("the ledger is now %q", got)
	}
}

func TestUpgradeFromTheFirstReleaseReusesItsValues(t *testing.T) {
	cluster := controlplane.Shared(t)
	namespace := cluster.Namespace(t)
	first := filepath.Join(modules.FromHistory(t, modules.FirstRelease, "deploy/chart"), "deploy", "chart")
	where := []string{"--namespace", namespace, "--kubeconfig", cluster.Kubeconfig}
	controlplane.Output(t, exec.Command(controlplane.Tool(t, "helm"), append([]string{
		"install", namespace, first, "--set", "clusterName=a,image.repository=a,replicas=3,podAnnotations.team=a,machineDeployments.enabled=true",
	}, where...)...))
	controlplane.Output(t, install.Helm(t, "upgrade", namespace, append(where, "--reuse-values")...))

	expectFields(t, namespace, "deployment", map[string]string{
		".spec.replicas": "3",
		".spec.template.metadata.annotations.team": "a",
		evictablePath:                                 "cache,socket",
		podPath + ".securityContext.runAsUser":        "65532",
		autoscalerPath + ".startupProbe.httpGet.path": "/health-check",
	})
	// The old pods listen on a port, and may have to start again before the update ends.
	address := cluster.Kubectl(t, "-n", namespace, "get", "secret", namespace+"-cloud-config", `-o=go-template={{index .data "cloud-config.yaml" | base64decode}}`)
	if !strings.Contains(address, "127.0.0.1:8086") {
		t.Errorf("the old pods now read %q", address)
	}
}

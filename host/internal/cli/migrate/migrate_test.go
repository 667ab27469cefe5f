package migrate

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"sigs.k8s.io/yaml"

	"github.com/motley/motley/host/internal/autoscaler"
)

const secret = "a-literal-secret"

func must[T any](t *testing.T) func(T, error) T {
	return func(value T, err error) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

func migration(t *testing.T, template string) Migration {
	t.Helper()
	d := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: "scaling", Name: "ca", Labels: map[string]string{"helm.sh/chart": "cluster-autoscaler-9.0.0"}}}
	d.Spec.Selector = &metav1.LabelSelector{MatchLabels: map[string]string{"app": "ca"}}
	if err := yaml.UnmarshalStrict([]byte(template), &d.Spec.Template); err != nil {
		t.Fatal(err)
	}
	return Migration{Deployment: autoscaler.Deployment{Deployment: d}, Image: "example.com/motley:1"}
}

// apply merges a patch with the API server's own library.
func apply(t *testing.T, m Migration, output Output) Migration {
	t.Helper()
	if strings.Contains(output.Script+output.YAML, secret) {
		t.Errorf("the output has the secret:\n%s", output.Script)
	}
	bytes := must[[]byte](t)
	merged := bytes(strategicpatch.StrategicMergePatch(bytes(json.Marshal(m.Deployment.Deployment)), bytes(yaml.YAMLToJSON([]byte(output.YAML))), appsv1.Deployment{}))
	m.Deployment.Deployment = &appsv1.Deployment{}
	if err := json.Unmarshal(merged, m.Deployment.Deployment); err != nil {
		t.Fatal(err)
	}
	return m
}

const awsOnTheHostsNetwork = `
metadata: {annotations: {cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes: keys}}
spec:
  hostNetwork: true
  initContainers: [{name: fetch-keys, env: [{name: PASSWORD, value: ` + secret + `}]}]
  containers:
    - {name: logs}
    - name: aws-autoscaler
      command: [./cluster-autoscaler]
      args: [--cloud-provider=aws, --nodes=0:3:burst, --enforce-node-group-min-size=false, --balancing-ignore-label=lifecycle]
      securityContext: {runAsUser: 0}
      env: [{name: AWS_SECRET_ACCESS_KEY, value: ` + secret + `}, {name: AWS_CONFIG_FILE, value: /keys/config}, {name: AWS_REGION, value: eu-central-1}]
      volumeMounts: [{name: keys, mountPath: /keys}, {name: certs, mountPath: /certs}]
  volumes: [{name: keys, emptyDir: {}}, {name: certs, hostPath: {path: /certs}}]`

func TestPatchKeepsTheOperatorsChoicesAndUndoKeepsLaterOnes(t *testing.T) {
	out := must[Output](t)
	before := migration(t, awsOnTheHostsNetwork)
	patched := apply(t, before, out(before.To(Patch)))
	d := patched.Deployment
	flags, sidecar := d.Flags(), d.Sidecar()
	if flags.Last(autoscaler.EnforceMinimumFlag) != "false" || flags.Last(autoscaler.ProviderFlag) != autoscaler.ExternalGRPC || len(flags.All("balancing-ignore-label")) != 7 {
		t.Errorf("Cluster Autoscaler has the flags %v", flags)
	}
	if d.Pod().InitContainers[0].Name != "fetch-keys" || d.Pod().Containers[0].Name != "logs" {
		t.Errorf("the containers are out of order: %+v", d.Pod())
	}
	var mounts []string
	for _, mount := range sidecar.VolumeMounts {
		mounts = append(mounts, mount.Name)
	}
	slices.Sort(mounts)
	if !slices.Contains(sidecar.Args, "--listen="+socket) || sidecar.SecurityContext.RunAsNonRoot != nil || !slices.Equal(mounts, []string{"keys", cacheVolume, socketVolume}) {
		t.Errorf("the sidecar is %+v", sidecar)
	}
	if again := out(patched.To(Patch)); !strings.HasPrefix(again.YAML, "{}\n") {
		t.Errorf("a second migration changes:\n%s", again.YAML)
	}

	for _, m := range []Migration{before, patched} {
		ca := m.Deployment.Autoscaler()
		ca.Args[1] = "--nodes=0:9:burst"
		ca.Args = append(ca.Args, "--expander=random")
	}
	undone := apply(t, patched, out(patched.Undo()))
	if diff := cmp.Diff(before.Deployment.Spec, undone.Deployment.Spec, cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("the way back (-want +got):\n%s", diff)
	}
}

func TestAPatchMadeByHandLosesItsCopies(t *testing.T) {
	m := migration(t, `
spec:
  initContainers:
    - name: motley
      image: example.com/motley:0
      args: [serve, --cluster-name=demo, --nodes=0:3:cx23:fsn1:same, --nodes=0:3:cx23:fsn1:changed, --nodes=0:3:own]
      env: [{name: HCLOUD_TOKEN, value: `+secret+`}, {name: ROBOT_PASSWORD, value: `+secret+`}]
  containers:
    - name: cluster-autoscaler
      command: [./cluster-autoscaler, --cloud-provider=hetzner, --nodes=0:3:cx23:fsn1:same, --nodes=0:9:cx23:fsn1:changed]
      args: [--cloud-provider=externalgrpc, --cloud-config=/etc/motley/cloud-config.yaml]
      env: [{name: HCLOUD_TOKEN, value: `+secret+`}]`)
	output := must[Output](t)(m.To(Patch))
	sidecar := apply(t, m, output).Deployment.Sidecar()
	want := "serve --cluster-name=demo --nodes=0:3:cx23:fsn1:changed --nodes=0:3:own --namespace=scaling --follow=cluster-autoscaler"
	if got := strings.Join(sidecar.Args, " "); got != want || len(sidecar.Env) != 2 || !strings.Contains(strings.Join(output.Notes, " "), "0:9:cx23:fsn1:changed differs") {
		t.Errorf("the sidecar runs %s with %v, and the notes are %q", got, sidecar.Env, output.Notes)
	}
	if _, err := m.To(OfficialChart); err == nil || !strings.Contains(err.Error(), "ROBOT_PASSWORD") {
		t.Errorf("values with a literal password: %v", err)
	}
	m.Image = ""
	for _, target := range []Target{Patch, OfficialChart, Chart} {
		if _, err := m.To(target); err == nil || !strings.Contains(err.Error(), `"example.com/motley:0" may be the first release`) {
			t.Errorf("%s with an image that may lack --follow: %v", target, err)
		}
	}
}

func TestNoTargetPrintsALiteralSecret(t *testing.T) {
	for _, target := range []Target{Patch, OfficialChart, Chart} {
		output := must[Output](t)(migration(t, awsOnTheHostsNetwork).To(target))
		if all := output.Script + output.YAML; strings.Contains(all, secret) || !strings.Contains(all, "example.com/motley") {
			t.Errorf("%s prints:\n%s", target, all)
		}
	}
}

func TestRefusalsNameTheirCause(t *testing.T) {
	for want, change := range map[string]func(*Migration){
		"azure.json":       func(m *Migration) { m.Deployment.Autoscaler().Args[0] = "--cloud-provider=azure" },
		"--cluster-name":   func(m *Migration) { m.ClusterName = "my cluster" },
		"--unset-env":      func(m *Migration) { m.Unset = []string{"TOKEN=" + secret} },
		"share a ledger":   func(m *Migration) { m.Neighbours = append(m.Neighbours, m.patched()) },
		"another variable": func(m *Migration) { m.Deployment.Autoscaler().Env[0].Value = secret + "$(X)" },
	} {
		m := migration(t, awsOnTheHostsNetwork)
		change(&m)
		if _, err := m.To(Chart); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), secret) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestTheDefaultImage(t *testing.T) {
	rolling := func(surge, unavailable string) appsv1.DeploymentStrategy {
		return appsv1.DeploymentStrategy{RollingUpdate: &appsv1.RollingUpdateDeployment{MaxSurge: new(intstr.Parse(surge)), MaxUnavailable: new(intstr.Parse(unavailable))}}
	}
	recreate := appsv1.DeploymentStrategy{Type: appsv1.RecreateDeploymentStrategyType}
	for _, c := range []struct {
		registry, image string
		strategy        appsv1.DeploymentStrategy
		runs            bool
	}{
		{"host:5000/team", "host:5000/team/motley:v2-dirty", recreate, true},
		{"", "motley:v2-dirty", rolling("25%", "25%"), true},
		{"", "motley:v2-dirty", rolling("1", "1"), false},
		{"", "motley:v2-dirty", rolling("0", "25%"), false},
		{"", "motley:v2-dirty", recreate, false},
	} {
		m := migration(t, awsOnTheHostsNetwork)
		m.Image, m.Registry, m.Version, m.Deployment.Spec.Strategy = "", c.registry, "v2+dirty", c.strategy
		output := must[Output](t)(m.To(Patch))
		patched := apply(t, m, output)
		warns := strings.Contains(strings.Join(output.Notes, " "), "pass --image")
		if patched.Deployment.Sidecar().Image != c.image || warns != (c.registry == "") || strings.Contains(output.Script, "\nexit 1\n") == c.runs {
			t.Errorf("%+v gives:\n%s", c, output.Script)
		}
		if script := must[Output](t)(m.To(Chart)).Script; strings.Contains(script, "\nexit 1\n") != warns {
			t.Errorf("%+v gives, for the chart:\n%s", c, script)
		}
		patched.Version = "v3"
		if got := patched.image(); got != c.image {
			t.Errorf("a newer command moves the sidecar to %s", got)
		}
	}
}

func TestSplitImage(t *testing.T) {
	for reference, want := range map[string]image{
		"host:5000/motley":            {"host:5000/motley", ""},
		"host:5000/motley:1":          {"host:5000/motley", "1"},
		"host/motley@sha256:ab":       {"host/motley", "sha256:ab"},
		"host/motley:v1.2@sha256:abc": {"host/motley", "v1.2@sha256:abc"},
	} {
		if got := splitImage(reference); got != want {
			t.Errorf("%s is %+v, want %+v", reference, got, want)
		}
	}
}

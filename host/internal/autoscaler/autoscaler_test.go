package autoscaler

import (
	"fmt"
	"os"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	typedv1 "k8s.io/client-go/kubernetes/typed/core/v1"
	fakev1 "k8s.io/client-go/kubernetes/typed/core/v1/fake"
	clienttesting "k8s.io/client-go/testing"
	"sigs.k8s.io/yaml"
)

func deployment(t *testing.T, pod string) Deployment {
	t.Helper()
	d := Deployment{&appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: "kube-system", Name: "ca"}}}
	if err := yaml.UnmarshalStrict([]byte(pod), d.Pod()); err != nil {
		t.Fatal(err)
	}
	return d
}

func TestGroupsAreReadFromAnyFormOfFlag(t *testing.T) {
	for line, want := range map[string]string{
		"ca --cloud-provider hetzner --enforce-node-group-min-size --nodes 0:1:a --nodes=0:2:b":                  "{[0:1:a 0:2:b] [] }",
		"ca --cloud-provider=azure --nodes=0:1:a":                                                                "{[azure:0:1:a] [] }",
		"ca --cloud_provider=aws --node_group_auto_discovery=asg:tag=a,b=c --cloud-config=/aws":                  "{[] [asg:tag=a,b=c] }",
		"ca --cloud-provider=clusterapi --cloud-config=/management":                                              "{[] [clusterapi:] /management}",
		"ca --cloud-provider=clusterapi --cloud-provider=externalgrpc --cloud-config=/motley":                    "{[] [clusterapi:] }",
		"ca --cloud-provider=clusterapi --cloud-config=/m --cloud-provider=externalgrpc --cloud-config=/address": "{[] [clusterapi:] /m}",
	} {
		if got := fmt.Sprint(parseFlags(strings.Fields(line)).Groups()); got != want {
			t.Errorf("%s gives %s, want %s", line, got, want)
		}
	}
}

func TestFollowTakesLiteralsAndReportsWhatLosesOrIsMissing(t *testing.T) {
	d := deployment(t, `
initContainers:
  - name: motley
    env: [{name: HCLOUD_FIREWALL}, {name: HCLOUD_IMAGE, value: old}, {name: MAX, valueFrom: {secretKeyRef: {name: s, key: max}}}]
containers:
  - name: ca
    command: [cluster-autoscaler, --cloud-provider=hetzner, "--nodes=0:$(MAX):cx23:$(WHERE):a", --nodes=0:9:cx23:fsn1:b, --skip-nodes-with-system-pods=false]
    env:
      - {name: MAX, valueFrom: {secretKeyRef: {name: s, key: max}}}
      - {name: WHERE, value: nbg1}
      - {name: WHERE, value: hel1}
      - {name: HCLOUD_NETWORK, value: "net-$(WHERE)-$$(WHERE)-$(NONE)"}
      - {name: HCLOUD_FIREWALL, value: wall}
      - {name: HCLOUD_IMAGE, value: new}
      - {name: GOMEMLIMIT, value: 100MiB}
      - {name: HCLOUD_TOKEN, valueFrom: {secretKeyRef: {name: s, key: token}}}
      - {name: HCLOUD_CLUSTER_CONFIG_FILE, value: /config/pools}
    volumeMounts: [{name: config, mountPath: /config}, {name: other, mountPath: /conf}]`)
	own := environment{"HCLOUD_FIREWALL": "", "HCLOUD_IMAGE": "old", "MAX": "7"}
	f, err := Follow(d.Pod(), "ca", Groups{Nodes: []string{"0:2:cx23:fsn1:b"}}, own.lookup)
	if got, want := fmt.Sprint(f.DrainFlags, f.Groups.Nodes, f.Env, err),
		"[--skip-nodes-with-system-pods=false] [0:2:cx23:fsn1:b 0:7:cx23:hel1:a] map[HCLOUD_CLUSTER_CONFIG_FILE:/config/pools HCLOUD_NETWORK:net-hel1-$(WHERE)-$(NONE) WHERE:hel1] <nil>"; got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
	wanted := []string{"own HCLOUD_IMAGE wins", "--nodes=0:9:cx23:fsn1:b loses", "takes HCLOUD_TOKEN from a Secret", "a file in /config,"}
	if len(f.Problems) != len(wanted) {
		t.Fatalf("the problems are %+v", f.Problems)
	}
	for i, want := range wanted {
		if !strings.Contains(f.Problems[i].Cause, want) {
			t.Errorf("problem %d is %q, want %q", i, f.Problems[i].Cause, want)
		}
	}
	if _, err := Follow(d.Pod(), "typo", Groups{}, own.lookup); err == nil {
		t.Error("a container that is not there was followed")
	}
}

func TestCheckRefusesWhatCannotBeCarriedOver(t *testing.T) {
	for command, want := range map[string]string{
		`[sh, -c, "cluster-autoscaler\n  --cloud-provider=aws"]`:      "several flags in one word",
		`[cluster-autoscaler, --cloud-provider=gce]`:                  `provider "gce"`,
		`[cluster-autoscaler, --cloud-provider=externalgrpc]`:         "not a Motley",
		`[cluster-autoscaler, --cloud-provider=aws, --kubeconfig=/k]`: "another cluster",
	} {
		if err := deployment(t, "containers: [{name: ca, command: "+command+"}]").Check(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", command, err, want)
		}
	}
	if deployment(t, "containers: [{name: ccm, command: [cloud-controller, --cloud-provider=hcloud]}]").Autoscaler() != nil {
		t.Error("a cloud controller passes for the autoscaler")
	}
}

// withSecret serves one Secret under any name.
func withSecret(data map[string]string) typedv1.CoreV1Interface {
	secret := &corev1.Secret{Data: map[string][]byte{}}
	for key, value := range data {
		secret.Data[key] = []byte(value)
	}
	client := &fakev1.FakeCoreV1{Fake: &clienttesting.Fake{}}
	client.AddReactor("get", "secrets", func(clienttesting.Action) (bool, runtime.Object, error) { return true, secret, nil })
	return client
}

func TestBorrowResolvesAsTheKubeletDoes(t *testing.T) {
	d := deployment(t, `
containers:
  - name: ca
    command: [cluster-autoscaler, --cloud-provider=aws, "--nodes=0:$(S_MAX):a"]
    envFrom: [{prefix: S_, secretRef: {name: s}}]
    env:
      - {name: AWS_SECRET_ACCESS_KEY, value: /starts+with+a+slash}
      - {name: OPTIONAL, valueFrom: {secretKeyRef: {name: s, key: none, optional: true}}}
      - {name: SUBPATH, value: /etc/one.json}
      - {name: PROJECTED, value: /etc/all/sub/renamed}
      - {name: RELATIVE_FILE, value: ../../autoscaler_test.go}
    volumeMounts: [{name: plain, mountPath: /etc/one.json, subPath: MAX}, {name: projected, mountPath: /etc/all/}]
volumes:
  - {name: plain, secret: {secretName: s}}
  - {name: projected, projected: {sources: [{secret: {name: s, items: [{key: MAX, path: sub/renamed}]}}]}}`)
	root := t.TempDir()
	b, err := Borrow(t.Context(), withSecret(map[string]string{"MAX": "4"}), d, Groups{}, root)
	if err != nil {
		t.Fatal(err)
	}
	if _, set := b.Env["OPTIONAL"]; set || b.Groups.Nodes[0] != "0:4:a" || b.Env["AWS_SECRET_ACCESS_KEY"] != "/starts+with+a+slash" || !strings.HasPrefix(b.Env["RELATIVE_FILE"], root) {
		t.Errorf("borrowed %+v", b)
	}
	for _, name := range []string{"SUBPATH", "PROJECTED"} {
		if content, err := os.ReadFile(b.Env[name]); string(content) != "4" {
			t.Errorf("%s holds %q: %v", name, content, err)
		}
	}
}

func TestBorrowRefusesAKubeconfigThatNamesACommand(t *testing.T) {
	d := deployment(t, `
containers: [{name: ca, command: [cluster-autoscaler, --cloud-provider=clusterapi, --cloud-config=/m/value], volumeMounts: [{name: m, mountPath: /m}]}]
volumes: [{name: m, secret: {secretName: s}}]`)
	for user, allowed := range map[string]bool{"token: abc": true, "exec: {command: login}": false, "tokenFile: /token": false} {
		client := withSecret(map[string]string{"value": "{apiVersion: v1, kind: Config, users: [{name: u, user: {" + user + "}}]}"})
		if _, err := Borrow(t.Context(), client, d, Groups{}, t.TempDir()); (err == nil) != allowed {
			t.Errorf("with %s: %v", user, err)
		}
	}
}

//go:build e2e

package install_test

import (
	"fmt"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/motley/motley/test/harness/autoscaler"
	"github.com/motley/motley/test/harness/controlplane"
	"github.com/motley/motley/test/harness/install"
	"github.com/motley/motley/test/harness/modules"
	"github.com/motley/motley/test/sim/awssim"
	"github.com/motley/motley/test/sim/azuresim"
	"github.com/motley/motley/test/sim/machines"
)

// otherCloud is a namespace with an in-tree provider other than Hetzner's.
type otherCloud struct {
	*testing.T
	cluster   *controlplane.Cluster
	namespace string
	secrets   []string
}

func newOtherCloud(t *testing.T, secrets ...string) otherCloud {
	cluster := controlplane.Shared(t)
	return otherCloud{t, cluster, cluster.Namespace(t), secrets}
}

// deploy takes CA's args and variables as the items of YAML lists. The Secret "files" is at /files.
func (c otherCloud) deploy(args, env string, files ...string) {
	c.cluster.Apply(c, c.namespace, fmt.Sprintf(`
{apiVersion: v1, kind: ServiceAccount, metadata: {name: cluster-autoscaler}}
---
{apiVersion: v1, kind: Secret, metadata: {name: files}, stringData: {%s}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: cluster-autoscaler}
spec:
  selector: {matchLabels: {app: ca}}
  template:
    metadata: {labels: {app: ca}}
    spec:
      serviceAccountName: cluster-autoscaler
      volumes: [{name: files, secret: {secretName: files}}]
      containers:
        - {name: cluster-autoscaler, image: ca, command: [./cluster-autoscaler], args: [%s], env: [%s], volumeMounts: [{name: files, mountPath: /files}]}
`, strings.Join(files, ", "), args, env))
}

func literals(env ...string) string {
	var items []string
	for _, variable := range env {
		name, value, _ := strings.Cut(variable, "=")
		items = append(items, fmt.Sprintf("{name: %s, value: %q}", name, value))
	}
	return strings.Join(items, ", ")
}

// sh runs a command line in a shell that has these variables.
func (c otherCloud) sh(line string, env ...string) string {
	c.Helper()
	output := install.NewShell(c, c.cluster.Kubeconfig, env...).Run(strings.ReplaceAll(line, "NS", "-n "+c.namespace))
	for _, secret := range c.secrets {
		if strings.Contains(output, secret) {
			c.Errorf("the output has the secret %s", secret)
		}
	}
	return output
}

// migrateAndGrow orders one machine from the sidecar, and waits until the size is 1 more than it was.
func (c otherCloud) migrateAndGrow(group string, size func() int) {
	c.Helper()
	before := size()
	c.sh("motley migrate NS > migrate.sh && sh migrate.sh && cat migrate.sh")
	pod := install.NewPod(c, c.cluster, c.namespace, "cluster-autoscaler")
	pod.StartMotley("--cache-dir=" + modules.CacheDir())
	client := autoscaler.Connect(c, providerAddress(c.T, pod))
	eventually(c.T, "the group takes an order", func() bool {
		_, err := client.Loop(c.Context())
		return err == nil && client.Increase(c.Context(), group, 1) == nil
	})
	eventually(c.T, "the group grows", func() bool { return size() == before+1 })
}

func TestMigratingAWS(t *testing.T) {
	cloud := awssim.New("eu-central-1", time.Now)
	cloud.AddGroup(awssim.Group{Name: "burst", Max: 5})
	api := httptest.NewServer(cloud)
	t.Cleanup(api.Close)
	c := newOtherCloud(t, awssim.SecretAccessKey, awssim.AccessKeyID)
	const args = `--cloud-provider=aws, --nodes, "2:5:burst"`
	endpoint, keys := "AWS_ENDPOINT_URL="+api.URL, []string{"AWS_ACCESS_KEY_ID=" + awssim.AccessKeyID, "AWS_SECRET_ACCESS_KEY=" + awssim.SecretAccessKey}
	expectPlan := func(shell ...string) {
		t.Helper()
		expectText(t, c.sh("motley plan NS", shell...), `burst: 2 machines`, `Action=SetDesiredCapacity.*DesiredCapacity=2`, `ec2:DescribeInstanceTypes`)
	}

	c.deploy(args, literals(endpoint, "AWS_ROLE_ARN=arn:aws:iam::1:role/ca", "AWS_WEB_IDENTITY_TOKEN_FILE=/token"))
	expectPlan(append(keys, "AWS_REGION=eu-central-1", "ARM_SUBSCRIPTION_ID=of-other-work")...)
	c.deploy(args, literals(endpoint, "AWS_DEFAULT_REGION=eu-central-1", "AWS_SHARED_CREDENTIALS_FILE=/files/keys"),
		fmt.Sprintf(`keys: "[default]\naws_access_key_id=%s\naws_secret_access_key=%s"`, awssim.AccessKeyID, awssim.SecretAccessKey))
	expectPlan("AWS_ACCESS_KEY_ID=another", "AWS_SECRET_ACCESS_KEY=account", "AWS_PROFILE=laptop", "AWS_REGION=us-west-2")
	c.deploy(args, literals(append(keys, endpoint, "AWS_REGION=eu-central-1")...))
	expectPlan("AWS_SESSION_TOKEN=of-other-keys")
	if desired := cloud.Desired("burst"); desired != 0 {
		t.Errorf("the plans left a desired capacity of %d", desired)
	}
	c.migrateAndGrow("burst", func() int { return cloud.Desired("burst") })
}

func TestMigratingAzure(t *testing.T) {
	cloud := azuresim.New(time.Now)
	cloud.AddSet(azuresim.Set{Name: "workers"})
	env := azuresim.Serve(t, cloud)
	c := newOtherCloud(t, env["ARM_CLIENT_SECRET"])
	var settings []string
	for _, name := range []string{"ARM_SUBSCRIPTION_ID", "ARM_RESOURCE_GROUP", "ARM_TENANT_ID", "AZURE_AUTHORITY_HOST", "AZURE_RESOURCE_MANAGER_ENDPOINT"} {
		settings = append(settings, name+"="+env[name])
	}
	const args = `--cloud-provider=azure, "--nodes=1:5:workers"`
	bundle, login := fmt.Sprintf("ca: %q", read(t, env["AZURE_CA_BUNDLE"])), []string{"ARM_CLIENT_ID=" + env["ARM_CLIENT_ID"], "ARM_CLIENT_SECRET=" + env["ARM_CLIENT_SECRET"]}
	expectPlan := func(shell ...string) {
		t.Helper()
		expectText(t, c.sh("motley plan NS", shell...), `workers +azure +1 +0 +5 +ok`, `workers: PATCH .*/workers\b.*\n.*capacity:1`)
	}

	c.deploy(args, literals(append(settings, "AZURE_CA_BUNDLE=/files/ca", "AZURE_CLIENT_ID=the-pods", "ARM_USE_WORKLOAD_IDENTITY_EXTENSION=true")...), bundle)
	expectPlan(login...)
	c.deploy(args, literals(slices.Concat(settings, login, []string{"AZURE_CA_BUNDLE=/files/ca"})...), bundle)
	expectPlan("AZURE_CLIENT_ID=another", "AZURE_CLIENT_SECRET=application", "AWS_PROFILE=laptop")
	if capacity := cloud.Capacity("workers"); capacity != 0 {
		t.Errorf("the plans left a capacity of %d", capacity)
	}
	c.migrateAndGrow("workers", func() int { return cloud.Capacity("workers") })
}

func TestMigratingClusterAPI(t *testing.T) {
	c := newOtherCloud(t)
	machines.Install(t, c.cluster)
	controller := machines.New(t, c.cluster, machines.ClusterAPI, c.namespace)
	controller.Add("pool", 2, 3, 9)
	c.deploy(`--cloud-provider=clusterapi, "--node-group-auto-discovery=clusterapi:namespace=`+c.namespace+`"`, "")
	// The in-tree provider gets by without the right to patch, and without any to KubeOne's objects, which this cluster has too.
	c.sh(`kubectl NS create role ca --verb=get,list,update,watch --resource=machinedeployments.cluster.x-k8s.io,machinedeployments.cluster.x-k8s.io/scale,machinesets.cluster.x-k8s.io,machines.cluster.x-k8s.io &&
		kubectl NS create rolebinding ca --role=ca --serviceaccount=` + c.namespace + `:cluster-autoscaler`)

	expectText(t, c.sh("motley plan NS"), `pool: 1 machine`, `pool: PATCH .*/pool/scale`, `A paused group is shown as frozen`)
	if replicas := controller.Replicas("pool"); replicas != 2 {
		t.Errorf("the plan left %d replicas", replicas)
	}
	c.migrateAndGrow("MachineDeployment/"+c.namespace+"/pool", func() int { return controller.Replicas("pool") })
}

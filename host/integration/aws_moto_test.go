package integration

import (
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/motley/motley/host/internal/hosttest"
	"github.com/motley/motley/test/harness/autoscaler"
	"github.com/motley/motley/test/harness/controlplane"
	"github.com/motley/motley/test/harness/modules"
)

// moto is a running moto_server: an AWS that this project did not write.
type moto struct {
	t   *testing.T
	url string
}

func startMoto(t *testing.T) moto {
	// .ci/run fails without it, and `make test` says that it is missing.
	path, err := exec.Command("sh", filepath.Join(modules.Root(), "hack", "test-tool.sh"), "moto_server").Output()
	if err != nil {
		t.Skip("hack/test-tool.sh cannot obtain moto_server:", err)
	}
	address := controlplane.FreeAddress(t)
	host, port, err := net.SplitHostPort(address)
	must(t, err)
	m := moto{t, "http://" + address}
	setAWSEnv(t, "AWS_REGION", "eu-west-1", "AWS_ENDPOINT_URL", m.url, "AWS_ACCESS_KEY_ID", "test-key", "AWS_SECRET_ACCESS_KEY", "test-secret")
	cmd := exec.Command(strings.TrimSpace(string(path)), "--host", host, "--port", port)
	cmd.Env = append(os.Environ(), "MOTO_EC2_LOAD_DEFAULT_AMIS=false")
	process := controlplane.StartProcess(t, cmd)
	for deadline := time.Now().Add(2 * time.Minute); !strings.Contains(process.Log(), "Running on"); time.Sleep(50 * time.Millisecond) {
		if process.Exited() || time.Now().After(deadline) {
			t.Fatal("moto_server did not start")
		}
	}
	return m
}

// post needs no signature: moto reads only the region and the service from the header.
func (m moto) post(service, path, contentType, body string) string {
	m.t.Helper()
	req, err := http.NewRequestWithContext(m.t.Context(), http.MethodPost, m.url+path, strings.NewReader(body))
	must(m.t, err)
	req.Header.Set("Authorization", "AWS4-HMAC-SHA256 Credential=test-key/20260101/eu-west-1/"+service+"/aws4_request, SignedHeaders=host, Signature=0")
	req.Header.Set("Content-Type", contentType)
	res, err := http.DefaultClient.Do(req)
	must(m.t, err)
	defer res.Body.Close()
	reply, err := io.ReadAll(res.Body)
	if err != nil || res.StatusCode != http.StatusOK {
		m.t.Fatalf("moto answered %s to %s: %s %v", res.Status, body, reply, err)
	}
	return string(reply)
}

// call takes each parameter as NAME=VALUE.
func (m moto) call(service, action string, params ...string) string {
	m.t.Helper()
	form := url.Values{"Action": {action}, "Version": {map[string]string{"ec2": "2016-11-15", "autoscaling": "2011-01-01"}[service]}}
	for _, param := range params {
		name, value, _ := strings.Cut(param, "=")
		form.Set(name, value)
	}
	return m.post(service, "/", "application/x-www-form-urlencoded", form.Encode())
}

// addGroup adds a group with a launch template of the same name. Its tags are KEY=VALUE.
func (m moto) addGroup(name string, desired int, launchData []string, tags ...string) {
	m.t.Helper()
	template := []string{"LaunchTemplateName=" + name}
	for _, param := range launchData {
		template = append(template, "LaunchTemplateData."+param)
	}
	m.call("ec2", "CreateLaunchTemplate", template...)
	group := []string{
		"AutoScalingGroupName=" + name, "MinSize=0", "MaxSize=9", "DesiredCapacity=" + strconv.Itoa(desired),
		"LaunchTemplate.LaunchTemplateName=" + name, "LaunchTemplate.Version=1", "AvailabilityZones.member.1=eu-west-1a",
	}
	for i, tag := range tags {
		key, value, _ := strings.Cut(tag, "=")
		member := "Tags.member." + strconv.Itoa(i+1)
		group = append(group, member+".Key="+key, member+".Value="+value)
	}
	m.call("autoscaling", "CreateAutoScalingGroup", group...)
}

func xmlTexts(reply, element string) (texts []string) {
	for _, match := range regexp.MustCompile("<"+element+">([^<]*)<").FindAllStringSubmatch(reply, -1) {
		texts = append(texts, match[1])
	}
	return texts
}

// group returns a group's desired capacity, and the Nodes that its instances would be.
func (m moto) group(name string) (desired string, nodes []autoscaler.Node) {
	m.t.Helper()
	reply := m.call("autoscaling", "DescribeAutoScalingGroups", "AutoScalingGroupNames.member.1="+name)
	for _, id := range xmlTexts(reply, "InstanceId") {
		nodes = append(nodes, autoscaler.Node{Name: id, ProviderID: "aws:///eu-west-1a/" + id})
	}
	return xmlTexts(reply, "DesiredCapacity")[0], nodes
}

func TestAWSAgainstMoto(t *testing.T) {
	const tags = "k8s.io/cluster-autoscaler/node-template/"
	m := startMoto(t)
	image := "ImageId=" + xmlTexts(m.call("ec2", "RegisterImage", "Name=node"), "imageId")[0]
	m.addGroup("workers", 2, []string{image, "InstanceType=m5.large"}, "scaled=yes", tags+"label/tier=night:NoSchedule", tags+"label/team=a")
	m.addGroup("gpu", 0, []string{image, "InstanceType=g5g.xlarge", "BlockDeviceMapping.1.DeviceName=/dev/sda1", "BlockDeviceMapping.1.Ebs.VolumeSize=100"}, "scaled=yes")
	m.addGroup("attributes", 0, []string{image, "InstanceRequirements.VCpuCount.Min=4", "InstanceRequirements.MemoryMiB.Min=0"})
	m.addGroup("managed", 0, []string{image, "InstanceType=m5.large"}, "scaled=yes", "eks:cluster-name=demo", "eks:nodegroup-name=batch")
	m.addGroup("theirs", 0, []string{image, "InstanceType=m5.large"}, "scaled=no")
	m.post("eks", "/clusters", "application/json", `{"name": "demo", "roleArn": "arn:aws:iam::123456789012:role/eks", "resourcesVpcConfig": {}}`)
	m.post("eks", "/clusters/demo/node-groups", "application/json", `{
		"nodegroupName": "batch", "nodeRole": "arn:aws:iam::123456789012:role/node", "subnets": ["subnet-1"], "capacityType": "SPOT",
		"labels": {"tier": "batch"}, "taints": [{"key": "batch", "value": "true", "effect": "NO_SCHEDULE"}], "tags": {"`+tags+`resources/example.com/fpga": "2"}}`)

	opts := awsOptions("0:5:attributes")
	opts.Server.Discovery = []string{"asg:tag=scaled=yes"}
	h := hosttest.Start(t, opts)
	_, nodes := m.group("workers")
	groups := h.Loop(nodes...).Groups
	if len(groups) != 4 {
		t.Fatalf("groups: %+v", groups)
	}

	has := func(group string, want map[corev1.ResourceName]string) *corev1.Node {
		t.Helper()
		node := groups[group].Template
		for name, quantity := range want {
			if got := node.Status.Capacity[name]; got.String() != quantity || groups[group].Max == 0 {
				t.Errorf("%s has %s of %s and the bounds %+v, want %s", group, &got, name, groups[group].Bounds, quantity)
			}
		}
		return node
	}
	gpu := has("gpu", map[corev1.ResourceName]string{"cpu": "4", "memory": "8Gi", "nvidia.com/gpu": "1", "ephemeral-storage": "100Gi"})
	if gpu.Labels[corev1.LabelArchStable] != "arm64" || gpu.Labels[corev1.LabelTopologyRegion] != "eu-west-1" {
		t.Errorf("the GPU group's labels are %v", gpu.Labels)
	}
	// moto cannot match types to requirements, which costs only the least memory.
	has("attributes", map[corev1.ResourceName]string{"cpu": "4", "memory": "512Mi"})
	h.WantProblem("attributes", "ec2:GetInstanceTypesFromInstanceRequirements")
	managed := has("managed", map[corev1.ResourceName]string{"example.com/fpga": "2"})
	if managed.Labels["tier"] != "batch" || managed.Labels["eks.amazonaws.com/capacityType"] != "SPOT" ||
		!slices.Equal(managed.Spec.Taints, []corev1.Taint{{Key: "batch", Value: "true", Effect: corev1.TaintEffectNoSchedule}}) {
		t.Errorf("the managed group has the labels %v and the taints %v", managed.Labels, managed.Spec.Taints)
	}
	if labels := groups["workers"].Template.Labels; labels["team"] != "a" || labels["tier"] != "" {
		t.Errorf("the workers' labels are %v", labels)
	}
	h.WantProblem("workers", tags+"label/tier")

	must(t, h.CA.Increase(t.Context(), "workers", 2), h.CA.Increase(t.Context(), "managed", 1))
	h.Settle()
	desired, nodes := m.group("workers")
	if grown, _ := m.group("managed"); desired != "4" || len(nodes) != 4 || grown != "1" {
		t.Fatalf("after the scale-ups the workers want %s and have %v, and the managed group wants %s", desired, nodes, grown)
	}
	h.LoopUntil("the instances replacing their placeholders", 3, func(v autoscaler.View) bool {
		return !slices.ContainsFunc(nodes, func(n autoscaler.Node) bool { return v.Nodes[n.Name].ID != "workers" }) && v.Groups["workers"].Target == 4
	}, nodes...)

	must(t, h.CA.Delete(t.Context(), "workers", nodes[1]))
	h.Settle()
	desired, left := m.group("workers")
	if desired != "3" || len(left) != 3 || slices.ContainsFunc(left, func(n autoscaler.Node) bool { return n.Name == nodes[1].Name }) {
		t.Errorf("after deleting %s the workers want %s and have %v", nodes[1].Name, desired, left)
	}
}

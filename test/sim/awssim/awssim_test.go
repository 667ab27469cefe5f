package awssim_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/credentials/endpointcreds"
	"github.com/aws/aws-sdk-go-v2/credentials/stscreds"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	astypes "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	"github.com/aws/smithy-go"
	"github.com/google/go-cmp/cmp"

	"github.com/motley/motley/test/sim/awssim"
)

const region = "eu-west-1"

func start(t *testing.T) (*awssim.Cloud, aws.Config) {
	cloud := awssim.New(region, time.Now)
	return cloud, serve(t, cloud)
}

func serve(t *testing.T, handler http.Handler) aws.Config {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return aws.Config{
		Region:           region,
		BaseEndpoint:     &server.URL,
		Credentials:      credentials.NewStaticCredentialsProvider(awssim.AccessKeyID, awssim.SecretAccessKey, ""),
		RetryMaxAttempts: 1,
	}
}

func code(err error) string {
	if api := smithy.APIError(nil); errors.As(err, &api) {
		return api.ErrorCode()
	}
	return fmt.Sprint(err)
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got)\n%s", diff)
	}
}

func describe(t *testing.T, config aws.Config) error {
	_, err := autoscaling.NewFromConfig(config).DescribeAutoScalingGroups(t.Context(), nil)
	return err
}

func TestGroupsAreFilteredAndPaged(t *testing.T) {
	cloud, config := start(t)
	for n := range 130 {
		cloud.AddGroup(awssim.Group{Name: fmt.Sprint("g", n), Tags: map[string]string{"on": "", "half": fmt.Sprint(n % 2)}})
	}
	cloud.AddGroup(awssim.Group{Name: "other", Tags: map[string]string{"half": "1"}})
	pages := autoscaling.NewDescribeAutoScalingGroupsPaginator(autoscaling.NewFromConfig(config), &autoscaling.DescribeAutoScalingGroupsInput{
		Filters: []astypes.Filter{{Name: new("tag-key"), Values: []string{"on"}}, {Name: new("tag:half"), Values: []string{"1"}}},
	})
	var sizes []int
	for pages.HasMorePages() {
		sizes = append(sizes, len(must(pages.NextPage(t.Context())).AutoScalingGroups))
	}
	equal(t, sizes, []int{50, 15})
}

func TestClientReadsAGroup(t *testing.T) {
	cloud, config := start(t)
	cloud.AddGroup(awssim.Group{
		Name: "a&b", Min: 1, Max: 5, Desired: 1, ProtectNewInstances: true, Suspended: []string{"AZRebalance"}, CapacityType: "units", Tags: map[string]string{"k": "<v>"},
		Overrides: []awssim.Override{{InstanceType: "m5.xlarge", Weight: "2", LaunchTemplate: "arm"}, {Requirements: &awssim.Requirements{VCPUs: 4, MemoryMiB: 512, NvidiaGPUs: 1}}},
	})
	g := must(autoscaling.NewFromConfig(config).DescribeAutoScalingGroups(t.Context(), &autoscaling.DescribeAutoScalingGroupsInput{AutoScalingGroupNames: []string{"a&b", "absent"}})).AutoScalingGroups[0]
	equal(t, []any{*g.AutoScalingGroupName, *g.MinSize, *g.MaxSize, *g.DesiredCapacity, *g.DesiredCapacityType, *g.NewInstancesProtectedFromScaleIn, *g.SuspendedProcesses[0].ProcessName, *g.Tags[0].Value, g.AvailabilityZones[0]},
		[]any{"a&b", int32(1), int32(5), int32(1), "units", true, "AZRebalance", "<v>", "eu-west-1a"})
	i := g.Instances[0]
	equal(t, []any{*i.InstanceId, *i.AvailabilityZone, i.LifecycleState, *i.ProtectedFromScaleIn}, []any{cloud.Instances()[0].ID, "eu-west-1a", astypes.LifecycleStateInService, true})
	policy := g.MixedInstancesPolicy.LaunchTemplate
	first, needs := policy.Overrides[0], policy.Overrides[1].InstanceRequirements
	equal(t, []any{*policy.LaunchTemplateSpecification.LaunchTemplateId, *first.InstanceType, *first.WeightedCapacity, *first.LaunchTemplateSpecification.LaunchTemplateName, *needs.VCpuCount.Min, *needs.MemoryMiB.Min, *needs.AcceleratorCount.Min, needs.AcceleratorManufacturers[0]},
		[]any{"lt-a&b", "m5.xlarge", "2", "arm", int32(4), int32(512), int32(1), astypes.AcceleratorManufacturerNvidia})
}

func TestClientReadsWhatAGroupLaunches(t *testing.T) {
	cloud, config := start(t)
	cloud.AddLaunchConfiguration("old", "t2.small")
	cloud.AddLaunchTemplate(awssim.LaunchTemplate{Name: "gpu", Versions: []string{"m5.large", "g4dn.12xlarge"}, Requirements: &awssim.Requirements{VCPUs: 2, MemoryMiB: 64, NvidiaGPUs: 1}})
	cloud.AddGroup(awssim.Group{Name: "g", Max: 2, Desired: 2})
	client := ec2.NewFromConfig(config)

	old := must(autoscaling.NewFromConfig(config).DescribeLaunchConfigurations(t.Context(), &autoscaling.DescribeLaunchConfigurationsInput{LaunchConfigurationNames: []string{"old"}}))
	equal(t, *old.LaunchConfigurations[0].InstanceType, "t2.small")

	data := must(client.DescribeLaunchTemplateVersions(t.Context(), &ec2.DescribeLaunchTemplateVersionsInput{LaunchTemplateId: new("lt-gpu"), Versions: []string{"$Latest"}})).LaunchTemplateVersions[0].LaunchTemplateData
	needs := data.InstanceRequirements
	equal(t, []any{string(data.InstanceType), *needs.VCpuCount.Min, *needs.MemoryMiB.Min, *needs.AcceleratorCount.Min, string(needs.AcceleratorManufacturers[0])}, []any{"g4dn.12xlarge", int32(2), int32(64), int32(1), "nvidia"})

	info := must(client.DescribeInstanceTypes(t.Context(), &ec2.DescribeInstanceTypesInput{InstanceTypes: []ec2types.InstanceType{data.InstanceType}})).InstanceTypes[0]
	equal(t, []any{*info.VCpuInfo.DefaultVCpus, *info.MemoryInfo.SizeInMiB, *info.GpuInfo.Gpus[0].Count, *info.GpuInfo.Gpus[0].Manufacturer, string(info.ProcessorInfo.SupportedArchitectures[0])}, []any{int32(48), int64(196608), int32(4), "NVIDIA", "x86_64"})

	second := cloud.Instances()[1]
	found := must(client.DescribeInstances(t.Context(), &ec2.DescribeInstancesInput{Filters: []ec2types.Filter{{Name: new("instance-id"), Values: []string{second.ID, "i-0"}}}})).Reservations
	equal(t, []any{len(found), *found[0].Instances[0].InstanceId, *found[0].Instances[0].PrivateDnsName}, []any{1, second.ID, second.PrivateDNSName})
}

func TestClientReadsImagesAndMatchingTypes(t *testing.T) {
	cloud, config := start(t)
	cloud.AddImage(awssim.Image{ID: "ami-1", Name: "n", Architecture: "arm64", Platform: "windows", Volumes: map[string]int{"/dev/xvda": 20}})
	cloud.AddLaunchTemplate(awssim.LaunchTemplate{Name: "lt", Versions: []string{""}, Image: "ami-1", Volumes: map[string]int{"/dev/xvdb": 50}})
	client := ec2.NewFromConfig(config)

	data := must(client.DescribeLaunchTemplateVersions(t.Context(), &ec2.DescribeLaunchTemplateVersionsInput{LaunchTemplateName: new("lt"), Versions: []string{"1"}})).LaunchTemplateVersions[0].LaunchTemplateData
	equal(t, []any{*data.BlockDeviceMappings[0].DeviceName, *data.BlockDeviceMappings[0].Ebs.VolumeSize}, []any{"/dev/xvdb", int32(50)})
	image := must(client.DescribeImages(t.Context(), &ec2.DescribeImagesInput{ImageIds: []string{*data.ImageId}})).Images[0]
	equal(t, []any{*image.Name, string(image.Architecture), string(image.Platform), *image.RootDeviceName, *image.BlockDeviceMappings[0].Ebs.VolumeSize}, []any{"n", "arm64", "windows", "/dev/xvda", int32(20)})

	matches := must(client.GetInstanceTypesFromInstanceRequirements(t.Context(), &ec2.GetInstanceTypesFromInstanceRequirementsInput{
		ArchitectureTypes: []ec2types.ArchitectureType{"x86_64"}, VirtualizationTypes: []ec2types.VirtualizationType{image.VirtualizationType},
		InstanceRequirements: &ec2types.InstanceRequirementsRequest{
			VCpuCount: &ec2types.VCpuCountRangeRequest{Min: new(int32(4))}, MemoryMiB: &ec2types.MemoryMiBRequest{Min: new(int32(0))},
			ExcludedInstanceTypes: []string{"m5.xlarge", "g4dn.12xlarge"},
		},
	})).InstanceTypes
	equal(t, []any{len(matches), *matches[0].InstanceType}, []any{1, "g4ad.xlarge"})
}

func TestClientReadsAManagedNodeGroup(t *testing.T) {
	cloud, config := start(t)
	cloud.AddNodeGroup(awssim.NodeGroup{
		Cluster: "c", Name: "n", CapacityType: "SPOT", AMIType: "CUSTOM", DiskGiB: 40,
		Labels: map[string]string{"a": "b"}, Taints: []awssim.Taint{{Key: "k", Value: "v", Effect: "NO_EXECUTE"}}, Tags: map[string]string{"t": "u"},
	})
	client, input := eks.NewFromConfig(config), &eks.DescribeNodegroupInput{ClusterName: new("c"), NodegroupName: new("n")}
	n := must(client.DescribeNodegroup(t.Context(), input)).Nodegroup
	equal(t, []any{*n.NodegroupName, string(n.CapacityType), string(n.AmiType), *n.DiskSize, n.Labels["a"], *n.Taints[0].Key, *n.Taints[0].Value, string(n.Taints[0].Effect), n.Tags["t"]},
		[]any{"n", "SPOT", "CUSTOM", int32(40), "b", "k", "v", "NO_EXECUTE", "u"})
	cloud.SetDenied("DescribeNodegroup", true)
	_, err := client.DescribeNodegroup(t.Context(), input)
	equal(t, code(err), "AccessDeniedException")
}

func TestClientSeesReadsLag(t *testing.T) {
	cloud, config := start(t)
	cloud.AddGroup(awssim.Group{Name: "g", Max: 5, Desired: 2})
	read := func() []int {
		g := must(autoscaling.NewFromConfig(config).DescribeAutoScalingGroups(t.Context(), nil)).AutoScalingGroups[0]
		return []int{int(*g.DesiredCapacity), len(g.Instances)}
	}
	cloud.SetStale(true)
	cloud.SetLifecycleLag(true)
	cloud.UpdateGroup("g", func(g *awssim.Group) { g.Desired = 1 })
	equal(t, read(), []int{2, 2})
	cloud.SetStale(false)
	equal(t, read(), []int{1, 2})
	cloud.SetLifecycleLag(false)
	equal(t, read(), []int{1, 1})
}

func TestScaling(t *testing.T) {
	cloud, config := start(t)
	cloud.AddGroup(awssim.Group{Name: "g", Min: 1, Max: 5, Desired: 2})
	client := autoscaling.NewFromConfig(config)
	resize := func(size int32) error {
		_, err := client.SetDesiredCapacity(t.Context(), &autoscaling.SetDesiredCapacityInput{AutoScalingGroupName: new("g"), DesiredCapacity: &size})
		return err
	}
	terminate := func(id string) error {
		_, err := client.TerminateInstanceInAutoScalingGroup(t.Context(), &autoscaling.TerminateInstanceInAutoScalingGroupInput{InstanceId: &id, ShouldDecrementDesiredCapacity: new(true)})
		return err
	}
	equal(t, code(resize(6)), "ValidationError")

	cloud.UpdateGroup("g", func(g *awssim.Group) { g.LaunchError = "no capacity" })
	equal(t, resize(4), nil)
	newest := must(client.DescribeScalingActivities(t.Context(), &autoscaling.DescribeScalingActivitiesInput{AutoScalingGroupName: new("g")})).Activities[0]
	equal(t, []any{newest.StatusCode, *newest.StatusMessage, len(cloud.Instances())}, []any{astypes.ScalingActivityStatusCodeFailed, "no capacity", 2})

	// A launch that races with a lower capacity costs the oldest instance that is not protected.
	old := cloud.Instances()
	cloud.UpdateInstance(old[0].ID, func(i *awssim.Instance) { i.Protected = true })
	cloud.Before("SetDesiredCapacity", func() { cloud.Launch("g", 1) })
	equal(t, resize(2), nil)
	equal(t, terminate(old[0].ID), nil)
	equal(t, cloud.Terminations(), []awssim.Termination{{ID: old[1].ID, ScaleIn: true}, {ID: old[0].ID}})
	equal(t, cloud.Desired("g"), 1)
	equal(t, code(terminate(cloud.Instances()[0].ID)), "ValidationError")
}

func TestFaults(t *testing.T) {
	cloud, config := start(t)
	cloud.Throttle("DescribeAutoScalingGroups", 1)
	equal(t, code(describe(t, config)), "Throttling")
	cloud.SetDenied("DescribeAutoScalingGroups", true)
	cloud.SetDenied("DescribeInstanceTypes", true)
	_, err := ec2.NewFromConfig(config).DescribeInstanceTypes(t.Context(), nil)
	equal(t, code(err), "UnauthorizedOperation")
	equal(t, code(describe(t, config)), "AccessDenied")
	cloud.SetDown(true)
	equal(t, code(describe(t, config)), "ServiceUnavailable")
}

func TestWrongSignaturesAreRefused(t *testing.T) {
	cloud, good := start(t)
	withKey := func(id, secret, token string) aws.Config {
		config := good.Copy()
		config.Credentials = credentials.NewStaticCredentialsProvider(id, secret, token)
		return config
	}
	elsewhere, anonymous := good.Copy(), good.Copy()
	elsewhere.Region, anonymous.Credentials = "us-east-1", aws.AnonymousCredentials{}
	changedOnTheWay := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		r.Body = io.NopCloser(io.MultiReader(r.Body, bytes.NewBufferString("&MaxRecords=1")))
		cloud.ServeHTTP(w, r)
	}))
	late := serve(t, awssim.New(region, func() time.Time { return time.Now().Add(time.Hour) }))

	equal(t, describe(t, good), nil)
	equal(t, code(describe(t, withKey(awssim.AccessKeyID, "wrong", ""))), "SignatureDoesNotMatch")
	equal(t, code(describe(t, withKey("unknown", awssim.SecretAccessKey, ""))), "InvalidClientTokenId")
	equal(t, code(describe(t, withKey(awssim.AccessKeyID, awssim.SecretAccessKey, "stray"))), "InvalidClientTokenId")
	equal(t, code(describe(t, anonymous)), "MissingAuthenticationToken")
	for _, config := range []aws.Config{elsewhere, changedOnTheWay, late} {
		equal(t, code(describe(t, config)), "SignatureDoesNotMatch")
	}
}

type podToken string

func (p podToken) GetIdentityToken() ([]byte, error) { return []byte(p), nil }

func TestPodsGetCredentials(t *testing.T) {
	cloud, config := start(t)
	providers := func(token string) map[string]aws.CredentialsProvider {
		return map[string]aws.CredentialsProvider{
			"web-identity": stscreds.NewWebIdentityRoleProvider(sts.NewFromConfig(config), awssim.RoleARN, podToken(token)),
			"container":    endpointcreds.New(*config.BaseEndpoint+awssim.ContainerCredentialsPath, func(o *endpointcreds.Options) { o.AuthorizationToken = token }),
		}
	}
	for source, provider := range providers(awssim.PodToken) {
		config.Credentials = provider
		equal(t, describe(t, config), nil)
		requests := cloud.Requests()
		equal(t, requests[len(requests)-1].Source, source)
	}
	for source, provider := range providers("wrong") {
		if _, err := provider.Retrieve(t.Context()); err == nil {
			t.Errorf("%s took a wrong token", source)
		}
	}
}

package main

import (
	"cmp"
	"context"
	"strings"

	"github.com/motley/motley/sdk"
)

// launchSpec is what a launch configuration, a launch template or an override says of new instances.
type launchSpec struct {
	Type         string
	Requirements requirements
	Image        string
	// Version is the number of the launch template's version.
	Version int
	// Volumes holds GiB by device name.
	Volumes map[string]int
}

func readLaunchSpec(e *element) launchSpec {
	return launchSpec{
		Type: e.text("InstanceType"), Requirements: readRequirements(e), Image: e.text("ImageId"),
		Volumes: readVolumes(cmp.Or(e.at("BlockDeviceMappings"), e.at("blockDeviceMappingSet"))),
	}
}

func readVolumes(mappings *element) map[string]int {
	volumes := map[string]int{}
	for _, mapping := range mappings.list() {
		volumes[mapping.text("DeviceName")] = mapping.number("Ebs", "VolumeSize")
	}
	return volumes
}

func (s launchSpec) choosesType() bool { return s.Type != "" || s.Requirements != nil }

// launchSpec follows the first override of a mixed policy, as the in-tree provider does. With an error, it has what that override says.
func (g autoScalingGroup) launchSpec(ctx context.Context) (launchSpec, error) {
	if name := g.text("LaunchConfigurationName"); name != "" {
		return cached(ctx, "configuration/"+name, func() (launchSpec, error) {
			result, err := autoScaling.lookUp(ctx, "DescribeLaunchConfigurations", numbered("LaunchConfigurationNames.member", name))
			return readLaunchSpec(result.at("LaunchConfigurations", "member")), err
		})
	}
	first := g.at("MixedInstancesPolicy", "LaunchTemplate", "Overrides", "member")
	spec, err := ofLaunchTemplate(ctx, cmp.Or(
		first.at("LaunchTemplateSpecification"),
		g.at("MixedInstancesPolicy", "LaunchTemplate", "LaunchTemplateSpecification"),
		g.at("LaunchTemplate"),
	))
	override := readLaunchSpec(first)
	if override.choosesType() {
		spec.Type, spec.Requirements = override.Type, override.Requirements
	}
	spec.Image = cmp.Or(override.Image, spec.Image)
	return spec, err
}

func ofLaunchTemplate(ctx context.Context, ref *element) (launchSpec, error) {
	params := numbered("LaunchTemplateVersion", cmp.Or(ref.text("Version"), "$Default"))
	if id := ref.text("LaunchTemplateId"); id != "" {
		params["LaunchTemplateId"] = id
	} else {
		params["LaunchTemplateName"] = ref.text("LaunchTemplateName")
	}
	return cached(ctx, "template/"+params.Encode(), func() (launchSpec, error) {
		result, err := ec2.lookUp(ctx, "DescribeLaunchTemplateVersions", params)
		version := result.at("launchTemplateVersionSet", "item")
		spec := readLaunchSpec(version.at("launchTemplateData"))
		spec.Version = version.number("versionNumber")
		return spec, err
	})
}

// image is empty if EC2 does not describe it.
type image struct {
	Architecture, Virtualization string
	Windows                      bool
	// PodDevice is the device that holds the kubelet's directory, and PodGiB its size in the image.
	PodDevice string
	PodGiB    int
}

var kubernetesArch = map[string]string{"x86_64": "amd64", "i386": "amd64", "x86_64_mac": "amd64", "arm64": "arm64", "arm64_mac": "arm64"}

const bottlerocketDataDevice = "/dev/xvdb"

func (s launchSpec) image(ctx context.Context) (image, error) {
	if !strings.HasPrefix(s.Image, "ami-") {
		return image{}, nil // It may be a parameter of Systems Manager.
	}
	return cached(ctx, "image/"+s.Image, func() (image, error) {
		result, err := ec2.lookUp(ctx, "DescribeImages", numbered("ImageId", s.Image))
		if strings.HasPrefix(sdk.CodeOf(err), "InvalidAMIID") {
			return image{}, nil // A launch says so itself.
		}
		e := result.at("imagesSet", "item")
		found := image{
			Architecture: e.text("architecture"), Virtualization: e.text("virtualizationType"),
			Windows: strings.EqualFold(e.text("platform"), "windows"), PodDevice: e.text("rootDeviceName"),
		}
		if strings.HasPrefix(e.text("name"), "bottlerocket-") {
			found.PodDevice = bottlerocketDataDevice
		}
		found.PodGiB = readVolumes(e.at("blockDeviceMapping"))[found.PodDevice]
		return found, err
	})
}

// diskGiB is the size of the volume that pods' ephemeral storage is on, or 0 if that is not known.
func (s launchSpec) diskGiB(from image) int {
	if from.PodDevice != "" {
		return cmp.Or(s.Volumes[from.PodDevice], from.PodGiB)
	}
	if _, mayBeBottlerocket := s.Volumes[bottlerocketDataDevice]; mayBeBottlerocket {
		return 0
	}
	return cmp.Or(s.Volumes["/dev/xvda"], s.Volumes["/dev/sda1"])
}

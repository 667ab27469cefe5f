package awssim

import (
	"maps"
	"net/url"
	"slices"
)

// Image is a machine image. It boots from /dev/xvda.
type Image struct {
	ID, Name string
	// Architecture is x86_64 or arm64, and Platform is windows or empty.
	Architecture, Platform string
	// Volumes holds GiB by device name.
	Volumes map[string]int
}

// AddImage adds or replaces an image.
func (c *Cloud) AddImage(image Image) { c.locked(func() { c.images[image.ID] = image }) }

type volumeXML struct {
	Device string `xml:"deviceName"`
	GiB    int    `xml:"ebs>volumeSize"`
}

func volumesXML(volumes map[string]int) (out []volumeXML) {
	for _, device := range slices.Sorted(maps.Keys(volumes)) {
		out = append(out, volumeXML{device, volumes[device]})
	}
	return out
}

func (c *Cloud) describeImages(form url.Values) (any, *failure) {
	type imageXML struct {
		ID             string      `xml:"imageId"`
		Name           string      `xml:"name"`
		Architecture   string      `xml:"architecture"`
		Platform       string      `xml:"platform,omitempty"`
		Virtualization string      `xml:"virtualizationType"`
		RootDevice     string      `xml:"rootDeviceName"`
		Volumes        []volumeXML `xml:"blockDeviceMapping>item"`
	}
	var result struct {
		Images []imageXML `xml:"imagesSet>item"`
	}
	for _, id := range list(form, "ImageId") {
		image, ok := c.images[id]
		if !ok {
			return nil, invalid("InvalidAMIID.NotFound", "The image id '[%s]' does not exist", id)
		}
		result.Images = append(result.Images, imageXML{id, image.Name, image.Architecture, image.Platform, "hvm", "/dev/xvda", volumesXML(image.Volumes)})
	}
	return result, nil
}

package main

import (
	"cmp"
	"encoding/json"
	"fmt"

	"github.com/motley/motley/sdk"
)

// These tags record what Nova does not give back to a project's member.
const (
	userDataTagPrefix = "motley-user-data="
	// imageTagPrefix is for a server that boots from a volume.
	imageTagPrefix = "motley-image="
)

// serverFlavor is a copy of the flavor as it was when the server got it. It has no ID.
type serverFlavor struct {
	Name  string `json:"original_name"`
	VCPUs int    `json:"vcpus"`
	RAM   int    `json:"ram"`
}

func (f serverFlavor) size() string { return fmt.Sprintf("%d vCPUs with %d MiB", f.VCPUs, f.RAM) }

type serverImage struct{ ID string }

// UnmarshalJSON also takes the empty string that Nova sends for a server that boots from a volume.
func (i *serverImage) UnmarshalJSON(data []byte) error {
	if data[0] != '{' {
		return nil
	}
	return json.Unmarshal(data, (*struct{ ID string })(i))
}

// spec is what a pool would give a new server. The zero value marks no server.
type spec struct {
	flavor                  serverFlavor
	image, userDataChecksum string
}

func specOf(p pool, r resources) spec {
	return spec{serverFlavor{r.flavor.Name, r.flavor.VCPUs, r.flavor.RAM}, r.image.ID, sdk.Checksum(p.userData())}
}

func (want spec) markOutdated(in *sdk.Instance, s server) {
	sdk.MarkOutdated(in, "flavor", s.Flavor.Name, want.flavor.Name)
	// Nova cannot edit a flavor, so operators make a new one of the same name.
	if s.Flavor != want.flavor && s.Flavor.Name == want.flavor.Name && s.Flavor.VCPUs > 0 && want.flavor.VCPUs > 0 {
		sdk.MarkOutdated(in, "flavor's size", s.Flavor.size(), want.flavor.size())
	}
	sdk.MarkOutdated(in, "image", cmp.Or(s.Image.ID, s.tagValue(imageTagPrefix)), want.image)
	sdk.MarkOutdated(in, "user data's checksum", s.tagValue(userDataTagPrefix), want.userDataChecksum)
}

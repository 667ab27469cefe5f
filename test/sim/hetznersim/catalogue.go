package hetznersim

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"
	"k8s.io/apimachinery/pkg/labels"
)

// model is a server type in the catalogue.
type model struct {
	Name string
	// Architecture is x86 (the default) or arm.
	Architecture  string
	Cores, DiskGB int
	MemoryGB      float32
	// Offers holds the locations that sell it, by name.
	Offers map[string]Offer

	id       int64
	unlisted bool
}

// Offer is a server type in one location.
type Offer struct {
	HourlyPrice float64
	// Unavailable is the catalogue's hint, and stops no create; see [Cloud.SetSoldOut].
	Unavailable bool
	// RetiredAfter, if set, deprecates the offer and refuses creates from then on.
	RetiredAfter time.Time
}

var locations = []schema.Location{
	{ID: 1, Name: "fsn1", Description: "Falkenstein DC Park 1", Country: "DE", City: "Falkenstein", Latitude: 50.47612, Longitude: 12.370071, NetworkZone: "eu-central"},
	{ID: 2, Name: "nbg1", Description: "Nuremberg DC Park 1", Country: "DE", City: "Nuremberg", Latitude: 49.452102, Longitude: 11.076665, NetworkZone: "eu-central"},
	{ID: 3, Name: "hel1", Description: "Helsinki DC Park 1", Country: "FI", City: "Helsinki", Latitude: 60.169855, Longitude: 24.938379, NetworkZone: "eu-central"},
	{ID: 4, Name: "ash", Description: "Ashburn, VA", Country: "US", City: "Ashburn, VA", Latitude: 39.045821, Longitude: -77.487073, NetworkZone: "us-east"},
}

func (c *Cloud) stock() {
	europe := func(offer Offer) map[string]Offer {
		return map[string]Offer{"fsn1": offer, "nbg1": offer, "hel1": offer}
	}
	longAgo := time.Date(1999, 12, 31, 0, 0, 0, 0, time.UTC) // Past on any test's clock.
	for _, serverType := range []model{
		{Name: "cx22", Cores: 2, MemoryGB: 4, DiskGB: 40, Offers: europe(Offer{HourlyPrice: 0.006, RetiredAfter: longAgo})},
		{Name: "cx23", Cores: 2, MemoryGB: 4, DiskGB: 40, Offers: europe(Offer{HourlyPrice: 0.0048})},
		{Name: "cx33", Cores: 4, MemoryGB: 8, DiskGB: 80, Offers: europe(Offer{HourlyPrice: 0.008})},
		{Name: "cx43", Cores: 8, MemoryGB: 16, DiskGB: 160, Offers: europe(Offer{HourlyPrice: 0.0144})},
		{Name: "cpx22", Cores: 2, MemoryGB: 4, DiskGB: 80, Offers: europe(Offer{HourlyPrice: 0.0096})},
		{Name: "cpx32", Cores: 4, MemoryGB: 8, DiskGB: 160, Offers: europe(Offer{HourlyPrice: 0.0168})},
		{Name: "ccx13", Cores: 2, MemoryGB: 8, DiskGB: 80, Offers: europe(Offer{HourlyPrice: 0.0192})},
		{Name: "cax11", Architecture: "arm", Cores: 2, MemoryGB: 4, DiskGB: 40, Offers: europe(Offer{HourlyPrice: 0.0053})},
		{Name: "cax21", Architecture: "arm", Cores: 4, MemoryGB: 8, DiskGB: 80, Offers: europe(Offer{HourlyPrice: 0.0096})},
	} {
		serverType.id, serverType.Architecture = int64(101+len(c.types)), cmp.Or(serverType.Architecture, "x86")
		c.types = append(c.types, serverType)
	}
	for _, name := range []string{"ubuntu-24.04", "ubuntu-20.04", "debian-12"} {
		c.AddImage(Image{Name: name})
		c.AddImage(Image{Name: name, Architecture: "arm"})
	}
}

// SetOffer changes how a type is sold in a location.
func (c *Cloud) SetOffer(serverType, location string, offer Offer) {
	defer c.lock()()
	c.typeNamed(serverType).Offers[location] = offer
}

// RemoveServerType takes a type out of the catalogue. Its servers stay.
func (c *Cloud) RemoveServerType(name string) {
	defer c.lock()()
	c.typeNamed(name).unlisted = true
}

func (c *Cloud) typeNamed(name string) *model {
	i := slices.IndexFunc(c.types, func(t model) bool { return t.Name == name })
	if i < 0 {
		panic("hetznersim: no server type " + name)
	}
	return &c.types[i]
}

func (c *Cloud) catalogue() []schema.ServerType {
	var listed []schema.ServerType
	for _, serverType := range c.types {
		if !serverType.unlisted {
			listed = append(listed, serverType.render())
		}
	}
	return listed
}

func (t model) render() schema.ServerType {
	out := schema.ServerType{
		ID: t.id, Name: t.Name, Description: strings.ToUpper(t.Name), Category: "regular_purpose",
		Cores: t.Cores, Memory: t.MemoryGB, Disk: t.DiskGB, StorageType: "local", CPUType: "shared", Architecture: t.Architecture,
	}
	for _, location := range locations {
		offer, sold := t.Offers[location.Name]
		if !sold {
			continue
		}
		out.Locations = append(out.Locations, schema.ServerTypeLocation{
			ID: location.ID, Name: location.Name, Available: !offer.Unavailable, DeprecatableResource: deprecation(offer.RetiredAfter),
		})
		out.Prices = append(out.Prices, schema.PricingServerTypePrice{
			Location: location.Name, PriceHourly: price(offer.HourlyPrice), PriceMonthly: price(offer.HourlyPrice * 624),
			IncludedTraffic: 20 << 40, PricePerTBTraffic: price(1),
		})
	}
	return out
}

func price(net float64) schema.Price {
	return schema.Price{Net: fmt.Sprintf("%.10f", net), Gross: fmt.Sprintf("%.16f", net*1.19)}
}

func deprecation(retiredAfter time.Time) (out schema.DeprecatableResource) {
	if !retiredAfter.IsZero() {
		out.Deprecation = &schema.DeprecationInfo{Announced: retiredAfter.AddDate(0, -3, 0), UnavailableAfter: retiredAfter}
	}
	return out
}

// Image is a system image or, without a name, a snapshot.
type Image struct {
	Name string
	// Architecture is x86 (the default) or arm.
	Architecture string
	Labels       map[string]string
	// RetiredAfter, if set, deprecates it.
	RetiredAfter time.Time
}

// AddImage adds an image that is newer than all before it, and returns its ID.
func (c *Cloud) AddImage(image Image) int64 {
	defer c.lock()()
	out := schema.Image{
		ID: c.newID(), Status: "available", Type: "snapshot", Description: cmp.Or(image.Name, "snapshot"), DiskSize: 5,
		Created: new(c.now()), OSFlavor: "ubuntu", Architecture: cmp.Or(image.Architecture, "x86"),
		Labels: cloneLabels(image.Labels), DeprecatableResource: deprecation(image.RetiredAfter),
	}
	if image.Name != "" {
		out.Type, out.Name, out.RapidDeploy = "system", &image.Name, true
	}
	if out.Deprecation != nil {
		out.Deprecated = &out.Deprecation.Announced //nolint:staticcheck // The API still sends it.
	}
	c.images = append(c.images, out)
	return out.ID
}

func imageName(image schema.Image) string { return *cmp.Or(image.Name, new("")) }

func (c *Cloud) image(id int64) (schema.Image, bool) {
	return find(c.images, func(image schema.Image) bool { return image.ID == id })
}

func (c *Cloud) listImages(r *http.Request) reply {
	selected, err := selector(r)
	if err != nil {
		return invalid("label_selector", err.Error())
	}
	return page(r, "images", filter(c.images, func(image schema.Image) bool {
		return wanted(r, "name", imageName(image)) && wanted(r, "type", image.Type) && wanted(r, "status", image.Status) &&
			wanted(r, "architecture", image.Architecture) && selected.Matches(labels.Set(image.Labels)) &&
			(image.Deprecation == nil || r.URL.Query().Get("include_deprecated") == "true")
	}), asIs)
}

func (c *Cloud) getImage(r *http.Request) reply {
	if image, ok := c.image(pathID(r)); ok {
		return reply{http.StatusOK, schema.ImageGetResponse{Image: image}}
	}
	return notFound("image")
}

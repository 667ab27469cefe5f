package main

import (
	"cmp"
	"slices"
	"time"

	"github.com/motley/motley/sdk/skim"
)

// serverType is what pools need of a catalogue entry.
type serverType struct {
	Name, Architecture string
	Cores, DiskGB      int64
	MemoryGB           float64
	Offers             []offer
}

// offer is a server type in one location.
type offer struct {
	Location    string
	HourlyPrice float64
	Unavailable bool  `json:",omitempty"`
	RetiredAt   int64 `json:",omitempty"`
}

func (o offer) retired() bool { return o.RetiredAt != 0 && age(o.RetiredAt) > 0 }

func (t serverType) offerIn(location string) (offer, bool) {
	if i := slices.IndexFunc(t.Offers, func(o offer) bool { return o.Location == location }); i >= 0 {
		return t.Offers[i], true
	}
	return offer{}, false
}

// nodeArch is the architecture as Kubernetes and imagesForArch spell it.
func (t serverType) nodeArch() string {
	if t.Architecture == "arm" {
		return "arm64"
	}
	return "amd64"
}

func (l *lookups) lookUpCatalogue() ([]serverType, error) {
	life := func([]serverType) time.Duration { return l.life(true, catalogueLife) }
	return lookUp(l, "catalogue", life, func() (types []serverType, err error) {
		entries, err := fetchAll(l.ctx, "/server_types?", "server_types")
		for _, entry := range entries {
			types = append(types, parseServerType(entry))
		}
		return types, err
	})
}

func parseServerType(entry skim.Value) serverType {
	t := serverType{
		Name: entry.Get("name").Text(), Architecture: cmp.Or(entry.Get("architecture").Text(), "x86"),
		Cores: entry.Get("cores").Int(), MemoryGB: entry.Get("memory").Float(), DiskGB: entry.Get("disk").Int(),
	}
	prices, locations := map[string]float64{}, entry.Get("locations").Items()
	for _, price := range entry.Get("prices").Items() {
		location := price.Get("location").Text()
		prices[location] = price.Get("price_hourly", "net").Float()
		if len(locations) == 0 { // Older replies tell locations only by their prices.
			t.Offers = append(t.Offers, offer{Location: location, HourlyPrice: prices[location], RetiredAt: retiredAt(entry)})
		}
	}
	for _, location := range locations {
		name := location.Get("name").Text()
		t.Offers = append(t.Offers, offer{
			Location: name, HourlyPrice: prices[name], Unavailable: location.Get("available") == "false", RetiredAt: retiredAt(location),
		})
	}
	return t
}

func retiredAt(entry skim.Value) int64 {
	return unixTime(entry.Get("deprecation", "unavailable_after"))
}

// unixTime is zero for a time that is absent.
func unixTime(value skim.Value) int64 {
	at, err := time.Parse(time.RFC3339, value.Text())
	if err != nil {
		return 0
	}
	return at.Unix()
}

func date(unix int64) string { return time.Unix(unix, 0).UTC().Format(time.DateOnly) }

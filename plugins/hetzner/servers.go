package main

import (
	"context"
	"slices"
	"strings"

	"github.com/motley/motley/sdk"
	"github.com/motley/motley/sdk/skim"
)

// server is the little that pools need of the API's large description.
type server struct {
	id, image     int64
	name, status  string
	pool, cluster string
	// userData is the checksum in its label, which a server that Motley did not make lacks.
	serverType, userData string
	// These stay text, since only a server that is not running needs them.
	created, privateNet skim.Value
}

func readServer(c *skim.Cursor) (s server) {
	c.Object(func(key string) {
		switch key {
		case "id":
			s.id = c.Value().Int()
		case "name":
			s.name = c.Value().Text()
		case "status":
			s.status = c.Value().Text()
		case "created":
			s.created = c.Value()
		case "private_net":
			s.privateNet = c.Value()
		case "image":
			s.image = c.Value().Get("id").Int()
		case "server_type":
			s.serverType = c.Value().Get("name").Text()
		case "labels":
			c.Value().Each(func(key string, value skim.Value) {
				switch key {
				case poolLabel:
					s.pool = value.Text()
				case clusterLabel:
					s.cluster = value.Text()
				case userDataLabel:
					s.userData = value.Text()
				}
			})
		}
	})
	// A piece of a page would keep the whole page in memory, at kilobytes a server.
	for _, text := range []*string{&s.name, &s.status, &s.pool, &s.cluster, &s.serverType, &s.userData, (*string)(&s.created), (*string)(&s.privateNet)} {
		*text = strings.Clone(*text)
	}
	return s
}

func parseServer(entry skim.Value) server { return readServer(skim.NewCursor(string(entry))) }

func (s server) isAttached() bool { return len(s.privateNet.Items()) > 0 }

// mayBeNew is true for the statuses that a server may have before its first boot, and again later.
func (s server) mayBeNew() bool {
	return s.status == "initializing" || s.status == "starting" || s.status == "off" || s.status == "unknown"
}

func serverPath(id int64) string { return "/servers/" + decimal(id) }

func fetchServer(ctx context.Context, id int64) (server, error) {
	entry, err := fetch(ctx, serverPath(id), "server")
	if err != nil {
		return server{}, err
	}
	if s := parseServer(entry); s.id == id {
		return s, nil
	}
	return server{}, malformed("server")
}

func findServer(ctx context.Context, name string) (s server, found bool, err error) {
	err = eachPage(ctx, "/servers?name="+sdk.Escape(name)+"&", "servers", func(c *skim.Cursor) {
		if candidate := readServer(c); candidate.name == name {
			s, found = candidate, true
		}
	})
	return s, found && err == nil, err
}

// roster is what one listing leaves for the next.
type roster struct {
	// Ran holds, sorted, the servers that are known to have run, and New the others.
	Ran, New []int64
}

func recallRoster(ctx context.Context) (r roster) {
	sdk.Recall(ctx, "roster", &r)
	return r
}

func (r roster) remember(ctx context.Context) {
	slices.Sort(r.Ran)
	sdk.Remember(ctx, "roster", r, memoryLife)
}

func (r roster) ran(id int64) bool {
	_, found := slices.BinarySearch(r.Ran, id)
	return found
}

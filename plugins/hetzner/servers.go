package main

import (
	"context"
	"net/url"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/motley/motley/sdk"
)

// server is the little that pools need of the API's large description.
type server struct {
	id, image     int64
	name, status  string
	pool, cluster string
	// These stay text, since only a server that is not running needs them.
	created, privateNet string
}

func parseServer(entry gjson.Result) (s server) {
	entry.ForEach(func(key, value gjson.Result) bool {
		switch key.Str {
		case "id":
			s.id = value.Int()
		case "name":
			s.name = value.Str
		case "status":
			s.status = value.Str
		case "created":
			s.created = value.Str
		case "private_net":
			s.privateNet = value.Raw
		case "image":
			s.image = value.Get("id").Int()
		case "labels":
			s.pool, s.cluster = value.Get(poolLabel).Str, value.Get(clusterLabel).Str
		}
		return true
	})
	return s
}

func parseServerPage(body string) (servers []server, meta gjson.Result, err error) {
	entries := gjson.Get(body, "servers")
	if !entries.IsArray() || !strings.HasSuffix(entries.Raw, "]") {
		return nil, meta, malformed("servers")
	}
	for _, entry := range entries.Array() {
		s := parseServer(entry)
		if s.id <= 0 {
			return nil, meta, malformed("server")
		}
		servers = append(servers, s)
	}
	return servers, gjson.Get(body, "meta"), nil
}

func (s server) isAttached() bool { return len(gjson.Parse(s.privateNet).Array()) > 0 }

// mayBeNew is true for the statuses that a server has before its first boot, and may have again later.
func (s server) mayBeNew() bool {
	return s.status == "initializing" || s.status == "starting" || s.status == "off"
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
	entries, err := fetch(ctx, "/servers?name="+url.QueryEscape(name), "servers")
	for _, entry := range entries.Array() {
		if s = parseServer(entry); s.name == name {
			return s, true, nil
		}
	}
	return server{}, false, err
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

func (r roster) ran(id int64) bool {
	_, found := slices.BinarySearch(r.Ran, id)
	return found
}

// fetchPoolServers returns the project's servers that have a pool label.
//
// A server deleted between two pages shifts another onto a page already read.
// So a known server whose ID falls between two pages is asked for by itself.
func fetchPoolServers(ctx context.Context, known roster) ([]server, error) {
	var (
		all  []server
		gaps [][2]int64
		seen = map[int64]bool{}
	)
	err := eachPage(ctx, "/servers?sort=id:asc&label_selector="+url.QueryEscape(poolLabel)+"&", func(body string) (gjson.Result, error) {
		page, meta, err := parseServerPage(body)
		if len(all) > 0 {
			gap := [2]int64{all[len(all)-1].id, 1<<63 - 1}
			if len(page) > 0 {
				gap[1] = page[0].id
			}
			gaps = append(gaps, gap)
		}
		for _, s := range page {
			if !seen[s.id] {
				all, seen[s.id] = append(all, s), true
			}
		}
		return meta, err
	})
	if err != nil {
		return nil, err
	}
	for _, id := range slices.Concat(known.Ran, known.New) {
		if seen[id] || !slices.ContainsFunc(gaps, func(gap [2]int64) bool { return gap[0] < id && id < gap[1] }) {
			continue
		}
		if s, err := fetchServer(ctx, id); err == nil {
			all = append(all, s)
		} else if sdk.KindOf(err) != sdk.NotFound {
			return nil, err
		}
	}
	return all, nil
}

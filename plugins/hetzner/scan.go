package main

import (
	"cmp"
	"context"
	"math"
	"slices"
	"sort"
	"time"

	"github.com/motley/motley/sdk"
	"github.com/motley/motley/sdk/skim"
)

const (
	// smallProject is the most servers that every listing reads in full.
	smallProject = 5 * pageSize
	// snapshotLife is how long a changed label, name, type or image can go unseen in a larger project.
	snapshotLife = 30 * time.Minute
)

var poolServersPath = "/servers?sort=id:asc&label_selector=" + sdk.Escape(poolLabel) + "&"

// snapshot is what the last listing knew of the servers.
type snapshot struct {
	// ReadAt is when every page was last read, in Unix seconds.
	ReadAt  int64
	Servers []savedServer // by ID
}

type savedServer struct {
	ID, Image           int64
	Name, Pool, Cluster string
	Type, UserData      string `json:",omitempty"`
	// Changing is set for one that was being made or deleted, or beside which one may have been missed, so that its page is read again.
	Changing bool `json:",omitempty"`
}

func (s savedServer) isChanging() bool { return s.Changing }

// scan finds the project's servers that have a pool label, without reading the pages that cannot have changed.
//
// The pages are in the order of IDs, and a new server gets a higher ID than any before. So if the snapshot reaches
// to a page, and has exactly as many servers since an earlier one as the pages between them hold, none of those has gone and none has come.
type scan struct {
	servers []server

	earlier  snapshot
	skipped  bool
	seen     map[int64]bool
	deleting map[int64]bool
	seams    []seam
}

// seam is where two pages meet. A server that is deleted between their reads shifts another onto the page that has been read already.
type seam struct {
	// after is the last ID of one page, and before the first of the next.
	after, before int64
	// shifted is set if the number of servers changed between the reads.
	shifted bool
}

type page struct {
	pagination
	number  int64
	servers []server
}

func scanPools(ctx context.Context, known roster) (*scan, error) {
	s := &scan{seen: map[int64]bool{}, deleting: map[int64]bool{}}
	if sdk.Recall(ctx, "snapshot", &s.earlier) && len(s.earlier.Servers) > 0 {
		// Of a server that has run, this is the only status that counts.
		err := eachPage(ctx, poolServersPath+"status=deleting&", "servers", func(c *skim.Cursor) {
			listed := readServer(c)
			s.deleting[listed.id] = listed.status == "deleting"
		})
		if err != nil {
			return nil, err
		}
	}
	if err := s.readPages(ctx); err != nil {
		return nil, err
	}
	if s.seen[0] {
		return nil, malformed("server")
	}
	return s, s.checkSeams(ctx, known)
}

func readPage(ctx context.Context, number int64) (p page, err error) {
	p.number = number
	p.pagination, err = fetchPage(ctx, poolServersPath, "servers", number, func(c *skim.Cursor) { p.servers = append(p.servers, readServer(c)) })
	return p, err
}

func (s *scan) readPages(ctx context.Context) error {
	current, err := readPage(ctx, 1)
	if err != nil {
		return err
	}
	s.add(current.servers...)
	for current.next != 0 {
		number := current.next
		if len(s.earlier.Servers) > 0 {
			number = max(number, current.last)
		}
		later, err := readPage(ctx, number)
		if err != nil {
			return err
		}
		if err := s.addUpTo(ctx, current, later); err != nil {
			return err
		}
		current = later
	}
	return nil
}

// addUpTo adds the servers of the pages after from, up to and including to. It halves the range until the snapshot fits it.
func (s *scan) addUpTo(ctx context.Context, from, to page) error {
	if len(from.servers) == 0 {
		s.add(to.servers...) // The collection has shrunk, and ends before from.
		return nil
	}
	after, before := from.servers[len(from.servers)-1].id, int64(math.MaxInt64)
	if len(to.servers) > 0 {
		before = to.servers[0].id
	}
	switch unread, saved := to.number-from.number-1, s.earlier.between(after, before); {
	case unread == 0:
		s.seams = append(s.seams, seam{after: after, before: before, shifted: from.total != to.total})
	case s.earlier.reaches(before) && int64(len(saved)) == unread*pageSize && !slices.ContainsFunc(saved, savedServer.isChanging):
		s.restore(saved)
	default:
		middle, err := readPage(ctx, from.number+(unread+1)/2)
		if err != nil {
			return err
		}
		if err := s.addUpTo(ctx, from, middle); err != nil {
			return err
		}
		return s.addUpTo(ctx, middle, to)
	}
	s.add(to.servers...)
	return nil
}

// reaches reports whether no server that is newer than the snapshot can come before this ID.
func (s snapshot) reaches(id int64) bool {
	return len(s.Servers) > 0 && id <= s.Servers[len(s.Servers)-1].ID
}

func (s snapshot) between(after, before int64) []savedServer {
	first := sort.Search(len(s.Servers), func(i int) bool { return s.Servers[i].ID > after })
	end := sort.Search(len(s.Servers), func(i int) bool { return s.Servers[i].ID >= before })
	return s.Servers[first:max(first, end)]
}

func (s *scan) restore(saved []savedServer) {
	s.skipped = true
	for _, was := range saved {
		status := "running"
		if s.deleting[was.ID] {
			status = "deleting"
		}
		s.add(server{id: was.ID, image: was.Image, name: was.Name, pool: was.Pool, cluster: was.Cluster, serverType: was.Type, userData: was.UserData, status: status})
	}
}

func (s *scan) add(servers ...server) {
	for _, found := range servers {
		if !s.seen[found.id] {
			s.servers, s.seen[found.id] = append(s.servers, found), true
		}
	}
}

// checkSeams asks for each known server whose ID falls between two pages.
func (s *scan) checkSeams(ctx context.Context, known roster) error {
	for _, id := range slices.Concat(known.Ran, known.New) {
		if s.seen[id] || !slices.ContainsFunc(s.seams, func(at seam) bool { return at.after < id && id < at.before }) {
			continue
		}
		if found, err := fetchServer(ctx, id); err == nil {
			s.add(found)
		} else if sdk.KindOf(err) != sdk.NotFound {
			return err
		}
	}
	return nil
}

// besideShift reports whether an unknown server may have been missed next to this one.
// With the deleted server that shifted it, the snapshot's count would come out right.
func (s *scan) besideShift(id int64) bool {
	return slices.ContainsFunc(s.seams, func(at seam) bool { return at.shifted && (id == at.after || id == at.before) })
}

// remember leaves the snapshot for the next listing.
func (s *scan) remember(ctx context.Context, newIDs []int64) {
	next := snapshot{ReadAt: time.Now().Unix()}
	if s.skipped {
		next.ReadAt = s.earlier.ReadAt
	}
	if len(s.servers) > smallProject {
		next.Servers = make([]savedServer, 0, len(s.servers))
		for _, found := range s.servers {
			next.Servers = append(next.Servers, savedServer{
				ID: found.id, Image: found.image, Name: found.name, Pool: found.pool, Cluster: found.cluster, Type: found.serverType, UserData: found.userData,
				Changing: found.status == "deleting" || slices.Contains(newIDs, found.id) || s.besideShift(found.id),
			})
		}
	}
	slices.SortFunc(next.Servers, func(a, b savedServer) int { return cmp.Compare(a.ID, b.ID) })
	sdk.Remember(ctx, "snapshot", next, snapshotLife-age(next.ReadAt))
}

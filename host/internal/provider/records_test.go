package provider

import (
	"errors"
	"io"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/utils/clock"

	"github.com/motley/motley/host/internal/backend"
	"github.com/motley/motley/host/internal/requests"
	"github.com/motley/motley/sdk/abi"
)

func TestLedger(t *testing.T) {
	inCluster(t, "an order is recorded before it is sent, and its evidence dropped once the machine has joined", func(r *rig) {
		c := newCloud("c", pool("w", 0, 5))
		r.start([]*cloud{c})
		var atSending string
		c.intercept("create", func(effect func() error) error {
			atSending = r.ledger.text()
			return effect()
		})
		m := r.order(c)
		equal(r, "recorded first, and evidence now", [2]bool{strings.Contains(atSending, m.Name), strings.Contains(r.ledger.text(), `"evidence"`)}, [2]bool{true, true})
		r.join(m.node())
		r.loop()
		equal(r, "evidence", strings.Contains(r.ledger.text(), `"evidence"`), false)
	})

	inCluster(t, "it takes under ten bytes for an ordinary machine", func(r *rig) {
		r.startFull(pool("w", 0, 5000), 2000)
		equal(r, "that it does", len(r.ledger.text()) < 10*2000, true)
	})

	inCluster(t, "a standby does not write it", func(r *rig) {
		r.restart(newCloud("c", pool("w", 0, 5)))
		time.Sleep(time.Hour)
		equal(r, "the ledger", r.ledger.text(), "")
	})

	for problem, data := range map[string]string{"it is damaged": `{"version":1,"groups":[`, "a newer Motley wrote it": `{"version":2}`} {
		inCluster(t, problem+": it is left alone, and Motley scales on", func(r *rig) {
			c := newCloud("c", pool("w", 0, 5))
			r.ledger.data = []byte(data)
			r.start([]*cloud{c})
			m := r.order(c)
			r.reports("error", problem, "scales on from memory")
			equal(r, "the ledger", r.ledger.text(), data)
			r.ledger.with(func() { r.ledger.data = nil })
			r.loop()
			equal(r, "a new ledger has the machine, and the problem stays", [2]bool{strings.Contains(r.ledger.text(), m.ID), r.hasProblem(problem)}, [2]bool{true, false})
		})
	}

	inCluster(t, "one that cannot be written is a warning", func(r *rig) {
		c := newCloud("c", pool("w", 0, 5))
		r.ledger.saveErr = errors.New("forbidden")
		r.start([]*cloud{c})
		r.must(r.delete("w", fake(r.order(c).ID)))
		r.deleted(c, "c://1")
		r.reports("warning", "the ledger cannot be kept", "forbidden")
	})

	inCluster(t, "one that cannot be read at the takeover is taken in later", func(r *rig) {
		c := newCloud("c", pool("w", 0, 5))
		r.start([]*cloud{c})
		m := r.order(c)
		r.ledger.with(func() { r.ledger.loadErr = errAway })
		r.restart(c)
		r.loop()
		r.ledger.with(func() { r.ledger.loadErr = nil })
		r.loop()
		r.must(r.delete("w", fake(m.ID)))
	})
}

func TestTrial(t *testing.T) {
	for objection, spoil := range map[string]func(*edited, *backend.Revision){
		"does not claim": func(_ *edited, rev *backend.Revision) { rev.Prefixes = []string{"cc://"} },
		"would be in no group": func(e *edited, _ *backend.Revision) {
			e.listing = func(l *backend.Listing) { l.Groups[0].Instances = l.Groups[0].Instances[1:] }
		},
		"implausibly larger": func(e *edited, _ *backend.Revision) {
			e.listing = func(l *backend.Listing) {
				for _, id := range strings.Fields("a b c d e f") {
					l.Groups[0].Instances = append(l.Groups[0].Instances, abi.Instance{ID: "c://" + id})
				}
			}
		},
	} {
		inCluster(t, objection+": it is rejected, also after a restart, until it is accepted", func(r *rig) {
			good := r.startFull(pool("w", 0, 5), 3)
			served, _ := r.LastGood("c")
			bad := &edited{cloud: good.cloud}
			rev := bad.revision()
			rev.Fingerprint = "bad"
			spoil(bad, &rev)
			r.refuses(r.Install(r.t.Context(), rev), objection)
			synctest.Wait()
			r.restart()
			err := r.Install(r.t.Context(), rev)
			r.refuses(err, "`motley plugin accept c --namespace ns`")
			equal(r, "it can be accepted", errors.As(err, &backend.Objection{}) && errors.Is(err, backend.ErrTryAgain), true)
			last, _ := r.LastGood("c")
			equal(r, "the last good revision", last.Fingerprint, served.Fingerprint)

			r.install(good.revision())
			r.loop()
			equal(r, "accepted", r.Grant(requests.Request{Action: requests.Accept, Plugin: "c", Fingerprint: r.Report().Objections[0].Fingerprint}), true)
			r.install(rev)
			r.relist()
			r.unfrozen()
			r.restart()
			r.install(rev)
		})
	}

	inCluster(t, "a standby rejects respelled provider IDs, though no CA has asked it about a node", func(r *rig) {
		good := r.startFull(pool("w", 0, 5), 3)
		r.restart()
		r.install(good.revision())
		bad := &edited{cloud: good.cloud, listing: func(l *backend.Listing) { l.Groups[0].Instances[0].ProviderID = "cc://1" }}
		r.refuses(r.Install(r.t.Context(), bad.revision()), `"c://1" became "cc://1"`)
	})

	inCluster(t, "a replica that runs a revision which another rejected freezes its groups", func(r *rig) {
		good := r.startFull(pool("w", 0, 5), 3)
		rev := (&edited{cloud: good.cloud, listing: func(l *backend.Listing) { l.Groups[0].Instances = l.Groups[0].Instances[1:] }}).revision()
		rev.Fingerprint = "bad"
		first := r.Provider
		r.boot()
		r.install(rev)
		r.MarkReady()
		r.refuses(first.Install(r.t.Context(), rev), "loses nodes")
		synctest.Wait()
		first.Close()
		r.loop()
		r.reports("frozen", "another replica rejected", "motley plugin accept c")
	})

	inCluster(t, "a change in the cloud is not blamed on the revision", func(r *rig) {
		good := r.startFull(pool("w", 0, 50), 3)
		good.with(func() { good.drop("c://1") })
		for range 10 {
			good.add("w")
		}
		r.install(good.revision())
	})
}

func TestALogThatIsNotReadStallsNothing(t *testing.T) {
	unread, log := io.Pipe()
	t.Cleanup(func() { _ = unread.Close() }) // It cannot fail.
	p := New(Config{Clock: clock.RealClock{}, Log: slog.New(slog.NewTextHandler(log, nil))})
	defer p.Close()
	c := newCloud("c", pool("w", 6, 9))
	if err := p.Install(t.Context(), c.revision()); err != nil {
		t.Fatal(err)
	}
	p.MarkReady()
	ca := p.Connect()
	if err := errors.Join(ca.Refresh(t.Context()), ca.IncreaseSize("w", 6), ca.Refresh(t.Context())); err != nil {
		t.Fatal(err)
	}
	first := make([]byte, 200)
	if _, err := unread.Read(first); err != nil || !strings.Contains(string(first), "below its minimum") {
		t.Errorf("the log begins with %q, %v", first, err)
	}
}

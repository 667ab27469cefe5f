package module

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"testing"
	"time"
	"unicode"

	"k8s.io/utils/clock"

	"github.com/motley/motley/host/internal/backend"
	"github.com/motley/motley/host/internal/manifest"
	"github.com/motley/motley/host/internal/provider"
	"github.com/motley/motley/sdk/abi"
)

// replaying is a plugin whose guest gave these answers.
type replaying struct {
	backend.Plugin
	sanitizer     *sanitizer
	groups, claim []byte
}

func plenty(int64) error { return nil }

func (r replaying) Groups(context.Context) (backend.Listing, error) {
	var decoded listing
	if err := decodeObject(r.groups, &decoded, plenty); err != nil {
		return backend.Listing{}, r.sanitizer.explain(abi.ExportGroups, err)
	}
	r.sanitizer.cleanListing(&decoded.Listing)
	return backend.Listing(decoded), nil
}

func (r replaying) Claim(context.Context, abi.Node) (claim abi.Claim, err error) {
	if err := decodeObject(r.claim, &claim, plenty); err != nil {
		return claim, r.sanitizer.explain(abi.ExportClaim, err)
	}
	return claim, nil
}

func (replaying) Close() {}

// FuzzAnswers checks that whatever a plugin answers, and whatever a node's provider ID, CA hears nothing that would stop it.
func FuzzAnswers(f *testing.F) {
	f.Add([]byte(`{"groups":[{"name":"a","minSize":1,"maxSize":3,"size":3,"hourlyPrice":1,"instances":[{"id":"1","providerID":"x://1","name":"n","state":"running"},`+
		`{"id":"2","state":"deleting","error":{"kind":"sold-out"}}],"template":{"capacity":{"cpu":"2","memory":"4Gi"},"labels":{"a":"b"},"taints":[{"key":"k","effect":"NoExecute"}]},`+
		`"options":{"scaleDownUnneededTime":"1m"},"failure":{"message":"\u001b"},"cannotGrow":{}},{"name":"b","instances":[{"id":"x://1"}]}],"fixed":[{"id":"3","warning":{}}],"unlisted":{}}`),
		[]byte(`{"claimed":true,"instance":"1"}`), "x://1")
	f.Add([]byte(`{"groups":[null,{"name":"a","instances":7}]}`), []byte(`{"claimed":"yes"}`), "")
	quiet := slog.New(slog.DiscardHandler)
	f.Fuzz(func(t *testing.T, groups, claim []byte, providerID string) {
		p := provider.New(provider.Config{Clock: clock.RealClock{}, Log: quiet})
		defer p.Close()
		guest := replaying{sanitizer: newSanitizer(quiet, manifest.Spec{}, time.Now), groups: groups, claim: claim}
		if p.Install(t.Context(), backend.Revision{Plugin: guest, Name: "p", Exports: []string{abi.ExportGroups}, ListEvery: time.Hour}) != nil {
			return
		}
		p.MarkReady()
		heard, _ := p.NodeGroupForNode(t.Context(), abi.Node{Name: "n", ProviderID: providerID})
		listed, ids := heard.ID == "", map[string]bool{}
		for _, g := range p.NodeGroups() {
			target, sizeErr := p.TargetSize(g.ID)
			instances, listErr := p.Instances(g.ID)
			_, templateErr := p.TemplateNode(g.ID)
			if errors.Is(templateErr, provider.ErrNoTemplate) {
				templateErr = nil
			}
			for _, in := range instances {
				if ids[in.ID] || in.ID == "" {
					t.Errorf("the instance %q is empty or listed twice", in.ID)
				}
				ids[in.ID] = true
				if in.State != abi.Deleting {
					target--
				}
			}
			if err := errors.Join(sizeErr, listErr, templateErr); err != nil || target != 0 || g.ID == "" || g.MinSize < 0 || g.MinSize > g.MaxSize {
				t.Errorf("%+v: the target is off by %d; %v", g, target, err)
			}
			listed = listed || g.ID == heard.ID
		}
		if !listed {
			t.Errorf("the group %q is named but not listed", heard.ID)
		}
		for _, problem := range p.Report().Problems {
			if strings.ContainsFunc(problem.Cause+problem.Fix, unicode.IsControl) {
				t.Errorf("a problem has a control character: %+v", problem)
			}
		}
	})
}

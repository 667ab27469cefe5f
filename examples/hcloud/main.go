// Command hcloud is a plugin built on Hetzner's own Go client, to show a vendor's SDK at work in a module.
// It takes several ConfigMaps. For real clusters, use the bundled hetzner plugin.
package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"github.com/motley/motley/sdk"
	"github.com/motley/motley/sdk/sdkhttp"
)

const (
	prefix       = "hcloud://"
	clusterLabel = "example.com/cluster"
	groupLabel   = "example.com/group"
)

type pool struct {
	sdk.GroupSettings
	Type, Location, Image, UserData string
}

type plugin struct {
	Pools   sdk.Groups[pool]
	cluster string
	client  *hcloud.Client
}

func init() { sdk.Register(&plugin{}) }

func main() {}

func (*plugin) Describe() sdk.Info {
	return sdk.Info{Name: "hcloud", Version: "0.1.0", Prefixes: []string{prefix}, Config: sdk.SchemaOf(plugin{})}
}

func (p *plugin) Configure(_ context.Context, settings sdk.Settings) error {
	p.cluster = settings.ClusterName
	// The client gets no token and no retries: the host sees to both.
	p.client = hcloud.NewClient(hcloud.WithHTTPClient(sdkhttp.Client()), hcloud.WithEndpoint("grant://api"), hcloud.WithRetryOpts(hcloud.RetryOpts{MaxRetries: 0}))
	return cmp.Or(sdk.DecodeConfig(settings, p), p.Pools.Validate())
}

func serverID(providerID string) (int64, error) {
	id, err := strconv.ParseUint(strings.TrimPrefix(providerID, prefix), 10, 63)
	return int64(id), err
}

func (*plugin) Claim(_ context.Context, node sdk.Node) sdk.Claim {
	_, err := serverID(node.ProviderID)
	return sdk.Claim{Claimed: err == nil}
}

func instance(server *hcloud.Server) sdk.Instance {
	states := map[hcloud.ServerStatus]sdk.State{
		hcloud.ServerStatusInitializing: sdk.Creating, hcloud.ServerStatusStarting: sdk.Creating, hcloud.ServerStatusDeleting: sdk.Deleting,
	}
	return sdk.Instance{ID: prefix + strconv.FormatInt(server.ID, 10), Name: server.Name, State: states[server.Status]}
}

func (p *plugin) List(ctx context.Context) (listing sdk.Listing, err error) {
	types, err := p.client.ServerType.All(ctx)
	if err != nil {
		return listing, classify(err)
	}
	servers, err := p.client.Server.AllWithOpts(ctx, hcloud.ServerListOpts{ListOpts: hcloud.ListOpts{LabelSelector: groupLabel}})
	if err != nil {
		return listing, classify(err)
	}
	for _, pool := range p.Pools {
		listing.Groups = append(listing.Groups, pool.group(types))
	}
	for _, server := range servers {
		if server.Labels[clusterLabel] == p.cluster {
			listing.Add(server.Labels[groupLabel], instance(server))
		}
	}
	return listing, nil
}

func (p pool) group(types []*hcloud.ServerType) sdk.Group {
	if at := slices.IndexFunc(types, func(t *hcloud.ServerType) bool { return t.Name == p.Type }); at >= 0 {
		return p.Group(hardware(types[at]))
	}
	group := p.Group(sdk.Template{})
	group.CannotGrow = &sdk.Problem{Cause: "Hetzner sells no " + p.Type, Fix: "Change the pool's type."}
	return group
}

func hardware(t *hcloud.ServerType) sdk.Template {
	template := sdk.Template{Capacity: map[string]string{"cpu": strconv.Itoa(t.Cores), "memory": fmt.Sprintf("%.0fMi", t.Memory*1024)}}
	if t.Architecture == hcloud.ArchitectureARM {
		template.Labels = map[string]string{"kubernetes.io/arch": "arm64"}
	}
	return template
}

func (p *plugin) Create(ctx context.Context, req sdk.CreateRequest) (sdk.Instance, error) {
	pool, err := p.Pools.Find(req.Group)
	if err != nil {
		return sdk.Instance{}, err
	}
	made, _, err := p.client.Server.Create(ctx, hcloud.ServerCreateOpts{
		Name: req.Name, UserData: pool.UserData, Labels: map[string]string{clusterLabel: p.cluster, groupLabel: pool.Name},
		ServerType: &hcloud.ServerType{Name: pool.Type}, Location: &hcloud.Location{Name: pool.Location}, Image: &hcloud.Image{Name: pool.Image},
	})
	// Names are unique in a project, so this is an earlier attempt's server.
	if hcloud.IsError(err, hcloud.ErrorCodeUniquenessError) {
		if made.Server, _, err = p.client.Server.GetByName(ctx, req.Name); err == nil && made.Server == nil {
			err = sdk.Errorf(sdk.Transient, "the name %s is taken, but not listed yet", req.Name)
		}
	}
	if err != nil {
		return sdk.Instance{}, classify(err)
	}
	return instance(made.Server), nil
}

func (p *plugin) Delete(ctx context.Context, ref sdk.InstanceRef) error {
	id, err := serverID(ref.ID)
	if err == nil {
		_, _, err = p.client.Server.DeleteWithResult(ctx, &hcloud.Server{ID: id})
	}
	return classify(err)
}

var rules = sdk.ErrorRules{
	{Codes: []string{"resource_unavailable"}, Kind: sdk.SoldOut},
	{Codes: []string{"resource_limit_exceeded"}, Kind: sdk.OverQuota},
	{Codes: []string{"not_found"}, Kind: sdk.NotFound},
	{Codes: []string{"locked", "conflict"}, Kind: sdk.Transient},
}

// classify gives the client's errors the kinds by which the host decides what to do next.
func classify(err error) error {
	var refusal hcloud.Error
	if !errors.As(err, &refusal) {
		return err
	}
	return rules.Err(sdk.Response{Status: refusal.Response().StatusCode}, string(refusal.Code), refusal.Message)
}

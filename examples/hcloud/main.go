// Command hcloud is a plugin built on Hetzner's own Go client, to show a vendor's SDK at work in a module.
// It takes several ConfigMaps. For real clusters, use the bundled hetzner plugin.
package main

import (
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
	Name, Type, Location, Image, UserData string
	MinSize, MaxSize                      int
}

type plugin struct {
	Pools   []pool
	cluster string
	client  *hcloud.Client
}

func init() { sdk.Register(&plugin{}) }

func main() {}

func (*plugin) Describe() sdk.Info {
	return sdk.Info{Name: "hcloud", Version: "0.1.0", Prefixes: []string{prefix}}
}

func (p *plugin) Configure(_ context.Context, settings sdk.Settings) error {
	p.cluster = settings.ClusterName
	// The client gets no token and no retries: the host sees to both.
	p.client = hcloud.NewClient(hcloud.WithHTTPClient(sdkhttp.Client()), hcloud.WithEndpoint("grant://api"), hcloud.WithRetryOpts(hcloud.RetryOpts{MaxRetries: 0}))
	return sdk.DecodeConfig(settings, p)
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
		group := sdk.Group{Name: pool.Name, MinSize: pool.MinSize, MaxSize: pool.MaxSize}
		if at := slices.IndexFunc(types, func(t *hcloud.ServerType) bool { return t.Name == pool.Type }); at >= 0 {
			group.Template = template(types[at])
		} else {
			group.CannotGrow = &sdk.Problem{Cause: "Hetzner sells no " + pool.Type, Fix: "Change the pool's type."}
		}
		for _, server := range servers {
			if server.Labels[clusterLabel] == p.cluster && server.Labels[groupLabel] == pool.Name {
				group.Instances = append(group.Instances, instance(server))
			}
		}
		listing.Groups = append(listing.Groups, group)
	}
	return listing, nil
}

func template(t *hcloud.ServerType) *sdk.Template {
	template := &sdk.Template{Capacity: map[string]string{"cpu": strconv.Itoa(t.Cores), "memory": fmt.Sprintf("%.0fMi", t.Memory*1024)}}
	if t.Architecture == hcloud.ArchitectureARM {
		template.Labels = map[string]string{"kubernetes.io/arch": "arm64"}
	}
	return template
}

func (p *plugin) Create(ctx context.Context, req sdk.CreateRequest) (sdk.Instance, error) {
	at := slices.IndexFunc(p.Pools, func(pool pool) bool { return pool.Name == req.Group })
	if at < 0 {
		return sdk.Instance{}, sdk.Errorf(sdk.Misconfigured, "there is no pool %s", req.Group)
	}
	pool := p.Pools[at]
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

// classify gives the client's errors the kinds by which the host decides what to do next.
func classify(err error) error {
	var refusal hcloud.Error
	if !errors.As(err, &refusal) {
		return err
	}
	switch refusal.Code {
	case hcloud.ErrorCodeResourceUnavailable:
		return sdk.Errorf(sdk.SoldOut, "%w", err)
	case hcloud.ErrorCodeResourceLimitExceeded:
		return sdk.Errorf(sdk.OverQuota, "%w", err)
	case hcloud.ErrorCodeNotFound:
		return sdk.Errorf(sdk.NotFound, "%w", err)
	case hcloud.ErrorCodeLocked, hcloud.ErrorCodeConflict:
		return sdk.Errorf(sdk.Transient, "%w", err)
	default:
		return sdk.Response{Status: refusal.Response().StatusCode, Body: []byte(refusal.Error())}.Err()
	}
}

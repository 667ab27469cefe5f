package main

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/motley/motley/sdk"
	"github.com/motley/motley/sdk/abi"
)

type order struct {
	Server serverOrder `json:"server"`
	Hints  hints       `json:"os:scheduler_hints,omitzero"`
}

type hints struct {
	Group string `json:"group"`
}

type serverOrder struct {
	Name           string              `json:"name"`
	Tags           []string            `json:"tags"`
	Flavor         string              `json:"flavorRef"`
	Image          string              `json:"imageRef,omitempty"`
	Volumes        []blockDevice       `json:"block_device_mapping_v2,omitempty"`
	Networks       []reference         `json:"networks"`
	SecurityGroups []reference         `json:"security_groups,omitempty"`
	KeyPair        string              `json:"key_name,omitempty"`
	Zone           string              `json:"availability_zone,omitempty"`
	UserData       string              `json:"user_data"`
	ConfigDrive    bool                `json:"config_drive,omitempty"`
	Metadata       map[string]sdk.Text `json:"metadata,omitempty"`
}

type reference struct {
	UUID string `json:"uuid,omitempty"`
	Name string `json:"name,omitempty"`
}

type blockDevice struct {
	BootIndex           int    `json:"boot_index"`
	Image               string `json:"uuid"`
	Source              string `json:"source_type"`
	Destination         string `json:"destination_type"`
	Size                int    `json:"volume_size"`
	Type                string `json:"volume_type,omitempty"`
	DeleteOnTermination bool   `json:"delete_on_termination"`
}

// Create takes one write. Nova makes the ports and the volume itself, so it also removes them, and nothing is left half made.
func (p *plugin) Create(ctx context.Context, req sdk.CreateRequest) (sdk.Instance, error) {
	pool, err := p.Pools.Find(req.Group)
	if err != nil {
		return sdk.Instance{}, err
	}
	if req.Retry {
		if instance, found, err := p.earlierAttempt(ctx, pool, req.Name); found || err != nil {
			return instance, err
		}
	}
	allowRetry(ctx, req.Name, time.Now()) // No order is on its way.
	found, err := resolve(ctx, pool)
	if err != nil {
		return sdk.Instance{}, err
	}
	id, err := send(ctx, pool, p.order(pool, found, req.Name))
	if err != nil {
		return sdk.Instance{}, err
	}
	return sdk.Instance{ID: instanceID(id), Name: req.Name, State: sdk.Creating}, nil
}

func (p *plugin) order(pool pool, found resources, name string) order {
	s := serverOrder{
		Name: name, Tags: []string{p.clusterTag, poolTagPrefix + pool.Name, userDataTagPrefix + sdk.Checksum(pool.userData())},
		Flavor: found.flavor.ID, Image: found.image.ID,
		KeyPair: trimmed(pool.KeyPair), Zone: trimmed(pool.Zone), UserData: pool.encodedUserData(), ConfigDrive: pool.ConfigDrive, Metadata: pool.Metadata,
	}
	if v := pool.BootVolume; v != nil {
		s.Image, s.Tags = "", append(s.Tags, imageTagPrefix+found.image.ID)
		s.Volumes = []blockDevice{{Image: found.image.ID, Source: "image", Destination: "volume", Size: v.gibibytes(), Type: trimmed(v.Type), DeleteOnTermination: true}}
	}
	for _, id := range found.networks {
		s.Networks = append(s.Networks, reference{UUID: id})
	}
	for _, group := range pool.SecurityGroups {
		s.SecurityGroups = append(s.SecurityGroups, reference{Name: group}) // Nova takes an ID there too.
	}
	return order{s, hints{trimmed(pool.ServerGroup)}}
}

func send(ctx context.Context, pool pool, o order) (id string, err error) {
	body, err := json.Marshal(o)
	if err != nil {
		return "", err
	}
	// The host may end this call before the request returns.
	holdRetry(ctx, o.Server.Name)
	res, err := nova.Do(ctx, sdk.Request{Method: "POST", URL: "/servers", Header: map[string]string{"content-type": "application/json"}, Body: body})
	if err == nil {
		var reply struct{ Server struct{ ID string } }
		if json.Unmarshal(res.Body, &reply) == nil && isUUID(reply.Server.ID) {
			return reply.Server.ID, nil
		}
		err = malformed("ID of the new server")
	}
	refused := abi.ErrorFrom(err)
	// Only a 4xx is a sure refusal. A gateway that gives up, with whatever status, says nothing of what Nova does next.
	if res.Status/100 == 4 {
		allowRetry(ctx, o.Server.Name, time.Now())
	}
	refused.Message = pool.withoutUserData(refused.Message)
	return "", fmt.Errorf("create a server of flavor %s: %w", trimmed(pool.Flavor), refused)
}

// Finish tells the host what became of a new server that the listing lacks.
func (p *plugin) Finish(ctx context.Context, ref sdk.InstanceRef) (sdk.Instance, error) {
	pool, err := p.Pools.Find(ref.Group)
	if err != nil {
		return sdk.Instance{}, err
	}
	s, err := p.fetchOwn(ctx, ref)
	if err != nil {
		return sdk.Instance{}, err
	}
	return s.instance(pool), nil
}

package main

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/motley/motley/sdk"
	"github.com/motley/motley/sdk/skim"
)

const (
	watchLife = 24 * time.Hour
	// recent is the age up to which a stopped server without a network counts as half-made.
	recent = 15 * time.Minute
	// historiesPerListing spreads the reading of histories after a restart over several listings.
	historiesPerListing = 10
	// actionsPerRequest is the most IDs that /actions takes. It has no pages.
	actionsPerRequest = 25
)

// progress is what a server's actions say of its making.
type progress struct {
	// ran is also set when the actions are too few to tell. Such a server is never started or failed.
	ran bool
	// busy means that an action is under way, and starting that one of them boots it.
	busy, starting bool
	failure        *sdk.Error
	// unread means that the actions were not looked at, so the server's age proves nothing.
	unread bool
}

var underWay = progress{busy: true, unread: true}

func judge(actions []skim.Value) (p progress) {
	for _, action := range actions {
		command, status := action.Get("command").Text(), action.Get("status").Text()
		switch {
		case status == "running":
			p.busy, p.starting = true, p.starting || command == "start_server"
		case status == "error" && (p.failure == nil || command == "create_server"):
			p.failure = actionFailure(action)
		case status == "success":
			p.ran = p.ran || slices.Contains([]string{"start_server", "stop_server", "shutdown_server", "reboot_server", "reset_server"}, command)
		}
	}
	return p
}

func actionFailure(action skim.Value) *sdk.Error {
	failure := errorRules.Failure(action.Get("error", "code").Text(), action.Get("command").Text()+" failed: "+action.Get("error", "message").Text())
	if failure.Kind == sdk.Transient || failure.Kind == sdk.NotFound {
		failure.Kind, failure.Fix = sdk.Failed, "" // Waiting does not mend an action that has ended.
	}
	return failure
}

func watchKey(serverID int64) string { return "actions/" + decimal(serverID) }

func watched(ctx context.Context, serverID int64) (actionIDs []int64) {
	sdk.Recall(ctx, watchKey(serverID), &actionIDs)
	return actionIDs
}

// watch notes a server's actions, so that one request can follow those of many servers.
func watch(ctx context.Context, serverID int64, actions []skim.Value) {
	ids := watched(ctx, serverID)
	for _, action := range actions {
		if id := action.Get("id").Int(); id != 0 && !slices.Contains(ids, id) {
			ids = append(ids, id)
		}
	}
	slices.Sort(ids)
	sdk.Remember(ctx, watchKey(serverID), ids, watchLife)
}

func fetchActions(ctx context.Context, ids []int64) (all []skim.Value, err error) {
	for batch := range slices.Chunk(ids, actionsPerRequest) {
		var query []string
		for _, id := range batch {
			query = append(query, "id="+decimal(id))
		}
		actions, err := fetch(ctx, "/actions?"+strings.Join(query, "&"), "actions")
		if err != nil {
			return nil, err
		}
		all = append(all, actions.Items()...)
	}
	return all, nil
}

// fetchProgress reads a server's own history, which holds what other replicas and people did too.
func fetchProgress(ctx context.Context, s server) (progress, error) {
	actions, err := fetchAll(ctx, serverPath(s.id)+"/actions?sort=id:asc&", "actions")
	if err != nil && sdk.KindOf(err) != sdk.Transient {
		return guessProgress(ctx, s)
	}
	if err != nil {
		return progress{}, err
	}
	p := judge(actions)
	whole := slices.ContainsFunc(actions, func(action skim.Value) bool { return action.Get("command").Text() == "create_server" })
	p.ran = p.ran || !whole
	if !p.ran {
		watch(ctx, s.id, actions)
	}
	return p, nil
}

// guessProgress does without the history, which a proxy in front of the API may not pass.
func guessProgress(ctx context.Context, s server) (progress, error) {
	if ids := watched(ctx, s.id); len(ids) > 0 {
		actions, err := fetchActions(ctx, ids)
		return judge(actions), err
	}
	return progress{ran: s.isAttached() || age(unixTime(s.created)) > recent, busy: s.status != "off", unread: true}, nil
}

// surveyProgress judges as many of the servers as it cheaply can. The rest wait for the next listing.
func (l *lookups) surveyProgress(servers []server) map[int64]progress {
	var (
		ctx     = l.ctx
		ids     []int64
		owner   = map[int64]int64{}
		asked   = map[int64]int{}
		actions = map[int64][]skim.Value{}
		judged  = map[int64]progress{}
	)
	for _, s := range servers {
		for _, id := range watched(ctx, s.id) {
			ids, owner[id] = append(ids, id), s.id
			asked[s.id]++
		}
	}
	if !l.hasTime() {
		return judged
	}
	batch, err := fetchActions(ctx, ids)
	for _, action := range batch {
		serverID := owner[action.Get("id").Int()]
		actions[serverID] = append(actions[serverID], action)
	}
	allowance := historiesPerListing
	for _, s := range servers {
		// The action that a reply lacks may be the one that failed.
		if asked[s.id] > 0 && len(actions[s.id]) >= asked[s.id] {
			judged[s.id] = judge(actions[s.id])
		} else if allowance > 0 && sdk.KindOf(err) != sdk.Transient && l.hasTime() {
			allowance--
			var p progress
			if p, err = fetchProgress(ctx, s); err == nil {
				judged[s.id] = p
			}
		}
	}
	if err != nil {
		sdk.Debugf(ctx, "cannot follow the actions of new servers: %v", err)
	}
	return judged
}

// instance describes a server of the pool.
func (p *pool) instance(s server, made progress) sdk.Instance {
	instance := sdk.Instance{ID: instanceID(s.id), Name: s.name, State: sdk.Running}
	if s.status == "deleting" {
		instance.State = sdk.Deleting
	}
	// Without a subnet range the create request starts the server, so nothing is left for us to do.
	stopped := p.subnet == "" && s.status == "off" && !made.busy && made.failure == nil
	if !s.mayBeNew() || made.ran || stopped {
		return instance
	}
	instance.State, instance.Error = sdk.Creating, made.failure
	if created := unixTime(s.created); instance.Error == nil && !made.unread && p.creationTimeout > 0 && created != 0 && age(created) > p.creationTimeout {
		instance.Error = &sdk.Error{
			Kind: sdk.Failed, Message: fmt.Sprintf("server %s has not started within %s", s.name, p.creationTimeout),
			Fix: "Raise or unset creationTimeout (HCLOUD_SERVER_CREATION_TIMEOUT); large snapshots are slow.",
		}
	}
	instance.Unfinished = instance.Error == nil && p.subnet != "" && !made.starting && s.status != "starting"
	return instance
}

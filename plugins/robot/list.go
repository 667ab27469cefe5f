package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/motley/motley/sdk"
)

const (
	cancellationLife = 6 * time.Hour
	// datesPerListing keeps an account with many cancelled servers within the request budget.
	datesPerListing = 3
	// retryAfter is long because nothing waits for this listing, and requests are scarce.
	retryAfter = 2 * time.Minute
	// noServer is Robot's error code.
	noServer = "SERVER_NOT_FOUND"
)

type server struct {
	Number    uint64 `json:"server_number"`
	Name      string `json:"server_name"`
	Product   string `json:"product"`
	DC        string `json:"dc"`
	Cancelled bool   `json:"cancelled"`
}

var api = sdk.API{URL: "grant://" + grantName, Err: refusal}

var errorRules = sdk.ErrorRules{
	{
		Status: 401, Message: "Robot refused the login",
		Fix: "Correct ROBOT_USER and ROBOT_PASSWORD, which are a webservice user's. Nothing more is sent until they change.",
	},
	{
		Status: 403, Codes: []string{"RATE_LIMIT_EXCEEDED", ""},
		Kind: sdk.Transient, Message: "the Robot account's request limit is used up", RetryAfterSeconds: int(5 * retryAfter.Seconds()),
		Fix: "Wait, and see which other client of the account asks so often.",
	},
}

func (p *plugin) List(ctx context.Context) (sdk.Listing, error) {
	if !p.hasLogin {
		return sdk.Listing{}, nil
	}
	var entries []struct{ Server server }
	// Robot answers 404 for an account without servers.
	if err := get(ctx, "/server", &entries); err != nil && sdk.CodeOf(err) != noServer {
		return sdk.Listing{}, err
	}
	listing := sdk.Listing{Unlisted: &sdk.Problem{
		Cause: "the node's dedicated server is gone: the Robot account does not list it",
		Fix:   "Delete the Node if the server was given up, or check that the login is for the right account.",
	}}
	dates := cancellations{allowance: datesPerListing}
	for _, entry := range entries {
		s := entry.Server
		fixed := sdk.Fixed{ID: instanceID(s.Number), Note: fmt.Sprintf("%s in %s", s.Product, s.DC)}
		if s.Name != "" {
			fixed.Note += fmt.Sprintf(", named %q", s.Name)
		}
		if s.Cancelled {
			cancelled := "cancelled"
			if date := dates.of(ctx, s.Number); date != "" {
				cancelled += " as of " + date
			}
			fixed.Note += ", " + cancelled
			fixed.Warning = &sdk.Problem{
				Cause: fmt.Sprintf("dedicated server %d is %s", s.Number, cancelled),
				Fix:   "Drain the node before then, or withdraw the cancellation in Robot.",
			}
		}
		listing.Fixed = append(listing.Fixed, fixed)
	}
	return listing, nil
}

// cancellations reads the dates that the server list lacks.
type cancellations struct{ allowance int }

// of returns "" for a date that is not known yet.
func (c *cancellations) of(ctx context.Context, number uint64) (date string) {
	path := fmt.Sprintf("/server/%d/cancellation", number)
	if sdk.Recall(ctx, path, &date) || c.allowance == 0 {
		return date
	}
	c.allowance--
	var reply struct {
		Cancellation struct {
			Date string `json:"cancellation_date"`
		}
	}
	if err := get(ctx, path, &reply); err != nil && sdk.CodeOf(err) != noServer {
		sdk.Debugf(ctx, "no cancellation date: %v", err)
		c.allowance = 0
		return ""
	}
	sdk.Remember(ctx, path, reply.Cancellation.Date, cancellationLife)
	return reply.Cancellation.Date
}

func get(ctx context.Context, path string, out any) error {
	err := api.JSON(ctx, "GET", path, nil, out)
	if typed := (*sdk.Error)(nil); errors.As(err, &typed) && typed.Kind == sdk.Transient {
		typed.RetryAfterSeconds = max(typed.RetryAfterSeconds, int(retryAfter.Seconds()))
	}
	return err
}

func refusal(res sdk.Response) error {
	var reply struct {
		Error struct{ Code, Message string }
	}
	_ = json.Unmarshal(res.Body, &reply) // Without a code, the status decides.
	return errorRules.Err(res, reply.Error.Code, reply.Error.Message)
}

package trace

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"log/slog"
	"net/url"
	"strings"
	"testing"

	"github.com/motley/motley/host/internal/egress"
	"github.com/motley/motley/sdk/abi"
)

const (
	// fromConfig is known to be secret. The others are not.
	fromConfig = "open sesame/&more"
	joinToken  = "K10c0ffee::server:hunter2"
	kubeadm    = "abcdef.0123456789abcdef"
	userData   = "#cloud-config\nruncmd:\n  - k3s agent --token " + joinToken + "\n"
)

func traced(t testing.TB, address, body string, reply abi.HTTPResponse, failure error) (line map[string]any) {
	u, err := url.Parse(address)
	if err != nil {
		t.Fatal(err)
	}
	var out strings.Builder
	New(slog.New(slog.NewJSONHandler(&out, nil)), []string{fromConfig + "\n"}).Log(egress.Exchange{
		Method: "POST", URL: u, Headers: map[string]string{"X-Own-Login": "Bearer hunter2-too"}, Body: []byte(body), Reply: reply, Err: failure,
	})
	if err := json.Unmarshal([]byte(out.String()), &line); err != nil {
		t.Fatal(err)
	}
	return line
}

func reply(status int, body string) abi.HTTPResponse {
	return abi.HTTPResponse{Status: status, Body: []byte(body)}
}

func quoted(value string) string {
	encoded, _ := json.Marshal(value)
	return string(encoded)
}

func TestWhatALineShows(t *testing.T) {
	line := traced(t, "https://cloud.invalid/v1/servers?name=web-1&page=2&q=x",
		`{"name": "web-1", "server_type": "cx23", "user_data": "#!/bin/sh", "networks": [7], "start": true, "note": null}`,
		reply(422, `{"error": {"code": "invalid_input", "message": "no such network"}}`), nil)
	for key, want := range map[string]string{
		"url":     "https://cloud.invalid/v1/servers?name=web-1&page=2&q=<1 bytes>",
		"headers": "X-Own-Login",
		"body":    `{name:"web-1",server_type:"cx23",user_data:<9 bytes>,networks:[7],start:true,note:null}`,
		"status":  "422",
		"reply":   `{error:{code:"invalid_input",message:"no such network"}}`,
	} {
		if line[key] != want {
			t.Errorf("%s is %v, want %s", key, line[key], want)
		}
	}
	line = traced(t, "https://cloud.invalid", "Action=Clone&newid=105&cipassword=1234", reply(500, "VM 105\nalready exists"), nil)
	if line["body"] != "Action=Clone&newid=105&cipassword=<4 bytes>" || line["reply"] != "VM 105 already exists" {
		t.Errorf("got %v", line)
	}
}

func TestNoSecretIsShown(t *testing.T) {
	const api = "https://cloud.invalid/"
	order, encoded := `{"boot": `+quoted(userData)+`}`, base64.StdEncoding.EncodeToString([]byte(userData))
	refused := reply(500, "")
	refused.Header = map[string]string{abi.StatusTextHeader: "bad token " + joinToken}
	for _, c := range []struct {
		url, body string
		reply     abi.HTTPResponse
		err       error
	}{
		{url: "https://me:hunter2@cloud.invalid/" + url.PathEscape(fromConfig) + "?name=" + url.QueryEscape(fromConfig) + "&x=hunter2&hunter2#hunter2"},
		{url: api, body: order, reply: reply(201, `{"root_password": "hunter2", "data": {"value": "`+encoded+`"}, "secret": {"id": "hunter2"}}`)},
		{url: api, body: `{"name": "` + kubeadm + `", "tags": [` + quoted(fromConfig) + `], "` + kubeadm + `": 1, "pin": 73737373}`},
		{url: api, body: userData, reply: reply(200, "<Password>hunter2</Password>")},
		{url: api, body: encoded, reply: reply(200, "hunter2=")},
		{url: api, body: quoted(joinToken), reply: reply(200, `{"message": "your password is hunter2"}`)},
		{url: api, body: "UserData=" + url.QueryEscape(encoded) + "&x=" + url.QueryEscape(joinToken), reply: reply(400, "<Message>bad: "+encoded[8:]+"</Message>")},
		{url: api, body: order, reply: reply(400, `{"message": "cannot parse '`+joinToken+`'", "input": `+quoted(userData)+`}`)},
		{url: api, body: order, reply: reply(400, "bad request: "+order)},
		{url: api, body: order, reply: refused},
		{url: api, body: `{"a": "` + strings.Repeat("x ", largestRead) + joinToken + `"}`, reply: reply(400, "bad: "+joinToken)},
		{url: api, reply: reply(401, "hunter2-too is not valid")},
		{url: api, err: errors.New("no grant covers /" + url.PathEscape(fromConfig))},
		{url: api, body: strings.Repeat("[", 5000) + `"hunter2"` + strings.Repeat("]", 5000)},
	} {
		for key, value := range traced(t, c.url, c.body, c.reply, c.err) {
			for _, secret := range []string{"hunter2", "sesame", kubeadm, "73737373", encoded[12:30]} {
				if shown, _ := value.(string); strings.Contains(shown, secret) {
					t.Errorf("%s shows %s: %s", key, secret, shown)
				}
			}
		}
	}
}

func FuzzALineIsShort(f *testing.F) {
	f.Add(`{"a": [1, {"id": "x"}], "b": null}`, "a=1&%zz")
	f.Fuzz(func(t *testing.T, body, answer string) {
		for key, value := range traced(t, "https://cloud.invalid", body, reply(400, answer), nil) {
			if shown, _ := value.(string); len(shown) > longestBody+len("…") {
				t.Errorf("%s has %d bytes", key, len(shown))
			}
		}
	})
}

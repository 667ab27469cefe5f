package egress

import (
	"context"
	"net/http"
	"testing"

	"github.com/motley/motley/sdk/abi"
)

func TestAWithholdingClientSendsOnlyReads(t *testing.T) {
	t.Setenv("AWS_ACCESS_KEY_ID", "AKIDEXAMPLE")
	t.Setenv("AWS_SECRET_ACCESS_KEY", token)
	t.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	r := newRig(t)
	address := r.serve(func(w http.ResponseWriter, req *http.Request) {
		if req.URL.Path == "/moved" {
			http.Redirect(w, req, "/?command=destroyVirtualMachine", http.StatusFound)
		}
	})
	for _, c := range []struct {
		service, method, path, body string
		sent, withheld              int32
	}{
		{"", "GET", "/servers?page=2", "", 1, 0},
		{"", "GET", "/?command=listVirtualMachines", "", 1, 0},
		{"", "POST", "/servers", "{}", 0, 1},
		{"", "delete", "/servers/1", "", 0, 1},
		{"", "PATCH", "/scale", "{}", 0, 1},
		{"", "GET", "/servers", "{}", 0, 1},
		{"", "GET", "/servers/1?_method=DELETE", "", 0, 1},
		{"", "GET", "/moved", "", 1, 1},
		{"", "POST", "/servers/1/poweroff", "Action=DescribeInstances", 0, 1},
		{"ec2", "POST", "/", "Action=DescribeInstances&Version=1", 1, 0},
		{"ec2", "POST", "/", "Action=TerminateInstances", 0, 1},
		{"ec2", "POST", "/", "Action=DescribeInstances&Action=TerminateInstances", 0, 1},
		{"ec2", "POST", "/?Action=TerminateInstances", "Action=DescribeInstances", 0, 1},
		{"ec2", "GET", "/?%41ction=TerminateInstances", "", 0, 1},
		{"ec2", "POST", "/", `{"a":"&Action=DescribeInstances&"}`, 0, 1},
		{"ec2", "POST", "/", "", 0, 1},
		{"eks", "POST", "/clusters", "Action=DescribeInstances", 0, 1},
	} {
		grant := r.grant(address, nil)
		grant.Methods = []string{"GET", "POST", "PATCH", "DELETE"}
		if c.service != "" {
			grant.Credential = &AWS{Service: c.service, Region: "eu-central-1"}
		}
		client, before, withheld := r.client(grant), r.requests.Load(), int32(0)
		client.Withhold(func(context.Context, Exchange) { withheld++ })
		_, err := client.Do(t.Context(), abi.HTTPRequest{Method: c.method, URL: address + c.path}, []byte(c.body))
		if sent := r.requests.Load() - before; sent != c.sent || withheld != c.withheld || (err != nil) != (c.withheld > 0) {
			t.Errorf("%+v: %d sent, %d withheld, error %v", c, sent, withheld, err)
		}
	}
}

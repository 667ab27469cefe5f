//go:build wasip1

package host

import (
	"encoding/json"
	"runtime"

	pdk "github.com/extism/go-pdk"

	"github.com/motley/motley/sdk/abi"
)

type platform struct{}

func (platform) Do(req abi.HTTPRequest, body []byte) (abi.HTTPResponse, error) {
	method := pdk.MethodGet
	for method.String() != req.Method {
		method++
		if method.String() == "" {
			return abi.HTTPResponse{}, &abi.Error{Kind: abi.Misconfigured, Message: "unknown HTTP method " + req.Method}
		}
	}
	out := pdk.NewHTTPRequest(method, req.URL).SetBody(body)
	for key, value := range req.Headers {
		out.SetHeader(key, value)
	}
	// Nothing preempts a guest, so its collector runs only at a yield. Without one, garbage piles up page after page.
	runtime.Gosched()
	res := out.Send()
	// go-pdk would keep every page of a listing in the host until the call ends.
	block := res.Memory()
	defer block.Free()

	if res.Status() == 0 {
		failure := &abi.Error{}
		if err := json.Unmarshal(res.Body(), failure); err != nil {
			return abi.HTTPResponse{}, err
		}
		return abi.HTTPResponse{}, failure
	}
	return abi.HTTPResponse{Status: int(res.Status()), Header: res.Headers(), Body: res.Body()}, nil
}

func (platform) Log(level Level, line string) {
	block := pdk.AllocateString(line)
	defer block.Free()
	pdk.LogMemory(pdk.LogLevel(level), block)
}

func (platform) Var(key string) []byte           { return pdk.GetVar(key) }
func (platform) SetVar(key string, value []byte) { pdk.SetVar(key, value) }

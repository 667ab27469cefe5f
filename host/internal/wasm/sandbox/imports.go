package sandbox

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"log/slog"
	"math"
	"strconv"
	"time"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"

	"github.com/motley/motley/host/internal/memory"
	"github.com/motley/motley/sdk/abi"
)

const importModule = "extism:host/env"

// The request's URL, method and headers, as JSON.
const largestRequestHead = 64 << 10

type hostFunction struct {
	name            string
	params, results []api.ValueType
	call            func(in *Instance, stack []uint64)
}

var (
	none  []api.ValueType
	i32   = []api.ValueType{api.ValueTypeI32}
	i64   = []api.ValueType{api.ValueTypeI64}
	i64x2 = []api.ValueType{api.ValueTypeI64, api.ValueTypeI64}
	le    = binary.LittleEndian
)

// Results replace the parameters on the stack.
var hostFunctions = []hostFunction{
	{"alloc", i64, i64, func(in *Instance, s []uint64) { s[0] = in.blocks.alloc(s[0]) }},
	{"free", i64, none, func(in *Instance, s []uint64) { in.blocks.free(s[0]) }},
	{"length", i64, i64, blockLength},
	{"length_unsafe", i64, i64, blockLength},
	{"load_u8", i64, i32, func(in *Instance, s []uint64) { s[0] = uint64(in.blocks.at(s[0], 1)[0]) }},
	{"load_u64", i64, i64, func(in *Instance, s []uint64) { s[0] = le.Uint64(in.blocks.at(s[0], 8)) }},
	{"store_u8", []api.ValueType{api.ValueTypeI64, api.ValueTypeI32}, none, func(in *Instance, s []uint64) { in.blocks.at(s[0], 1)[0] = byte(s[1]) }},
	{"store_u64", i64x2, none, func(in *Instance, s []uint64) { le.PutUint64(in.blocks.at(s[0], 8), s[1]) }},
	{"memory_bytes", none, i64, func(in *Instance, s []uint64) { s[0] = in.blocks.used }},
	{"reset", none, none, func(in *Instance, _ []uint64) { in.blocks.reset() }},

	{"input_length", none, i64, func(in *Instance, s []uint64) { s[0] = uint64(len(in.input)) }},
	{"input_offset", none, i64, func(in *Instance, s []uint64) { s[0] = in.inputAt }},
	{"input_load_u8", i64, i32, func(in *Instance, s []uint64) { s[0] = uint64(within(in.input, s[0], 1)[0]) }},
	{"input_load_u64", i64, i64, func(in *Instance, s []uint64) { s[0] = le.Uint64(within(in.input, s[0], 8)) }},
	{"input_set", i64x2, none, func(in *Instance, s []uint64) { in.inputAt, in.input = s[0], in.blocks.at(s[0], s[1]) }},
	{"output_set", i64x2, none, func(in *Instance, s []uint64) { in.outputAt, in.output = s[0], in.blocks.at(s[0], s[1]) }},
	{"output_offset", none, i64, func(in *Instance, s []uint64) { s[0] = in.outputAt }},
	{"output_length", none, i64, func(in *Instance, s []uint64) { s[0] = uint64(len(in.output)) }},
	{"error_set", i64, none, func(in *Instance, s []uint64) { in.errorAt, in.errorText = s[0], in.blocks.block(s[0]) }},
	{"error_get", none, i64, func(in *Instance, s []uint64) { s[0] = in.errorAt }},

	{"config_get", i64, i64, func(in *Instance, s []uint64) { s[0] = in.blocks.put([]byte(in.config(in.text(s[0])))) }},
	{"var_get", i64, i64, func(in *Instance, s []uint64) { s[0] = in.blocks.put(in.env.Vars.get(in.text(s[0]))) }},
	{"var_set", i64x2, none, func(in *Instance, s []uint64) {
		in.env.Vars.set(in.text(s[0]), in.blocks.block(s[1]))
		// Extism takes these blocks over, so guests do not free them.
		in.blocks.free(s[0])
		in.blocks.free(s[1])
	}},

	{"get_log_level", none, i32, func(in *Instance, s []uint64) { s[0] = in.extismLogLevel() }},
	{"log_trace", i64, none, logAt(slog.LevelDebug)},
	{"log_debug", i64, none, logAt(slog.LevelDebug)},
	{"log_info", i64, none, logAt(slog.LevelInfo)},
	{"log_warn", i64, none, logAt(slog.LevelWarn)},
	{"log_error", i64, none, logAt(slog.LevelError)},

	{"http_request", i64x2, i64, func(in *Instance, s []uint64) { s[0] = in.blocks.put(in.request(s[0], s[1])) }},
	{"http_status_code", none, i32, func(in *Instance, s []uint64) { s[0] = uint64(in.httpStatus) }},
	{"http_headers", none, i64, func(in *Instance, s []uint64) { s[0] = in.blocks.put(in.httpHeaders) }},
}

type instanceKey struct{}

func instantiateImports(ctx context.Context, runtime wazero.Runtime) error {
	builder := runtime.NewHostModuleBuilder(importModule)
	for _, f := range hostFunctions {
		call := api.GoFunc(func(ctx context.Context, stack []uint64) {
			in := ctx.Value(instanceKey{}).(*Instance)
			if err := in.ctx.Err(); err != nil {
				panic(err)
			}
			f.call(in, stack)
		})
		builder.NewFunctionBuilder().WithGoFunction(call, f.params, f.results).Export(f.name)
	}
	_, err := builder.Instantiate(ctx)
	return err
}

func blockLength(in *Instance, stack []uint64) { stack[0] = uint64(len(in.blocks.block(stack[0]))) }

// longestText bounds a key or a log line, so that a guest cannot make the host copy a large block over and over.
const longestText = 16 << 10

func (in *Instance) text(handle uint64) string {
	block := in.blocks.block(handle)
	return string(block[:min(len(block), longestText)])
}

func (in *Instance) config(key string) string {
	if deadline, ok := in.ctx.Deadline(); ok && key == abi.TimeoutKey {
		return strconv.FormatInt(time.Until(deadline).Milliseconds(), 10)
	}
	return in.env.Config[key]
}

func logAt(level slog.Level) func(*Instance, []uint64) {
	return func(in *Instance, stack []uint64) {
		if level >= in.env.LogLevel {
			in.env.Log(level, in.text(stack[0]))
		}
		in.blocks.free(stack[0])
	}
}

// extismLogLevel never says trace (0): go-pdk sends trace lines to log_error.
func (in *Instance) extismLogLevel() uint64 {
	for i, level := range []slog.Level{slog.LevelDebug, slog.LevelInfo, slog.LevelWarn, slog.LevelError} {
		if level >= in.env.LogLevel {
			return uint64(i + 1)
		}
	}
	return math.MaxInt32
}

// request returns the body of the reply. Extism has no channel for a request
// that got none, so that is status 0, with the error's JSON as the body.
func (in *Instance) request(head, body uint64) []byte {
	res, err := in.send(in.blocks.block(head), in.blocks.block(body))
	in.httpStatus, in.httpHeaders = res.Status, nil
	// Strings and ints always encode.
	if err != nil {
		res.Body, _ = json.Marshal(abi.ErrorFrom(err))
	} else {
		in.httpHeaders, _ = json.Marshal(res.Header)
	}
	return res.Body
}

func (in *Instance) send(head, body []byte) (abi.HTTPResponse, error) {
	var req abi.HTTPRequest
	if len(head) > largestRequestHead || json.Unmarshal(head, &req) != nil {
		return abi.HTTPResponse{}, &abi.Error{Kind: abi.Misconfigured, Message: "the request is not JSON with url, method and headers, of at most 64 KiB"}
	}
	if !in.online {
		return abi.HTTPResponse{}, &abi.Error{Kind: abi.Misconfigured, Message: "describe, configure and claim have no network"}
	}
	in.endTurn()
	take, giveBack := in.borrow()
	defer giveBack()
	return in.env.HTTP(memory.WithTake(in.ctx, func(bytes int64) error {
		if err := take(bytes); err != nil {
			return fmt.Errorf("reading the reply ran out of memory %w", err)
		}
		return nil
	}), req, body)
}

package compile

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"regexp"
	"strings"
	"time"

	"github.com/motley/motley/host/internal/backend"
	"github.com/motley/motley/host/internal/wasm/meter"
)

var (
	errMemory   = errors.New("the compile ran out of memory")
	errDeadline = errors.New("the compile ran out of time")
)

// moduleError is a fault of the module, which another attempt would only find again.
type moduleError string

func (e moduleError) Error() string { return string(e) }

// Go's runtime has several words for memory that the kernel refused.
var refusedMemory = regexp.MustCompile(outOfMemory + `|cannot allocate memory|cannot map pages|failed to create new OS thread|pthread_create failed`)

// runChild compiles a file in a child process, which has ended when it returns.
func runChild(ctx context.Context, req request, file []byte) (meter.Metered, error) {
	// The child keeps its own deadline. This one is for a child that hardly gets to run.
	patience := max(10*req.Deadline, time.Minute)
	limited, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	child, err := startChild(limited, req)
	if err != nil {
		return meter.Metered{}, fmt.Errorf("starting the compiler: %w; %w", err, backend.ErrTryAgain)
	}
	_, _ = child.input.Write(file) // If the child has ended, Wait says why.
	answer, wasm, readErr := readReply(child.output)
	waitErr := child.Wait()

	switch lastWords, _, _ := strings.Cut(child.printed.String(), "\n"); {
	case readErr == nil && answer.Error == "":
		return meter.Metered{Wasm: wasm, InstanceBytes: answer.InstanceBytes}, nil
	case readErr == nil && answer.FolderFailed:
		return meter.Metered{}, fmt.Errorf("%w: %s", errFolder, answer.Error)
	case readErr == nil:
		return meter.Metered{}, moduleError(answer.Error)
	case ctx.Err() != nil:
		return meter.Metered{}, ctx.Err()
	case limited.Err() != nil:
		return meter.Metered{}, fmt.Errorf("compiling it did not end within %v, in which it got little CPU time; %w", patience, backend.ErrTryAgain)
	case lastWords == outOfTime:
		return meter.Metered{}, errDeadline
	case refusedMemory.MatchString(child.printed.String()):
		return meter.Metered{}, errMemory
	case strings.HasPrefix(lastWords, "panic: "):
		return meter.Metered{}, moduleError("the compiler failed on it: " + lastWords)
	default:
		return meter.Metered{}, fmt.Errorf("the compiler ended early: %s; %w", strings.TrimSpace(fmt.Sprint(waitErr, " ", lastWords)), backend.ErrTryAgain)
	}
}

type child struct {
	*exec.Cmd
	input   io.WriteCloser
	output  io.Reader
	printed beginning
}

func startChild(ctx context.Context, req request) (*child, error) {
	program, err := executable()
	if err != nil {
		return nil, err
	}
	encoded, _ := json.Marshal(req) // Strings and ints always encode.
	c := &child{Cmd: exec.CommandContext(ctx, program, childArgument, string(encoded))}
	// The environment holds credentials, which the compiler has no use for.
	c.Args[0], c.Env, c.Stderr = "motley", []string{}, &c.printed
	if c.input, err = c.StdinPipe(); err != nil {
		return nil, err
	}
	if c.output, err = c.StdoutPipe(); err != nil {
		return nil, err
	}
	return c, c.Start()
}

func readReply(from io.Reader) (answer reply, wasm []byte, err error) {
	output := bufio.NewReader(from)
	line, err := output.ReadBytes('\n')
	if err != nil {
		return answer, nil, err
	}
	if err := json.Unmarshal(line, &answer); err != nil {
		return answer, nil, err
	}
	wasm = make([]byte, answer.WasmBytes)
	_, err = io.ReadFull(output, wasm)
	return answer, wasm, err
}

// beginning keeps the start of what is written to it, where Go says why it gives up.
type beginning struct{ strings.Builder }

func (b *beginning) Write(data []byte) (int, error) {
	const kept = 1000
	b.Builder.Write(data[:min(len(data), kept-b.Len())])
	return len(data), nil
}
